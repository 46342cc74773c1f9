"""Calibrated probabilities that each class is present, with a threshold for each."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.utils import assert_all_finite

from vocat.data.splits import folds
from vocat.evaluation.curves import Floats
from vocat.evaluation.thresholds import class_thresholds
from vocat.models.adapter import fitted_copy, needs_counts
from vocat.models.base import Classifier, Counts, dense, log_odds_of
from vocat.models.calibration import fit_sigmoids, fit_softmax
from vocat.models.gram import Rows, kernel_values, nystrom, pairwise_distances, typical_gamma
from vocat.models.linear import ridge
from vocat.runtime.archive import expect
from vocat.runtime.errors import InputError, check_choice, check_positive
from vocat.runtime.parallel import chunks, parallel_map, serial_libraries
from vocat.runtime.seeds import as_seed
from vocat.runtime.spill import release

PENALTIES = (0.03, 0.1, 0.3, 1.0, 3.0)
TOO_FEW_TO_HOLD_OUT = "There are too few images, or groups, of each class to hold some out."
_LANDMARKS = 3000


class PresenceClassifier(Classifier):
    """Scores from ridge regression, or from any ``estimator``, turned into probabilities.

    A logistic link is fitted to held-out scores: a sigmoid for each class after a matrix of labels,
    and a softmax otherwise. ``held_out_`` keeps those images' probabilities, and ``threshold_``
    each class's best cut for F.

    Parameters
    ----------
    estimator : Any classifier, to calibrate by five folds, or None for ridge regression.
    kernel : For ridge regression, "linear" or "rbf".
    penalty : In units of the features' variance; "auto" chooses it by held-out mean AP.
    class_names : What the columns or class numbers stand for. A model file keeps them.
    """

    __metadata_request__fit: ClassVar = {"groups": True}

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

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        held_out_scores: Floats | None = None,
    ) -> Self:
        """Images that share a value of ``groups`` are held out together.

        If X was itself made with these labels, no row of it can be held out. Give
        ``held_out_scores`` then, from ``uncalibrated_scores`` on features made without them.
        """
        rows, indicator, members = self._check_all(X, y, groups)
        with serial_libraries():
            scores = self._fit_scorer(rows, indicator, members)
            if held_out_scores is not None:
                scores = held_out_scores
            elif scores is None:
                scores = self._scores_by_folds(rows, indicator, members)
            judged = ~np.isnan(scores).any(axis=1) & ~np.isnan(indicator).all(axis=1)
            fit_link = fit_sigmoids if self.multilabel_ else fit_softmax
            self.link_ = fit_link(scores[judged], indicator[judged])
        self.held_out_ = self._probabilities(scores)
        self.threshold_ = class_thresholds(indicator[judged], self.held_out_[judged])
        return self

    def uncalibrated_scores(
        self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None, X_new: ArrayLike
    ) -> Floats:
        """What a copy that is fitted on X and y gives X_new, before the link."""
        model = clone(self)
        with serial_libraries():
            model._fit_scorer(*model._check_all(X, y, groups))
            return model._scores(model._vectors(X_new, fitting=False))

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
        return self.estimator is None or not needs_counts(self.estimator)

    def _check_all(
        self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None
    ) -> tuple[Counts, Floats, NDArray[np.intp]]:
        check_choice("kernel", self.kernel, ("linear", "rbf"))
        rows = self._vectors(X, fitting=True)
        indicator = self._learn_labels(y, rows.shape[0])
        if len(self.names) != len(self.classes_):
            raise InputError(
                f"There are {len(self.names)} class names for {len(self.classes_)} classes."
            )
        groups = np.arange(len(indicator)) if groups is None else groups
        members = np.unique(groups, return_inverse=True)[1]
        if members.shape != (len(indicator),):
            raise InputError("groups needs one value for each image.")
        return rows, indicator, members

    def _fit_scorer(
        self, rows: Counts, indicator: Floats, groups: NDArray[np.intp]
    ) -> Floats | None:
        """Ridge regression returns its held-out scores, which cost it little."""
        if self.estimator is None:
            return self._fit_ridge(rows, indicator, groups, as_seed(self.random_state))
        self.estimator_ = fitted_copy(self.estimator, rows, self._target(indicator), groups)
        return None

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

    def _scores_by_folds(
        self, counts: Counts, indicator: Floats, groups: NDArray[np.intp]
    ) -> Floats:
        def score(fitted: NDArray[np.intp], held: NDArray[np.intp]) -> Floats:
            target = self._target(indicator[fitted])
            model = fitted_copy(self.estimator, counts[fitted], target, groups[fitted])
            return log_odds_of(model.predict_proba(counts[held]))

        return scores_by_folds(score, indicator, groups, self.random_state)

    def _scores(self, vectors: Counts) -> Floats:
        if self.estimator is not None:
            return log_odds_of(self.estimator_.predict_proba(vectors))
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


def scores_by_folds(
    score: Callable[[NDArray[np.intp], NDArray[np.intp]], Floats],
    indicator: Floats,
    groups: ArrayLike | None,
    random_state: Any,
) -> Floats:
    """``score(fitted, held)`` for five folds. One that takes all of a class's images gets NaN."""
    scores, present = np.full(indicator.shape, np.nan), indicator == 1
    for fitted, held in folds(present, 5, groups, as_seed(random_state)):
        if (present[fitted].any(axis=0) == present.any(axis=0)).all():
            scores[held] = score(fitted, held)
    if np.isnan(scores).all():
        raise InputError(TOO_FEW_TO_HOLD_OUT)
    return scores
