"""Running notebooks, and writing pages."""
