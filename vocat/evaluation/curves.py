"""Precision-recall curves and average precision (thesis 6.1).

Tied scores always move together, so nothing here depends on the order of the rows.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vocat.runtime.errors import InputError, check_choice
from vocat.runtime.kernels import kernel

RULES = ("11-point", "area")
Floats = NDArray[np.float64]


class Scored(NamedTuple):
    """Checked (images, classes) arrays: what is true, what counts, and the scores."""

    truth: NDArray[np.bool_]
    counted: NDArray[np.bool_]
    scores: Floats


def check_indicator(labels: ArrayLike) -> Floats:
    try:
        values = np.asarray(labels, dtype=float)
    except TypeError, ValueError:
        values = np.array([-1.0])
    if not (np.isin(values, (0, 1)) | np.isnan(values)).all():
        raise InputError(
            "Labels must be 1 (present), 0 (absent) or NaN (unknown). If yours are +1 and -1, "
            "convert them first, for example with `labels == 1`."
        )
    return values


def scored(truth: ArrayLike, scores: ArrayLike, ignore: ArrayLike | None = None) -> Scored:
    """Check one class's vectors, or matrices with a column for each class."""
    labels, values = check_indicator(truth), np.asarray(scores, dtype=float)
    skipped = np.zeros(labels.shape, bool) if ignore is None else check_indicator(ignore) == 1
    if not labels.shape == values.shape == skipped.shape or labels.ndim not in (1, 2):
        raise InputError(
            f"Labels {labels.shape}, scores {values.shape} and "
            f"ignore {skipped.shape} need one shape."
        )
    if np.isnan(values).any():
        raise InputError("Some scores are NaN.")
    counted = ~(skipped | np.isnan(labels))
    parts: list[Any] = [(labels == 1) & counted, counted, values]
    return Scored(*(part[:, None] if labels.ndim == 1 else part for part in parts))


def precision_recall(
    truth: ArrayLike, scores: ArrayLike, ignore: ArrayLike | None = None
) -> tuple[Floats, Floats, Floats]:
    """One class's precision, recall and threshold at each distinct score, highest first."""
    _, hits, closes, thresholds = _ranking(_one_class(truth, scores, ignore), 0)
    found = np.cumsum(hits)[closes]
    with np.errstate(invalid="ignore"):
        return found / (np.flatnonzero(closes) + 1), found / hits.sum(), thresholds[closes]


def average_precision(
    truth: ArrayLike, scores: ArrayLike, rule: str = "11-point", ignore: ArrayLike | None = None
) -> float:
    """One class's AP, or NaN if it has no positives.

    Both rules use the best precision at each recall or beyond. "11-point" averages it at recalls
    0, 0.1, ..., 1, as the VOC devkit did before 2010; "area" integrates it, as it has since.
    """
    return float(weighted_aps(_one_class(truth, scores, ignore), rule)[0, 0])


def class_aps(
    truth: ArrayLike, scores: ArrayLike, rule: str = "11-point", ignore: ArrayLike | None = None
) -> Floats:
    """The AP of each column."""
    return weighted_aps(scored(truth, scores, ignore), rule)[0]


def mean_average_precision(
    truth: ArrayLike, scores: ArrayLike, rule: str = "11-point", ignore: ArrayLike | None = None
) -> float:
    """The mean AP of the classes that have positives (equation 6.6)."""
    return float(defined_mean(class_aps(truth, scores, rule, ignore)))


def median_average_precision(
    truth: ArrayLike, scores: ArrayLike, rule: str = "11-point", ignore: ArrayLike | None = None
) -> float:
    aps = class_aps(truth, scores, rule, ignore)
    return float("nan") if np.isnan(aps).all() else float(np.nanmedian(aps))


def defined_mean(values: Floats) -> Floats:
    """The mean along the last axis, leaving out NaN."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=-1) / (~np.isnan(values)).sum(axis=-1)


def weighted_aps(data: Scored, rule: str, weights: NDArray[np.int32] | None = None) -> Floats:
    """(draws, classes) APs, where each row of ``weights`` says how often to count each image."""
    check_choice("AP rule", rule, RULES)
    weights = np.ones((1, len(data.truth)), np.int32) if weights is None else weights
    aps = np.empty((len(weights), data.truth.shape[1]))
    for column in range(aps.shape[1]):
        aps[:, column] = _aps(*_ranking(data, column)[:3], weights, rule == "area")
    return np.where(aps < 0, np.nan, aps)


def _one_class(truth: ArrayLike, scores: ArrayLike, ignore: ArrayLike | None) -> Scored:
    data = scored(truth, scores, ignore)
    if data.truth.shape[1] != 1:
        raise InputError("Give one class's column. For a matrix, use vocat.mean_average_precision.")
    return data


def _ranking(data: Scored, column: int) -> tuple[NDArray[Any], ...]:
    """Rows by falling score, whether each is a hit, whether it ends a tie, and its score."""
    rows = np.flatnonzero(data.counted[:, column])
    rows = rows[np.argsort(-data.scores[rows, column])]
    ranked, closes = data.scores[rows, column], np.ones(len(rows), bool)
    closes[:-1] = ranked[:-1] != ranked[1:]
    return rows, data.truth[rows, column], closes, ranked


@kernel
def _aps(
    rows: NDArray[np.intp],
    hits: NDArray[np.bool_],
    closes: NDArray[np.bool_],
    weights: NDArray[np.int32],
    area: bool,
) -> Floats:
    aps = np.empty(len(weights))
    founds, precisions = np.zeros(len(rows) + 1, np.int64), np.empty(len(rows) + 1)
    for draw in range(len(weights)):
        found = seen = steps = 0
        for rank in range(len(rows)):
            seen += weights[draw, rows[rank]]
            found += weights[draw, rows[rank]] * hits[rank]
            if closes[rank] and found > founds[steps]:
                steps += 1
                founds[steps], precisions[steps] = found, found / seen
        best, whole, level = 0.0, 0.0, 10
        for step in range(steps, 0, -1):
            best = max(best, precisions[step])
            if area:
                whole += best * (founds[step] - founds[step - 1])
            # Integers, because 3 * 0.1 is more than a recall of exactly 0.3.
            while not area and level >= 0 and (step == 1 or level * found > 10 * founds[step - 1]):
                whole, level = whole + best, level - 1
        aps[draw] = whole / (found if area else 11) if found else -1
    return aps
