"""How well topics explain images that they were not fitted on."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import logsumexp

from vocat.evaluation.curves import Floats
from vocat.models.base import Counts, normalised
from vocat.models.topics import em
from vocat.models.topics.chain import as_tokens
from vocat.models.topics.em import Shares
from vocat.models.topics.gibbs import Tokens, own_stream
from vocat.runtime.errors import InputError, check_positive, check_whole
from vocat.runtime.kernels import kernel
from vocat.runtime.parallel import parallel_map
from vocat.runtime.seeds import uniform


def thinned(counts: Counts, share: float | Floats, seed: int = 0) -> Counts:
    """Keep each token with chance ``share``, which may differ from image to image."""
    starts, words, values = em.as_rows(counts)
    chances = np.broadcast_to(share, counts.shape[0]).clip(0, 1).repeat(np.diff(starts))
    kept = np.random.default_rng(seed).binomial(np.rint(values).astype(int), chances)
    return sparse.csr_array((kept, words.astype(np.int64), starts), shape=counts.shape)


def completion_perplexity(
    counts: Counts, phi: Shares, alpha: float, seed: int = 0, n_jobs: int | None = None
) -> float:
    """Fit theta on a random half of each image's tokens, and give the perplexity of the rest."""
    _check_widths(counts, phi)
    seen = thinned(counts, 0.5, seed)
    unseen = sparse.csr_array(counts) - seen
    if unseen.sum() <= 0:
        raise InputError("These images have too few words to measure a perplexity.")
    theta = em.fold_in(seen, phi, 100, alpha, n_jobs)
    # A stack of models predicts with their mean.
    likelihood = em.log_likelihood(unseen, normalised(theta), phi.reshape(-1, phi.shape[-1]))
    return math.exp(-likelihood / unseen.sum())


def image_evidence(
    counts: Counts,
    phi: Shares,
    alpha: float,
    n_particles: int = 100,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Floats:
    """log p(an image's tokens | phi, alpha), with theta integrated out, by a particle filter.

    It reads the tokens left to right, as in Wallach et al. (2009), and resamples its particles.
    The estimate of p is unbiased, so that of log p errs low, and less so with more particles.
    """
    _check_widths(counts, phi)
    check_whole("n_particles", n_particles)
    check_positive("alpha", alpha)
    tokens, words = as_tokens(counts), em.by_word_rows(phi, len(phi))
    images = range(counts.shape[0])
    return np.array(
        parallel_map(
            lambda i: _filter(tokens, i, words, float(alpha), n_particles, seed), images, n_jobs
        )
    )


def harmonic_mean(log_likelihoods: Floats) -> float:
    """Griffiths and Steyvers's estimate of log p(words), from samples of log p(words | topics).

    It is ruled by samples too rare ever to be drawn, so it errs high, and favours more topics.
    """
    return float(math.log(len(log_likelihoods)) - logsumexp(-np.asarray(log_likelihoods)))


def _check_widths(counts: Counts, phi: Shares) -> None:
    if counts.shape[1] != phi.shape[-1]:
        raise InputError(
            f"The counts have {counts.shape[1]} words, but the topics have {phi.shape[-1]}."
        )


@kernel
def _filter(
    tokens: Tokens, image: int, words: Shares, alpha: float, n_particles: int, seed: int
) -> float:
    stream, n_topics = own_stream(tokens, image, seed), words.shape[1]
    order: NDArray[np.uint32] = np.empty(
        tokens.first_tokens[image + 1] - tokens.first_tokens[image], np.uint32
    )
    filled = 0
    for group in range(tokens.starts[image], tokens.starts[image + 1]):
        for _ in range(tokens.sizes[group]):  # Shuffled as they are laid out.
            swap = min(int(uniform(stream) * (filled + 1)), filled)
            order[filled] = order[swap]
            order[swap], filled = tokens.words[group], filled + 1
    tallies = np.full((n_particles, n_topics), alpha, np.float32)
    weights, result = np.full(n_particles, 1 / n_particles), 0.0
    for position, word in enumerate(order):
        whole = squares = 0.0
        for particle in range(n_particles):
            chance = np.float32(0)
            for topic in range(n_topics):
                chance += tallies[particle, topic] * words[word, topic]
            weights[particle] *= chance / (position + n_topics * alpha)
            whole += weights[particle]
            left, topic = uniform(stream) * chance, 0
            while topic < n_topics - 1:
                left -= tallies[particle, topic] * words[word, topic]
                if left < 0:
                    break
                topic += 1
            tallies[particle, topic] += 1
        result += math.log(whole)
        for particle in range(n_particles):
            weights[particle] /= whole
            squares += weights[particle] ** 2
        if squares > 2 / n_particles:  # Under half of the particles still matter.
            parents, parent, reach = tallies.copy(), 0, weights[0] - uniform(stream) / n_particles
            for particle in range(n_particles):
                while reach < particle / n_particles and parent < n_particles - 1:
                    parent += 1
                    reach += weights[parent]
                for topic in range(n_topics):
                    tallies[particle, topic] = parents[parent, topic]
            weights[:] = 1 / n_particles
    return result
