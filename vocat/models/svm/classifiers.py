"""SVMs with probabilities, for one label an image or several (thesis chapter 4)."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone

from vocat.data.splits import deal
from vocat.evaluation.curves import Floats
from vocat.evaluation.thresholds import best_threshold
from vocat.models.base import Classifier, Counts, dense, normalised, with_background
from vocat.models.calibration import couple
from vocat.models.gram import (
    KERNELS,
    Rows,
    kernel_values,
    nystrom,
    pairwise_distances,
    typical_gamma,
)
from vocat.models.svm.binary import Problem, exact_machines, landmark_machines
from vocat.models.svm.smo import N_FOLDS, Solution
from vocat.runtime.archive import expect
from vocat.runtime.errors import InputError, check_choice, check_positive, check_whole
from vocat.runtime.parallel import chunks, parallel_map
from vocat.runtime.seeds import as_seed

MAX_CELLS = 500_000_000
MAX_PAIRWISE_CLASSES = 300


class _KernelSVM(Classifier):
    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        *,
        kernel: str = "rbf",
        C: float = 2,
        gamma: float | str = "auto",
        scaling: str | None = "histogram",
        max_exact: int = 25_000,
        n_landmarks: int = 3000,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.gamma = gamma
        self.scaling = scaling
        self.max_exact = max_exact
        self.n_landmarks = n_landmarks
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Images that share a value of ``groups`` stay in one of Platt's folds."""
        indicator, folds, apart = self._prepare(X, y, groups)
        gram = self._gram(apart, into=apart)
        weights, offsets = self._solve(indicator, folds, gram)
        rows = np.flatnonzero(folds == 0)

        def hold_out(batch: slice) -> Floats:
            return self._probabilities((weights @ gram[rows[batch]].T).T + offsets)

        held_out = parallel_map(hold_out, self._batches(len(rows)), self.n_jobs)
        self.threshold_ = best_threshold(indicator[rows], np.vstack(held_out))
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        counts = self._check_rows(X, fitting=False)

        def predict(rows: slice) -> Floats:
            return self._from_distances(
                pairwise_distances(self._scale(counts[rows]), self.support_, self.kernel)
            )

        return np.vstack(parallel_map(predict, self._batches(counts.shape[0]), self.n_jobs))

    def check_state(self) -> None:
        self._check_options()
        n_classes, n_machines = self._check_label_state(), len(self.offsets_)
        expect(self.support_, (len(self.support_), self.n_features_in_))
        expect(self.scale_, (2, self.n_features_in_))
        expect(self.offsets_, (n_machines,), np.float64)
        check_positive("gamma_", self.gamma_)
        self._weights(self.weights_).check_format(full_check=True)
        expect(self.weights_[0], self.weights_[1].shape)
        if self.trained_.dtype != bool or len(self.trained_) - n_classes not in (0, 1):
            raise ValueError("the machines do not match the classes")
        if self._probabilities(np.zeros((1, n_machines))).shape != (1, n_classes):
            raise ValueError("the machines do not match the classes")

    @property
    def _signed(self) -> bool:
        return self.scaling != "histogram" and self.kernel != "chi2"

    def _problems(self, indicator: Floats) -> list[Problem]:
        raise NotImplementedError

    def _probabilities(self, odds: Floats) -> Floats:
        raise NotImplementedError

    def _check_options(self) -> None:
        check_choice("kernel", self.kernel, KERNELS)
        check_choice("scaling", self.scaling, ("histogram", "columns", None))
        check_positive("C", self.C)
        check_whole("max_exact", self.max_exact, most=50_000)
        check_whole("n_landmarks", self.n_landmarks, most=20_000)
        if self.gamma != "auto":
            check_positive('gamma, if not "auto",', self.gamma)

    def _prepare(
        self, X: ArrayLike, y: Any, groups: ArrayLike | None
    ) -> tuple[Floats, NDArray[np.int64], Rows]:
        """Everything that does not depend on C or gamma."""
        self._check_options()
        counts, seed = self._check_rows(X, fitting=True), as_seed(self.random_state)
        n_images, n_features = counts.shape
        if n_images * n_features > MAX_CELLS or n_images > 1_000_000:
            raise InputError(f"The SVM's limit is {MAX_CELLS:,} images times features.")
        indicator = self._learn_labels(y, n_images)
        self.scale_ = np.array([np.zeros(n_features), np.ones(n_features)], np.float32)
        features = self._scale(counts)
        if self.kernel != "chi2":
            # Centring changes neither kernel's solution, and spares float32 a cancellation.
            self.scale_[0] = features.mean(axis=0)
            if self.scaling:
                spans = np.ptp(features, axis=0)
                self.scale_[1] = 2 / np.where(spans > 1e-12, spans, np.inf)
            features = self._scale(counts)
        self.support_ = features
        if n_images > self.max_exact and n_images > self.n_landmarks:
            landmarks = np.random.default_rng(seed).choice(
                n_images, self.n_landmarks, replace=False
            )
            self.support_ = features[landmarks]
        folds = deal(indicator == 1, np.ones(N_FOLDS), groups, seed)
        return (
            indicator,
            folds,
            pairwise_distances(features, self.support_, self.kernel, self.n_jobs),
        )

    def _scale(self, counts: Counts) -> Rows:
        rows = normalised(dense(counts)) if self.scaling == "histogram" else dense(counts)
        return (rows - self.scale_[0]) * self.scale_[1]

    def _gram(self, apart: Rows, into: Rows | None = None) -> Rows:
        self.gamma_ = (
            float(self.gamma) if self.gamma != "auto" else typical_gamma(apart, self.kernel)
        )
        return kernel_values(apart, self.kernel, self.gamma_, into, self.n_jobs)

    def _solve(
        self,
        indicator: Floats,
        folds: NDArray[np.int64],
        gram: Rows,
        solutions: dict[int, Solution] | None = None,
    ) -> tuple[Any, Floats]:
        """Fit every machine. Returns the weights and offsets that they have without fold 0.

        A grid gives ``solutions``, for the next cost to start from.
        """
        problems = self._problems(indicator)
        if gram.shape[0] == gram.shape[1]:
            features = self.support_ if self.kernel == "linear" else None
            machines = exact_machines(
                gram, features, problems, folds, float(self.C), self.n_jobs, solutions
            )
        else:
            whitening = nystrom(self.support_, self.kernel, self.gamma_, self.n_jobs)
            machines = landmark_machines(
                gram, whitening, problems, folds, float(self.C), self.n_jobs
            )
        columns, weights, offsets = zip(*machines)
        final_weights, first_weights = np.hstack(weights)
        self.offsets_, first_offsets = np.array(offsets).T.copy()
        self.weights_ = final_weights, np.concatenate(columns), np.cumsum([0, *map(len, columns)])
        return self._weights((first_weights, *self.weights_[1:])), first_offsets

    def _weights(self, parts: tuple[NDArray[Any], ...]) -> Any:
        return sparse.csr_array(parts, shape=(len(self.offsets_), len(self.support_)))

    def _from_distances(self, apart: Rows) -> Floats:
        gram = kernel_values(apart, self.kernel, self.gamma_)
        return self._probabilities((self._weights(self.weights_) @ gram.T).T + self.offsets_)

    def _batches(self, n_images: int) -> list[slice]:
        return chunks(n_images, max(1, min(192, 2_000_000 // len(self.offsets_))))


class PairwiseSVM(_KernelSVM):
    """The thesis's SVM: one machine for each pair of classes, coupled into probabilities.

    An image is repeated once for each of its labels. Probabilities sum to one over the classes;
    if some training images have no label at all, "none of these" takes a share too.

    Parameters
    ----------
    kernel : "linear", "rbf" or "chi2" (exponential chi-squared).
    C : The cost of a margin violation.
    gamma : The kernel is ``exp(-gamma * distance)``; "auto" is one over the mean distance.
    scaling : "histogram" divides each row by its sum and, except for "chi2", stretches each
        column over a range of 2, as libsvm's scaling to [-1, 1] does. "columns" only
        stretches, which suits signed features. None leaves features alone.
    max_exact, n_landmarks : With more than ``max_exact`` training images, the kernel is
        approximated from ``n_landmarks`` of them (Nystrom), so memory grows linearly.
    """

    def _problems(self, indicator: Floats) -> list[Problem]:
        members = [np.flatnonzero(column) for column in with_background(indicator).T]
        self.trained_ = np.array([len(images) > 0 for images in members])
        members = [images for images in members if len(images)]
        if not 2 <= len(members) <= MAX_PAIRWISE_CLASSES:
            raise InputError(
                f"Pairs need images of 2 to {MAX_PAIRWISE_CLASSES} classes, not {len(members)}."
            )
        return [(members[a], members[b]) for a, b in zip(*np.triu_indices(len(members), 1))]

    def _probabilities(self, odds: Floats) -> Floats:
        probabilities = np.zeros((len(odds), len(self.trained_)))
        probabilities[:, self.trained_] = couple(expit(odds), int(self.trained_.sum()))
        return probabilities[:, : len(self.classes_)]


class OneAgainstAllSVM(_KernelSVM):
    """One machine for each class, against the images without it. Options as for ``PairwiseSVM``.

    After a matrix of labels, each probability is of that class being present.
    """

    def _problems(self, indicator: Floats) -> list[Problem]:
        self.trained_ = (indicator == 1).any(axis=0)
        return [
            (np.flatnonzero(c == 1), np.flatnonzero(c == 0)) for c in indicator.T[self.trained_]
        ]

    def _probabilities(self, odds: Floats) -> Floats:
        probabilities = np.zeros((len(odds), len(self.trained_)))
        probabilities[:, self.trained_] = expit(odds)
        return probabilities if self.multilabel_ else normalised(probabilities + 1e-300)


def grid_probabilities(
    svm: _KernelSVM,
    settings: Sequence[dict[str, Any]],
    X: ArrayLike,
    y: ArrayLike,
    X_new: ArrayLike,
    groups: ArrayLike | None = None,
) -> list[Floats]:
    """``predict_proba(X_new)`` after a fit with each setting of ``C`` and ``gamma``.

    The distances are computed once, and serve the whole grid. Each fit starts from the one at the
    next lower cost, so it agrees with a fresh fit only to the solver's tolerance.
    """
    shared = clone(svm)
    indicator, folds, apart = shared._prepare(X, y, groups)
    new_rows = shared._scale(shared._check_rows(X_new, fitting=False))
    new_apart = pairwise_distances(new_rows, shared.support_, shared.kernel, shared.n_jobs)

    by_gamma = defaultdict[Any, list[tuple[float, int]]](list)
    for number, setting in enumerate(settings):
        for name in setting:
            check_choice("grid parameter", name, ("C", "gamma"))
        shared.set_params(**{"C": svm.C, "gamma": svm.gamma} | setting)._check_options()
        by_gamma[shared.gamma].append((shared.C, number))

    def predict(rows: slice) -> Floats:
        return shared._from_distances(new_apart[rows])

    found, gram = {}, None
    for gamma, costs in by_gamma.items():
        gram = shared.set_params(gamma=gamma)._gram(apart, into=gram)
        solutions: dict[int, Solution] = {}
        for cost, number in sorted(costs):
            shared.set_params(C=cost)._solve(indicator, folds, gram, solutions)
            batches = shared._batches(len(new_apart))
            found[number] = np.vstack(parallel_map(predict, batches, shared.n_jobs))
    return [found[number] for number in range(len(settings))]
