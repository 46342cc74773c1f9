"""The state of a Gibbs chain over visual words, and inference for new images."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
lazy from scipy.special import digamma, gammaln

from vocat.evaluation.curves import Floats
from vocat.models.base import Counts, normalised
from vocat.models.topics import blocked, em, gibbs
from vocat.models.topics.blocked import LEAST_DRAW
from vocat.models.topics.em import Shares
from vocat.models.topics.gibbs import Tallies, Tokens
from vocat.runtime.errors import InputError
from vocat.runtime.parallel import chunks, parallel_map, parallel_stream
from vocat.runtime.seeds import new_streams
from vocat.runtime.simd import padded

MAX_TOKENS = 2_000_000_000
MAX_COUNT = 2**24  # float32 holds whole numbers exactly up to here.
_START_STEPS = 25


def as_tokens(counts: Counts) -> Tokens:
    starts, words, values = em.as_rows(counts)
    if values.sum(dtype=float) > MAX_TOKENS or values.max(initial=0) > MAX_COUNT:
        raise InputError(
            f"Gibbs sampling is limited to {MAX_TOKENS:,} tokens, and {MAX_COUNT:,} of one word in "
            'one image. Scale the counts down, or use method="em".'
        )
    sizes = values.astype(np.uint32)
    return Tokens(
        starts, words, sizes, np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])[starts]
    )


class Chain:
    """A topic for every token, and their tallies.

    ``by_image`` is the thesis's s_k^(d) and ``by_word`` its s_k^(v). ``priors`` holds alpha for
    each image and topic; a model in which labels shape the topics adds their counts to it.
    """

    def __init__(
        self,
        counts: Counts,
        n_topics: int,
        alpha: float,
        beta: float,
        rng: np.random.Generator,
        start: tuple[Shares, Shares] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        """Topics start at random, or are drawn given the theta and phi in ``start``."""
        self.tokens = as_tokens(counts)
        self.n_topics = n_topics
        self.beta = beta
        self.rng = rng
        self.n_jobs = n_jobs
        (n_images, n_words), width = counts.shape, padded(n_topics)
        self.topics = np.empty(self.tokens.first_tokens[-1], np.uint16)
        self.by_image = np.zeros((n_images, width), np.int32)
        self.by_word = np.zeros((n_words, width), np.int32)
        self.priors = np.zeros((n_images, width), np.float32)
        self.priors[:, :n_topics] = alpha
        # Each block has its own tally of words, so it must hold enough tokens to be worth that.
        worth = len(self.topics) / max(400_000, 4 * self.by_word.size)
        self.blocks = chunks(n_images, -(-n_images // 2 ** int(np.log2(np.clip(worth, 1, 64)))))
        self.batches = [blocked.as_batches(self.tokens, rows) for rows in self.blocks]
        self.stream, *self.block_streams = new_streams(rng, 1 + len(self.blocks))
        theta, phi = start or (np.ones((n_images, n_topics)), np.ones((n_topics, n_words)))
        self._draw_tokens(
            em.by_word_rows(theta.T, width), em.by_word_rows(phi, width), redraw=False
        )

    def blocked_sweep(self) -> None:
        """Draw phi and theta given the topics, then every topic given those."""
        draws = self.rng.standard_gamma(self.word_counts + self.beta)
        words = np.zeros(self.by_word.shape, np.float32)
        words[:, : self.n_topics] = np.maximum(normalised(draws + LEAST_DRAW), LEAST_DRAW).T
        self._draw_tokens(self.priors, words, redraw=True)

    def collapsed_sweep(self) -> None:
        """Draw each token's topic given all the others (equation 5.13)."""
        gibbs.collapsed_sweep(
            self.tokens, self.priors, float(self.beta), self.n_topics, self.stream, self.topics,
            self.by_image, self.by_word,
        )  # fmt: skip

    @property
    def image_counts(self) -> Tallies:
        return self.by_image[:, : self.n_topics]

    @property
    def word_counts(self) -> Tallies:
        """(topics, words)."""
        return self.by_word.T[: self.n_topics]

    def token_words(self, tokens: NDArray[np.int64]) -> NDArray[np.uint32]:
        return self.tokens.words[np.searchsorted(self._group_ends, tokens, side="right")]

    @cached_property
    def _group_ends(self) -> NDArray[np.int64]:
        return np.cumsum(self.tokens.sizes, dtype=np.int64)

    def _draw_tokens(self, theta: Shares, words: Shares, *, redraw: bool) -> None:
        def draw(block: int) -> Tallies:
            rows, by_word = self.blocks[block], np.zeros_like(self.by_word)
            blocked.draw_given(
                self.batches[block], self.tokens.first_tokens[rows.start :], theta[rows], words,
                self.n_topics, redraw, self.block_streams[block], self.topics, self.by_image[rows],
                by_word,
            )  # fmt: skip
            return by_word

        self.by_word[:] = sum(parallel_stream(draw, range(len(self.blocks)), self.n_jobs))


def infer_counts(
    counts: Counts, phi: Shares, alpha: float, n_sweeps: int, seed: int, n_jobs: int | None
) -> Floats:
    """The mean topic counts of new images, by blocked Gibbs sampling with phi frozen."""
    tokens, n_topics = as_tokens(counts), len(phi)
    words, values = em.by_word_rows(phi, padded(n_topics)), tokens.sizes.astype(np.float32)
    smoothing = np.float32(alpha) * (words[0] > 0)

    def infer(rows: slice) -> Floats:
        # The sparse kernel's rounding is the same in any batch. A chain would magnify BLAS's.
        theta = np.tile(smoothing, (rows.stop - rows.start, 1))
        expected, starts = np.empty_like(theta), tokens.starts[rows.start : rows.stop + 1]
        for _ in range(_START_STEPS):
            em.sparse_step(starts, tokens.words, values, theta, words, expected, words[:0])
            theta = expected + smoothing
        batches, start = blocked.as_batches(tokens, rows), normalised(theta)
        return blocked.infer(
            tokens, rows.start, batches, start, words, n_topics, float(alpha), n_sweeps, seed
        )

    return np.vstack(
        parallel_map(infer, chunks(counts.shape[0], 32), n_jobs, progress="Inferring topics")
    )


def log_evidence(tallies: NDArray[np.integer], prior: float) -> float:
    """The log chance of sequences with these rows of counts, under a symmetric Dirichlet.

    On word tallies this is equation 5.8, and on image tallies equation 5.10.
    """
    counts, times = np.unique(tallies, return_counts=True)
    lengths, whole = tallies.sum(axis=1), prior * tallies.shape[1]
    by_cell = times @ (gammaln(counts + prior) - gammaln(prior))
    return float(by_cell - (gammaln(lengths + whole) - gammaln(whole)).sum())


def likelier_prior(tallies: NDArray[np.number], prior: float) -> float:
    """A few of Minka's fixed-point steps towards the likeliest symmetric prior for the rows."""
    counts, times = np.unique(tallies, return_counts=True)
    lengths, width = tallies.sum(axis=1), tallies.shape[1]
    for _ in range(5 if lengths.any() else 0):
        gain = times @ (digamma(counts + prior) - digamma(prior))
        cost = width * (digamma(lengths + width * prior) - digamma(width * prior)).sum()
        prior = float(np.clip(prior * gain / cost, 1e-3, 1e3))
    return prior
