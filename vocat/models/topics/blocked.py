"""Gibbs sampling given theta and phi, which make every token's topic independent of the rest.

The tokens of one word in one image share their topic weights. They are cut into short runs, and
each lane of a vector takes one run. For a whole batch of runs, the cumulative sum over topics is
then one multiply-add a topic, and a draw is one comparison a topic.

With plain loops, a blocked fit takes 2.4 times as long.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vocat.models.topics.em import Shares
from vocat.models.topics.gibbs import Tallies, Tokens, Topics, own_stream
from vocat.runtime.kernels import inline, kernel
from vocat.runtime.seeds import Stream, gamma, skip, uniform_at
from vocat.runtime.simd import WIDTH, aligned_zeros, fill, load, store, tally_below, transpose

LEAST_DRAW = 1e-18  # A product of two stays a normal float32.
_LONGEST = 16  # Tokens in a run.
_MOST_KEPT = 2**18  # Vectors of phi that inference keeps from one sweep to the next.


class Batches(NamedTuple):
    """Image i has batches ``starts[i]:starts[i + 1]``, which are rows of the other arrays.

    A row describes ``WIDTH`` runs, longest first. ``places`` says where in its image each begins.
    """

    starts: NDArray[np.int64]
    words: NDArray[np.uint32]
    sizes: NDArray[np.uint8]
    places: NDArray[np.uint32]


def as_batches(tokens: Tokens, images: slice) -> Batches:
    """Runs of like length share a batch, so that few lanes wait for the others."""
    edges = tokens.starts[images.start : images.stop + 1]
    groups = slice(edges[0], edges[-1])
    cuts = (tokens.sizes[groups].astype(np.int64) - 1) // _LONGEST + 1
    sizes = np.full(cuts.sum(), _LONGEST)
    sizes[cuts.cumsum() - 1] = (tokens.sizes[groups] - 1) % _LONGEST + 1
    first_runs = np.append(0, cuts.cumsum())[edges - edges[0]]
    n_runs = np.diff(first_runs)
    owners = np.arange(len(n_runs)).repeat(n_runs)
    before = sizes.cumsum() - sizes
    columns = tokens.words[groups].repeat(cuts), sizes, before - before[first_runs[owners]]

    starts = np.append(0, np.cumsum(-(-n_runs // WIDTH)))
    order = np.argsort(owners * _LONGEST - sizes, kind="stable")
    slots = np.arange(len(order)) + (starts * WIDTH - first_runs)[owners]
    tables = [np.zeros((starts[-1], WIDTH), kind) for kind in (np.uint32, np.uint8, np.uint32)]
    for table, column in zip(tables, columns):
        table.reshape(-1)[slots] = column[order]
    return Batches(starts, *tables)


@inline
def _gather(batches: Batches, batch: int, words: Shares, chances: Shares) -> None:
    """Each topic's chance of each run's word, with a row for each topic."""
    for block in range(0, words.shape[1], WIDTH):
        transpose(words, batches.words[batch], block, chances, 0)


@inline
def _aim(
    batches: Batches,
    batch: int,
    theta: Shares,
    chances: Shares,
    stream: Stream,
    cumulative: Shares,
    targets: Shares,
) -> None:
    """Sum each run's weights over the topics, and draw a target for its n-th token in row n.

    The token's topic is the number of sums below its target. Past a run's end, targets are zero.
    """
    whole, state = fill(0), stream[0]
    for topic in range(len(cumulative)):
        whole += load(chances, (topic, 0)) * theta[topic]
        store(cumulative, (topic, 0), whole)
    n_turns = np.int64(batches.sizes[batch, 0])
    for turn in range(np.uint64(n_turns + n_turns % 2)):  # They are read in twos.
        for lane in range(targets.shape[1]):
            draw = uniform_at(state, batches.places[batch, lane] + turn)
            targets[turn, lane] = draw * np.float32(turn < batches.sizes[batch, lane])
    for turn in range(n_turns):
        store(targets, (turn, 0), load(targets, (turn, 0)) * whole)


@inline
def _find_topics(n_turns: int, cumulative: Shares, targets: Shares) -> None:
    """Replace each target by its topic, in an integer's bits."""
    for turn in range(0, n_turns, 2):  # Two at once, to halve the loads.
        one, other = load(targets, (turn, 0)), load(targets, (turn + 1, 0))
        below_one = below_other = fill(0)
        for topic in range(len(cumulative) - 1):
            sums = load(cumulative, (topic, 0))
            below_one = tally_below(below_one, sums, one)
            below_other = tally_below(below_other, sums, other)
        store(targets, (turn, 0), below_one)
        store(targets, (turn + 1, 0), below_other)


