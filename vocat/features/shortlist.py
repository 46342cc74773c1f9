"""For each point, the few rows of a table that score best, by ``point @ row + offset``.

Both a nearest word and a likely Gaussian are such rows. Every score is first found roughly, in
16-bit integers, with a bound on its error. Only the rows that the bound cannot rule out are scored
again in float32, so the answer is that of a full matrix product, in about half its time.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vocat.runtime import lanes
from vocat.runtime.kernels import inline, kernel
from vocat.runtime.lanes import WIDTH, aligned_zeros, fill, load, store
from vocat.runtime.products import TILE_COLUMNS, TILE_ROWS, multiply_tile

Values = NDArray[np.float32]
BLOCK = 4 * TILE_ROWS  # Points in one call. Their scores stay in cache.
_NORM = np.float32(32000)  # Of each rounded vector, so that a dot product fits 32 bits.
_NEVER = np.float32(-1e30)
_TINY = np.float32(1e-18)


class Table(NamedTuple):
    """The rows, padded with some that never score, and their rounded form.

    Before rounding, rows are divided by ``stretch`` and points are multiplied by it.
    """

    rows: Values
    offsets: Values
    stretch: Values
    tiles: Values
    units: Values


class Block(NamedTuple):
    """One thread's room to work. The caller fills ``points``, and ``shortlist`` the rest.

    Each entry of the result is a point in ``owners``, one of its ``rows``, and their score.
    """

    points: Values
    pairs: Values
    units: Values
    rough: Values
    owners: NDArray[np.uint32]
    rows: NDArray[np.uint32]
    scores: Values


@kernel
def prepare(rows: Values, offsets: Values) -> tuple[Table, Block]:
    n_tiles, width = -(-len(rows) // TILE_COLUMNS), -(-rows.shape[1] // WIDTH) * WIDTH
    n_rows = n_tiles * TILE_COLUMNS
    table = Table(
        rows=aligned_zeros(n_rows, width),
        offsets=np.empty(n_rows, np.float32),
        stretch=np.empty(width, np.float32),
        tiles=aligned_zeros(n_tiles, width // 2 * TILE_COLUMNS),
        units=np.empty(n_rows, np.float32),
    )
    block = Block(
        points=aligned_zeros(BLOCK, width),
        pairs=aligned_zeros(BLOCK, width // 2),
        units=np.empty(BLOCK, np.float32),
        rough=aligned_zeros(BLOCK, n_rows),
        owners=np.empty(BLOCK * n_rows, np.uint32),
        rows=np.empty(BLOCK * n_rows, np.uint32),
        scores=np.empty(BLOCK * n_rows, np.float32),
    )
    for row in range(len(rows)):
        for value in range(rows.shape[1]):
            table.rows[row, value] = rows[row, value]
    # Columns of like size waste no bits, which keeps the bound tight.
    shrink = np.empty(width, np.float32)
    for start in range(0, width, WIDTH):
        sizes = fill(_TINY)
        for row in range(n_rows):
            values = load(table.rows, (row, start))
            sizes += lanes.maximum(values, 0 - values)
        store(table.stretch, start, sizes)
        store(shrink, start, 1 / sizes)
    for row in range(n_rows):
        table.offsets[row] = offsets[row] if row < len(rows) else _NEVER
        table.units[row] = _round(table.rows, row, shrink, block.pairs, 0)
        for pair in range(width // 2):
            place = np.uint64(pair * TILE_COLUMNS + row % TILE_COLUMNS)
            table.tiles[np.uint64(row // TILE_COLUMNS), place] = block.pairs[0, pair]
    return table, block


@inline
def _round(vectors: Values, row: int, scales: Values, pairs: Values, into: int) -> np.float32:
    """Write one vector times ``scales`` as whole numbers, and return their unit."""
    squares = fill(0)
    for start in range(0, len(scales), WIDTH):
        values = load(vectors, (row, start)) * load(scales, start)
        squares += values * values
    unit = (math.sqrt(lanes.total(squares)) + _TINY) / _NORM
    for start in range(0, len(scales), WIDTH):
        values = load(vectors, (row, start)) * load(scales, start)
        lanes.store_pairs(pairs, (into, start >> 1), values * (np.float32(1) / unit))
    return unit


@kernel
def shortlist(table: Table, block: Block, n_points: int, margin: np.float32) -> np.int64:
    """List every row within ``margin`` of a point's best, and perhaps a few more, in order.

    Returns the number of entries.
    """
    points, pairs, units, rough, owners, rows, scores = block
    n_rows, width = table.rows.shape
    for i in range(n_points):
        units[i] = _round(points, i, table.stretch, pairs, i)
    for tile in range(len(table.tiles)):
        for i in range(0, n_points, TILE_ROWS):
            multiply_tile(pairs, table.tiles, i, tile, rough)
    # Each value was rounded by at most a half, and Cauchy-Schwarz bounds what that adds up to.
    slack = np.float32(1.01 * math.sqrt(width)) * _NORM
    for i in range(n_points):
        assured = fill(_NEVER)
        for start in range(0, n_rows, WIDTH):
            unit = units[i] * load(table.units, start)
            score = load(rough, (i, start)) * unit + load(table.offsets, start)
            store(rough, (i, start), score + slack * unit)
            assured = lanes.maximum(assured, score - slack * unit)
        scores[i] = lanes.largest(assured)
    found = np.uint64(0)
    for i in range(n_points):
        for first in range(0, n_rows, 64):
            bits = np.uint64(0)
            for start in range(first, min(first + 64, n_rows), WIDTH):
                gaps = scores[i] - load(rough, (i, start))
                bits |= lanes.bits_below(gaps, margin + _TINY) << np.uint64(start - first)
            while bits:
                owners[found], rows[found] = i, first + lanes.lowest_bit(bits)
                bits &= bits - np.uint64(1)
                found += np.uint64(1)
    for entry in range(found):
        owner, row, terms = owners[entry], rows[entry], fill(0)
        for start in range(0, width, WIDTH):
            terms += load(points, (owner, start)) * load(table.rows, (row, start))
        scores[entry] = lanes.total(terms) + table.offsets[row]
    return np.int64(found)
