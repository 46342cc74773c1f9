"""Distances between all pairs of images, and the SVM kernels made from them."""

import numpy as np
from numpy.typing import NDArray

from vocat.runtime.kernels import kernel
from vocat.runtime.parallel import chunks, parallel_map, serial_libraries

KERNELS = ("linear", "rbf", "chi2")
Rows = NDArray[np.float32]
_TINY = np.float32(1e-20)


def pairwise_distances(left: Rows, right: Rows, kind: str, n_jobs: int | None = None) -> Rows:
    """What a kernel is made from: dot products, or squared or chi-squared distances.

    The chi-squared distance is ``sum((x - y)**2 / (x + y))``, where bins empty in both are zero.
    """
    result = np.empty((len(left), len(right)), np.float32)
    lengths = np.einsum("ij,ij->i", right, right)
    symmetric = left is right  # Without this, a chi-squared SVM's fit takes 40% longer.

    def fill(rows: slice) -> None:
        columns = slice(rows.start if symmetric else 0, None)
        if kind == "chi2":
            block = _chi2_distances(left[rows], right[columns])
        else:
            block = left[rows] @ right[columns].T
        if kind == "rbf":
            block *= -2
            block += lengths[columns]
            block += np.einsum("ij,ij->i", left[rows], left[rows])[:, None]
            np.maximum(block, 0, out=block)
        result[rows, columns] = block
        if symmetric:
            result[columns, rows] = block.T

    parallel_map(fill, chunks(len(left), 192), n_jobs)
    return result


def kernel_values(
    apart: Rows, kind: str, gamma: float, out: Rows | None = None, n_jobs: int | None = 1
) -> Rows:
    """The kernel for these ``pairwise_distances``."""
    if kind == "linear":
        return apart
    values = np.empty_like(apart) if out is None else out

    def fill(rows: slice) -> None:
        exponents = np.multiply(apart[rows], np.float32(-gamma), out=values[rows])
        # Smaller values would be denormal, and those are a hundred times slower to multiply.
        np.exp(np.maximum(exponents, -60, out=exponents), out=exponents)

    parallel_map(fill, chunks(len(apart), 1 + 500_000 // apart.shape[1]), n_jobs)
    return values


def typical_gamma(apart: Rows, kind: str) -> float:
    """One over the mean distance."""
    mean = float(apart[:: 1 + len(apart) // 500].mean(dtype=float))
    return 1 / mean if mean > 1e-12 and kind != "linear" else 1.0


def nystrom(landmarks: Rows, kind: str, gamma: float, n_jobs: int | None) -> Rows:
    """The map from kernel values at the landmarks to features whose dot products imitate it."""
    between = kernel_values(pairwise_distances(landmarks, landmarks, kind, n_jobs), kind, gamma)
    with serial_libraries():
        values, vectors = np.linalg.eigh(between)
    kept = values > 1e-6 * max(values[-1], 1e-30)
    return np.ascontiguousarray(vectors[:, kept] / np.sqrt(values[kept]), np.float32)


# With scikit-learn's ``additive_chi2_kernel``, a fit takes 6 times as long.
@kernel
def _chi2_distances(left: Rows, right: Rows) -> Rows:
    distances = np.empty((len(left), len(right)), np.float32)
    for j in range(len(right)):
        for i in range(len(left)):
            total = np.float32(0)
            for word in range(left.shape[1]):
                x, y = left[i, word], right[j, word]
                # _TINY stands in for a branch on empty bins, so the loop vectorises.
                total += (x - y) * (x - y) / (x + y + _TINY)
            distances[i, j] = total
    return distances
