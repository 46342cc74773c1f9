"""Two-class SVMs with Platt's sigmoid folded into their weights, so that they give log-odds."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vocat.evaluation.curves import Floats
from vocat.models.calibration import fit_sigmoid
from vocat.models.gram import Rows
from vocat.models.svm.smo import solve_dual, solve_linear
from vocat.runtime.parallel import chunks, parallel_map

Problem = tuple[NDArray[np.intp], NDArray[np.intp]]  # The positive images, and the negative ones.
Folds = NDArray[np.int64]


class Machine(NamedTuple):
    """Weights on some columns of the Gram matrix: the fit on all, then the fit without fold 0."""

    columns: NDArray[np.intp]
    weights: Rows
    offsets: Floats


def exact_machines(
    gram: Rows, problems: Sequence[Problem], folds: Folds, cost: float, n_jobs: int | None
) -> list[Machine]:
    def fit(problem: Problem) -> Machine:
        weights, offsets = _calibrated(solve_dual, gram, problem, folds, cost)
        used = weights.any(axis=0)
        return Machine(np.concatenate(problem)[used], weights[:, used], offsets)

    return parallel_map(fit, problems, n_jobs)


def landmark_machines(
    gram: Rows,
    whitening: Rows,
    problems: Sequence[Problem],
    folds: Folds,
    cost: float,
    n_jobs: int | None,
) -> list[Machine]:
    """Linear SVMs on Nystrom features, from each image's kernel values at the landmarks."""
    features = np.vstack(
        parallel_map(lambda rows: gram[rows] @ whitening, chunks(len(gram), 1024), n_jobs)
    )

    def fit(problem: Problem) -> Machine:
        weights, offsets = _calibrated(solve_linear, features, problem, folds, cost)
        return Machine(np.arange(len(whitening)), weights @ whitening.T, offsets)

    return parallel_map(fit, problems, n_jobs)


def _calibrated(
    solver: Any, source: Rows, problem: Problem, folds: Folds, cost: float
) -> tuple[Rows, Floats]:
    members = np.concatenate(problem)
    positive = np.arange(len(members)) < len(problem[0])
    weights, biases, decisions = solver(source, members, 2.0 * positive - 1, folds[members], cost)
    # Holding out one of a class's two images says more about the fold than the machine.
    enough = min(np.count_nonzero(np.bincount(folds[side])) for side in problem) > 2
    judged = decisions[folds[members], np.arange(len(members))] if enough else decisions[-1]
    slope, offset = fit_sigmoid(judged, positive)
    return np.float32(slope) * weights[[-1, 0]].astype(np.float32), slope * biases[[-1, 0]] + offset
