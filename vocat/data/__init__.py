"""Photographs, data set readers, splits, downloads and the demo sets."""
