"""Cached steps that several chapters need: data, counts, and scoring a list of models."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vocat.data.dataset import Dataset
from vocat.data.loading import read_dataset
from vocat.data.readers.voc import with_thesis_classes
from vocat.data.splits import deal
from vocat.evaluation.curves import Floats
from vocat.features.bag import BagOfWords, feature_set_name
from vocat.models.adapter import fitted_copy
from vocat.models.base import normalised
from vocat.runtime.cache import cached
from vocat.runtime.parallel import parallel_map, with_progress

SEARCH_IMAGES = 5000  # An SVM with a large C takes far more than linear time.
# Training images. A larger fit uses every core by itself, and several at once would fill memory.
_ONE_AT_A_TIME_FROM = 8000


@dataclass(frozen=True)
class Features:
    """One feature set's counts for each split. Ready-made features have no ``bag``."""

    name: str
    bag: Any
    train: NDArray[Any]
    val: NDArray[Any]
    test: NDArray[Any]

    def as_histograms(self) -> Features:
        """Each row divided by its sum."""
        return Features(self.name, self.bag, *map(normalised, (self.train, self.val, self.test)))


def open_dataset(source: str, official_classes: bool = False, seed: int = 0) -> Dataset:
    """``load_dataset``, with the thesis's classes on official VOC unless asked not to."""
    data = read_dataset(str(source), seed)
    data = data if official_classes else with_thesis_classes(data)
    data.require_examples()
    return data


def features(data: Dataset, name: str, seed: int = 0, **changes: Any) -> Features:
    """The counts that chapter 2 makes, or those that came with the data."""
    if not data.has_photographs:
        return Features(
            data.name, None, *(np.asarray(split.counts) for split in data.splits.values())
        )
    bag = BagOfWords.named(name, random_state=seed, **changes)
    labels = [data.train.target] if bag.codebook == "forest" else []
    bag = cached(bag.fit, data.train.paths, *labels)
    return Features(
        feature_set_name(name), bag, *(cached(bag.transform, s.paths) for s in data.splits.values())
    )


def subset(data: Dataset, size: int, seed: int) -> NDArray[np.intp]:
    """The positions of a stratified draw of about ``size`` training images."""
    return stratified(data.train.labels, size, data.train.groups, seed)


def stratified(
    labels: NDArray[np.bool_], size: int, groups: Any = None, seed: int = 0
) -> NDArray[np.intp]:
    if size >= len(labels):
        return np.arange(len(labels))
    return np.flatnonzero(deal(labels, [size, len(labels) - size], groups, seed) == 0)


def scores_of(
    models: Sequence[Any],
    X: Any,
    y: Any,
    X_new: Any,
    groups: Any = None,
    rows: Sequence[Any] | None = None,
) -> list[Floats]:
    """Fit each model on X (or on its own ``rows`` of X), and give its probabilities for X_new."""

    def score(number: int) -> Floats:
        own = slice(None) if rows is None else rows[number]
        return fitted_copy(
            models[number], rows_of(X, own), y[own], None if groups is None else groups[own]
        ).predict_proba(X_new)

    if len(y) > _ONE_AT_A_TIME_FROM and not os.environ.get("VOCAT_SCHEDULER"):
        return [score(number) for number in with_progress(range(len(models)), "Fitting models")]
    return parallel_map(score, range(len(models)), progress="Fitting models", remote=True)


def timed_scores(
    model: Any, X: Any, y: Any, X_new: Any, groups: Any = None
) -> tuple[Floats, float]:
    """Probabilities for X_new, and the seconds that fitting and predicting took once compiled."""
    few = np.unique(
        np.r_[: min(40, len(y)), np.unique(np.nan_to_num(y), axis=0, return_index=True)[1][:60]]
    )
    if len(few) < len(y) / 4:
        fitted_copy(model, rows_of(X, few), y[few], None).predict_proba(X_new[:2])
    start = time.perf_counter()
    scores = fitted_copy(model, X, y, groups).predict_proba(X_new)
    return scores, time.perf_counter() - start


def fitted(models: Sequence[Any], X: Any, y: Any) -> list[Any]:
    """Fit several models side by side."""
    return parallel_map(
        lambda model: fitted_copy(model, X, y, None), models, progress="Fitting models", remote=True
    )


def rows_of(X: Any, rows: Any) -> Any:
    """``X[rows]``, also where X is a list."""
    return [X[row] for row in np.arange(len(X))[rows]] if isinstance(X, list) else X[rows]
