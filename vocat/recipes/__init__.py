"""Named pipelines, model files and explanations."""
