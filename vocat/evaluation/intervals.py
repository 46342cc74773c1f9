"""Uncertainty: bootstrap intervals over test images, intervals over runs, and chance levels."""

import zlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy from scipy.special import ndtri, stdtrit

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

    Every resample of five right out of five is perfect too, so resamples alone claim too much from
    few images. Each class's are therefore spread, in their own order, over Wilson's interval.
    """

    truth: ArrayLike
    weights: NDArray[np.int32]
    groups: NDArray[np.intp] | None = None

    @classmethod
    def of(
        cls, truth: ArrayLike, groups: ArrayLike | None = None, n_draws: int = 1000, seed: int = 0
    ) -> Bootstrap:
        """Groups are drawn whole. ``truth`` has NaN where a label is to be ignored."""
        members = np.arange(len(np.asarray(truth))) if groups is None else groups
        names, members = np.unique(members, return_inverse=True)
        rng, weights = np.random.default_rng(seed), np.ones((n_draws + 1, len(members)), np.int32)
        for row in weights[1:]:
            drawn = rng.integers(len(names), size=len(names))
            row[:] = np.bincount(drawn, minlength=len(names))[members]
        return cls(truth, weights, members)

    def class_aps(self, scores: ArrayLike, rule: str = "11-point") -> Floats:
        data = scored(self.truth, scores)
        return self.spread(weighted_aps(data, rule, self.weights), data.truth, data.scores)

    def mean_ap(self, scores: ArrayLike, rule: str = "11-point") -> Floats:
        return defined_mean(self.class_aps(scores, rule))

    def confusion(self, scores: ArrayLike, threshold: ArrayLike) -> Confusion:
        """The counts at one threshold, or one for each class, with a row for each resample."""
        data = scored(self.truth, scores)
        emitted = data.counted & (data.scores >= np.asarray(threshold))
        absent = data.counted & ~data.truth
        cells = data.truth & emitted, absent & emitted, data.truth & ~emitted, absent & ~emitted
        judged = {
            "accuracy": data.counted,
            "precision": emitted,
            "recall": data.truth,
            "f_measure": data.truth | emitted,
        }

        def spread(measure: str, draws: Floats) -> Floats:
            return self.spread(draws, judged[measure], data.scores)

        hits, false_alarms, misses, rejections = map(self._totals, cells)
        return Confusion(hits, false_alarms, misses, rejections, finish=spread)

    def recognition_rate(self, scores: ArrayLike) -> Floats:
        labels = np.asarray(self.truth) == 1
        right = labels & (np.argmax(scores, axis=1)[:, None] == np.arange(labels.shape[1]))
        return defined_mean(self.shares(right, labels, scores))

    def shares(
        self, right: NDArray[np.bool_], judged: NDArray[np.bool_], source: ArrayLike
    ) -> Floats:
        """For each class, the share of its ``judged`` images that are ``right``."""
        with np.errstate(invalid="ignore"):
            return self.spread(self._totals(right) / self._totals(judged), judged, source)

    def spread(self, draws: Floats, judged: NDArray[np.bool_], source: ArrayLike) -> Floats:
        """Resamples of a share for each class, moved onto Wilson's interval at every level.

        The share rests on its ``judged`` images. Where they are many, the result keeps the
        resamples' own variance; where they are few, it takes a binomial's. Their order is jittered
        by one image's worth, seeded by ``source``, because two models that agree on a few images
        need not agree on others.
        """
        share, resamples = draws[0], np.where(np.isnan(draws[1:]), draws[0], draws[1:])
        if not len(resamples):
            return draws
        groups = np.arange(len(judged)) if self.groups is None else self.groups
        size = np.array([len(np.unique(groups[column])) for column in judged.T])
        like_binomial = (size**2 * resamples.var(axis=0) + 2) / (size * share * (1 - share) + 2)
        rng = np.random.default_rng(zlib.crc32(np.ascontiguousarray(source, float)))
        jittered = resamples + rng.standard_normal(resamples.shape) / np.maximum(size, 1)
        levels = ndtri((jittered.argsort(axis=0).argsort(axis=0) + 0.5) / len(jittered))
        # With this many fewer, a perfect score gets Clopper and Pearson's exact lower limit.
        trials = np.maximum(size - 1.5, 0.1) / like_binomial
        return np.vstack([share, _wilson(share, trials, levels)])

    def _totals(self, marks: NDArray[np.bool_]) -> NDArray[np.int64]:
        return (self.weights.astype(np.float32) @ marks.astype(np.float32)).astype(np.int64)


def interval(draws: Floats, limits: tuple[float, float] = (-np.inf, np.inf)) -> Interval:
    """The percentile interval of a ``Bootstrap`` result, moved so that its median is the estimate.

    Each class's draws lean towards a half, and in a mean over classes those leanings add up.
    """
    value, resamples = draws[0], draws[1:][~np.isnan(draws[1:])]
    if not len(resamples):
        return Interval(float(value), np.nan, np.nan)
    low, middle, high = np.percentile(resamples, [2.5, 50, 97.5])
    low, high = np.clip(np.array([low, high]) - middle + value, *limits)
    return Interval(float(value), float(low), float(high))


def mean_interval(runs: ArrayLike) -> Interval:
    """The mean of independent runs.

    Scores from 0 to 1 get Wilson's interval, at the runs' own variance and Student's quantile, so
    it stays in that range. If they all agree, each counts as one trial. Anything else gets
    ``difference_interval``.
    """
    values = np.asarray(runs, dtype=float)
    if len(values) < 2 or values.min() < 0 or values.max() > 1:
        return difference_interval(values)
    mean, size, level = values.mean(), len(values), ndtri(0.975)
    if np.ptp(values):
        size, level = size * mean * (1 - mean) / values.var(ddof=1), stdtrit(size - 1, 0.975)
    return Interval(float(mean), *_wilson(mean, size, np.array([-level, level])).tolist())


def difference_interval(runs: ArrayLike) -> Interval:
    """Student's interval for paired differences. There is none if they all agree."""
    values = np.asarray(runs, dtype=float)
    if np.ptp(values) < 1e-12:
        return Interval(float(values.mean()), np.nan, np.nan)
    margin = stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values))
    return Interval(*(float(values.mean() + side * margin) for side in (0, -1, 1)))


def _wilson(share: Any, size: Any, level: Floats) -> Floats:
    """The true share from which ``share`` of ``size`` trials lies ``level`` standard errors."""
    spread = np.sqrt(np.maximum(share * (1 - share), 0) / size + (level / size / 2) ** 2)
    return ((share + level**2 / size / 2 + level * spread) / (1 + level**2 / size)).clip(0, 1)


def chance_aps(
    truth: ArrayLike, rule: str = "11-point", n_draws: int = 40, seed: int = 0
) -> Floats:
    """Each class's AP when the images are ranked at random. It exceeds the class's frequency."""
    rng, shape = np.random.default_rng(seed), np.shape(truth)
    return np.mean(
        [weighted_aps(scored(truth, rng.random(shape)), rule)[0] for _ in range(n_draws)], axis=0
    )
