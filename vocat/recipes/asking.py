"""Choosing which pictures to label next (active learning)."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vocat.features.codebooks.kmeans import fit_centres
from vocat.models.gram import Rows
from vocat.models.linear import ridge
from vocat.recipes.novelty import PENALTY, cosine_distances

CHECKS_EVERY = 4  # One picture in so many is drawn at random, to measure the accuracy.
_SHORTLIST = 3


class Batch(NamedTuple):
    """``guesses`` has a label for every picture, which for a labelled one is held out."""

    rows: list[int]
    checks: set[int]
    guesses: list[str]


def next_batch(
    short: Rows, labels: Mapping[int, str], open_rows: NDArray[np.intp], size: int
) -> Batch:
    """Learn from the labels so far, and pick among ``open_rows``. ``short`` is of unit length."""
    rng, classes = np.random.default_rng(len(labels)), sorted(set(labels.values()))
    shuffled = rng.permutation(open_rows)
    if len(classes) < 2:
        return Batch(_varied(short, shuffled[:2000], size), set(), [""] * len(short))
    scores = _scores(short, labels, classes)
    checks, others = np.split(shuffled, [size // CHECKS_EVERY])
    second, best = np.sort(scores[others], axis=1)[:, -2:].T
    doubtful = others[np.argsort(best - second)[: _SHORTLIST * size]]
    rows = [*_varied(short, doubtful, size - len(checks)), *checks.tolist()]
    guesses = [classes[column] for column in scores.argmax(axis=1)]
    return Batch(rng.permutation(rows).astype(int).tolist(), set(checks.tolist()), guesses)


def _scores(short: Rows, labels: Mapping[int, str], classes: list[str]) -> NDArray[np.floating]:
    """Kernel ridge regression, whose held-out scores cost nothing more."""
    rows = np.array(list(labels))
    distances = cosine_distances(short, short[rows])
    kernel = np.exp(-2 * distances / max(float(distances.mean()), 1e-9))
    indicator = (np.array(list(labels.values()))[:, None] == classes).astype(float)
    solution = ridge.solve_gram(kernel[rows], indicator, np.arange(len(rows)), [PENALTY])
    scores = kernel @ solution.weights.astype(np.float32) + solution.intercepts
    scores[rows] = solution.held_out
    return scores


def _varied(short: Rows, rows: NDArray[np.intp], size: int) -> list[int]:
    """The most typical picture of each of ``size`` clusters."""
    if len(rows) <= size:
        return rows.tolist()
    vectors = short[rows]
    likeness, picked = fit_centres(vectors, size, 0) @ vectors.T, list[int]()
    for to_centre in likeness:
        to_centre[picked] = -np.inf
        picked.append(int(to_centre.argmax()))
    return rows[picked].tolist()
