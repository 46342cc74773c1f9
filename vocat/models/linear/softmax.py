"""Softmax regression on many short vectors."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from vocat.evaluation.curves import Floats
from vocat.models.gram import Rows
from vocat.runtime.parallel import chunks, parallel_stream

_STEPS = 40
_FLOOR = 0.1  # Added to each axis's variance, as a share of the mean, so that noise stays small.


def softmax_regression(
    vectors: Rows, labels: NDArray[np.intp], n_classes: int, penalty: float, n_jobs: int | None
) -> tuple[Rows, Rows]:
    """Weights and intercepts that minimise the mean log loss plus ``penalty / 2 * |weights|**2``.

    The weights are penalised on whitened vectors, where a few dozen steps of L-BFGS are enough.
    """
    centre = vectors.mean(axis=0, dtype=float).astype(np.float32)
    batches = chunks(len(vectors), 2048)

    def scatter(rows: slice) -> Floats:
        centred = vectors[rows] - centre
        return (centred.T @ centred).astype(float) / len(vectors)

    variances, axes = np.linalg.eigh(sum(parallel_stream(scatter, batches, n_jobs)))
    whitening = axes / np.sqrt(variances.clip(0) + _FLOOR * variances.mean() + 1e-12)

    def unwhitened(parameters: Floats) -> tuple[Rows, Rows]:
        table = parameters.reshape(-1, n_classes)
        weights = whitening @ table[:-1]
        return weights.astype(np.float32), (table[-1] - centre @ weights).astype(np.float32)

    def loss(parameters: Floats) -> tuple[float, Floats]:
        weights, intercepts = unwhitened(parameters)
        parts = parallel_stream(
            lambda rows: _log_loss(vectors[rows], labels[rows], weights, intercepts),
            batches,
            n_jobs,
        )
        total, gradient = 0.0, np.zeros((len(weights) + 1, n_classes))
        for part_total, part_gradient in parts:
            total, gradient = total + part_total, gradient + part_gradient
        gradient[:-1] = whitening.T @ (gradient[:-1] - np.outer(centre, gradient[-1]))
        penalised = np.append(parameters[:-n_classes], np.zeros(n_classes))
        return (
            float(total / len(vectors) + penalty / 2 * penalised @ penalised),
            gradient.ravel() / len(vectors) + penalty * penalised,
        )

    start = np.zeros((len(centre) + 1) * n_classes)
    return unwhitened(
        minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": _STEPS}).x
    )


def _log_loss(
    vectors: Rows, labels: NDArray[np.intp], weights: Rows, intercepts: Rows
) -> tuple[float, Rows]:
    """The sum of the losses, and its gradient, with the intercepts' in the last row."""
    scores = weights.T @ vectors.T + intercepts[:, None]  # Classes first: NumPy reduces faster.
    scores -= scores.max(axis=0)
    right = labels, np.arange(len(labels))
    errors = np.exp(scores.clip(-40))  # Smaller values would soon be denormal, and slow.
    totals = errors.sum(axis=0)
    errors /= totals
    errors[right] -= 1
    loss = float((np.log(totals) - scores[right]).sum(dtype=float))
    return loss, np.vstack([(errors @ vectors).T, errors.sum(axis=1)])
