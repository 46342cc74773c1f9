"""pLSA, and Rodner and Denzler's randomized ensemble of it."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vocat.models.base import Counts, read_labels
from vocat.models.topics import em
from vocat.models.topics.base import TopicModel
from vocat.models.topics.em import Shares
from vocat.models.topics.heldout import completion_perplexity
from vocat.runtime.errors import check_choice, check_whole
from vocat.runtime.parallel import parallel_map
from vocat.runtime.seeds import as_seed


class PLSA(TopicModel):
    """Probabilistic latent semantic analysis (Hofmann, 2001), by EM.

    ``transform`` folds images in with the topics frozen (equation 3). ``fit_transform`` gives the
    topic shares found during fitting instead. ``n_iter`` and ``n_inference_iter`` count EM steps.
    """

    def __init__(
        self,
        *,
        n_topics: int = 25,
        n_iter: int = 50,
        n_inference_iter: int = 20,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_topics = n_topics
        self.n_iter = n_iter
        self.n_inference_iter = n_inference_iter
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: ArrayLike, y: Any = None) -> Shares:
        counts = self._check_rows(X, fitting=True)
        rng = np.random.default_rng(as_seed(self.random_state))
        self._check_size(self.n_topics, counts.shape)
        self._check_steps()
        theta, self.components_ = em.fit_topics(
            counts, self.n_topics, self.n_iter, rng, n_jobs=self.n_jobs
        )
        return theta

    def transform(self, X: ArrayLike) -> Shares:
        counts = self._check_rows(X, fitting=False)
        return em.fold_in(counts, self.components_, self.n_inference_iter, n_jobs=self.n_jobs)

    def perplexity(self, X: ArrayLike) -> float:
        """Half of each image's tokens, predicted from the other half."""
        counts = self._check_rows(X, fitting=False)
        return completion_perplexity(counts, self.components_, 0, n_jobs=self.n_jobs)

    def check_state(self) -> None:
        self._check_steps()
        self._check_topic_state(self.n_topics)


class RandomizedPLSA(TopicModel):
    """Many pLSA models, each fitted on the images of a few random classes, joined (equation 4).

    Each model's ``n_topics`` columns sum to one. In ``fit_transform`` a model's own training
    images keep their fitted shares and all others are folded in; ``transform`` folds in every
    image. With a matrix of labels, a model takes the images that have any of its classes.

    Parameters
    ----------
    n_topics, n_models, classes_per_model : The paper's Z, M and N. With fewer than N classes,
        every model takes them all.
    base : "plsa", or "lda" for the same EM with Dirichlet priors of 50 / Z and 0.1.
    """

    def __init__(
        self,
        *,
        n_topics: int = 25,
        n_models: int = 20,
        classes_per_model: int = 5,
        base: str = "plsa",
        n_iter: int = 50,
        n_inference_iter: int = 20,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_topics = n_topics
        self.n_models = n_models
        self.classes_per_model = classes_per_model
        self.base = base
        self.n_iter = n_iter
        self.n_inference_iter = n_inference_iter
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self._fit(self._check_rows(X, fitting=True), y)
        return self

    def fit_transform(self, X: ArrayLike, y: Any = None) -> Shares:
        counts = self._check_rows(X, fitting=True)
        fitted = self._fit(counts, y)

        def complete(model: int) -> Shares:
            own, own_theta = fitted[model]
            theta = np.empty((len(own), self.n_topics), np.float32)
            theta[own] = own_theta
            if not own.all():
                theta[~own] = em.fold_in(
                    counts[~own],
                    self.models_phi[model],
                    self.n_inference_iter,
                    self._priors()[0],
                    self.n_jobs,
                )
            return theta

        return np.hstack(parallel_map(complete, range(self.n_models), self.n_jobs, remote=True))

    def transform(self, X: ArrayLike) -> Shares:
        counts = self._check_rows(X, fitting=False)
        return em.fold_in(
            counts, self.models_phi, self.n_inference_iter, self._priors()[0], self.n_jobs
        )

    def perplexity(self, X: ArrayLike) -> float:
        """Half of each image's tokens, predicted from the other half by the models' mean."""
        counts = self._check_rows(X, fitting=False)
        return completion_perplexity(counts, self.models_phi, self._priors()[0], n_jobs=self.n_jobs)

    @property
    def models_phi(self) -> Shares:
        """``components_`` as (models, topics, words)."""
        return self.components_.reshape(self.n_models, self.n_topics, -1)

    def check_state(self) -> None:
        self._check_options()
        self._check_topic_state(self.n_topics * self.n_models)

    def _check_options(self) -> None:
        self._check_steps()
        check_choice("base", self.base, ("plsa", "lda"))
        for name in ("n_topics", "n_models", "classes_per_model"):
            check_whole(name, getattr(self, name))

    def _priors(self) -> tuple[float, float]:
        return (50 / self.n_topics, 0.1) if self.base == "lda" else (0, 0)

    def _fit(self, counts: Counts, y: Any) -> list[tuple[NDArray[np.bool_], Shares]]:
        """For each model, which images it saw and their shares."""
        self._check_options()
        self._check_size(self.n_topics * self.n_models, counts.shape)
        self.classes_, indicator, _ = read_labels(y, counts.shape[0])
        candidates, seed = np.flatnonzero((indicator == 1).any(axis=0)), as_seed(self.random_state)
        alpha, beta = self._priors()

        def fit_one(model: int) -> tuple[Any, ...]:
            # Seeded by its number, so that a larger ensemble extends a smaller one.
            rng = np.random.default_rng([seed, model])
            classes = np.sort(rng.permutation(candidates)[: self.classes_per_model])
            own = (indicator[:, classes] == 1).any(axis=1)
            theta, phi = em.fit_topics(
                counts[own],
                self.n_topics,
                self.n_iter,
                rng,
                alpha=alpha,
                beta=beta,
                n_jobs=self.n_jobs,
            )
            return classes, phi, (own, theta)

        classes, phis, fitted = zip(
            *parallel_map(fit_one, range(self.n_models), self.n_jobs, remote=True)
        )
        self.model_classes_, self.components_ = self.classes_[np.array(classes)], np.vstack(phis)
        return list(fitted)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
