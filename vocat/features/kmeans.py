"""k-means codebooks, and finding each descriptor's nearest word (thesis equation 3.1)."""

import numpy as np
from numpy.typing import NDArray

from vocat.features.shortlist import BLOCK, prepare, shortlist
from vocat.features.sift import Descriptors
from vocat.runtime.errors import InputError
from vocat.runtime.kernels import kernel
from vocat.runtime.parallel import serial_libraries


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


@kernel
def nearest_words(descriptors: Descriptors, centres: Descriptors) -> NDArray[np.int32]:
    """``|d - c|**2`` is least where ``d.c - |c|**2 / 2`` is greatest."""
    offsets = np.zeros(len(centres), np.float32)
    for word in range(len(centres)):
        square = np.float32(0)
        for value in range(centres.shape[1]):
            square += centres[word, value] ** 2
        offsets[word] = -square / 2
    table, block = prepare(centres, offsets)
    words, best = np.zeros(len(descriptors), np.int32), np.empty(BLOCK, np.float32)
    for first in range(0, len(descriptors), BLOCK):
        n_points = min(BLOCK, len(descriptors) - first)
        for i in range(n_points):
            best[i] = -np.inf
            for value in range(descriptors.shape[1]):
                block.points[i, value] = descriptors[np.uint64(first + i), value]
        for entry in range(shortlist(table, block, n_points, np.float32(0))):
            i = block.owners[entry]
            if block.scores[entry] > best[i]:
                best[i], words[first + i] = block.scores[entry], block.rows[entry]
    return words
