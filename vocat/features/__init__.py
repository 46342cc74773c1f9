"""From pixels to local descriptors, and from those to one vector for each image."""