@inline
def _count_past(n_turns: int, cumulative: Shares, targets: Shares, past: Shares) -> None:
    """Add to each topic's row of ``past`` the tokens that take a later topic, lane by lane.

    Inference wants no more than this, so it need never handle the tokens one at a time.
    """
    for turn in range(0, n_turns, 2):
        one, other = load(targets, (turn, 0)), load(targets, (turn + 1, 0))
        for topic in range(len(cumulative) - 1):
            sums, tallies = load(cumulative, (topic, 0)), load(past, (topic, 0))
            store(past, (topic, 0), tally_below(tally_below(tallies, sums, one), sums, other))


@kernel
def draw_given(
    batches: Batches,
    first_tokens: NDArray[np.int64],
    theta: Shares,
    words: Shares,
    n_topics: int,
    redraw: bool,
    stream: Stream,
    topics: Topics,
    by_image: Tallies,
    by_word: Tallies,
) -> None:
    """Draw the topics of some images given phi, which makes the images independent.

    With ``redraw``, ``theta`` holds Dirichlet priors, and each image's shares are first drawn from
    their posterior: the blocked sampler. Otherwise it holds the shares themselves.
    """
    chances, cumulative = aligned_zeros(words.shape[1], WIDTH), aligned_zeros(n_topics, WIDTH)
    shares, draws = np.empty(n_topics, np.float32), aligned_zeros(_LONGEST, WIDTH)
    drawn = draws.view(np.uint32)
    for image in range(len(theta)):
        for topic in range(n_topics):
            share: float = np.float64(theta[image, topic])
            if redraw:
                share = max(gamma(stream, share + by_image[image, topic]), LEAST_DRAW)
            shares[topic], by_image[image, topic] = share, 0
        for batch in range(batches.starts[image], batches.starts[image + 1]):
            _gather(batches, batch, words, chances)
            _aim(batches, batch, shares, chances, stream, cumulative, draws)
            _find_topics(batches.sizes[batch, 0], cumulative, draws)
            for lane in range(drawn.shape[1]):
                word = batches.words[batch, lane]
                first = np.uint64(first_tokens[image] + batches.places[batch, lane])
                for turn in range(np.uint64(batches.sizes[batch, lane])):
                    topics[first + turn] = chosen = drawn[turn, lane]
                    by_image[image, chosen] += 1
                    by_word[word, chosen] += 1
        skip(stream, first_tokens[image + 1] - first_tokens[image])


@kernel
def infer(
    tokens: Tokens,
    first: int,
    batches: Batches,
    start: Shares,
    words: Shares,
    n_topics: int,
    alpha: float,
    n_sweeps: int,
    seed: int,
) -> NDArray[np.float64]:
    """The topic counts of the images from ``first``, averaged after a burn-in of a fifth."""
    width, burn_in = words.shape[1], n_sweeps // 5
    means, past = np.zeros((len(start), n_topics)), aligned_zeros(n_topics, WIDTH)
    cumulative, targets = aligned_zeros(n_topics, WIDTH), aligned_zeros(_LONGEST, WIDTH)
    n_past = past.view(np.int32)
    for row in range(len(start)):
        stream, shares, image = own_stream(tokens, first + row, seed), start[row], first + row
        n_batches = batches.starts[row + 1] - batches.starts[row]
        n_kept = min(n_batches, _MOST_KEPT // width)
        kept = aligned_zeros((n_kept + 1) * width, WIDTH)
        for sweep in range(n_sweeps):
            for number in range(n_batches):
                batch, chances = batches.starts[row] + number, kept[min(number, n_kept) * width :]
                if sweep == 0 or number >= n_kept:
                    _gather(batches, batch, words, chances)
                _aim(batches, batch, shares, chances, stream, cumulative, targets)
                _count_past(batches.sizes[batch, 0], cumulative, targets, past)
            left = tokens.first_tokens[image + 1] - tokens.first_tokens[image]
            skip(stream, left)
            for topic in range(n_topics):
                count, left = left, 0
                for lane in range(WIDTH):
                    left += n_past[topic, lane]
                count -= left
                store(past, (topic, 0), fill(0))
                shares[topic] = max(gamma(stream, count + alpha), LEAST_DRAW)
                if sweep >= burn_in:
                    means[row, topic] += count / (n_sweeps - burn_in)
    return means
