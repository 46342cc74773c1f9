"""Improved Fisher vectors (Perronnin, Sanchez and Mensink, 2010).

A bag of words counts the descriptors near each centre. A Fisher vector also records how they
differ from it: the gradient of their likelihood under a Gaussian mixture, with respect to each
mean and deviation, then a signed square root and unit length. The counts are kept beside them.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
lazy from sklearn.decomposition import PCA

from vocat.data.images import Photo, Pixels
from vocat.features.codebooks.mixture import Mixture, fit_mixture
from vocat.features.descriptors.local import Describer, Local
from vocat.features.encoder import PhotoEncoder
from vocat.features.pyramid import pyramid_of
from vocat.runtime.archive import expect
from vocat.runtime.errors import InputError, check_whole
from vocat.runtime.kernels import kernel
from vocat.runtime.parallel import serial_libraries
from vocat.runtime.seeds import as_seed
from vocat.runtime.simd import Values

_MIN_CONTRAST = 0.0015  # Under half a grey level a pixel: compression noise.
_COLOUR_COMPONENTS = 30
# The energy given to the square roots of the Gaussians' counts. Where a class is one even texture,
# its descriptors fit their Gaussians, the gradients are only noise, and the counts are the signal.
_COUNT_SHARE = 0.15


class FisherVectors(PhotoEncoder):
    """Encode each photograph as a Fisher vector of unit length.

    Parameters
    ----------
    descriptor, step, bin_sizes, root, pyramid, max_side, augment : As for ``BagOfWords``.
    n_components : Descriptors are reduced to this many values by PCA.
    n_gaussians : The size of the mixture.
    position : Append each descriptor's place in the image to it.
    colour : The share of the vector's energy for local colour statistics; 0 leaves them out.
    min_side : Smaller photographs are enlarged to this many pixels.
    """

    def __init__(
        self,
        *,
        descriptor: str = "sift",
        step: int = 5,
        bin_sizes: Sequence[int] = (3, 4, 6, 8, 12),
        root: bool = True,
        n_components: int = 78,
        n_gaussians: int = 256,
        position: bool = True,
        colour: float = 0.25,
        n_samples: int = 250_000,
        pyramid: Sequence[Sequence[int]] = ((1, 1),),
        max_side: int | None = 500,
        min_side: int | None = 192,
        augment: str | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.descriptor = descriptor
        self.step = step
        self.bin_sizes = bin_sizes
        self.root = root
        self.n_components = n_components
        self.n_gaussians = n_gaussians
        self.position = position
        self.colour = colour
        self.n_samples = n_samples
        self.pyramid = pyramid
        self.max_side = max_side
        self.min_side = min_side
        self.augment = augment
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Sequence[Photo], y: Any = None) -> Self:
        photos, seed = self._check(X), as_seed(self.random_state)
        samples = self._sample(photos, self._describers(), self.n_samples, seed)
        vocabularies = []
        for (sample, _), n_components in zip(samples, self._components()):
            sample = sample.take(sample.descriptors.any(axis=1))
            if len(sample.points) < self.n_gaussians:
                raise InputError(
                    "The photographs are too few, small or flat to learn features from."
                )
            with serial_libraries():
                vocabulary = principal_axes(sample.descriptors, n_components)
                mixture = fit_mixture(
                    self._reduce(sample, vocabulary), self.n_gaussians, seed, self.n_jobs
                )
            vocabularies.append(vocabulary | mixture._asdict())
        self.vocabularies_ = vocabularies
        return self

    @property
    def n_outputs(self) -> int:
        lengths = sum(2 * (n + 2 * bool(self.position)) + 1 for n in self._components())
        return self.n_gaussians * lengths * len(pyramid_of(self.pyramid).regions)

    def check_state(self) -> None:
        self._check_options()
        for vocabulary, describer, n in zip(
            self.vocabularies_, self._describers(), self._components(), strict=True
        ):
            expect(vocabulary["centre"], (describer.length,))
            expect(vocabulary["axes"], (describer.length, n))
            expect(vocabulary["priors"], (self.n_gaussians,))
            for name in ("means", "variances"):
                expect(vocabulary[name], (self.n_gaussians, n + 2 * bool(self.position)))
            if min(vocabulary["priors"].min(), vocabulary["variances"].min()) <= 0:
                raise ValueError("a Gaussian has no weight or no variance")

    def _check_options(self) -> None:
        super()._check_options()
        check_whole("n_gaussians", self.n_gaussians, most=4096)
        check_whole("n_components", self.n_components, most=self._describers()[0].length)
        if not (isinstance(self.colour, float | int) and 0 <= self.colour <= 1):
            raise InputError(f"colour is a share from 0 to 1, not {self.colour!r}.")

    def _colour_share(self) -> float:
        return 0.25 if self.colour is True else float(self.colour)

    def _describers(self) -> list[Describer]:
        sizes = tuple(np.atleast_1d(self.bin_sizes).tolist())
        shape = Describer("dense", self.descriptor, self.step, sizes, self.root, _MIN_CONTRAST)
        return [shape, Describer("dense", "colour", self.step, (4, 8))][: 1 + bool(self.colour)]

    def _components(self) -> list[int]:
        return [self.n_components, _COLOUR_COMPONENTS][: 1 + bool(self.colour)]

    def _reduce(self, local: Local, vocabulary: dict[str, Values]) -> Values:
        axes = vocabulary["axes"]
        if self.position:
            axes = np.pad(axes, ((0, 0), (0, 2)))
        reduced = local.descriptors @ axes
        reduced -= vocabulary["centre"] @ axes
        if self.position:
            reduced[:, -2], reduced[:, -1] = local.places[:, 0] - 0.5, local.places[:, 1] - 0.5
        return reduced

    def _describe(self, image: Pixels) -> list[Local]:
        return [describer(image) for describer in self._describers()]

    def _statistics(self, described: list[Local]) -> list[NDArray[Any]]:
        pyramid, statistics = pyramid_of(self.pyramid), list[NDArray[Any]]()
        for local, vocabulary in zip(described, self.vocabularies_):
            textured = local.descriptors.any(axis=1)
            points, cells = self._reduce(local, vocabulary), pyramid.cells(local.places)
            statistics += _mixture(vocabulary).moments(
                points[textured], cells[textured], pyramid.n_cells
            )
        return statistics

    def _pooled(self, views: Iterable[list[NDArray[Any]]]) -> list[NDArray[Any]]:
        """Each vocabulary's mass and sums, and then the masses to report as counts."""
        each = list(views)
        pooled = super()._pooled(each)
        # Counts from the photograph alone are what tells left from right.
        return [*pooled, *(each[0] if self.augment == "half-mirror" else pooled)[::2]]

    def _finish(self, statistics: list[NDArray[Any]]) -> NDArray[Any]:
        pyramid, parts = pyramid_of(self.pyramid), []
        shares = [1 - self._colour_share(), self._colour_share()]
        for number, vocabulary in enumerate(self.vocabularies_):
            own = (
                *statistics[2 * number : 2 * number + 2],
                statistics[number - len(self.vocabularies_)],
            )
            by_region = (np.tensordot(pyramid.regions, part, 1) for part in own)
            for mass, sums, counts, energy in zip(*by_region, shares[number] * pyramid.shares):
                gradients = improved_vector(mass, sums, *_mixture(vocabulary))
                histogram = counts.clip(0) / max(counts.sum(), np.float32(1e-3))
                parts.append(gradients * np.sqrt(energy * (1 - _COUNT_SHARE)))
                parts.append(np.sqrt(histogram * energy * _COUNT_SHARE))
        return np.concatenate(parts)


