"""Fit, failed fit, set_params, save, load and predict, in any order, on every public estimator.

test_sequences.py runs this file in a process whose kernels check their bounds.
"""

from functools import cache
from typing import Any, NamedTuple

import cv2
import numba
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import vocat
from vocat.features.descriptors import dinov2
from vocat.runtime import simd
from vocat.runtime.fitted import Storable
from vocat.runtime.kernels import kernel


def counts(rng, size):
    return rng.poisson(2, (size, size - 5))


def descriptors(rng, size):
    return [rng.normal(size=(rng.integers(5, 20), size // 4)) for _ in range(size)]


def pictures(rng, size):
    return [cv2.resize(rng.random((9, 9, 3), np.float32), (40, size + 20)) for _ in range(size)]


def packed(rng, size):
    """As from PatchTokens: the grid's shape, and then two tokens more than it has patches."""
    tokens = rng.integers(-127, 128, (size, dinov2.TOKEN_LENGTH * (2 + size // 2)))
    return np.c_[np.tile([2, size // 4], (size, 1)), tokens].astype(np.int8)


class Case(NamedTuple):
    """Each of ``changes`` alters a shape or a branch that prediction would otherwise read."""

    model: Any
    draw: Any
    changes: dict[str, Any]


SVM = {"kernel": "chi2", "scaling": None, "gamma": 3.0, "max_exact": 5, "C": -1}
TOPICS = {"n_topics": 19, "n_inference_iter": 1, "n_iter": 0}
SAMPLED = TOPICS | {"alpha": 0.1, "init": "random", "random_state": 1}
PHOTOS = {"descriptor": "rgb-sift", "pyramid": ((2, 2),), "augment": "mirror", "step": 0}
QUICK = {"n_topics": 3, "n_iter": 3, "n_inference_iter": 3}
CASES = [
    Case(vocat.PairwiseSVM(n_landmarks=8), counts, SVM),
    Case(vocat.OneAgainstAllSVM(n_landmarks=8), counts, SVM),
    Case(
        vocat.PresenceClassifier(),
        counts,
        {"kernel": "rbf", "estimator": vocat.PairwiseSVM(), "class_names": ["one"], "penalty": 9},
    ),
    Case(vocat.InformationThresholds(), counts, {}),
    Case(vocat.PLSA(**QUICK), counts, TOPICS),
    Case(
        vocat.RandomizedPLSA(n_models=2, **QUICK), counts, TOPICS | {"n_models": 3, "base": "lda"}
    ),
    Case(vocat.GMLDA(**QUICK), counts, SAMPLED | {"method": "em", "joint": True}),
    Case(vocat.GMLDA(method="collapsed", **QUICK), counts, SAMPLED | {"learn_priors": True}),
    Case(vocat.CorrLDA(**QUICK), counts, SAMPLED),
    Case(vocat.GaussianGMLDA(**QUICK), descriptors, TOPICS),
    Case(
        vocat.SupervisedLDA(n_shared=2, n_restarts=2, n_iter=3),
        counts,
        {"n_restarts": 3, "topics_per_class": 1, "damping": 1, "alpha": 5, "n_shared": 0},
    ),
    Case(
        vocat.BagOfWords(n_words=12),
        pictures,
        PHOTOS | {"n_words": 70, "codebook": "forest", "detector": "harris-laplace"},
    ),
    Case(
        vocat.FisherVectors(n_components=3, n_gaussians=2, n_samples=300, min_side=None),
        pictures,
        PHOTOS | {"n_gaussians": 9, "n_components": 20, "colour": 0, "position": False},
    ),
    Case(vocat.LearnedFeatures(), pictures, {"augment": "mirror", "max_side": 1}),
    Case(vocat.PatchTokens(patches=16), pictures, {"patches": 64, "max_side": 1}),
    Case(
        vocat.PatchClassifier(),
        packed,
        {"patch_weight": 1, "setting_weight": 1, "kernel": "linear"},
    ),
    Case(
        vocat.recipe("thesis", n_words=12, step=4),
        pictures,
        {
            "features__descriptor": "rgb-sift",
            "features__n_words": 70,
            "classifier__estimator__kernel": "chi2",
            "classifier__estimator__C": -1,
        },
    ),
]
STEPS = st.tuples(st.sampled_from(["fit", "spoil", "set", "reset", "reload"]), st.integers(0, 13))


@pytest.fixture(scope="module", autouse=True)
def small_network():
    """The network holds no fitted state, and is slow, so a picture's own pixels stand in."""

    def tokens(image, *_):
        values = np.resize(image, (6, dinov2.TOKEN_LENGTH))
        return np.ones((4, 3), np.float32), values[2:], values[:2]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dinov2, "network", lambda: None)
        patch.setattr(dinov2, "tokens", tokens)
        yield


@cache
def data(draw, number):
    """Two sets that differ in every size, and in their kind of labels."""
    size = (12, 24)[number]
    y = np.arange(size) % (2 + number)
    return draw(np.random.default_rng(number), size), np.eye(3)[y] if number else y


def spoilt(X, y, how):
    """Labels, then rows, that a fit refuses only after it has begun."""
    if how:
        return X, y[:-1]
    return [*X[:-1], np.full(np.shape(X[-1]), np.nan)], y


def answer(model, X):
    return (model.predict_proba if hasattr(model, "predict_proba") else model.transform)(X[:3])


def play(case, steps, file):
    """After each step, the model answers as a new one would that had only its last good fit."""
    model, rows, expected = clone(case.model), None, None
    for action, number in steps:
        if action in ("fit", "spoil"):
            X, y = data(case.draw, number % 2)
            given = (X, y) if action == "fit" else spoilt(X, y, number // 2 % 2)
            try:
                expected, rows = answer(clone(model).fit(*given), X), X
            except ValueError:
                with pytest.raises(ValueError):
                    model.fit(*given)
            else:
                model.fit(*given)
        elif action == "set" and case.changes:
            name = list(case.changes)[number % len(case.changes)]
            model.set_params(**{name: case.changes[name]})
        elif action == "reset":
            model.set_params(**{name: case.model.get_params()[name] for name in case.changes})
        elif action == "reload" and rows is None:
            with pytest.raises(NotFittedError):
                vocat.save_model(model, file)
        elif action == "reload":
            vocat.save_model(model, file)
            model = vocat.load_model(file)
        if rows is None:
            with pytest.raises(NotFittedError):
                answer(model, data(case.draw, 0)[0])
        else:
            np.testing.assert_array_equal(answer(model, rows), expected)
    return rows is not None


@pytest.mark.filterwarnings("ignore:These images are too small")
@pytest.mark.parametrize("case", CASES, ids=lambda case: type(case.model).__name__)
class TestEachEstimator:
    @settings(max_examples=6)
    @given(steps=st.lists(STEPS, min_size=5, max_size=10))
    @example(steps=[("spoil", 0), ("reload", 0), ("fit", 0), ("spoil", 1), ("spoil", 3)])
    def test_any_sequence(self, case, tmp_path_factory, steps):
        play(case, steps, tmp_path_factory.getbasetemp() / "model")

    def test_each_change_waits_for_the_next_fit(self, case, tmp_path):
        for number in range(max(1, len(case.changes))):
            steps = [("fit", 0), ("set", number), ("reload", 0), ("set", number), ("spoil", 3)]
            assert play(case, [*steps, ("fit", 1), ("reset", 0)], tmp_path / "model")


def test_no_public_estimator_is_left_out():
    public = [getattr(vocat, name) for name in vocat.__all__]
    estimators = {kind for kind in public if isinstance(kind, type) and issubclass(kind, Storable)}
    assert estimators <= {type(case.model) for case in CASES}


def test_bounds_are_really_checked_and_for_whole_vectors():
    @kernel
    def read(values, start):
        return simd.total(simd.load(values, start))

    values = np.ones(simd.WIDTH + 1, np.float32)
    assert numba.config.BOUNDSCHECK and read(values, 1) == simd.WIDTH
    for start in (-1, 2):
        with pytest.raises(IndexError):
            read(values, start)
