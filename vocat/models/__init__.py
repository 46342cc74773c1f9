"""Support vector machines and topic models."""
