"""Finding points in a picture, and describing the patch round each."""
