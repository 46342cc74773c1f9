"""For each point, the few rows of a table that may score best, by ``[x, x**2] @ row + offset``.

A Gaussian's log density is such a score. Every score is found roughly, in 16-bit integers, with a
bound on its error. The caller scores in float32 only the rows that the bound cannot rule out, and
so gets the answer of a full matrix product in about half its time.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vocat.runtime import simd
from vocat.runtime.kernels import inline, kernel
from vocat.runtime.simd import WIDTH, Values, aligned_zeros, copy_row, fill, load, maximum, store
from vocat.runtime.simd_int16 import (
    NORM,
    TILE_COLUMNS,
    TILE_ROWS,
    multiply_tile,
    pack,
    rounding_slack,
)

Indices = NDArray[np.uint32]
WORD = 2 * TILE_COLUMNS  # Points whose marks share one integer.
SPILL = 4  # Places past the end of a list that ``append_marked`` may overwrite.
_NEVER = np.float32(-1e30)
_TINY = np.float32(1e-18)


class Table(NamedTuple):
    """The rows, padded with some that never score, and their rounded form.

    Before rounding, rows are divided by ``stretch`` and points are multiplied by it.
    """

    rows: Values
    offsets: Values
    stretch: Values
    pairs: Values
    units: Values


class Block(NamedTuple):
    """One thread's room to work. The caller fills ``points``, and ``shortlist`` the rest.

    ``marks`` has a bit for each row of the table and each point.
    """

    points: Values
    marks: NDArray[np.uint32]
    pairs: Values
    units: Values
    tile: Values
    rough: Values


@kernel
def table_of(rows: Values, offsets: Values) -> Table:
    n_rows = -(-len(rows) // TILE_ROWS) * TILE_ROWS
    half = -(-rows.shape[1] // (2 * WIDTH)) * WIDTH
    table = Table(
        rows=aligned_zeros(n_rows, 2 * half),
        offsets=np.empty(n_rows, np.float32),
        stretch=np.empty(2 * half, np.float32),
        pairs=aligned_zeros(n_rows, half),
        units=np.empty(n_rows, np.float32),
    )
    length = rows.shape[1] // 2
    for row in range(n_rows):
        table.offsets[row] = offsets[row] if row < len(rows) else _NEVER
    for row in range(len(rows)):
        copy_row(rows, row, 0, length, table.rows, row, 0)
        copy_row(rows, row, length, length, table.rows, row, half)
    # Columns of like size waste no bits, which keeps the bound tight.
    shrink = np.empty(2 * half, np.float32)
    for start in range(0, 2 * half, WIDTH):
        sizes = fill(_TINY)
        for row in range(n_rows):
            values = load(table.rows, (row, start))
            sizes += maximum(values, 0 - values)
        store(table.stretch, start, sizes)
        store(shrink, start, 1 / sizes)
    _round(table.rows, 0, shrink, table.pairs, table.units)
    return table


@inline
def block_for(table: Table, n_points: int) -> Block:
    """Room for ``n_points``. ``shortlist`` takes as many as fill whole words."""
    n_rows, half = table.pairs.shape
    return Block(
        points=aligned_zeros(n_points, half),
        marks=np.empty((n_rows, 2 * (n_points // WORD)), np.uint32),
        pairs=aligned_zeros(TILE_COLUMNS, half),
        units=np.empty(TILE_COLUMNS, np.float32),
        tile=aligned_zeros(half, TILE_COLUMNS),
        rough=aligned_zeros(n_rows, TILE_COLUMNS),
    )


@inline
def _halves(vectors: Values, row: int, start: int, scales: Values) -> tuple[Any, Any]:
    """A stretch of each half of a scaled vector. One that has no second half gives its squares."""
    half, first = len(scales) >> 1, load(vectors, (row, start))
    second = first * first if vectors.shape[1] == half else load(vectors, (row, half + start))
    return first * load(scales, start), second * load(scales, half + start)


@kernel
def _round(vectors: Values, first: int, scales: Values, pairs: Values, units: Values) -> None:
    """Write the vectors from ``first`` on, times ``scales``, as whole numbers of their units."""
    for i in range(len(pairs)):
        squares = fill(0)
        for start in range(0, pairs.shape[1], WIDTH):
            a, b = _halves(vectors, first + i, start, scales)
            squares += a * a + b * b
        units[i] = (math.sqrt(simd.total(squares)) + _TINY) / NORM
    for i in range(len(pairs)):
        scale = np.float32(1) / units[i]
        for start in range(0, pairs.shape[1], WIDTH):
            a, b = _halves(vectors, first + i, start, scales)
            store(pairs, (i, start), pack(a * scale, b * scale))


@kernel
def shortlist(table: Table, block: Block, n_points: int, margin: np.float32) -> None:
    """Mark every row within ``margin`` of a point's best, and perhaps a few more."""
    points, marks, pairs, units, tile, rough = block
    slack = rounding_slack(len(table.stretch))
    marks.fill(0)
    for first in range(0, n_points, TILE_COLUMNS):
        _round(points, first, table.stretch, pairs, units)
        for i in range(0, TILE_COLUMNS, WIDTH):
            for start in range(0, len(tile), WIDTH):
                simd.transpose(pairs, i, start, tile, i)
        for row in range(0, len(rough), TILE_ROWS):
            multiply_tile(table.pairs, tile, row, rough)
        left = right = fill(_NEVER)  # The least that each point's best score can be.
        for row in range(len(rough)):
            unit, offset = table.units[row], table.offsets[row]
            left = maximum(left, _bound(rough, row, 0, slack, units, unit, offset))
            right = maximum(right, _bound(rough, row, WIDTH, slack, units, unit, offset))
        left, right = left - margin, right - margin
        real = np.uint64((1 << min(n_points - first, TILE_COLUMNS)) - 1)
        for row in range(len(rough)):
            bits = simd.bits_below(left - load(rough, (row, 0)), _TINY)
            bits |= simd.bits_below(right - load(rough, (row, WIDTH)), _TINY) << np.uint64(WIDTH)
            marks[row, np.uint64(first // TILE_COLUMNS)] = bits & real


@inline
def _bound(
    rough: Values, row: int, start: int, slack: float, units: Values, unit: float, offset: float
) -> Any:
    """Turn products into the most that their scores can be, and return the least."""
    products, scales = load(rough, (row, start)), load(units, start) * unit
    store(rough, (row, start), (products + slack) * scales + offset)
    return (products - slack) * scales + offset


@inline
def append_marked(marks: NDArray[np.uint32], row: int, listed: Indices, end: int) -> int:
    """Write a row's marked points to ``listed`` from ``end`` on, and return the new end."""
    for word in range(marks.shape[1] >> 1):
        low, high = np.uint64(marks[row, 2 * word]), np.uint64(marks[row, 2 * word + 1])
        bits = low | high << np.uint64(TILE_COLUMNS)
        place, end = end, end + int(np.int64(simd.count_bits(bits)))
        while True:  # A few at a time, wanted or not, so that the branch is easy to predict.
            for step in range(SPILL):
                listed[np.uint64(place + step)] = word * WORD + simd.lowest_bit(bits)
                bits &= bits - np.uint64(1)
            place += SPILL
            if not bits:
                break
    return end
