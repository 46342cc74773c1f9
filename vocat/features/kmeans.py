"""k-means codebooks, and finding each descriptor's nearest word (thesis equation 3.1)."""

import numpy as np
from numpy.typing import NDArray

from vocat.features.shortlist import SPILL, WORD, append_marked, copy_row, prepare, shortlist
from vocat.features.sift import Descriptors
from vocat.runtime.errors import InputError
from vocat.runtime.kernels import kernel
from vocat.runtime.lanes import WIDTH, fill, load, total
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
    table, block = prepare(centres, offsets, np.bool_(False), np.int64(WORD))
    words, best = np.zeros(len(descriptors), np.int32), np.empty(WORD, np.float32)
    listed = np.empty(WORD + SPILL, np.uint32)
    for first in range(0, len(descriptors), WORD):
        n_points = min(WORD, len(descriptors) - first)
        for i in range(n_points):
            best[i] = -np.inf
            copy_row(descriptors, first + i, 0, descriptors.shape[1], block.points, i, 0)
        shortlist(table, block, n_points, np.float32(0))
        for word in range(len(centres)):
            for entry in range(append_marked(block.marks, word, listed, 0)):
                i, terms = listed[entry], fill(0)
                for start in range(0, table.rows.shape[1], WIDTH):
                    terms += load(block.points, (i, start)) * load(table.rows, (word, start))
                score = total(terms) + offsets[word]
                if score > best[i]:
                    best[i], words[first + i] = score, word
    return words
