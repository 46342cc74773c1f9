"""The collapsed Gibbs sampler for visual words.

Tokens are grouped by (image, word). All the tokens of a group share one set of topic weights, so
the cumulative sum over topics is built once a group, and a draw is a short search in it.
Arrays with a column for each topic are padded to whole vectors; padding has zero weight.

With plain loops, a collapsed fit takes 2.5 times as long.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vocat.models.topics.em import Shares
from vocat.runtime.kernels import inline, kernel
from vocat.runtime.seeds import Stream, scramble, uniform_pair
from vocat.runtime.simd import (
    WIDTH,
    add_counts,
    bits_below,
    count_bits,
    fill,
    last,
    load,
    running_total,
    store,
    total,
)

Tallies = NDArray[np.int32]
Topics = NDArray[np.uint16]


class Tokens(NamedTuple):
    """Image i has groups ``starts[i]:starts[i + 1]``, each of ``sizes[g]`` tokens of one word."""

    starts: NDArray[np.int64]
    words: NDArray[np.uint32]
    sizes: NDArray[np.uint32]
    first_tokens: NDArray[np.int64]


@inline
def _search(cumulative: Shares, ends: Shares, target: np.float32, n_topics: int) -> np.uint64:
    """Think of the topics in rows of ``WIDTH``. Find the column first, and then the row.

    ``cumulative`` sums down each column, and ``ends`` sums across their totals, after a zero.
    """
    column = min(count_bits(bits_below(load(ends, 1), target)), np.uint64(WIDTH - 1))
    topic, rest = column, target - ends[column]
    for block in range(0, len(cumulative) - WIDTH, WIDTH):
        topic += np.uint64(WIDTH * (cumulative[np.uint64(block) + column] < rest))
    return min(topic, np.uint64(n_topics - 1))  # Rounding may leave the padding a hair short.


@inline
def own_stream(tokens: Tokens, image: int, seed: int) -> Stream:
    """A stream that depends on an image's counts, and not on its place in the batch."""
    stream = np.full(1, seed, np.uint64)
    for group in range(tokens.starts[image], tokens.starts[image + 1]):
        stream[0] = scramble(
            stream[0] + (np.uint64(tokens.words[group]) << np.uint64(32)) + tokens.sizes[group]
        )
    return stream


@kernel
def collapsed_sweep(
    tokens: Tokens,
    priors: Shares,
    beta: float,
    n_topics: int,
    stream: Stream,
    topics: Topics,
    by_image: Tallies,
    by_word: Tallies,
) -> None:
    """Resample each token in turn from equation 5.13, exactly.

    Take a whole group out of the counts, and call the weights that remain the base. A token's true
    weight for a topic is the base plus an extra, which is zero unless other tokens of the group
    hold that topic. So a draw first chooses between the base and the extras. It is nearly always
    the base, whose cumulative sum stays fixed, so the processor need not wait for one draw to end
    before it starts the next.
    """
    n_words, width = by_word.shape
    by_topic = np.zeros(width, np.int32)
    for word in range(n_words):
        for column in range(width):
            by_topic[column] += by_word[word, column]
    # For each topic: the three factors of the base, the base, and the weight with the group in.
    of_word = np.empty(width, np.float32)
    of_image = np.empty(width, np.float32)
    of_topic = np.empty(width, np.float32)
    base = np.empty(width, np.float32)
    extras = np.zeros(width, np.float32)
    cumulative, ends = np.empty(width, np.float32), np.zeros(WIDTH + 1, np.float32)
    held, one = np.zeros(width, np.float32), np.float32(1)
    smoothing, all_smoothing = np.float32(beta), np.float32(n_words * beta)
    first = np.uint64(0)
    for image in range(len(by_image)):
        for group in range(np.uint64(tokens.starts[image]), np.uint64(tokens.starts[image + 1])):
            word, stop = tokens.words[group], first + tokens.sizes[group]
            for token in range(first, stop):
                held[topics[token]] += one
            sums = all_gains = fill(0)
            for block in range(0, width, WIDTH):
                own = load(held, block)
                a = add_counts(by_word, (word, block), 0 - own) + smoothing
                b = add_counts(by_image, (image, block), 0 - own) + load(priors, (image, block))
                c = add_counts(by_topic, block, 0 - own) + all_smoothing
                weights = a * b / c
                gains = (a + own) * (b + own) / (c + own) - weights
                store(of_word, block, a)
                store(of_image, block, b)
                store(of_topic, block, c)
                store(base, block, weights)
                store(extras, block, gains)
                sums, all_gains = sums + weights, all_gains + gains
                store(cumulative, block, sums)
            store(ends, 1, running_total(sums))
            whole, extra = ends[WIDTH], total(all_gains)
            for token in range(first, stop):
                topic = np.uint64(topics[token])
                extra += _move(topic, -one, held, of_word, of_image, of_topic, base, extras)
                which, where = uniform_pair(stream)
                topic = _search(cumulative, ends, where * whole, n_topics)
                if which * (whole + extra) > whole:
                    topic, extra = _search_extras(extras, where, n_topics, topic)
                extra += _move(topic, one, held, of_word, of_image, of_topic, base, extras)
                topics[token] = topic
            for block in range(0, width, WIDTH):
                own = load(held, block)
                add_counts(by_word, (word, block), own)
                add_counts(by_image, (image, block), own)
                add_counts(by_topic, block, own)
                store(held, block, fill(0))
            first = stop


@inline
def _move(
    topic: np.uint64,
    change: np.float32,
    held: Shares,
    of_word: Shares,
    of_image: Shares,
    of_topic: Shares,
    base: Shares,
    extras: Shares,
) -> np.float32:
    """Give a topic one more or one fewer of the group's tokens. Returns the change in its extra."""
    own, before = held[topic] + change, extras[topic]
    weight = (of_word[topic] + own) * (of_image[topic] + own) / (of_topic[topic] + own)
    held[topic], extras[topic] = own, (weight - base[topic]) * min(own, np.float32(1))
    return extras[topic] - before


@inline
def _search_extras(
    extras: Shares, where: np.float32, n_topics: int, fallback: np.uint64
) -> tuple[np.uint64, np.float32]:
    """A topic in proportion to the extras, and their sum afresh, which clears rounding error."""
    whole = np.float32(0)
    for block in range(0, len(extras), WIDTH):
        whole += total(load(extras, block))
    topic, so_far = np.uint64(0), np.float32(0)
    for block in range(0, len(extras), WIDTH):
        sums = running_total(load(extras, block)) + so_far
        topic += count_bits(bits_below(sums, where * whole))
        so_far = last(sums)
    return (min(topic, np.uint64(n_topics - 1)) if whole > 0 else fallback), whole
