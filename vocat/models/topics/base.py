"""What the topic models share: their counts, their limits, and their tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted
lazy import pandas as pd

from vocat.models.base import Counts, Model
from vocat.models.topics.em import Shares
from vocat.runtime.archive import expect
from vocat.runtime.errors import InputError, check_whole

MAX_TOPICS = 10_000
MAX_TABLE = 500_000_000
MAX_MEAN_TOKENS = 10_000


def token_size(features: Counts) -> float:
    """Equation 5.1's v_min, the smallest positive value; 1 if the features are counts already.

    One stray value would multiply every count, so those under a tenth of the first percentile are
    passed over, and the average image gets at most ``MAX_MEAN_TOKENS``.
    """
    values = features.data if sparse.issparse(features) else features
    if (values == np.rint(values)).all():
        return 1.0
    values = values[values > 0]
    usual = values[values >= np.quantile(values, 0.01, method="higher") / 10]
    size = max(float(usual.min()), values.sum(dtype=float) / features.shape[0] / MAX_MEAN_TOKENS)
    return float(np.nextafter(size, 2) if size == 1 else size)  # Exactly 1 means counts.


def discretise(features: Counts, unit: float | None = None) -> Counts:
    """Equation 5.1: ``ceil(v / v_min)``, for features that are not counts.

    A ratio within rounding error of a whole number is that number, so 0.3 / 0.1 gives 3.
    """
    unit = unit or token_size(features)
    result = features.astype(float)
    values = result.data if sparse.issparse(result) else result
    ratios = values / unit
    values[...] = np.where(
        np.isclose(ratios, np.rint(ratios), rtol=1e-5, atol=0), np.rint(ratios), np.ceil(ratios)
    )
    return result


class TopicModel(TransformerMixin, Model):
    """``components_`` is phi, with a row for each topic, and ``transform`` gives theta."""

    components_: Shares

    def transform(self, X: ArrayLike) -> NDArray[Any]:
        raise NotImplementedError

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        check_is_fitted(self)
        return np.array([f"topic{topic}" for topic in range(len(self.components_))], object)

    def phi_table(self) -> Any:
        """p(word | topic) as a DataFrame, with a row for each topic."""
        return _table(self.components_, self.get_feature_names_out(), self._word_names(), "topic")

    def theta_table(self, X: ArrayLike, ids: Sequence[str] | None = None) -> Any:
        """p(topic | image) as a DataFrame, with a row for each image."""
        return _table(np.asarray(self.transform(X)), ids, self.get_feature_names_out(), "image")

    def top_words(self, n_words: int = 10) -> Any:
        """Each topic's likeliest words, by column number, as a DataFrame."""
        check_is_fitted(self)
        check_whole("n_words", n_words)
        best = np.argsort(-self.components_, axis=1, kind="stable")[:, :n_words]
        return _table(best, self.get_feature_names_out(), range(1, best.shape[1] + 1), "topic")

    def _word_names(self) -> list[str]:
        return [f"word{word}" for word in range(self.n_features_in_)]

    def _check_size(self, n_topics: Any, shape: tuple[int, int]) -> None:
        check_whole("The number of topics", n_topics, most=MAX_TOPICS)
        if n_topics * max(shape) > MAX_TABLE:
            raise InputError(f"The limit is {MAX_TABLE:,} topics times images, or times words.")

    def _check_steps(self) -> None:
        for name in ("n_iter", "n_inference_iter"):
            check_whole(name, getattr(self, name), most=10**6)

    def _check_topic_state(self, n_topics: int) -> None:
        check_whole("The number of topics", n_topics, most=MAX_TOPICS)
        expect(self.components_, (n_topics, self.n_features_in_))
        if self.components_.min() < 0 or self.components_.max() > 1.001:
            raise ValueError("the topics are not probabilities")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags


def _table(values: NDArray[Any], rows: Any, columns: Any, row_name: str) -> Any:
    return pd.DataFrame(values, rows, columns).rename_axis(row_name)
