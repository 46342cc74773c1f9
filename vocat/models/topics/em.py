"""EM for the mixture that every topic model here is built on: counts ~ theta @ phi.

``theta`` is (images, topics) and ``phi`` is (topics, words). With no smoothing this is pLSA, and
adding alpha and beta to the expected counts gives LDA's point estimates. Visual counts are nearly
dense, so a step is three matrix products; sparse counts take a kernel that visits only the words
present. Each step also carries on a little in the direction of the last one, which reaches a given
likelihood in a fraction of the steps.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from vocat.models.base import Counts, dense, normalised
from vocat.runtime.kernels import inline, kernel
from vocat.runtime.parallel import chunks, parallel_map, parallel_stream
from vocat.runtime.simd import WIDTH, fill, load, padded, store, total

Shares = NDArray[np.float32]
FLOOR = np.float32(1e-12)  # Keeps products clear of denormal numbers, which are very slow.
DENSE_FROM = 0.15  # The share of non-zero counts at which matrix products become faster.
_BATCH = 128  # Images that are folded in together.


def momentum(step: int, n_steps: int) -> np.float32:
    """Grows as EM slows down, and stops before the end so that the result is a plain EM step."""
    return np.float32(min(step / (step + 3), 0.9) if step < n_steps - 3 else 0)


class Expectation:
    """The E step for fixed counts, in blocks whose sizes do not depend on the threads."""

    def __init__(self, counts: Counts, n_jobs: int | None = None) -> None:
        self.n_images, self.n_words = counts.shape
        present = counts.nnz if sparse.issparse(counts) else np.count_nonzero(counts)
        self.is_dense = present >= DENSE_FROM * self.n_images * self.n_words
        work = self.n_images * self.n_words if self.is_dense else 2 * present
        n_blocks = 2 ** int(np.log2(np.clip(work / max(200_000, 50 * self.n_words), 1, 32)))
        self.rows, self.n_jobs = chunks(self.n_images, -(-self.n_images // n_blocks)), n_jobs
        self.counts = (
            np.ascontiguousarray(dense(counts), np.float32) if self.is_dense else as_rows(counts)
        )

    def width(self, n_topics: int) -> int:
        """Columns in the working arrays: the sparse kernel reads whole vectors."""
        return n_topics if self.is_dense else padded(n_topics)

    def __call__(
        self, rows: slice, theta: Shares, words: Shares, by_image: Shares, by_word: Shares
    ) -> None:
        """Set each image's expected topic counts, and add to each word's (before times phi).

        ``words`` is phi transposed. An empty ``by_word`` skips that half of the work.
        """
        if self.is_dense:
            _dense_step(self.counts[rows], theta, words, by_image, by_word)
        else:
            starts, indices, values = self.counts
            sparse_step(
                starts[rows.start : rows.stop + 1], indices, values, theta, words, by_image, by_word
            )


def as_rows(counts: Counts) -> tuple[NDArray[np.int64], NDArray[np.uint32], Shares]:
    """CSR arrays with sorted words and no zeros, the same for dense and sparse input."""
    rows = sparse.csr_array(counts, dtype=np.float32, copy=True)
    rows.check_format(full_check=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    return rows.indptr.astype(np.int64), rows.indices.astype(np.uint32), rows.data


def fit_topics(
    counts: Counts,
    n_topics: int,
    n_steps: int,
    rng: np.random.Generator,
    *,
    alpha: float = 0,
    beta: float = 0,
    allowed: NDArray[np.bool_] | None = None,
    trace: list[float] | None = None,
    n_jobs: int | None = None,
) -> tuple[Shares, Shares]:
    """theta and phi from a random start. ``allowed`` says which topics each image may use."""
    expect = Expectation(counts, n_jobs)
    width = expect.width(n_topics)
    usable = np.zeros((expect.n_images, width), np.float32)
    usable[:, :n_topics] = 1 if allowed is None else allowed
    theta = normalised(usable * (rng.random(usable.shape, np.float32) + 0.5))
    words = np.zeros((expect.n_words, width), np.float32)
    words[:, :n_topics] = normalised(rng.uniform(0.5, 1.5, (expect.n_words, n_topics)), axis=0)
    theta_ahead, words_ahead = theta.copy(), words.copy()
    present = None if trace is None else sparse.csr_array(counts)
    for step in range(n_steps):
        push = momentum(step, n_steps)

        def update(rows: slice, push: np.float32 = push) -> Shares:
            by_image, by_word = np.empty_like(theta[rows]), np.zeros_like(words)
            expect(rows, theta_ahead[rows], words_ahead, by_image, by_word)
            _update_images(
                by_image, usable[rows], np.float32(alpha), push, theta[rows], theta_ahead[rows]
            )
            return by_word

        by_word = sum(parallel_stream(update, expect.rows, n_jobs))
        _update_words(by_word, n_topics, np.float32(beta), push, words, words_ahead)
        if trace is not None:
            trace.append(log_likelihood(present, theta[:, :n_topics], words.T[:n_topics]))
    return np.ascontiguousarray(theta[:, :n_topics]), np.ascontiguousarray(words.T[:n_topics])


def fold_in(
    counts: Counts, phi: Shares, n_steps: int, alpha: float = 0, n_jobs: int | None = None
) -> Shares:
    """theta for new images with phi frozen. An image with no words gets equal shares.

    A stack of several models' phi gives their thetas side by side.
    """
    expect, n_topics = Expectation(counts, n_jobs), phi.shape[-2]
    models = [by_word_rows(one, expect.width(n_topics)) for one in phi.reshape(-1, *phi.shape[-2:])]

    def infer(rows: slice) -> Shares:
        usable = np.zeros((rows.stop - rows.start, expect.width(n_topics)), np.float32)
        usable[:, :n_topics] = 1
        thetas = []
        for words in models:
            theta, ahead, by_image = normalised(usable), normalised(usable), np.empty_like(usable)
            for step in range(n_steps):
                expect(rows, ahead, words, by_image, words[:0])
                _update_images(
                    by_image, usable, np.float32(alpha), momentum(step, n_steps), theta, ahead
                )
            thetas.append(theta[:, :n_topics])
        return np.hstack(thetas)

    return np.vstack(parallel_map(infer, chunks(expect.n_images, _BATCH), n_jobs))


def by_word_rows(phi: NDArray[Any], width: int) -> Shares:
    """phi transposed, with zero columns up to ``width``."""
    words = np.zeros((phi.shape[1], width), np.float32)
    words[:, : len(phi)] = np.maximum(phi.T, FLOOR)
    return words


def log_likelihood(counts: Counts, theta: NDArray[Any], phi: NDArray[Any]) -> float:
    """The sum over tokens of log p(word | image)."""
    theta, words = (np.ascontiguousarray(part, np.float32) for part in (theta, phi.T))
    return float(_log_likelihood(*as_rows(counts), theta, words))


@kernel
def _log_likelihood(
    starts: NDArray[np.int64],
    indices: NDArray[np.uint32],
    values: Shares,
    theta: Shares,
    words: Shares,
) -> float:
    result = 0.0
    for image in range(len(theta)):
        for entry in range(starts[image], starts[image + 1]):
            chance, word = np.float32(0), indices[entry]
            for topic in range(theta.shape[1]):
                chance += theta[image, topic] * words[word, topic]
            result += values[entry] * math.log(max(np.float64(chance), 1e-30))
    return result


@kernel
def _dense_step(
    counts: Shares, theta: Shares, words: Shares, by_image: Shares, by_word: Shares
) -> None:
    ratios = theta @ words.T
    for image in range(len(theta)):
        for word in range(len(words)):
            ratios[image, word] = counts[image, word] / (ratios[image, word] + FLOOR)
    np.multiply(theta, ratios @ words, by_image)
    if len(by_word):
        by_word += ratios.T @ theta


@kernel
def sparse_step(
    starts: NDArray[np.int64],
    indices: NDArray[np.uint32],
    values: Shares,
    theta: Shares,
    words: Shares,
    by_image: Shares,
    by_word: Shares,
) -> None:
    ratios = np.empty(len(words), np.float32)
    for image in range(len(theta)):
        first, size = np.uint64(starts[image]), np.uint64(starts[image + 1] - starts[image])
        for i in range(size):
            word, chance = indices[first + i], fill(0)
            for block in range(0, theta.shape[1], WIDTH):
                chance += load(theta, (image, block)) * load(words, (word, block))
            ratios[i] = values[first + i] / (total(chance) + FLOOR)
        for block in range(0, theta.shape[1], WIDTH):
            shares, sums = load(theta, (image, block)), fill(0)
            for i in range(size):
                place = (indices[first + i], block)
                sums += ratios[i] * load(words, place)
                if len(by_word):
                    store(by_word, place, load(by_word, place) + ratios[i] * shares)
            store(by_image, (image, block), sums * shares)


@inline
def _ahead(new: np.float32, old: np.float32, push: np.float32) -> np.float32:
    """Carry on past ``new``. A falling share shrinks by a factor instead, so it stays positive."""
    rising = new + push * (new - old)
    falling = new * new / (new + push * (old - new) + np.float32(1e-30))
    return rising if new >= old else max(falling, FLOOR)


# In NumPy, this update makes a fit take up to 60% longer, and the next one up to 50%.
@kernel
def _update_images(
    by_image: Shares,
    usable: Shares,
    alpha: np.float32,
    push: np.float32,
    theta: Shares,
    ahead: Shares,
) -> None:
    for image in range(len(theta)):
        whole = np.float32(0)
        for topic in range(theta.shape[1]):
            by_image[image, topic] = (by_image[image, topic] + alpha + FLOOR) * usable[image, topic]
            whole += by_image[image, topic]
        for topic in range(theta.shape[1]):
            new = max(by_image[image, topic] / whole, FLOOR) * usable[image, topic]
            ahead[image, topic], theta[image, topic] = _ahead(new, theta[image, topic], push), new


@kernel
def _update_words(
    by_word: Shares, n_topics: int, beta: np.float32, push: np.float32, words: Shares, ahead: Shares
) -> None:
    totals = np.zeros(n_topics)
    for word in range(len(words)):
        for topic in range(n_topics):
            by_word[word, topic] = by_word[word, topic] * ahead[word, topic] + beta + FLOOR
            totals[topic] += by_word[word, topic]
    for word in range(len(words)):
        for topic in range(n_topics):
            new = max(by_word[word, topic] / np.float32(totals[topic]), FLOOR)
            ahead[word, topic], words[word, topic] = _ahead(new, words[word, topic], push), new
