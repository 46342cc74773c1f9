"""k-means codebooks."""

import numpy as np
lazy from sklearn.cluster import MiniBatchKMeans

from vocat.features.descriptors.sift import Descriptors
from vocat.runtime.errors import InputError
from vocat.runtime.parallel import serial_libraries


def fit_centres(descriptors: Descriptors, n_words: int, seed: int) -> Descriptors:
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
