"""Gaussian mixtures with diagonal covariances: their statistics, and EM on those statistics."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vocat.features.kmeans import fit_centres, nearest_words
from vocat.runtime.kernels import kernel
from vocat.runtime.lanes import (
    WIDTH,
    bits_below,
    fill,
    largest,
    load,
    lowest_bit,
    maximum,
    padded,
    store,
)
from vocat.runtime.parallel import chunks, parallel_map

Floats = NDArray[np.float32]
# A Gaussian that is under 1/10,000 as likely as a descriptor's best gets none of it.
_LOG_CUTOFF = np.float32(math.log(1e4))
_ROWS = 512
_EM_STEPS = 15


class Mixture(NamedTuple):
    priors: Floats
    means: Floats
    variances: Floats

    def log_density_terms(self) -> tuple[Floats, Floats]:
        """Weights and offsets such that ``[x, x**2] @ weights + offsets`` is each log density."""
        n_gaussians, length = self.means.shape
        weights = np.zeros((padded(2 * length), padded(n_gaussians)), np.float32)
        weights[:length, :n_gaussians] = (self.means / self.variances).T
        weights[length : 2 * length, :n_gaussians] = -0.5 / self.variances.T
        offsets = np.full(padded(n_gaussians), -1e30, np.float32)
        constants = self.means**2 / self.variances + np.log(2 * np.pi * self.variances)
        offsets[:n_gaussians] = np.log(self.priors) - 0.5 * constants.sum(axis=1, dtype=float)
        return weights, offsets

    def moments(
        self, points: Floats, cells: NDArray[np.int32], n_cells: int
    ) -> tuple[Floats, Floats]:
        """For each cell and Gaussian: its total share of the points, and their sums of [x,
        x**2].
        """
        weights, offsets = self.log_density_terms()
        mass = np.zeros((n_cells, len(offsets)), np.float32)
        sums = np.zeros((n_cells, len(offsets), len(weights)), np.float32)
        powers = np.zeros((min(_ROWS, len(points)), len(weights)), np.float32)
        scores = np.empty((_ROWS, len(offsets)), np.float32)
        for rows in chunks(len(points), _ROWS):
            size = rows.stop - rows.start
            _fill_powers(points[rows], powers)
            np.matmul(powers[:size], weights, out=scores[:size])
            _accumulate(scores[:size], offsets, powers, cells[rows], mass, sums)
        return mass[:, : len(self.means)], sums[:, : len(self.means), : 2 * points.shape[1]]


def fit_mixture(points: Floats, n_gaussians: int, seed: int, n_jobs: int | None) -> Mixture:
    """EM from k-means. It reuses the encoder's sparse statistics, which scikit-learn's cannot."""
    means = fit_centres(points[:: max(1, len(points) // (200 * n_gaussians))], n_gaussians, seed)
    spread = (points - means[nearest_words(points, means)]).var(axis=0) + np.float32(1e-8)
    priors = np.full(n_gaussians, 1 / n_gaussians, np.float32)
    mixture = Mixture(
        priors,
        means,
        np.tile(np.maximum(spread, 1e-3 * points.var(axis=0).mean()), (n_gaussians, 1)),
    )
    cells = np.zeros(len(points), np.int32)

    def expectation(rows: slice) -> tuple[Floats, Floats]:
        (mass,), (sums,) = mixture.moments(points[rows], cells[rows], 1)
        return mass, sums

    for _ in range(_EM_STEPS):
        mixture = refit_mixture(
            mixture, parallel_map(expectation, chunks(len(points), 16384), n_jobs)
        )
    return mixture


def refit_mixture(
    mixture: Mixture, moments: Sequence[tuple[NDArray[Any], NDArray[Any]]]
) -> Mixture:
    """The M step, from batches of (mass, sums). Variances stay above a share of the data's own."""
    # One imagined point from each Gaussian as it stands keeps a deserted one alive.
    masses, sums = zip(
        (
            np.ones(len(mixture.means)),
            np.hstack([mixture.means, mixture.means**2 + mixture.variances]),
        ),
        *moments,
    )
    mass, totals = np.sum(masses, axis=0, dtype=float), np.sum(sums, axis=0, dtype=float)
    means, squares = np.hsplit(totals / mass[:, None], 2)
    priors = mass / mass.sum()
    floor = 1e-3 * (priors @ squares - (priors @ means) ** 2).mean() + 1e-8
    return Mixture(
        *(
            a.astype(np.float32, order="C")
            for a in (priors, means, np.maximum(squares - means**2, floor))
        )
    )


@kernel
def _fill_powers(points: Floats, powers: Floats) -> None:
    length = points.shape[1]
    for row in range(len(points)):
        for value in range(length):
            powers[row, value] = points[row, value]
        for value in range(length):
            powers[row, np.uint64(length + value)] = points[row, value] * points[row, value]


@kernel
def _accumulate(
    scores: Floats,
    offsets: Floats,
    powers: Floats,
    cells: NDArray[np.int32],
    mass: Floats,
    sums: Floats,
) -> None:
    """Turn scores into posteriors and add them up, touching only the few that are not tiny."""
    n_gaussians = len(offsets)
    likely, shares = np.empty(n_gaussians, np.uint32), np.empty(n_gaussians, np.float32)
    for row in range(len(scores)):
        best = fill(-1e30)
        for start in range(0, n_gaussians, WIDTH):
            block = load(scores, (row, start)) + load(offsets, start)
            store(scores, (row, start), block)
            best = maximum(best, block)
        top = largest(best)
        n_likely = 0
        for start in range(0, n_gaussians, 4 * WIDTH):
            bits = np.uint64(0)
            for offset in range(0, min(4 * WIDTH, n_gaussians - start), WIDTH):
                gaps = top - load(scores, (row, start + offset))
                bits |= bits_below(gaps, _LOG_CUTOFF) << np.uint64(offset)
            while bits:
                likely[n_likely] = start + lowest_bit(bits)
                bits &= bits - np.uint64(1)
                n_likely += 1
        whole = np.float32(0)
        for i in range(n_likely):
            shares[i] = math.exp(scores[row, likely[i]] - top)
            whole += shares[i]
        cell = np.uint32(cells[row])
        for i in range(n_likely):
            gaussian, share = likely[i], shares[i] / whole
            mass[cell, gaussian] += share
            for start in range(0, powers.shape[1], WIDTH):
                place = (cell, gaussian, start)
                store(sums, place, load(sums, place) + share * load(powers, (row, start)))
