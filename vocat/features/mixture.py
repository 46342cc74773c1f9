"""Gaussian mixtures with diagonal covariances: their statistics, and EM on those statistics."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vocat.features.kmeans import fit_centres, nearest_words
from vocat.features.shortlist import BLOCK, Values, prepare, shortlist
from vocat.runtime.kernels import kernel
from vocat.runtime.lanes import WIDTH, aligned_zeros, load, store
from vocat.runtime.parallel import chunks, parallel_map

# A Gaussian that is under 1/10,000 as likely as a descriptor's best gets none of it.
_LOG_CUTOFF = np.float32(math.log(1e4))
_EM_STEPS = 15


class Mixture(NamedTuple):
    priors: Values
    means: Values
    variances: Values

    def log_density_terms(self) -> tuple[Values, Values]:
        """Weights and offsets such that ``weights @ [x, x**2] + offsets`` is each log density."""
        precisions = 1 / self.variances
        pulls = self.means * precisions
        constants = self.means * pulls + np.log(np.float32(2 * np.pi) * self.variances)
        offsets = np.log(self.priors) - constants.sum(axis=1) / 2
        return np.hstack([pulls, -0.5 * precisions]), offsets

    def moments(
        self, points: Values, cells: NDArray[np.int32], n_cells: int
    ) -> tuple[Values, Values]:
        """For each cell and Gaussian, its share of the points, and their sums of [x, x**2]."""
        points = np.ascontiguousarray(points, np.float32)
        mass, sums = _moments(*self.log_density_terms(), points, cells, n_cells)
        return mass[:, : len(self.means)], sums[:, : len(self.means), : 2 * points.shape[1]]


def fit_mixture(points: Values, n_gaussians: int, seed: int, n_jobs: int | None) -> Mixture:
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

    def expectation(rows: slice) -> tuple[Values, Values]:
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
def _moments(
    weights: Values, offsets: Values, points: Values, cells: NDArray[np.int32], n_cells: int
) -> tuple[Values, Values]:
    """Turn scores into posteriors and add them up, touching only the few that are not tiny."""
    table, block = prepare(weights, offsets)
    n_gaussians, width = table.rows.shape
    mass = aligned_zeros(n_cells, n_gaussians)
    sums = aligned_zeros(n_cells * n_gaussians, width).reshape(n_cells, n_gaussians, width)
    length, powers, shares = points.shape[1], block.points, block.scores
    tops, wholes = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.float32)
    for first in range(0, len(points), BLOCK):
        n_points = min(BLOCK, len(points) - first)
        for i in range(n_points):
            tops[i], wholes[i] = -np.inf, 0
            for start in range(0, length - WIDTH + 1, WIDTH):
                values = load(points, (first + i, start))
                store(powers, (i, start), values)
                store(powers, (i, length + start), values * values)
            for value in range(length - length % WIDTH, length):
                powers[i, value] = points[first + i, value]
                powers[i, length + value] = points[first + i, value] ** 2
        n_entries = shortlist(table, block, n_points, _LOG_CUTOFF)
        for entry in range(n_entries):
            tops[block.owners[entry]] = max(tops[block.owners[entry]], shares[entry])
        for entry in range(n_entries):
            gap = tops[block.owners[entry]] - shares[entry]
            shares[entry] = math.exp(-min(gap, _LOG_CUTOFF)) * np.float32(gap < _LOG_CUTOFF)
            wholes[block.owners[entry]] += shares[entry]
        for entry in range(n_entries):
            i, gaussian = block.owners[entry], block.rows[entry]
            cell, share = np.uint32(cells[np.uint64(first + i)]), shares[entry] / wholes[i]
            mass[cell, gaussian] += share
            for start in range(0, width, WIDTH):
                place = (cell, gaussian, start)
                store(sums, place, load(sums, place) + share * load(powers, (i, start)))
    return mass, sums
