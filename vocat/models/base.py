"""Checking counts and labels, and what all of vocat's classifiers share."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.special import logit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from vocat.evaluation.curves import Floats, check_indicator, mean_average_precision
from vocat.evaluation.thresholds import best_threshold
from vocat.runtime.archive import expect
from vocat.runtime.errors import InputError, check_whole
from vocat.runtime.fitted import Storable

Counts = Any  # A dense array or a CSR matrix, with a row for each image.


class Model(BaseEstimator, Storable):
    """An estimator that takes a row of counts for each image."""

    n_features_in_: int
    _signed: Any = False

    def _check_rows(
        self, X: ArrayLike, *, fitting: bool, dtype: Any = np.float32, **options: Any
    ) -> Counts:
        if not fitting:
            check_is_fitted(self)
        return validate_data(
            self, X, reset=fitting, accept_sparse="csr", dtype=dtype,
            ensure_non_negative=not self._signed, **{"order": "C"} | options,
        )  # fmt: skip

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.positive_only = True, not self._signed
        return tags


class Classifier(ClassifierMixin, Model):
    """Takes one label for each image, or a matrix of 1 (present), 0 (absent) and NaN (unknown).

    After a matrix, ``predict`` emits the labels whose probability reaches ``threshold_``, and
    ``score`` is mean AP. Otherwise they give the likeliest class, and accuracy.
    """

    classes_: NDArray[Any]
    multilabel_: bool
    threshold_: Any

    def predict_proba(self, X: ArrayLike) -> Floats:
        raise NotImplementedError

    @available_if(lambda self: getattr(self, "multilabel_", False))
    def decision_function(self, X: ArrayLike) -> Floats:
        """Log-odds, after a matrix of labels.

        scikit-learn's scorers prefer this method. From ``predict_proba`` they would take two
        columns for one yes-or-no question, and drop the first.
        """
        return log_odds_of(self.predict_proba(X))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        probabilities = self.predict_proba(X)
        if self.multilabel_:
            return emit(probabilities, threshold=self.threshold_).astype(int)
        return self.classes_[probabilities.argmax(axis=1)]

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: Any = None) -> float:
        check_is_fitted(self)
        if not self.multilabel_:
            return float(super().score(X, y, sample_weight))
        if sample_weight is not None:
            raise InputError("Mean AP takes no sample weights.")
        return mean_average_precision(dense(y), self.predict_proba(X))

    def choose_threshold(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Set ``threshold_`` to the best for macro F on these validation images (thesis 6.2.2)."""
        self.threshold_ = best_threshold(self._as_indicator(y), self.predict_proba(X))
        return self

    def _learn_labels(self, y: Any, n_images: int) -> Floats:
        self.classes_, indicator, self.multilabel_ = read_labels(y, n_images)
        if not self.multilabel_ and len(self.classes_) < 2:
            raise InputError("The labels hold only one class; a classifier needs two.")
        return indicator

    def _target(self, indicator: Floats) -> NDArray[Any]:
        """An indicator in the form that this model was given, for fitting a model inside it."""
        return indicator if self.multilabel_ else indicator.argmax(axis=1)

    def _as_indicator(self, y: Any) -> Floats:
        if self.multilabel_:
            return check_indicator(dense(y))
        return (np.asarray(y).reshape(-1, 1) == self.classes_).astype(float)

    def _check_label_state(self) -> int:
        """For ``check_state``. Returns the number of classes."""
        if self.classes_.ndim != 1 or not isinstance(self.multilabel_, bool):
            raise ValueError("the classes are not a list")
        threshold = np.asarray(self.threshold_)
        expect(threshold, self.classes_.shape if threshold.ndim else (), np.float64)
        return len(self.classes_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        # scikit-learn's test blobs are not counts, so a model of counts need not separate them.
        tags.classifier_tags.poor_score = not self._signed
        return tags


def read_labels(y: Any, n_images: int) -> tuple[NDArray[Any], Floats, bool]:
    """The classes, an (images, classes) indicator, and whether ``y`` was such a matrix."""
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    labels = np.asarray(dense(y))
    if labels.ndim not in (1, 2) or len(labels) != n_images:
        raise InputError(
            f"Expected labels for {n_images} images, not an array of shape {labels.shape}."
        )
    if labels.ndim == 2 and (labels.shape[1] > 1 or _is_indicator_column(labels)):
        indicator = check_indicator(labels)
        if not (indicator == 1).any():
            raise InputError("No image has a label.")
        return np.arange(labels.shape[1]), indicator, True
    labels = check_array(
        column_or_1d(labels, warn=True), ensure_2d=False, dtype=None, input_name="y"
    )
    check_classification_targets(labels)
    classes, members = np.unique(labels, return_inverse=True)
    check_whole("The number of classes", len(classes), most=1000)
    return classes, (members[:, None] == np.arange(len(classes))).astype(float), False


def with_background(indicator: Floats) -> NDArray[np.bool_]:
    """Which labels each image has, with one more column if some are known to have none.

    Models whose classes compete treat "none of these" as a class, like the thesis's ``no_object``.
    """
    empty = (indicator == 0).all(axis=1)
    return np.column_stack([indicator == 1, empty]) if empty.any() else indicator == 1


def emit(scores: Floats, *, threshold: Any = None, top: int | None = None) -> NDArray[np.bool_]:
    """The labels whose scores reach ``threshold``, or each image's ``top`` best (thesis 5.2.2)."""
    if (threshold is None) == (top is None):
        raise InputError("Give either a threshold or a number of top labels.")
    if top is None:
        return np.asarray(scores) >= threshold
    check_whole("top", top)
    return np.argsort(-np.asarray(scores), axis=1, kind="stable").argsort(axis=1) < top


def log_odds_of(probabilities: Floats) -> Floats:
    return logit(np.clip(probabilities, 1e-9, 1 - 1e-9))


def dense(rows: Any) -> Any:
    return rows.toarray() if sparse.issparse(rows) else rows


def normalised(rows: NDArray[Any], axis: int = -1) -> NDArray[Any]:
    """Scaled to sum to one. Rows of zeros stay zeros."""
    totals = rows.sum(axis=axis, keepdims=True)
    return rows / np.where(totals > 0, totals, 1)


def _is_indicator_column(labels: NDArray[Any]) -> bool:
    return labels.dtype.kind in "bf" and bool((np.isin(labels, (0, 1)) | np.isnan(labels)).all())
