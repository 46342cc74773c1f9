"""The pipeline that every recipe is."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from vocat.features.encoder import PhotoEncoder
from vocat.features.learned import LearnedFeatures
from vocat.models.adapter import group_option, rows_of
from vocat.models.base import read_labels
from vocat.models.linear.presence import PresenceClassifier, scores_by_folds
from vocat.recipes.feature_cache import vectors_of
from vocat.recipes.novelty import MOST_PICTURES, learn_familiar, summaries
from vocat.runtime.fitted import Storable


class Recipe(Pipeline):
    """A scikit-learn ``Pipeline`` that takes ``groups``, and keeps its old fit if a new one fails.

    A step that learns from labels, as a forest codebook does, makes its own training pictures
    look easy. The held-out scores then come from folds that each fit those steps again.
    """

    def fit(self, X: Any, y: Any = None, groups: Any = None, **params: Any) -> Self:
        groups = params.pop(f"{self.steps[-1][0]}__groups", groups)
        fitted_steps = [step for _, step in self.steps if hasattr(step, "fit")]
        before = [dict(vars(step)) for step in fitted_steps]
        try:
            self._fit_steps(X, y, groups, params)
        except BaseException:
            for step, state in zip(fitted_steps, before):
                step.__dict__ = state
            raise
        return self

    def _fit_steps(self, X: Any, y: Any, groups: Any, params: dict[str, Any]) -> None:
        name, last = self.steps[-1]
        own = group_option(last, groups)
        for key in [key for key in params if key.startswith(f"{name}__")]:
            own[key.removeprefix(f"{name}__")] = params.pop(key)
        if isinstance(last, PresenceClassifier) and _learns_from_labels(self[:-1]):
            own["held_out_scores"] = self._held_out_scores(X, y, groups)
        if len(self) == 2 and isinstance(self[0], LearnedFeatures):
            vectors = vectors_of(self[0].fit(X), X)
        else:
            vectors = self[:-1].fit_transform(X, y, **params) if len(self) > 1 else X
        last.fit(vectors, y, **own)
        if (
            isinstance(last, PresenceClassifier)
            and len(self) == 2
            and isinstance(self[0], PhotoEncoder)
        ):
            self._keep_for_decisions(np.asarray(vectors), y, groups)

    def _keep_for_decisions(self, vectors: Any, y: Any, groups: Any) -> None:
        """What ``decisions`` needs of the training pictures."""
        last, indicator = self[-1], read_labels(y, len(vectors))[1]
        groups = np.arange(len(vectors)) if groups is None else groups
        last.training_labels_ = indicator.astype(np.float32)
        last.training_groups_ = np.unique(groups, return_inverse=True)[1]
        labelled = np.flatnonzero(~np.isnan(indicator).all(axis=1))
        rows = np.sort(np.random.default_rng(0).permutation(labelled)[:MOST_PICTURES])
        short = summaries(self[0], vectors, rows)
        last.familiar_ = learn_familiar(short, indicator[rows], last.training_groups_[rows])

    def _held_out_scores(self, X: Any, y: Any, groups: Any) -> Any:
        def score(fitted: Any, held: Any) -> Any:
            encoder, own_y = clone(self[:-1]), np.asarray(y)[fitted]
            vectors = encoder.fit_transform(rows_of(X, fitted), own_y)
            own_groups = None if groups is None else np.asarray(groups)[fitted]
            new_vectors = encoder.transform(rows_of(X, held))
            return clone(self[-1]).uncalibrated_scores(vectors, own_y, own_groups, new_vectors)

        return scores_by_folds(
            score, read_labels(y, len(np.asarray(y)))[1], groups, self[-1].random_state
        )


def _learns_from_labels(step: Any) -> bool:
    if parts := getattr(step, "steps", None) or getattr(step, "transformer_list", None):
        return any(_learns_from_labels(part) for _, part in parts)
    if not isinstance(step, Storable):
        return hasattr(step, "fit")  # Another library's tags may not say: SelectKBest's do not.
    # A fitted step would answer for its last fit, and not for the next.
    return getattr(clone(step), "learns_from_labels", get_tags(step).target_tags.required)
