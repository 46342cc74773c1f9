"""Ridge regression, and calibrated probabilities from any classifier."""
