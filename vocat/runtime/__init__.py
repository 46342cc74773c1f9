"""Compiled kernels, threads, seeds and the disk cache."""

# Set before NumPy loads, these keep the libraries from adding threads to vocat's own.
LIBRARY_THREADS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",  # For Apple's Accelerate, which threadpoolctl cannot limit.
    "OPENCV_FOR_THREADS_NUM",
)
