from importlib.util import find_spec
from itertools import combinations
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.datasets import load_digits
from sklearn.metrics import pairwise
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

import vocat
from vocat.models.calibration import couple, fit_sigmoid
from vocat.models.gram import pairwise_distances
from vocat.models.svm import binary
from vocat.models.svm.classifiers import grid_probabilities
from vocat.models.svm.interior_point import solve_by_newton
from vocat.models.svm.smo import solve_dual, solve_linear


@pytest.fixture(scope="module")
def digits():
    X, y = load_digits(return_X_y=True)
    return X[:500], y[:500], X[1000:1400], y[1000:1400]


@pytest.mark.parametrize(
    "kind, twin",
    [
        ("linear", pairwise.linear_kernel),
        ("rbf", lambda a, b: pairwise.euclidean_distances(a, b) ** 2),
        ("chi2", lambda a, b: -pairwise.additive_chi2_kernel(a, b)),
    ],
)
def test_separations_match_scikit_learn(rng, kind, twin):
    left, right = (rng.poisson(1, (n, 37)).astype("f4") for n in (400, 50))
    for other in (left, right):
        np.testing.assert_allclose(
            pairwise_distances(left, other, kind), twin(left, other), atol=1e-3
        )


@given(st.integers(0, 999), st.sampled_from([0.01, 1.0, 300.0]))
def test_the_solver_matches_libsvm_in_every_fold(seed, cost):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(70, 4))
    members = rng.integers(70, size=60)  # With repeats, some of them under both labels.
    signs = np.where(points[members, 0] + rng.normal(size=60) > 0.3, 1.0, -1.0)
    folds = np.arange(60) % 5
    gram = pairwise.rbf_kernel(points, gamma=0.3).astype("f4")
    _, _, decisions = solve_dual(gram, members, signs, folds, cost)
    np.testing.assert_array_equal(solve_dual(gram, members, signs, folds, cost, 300)[2], decisions)
    own = gram[np.ix_(members, members)]
    for fold, ours in enumerate(decisions):
        rows = folds != fold
        twin = SVC(kernel="precomputed", C=cost, tol=1e-6).fit(own[np.ix_(rows, rows)], signs[rows])
        np.testing.assert_allclose(ours, twin.decision_function(own[:, rows]), atol=0.03)


@given(st.integers(0, 999), st.sampled_from([0.001, 1.0, 300.0]), st.sampled_from([0.1, 1, 3]))
def test_newtons_method_matches_libsvm_in_every_fold(seed, cost, size):
    rng = np.random.default_rng(seed)
    points = (size * rng.normal(size=(70, 4))).astype("f4")
    members, folds = rng.integers(70, size=60), np.arange(60) % 5
    signs = np.where(points[members, 0] / size + rng.normal(size=60) > 0.3, 1.0, -1.0)
    own = points[members].astype(float)
    coefficients, biases, decisions = solve_by_newton(points, members, signs, folds, cost)
    planes = coefficients @ own
    np.testing.assert_allclose(planes @ own.T + biases[:, None], decisions, atol=1e-3)

    def objective(plane, scores, rows):
        return plane @ plane / 2 + cost * np.maximum(0, 1 - signs * scores)[rows].sum()

    for fold, plane in enumerate(planes):
        rows = folds != fold
        twin = SVC(kernel="linear", C=cost).fit(own[rows], signs[rows])
        theirs = objective(twin.coef_[0], twin.decision_function(own), rows)
        assert 0.99 * theirs < objective(plane, decisions[fold], rows) < 1.00001 * theirs
        assert not coefficients[fold, ~rows].any()


def test_a_linear_svm_is_solved_when_smo_runs_out_of_patience(rng, monkeypatch):
    X = rng.normal(size=(300, 12))
    y = X[:, 0] + rng.normal(size=300) > 0
    monkeypatch.setattr(binary, "solve_by_newton", newton := Mock(wraps=solve_by_newton))
    ours = vocat.OneAgainstAllSVM(kernel="linear", C=200, scaling=None).fit(X, y)
    theirs = SVC(kernel="linear", C=200).fit(X, y).decision_function(X)
    assert newton.called
    assert np.corrcoef(logit(ours.predict_proba(X)[:, 1]), theirs)[0, 1] > 0.9999


