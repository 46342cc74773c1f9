"""Timing for the chapters, which compare twins with kernels, and models with each other."""

import timeit
from collections.abc import Callable
from typing import Any

from vocat.models.adapter import fitted_copy


def seconds(work: Callable[[], Any], repeats: int = 3) -> float:
    """The best of a few runs, so that compiling on the first is not counted."""
    return min(timeit.repeat(work, number=1, repeat=repeats))


def seconds_to_fit(model: Any, X: Any, y: Any, X_new: Any) -> float:
    """For one fit, and its probabilities on new rows. Fit the model once before, to compile it."""
    return seconds(lambda: fitted_copy(model, X, y).predict_proba(X_new), repeats=1)
