"""Vocabularies of descriptors: k-means, forests and Gaussian mixtures."""
