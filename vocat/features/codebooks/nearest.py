"""Each descriptor's nearest word (thesis equation 3.1), without measuring the distance to them all.

The nearest word has the highest score, ``x @ c - c @ c / 2``. A codebook's words lie close to a few
axes, so a product along those gives most of each score, and by Cauchy-Schwarz the rest is at most
the product of the two lengths left over. Only the few words whose bound reaches a real score are
scored in full, so the answer is the exact one.

With one full matrix product instead, counting a photograph's words takes 40% to 55% longer.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vocat.runtime import simd
from vocat.runtime.kernels import inline, kernel
from vocat.runtime.memo import by_content
from vocat.runtime.parallel import serial_libraries
from vocat.runtime.simd import (
    WIDTH,
    Values,
    aligned_zeros,
    copy_row,
    fill,
    load,
    maximum,
    padded,
    store,
    total,
)
from vocat.runtime.simd_int16 import (
    NORM,
    TILE_COLUMNS,
    TILE_ROWS,
    multiply_tile,
    pack,
    rounding_slack,
)

_BLOCK = 2 * TILE_ROWS  # Descriptors whose bounds stay in cache.
_LEFT_OVER = 0.08  # The share of the words' spread that the axes may miss.
_ROOM = np.float32(1.0001)  # Rounding must not shorten a length left over.


class _Index(NamedTuple):
    """A bound is the product of two heads: a vector along ``axes``, and then two more values.

    Those are its length left over, and then ``height`` for a descriptor, or a word's offset over
    ``height``. ``tiles`` has the words' heads, times ``scale``, as 16-bit integers.
    """

    centres: Values
    offsets: Values
    axes: Values
    tiles: Values
    scale: float
    height: float


def nearest_words(descriptors: Values, centres: Values) -> NDArray[np.int32]:
    """Of words that are equally near, the first."""
    return _search(descriptors, _index(centres))


@by_content(64)  # A study may count each image with many codebooks in turn.
def _index(given: Values) -> _Index:
    # Copies of the last word fill whole pairs of tiles. They tie with it, and so never win.
    given = np.pad(given, ((0, -len(given) % (2 * TILE_COLUMNS)), (0, 0)), "edge")
    centres = aligned_zeros(len(given), padded(given.shape[1]))
    centres[:, : given.shape[1]] = given
    words = centres.astype(float)
    with serial_libraries():
        energies, directions = np.linalg.eigh(words.T @ words)
        left = np.cumsum(energies)[:-1]  # The first axis mostly holds the words' mean.
        width = 2 * padded((np.sum(left > _LEFT_OVER * left[-1]) + 4) // 2)
        axes = directions[:, ::-1][:, : width - 2]
        axes = np.pad(axes, ((0, 0), (0, width - axes.shape[1])))
        heads = words @ axes
    squares = (words**2).sum(axis=1)
    height = math.sqrt(squares.max()) or 1.0
    heads[:, -2] = np.sqrt(_ROOM * squares - (heads**2).sum(axis=1))
    heads[:, -1] = -squares / 2 / height
    scale = float(NORM) / (1.12 * height)  # No word's head is longer than sqrt(5 / 4) heights.
    pairs = (scale * heads).round().astype(np.int16).reshape(-1, TILE_COLUMNS, 2, width // 2)
    tiles = aligned_zeros(len(centres), width // 2).reshape(-1, width // 2, TILE_COLUMNS)
    tiles.view(np.int16).reshape(*tiles.shape, 2)[:] = pairs.transpose(0, 3, 1, 2)
    axes = np.ascontiguousarray(axes, np.float32)
    return _Index(centres, (-squares / 2).astype(np.float32), axes, tiles, scale, height)


@kernel
def _search(descriptors: Values, index: _Index) -> NDArray[np.int32]:
    """Each pass is a loop of its own, so that the processor overlaps the descriptors."""
    centres, offsets, axes, tiles, scale, height = index
    points, heads = aligned_zeros(_BLOCK, len(axes)), aligned_zeros(_BLOCK, axes.shape[1])
    pairs, scales = aligned_zeros(_BLOCK, tiles.shape[1]), np.empty(_BLOCK, np.float32)
    bounds = aligned_zeros(len(centres), _BLOCK).reshape(len(tiles), _BLOCK, TILE_COLUMNS)
    floors, words = np.empty(_BLOCK, np.float32), np.zeros(len(descriptors), np.int32)
    for first in range(0, len(descriptors), _BLOCK):
        n_points = min(_BLOCK, len(descriptors) - first)
        for i in range(n_points):
            copy_row(descriptors, first + i, 0, descriptors.shape[1], points, i, 0)
        np.dot(points, axes, heads)
        _round_heads(points, heads, np.float32(height), pairs, scales)
        for tile in range(len(tiles)):
            columns, products = tiles[tile], bounds[tile]
            for i in range(0, _BLOCK, TILE_ROWS):
                multiply_tile(pairs, columns, i, products)
        for i in range(n_points):
            left = right = load(bounds, (0, i, 0))
            for tile in range(len(tiles)):
                left = maximum(left, load(bounds, (tile, i, 0)))
                right = maximum(right, load(bounds, (tile, i, WIDTH)))
            floors[i] = simd.largest(maximum(left, right))
        for i in range(n_points):  # The word with the highest bound sets a score to reach.
            guess = 0
            for tile in range(0, len(tiles), 2):
                bits = _reaching(bounds, tile, i, floors[i])
                guess = max(guess, (tile * TILE_COLUMNS + simd.lowest_bit(bits)) * (bits != 0))
            score = _dot(points, i, centres, guess) + offsets[np.uint64(guess)]
            floors[i] = score * scales[i] * scale - rounding_slack(heads.shape[1])
        for i in range(n_points):
            best, nearest = np.float32(-np.inf), 0
            for tile in range(0, len(tiles), 2):
                bits = _reaching(bounds, tile, i, floors[i])
                while bits:
                    word = tile * TILE_COLUMNS + simd.lowest_bit(bits)
                    bits &= bits - np.uint64(1)
                    score = _dot(points, i, centres, word) + offsets[np.uint64(word)]
                    best, nearest = max(best, score), word if score > best else nearest
            words[first + i] = nearest
    return words


@inline
def _round_heads(
    points: Values, heads: Values, height: np.float32, pairs: Values, scales: Values
) -> None:
    """Finish each head, and write it to ``pairs``, times its scale, as 16-bit integers."""
    half = pairs.shape[1]
    for i in range(len(points)):
        square = _ROOM * _dot(points, i, points, i)
        rest = max(square - _dot(heads, i, heads, i), np.float32(0))
        heads[i, 2 * half - 2], heads[i, 2 * half - 1] = math.sqrt(rest), height
        scales[i] = NORM / math.sqrt(square + height * height)
    for i in range(len(points)):
        for start in range(0, half, WIDTH):
            low, high = load(heads, (i, start)), load(heads, (i, half + start))
            store(pairs, (i, start), pack(low * scales[i], high * scales[i]))


@inline
def _reaching(bounds: Values, tile: int, point: int, floor: np.float32) -> np.uint64:
    """A bit for each word, of this tile and the next, whose bound is at least ``floor``."""
    below = np.uint64(0)
    for part in range(4):
        values = load(bounds, (tile + (part >> 1), point, WIDTH * (part & 1)))
        below |= simd.bits_below(values, floor) << np.uint64(WIDTH * part)
    return ~below


@inline
def _dot(left: Values, i: int, right: Values, j: int) -> np.float32:
    terms = fill(0)
    for start in range(0, left.shape[1], WIDTH):
        terms += load(left, (i, start)) * load(right, (j, start))
    return total(terms)
