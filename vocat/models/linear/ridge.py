"""Ridge regression onto labels, with exact held-out scores from a single fit.

On long vectors it ranks as well as a linear SVM, and it solves every class at once. Leaving a
group of images out has a closed form, so the penalty is chosen, and probabilities are calibrated,
without refitting. The intercept is a constant feature.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve, lapack

from vocat.data.splits import deal
from vocat.evaluation.curves import Floats, mean_average_precision
from vocat.models.gram import Rows
from vocat.runtime.parallel import chunks, parallel_map, parallel_stream, with_progress
from vocat.runtime.spill import large_array, release

SHARD = 5000  # The largest system that is solved directly.
_PASSES = 8
Groups = NDArray[np.intp]


class Solution(NamedTuple):
    """``held_out`` is NaN for images that were not scored."""

    weights: NDArray[np.floating]
    intercepts: Floats
    held_out: Floats
    penalty: float


def solve_gram(
    gram: Rows, indicator: Floats, groups: Groups, penalties: Sequence[float]
) -> Solution:
    """The solution as a weight for each image. Penalties are in units of the images' variance."""
    targets, priors = _targets(indicator)
    variance = _variance(gram)

    def solve(penalty: float) -> Solution:
        inverse = _inverse(gram, variance, penalty * variance)
        duals = inverse @ targets
        errors = _left_out(
            duals, groups, inverse.diagonal(), lambda rows: inverse[np.ix_(rows, rows)]
        )
        return Solution(
            duals, priors + variance * duals.sum(axis=0), targets - errors + priors, penalty
        )

    return _best([solve(penalty) for penalty in penalties], indicator)


