"""Thresholds that keep a promise of precision or recall on new pictures.

The threshold that just reaches a precision on held-out pictures falls short on half of all new
sets. These ask for a lower confidence bound, Clopper and Pearson's, to reach it instead.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.stats import beta

from vocat.evaluation.curves import Floats

_STARTS = 4
_RISK = 0.1 / _STARTS  # Of any one test, so that all together risk a tenth.
_MOST_LABELS = 1_000_000


class Promise(NamedTuple):
    """``threshold`` is None if the data cannot support it. ``more`` is then about how many more
    labelled pictures of the class would, or None if the model is simply not that good."""

    threshold: float | None
    more: int | None = None


def for_recall(present: NDArray[np.bool_], scores: Floats, recall: float) -> Promise:
    """The highest threshold that keeps the promise."""
    positives = np.sort(scores[present])[::-1]
    found = np.arange(1, len(positives) + 1)
    enough = np.flatnonzero(_lower_bound(found, len(positives)) >= recall)
    if not len(enough):
        return Promise(None, _count_needed(1, recall) - len(positives))
    return Promise(float(positives[enough[0]]))


def for_precision(present: NDArray[np.bool_], scores: Floats, precision: float) -> Promise:
    """The lowest threshold that keeps the promise.

    Taking whichever threshold passes would be many tests. So thresholds are lowered in order until
    one fails, which costs nothing, from each of a few starts (Angelopoulos et al., 2021).
    """
    order = np.argsort(-scores, kind="stable")
    ranked = scores[order]
    # Tied scores are kept or dropped together.
    kept = np.flatnonzero((np.diff(ranked, append=-1) != 0) & (ranked > 0)) + 1
    hits = np.cumsum(present[order])[kept - 1]
    passes, lowest = _lower_bound(hits, kept) >= precision, -1
    for start in np.searchsorted(kept, _count_needed(1, precision) * 2 ** np.arange(_STARTS)):
        if run := int(np.argmin(np.append(passes[start:], False))):
            lowest = max(lowest, start + run - 1)
    if lowest >= 0:
        return Promise(float(ranked[kept[lowest] - 1]))
    return Promise(None, _more_for_precision(hits, kept, int(present.sum()), precision))


def _more_for_precision(
    hits: NDArray[np.intp], kept: NDArray[np.intp], n_present: int, precision: float
) -> int | None:
    """Supposing that more pictures would be ranked as well as these, and half of them found."""
    hopeful = (hits > precision * kept) & (2 * hits >= n_present)
    growths = [_count_needed(h / k, precision) / k for h, k in zip(hits[hopeful], kept[hopeful])]
    return max(int(np.ceil((min(growths) - 1) * n_present)), n_present // 4, 1) if growths else None


def _lower_bound(hits: ArrayLike, trials: ArrayLike) -> Floats:
    return np.nan_to_num(beta.ppf(_RISK, hits, np.subtract(trials, hits) + 1))


def _count_needed(rate: float, wanted: float) -> int:
    """About the fewest trials at which a success rate proves that it is at least ``wanted``."""
    trials = np.unique(np.geomspace(1, _MOST_LABELS, 1500).astype(int))
    proves = _lower_bound(rate * trials, trials) >= wanted
    return int(trials[proves.argmax()]) if proves.any() else _MOST_LABELS
