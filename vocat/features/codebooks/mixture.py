"""Gaussian mixtures with diagonal covariances: their statistics, and EM on those statistics."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vocat.features.codebooks.kmeans import fit_centres
from vocat.features.codebooks.moments import weighted_sums
from vocat.features.codebooks.nearest import nearest_words
from vocat.features.codebooks.shortlist import Table, table_of
from vocat.runtime.memo import by_content
from vocat.runtime.parallel import chunks, parallel_map
from vocat.runtime.simd import Values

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
        return np.hstack([pulls, -0.5 * precisions]), offsets.astype(np.float32)

    def moments(
        self, points: Values, cells: NDArray[np.int32], n_cells: int
    ) -> tuple[Values, Values]:
        """For each cell and Gaussian, its share of the points, and their sums of [x, x**2]."""
        points = np.ascontiguousarray(points, np.float32)
        return weighted_sums(_table(*self), len(self.priors), points, cells, n_cells)


@by_content(4)
def _table(*parts: Values) -> Table:
    return table_of(*Mixture(*parts).log_density_terms())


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
