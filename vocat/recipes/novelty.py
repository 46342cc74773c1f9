"""Telling a picture that is unlike every training class.

A classifier's probabilities cannot: they only say which class it is least unlike. Here a picture's
familiarity is its likeness to the nearest training picture, plus the top score of a ridge
regression, which falls to nothing far from the data.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vocat.evaluation.curves import Floats
from vocat.features.learned import PatchTokens
from vocat.models.gram import Rows
from vocat.models.linear import ridge
from vocat.runtime.spill import release

FLAGGED = 0.03  # The share of known pictures that are called new.
MOST_PICTURES = 2000  # That a model keeps, to judge by.
PENALTY = 0.03  # Of a ridge regression on summaries.
_LENGTH = 1152


def summaries(encoder: Any, vectors: Any, chosen: Any = None) -> Rows:
    """A short vector of unit length for each of an encoder's rows, or for the ``chosen`` ones."""
    chosen = range(len(vectors)) if chosen is None else chosen
    short = np.zeros((len(chosen), _LENGTH), np.float32)
    for own, row in zip(short, (vectors[number] for number in chosen)):
        if isinstance(encoder, PatchTokens):
            own[:] = PatchTokens.pooled(row)
        else:  # Adding up distant columns keeps distances about as they were.
            own[:] = np.bincount(np.arange(len(row)) % _LENGTH, row, _LENGTH)
        release(vectors)
    return short / np.linalg.norm(short, axis=1, keepdims=True).clip(1e-12)


def learn_familiar(short: Rows, indicator: Floats, groups: NDArray[np.intp]) -> dict[str, Any]:
    """What ``unfamiliarity`` needs, as plain arrays for a model file."""
    rows = np.flatnonzero(short.any(axis=1) | (not short.any()))  # Without the featureless ones.
    known, groups = short[rows].astype(np.float16), groups[rows]
    distances = cosine_distances(known, known)
    gamma = 2 / max(float(distances.mean()), 1e-9)
    solution = ridge.solve_gram(np.exp(-gamma * distances), indicator[rows], groups, [PENALTY])
    nearest = np.where(groups[:, None] == groups, 2, distances).min(axis=1)
    signs = np.column_stack([nearest, -solution.held_out.max(axis=1)])
    weights = 1 / signs.std(axis=0).clip(1e-6)
    held_out = np.sort(signs @ weights)[::-1]
    n_above = int(FLAGGED * (len(rows) + 1))
    return {
        "known": known,
        "gamma": gamma,
        "duals": solution.weights.astype(np.float32),
        "intercepts": solution.intercepts,
        "weights": weights,
        "cut": float(held_out[max(n_above - 1, 0)]),
    }


def unfamiliarity(familiar: dict[str, Any], short: Rows) -> Floats:
    """Above zero for a picture that is new."""
    distances = cosine_distances(short, familiar["known"])
    scores = np.exp(-familiar["gamma"] * distances) @ familiar["duals"] + familiar["intercepts"]
    signs = np.column_stack([distances.min(axis=1), -scores.max(axis=1)])
    return signs @ familiar["weights"] - familiar["cut"]


def cosine_distances(left: NDArray[Any], right: NDArray[Any]) -> Rows:
    return (1 - left.astype(np.float32) @ right.astype(np.float32).T).clip(0)
