import tracemalloc

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import Ridge

import vocat
from vocat.models.linear import ridge


def problem(rng, n_images, length):
    vectors = rng.normal(0.3, 1, (n_images, length)).astype("f4")
    return vectors, (rng.random((n_images, 3)) < expit(2 * vectors[:, :3] - 1.5)).astype(float)


def twin(vectors, labels, rows, penalty):
    """scikit-learn's ridge on some rows, with the same constant feature and centring."""
    variance = vectors.var(axis=0).sum()
    design, priors = np.c_[vectors, np.full(len(vectors), variance**0.5)], labels.mean(axis=0)
    return (
        Ridge(penalty * variance, fit_intercept=False)
        .fit(design[rows], labels[rows] - priors)
        .predict(design)
        + priors
    )


@pytest.mark.parametrize("shard, length", [(5000, 200), (30, 10)], ids=["dual", "primal"])
def test_scores_and_held_out_scores_equal_real_refits(rng, monkeypatch, shard, length):
    monkeypatch.setattr(ridge, "SHARD", shard)
    vectors, labels = problem(rng, 60, length)
    groups = np.r_[np.arange(40) // 4, 10 + np.arange(20)]
    solution = ridge.solve_linear(vectors, labels, groups, [0.3], 0, None)
    np.testing.assert_allclose(
        vectors @ solution.weights + solution.intercepts,
        twin(vectors, labels, groups >= 0, 0.3),
        atol=1e-3,
    )
    for group in (0, 7, 25):
        rows = groups == group
        np.testing.assert_allclose(
            solution.held_out[rows], twin(vectors, labels, ~rows, 0.3)[rows], atol=1e-3
        )


def test_shards_converge_to_the_exact_solution(rng, monkeypatch):
    monkeypatch.setattr(ridge, "SHARD", 100)
    vectors, labels = problem(rng, 400, 1500)
    solution = ridge.solve_linear(vectors, labels, np.arange(400), [1.0], 0, None)
    assert (
        abs(
            vectors @ solution.weights
            + solution.intercepts
            - twin(vectors, labels, slice(None), 1.0)
        ).mean()
        < 0.015
    )


@pytest.mark.parametrize(
    "model",
    [
        vocat.PresenceClassifier(),
        vocat.PresenceClassifier(kernel="rbf"),
        vocat.PresenceClassifier(estimator=vocat.PairwiseSVM(scaling=None)),
    ],
    ids=repr,
)
def test_probabilities_are_calibrated_on_new_images(rng, model):
    vectors, labels = problem(rng, 4000, 6)
    chances = model.fit(vectors[:1000], labels[:1000]).predict_proba(vectors[1000:])
    for low in (0, 0.25, 0.5, 0.75):
        rows = (low <= chances) & (chances < low + 0.25)
        assert labels[1000:][rows].mean() == pytest.approx(chances[rows].mean(), abs=0.07)


def test_landmarks_cost_little(rng, monkeypatch):
    vectors, labels = problem(rng, 1600, 6)
    exact = (
        vocat.PresenceClassifier(kernel="rbf")
        .fit(vectors[:800], labels[:800])
        .score(vectors[800:], labels[800:])
    )
    monkeypatch.setattr(ridge, "SHARD", 200)
    rough = vocat.PresenceClassifier(kernel="rbf").fit(vectors[:800], labels[:800])
    assert len(rough.support_) == 200 and rough.score(vectors[800:], labels[800:]) > exact - 0.01


def test_held_out_scores_do_not_leak_through_a_group(rng):
    vectors = rng.normal(size=(100, 400)).repeat(2, axis=0)
    labels = (rng.random((100, 2)) < 0.5).repeat(2, axis=0)
    leaky, careful = (
        vocat.mean_average_precision(
            labels, vocat.PresenceClassifier().fit(vectors, labels, groups).held_out_
        )
        for groups in (None, np.arange(200) // 2)
    )
    assert careful < 0.7 < 0.95 < leaky


def test_some_columns_of_long_vectors_are_read_where_they_lie(rng):
    vectors, y = rng.normal(size=(300, 120_000)).astype("f4"), np.arange(300) % 3
    part = vectors[:, :100_000]
    expected = vocat.PresenceClassifier().fit(part.copy(), y).predict_proba(part.copy())
    tracemalloc.start()
    found = vocat.PresenceClassifier(n_jobs=1).fit(part, y).predict_proba(part)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(found, expected)
    assert peak < part.nbytes / 2
