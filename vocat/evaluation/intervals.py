"""Uncertainty: bootstrap intervals over test images, intervals over runs, and chance levels."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy from scipy.special import stdtrit

from vocat.evaluation.curves import Floats, defined_mean, scored, weighted_aps
from vocat.evaluation.thresholds import Confusion

HOLDS, FAILS, UNCLEAR = "holds", "does not hold", "too close to call"


class Interval(NamedTuple):
    """An estimate with its 95% interval."""

    value: float
    low: float
    high: float

    @property
    def verdict(self) -> str:
        """On the claim that the quantity is above zero."""
        return HOLDS if self.low > 1e-9 else FAILS if self.high < -1e-9 else UNCLEAR

    def __str__(self) -> str:
        if np.isnan(self.value) or np.isnan(self.low):
            return as_percent(self.value)
        return f"{as_percent(self.value)} ({as_percent(self.low)} to {as_percent(self.high)})"


def as_percent(fraction: float) -> str:
    return "undefined" if np.isnan(fraction) else f"{100 * fraction:z.1f}"


@dataclass(frozen=True)
class Bootstrap:
    """Resamples of one test split. Every model meets the same ones, so differences are paired.

    Row 0 of each result is the split itself, and the other rows are the resamples. Do arithmetic
    on results, then call ``interval``.
    """

    truth: ArrayLike
    weights: NDArray[np.int32]

    @classmethod
    def of(
        cls, truth: ArrayLike, groups: ArrayLike | None = None, n_draws: int = 1000, seed: int = 0
    ) -> Bootstrap:
        """Groups are drawn whole. ``truth`` has NaN where a label is to be ignored."""
        members = np.arange(len(np.asarray(truth))) if groups is None else groups
        names, members = np.unique(members, return_inverse=True)
        rng, weights = np.random.default_rng(seed), np.ones((n_draws + 1, len(members)), np.int32)
        for row in weights[1:]:
            row[:] = np.bincount(rng.integers(len(names), size=len(names)), minlength=len(names))[
                members
            ]
        return cls(truth, weights)

    def class_aps(self, scores: ArrayLike, rule: str = "11-point") -> Floats:
        return weighted_aps(scored(self.truth, scores), rule, self.weights)

    def mean_ap(self, scores: ArrayLike, rule: str = "11-point") -> Floats:
        return defined_mean(self.class_aps(scores, rule))

    def confusion(self, scores: ArrayLike, threshold: ArrayLike) -> Confusion:
        """The counts at one threshold, or one for each class, with a row for each resample."""
        data, weights = scored(self.truth, scores), self.weights.astype(np.float32)
        emitted, absent = data.scores >= np.asarray(threshold), data.counted & ~data.truth
        cells = data.truth & emitted, absent & emitted, data.truth & ~emitted, absent & ~emitted
        return Confusion(*((weights @ cell.astype(np.float32)).astype(np.int64) for cell in cells))

    def recognition_rate(self, scores: ArrayLike) -> Floats:
        labels = np.asarray(self.truth) == 1
        right = labels & (np.argmax(scores, axis=1)[:, None] == np.arange(labels.shape[1]))
        with np.errstate(invalid="ignore"):
            return defined_mean(
                (self.weights @ right.astype(float)) / (self.weights @ labels.astype(float))
            )


def interval(draws: Floats, limits: tuple[float, float] = (-np.inf, np.inf)) -> Interval:
    """The percentile interval of a ``Bootstrap`` result, moved to undo the resamples' bias.

    A resample has fewer distinct images, and interpolated AP rises on smaller samples.
    """
    value, resamples = draws[0], draws[1:][~np.isnan(draws[1:])]
    if not len(resamples):
        return Interval(float(value), np.nan, np.nan)
    low, high = np.percentile(resamples - resamples.mean() + value, [2.5, 97.5]).clip(*limits)
    return Interval(float(value), float(low), float(high))


def mean_interval(runs: ArrayLike) -> Interval:
    """Student's interval for the mean of independent runs, or of their paired differences."""
    values = np.asarray(runs, dtype=float)
    if len(values) < 2:
        return Interval(float(values.mean()), np.nan, np.nan)
    margin = stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values))
    return Interval(*(float(values.mean() + side * margin) for side in (0, -1, 1)))


def chance_aps(
    truth: ArrayLike, rule: str = "11-point", n_draws: int = 40, seed: int = 0
) -> Floats:
    """Each class's AP when the images are ranked at random. It exceeds the class's frequency."""
    rng, shape = np.random.default_rng(seed), np.shape(truth)
    return np.mean(
        [weighted_aps(scored(truth, rng.random(shape)), rule)[0] for _ in range(n_draws)], axis=0
    )
