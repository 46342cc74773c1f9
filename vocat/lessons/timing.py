"""Timing a plain-Python twin against its compiled kernel."""

import timeit
from collections.abc import Callable
from typing import Any


def seconds(work: Callable[[], Any], repeats: int = 3) -> float:
    """The best of a few runs, so that compiling on the first is not counted."""
    return min(timeit.repeat(work, number=1, repeat=repeats))
