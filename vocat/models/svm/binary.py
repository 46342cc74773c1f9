"""Two-class SVMs with Platt's sigmoid folded into their weights, so that they give log-odds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vocat.evaluation.curves import Floats
from vocat.models.calibration import fit_sigmoid
from vocat.models.gram import Rows
from vocat.models.svm.interior_point import solve_by_newton, suits_newton
from vocat.models.svm.smo import Solution, solve_dual, solve_linear
from vocat.runtime.parallel import chunks, parallel_map

Problem = tuple[NDArray[np.intp], NDArray[np.intp]]  # The positive images, and the negative ones.
Folds = NDArray[np.int64]


class Machine(NamedTuple):
    """Weights on some columns of the Gram matrix: the fit on all, then the fit without fold 0."""

    columns: NDArray[np.intp]
    weights: Rows
    offsets: Floats


def exact_machines(
    gram: Rows,
    features: Rows | None,
    problems: Sequence[Problem],
    folds: Folds,
    cost: float,
    n_jobs: int | None,
    solutions: dict[int, Solution] | None = None,
) -> list[Machine]:
    """For the linear kernel, ``features`` are the rows whose products are in ``gram``.

    ``solutions`` keeps each problem's solution, for a fit at a higher cost to start from.
    """

    def fit(number: int) -> Machine:
        members, signs = _members(problems[number])
        task, start = (members, signs, folds[members], cost), (solutions or {}).get(number)
        if features is None or not suits_newton(gram, features, members, cost):
            solution = solve_dual(gram, *task, start=start)
        else:  # SMO may try for about as long as Newton's method would take.
            patience = 5000 + len(members) + features.shape[1] ** 2 // 3
            solution = solve_dual(gram, *task, start=start, patience=patience)
            solution = solution or solve_by_newton(features, *task)
        assert solution is not None
        if solutions is not None:
            solutions[number] = solution
        weights, offsets = _calibrated(solution, signs > 0, folds[members])
        used = weights.any(axis=0)
        return Machine(members[used], weights[:, used], offsets)

    return parallel_map(fit, range(len(problems)), n_jobs)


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
        members, signs = _members(problem)
        solution = solve_linear(features, members, signs, folds[members], cost)
        weights, offsets = _calibrated(solution, signs > 0, folds[members])
        return Machine(np.arange(len(whitening)), weights @ whitening.T, offsets)

    return parallel_map(fit, problems, n_jobs)


def _members(problem: Problem) -> tuple[NDArray[np.intp], Floats]:
    """The images of both sides, and their signs."""
    return np.concatenate(problem), np.repeat([1.0, -1.0], list(map(len, problem)))


def _calibrated(
    solution: Solution, positive: NDArray[np.bool_], folds: Folds
) -> tuple[Rows, Floats]:
    weights, biases, decisions = solution
    # Holding out one of a class's two images says more about the fold than the machine.
    enough = min(np.count_nonzero(np.bincount(folds[side])) for side in (positive, ~positive)) > 2
    judged = decisions[folds, np.arange(len(folds))] if enough else decisions[-1]
    slope, offset = fit_sigmoid(judged, positive)
    return np.float32(slope) * weights[[-1, 0]].astype(np.float32), slope * biases[[-1, 0]] + offset
