"""The original GM-LDA (Blei and Jordan, 2003), whose topics are Gaussians over descriptors."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_array, check_is_fitted

from vocat.evaluation.curves import Floats
from vocat.evaluation.thresholds import best_threshold
from vocat.features.codebooks.mixture import Mixture, fit_mixture, refit_mixture
from vocat.models.base import normalised, with_background
from vocat.models.topics import em
from vocat.models.topics.captions import fit_label_topics
from vocat.models.topics.em import Shares
from vocat.models.topics.gmlda import CaptionModel
from vocat.runtime.archive import expect
from vocat.runtime.errors import InputError, check_positive, check_whole
from vocat.runtime.parallel import chunks, parallel_map, serial_libraries
from vocat.runtime.seeds import as_seed


class GaussianGMLDA(CaptionModel):
    """GM-LDA with no codebook, by EM. Each row of X is one image's (descriptors, values) array.

    A topic is one Gaussian with a diagonal covariance, so reduce the descriptors by PCA first.
    Labels attach to topics as in ``GMLDA``, and the options mean the same.
    """

    def __init__(
        self,
        *,
        n_topics: int = 35,
        alpha: float | None = None,
        beta: float = 0.1,
        n_iter: int = 20,
        n_inference_iter: int = 20,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_topics = n_topics
        self.alpha = alpha
        self.beta = beta
        self.n_iter = n_iter
        self.n_inference_iter = n_inference_iter
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Sequence[ArrayLike], y: ArrayLike) -> Self:
        self._check_options()
        images = _check_images(X)
        indicator = self._learn_labels(y, len(images))
        self.n_features_in_ = images[0].shape[1]
        self.alpha_ = float(self.alpha or 50 / self.n_topics)
        theta = np.full((len(images), self.n_topics), 1 / self.n_topics, np.float32)
        with serial_libraries():
            sample = even_sample(images)
            mixture = fit_mixture(sample, self.n_topics, as_seed(self.random_state), self.n_jobs)

        def expectation(rows: slice) -> tuple[Floats, Floats]:
            masses = np.zeros(self.n_topics)
            sums = np.zeros((self.n_topics, 2 * self.n_features_in_))
            for points, shares in zip(images[rows], theta[rows]):
                own = mixture._replace(priors=shares)
                (mass,), (moments,) = own.moments(points, np.zeros(len(points), np.int32), 1)
                shares[:] = normalised(mass + self.alpha_)
                masses, sums = masses + mass, sums + moments
            return masses, sums

        for _ in range(self.n_iter):
            mixture = refit_mixture(
                mixture, parallel_map(expectation, chunks(len(images), 64), self.n_jobs)
            )
        self.means_, self.variances_ = mixture.means, mixture.variances
        with serial_libraries():
            self.label_topics_ = fit_label_topics(theta, with_background(indicator), self.beta)
        self.threshold_ = best_threshold(indicator, self._label_chances(theta))
        return self

    def transform(self, X: Sequence[ArrayLike]) -> Floats:
        """Each image's theta, with the Gaussians frozen."""
        check_is_fitted(self)
        images = _check_images(X, self.n_features_in_)
        weights, offsets = Mixture(
            np.ones(self.n_topics, np.float32), self.means_, self.variances_
        ).log_density_terms()

        def infer(points: Shares) -> Shares:
            # An image's descriptors act as its own vocabulary, with each word seen once.
            powers = np.hstack([points, points**2])
            scores = powers @ weights.T + offsets
            densities = np.exp(scores - scores.max(axis=1, keepdims=True)).T
            if not len(points):
                return np.full(self.n_topics, 1 / self.n_topics, np.float32)
            return em.fold_in(
                np.ones((1, len(points))), densities, self.n_inference_iter, self.alpha_, 1
            )[0]

        return np.array(parallel_map(infer, images, self.n_jobs), float)

    def check_state(self) -> None:
        self._check_options()
        self._check_caption_state(self.n_topics)
        check_positive("alpha_", self.alpha_)
        for array in (self.means_, self.variances_):
            expect(array, (self.n_topics, self.n_features_in_))
        check_positive("Every variance", float(self.variances_.min()))

    def _infer(self, X: Any) -> Floats:
        return self.transform(X)

    def _check_options(self) -> None:
        for name in ("n_topics", "n_iter", "n_inference_iter"):
            check_whole(name, getattr(self, name), most=10_000)
        check_positive("beta", self.beta)
        check_positive("alpha", 1 if self.alpha is None else self.alpha)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags


def even_sample(images: Sequence[Shares], most: int = 100_000) -> Shares:
    """Every n-th of all the images' descriptors, found without stacking the others."""
    starts = np.cumsum([0, *map(len, images)])
    step = 1 + starts[-1] // most
    return np.vstack([points[-start % step :: step] for points, start in zip(images, starts)])


def _check_images(X: Sequence[ArrayLike], length: int | None = None) -> list[Shares]:
    images = [
        check_array(points, dtype=np.float32, order="C", ensure_min_samples=0) for points in X
    ]
    if not images or {points.shape[1] for points in images} != {length or images[0].shape[1]}:
        raise InputError(
            f"Every image needs descriptors of the same length{f', {length}' if length else ''}."
        )
    return images
