"""Binary histograms, cut where each word says most about the class (Moosmann et al., 2006)."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import xlogy
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from vocat.models.base import Model, dense, normalised, read_labels
from vocat.runtime.archive import expect
from vocat.runtime.parallel import serial_libraries

_LEVELS = np.arange(32) / 32


class InformationThresholds(OneToOneFeatureMixin, TransformerMixin, Model):
    """Turn each word's share of an image into 0 or 1.

    A word's threshold is whichever of 32 quantiles of its shares gives the most mutual
    information with the class.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        shares = normalised(dense(self._check_rows(X, fitting=True)))
        members = (read_labels(y, len(shares))[1] == 1).astype(np.float32)
        candidates = np.quantile(shares, _LEVELS, axis=0, method="lower")
        sizes = members.sum(axis=0)
        remaining = []
        with serial_libraries():
            for cuts in candidates:
                above = ((shares > cuts).T.astype(np.float32) @ members).astype(float)
                remaining.append(_entropy(above) + _entropy(sizes - above))
        self.thresholds_ = candidates[np.argmin(remaining, axis=0), np.arange(shares.shape[1])]
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.float32]:
        shares = normalised(dense(self._check_rows(X, fitting=False)))
        return (shares > self.thresholds_).astype(np.float32)

    def check_state(self) -> None:
        expect(self.thresholds_, (self.n_features_in_,))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required, tags.transformer_tags.preserves_dtype = True, ["float32"]
        return tags


def _entropy(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each row's class entropy, times its number of images."""
    return -xlogy(counts, normalised(counts)).sum(axis=1)
