"""Curves, average precision, thresholds and intervals."""
