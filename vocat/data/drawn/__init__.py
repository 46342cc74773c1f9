"""The drawn data sets, which need no download."""
