"""Compiled kernels, threads, seeds and the disk cache."""
