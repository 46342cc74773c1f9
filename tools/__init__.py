"""Chores for maintainers. None of this is installed with vocat."""
