"""Calibrated probabilities that each class is present, with a threshold for each."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, log_softmax, logit, softmax
from sklearn.utils import assert_all_finite, get_tags

from vocat.data.splits import folds
from vocat.evaluation.curves import Floats
from vocat.evaluation.thresholds import class_thresholds
from vocat.models.base import Classifier, Counts, dense, fitted_copy
from vocat.models.calibration import fit_sigmoid
from vocat.models.gram import Rows, kernel_values, nystrom, pairwise_distances, typical_gamma
from vocat.models.linear import ridge
from vocat.runtime.archive import expect
from vocat.runtime.errors import InputError, check_choice, check_positive
from vocat.runtime.parallel import chunks, parallel_map, serial_libraries
from vocat.runtime.seeds import as_seed
from vocat.runtime.spill import release

PENALTIES = (0.03, 0.1, 0.3, 1.0, 3.0)
_LANDMARKS = 3000
_OWN_SIGMOID_FROM = 10  # Positives. Rarer classes share one sigmoid, fitted on all of them.


class PresenceClassifier(Classifier):
    """Scores from ridge regression, or from any ``estimator``, turned into probabilities.

    A logistic link is fitted to held-out scores: a sigmoid for each class after a matrix of labels,
    and a softmax otherwise. ``held_out_`` keeps those images' probabilities, and ``threshold_``
    each class's best cut for F.

    Parameters
    ----------
    estimator : A classifier to calibrate by five folds, or None for ridge regression.
    kernel : For ridge regression, "linear" or "rbf".
    penalty : In units of the features' variance; "auto" chooses it by held-out mean AP.
    class_names : What the columns or class numbers stand for. A model file keeps them.
    """

    def __init__(
        self,
        *,
        estimator: Any = None,
        kernel: str = "linear",
        penalty: float | str = "auto",
        class_names: Sequence[str] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.kernel = kernel
        self.penalty = penalty
        self.class_names = class_names
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Images that share a value of ``groups`` are held out together."""
        check_choice("kernel", self.kernel, ("linear", "rbf"))
        rows = self._vectors(X, fitting=True)
        indicator, seed = self._learn_labels(y, rows.shape[0]), as_seed(self.random_state)
        if len(self.names) != len(self.classes_):
            raise InputError(
                f"There are {len(self.names)} class names for {len(self.classes_)} classes."
            )
        members = np.unique(
            np.arange(len(indicator)) if groups is None else groups, return_inverse=True
        )[1]
        if members.shape != (len(indicator),):
            raise InputError("groups needs one value for each image.")
        fit = self._fit_ridge if self.estimator is None else self._fit_estimator
        with serial_libraries():
            scores = fit(rows, indicator, members, seed)
        judged = ~np.isnan(scores).any(axis=1) & ~np.isnan(indicator).all(axis=1)
        self.link_ = (_fit_sigmoids if self.multilabel_ else _fit_softmax)(
            scores[judged], indicator[judged]
        )
        self.held_out_ = self._probabilities(scores)
        self.threshold_ = class_thresholds(indicator[judged], self.held_out_[judged])
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        return self._probabilities(self._scores(self._vectors(X, fitting=False)))

    def log_odds(self, X: ArrayLike) -> Floats:
        """The scores on the scale of the link, which do not saturate as probabilities do."""
        odds = self._scores(self._vectors(X, fitting=False)) * self.link_[0] + self.link_[1]
        return odds if self.multilabel_ else odds - odds.mean(axis=1, keepdims=True)

    @property
    def names(self) -> list[str]:
        return [
            str(name) for name in (self.classes_ if self.class_names is None else self.class_names)
        ]

    def check_state(self) -> None:
        n_classes = self._check_label_state()
        expect(self.link_, (2, n_classes), np.float64)
        if len(self.names) != n_classes:
            raise ValueError("the names do not match the classes")
        if self.estimator is not None:
            if (self.estimator_.n_features_in_, len(self.estimator_.classes_)) != (
                self.n_features_in_,
                n_classes,
            ):
                raise ValueError("the inner classifier does not match")
            return
        check_choice("kernel", self.kernel, ("linear", "rbf"))
        if self.kernel == "rbf":
            expect(self.support_, (len(self.support_), self.n_features_in_))
            check_positive("gamma_", self.gamma_)
        expect(
            self.weights_,
            (len(self.support_) if self.kernel == "rbf" else self.n_features_in_, n_classes),
        )
        expect(self.intercepts_, (n_classes,), np.float64)

    @property
    def _signed(self) -> bool:
        return self.estimator is None or not get_tags(self.estimator).input_tags.positive_only

    def _vectors(self, X: ArrayLike, *, fitting: bool) -> Counts:
        if self.estimator is not None:
            return self._check_rows(X, fitting=fitting, dtype=[np.float32, np.float64])
        # The vectors may be on disk, so they are never copied whole, and are checked in parts.
        vectors = dense(self._check_rows(X, fitting=fitting, ensure_all_finite=False, order=None))
        for rows in chunks(len(vectors), 256):
            assert_all_finite(vectors[rows], input_name="X")
            release(vectors)
        return vectors

    def _fit_ridge(
        self, vectors: Rows, indicator: Floats, groups: NDArray[np.intp], seed: int
    ) -> Floats:
        if self.penalty != "auto":
            check_positive('penalty, if not "auto",', self.penalty)
        penalties = PENALTIES if self.penalty == "auto" else [float(self.penalty)]
        held_out, known = np.full(indicator.shape, np.nan), ~np.isnan(indicator).all(axis=1)
        if not known.all():
            vectors, indicator, groups = vectors[known], indicator[known], groups[known]
        if self.kernel == "linear":
            solution = ridge.solve_linear(vectors, indicator, groups, penalties, seed, self.n_jobs)
        else:
            solution = self._solve_rbf(vectors, indicator, groups, penalties, seed)
        self.weights_ = np.ascontiguousarray(solution.weights, np.float32)
        self.intercepts_ = solution.intercepts
        self.penalty_, held_out[known] = solution.penalty, solution.held_out
        return held_out

    def _solve_rbf(
        self,
        vectors: Rows,
        indicator: Floats,
        groups: NDArray[np.intp],
        penalties: Sequence[float],
        seed: int,
    ) -> ridge.Solution:
        exact = len(vectors) <= ridge.SHARD
        chosen = np.random.default_rng(seed).permutation(len(vectors))[
            : min(_LANDMARKS, ridge.SHARD)
        ]
        self.support_ = vectors.copy() if exact else vectors[chosen]
        gram = pairwise_distances(
            self.support_ if exact else vectors, self.support_, "rbf", self.n_jobs
        )
        self.gamma_ = 2 * typical_gamma(gram, "rbf")
        kernel_values(gram, "rbf", self.gamma_, gram, self.n_jobs)
        if exact:
            return ridge.solve_gram(gram, indicator, groups, penalties)
        whitening = nystrom(self.support_, "rbf", self.gamma_, self.n_jobs)
        features = ridge.project(gram, whitening, self.n_jobs)
        solution = ridge.solve_linear(features, indicator, groups, penalties, seed, self.n_jobs)
        return solution._replace(weights=whitening @ solution.weights)

    def _fit_estimator(
        self, counts: Counts, indicator: Floats, groups: NDArray[np.intp], seed: int
    ) -> Floats:
        def fitted(rows: Any) -> Any:
            labels = indicator[rows] if self.multilabel_ else indicator[rows].argmax(axis=1)
            return fitted_copy(self.estimator, counts[rows], labels, groups[rows])

        held_out = np.full(indicator.shape, np.nan)
        for rows, held in folds(indicator == 1, 5, groups, seed):
            # A fold that takes all of a class's images cannot be scored.
            if ((indicator[rows] == 1).any(axis=0) == (indicator == 1).any(axis=0)).all():
                held_out[held] = _odds(fitted(rows), counts[held])
        if np.isnan(held_out).all():
            raise InputError("There are too few images, or groups, of each class to hold some out.")
        self.estimator_ = fitted(slice(None))
        return held_out

    def _scores(self, vectors: Counts) -> Floats:
        if self.estimator is not None:
            return _odds(self.estimator_, vectors)
        if self.kernel == "linear":
            return ridge.project(vectors, self.weights_, self.n_jobs) + self.intercepts_

        def score(rows: slice) -> Rows:
            return (
                kernel_values(
                    pairwise_distances(vectors[rows], self.support_, "rbf"), "rbf", self.gamma_
                )
                @ self.weights_
            )

        return (
            np.vstack(parallel_map(score, chunks(len(vectors), 192), self.n_jobs))
            + self.intercepts_
        )

    def _probabilities(self, scores: Floats) -> Floats:
        odds = scores * self.link_[0] + self.link_[1]
        return expit(odds) if self.multilabel_ else softmax(odds, axis=1)


def _odds(estimator: Any, counts: Counts) -> Floats:
    return logit(np.clip(estimator.predict_proba(counts), 1e-9, 1 - 1e-9))


def _fit_sigmoids(scores: Floats, indicator: Floats) -> Floats:
    """Each class's slope and offset."""
    known, present = ~np.isnan(indicator), indicator == 1
    link = np.tile(fit_sigmoid(scores[known], present[known]), (scores.shape[1], 1))
    for column, rows in enumerate(known.T):
        if _OWN_SIGMOID_FROM <= present[:, column].sum() < rows.sum():
            link[column] = fit_sigmoid(scores[rows, column], present[rows, column])
    return link.T.copy()


def _fit_softmax(scores: Floats, indicator: Floats) -> Floats:
    """One slope for all classes. As in Platt's method, soft targets keep it finite on easy data."""
    targets = (indicator + 1 / len(scores) / scores.shape[1]) / (1 + 1 / len(scores))
    slopes = np.geomspace(0.1, 30, 80) / max(scores.std(), 1e-9)
    best = max(slopes, key=lambda slope: (targets * log_softmax(slope * scores, axis=1)).sum())
    return np.array([np.full(scores.shape[1], best), np.zeros(scores.shape[1])])
