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
from vocat.runtime.simd_int16 import NORM, TILE_COLUMNS, TILE_ROWS, multiply_tile_fetching, pack

Rounded = tuple[Values, Values]  # Pairs of integers, and the value of one unit in each vector.
_BLOCK = 64  # Rows that are rounded together, and stay in the cache while the tiles pass.


@kernel
def round_rows(rows: Values, left: int, length: int) -> Rounded:
    """``rows[:, left : left + length]``, with rows of zeros to fill the last tile.

    The length is a multiple of ``2 * WIDTH``. Each value is paired with the one ``WIDTH`` after it.
    """
    n_rows = -(-len(rows) // TILE_COLUMNS) * TILE_COLUMNS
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
def as_tiles(columns: Rounded) -> Rounded:
    """Rounded rows, turned to be the right side of a product."""
    (pairs, units), n_pairs = columns, columns[0].shape[1]
    tiles = aligned_empty(len(pairs) // TILE_COLUMNS * n_pairs, TILE_COLUMNS)
    for first in range(0, len(pairs), WIDTH):
        tile = tiles[first // TILE_COLUMNS * n_pairs :]
        for start in range(0, n_pairs, WIDTH):
            transpose(pairs, first, start, tile, first % TILE_COLUMNS)
    return tiles, units


@kernel
def multiply(rows: Values, factor: Rounded, bias: Values) -> Values:
    """``rows @ factor + bias``, where ``factor`` is from ``as_tiles``."""
    (tiles, column_units), n_pairs = factor, rows.shape[1] // 2
    result, sums = aligned_empty(len(rows), len(bias)), aligned_empty(TILE_ROWS, TILE_COLUMNS)
    for top in range(0, len(rows), _BLOCK):
        block = rows[top : top + _BLOCK]
        pairs, units = round_rows(block, np.intp(0), rows.shape[1])
        for left in range(0, len(bias), TILE_COLUMNS):
            start = left // TILE_COLUMNS * n_pairs
            for first in range(0, len(block), TILE_ROWS):
                # The weights outgrow the cache, so each group fetches a share of the next tile.
                wanted = tiles[start + n_pairs + n_pairs * first // _BLOCK :]
                multiply_tile_fetching(pairs[first:], tiles[start:], 0, sums, wanted)
                for lane in range(0, TILE_COLUMNS, WIDTH):
                    scale, offset = load(column_units, left + lane), load(bias, left + lane)
                    for row in range(first, min(first + TILE_ROWS, len(block))):
                        product = load(sums, (row - first, lane)) * scale * units[row]
                        store(result, (top + row, left + lane), product + offset)
    return result
