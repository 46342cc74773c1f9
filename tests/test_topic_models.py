import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linear_sum_assignment, minimize
from scipy.special import softmax

import vocat
from vocat.data.drawn.bars import bar_topics, bars_found, draw_bars
from vocat.models.base import emit, normalised
from vocat.models.topics import em
from vocat.models.topics.base import discretise
from vocat.models.topics.gaussian import even_sample

PSI = 0.9 * np.eye(3)[np.arange(10) % 3] + 0.1 / 3


def labels_from(shares, rng):
    return rng.multinomial(1, normalised(shares @ PSI[: shares.shape[1]])).argmax(axis=1)


def matched(found, true):
    return linear_sum_assignment(abs(true[:, None] - found).sum(axis=2))[1]


@pytest.mark.parametrize("density", [0.05, 0.9])
def test_an_expectation_step_matches_its_formula(rng, density):
    counts = (rng.poisson(4, (150, 601)) * (rng.random((150, 601)) < density)).astype("f4")
    expect = em.Expectation(sparse.csr_array(counts))
    theta = rng.dirichlet(np.ones(19), 150)
    phi = rng.dirichlet(np.ones(601), 19)
    assert expect.is_dense == (density > 0.5)
    wide, words = em.by_word_rows(theta.T, expect.width(19)), em.by_word_rows(phi, expect.width(19))
    by_image, by_word = np.empty_like(wide), np.zeros_like(words)
    expect(slice(0, 150), wide, words, by_image, by_word)
    shared = counts[:, None] * normalised(theta[..., None] * phi, axis=1)
    np.testing.assert_allclose(by_image[:, :19], shared.sum(axis=2), rtol=1e-4)
    np.testing.assert_allclose((by_word * words)[:, :19], shared.sum(axis=0).T, rtol=1e-4)
    assert em.log_likelihood(counts, theta, phi) == pytest.approx(
        (counts * np.log(theta @ phi)).sum(), rel=1e-5
    )


def test_fold_in_solves_equation_3(rng):
    phi, counts = rng.dirichlet(np.ones(30), 4).astype("f4"), rng.poisson(5, (1, 30))
    best = minimize(lambda t: -counts[0] @ np.log(softmax(t) @ phi), np.zeros(4)).x
    np.testing.assert_allclose(em.fold_in(counts, phi, 100)[0], softmax(best), atol=2e-3)


@pytest.mark.parametrize(
    "model",
    [
        vocat.GMLDA(),
        vocat.GMLDA(method="em", n_iter=100),
        vocat.GMLDA(joint=True),
        vocat.CorrLDA(),
        vocat.GMLDA(method="collapsed", init="random", n_iter=200),
        vocat.GMLDA(init="random", n_iter=300),
    ],
    ids=repr,
)
def test_caption_models_recover_their_own_story(rng, model):
    counts, theta = draw_bars(3000, 60)
    if isinstance(model, vocat.CorrLDA):  # Its labels follow the tokens' own topics.
        by_topic = rng.multinomial(60, theta)
        counts, theta = rng.multinomial(by_topic, bar_topics()).sum(axis=1), by_topic / 60
    model.set_params(n_topics=10, alpha=0.3, random_state=1).fit(counts, labels_from(theta, rng))
    order = matched(model.components_, bar_topics())
    assert abs(model.components_[order] - bar_topics()).sum(axis=1).max() < 0.15
    assert abs(model.label_topics_[order] - PSI).mean() < 0.06
    shares = model.transform(counts[:200])
    assert abs(shares[:, order] - theta[:200]).mean() < 0.04
    np.testing.assert_allclose(model.predict_proba(counts[:200]), shares @ model.label_topics_)
    assert model.perplexity(draw_bars(200, 60, seed=1)[0]) < 21


def test_priors_are_learned_from_a_wrong_start():
    counts, _ = draw_bars(1000)
    model = vocat.GMLDA(n_topics=10, alpha=1.0, learn_priors=True, n_iter=150).fit(
        counts, np.arange(1000) % 2
    )
    assert model.alpha_ == pytest.approx(0.3, rel=0.15)
    assert model.caption_beta_ > 1 > model.beta_  # The labels are noise, and the bars are sparse.