def principal_axes(descriptors: Values, n_components: int) -> dict[str, Values]:
    """PCA as plain arrays: project with ``(x - centre) @ axes``."""
    if len(descriptors) <= n_components:
        raise InputError(
            f"{len(descriptors)} descriptors are too few for {n_components} components."
        )
    pca = PCA(n_components, svd_solver="covariance_eigh").fit(descriptors)
    return {
        "centre": pca.mean_.astype(np.float32),
        "axes": pca.components_.T.astype(np.float32, order="C"),
    }


def _mixture(vocabulary: dict[str, Values]) -> Mixture:
    return Mixture(*(vocabulary[name] for name in Mixture._fields))


# In NumPy, encoding a small picture's descriptors takes 15% longer.
@kernel
def improved_vector(
    mass: Values, sums: Values, priors: Values, means: Values, variances: Values
) -> Values:
    """From one region's moments: all the mean gradients, then all the deviation gradients."""
    n_gaussians, length = means.shape
    vector = np.zeros((2, n_gaussians, length), np.float32)
    energy = 0.0
    for k in range(n_gaussians):
        if mass[k] < 1e-5:  # Only rounding error, which the square root would magnify.
            continue
        scale, part = np.float32(1 / math.sqrt(priors[k])), np.float32(0)
        for d in range(length):
            first = sums[k, d] - mass[k] * means[k, d]
            second = sums[k, np.uint64(length + d)] - means[k, d] * (sums[k, d] + first)
            shift = scale * first / math.sqrt(variances[k, d])
            stretch = scale * np.float32(0.5**0.5) * (second / variances[k, d] - mass[k])
            vector[0, k, d] = math.copysign(math.sqrt(abs(shift)), shift)
            vector[1, k, d] = math.copysign(math.sqrt(abs(stretch)), stretch)
            part += abs(shift) + abs(stretch)
        energy += float(part)
    flat, scale = vector.reshape(-1), np.float32(1 / math.sqrt(energy + 1e-30))
    for i in range(len(flat)):
        flat[i] *= scale
    return flat
