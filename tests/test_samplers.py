"""Each Gibbs sampler against the exact distribution of a corpus small enough to enumerate."""

from collections import Counter
from itertools import product
from math import exp, lgamma

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit

from vocat.models.topics import blocked
from vocat.models.topics.captions import AnchoredCaptions, Captions
from vocat.models.topics.chain import Chain, infer_counts, likelier_prior, log_evidence
from vocat.models.topics.heldout import harmonic_mean, image_evidence
from vocat.runtime.seeds import new_streams, uniform

ALPHA, BETA, LABEL_BETA, SWEEPS = 0.6, 0.4, 0.3, 30_000
COUNTS, PRESENT = np.array([[2, 1], [0, 2]]), np.array([[True, False], [False, True]])


def tally(rows, columns, shape):
    table = np.zeros(shape, int)
    np.add.at(table, (list(rows), list(columns)), 1)
    return table


def polya(table, prior):
    """The chance of one sequence for each row of counts, under a symmetric Dirichlet."""
    whole = prior * table.shape[1]
    return exp(
        sum(
            lgamma(whole)
            - lgamma(sum(row) + whole)
            + sum(lgamma(n + prior) - lgamma(prior) for n in row)
            for row in table
        )
    )


def tallies(counts, topics, n_topics):
    images, words = np.argwhere(counts).repeat(counts[counts > 0], axis=0).T
    return tally(images, topics, (len(counts), n_topics)), tally(
        topics, words, (n_topics, counts.shape[1])
    )


def assert_samples(step, weights, summary=lambda state: state):
    """The total variation from the exact distribution is what independent draws would leave."""
    exact, whole = Counter(), sum(weights.values())
    for state, weight in weights.items():
        exact[summary(state)] += weight / whole
    seen = Counter(summary(step()) for _ in range(SWEEPS))
    assert all(exact[state] > 0 for state in seen)
    distance = sum(abs(seen[state] / SWEEPS - chance) for state, chance in exact.items()) / 2
    assert distance < 2.2 * sum((chance / SWEEPS) ** 0.5 for chance in exact.values()) * 0.4


@pytest.mark.parametrize("method", ["collapsed_sweep", "blocked_sweep"])
@pytest.mark.parametrize(
    "counts, n_topics",
    [(COUNTS, 2), (np.array([[3, 0], [0, 0], [1, 0]]), 3), (np.array([[2, 0]]), 18)],
)
def test_visual_topics(rng, method, counts, n_topics):
    chain, weights = Chain(counts, n_topics, ALPHA, BETA, rng), {}
    for topics in product(range(n_topics), repeat=counts.sum()):
        by_image, by_word = tallies(counts, topics, n_topics)
        weights[topics] = polya(by_image, ALPHA) * polya(by_word, BETA)

    def step():
        getattr(chain, method)()
        return tuple(chain.topics.tolist())

    assert_samples(
        step, weights, (lambda z: z) if n_topics < 18 else (lambda z: (z[0], z[0] == z[1]))
    )


def test_caption_topics_with_the_visual_ones_held_fixed(rng):
    present = np.array([[True, True], [False, True]])
    chain = Chain(COUNTS, 3, ALPHA, BETA, rng)
    captions, (images, labels) = Captions(chain, present, LABEL_BETA), np.nonzero(present)
    weights = {
        topics: polya(tally(topics, labels, (3, 2)), LABEL_BETA)
        * (chain.image_counts[images, topics] + ALPHA).prod()
        for topics in product(range(3), repeat=3)
    }

    def step():
        captions.sweep(ALPHA)
        return tuple(captions.topics.tolist())

    assert_samples(step, weights)
    assert (chain.priors[:, :3] == np.float32(ALPHA)).all()


@pytest.mark.parametrize(
    "model, method",
    [("joint", "collapsed_sweep"), ("joint", "blocked_sweep"), ("corr", "blocked_sweep")],
)
def test_models_whose_labels_shape_the_topics(rng, model, method):
    chain, weights = Chain(COUNTS, 2, ALPHA, BETA, rng), {}
    captions = (
        AnchoredCaptions(chain, PRESENT, LABEL_BETA)
        if model == "corr"
        else Captions(chain, PRESENT, LABEL_BETA, joint=True)
    )
    for topics, label_topics in product(product(range(2), repeat=5), product(range(2), repeat=2)):
        by_image, by_word = tallies(COUNTS, topics, 2)
        if model == "joint":
            of_images = polya(by_image + tally((0, 1), label_topics, (2, 2)), ALPHA)
        else:
            of_images = polya(by_image, ALPHA) * by_image[(0, 1), label_topics].prod()
        weights[topics, label_topics] = (
            of_images
            * polya(by_word, BETA)
            * polya(tally(label_topics, (0, 1), (2, 2)), LABEL_BETA)
        )

    def step():
        getattr(chain, method)()
        captions.sweep(ALPHA, 2)
        return tuple(chain.topics.tolist()), tuple(captions.topics.tolist())

    # Swapping the two topics changes no probability, and the chain does it only slowly.
    assert_samples(
        step, weights, lambda state: tuple(topic ^ state[0][0] for topic in (*state[0], *state[1]))
    )