def test_labels_shape_topics_only_in_the_joint_model(rng):
    counts, theta = draw_bars(100)
    y = labels_from(theta, rng)
    for joint in (False, True):
        one, other = (
            vocat.GMLDA(n_topics=10, joint=joint).fit(counts, labels).components_
            for labels in (y, y[::-1])
        )
        assert (one == other).all() != joint


def test_the_trace_climbs_from_a_random_start_and_under_em():
    counts, y = draw_bars(200)[0], np.arange(200) % 2
    for options in ({"init": "random"}, {"method": "em"}):
        trace = (
            vocat.GMLDA(n_topics=10, alpha=0.3, n_iter=60, **options).fit(counts, y).log_likelihood_
        )
        assert len(trace) == 60 and trace[0] < trace[10] < trace[-1]


def test_plsa_and_the_ensemble_recover_the_bars():
    counts, y = draw_bars(1600, alpha=0.1)[0], np.arange(1600) % 4
    assert bars_found(vocat.PLSA(n_topics=10, n_iter=150).fit(counts).components_) == 10
    ensemble = vocat.RandomizedPLSA(
        n_topics=10, n_models=3, classes_per_model=2, base="lda", n_iter=150
    ).fit(counts, y)
    found = [bars_found(phi) for phi in ensemble.models_phi]
    assert max(found) == 10 and min(found) >= 6  # EM may stop at a local optimum.


@pytest.mark.parametrize("several", [False, True])
def test_the_ensemble_keeps_fitted_shares_for_its_own_images_only(rng, several):
    counts = draw_bars(120)[0]
    labels = np.eye(6, dtype=bool)[np.arange(120) % 6] | (several & (rng.random((120, 6)) < 0.1))
    model = vocat.RandomizedPLSA(n_topics=4, n_models=5, classes_per_model=2, n_inference_iter=3)
    fitted = model.fit_transform(counts, labels if several else labels.argmax(axis=1)).reshape(
        120, 5, 4
    )
    folded = model.transform(counts).reshape(120, 5, 4)
    np.testing.assert_allclose(fitted.sum(axis=2), 1, atol=1e-5)
    np.testing.assert_array_equal(
        abs(fitted - folded).max(axis=2) > 1e-4, labels[:, model.model_classes_].any(axis=2)
    )


def test_gaussian_topics_are_recovered(rng):
    means, theta = np.array([[-3.0, 0], [0, 3], [3, 0]]), rng.dirichlet(np.full(3, 0.3), 1200)
    images = [rng.normal(means[rng.choice(3, 40, p=shares)], [1, 0.6]) for shares in theta]
    model = vocat.GaussianGMLDA(n_topics=3, alpha=0.3).fit(images, labels_from(theta, rng))
    order = matched(model.means_, means)
    np.testing.assert_allclose(model.means_[order], means, atol=0.05)
    np.testing.assert_allclose(model.variances_, [[1, 0.36]] * 3, atol=0.05)
    assert abs(model.label_topics_[order] - PSI[:3]).max() < 0.08
    shares = model.transform([*images[:100], np.empty((0, 2))])
    assert abs(shares[:100, order] - theta[:100]).mean() < 0.05 and shares[-1] == pytest.approx(
        1 / 3
    )


def test_supervised_topics_go_to_the_classes_that_own_them(rng):
    labels = rng.random((600, 4)) < 0.35
    theta = normalised(
        rng.gamma(2, size=(600, 10)) * np.c_[labels, rng.random((600, 6)) < 0.4] + 1e-9
    )
    counts = rng.multinomial(300, theta @ bar_topics())
    model = vocat.SupervisedLDA(
        topics_per_class=1, n_shared=6, n_restarts=2, damping=1, n_iter=150
    ).fit(counts[:450], labels[:450])
    assert model.topic_classes_[:5].tolist() == [0, 1, 2, 3, -1]
    assert abs(model.components_[:4] - bar_topics()[:4]).sum(axis=1).max() < 0.25
    assert model.score(counts[450:], labels[450:]) > 0.9


def test_unlabelled_rows_teach_topics_but_not_labels(rng):
    counts, theta = draw_bars(1000)
    y = np.eye(3)[labels_from(theta, rng)]
    y[15:] = np.nan
    alone, helped = (vocat.GMLDA(n_topics=10, alpha=0.3).fit(counts[:n], y[:n]) for n in (15, 1000))
    assert bars_found(alone.components_) < bars_found(helped.components_) == 10
    assert helped.label_topics_.shape == (10, 3)


