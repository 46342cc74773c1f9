"""Confusion counts over thresholds, and the measures made from them (thesis 6.1 and 6.2.2)."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vocat.evaluation.curves import Floats, defined_mean, precision_recall, scored

THESIS_THRESHOLDS = np.arange(101) / 100


@dataclass(frozen=True)
class Confusion:
    """Counts with a row for each threshold and a column for each class.

    Precision is 0 where nothing is emitted. Recall and F are NaN for a class with no positives.
    Each measure passes through ``finish``, by which the bootstrap spreads its resamples.
    """

    hits: NDArray[np.int64]
    false_alarms: NDArray[np.int64]
    misses: NDArray[np.int64]
    rejections: NDArray[np.int64]
    finish: Callable[[str, Floats], Floats] | None = field(default=None, repr=False)

    @property
    def accuracy(self) -> Floats:
        right = self.hits + self.rejections
        return self._measure("accuracy", right, right + self.false_alarms + self.misses)

    @property
    def precision(self) -> Floats:
        return self._measure("precision", self.hits, np.maximum(self.hits + self.false_alarms, 1))

    @property
    def recall(self) -> Floats:
        return self._measure("recall", self.hits, self.hits + self.misses)

    @property
    def f_measure(self) -> Floats:
        whole = (2 * self.hits + self.false_alarms + self.misses) * (self.hits + self.misses > 0)
        return self._measure("f_measure", 2 * self.hits, whole)

    def macro(self, measure: str) -> Floats:
        """The mean of a measure over classes, each counting alike."""
        return defined_mean(getattr(self, measure))

    def micro(self, measure: str) -> Floats:
        """A measure of the counts summed over classes, so that common classes count for more."""
        cells = self.hits, self.false_alarms, self.misses, self.rejections
        hits, false_alarms, misses, rejections = (counts.sum(axis=-1) for counts in cells)
        return getattr(Confusion(hits, false_alarms, misses, rejections), measure)

    def _measure(self, name: str, part: NDArray[Any], whole: NDArray[Any]) -> Floats:
        shares = _share(part, whole)
        return self.finish(name, shares) if self.finish else shares


def confusion(
    truth: ArrayLike,
    scores: ArrayLike,
    thresholds: ArrayLike = THESIS_THRESHOLDS,
    ignore: ArrayLike | None = None,
) -> Confusion:
    """A label is emitted when its score reaches the threshold. One threshold gives 1-D counts."""
    data = scored(truth, scores, ignore)

    def emitted(members: NDArray[np.bool_]) -> NDArray[np.int64]:
        columns = (np.sort(column[chosen]) for column, chosen in zip(data.scores.T, members.T))
        return np.stack(
            [len(c) - np.searchsorted(c, np.asarray(thresholds)) for c in columns], axis=-1
        )

    negatives = data.counted & ~data.truth
    hits, false_alarms = emitted(data.truth), emitted(negatives)
    return Confusion(
        hits, false_alarms, data.truth.sum(axis=0) - hits, negatives.sum(axis=0) - false_alarms
    )


def best_threshold(truth: ArrayLike, scores: ArrayLike, ignore: ArrayLike | None = None) -> float:
    """The one threshold for all classes with the best macro F; of several, the middle one.

    Probabilities use the thesis's grid. Other scores use their own percentiles.
    """
    values = np.asarray(scores, dtype=float)
    grid = THESIS_THRESHOLDS
    if values.size and (values.min() < 0 or values.max() > 1):
        grid = np.quantile(values, THESIS_THRESHOLDS, method="nearest")
    f_measure = np.nan_to_num(confusion(truth, scores, grid, ignore).macro("f_measure"))
    best = np.flatnonzero(f_measure == f_measure.max())
    return float(grid[best[len(best) // 2]])


def class_thresholds(truth: ArrayLike, scores: ArrayLike) -> Floats:
    """For each class's probabilities, the middle of the gap where a threshold gives the best F."""
    thresholds = []
    for labels, column in zip(np.asarray(truth).T, np.asarray(scores).T):
        precision, recall, cuts = precision_recall(labels, column)
        if not (labels == 1).any():
            thresholds.append(0.5)
            continue
        best = np.argmax(precision * recall / np.maximum(precision + recall, 1e-12))
        thresholds.append(cuts[best : best + 2].mean())
    return np.array(thresholds)


def confusion_matrix(labels: NDArray[np.bool_], scores: ArrayLike) -> NDArray[np.int64]:
    """For the images of each class (rows), how often each class scores highest (columns)."""
    return (
        labels.T.astype(np.int64)
        @ np.eye(labels.shape[1], dtype=np.int64)[np.argmax(scores, axis=1)]
    )


def label_confusions(
    labels: NDArray[np.bool_], chosen: NDArray[np.bool_], ignore: NDArray[np.bool_]
) -> Floats:
    """For any number of labels an image: each true class (rows) against what was said (columns).

    A class that is found counts on the diagonal, and is blamed for nothing. One that is missed is
    shared among the image's false alarms, or goes to the last column if there are none. False
    alarms with no miss to explain them go to the last row. So each class's row sums to its images.
    """
    missed, alarms = labels & ~chosen, chosen & ~labels & ~ignore
    unexplained = alarms[~missed.any(axis=1)].sum(axis=0)
    blamed = np.column_stack([alarms, ~alarms.any(axis=1)])
    matrix = missed.T @ (blamed / blamed.sum(axis=1, keepdims=True))
    np.fill_diagonal(matrix, (labels & chosen).sum(axis=0))
    return np.vstack([matrix, np.append(unexplained, 0)])


def recognition_rate(labels: NDArray[np.bool_], scores: ArrayLike) -> float:
    """The share of images whose top-scoring class is right, with every class counting alike."""
    matrix = confusion_matrix(labels, scores)
    return float(defined_mean(_share(np.diag(matrix), matrix.sum(axis=1))))


def _share(part: NDArray[Any], whole: NDArray[Any]) -> Floats:
    return part / np.where(whole > 0, whole, np.nan)
