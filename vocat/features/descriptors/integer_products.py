"""Products of float matrices, made in 16-bit integers.

Each row of a factor is scaled to the length ``NORM`` before it is rounded, so no sum can overflow,
and four digits survive.
"""

import math

import numpy as np

from vocat.runtime.kernels import kernel
from vocat.runtime.simd import (
    WIDTH,
    Values,
    aligned_empty,
    fill,
    load,
    store,
    total,
    transpose,
)
from vocat.runtime.simd_int16 import NORM, WIDE_COLUMNS, WIDE_ROWS, multiply_wide_tile, pack

Rounded = tuple[Values, Values]  # Pairs of integers, and the value of one unit in each vector.
_BLOCK = 8 * WIDE_ROWS  # Rows that stay in the cache while the tiles pass.


@kernel
def round_rows(rows: Values, left: int, length: int, n_rows: int) -> Rounded:
    """``rows[:, left : left + length]``, followed by zeros to make ``n_rows`` rows.

    The length is a multiple of ``2 * WIDTH``. Each value is paired with the one ``WIDTH`` after it.
    """
    pairs, units = aligned_empty(n_rows, length // 2), np.zeros(n_rows, np.float32)
    for row in range(len(rows)):
        squares = other_squares = fill(0)
        for start in range(left, left + length, 2 * WIDTH):
            first, second = load(rows, (row, start)), load(rows, (row, start + WIDTH))
            squares += first * first
            other_squares += second * second
        units[row] = np.float32(math.sqrt(total(squares + other_squares)) + 1e-20) / NORM
    for row in range(n_rows):
        scale = np.float32(1) / units[row] if row < len(rows) else np.float32(0)
        source = min(row, len(rows) - 1)
        for start in range(0, length // 2, WIDTH):
            place = left + 2 * start
            first, second = load(rows, (source, place)), load(rows, (source, place + WIDTH))
            store(pairs, (row, start), pack(first * scale, second * scale))
    return pairs, units


@kernel
def as_tiles(columns: Rounded, width: int) -> Rounded:
    """Rounded rows, turned to be the right side of a product. They fill whole tiles."""
    (pairs, units), n_pairs = columns, columns[0].shape[1]
    tiles = aligned_empty(len(pairs) // width * n_pairs, width)
    for first in range(0, len(pairs), WIDTH):
        tile = tiles[first // width * n_pairs :]
        for start in range(0, n_pairs, WIDTH):
            transpose(pairs, first, start, tile, first % width)
    return tiles, units


def as_factor(matrix: Values) -> Rounded:
    """The right side of ``multiply``. Its columns are a multiple of ``4 * WIDTH``."""
    columns = np.ascontiguousarray(matrix.T)
    return as_tiles(round_rows(columns, 0, len(matrix), len(columns)), WIDE_COLUMNS)


@kernel
def multiply(rows: Values, factor: Rounded, bias: Values) -> Values:
    """``rows @ factor + bias``."""
    (tiles, column_units), n_pairs = factor, rows.shape[1] // 2
    result, sums = aligned_empty(len(rows), len(bias)), aligned_empty(WIDE_ROWS, WIDE_COLUMNS)
    for top in range(0, len(rows), _BLOCK):
        block = rows[top : top + _BLOCK]
        pairs, units = round_rows(block, np.intp(0), rows.shape[1], np.intp(_BLOCK))
        for left in range(0, len(bias), WIDE_COLUMNS):
            start = left // WIDE_COLUMNS * n_pairs
            for first in range(0, len(block), WIDE_ROWS):
                # The weights outgrow the cache, so each group fetches a share of the next tile.
                wanted = tiles[start + n_pairs + n_pairs * first // _BLOCK :]
                multiply_wide_tile(pairs[first:], tiles[start:], 0, sums, wanted)
                for lane in range(0, WIDE_COLUMNS, WIDTH):
                    scale, offset = load(column_units, left + lane), load(bias, left + lane)
                    for row in range(first, min(first + WIDE_ROWS, len(block))):
                        product = load(sums, (row - first, lane)) * scale * units[row]
                        store(result, (top + row, left + lane), product + offset)
    return result
