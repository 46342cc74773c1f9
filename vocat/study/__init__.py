"""One open experiment, ``compare``, and the cached steps under it."""
