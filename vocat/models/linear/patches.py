"""One model for what a photograph shows, and where."""

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_expit, log_softmax

from vocat.data.splits import folds
from vocat.evaluation.curves import Floats
from vocat.features.descriptors.dinov2 import TOKEN_LENGTH
from vocat.features.learned import PatchTokens, joined
from vocat.models.base import log_odds_of
from vocat.models.calibration import fit_sigmoids, fit_softmax
from vocat.models.gram import Rows
from vocat.models.linear.naming import PatchNamer, learn_namer, smoothed
from vocat.models.linear.presence import PresenceClassifier
from vocat.runtime.archive import expect
from vocat.runtime.errors import InputError
from vocat.runtime.parallel import chunks, parallel_map, serial_libraries
from vocat.runtime.seeds import as_seed
from vocat.runtime.spill import release

Packed = NDArray[np.int8]
SHARES = (0.0, 0.25, 0.5, 0.75)
_FOLDS = 3
_POOLED_LENGTH = 3 * TOKEN_LENGTH
_SPLITS = _POOLED_LENGTH, _POOLED_LENGTH + TOKEN_LENGTH  # Where the setting starts and ends.
_PROOF = 3.0  # The log loss that a share must save. On a few pictures, a smaller gain is luck.


class PatchClassifier(PresenceClassifier):
    """Learns which patches show each class, from labels on whole pictures. Takes ``PatchTokens``.

    A picture's score mixes that of its best patches with those of two ``PresenceClassifier``s.
    ``pooled_`` takes the vector that ``LearnedFeatures`` would give, and ``setting_`` the mean
    token of an earlier layer. Patches find small objects, the pooled vector needs very few
    pictures, and the setting tells scenes apart.

    Parameters
    ----------
    patch_weight : The patches' share of the score, from 0 to 1. "auto" chooses it by held-out loss.
    setting_weight : Likewise, the setting's share of the rest.
    estimator, kernel, penalty : Those of ``pooled_`` and ``setting_``.
    """

    def __init__(
        self,
        *,
        patch_weight: float | str = "auto",
        setting_weight: float | str = "auto",
        estimator: Any = None,
        kernel: str = "rbf",
        penalty: float | str = "auto",
        class_names: Sequence[str] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            estimator=estimator, kernel=kernel, penalty=penalty, class_names=class_names,
            random_state=random_state, n_jobs=n_jobs,
        )  # fmt: skip
        self.patch_weight = patch_weight
        self.setting_weight = setting_weight

    def patch_maps(self, row: ArrayLike) -> Rows:
        """(rows, columns, classes): how probably each patch of one picture shows each class."""
        _, grid = PatchTokens.unpack(self._vectors(np.asarray(row)[None], fitting=False)[0])
        if not grid.size:
            return np.zeros((1, 1, len(self.classes_)), np.float32)
        tokens = grid.reshape(-1, TOKEN_LENGTH)
        with serial_libraries():
            return smoothed(tokens, self._namer.probabilities(tokens)).reshape(*grid.shape[:2], -1)

    def check_state(self) -> None:
        n_classes = self._check_label_state()
        expect(self.link_, (2, n_classes), np.float64)
        expect(self.patch_weights_, (TOKEN_LENGTH, n_classes + 1))
        expect(self.patch_intercepts_, (n_classes + 1,))
        for model, length in (self.pooled_, _POOLED_LENGTH), (self.setting_, TOKEN_LENGTH):
            if (model.n_features_in_, len(model.classes_)) != (length, n_classes):
                raise ValueError("an inner classifier does not match")
        if len(self.names) != n_classes:
            raise ValueError("the names do not match the classes")
        if not (0 <= self.patch_weight_ <= 1 and 0 <= self.setting_weight_ <= 1):
            raise ValueError("a share is not from 0 to 1")

    @property
    def _namer(self) -> PatchNamer:
        return PatchNamer(self.patch_weights_, self.patch_intercepts_)

    @property
    def _signed(self) -> bool:
        return True

    def _vectors(self, X: ArrayLike, *, fitting: bool) -> Packed:
        rows = self._check_rows(X, fitting=fitting, dtype=None, ensure_all_finite=False, order=None)
        if rows.dtype != np.int8 or rows.shape[1] % TOKEN_LENGTH != 2:
            raise InputError(
                "PatchClassifier takes the rows that PatchTokens gives. For other vectors, use "
                "PresenceClassifier."
            )
        return rows

    def _fit_scorer(self, rows: Packed, indicator: Floats, groups: NDArray[np.intp]) -> Floats:
        patch_shares = _shares("patch_weight", self.patch_weight)
        setting_shares = _shares("setting_weight", self.setting_weight)
        pooled, settings, means = np.hsplit(self._for_each(rows, _summary), _SPLITS)
        self.pooled_ = self._fit_inner(pooled, indicator, groups)
        self.setting_ = self._fit_inner(settings, indicator, groups)
        by_pooled = log_odds_of(self.pooled_.held_out_)
        by_setting = log_odds_of(self.setting_.held_out_)
        self.setting_weight_ = self._best_share(setting_shares, by_pooled, by_setting, indicator)
        whole = _mix(by_pooled, by_setting, self.setting_weight_)
        by_patches = self._fit_patches(rows, means, indicator, groups)
        self.patch_weight_ = self._best_share(patch_shares, whole, by_patches, indicator)
        return _mix(whole, by_patches, self.patch_weight_)

    def _fit_inner(
        self, vectors: Rows, indicator: Floats, groups: NDArray[np.intp]
    ) -> PresenceClassifier:
        return PresenceClassifier(
            estimator=self.estimator, kernel=self.kernel, penalty=self.penalty,
            random_state=as_seed(self.random_state), n_jobs=self.n_jobs,
        ).fit(np.ascontiguousarray(vectors), self._target(indicator), groups)  # fmt: skip

    def _fit_patches(
        self, rows: Packed, means: Rows, indicator: Floats, groups: NDArray[np.intp]
    ) -> Floats:
        """Returns held-out scores, which are NaN for a picture that is blank or has no labels."""
        seed = as_seed(self.random_state)
        usable = np.flatnonzero(means.any(axis=1) & ~np.isnan(indicator).all(axis=1))
        if not len(usable):
            raise InputError("Every labelled photograph is too small or too flat to describe.")

        def tokens_of(row: int) -> Rows:
            tokens = PatchTokens.unpack(rows[row])[1].reshape(-1, TOKEN_LENGTH)
            release(rows)
            return tokens

        def learn(chosen: NDArray[np.intp]) -> PatchNamer:
            return learn_namer(tokens_of, means, indicator, chosen, seed, self.n_jobs)

        by_patches = np.full(indicator.shape, np.nan)
        for fitted, held in folds(indicator[usable] == 1, _FOLDS, groups[usable], seed):
            score = learn(usable[fitted]).picture_scores
            by_patches[usable[held]] = self._for_each(
                rows, lambda _, tokens, score=score: score(tokens), usable[held]
            )
        self.patch_weights_, self.patch_intercepts_ = learn(usable)
        return by_patches

    def _scores(self, rows: Packed) -> Floats:
        def describe(whole: Rows, tokens: Rows) -> Floats:
            blank = np.full(len(self.classes_), np.nan)
            scores = self._namer.picture_scores(tokens) if len(tokens) else blank
            return np.concatenate([joined(whole, tokens), whole[1], scores])

        pooled, settings, by_patches = np.hsplit(self._for_each(rows, describe), _SPLITS)
        by_pooled = log_odds_of(self.pooled_.predict_proba(pooled))
        by_setting = log_odds_of(self.setting_.predict_proba(settings))
        whole = _mix(by_pooled, by_setting, self.setting_weight_)
        return _mix(whole, by_patches, self.patch_weight_)

    def _for_each(
        self, rows: Packed, work: Callable[..., NDArray[Any]], chosen: Any = None
    ) -> NDArray[Any]:
        """``work(whole, patch tokens)``, stacked. The rows may be on disk, and stay there."""
        chosen = np.arange(len(rows)) if chosen is None else chosen

        def run(batch: slice) -> NDArray[Any]:
            pictures = (PatchTokens.unpack(rows[row]) for row in chosen[batch])
            results = [work(whole, grid.reshape(-1, TOKEN_LENGTH)) for whole, grid in pictures]
            release(rows)
            return np.array(results)

        return np.vstack(parallel_map(run, chunks(len(chosen), 32), self.n_jobs))

    def _best_share(
        self, shares: Sequence[float], base: Floats, other: Floats, indicator: Floats
    ) -> float:
        def cost(share: float) -> float:
            return self._loss(_mix(base, other, share), indicator) + _PROOF * (share > 0)

        return min(shares, key=cost)

    def _loss(self, scores: Floats, indicator: Floats) -> float:
        """The log loss of held-out scores, once they are calibrated."""
        judged = ~np.isnan(scores).any(axis=1) & ~np.isnan(indicator).all(axis=1)
        scores, truth = scores[judged], indicator[judged]
        slopes, offsets = (fit_sigmoids if self.multilabel_ else fit_softmax)(scores, truth)
        odds = scores * slopes + offsets
        if self.multilabel_:
            return -float(np.nansum(log_expit(odds * (2 * truth - 1))))
        return -float((truth * log_softmax(odds, axis=1)).sum())


def _shares(name: str, weight: float | str) -> Sequence[float]:
    if weight == "auto":
        return SHARES
    if not (isinstance(weight, Real) and 0 <= float(weight) <= 1):
        raise InputError(f'{name} must be "auto" or from 0 to 1, not {weight!r}.')
    return [float(weight)]


def _mix(base: Floats, other: Floats, share: float) -> Floats:
    """``base`` stands wherever ``other`` has no score."""
    return base + share * np.nan_to_num(other - base)


def _summary(whole: Rows, tokens: Rows) -> Rows:
    """The pooled vector, the setting, and the mean token."""
    mean = tokens.sum(axis=0) / max(len(tokens), 1)
    return np.concatenate([joined(whole, tokens), whole[1], mean])