def test_equation_5_1():
    assert discretise(np.array([[0.1, 0.3, 0], [0.25, 0.7, 0.1001]])).tolist() == [
        [1, 3, 0],
        [3, 7, 2],
    ]
    counts, y = draw_bars(50)[0], np.arange(50) % 2
    whole, fractions = (vocat.GMLDA(n_topics=4).fit(X, y) for X in (counts, counts / 100))
    np.testing.assert_array_equal(
        whole.predict_proba(counts), fractions.predict_proba(counts / 100)
    )
    with pytest.raises(vocat.InputError, match="fractions"):
        whole.predict(counts / 100)
    with pytest.raises(vocat.InputError, match="far larger"):
        fractions.predict(1000 * counts)
    with pytest.raises(vocat.InputError, match="limited"):
        vocat.GMLDA().fit(counts * 10**6, y)


def test_tiny_fractions_do_not_multiply_the_tokens():
    counts = draw_bars(50)[0]
    one_stray = counts / 100
    one_stray[tuple(np.argwhere(counts == 0)[0])] = 1e-7
    assert discretise(one_stray).sum() == counts.sum() + 1
    assert discretise(counts / 100 + 1e-12).sum() < 50 * 10_100
    assert discretise(np.array([[1, 1.5]])).tolist() == [[1, 2]]


def test_emission_and_tables():
    scores = np.array([[0.5, 0.2, 0.3]])
    assert (
        emit(scores, threshold=0.3).tolist()
        == emit(scores, top=2).tolist()
        == [[True, False, True]]
    )
    counts = draw_bars(300, alpha=0.1)[0]
    model = vocat.PLSA(n_topics=10, n_iter=150).fit(counts)
    assert {frozenset(row) for row in model.top_words(5).to_numpy()} == {
        frozenset(np.flatnonzero(bar)) for bar in bar_topics()
    }
    assert model.phi_table().shape == (10, 25) and model.theta_table(counts[:2], ["a", "b"]).loc[
        "b"
    ].sum() == pytest.approx(1)


@given(st.lists(st.integers(0, 30), min_size=1, max_size=9), st.integers(1, 50))
def test_an_even_sample_is_every_nth_descriptor(sizes, most):
    pooled = np.arange(sum(sizes))[:, None]
    sample = even_sample(np.split(pooled, np.cumsum(sizes)[:-1]), most)
    assert sample.tolist() == pooled[:: 1 + len(pooled) // most].tolist()


@pytest.mark.parametrize("kind", [vocat.GMLDA, vocat.CorrLDA])
def test_stages_are_moments_of_one_chain(rng, kind):
    counts, labels = rng.poisson(3, (40, 30)), np.arange(40) % 3
    model = kind(n_topics=4, init="random")
    early, late = model.fit_stages(counts, labels, [5, 12])
    alone = kind(n_topics=4, init="random", n_iter=5).fit(counts, labels)
    np.testing.assert_array_equal(early.predict_proba(counts), alone.predict_proba(counts))
    np.testing.assert_array_equal(late.log_likelihood_[:5], early.log_likelihood_)
    assert (early.n_iter, late.n_iter, len(late.log_likelihood_)) == (5, 12, 12)
    assert not np.array_equal(early.components_, late.components_)
    assert not hasattr(model, "components_")


def test_stages_take_the_current_parameters_and_keep_them(rng):
    counts, labels = rng.poisson(3, (40, 30)), np.arange(40) % 3
    model = vocat.GMLDA(n_topics=4).fit(counts, labels).set_params(n_topics=6)
    (stage,) = model.fit_stages(counts, labels, [5])
    before = stage.transform(counts)
    assert before.shape == (40, 6)
    np.testing.assert_array_equal(stage.set_params(n_inference_iter=2).transform(counts), before)


@pytest.mark.parametrize(
    ("method", "lengths"),
    [("em", [5]), ("blocked", []), ("blocked", [9, 5]), ("blocked", [5, 5]), ("blocked", [0, 5])],
)
def test_stages_need_a_sampler_and_lengths_that_rise(method, lengths):
    with pytest.raises(ValueError, match="length"):
        vocat.GMLDA(method=method).fit_stages(np.ones((4, 3)), [0, 1, 0, 1], lengths)
