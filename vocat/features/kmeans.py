"""k-means codebooks, and finding each descriptor's nearest word (thesis equation 3.1)."""

import numpy as np
from numpy.typing import NDArray

from vocat.features.sift import Descriptors
from vocat.runtime.errors import InputError
from vocat.runtime.kernels import kernel
from vocat.runtime.parallel import chunks, serial_libraries

_ROWS = 384  # The products of this many descriptors stay in cache.


def fit_centres(descriptors: Descriptors, n_words: int, seed: int) -> Descriptors:
    from sklearn.cluster import MiniBatchKMeans

    if len(descriptors) < n_words:
        raise InputError(
            f"The photographs gave {len(descriptors):,} descriptors, too few for {n_words:,} "
            "words. Add photographs, or ask for fewer words."
        )
    kmeans = MiniBatchKMeans(
        n_words, batch_size=2048, max_iter=4, n_init=1, init_size=max(4 * n_words, 1000),
        max_no_improvement=None, compute_labels=False, random_state=seed,
    )  # fmt: skip
    with serial_libraries():
        return np.ascontiguousarray(kmeans.fit(descriptors).cluster_centers_, np.float32)


def nearest_words(descriptors: Descriptors, centres: Descriptors) -> NDArray[np.int32]:
    """``|d - c|**2`` is least where ``|c|**2 / 2 - d.c`` is, which takes one matrix product."""
    words = np.empty(len(descriptors), np.int32)
    halves = np.einsum("ij,ij->i", centres, centres) / np.float32(2)
    products = np.empty((_ROWS, len(centres)), np.float32)
    for rows in chunks(len(descriptors), _ROWS):
        block = np.matmul(descriptors[rows], centres.T, out=products[: rows.stop - rows.start])
        _least(block, halves, words[rows])
    return words


@kernel
def _least(
    products: NDArray[np.float32], halves: NDArray[np.float32], words: NDArray[np.int32]
) -> None:
    """Two integer minima, which vectorise where a running argmin would not."""
    n_words = products.shape[1]
    keys = np.empty(n_words, np.int32)
    for row in range(len(products)):
        least = np.int32(2**31 - 1)
        for word in range(n_words):
            bits = np.float32(halves[word] - products[row, word]).view(np.int32)
            # Flipping a negative float's other bits makes integers sort as the floats do.
            keys[word] = np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))
            least = min(least, keys[word])
        first = np.int32(n_words)
        for word in range(n_words):
            first = min(first, np.int32(word) if keys[word] == least else np.int32(n_words))
        words[row] = first
