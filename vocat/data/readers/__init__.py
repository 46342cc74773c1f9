"""One reader for each format of labels or features."""
