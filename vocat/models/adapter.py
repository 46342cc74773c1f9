"""Any scikit-learn classifier, with one label a picture or several."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.validation import has_fit_parameter

from vocat.evaluation.curves import Floats
from vocat.models.base import Classifier, read_labels
from vocat.runtime.errors import InputError


class ForeignClassifier(ClassifierMixin, BaseEstimator):
    """Gives another library's classifier the targets and scores that vocat's have.

    After a matrix of labels, a copy is fitted for each class on the pictures where that label is
    known. A classifier with no probabilities has its decision values squeezed into 0 to 1, which
    keeps their order but does not calibrate them. One with neither gives its prediction a 1.
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        self.classes_, indicator, self.multilabel_ = read_labels(y, len(np.asarray(y)))
        if self.multilabel_:
            self.members_ = [self._one_class(X, column, groups) for column in indicator.T]
        else:
            self.members_ = [_fit(clone(self.estimator), X, indicator.argmax(axis=1), groups)]
        return self

    def predict_proba(self, X: Any) -> Floats:
        if not self.multilabel_:
            return _probabilities(self.members_[0], X)
        n_images = X.shape[0] if hasattr(X, "shape") else len(X)
        columns = (
            np.full(n_images, member)
            if isinstance(member, float)
            else _probabilities(member, X)[:, 1]
            for member in self.members_
        )
        return np.column_stack(list(columns))

    def _one_class(self, X: Any, labels: Floats, groups: Any) -> Any:
        """A fitted copy, or the only label that there is."""
        known = np.flatnonzero(~np.isnan(labels))
        if len(set(labels[known])) < 2:
            return float(labels[known].any())
        groups = None if groups is None else np.asarray(groups)[known]
        return _fit(clone(self.estimator), rows_of(X, known), labels[known].astype(int), groups)


def adapted(model: Any) -> Any:
    """An unfitted copy that takes vocat's targets, and has ``predict_proba``."""
    has_scores = hasattr(model, "predict_proba") or hasattr(model, "decision_function")
    if isinstance(model, type) or not (has_scores or (_has_tags(model) and is_classifier(model))):
        raise InputError(f"Expected a classifier, such as LinearSVC(), not {model!r}.")
    if isinstance(last_step(model), Classifier | ForeignClassifier):
        return clone(model)
    # An SVC can give a decision for each pair of classes, but we need one for each class.
    shapes = [name for name in model.get_params() if name.endswith("decision_function_shape")]
    return ForeignClassifier(clone(model).set_params(**dict.fromkeys(shapes, "ovr")))


def fitted_copy(model: Any, X: Any, y: Any, groups: Any = None) -> Any:
    return _fit(adapted(model), X, y, groups)


def group_option(model: Any, groups: Any) -> dict[str, Any]:
    """The keyword by which ``model.fit`` takes the groups, if it does."""
    if groups is not None and has_fit_parameter(model, "groups"):
        return {"groups": groups}
    if not isinstance(model, Pipeline):
        return {}
    name, last = model.steps[-1]
    return {f"{name}__{key}": value for key, value in group_option(last, groups).items()}


def needs_counts(model: Any) -> bool:
    """Whether the model refuses negative values."""
    first = model.steps[0][1] if isinstance(model, Pipeline) else model
    return _has_tags(first) and get_tags(first).input_tags.positive_only


def last_step(model: Any) -> Any:
    return last_step(model[-1]) if isinstance(model, Pipeline) else model


def rows_of(X: Any, rows: Any) -> Any:
    """``X[rows]``, also for a list or a DataFrame."""
    return _safe_indexing(X, rows)


def _has_tags(model: Any) -> bool:
    return hasattr(model, "__sklearn_tags__") and not isinstance(model, type)


def _fit(model: Any, X: Any, y: Any, groups: Any) -> Any:
    return model.fit(X, y, **group_option(model, groups))


def _probabilities(model: Any, X: Any) -> Floats:
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X), float)
    if not hasattr(model, "decision_function"):
        return (np.asarray(model.predict(X))[:, None] == model.classes_).astype(float)
    decisions = np.asarray(model.decision_function(X), float)
    if decisions.ndim == 2:
        return softmax(decisions, axis=1)
    return expit(np.column_stack([-decisions, decisions]))
