"""Side-by-side timings against peer libraries. Run ``python -m benchmarks``."""