def test_the_linear_solver_matches_libsvm(rng):
    points = rng.normal(size=(300, 10)).astype("f4") / 3
    signs, folds = np.sign(points[:, 0] + rng.normal(0, 0.2, 300)), np.arange(300) % 5
    decisions = solve_linear(points, np.arange(300), signs, folds, 1.0)[2]
    for fold, judged in ((2, folds == 2), (5, folds >= 0)):
        twin = SVC(kernel="linear").fit(points[folds != fold], signs[folds != fold])
        assert (
            abs(decisions[fold, judged] - twin.decision_function(points[judged])).mean() < 0.08
        )  # Its bias is penalised.


def test_the_sigmoid_maximises_platts_likelihood(rng):
    decisions = rng.normal(size=300)
    positive = rng.random(300) < expit(2 * decisions - 1)
    targets = np.where(
        positive, (positive.sum() + 1) / (positive.sum() + 2), 1 / ((~positive).sum() + 2)
    )
    best = minimize(
        lambda p: (np.logaddexp(0, odds := p[0] * decisions + p[1]) - targets * odds).sum(), [0, 0]
    ).x
    assert fit_sigmoid(decisions, positive) == pytest.approx(best, abs=1e-3)


def test_coupling_minimises_equation_4_6(rng):
    (first, second), chances = np.triu_indices(4, 1), rng.uniform(0.05, 0.95, 6)
    best = minimize(
        lambda p: (((1 - chances) * p[first] - chances * p[second]) ** 2).sum(), np.full(4, 0.25),
        constraints={"type": "eq", "fun": lambda p: p.sum() - 1}, tol=1e-12,
    )  # fmt: skip
    np.testing.assert_allclose(couple(chances[None], 4)[0], best.x, atol=1e-5)


def test_probabilities_agree_with_libsvm_within_its_own_spread(digits, require):
    require(find_spec("libsvm"), "libsvm-official")
    from benchmarks import peers

    X, y, new, _ = digits
    scaler = MinMaxScaler((-1, 1)).fit(X / X.sum(axis=1, keepdims=True))
    train, test = (
        scaler.transform(part / part.sum(axis=1, keepdims=True)) * (X.max(axis=0) > 0)
        for part in (X, new)
    )
    # libsvm draws its folds from the C library's generator, so both sides are averaged over runs.
    labels = np.eye(10, dtype=bool)[y]
    libsvm = peers.libsvm_given(train, labels, test, 2**-5)
    theirs = [libsvm(2) for _ in range(20)]
    spread = np.mean([abs(first - second).mean() for first, second in combinations(theirs, 2)])

    def gap(cost):
        models = (vocat.PairwiseSVM(C=cost, gamma=2**-5, random_state=seed) for seed in range(20))
        ours = [model.fit(X, y).predict_proba(new) for model in models]
        return abs(np.mean(ours, axis=0) - np.mean(theirs, axis=0)).mean()

    assert gap(cost=2) < spread < gap(cost=0.25)


@pytest.mark.parametrize("size", [3, 240])
def test_copies_of_an_image_never_vouch_for_each_other(rng, size):
    """Random labels teach nothing, unless a held-out image's twin is in the fit."""
    X, y = rng.random((1200, 30)).repeat(3, axis=0), rng.integers(2, size=1200).repeat(3)
    groups = np.arange(len(y)) // size
    leaky, careful = (
        vocat.PairwiseSVM(C=100).fit(X, y, g).predict_proba(X).max(axis=1).mean()
        for g in (None, groups)
    )
    assert careful < 0.75 < 0.9 < leaky


@pytest.mark.parametrize("kernel", ["rbf", "chi2", "linear"])
def test_a_grid_equals_separate_fits_and_landmarks_cost_little(digits, kernel):
    X, y, new, truth = digits
    settings = [{"C": 8}, {"C": 8, "gamma": 0.01}, {"C": 0.5}]
    for setting, scores in zip(
        settings, grid_probabilities(vocat.PairwiseSVM(kernel=kernel), settings, X, y, new)
    ):
        np.testing.assert_allclose(
            scores,
            vocat.PairwiseSVM(kernel=kernel, **setting).fit(X, y).predict_proba(new),
            atol=0.003 if setting == {"C": 8} else 1e-5,  # Only that one starts from another fit.
        )
    exact, rough = (
        vocat.PairwiseSVM(kernel=kernel, max_exact=n, n_landmarks=200).fit(X, y) for n in (500, 499)
    )
    assert len(rough.support_) == 200
    assert rough.score(new, truth) > exact.score(new, truth) - 0.03 > 0.8