def test_inference_and_evidence_with_frozen_topics():
    phi = np.array([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]], "f4")
    counts = np.array([[3, 1, 2]])
    words = [0, 0, 0, 1, 2, 2]
    states = np.array(list(product(range(2), repeat=6)))
    weights = np.array(
        [polya(np.bincount(z, minlength=2)[None], ALPHA) * phi[z, words].prod() for z in states]
    )
    expected = weights @ states.sum(axis=1) / weights.sum()
    assert infer_counts(counts, phi, ALPHA, 200_000, 0, None)[0] == pytest.approx(
        [6 - expected, expected], abs=0.03
    )
    assert image_evidence(counts, phi, ALPHA, 50_000)[0] == pytest.approx(
        np.log(weights.sum()), abs=0.02
    )


def test_the_particle_filter_survives_resampling():
    """Over hundreds of tokens, against numerical integration of two topics' theta."""
    phi = np.array([[0.8, 0.2], [0.3, 0.7]], "f4")
    counts = np.array([[260, 140]])
    grid = np.linspace(0, 1, 20_001)
    exact = np.log(((np.c_[grid, 1 - grid] @ phi) ** counts).prod(axis=1).mean())
    assert image_evidence(counts, phi, 1.0, 3000)[0] == pytest.approx(exact, abs=0.15)


@given(st.integers(0, 99), st.integers(1, 40))
def test_tallies_always_describe_the_topics(seed, n_topics):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(rng.gamma(0.3, 20, (6, 5)))
    chain = Chain(counts, n_topics, 0.01, 0.01, rng)
    for sweep in (chain.blocked_sweep, chain.collapsed_sweep) * 2:
        sweep()
        by_image, by_word = tallies(counts, chain.topics, n_topics)
        assert (chain.image_counts == by_image).all() and (chain.word_counts == by_word).all()


@njit
def uniforms(stream, count):
    return np.array([uniform(stream) for _ in range(count)])


@given(st.integers(0, 1000), st.sampled_from([1, 2, 16, 17, 40]), st.sampled_from([0.02, 1, 30]))
def test_batches_draw_what_one_token_after_another_would(seed, n_topics, mean):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(mean, (4, 37)) * np.array([[1], [0], [1], [1]])
    theta, phi = rng.dirichlet(np.ones(n_topics), 4), rng.dirichlet(np.ones(37), n_topics)
    chain = Chain(counts, n_topics, 1.0, 0.1, np.random.default_rng(seed), (theta, phi))

    images, words = np.argwhere(counts).repeat(counts[counts > 0], axis=0).T
    sums = (theta[images] * phi.T[words]).cumsum(axis=1)
    stream = new_streams(np.random.default_rng(seed), 2)[1]
    gaps = sums / sums[:, -1:] - uniforms(stream, len(images))[:, None]
    clear = (abs(gaps) > 1e-5).all(axis=1)  # Rounding may settle the others either way.
    np.testing.assert_array_equal(chain.topics[clear], (gaps < 0).sum(axis=1)[clear])


def test_inference_adds_up_on_an_image_too_large_to_keep_its_words(rng):
    phi = (np.eye(3000) + 1e-15).astype(np.float32)  # Each word has one possible topic.
    counts = rng.integers(1, 20, (1, 3000))
    assert len(phi) * counts.size / 16 > blocked._MOST_KEPT
    np.testing.assert_allclose(infer_counts(counts, phi, 0.1, 2, 0, 1), counts, atol=1e-9)


def test_closed_forms(rng):
    table = np.array([[300, 2, 0], [1, 0, 4]])
    assert log_evidence(table, 0.2) == pytest.approx(np.log(polya(table, 0.2)))
    assert harmonic_mean(np.log([1, 2, 4])) == pytest.approx(np.log(12 / 7))
    rows, prior = rng.multinomial(50, rng.dirichlet(np.full(8, 0.4), 2000)), 3.0
    for _ in range(30):
        prior = likelier_prior(rows, prior)
    assert prior == pytest.approx(0.4, rel=0.05)