def solve_linear(
    vectors: Rows,
    indicator: Floats,
    groups: Groups,
    penalties: Sequence[float],
    seed: int,
    n_jobs: int | None,
) -> Solution:
    """The solution as a weight for each feature, in bounded memory and linear time."""
    n_images, length = vectors.shape
    if n_images > SHARD >= length:
        return _solve_primal(vectors, indicator, groups, penalties)
    parts = deal(indicator == 1, np.ones(-(-n_images // SHARD)), groups, seed)
    shards = [rows for part in np.unique(parts) for rows in _at_most(np.flatnonzero(parts == part))]
    gram = _gram(vectors, shards[0], n_jobs)
    first = solve_gram(gram, indicator[shards[0]], groups[shards[0]], penalties)
    held_out = np.full(indicator.shape, np.nan)
    held_out[shards[0]] = first.held_out
    weights = np.zeros((length, indicator.shape[1]), np.float32)
    if len(shards) == 1:
        _add_images(weights, vectors, shards[0], first.weights, n_jobs)
        return first._replace(weights=weights, held_out=held_out)
    # Block Gauss-Seidel on the dual: each shard in turn is solved exactly against what is left.
    targets, intercepts = _targets(indicator)
    priors, duals = intercepts.copy(), np.zeros_like(targets)
    variance = _variance(gram)
    ridge, factors = first.penalty * variance, []
    for number, rows in enumerate(with_progress(shards, "Comparing images")):
        block = (_gram(vectors, rows, n_jobs) if number else gram) + np.float64(variance)
        block[np.diag_indices(len(rows))] += ridge
        factors.append(_on_disk(cho_factor(block, overwrite_a=True)[0].astype(np.float32)))
    for rows, factor in with_progress(list(zip(shards, factors)) * _PASSES, "Solving"):
        fitted = project(vectors, weights, n_jobs, rows) + intercepts - priors
        change = cho_solve((factor, False), targets[rows] - fitted - ridge * duals[rows])
        release(factor)
        duals[rows] += change
        intercepts += variance * change.sum(axis=0)
        _add_images(weights, vectors, rows, change, n_jobs)
    return Solution(weights, intercepts, held_out, first.penalty)


def project(vectors: Rows, weights: Rows, n_jobs: int | None, rows: Any = None) -> Rows:
    """``vectors[rows] @ weights``, a few rows at a time."""
    rows = np.arange(len(vectors)) if rows is None else rows

    def multiply(batch: slice) -> Rows:
        product = vectors[rows[batch]] @ weights
        release(vectors)
        return product

    return np.vstack(parallel_map(multiply, chunks(len(rows), 64), n_jobs))


def _on_disk(array: Rows) -> Rows:
    copy = large_array(array.shape, array.dtype, in_memory=0)
    copy[:] = array
    release(copy)
    return copy


def _at_most(rows: Groups) -> list[Groups]:
    """One enormous group could overfill a shard."""
    return np.array_split(rows, -(-len(rows) // int(1.2 * SHARD)))


def _column_blocks(
    vectors: Rows, rows: Groups, work: Callable[[Rows, slice], Any], n_jobs: int | None
) -> Any:
    def run(columns: slice) -> Any:
        block = np.empty((len(rows), columns.stop - columns.start), np.float32)
        for batch in chunks(len(rows), 256):
            block[batch] = vectors[rows[batch], columns]
            release(vectors)
        return work(block, columns)

    return parallel_stream(run, chunks(vectors.shape[1], 8192), n_jobs)


def _gram(vectors: Rows, rows: Groups, n_jobs: int | None) -> Rows:
    gram = np.zeros((len(rows), len(rows)), np.float32)
    for part in _column_blocks(vectors, rows, lambda block, _: block @ block.T, n_jobs):
        gram += part
    return gram


def _add_images(
    weights: Rows, vectors: Rows, rows: Groups, duals: NDArray[np.floating], n_jobs: int | None
) -> None:
    amounts = duals.astype(np.float32)
    weights += np.vstack(
        list(_column_blocks(vectors, rows, lambda block, _: block.T @ amounts, n_jobs))
    )


def _solve_primal(
    vectors: Rows, indicator: Floats, groups: Groups, penalties: Sequence[float]
) -> Solution:
    targets, priors = _targets(indicator)
    variance = max(float(vectors.var(axis=0, dtype=np.float32).sum()), 1e-12)
    design = np.column_stack([vectors, np.full(len(vectors), np.sqrt(variance), np.float32)])
    scatter = sum(design[rows].T.astype(float) @ design[rows] for rows in chunks(len(design), 4096))
    values, axes = np.linalg.eigh(scatter)
    rotated = design @ axes.astype(np.float32)
    along = (rotated.T @ targets.astype(np.float32)).astype(float)

    def solve(penalty: float) -> Solution:
        shrink = 1 / (values.clip(0) + penalty * variance)
        weights, scale = shrink[:, None] * along, shrink.astype(np.float32)
        errors = _left_out(
            targets - rotated @ weights.astype(np.float32),
            groups,
            1 - np.einsum("ij,j,ij->i", rotated, scale, rotated),
            lambda rows: np.eye(len(rows)) - (rotated[rows] * scale) @ rotated[rows].T,
        )
        weights = axes @ weights
        return Solution(
            weights[:-1],
            priors + np.sqrt(variance) * weights[-1],
            targets - errors + priors,
            penalty,
        )

    return _best([solve(penalty) for penalty in penalties], indicator)


def _variance(gram: Rows) -> float:
    return max(float(gram.diagonal().mean(dtype=float) - gram.mean(dtype=float)), 1e-12)


def _targets(indicator: Floats) -> tuple[Floats, Floats]:
    """Labels less their class's frequency, which is also what an unknown label is taken to be."""
    priors = np.nansum(indicator, axis=0) / np.maximum((~np.isnan(indicator)).sum(axis=0), 1)
    return np.nan_to_num(indicator - priors), priors


def _inverse(gram: Rows, constant: float, ridge: float) -> Floats:
    system = np.asarray(gram + np.float64(constant), order="F")
    # The last term covers float32's rounding, which could make the matrix indefinite.
    system[np.diag_indices(len(gram))] += ridge + 1e-5 * gram.diagonal().max()
    upper = lapack.dpotri(cho_factor(system, overwrite_a=True)[0], overwrite_c=True)[0]
    return np.where(np.tri(len(gram), dtype=bool), upper.T, upper)


def _left_out(
    residuals: Floats, groups: Groups, diagonal: Floats, block: Callable[[Groups], Floats]
) -> Floats:
    """Each image's error under the fit without its group."""
    errors = residuals / diagonal[:, None]
    order = np.argsort(groups, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        if len(rows) > 1:
            errors[rows] = np.linalg.solve(block(rows), residuals[rows])
    return errors


def _best(solutions: list[Solution], indicator: Floats) -> Solution:
    """By held-out mean AP. Where that ties, as it does on easy data, by squared error."""

    def merit(solution: Solution) -> tuple[float, float]:
        mean_ap = mean_average_precision(indicator, solution.held_out, "area")
        return round(mean_ap, 4), -float(np.nanmean((indicator - solution.held_out) ** 2))

    return max(solutions, key=merit) if len(solutions) > 1 else solutions[0]
