"""Self-checks for the chapters' exercises: small cases that can be worked by hand."""

from collections.abc import Callable
from typing import Any

import numpy as np

from vocat.runtime.errors import check_choice

_LABELS = [[True, False, False], [True, True, False], [True, True, True], [False, False, False]]
type Case = tuple[tuple[Any, ...], Any]  # The arguments, whose lists become arrays, and the answer.
CASES: dict[str, list[Case]] = {
    "labels_per_image": [((_LABELS,), 1.5), (([[True], [True]],), 1)],
    "lazy_accuracy": [((_LABELS,), [0.75, 0.5, 0.75]), (([[False], [False]],), [1])],
    "chance_together": [((_LABELS, 0, 1), 2 / 3), ((_LABELS, 1, 0), 1), ((_LABELS, 1, 2), 0.5)],
    "grid_size": [((500, 375, 6, 6), 4860), ((19, 19, 1, 6), 1), ((18, 40, 2, 6), 0)],
    "nearest_word": [
        (([[0, 0], [4, 5], [1, 9]], [[0, 8], [1, 1], [5, 5]]), [1, 2, 0]),
        (([[2, 0]], [[9, 0], [1, 0]]), [1]),
    ],
    "tame": [
        (([3.0, 4.0],), [0.70711, 0.70711]),
        (([0.0, 1.0, 7.0, 0.0],), [0, 0.57735, 0.8165, 0]),
    ],
    "rbf": [(([0, 0], [3, 4], 0.04), 0.36788), (([1, 2], [1, 2], 9), 1)],
    "chi2": [(([0.5, 0.5, 0], [0.25, 0.75, 0]), 0.13333), (([1, 0], [0, 1]), 2)],
    "max_wins": [
        (([[0, 0.99, 0.4], [0.01, 0, 0.45], [0.6, 0.55, 0]],), 2),
        (([[0, 0.7], [0.3, 0]],), 0),
    ],
    "label_chances": [(([0.25, 0.75], [[0.8, 0.2, 0], [0, 0.4, 0.6]]), [0.2, 0.35, 0.45])],
    "topic_chances": [
        (([3, 0], [8, 18], [1, 4], 1, 1, 2), [0.7619, 0.2381]),
        (([0, 0], [5, 5], [0, 2], 2, 0.1, 9), [1 / 3, 2 / 3]),
    ],
    "to_counts": [(([[0.5, 0.125, 0], [0.3, 0.25, 0.45]],), [[4, 1, 0], [3, 2, 4]])],
    "f_measure": [((6, 2, 4), 2 / 3), ((0, 0, 3), 0)],
    "macro_and_micro": [(([90, 1], [100, 10]), [0.5, 91 / 110])],
    "share_of_wins": [(([0.3, 0.5, 0.7, 0.9], [0.2, 0.4, 0.6, 0.95]), 0.75), (([0.1], [0.2]), 0)],
    "fold_in_step": [
        (([3, 1], [0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]]), [0.7, 0.3]),
        (([2, 2], [0.2, 0.8], [[1, 0], [0, 1]]), [0.5, 0.5]),
    ],
    "average_rate": [(([[90, 10], [5, 5]],), 0.7), (([[1, 0, 0], [0, 0, 4], [0, 1, 1]],), 0.5)],
    "chance_never_together": [((8, 5, 1), 9 / 14), ((4, 2, 2), 25 / 36), ((3, 3, 5), 0)],
    "allowed_topics": [
        (([True, False], [0, 0, 1, -1]), [1, 1, 0, 1]),
        (([False, False], [1, -1, 0]), [0, 1, 0]),
    ],
    "log_harmonic_mean": [(([-1000.0, -1000.0],), -1000), (([-2000.0, -2010.0],), -2009.30690)],
    "caption_perplexity": [(([[0.5, 0.5], [0.125, 0.875]], [[True, False], [True, False]]), 4)],
    "root_sift": [(([[1, 3, 0], [2, 2, 4]],), [[0.5, 0.86603, 0], [0.5, 0.5, 0.70711]])],
    "band_counts": [(([0, 1, 1, 0], [0.1, 0.2, 0.5, 0.9], 2), [[1, 1], [0, 1], [1, 0]])],
    "improve": [(([9.0, -16.0, 0.0],), [0.6, -0.8, 0])],
}


def check(function: Callable[..., Any], *more: Case, must_pass: bool = False) -> None:
    """Try an answer on the exercise's cases, and any ``more``, and say how it went.

    A wrong answer does not stop the rest of the chapter, unless it ``must_pass``.
    """
    check_choice("exercise", function.__name__, CASES)
    faults = (_fault(function, *case) for case in [*CASES[function.__name__], *more])
    fault = next(filter(None, faults), None)
    if not must_pass:
        print(fault or "Correct.")
    elif fault:
        raise AssertionError(fault)


def _fault(function: Callable[..., Any], given: tuple[Any, ...], expected: Any) -> str | None:
    call = f"{function.__name__}({', '.join(map(str, given))})"
    try:
        answer = function(
            *(np.array(value) if isinstance(value, list) else value for value in given)
        )
        if answer is None or answer is ...:
            return "Not attempted yet."
        values = np.asarray(answer, dtype=float)
    except Exception as error:
        return f"Not yet: {call} raised {type(error).__name__}: {error}"
    if values.shape == np.shape(expected) and np.allclose(values, expected, rtol=0, atol=1e-4):
        return None
    right, theirs = np.round(expected, 4).tolist(), values.round(4).tolist()
    return f"Not yet: {call} should give {right}, not {theirs}."
