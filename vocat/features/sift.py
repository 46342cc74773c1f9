"""Upright SIFT descriptors (Lowe, 2004), following VLFeat's ``vl_dsift`` with a flat window.

A descriptor is 4 x 4 cells, ``bin_size`` pixels apart, each a histogram of 8 gradient directions.
Value ``32 * row + 8 * column + direction`` belongs to one cell; direction 0 points along +x and
direction 2 along +y, which is down. Pixel (0, 0) has its centre at x = 0, y = 0.

Each gradient is shared between its two nearest directions and, by a triangle, between the nearest
cells. "Flat window" means that Lowe's Gaussian weight is averaged over each cell instead of being
applied to each pixel. A cell is then the same for every descriptor that reads it, and is pooled
once. The arctangent is a polynomial, good to 0.005 degrees.
"""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vocat.data.images import Pixels, check_grey
from vocat.features.smoothing import smooth
from vocat.runtime.errors import check_whole
from vocat.runtime.kernels import inline, kernel
from vocat.runtime.lanes import (
    WIDTH,
    aligned_zeros,
    fill,
    fill8,
    load,
    load8,
    load_halves,
    maximum,
    minimum,
    store,
    total,
)

Points = NDArray[np.float32]
Descriptors = NDArray[np.float32]
Corners = NDArray[np.int32]

CLIP = 0.2  # Lowe's cap on one value of a unit descriptor, which tames strong edges.
_RUN = 4 * WIDTH
_EPSILON = np.float32(1.19e-7)
_DIRECTIONS = np.arange(WIDTH, dtype=np.float32) % 8  # Of two pixels.


def dense_sift(
    grey: ArrayLike, step: int = 6, bin_size: int | Sequence[int] = 6
) -> tuple[Points, Descriptors]:
    """SIFT on a grid: each point's (x, y, bin size), and its 128 values with unit length.

    One bin size describes the image as it is, like ``vl_dsift``. Given a sequence of sizes, the
    image is first smoothed for each with sigma = size / 6, like ``vl_phow``.
    """
    grey = check_grey(grey)
    check_whole("step", step)
    one_scale = np.ndim(bin_size) == 0
    points, descriptors = [], []
    for size in np.atleast_1d(bin_size).tolist():
        check_whole("bin_size", size, most=1000)
        corners = grid_corners(grey.shape, step, size)
        points.append(centres(corners, size))
        descriptors.append(describe(grey if one_scale else smooth(grey, size / 6), corners, size))
    return (points[0], descriptors[0]) if one_scale else (np.vstack(points), np.vstack(descriptors))


def grid_corners(shape: tuple[int, ...], step: int, bin_size: int) -> Corners:
    """The (x, y) of the top-left cell of every descriptor that fits, row by row."""
    ys, xs = (np.arange(0, side - 3 * bin_size, step) for side in shape[:2])
    corners = np.empty((len(ys), len(xs), 2), np.int32)
    corners[..., 0], corners[..., 1] = xs, ys[:, None]
    return corners.reshape(-1, 2)


def centres(corners: Corners, bin_size: int) -> Points:
    points = np.full((len(corners), 3), bin_size, np.float32)
    points[:, 0], points[:, 1] = corners[:, 0] + 1.5 * bin_size, corners[:, 1] + 1.5 * bin_size
    return points


def describe(
    grey: Pixels,
    corners: Corners,
    bin_size: int,
    *,
    root: bool = False,
    min_contrast: float = 0,
    into: tuple[Descriptors, int] | None = None,
) -> Descriptors:
    """Descriptors whose top-left cells are at ``corners``. Cells outside the image are empty.

    ``root`` gives RootSIFT (Arandjelovic and Zisserman, 2012). A patch whose mean gradient is
    under ``min_contrast`` holds only noise, and gets zeros. ``into`` names a larger array to
    write to, and the first column.
    """
    descriptors, column = into or (np.empty((len(corners), 128), np.float32), 0)
    if len(corners):
        slots, cells = _pool_cells(grey, corners, bin_size)
        floor = np.float32(min_contrast * (3 * bin_size + 1) ** 2)
        _gather(slots, cells, _cell_weights(bin_size), bool(root), floor, descriptors, column)
    return descriptors


@cache
def _cell_weights(bin_size: int) -> NDArray[np.float32]:
    """For each of the 128 values, the mean of Lowe's Gaussian window over its cell."""
    offsets = np.arange(1 - bin_size, bin_size) - bin_size * (np.arange(4)[:, None] - 1.5)
    means = np.exp(-0.5 * (offsets / (2 * bin_size)) ** 2).mean(axis=1)
    return np.outer(means, means).repeat(8).astype(np.float32)


@inline
def _direction(dx: np.float32, dy: np.float32) -> np.float32:
    """atan2 in eighths of a turn, from 0 to 8, with selects for branches so that it vectorises."""
    ax, ay = abs(dx), abs(dy)
    ratio = min(ax, ay) / (max(ax, ay) + np.float32(1e-30))
    square = ratio * ratio
    angle = np.float32(0.18623) - np.float32(0.049639) * square
    angle = ratio * (np.float32(1.272238) + square * (square * angle - np.float32(0.408932)))
    angle = np.float32(2) - angle if ay > ax else angle
    angle = np.float32(4) - angle if dx < 0 else angle
    return np.float32(8) - angle if dy < 0 else angle


@inline
def _gradient_row(grey: Pixels, y: int, scratch: Pixels, ring: Pixels, slot: int) -> None:
    """Write the 8 directions of each pixel of row ``y`` into one row of the ring."""
    height, width = grey.shape
    row, above, below = np.uint64(y), np.uint64(max(y - 1, 0)), np.uint64(min(y + 1, height - 1))
    per_row = np.float32(0.5 if 0 < y < height - 1 else 1)
    for x in range(width - 2):
        scratch[0, np.uint64(x + 1)] = np.float32(0.5) * (
            grey[row, np.uint64(x + 2)] - grey[row, x]
        )
    scratch[0, 0] = grey[row, min(1, width - 1)] - grey[row, 0]
    scratch[0, width - 1] = grey[row, width - 1] - grey[row, max(width - 2, 0)]
    for x in range(width):
        dx, dy = scratch[0, x], per_row * (grey[below, x] - grey[above, x])
        scratch[1, x], scratch[2, x] = math.sqrt(dx * dx + dy * dy), _direction(dx, dy)
    directions = load(_DIRECTIONS, 0)
    for x in range(0, width, 2):
        gap = load_halves(scratch, (2, x)) - directions
        # The first term wraps direction 8 round to 0.
        share = maximum(maximum(gap - 7, 0), 1 - maximum(gap, 0 - gap))
        store(ring, (slot, 8 * x), load_halves(scratch, (1, x)) * share)


@kernel
def _pool_cells(grey: Pixels, corners: Corners, bin_size: int) -> tuple[NDArray[np.int32], Pixels]:
    """Pool each distinct cell once, streaming down the image so that the work stays in cache.

    Returns each descriptor's 16 slots in ``cells``, and the cells. Slot 0 is the empty cell.
    """
    height, width = grey.shape
    slots, cell_xs, row_ends = _number_cells(corners, bin_size, height, width)
    cells = np.empty((len(cell_xs), 8), np.float32)
    for direction in range(8):
        cells[0, direction] = 0
    reach, taps = bin_size - 1, 2 * bin_size - 1
    triangle, sources = np.empty(taps, np.float32), np.empty(taps, np.int64)
    for tap in range(taps):
        triangle[tap] = 1 - abs(tap - reach) / bin_size
    span = (8 * width + _RUN - 1) // _RUN * _RUN
    ring = aligned_zeros(taps, span)
    scratch = np.zeros((3, width + 1), np.float32)
    line = np.empty(span + 16 * reach, np.float32)
    next_row = 0
    for y in range(height):
        if row_ends[y] == row_ends[y + 1]:
            continue
        for row in range(max(next_row, y - reach), min(y + reach + 1, height)):
            _gradient_row(grey, row, scratch, ring, row % taps)
        next_row = y + reach + 1
        for tap in range(taps):
            sources[tap] = min(max(y + tap - reach, 0), height - 1) % taps
        done = 0  # Only the stretches of the row that some cell reads are summed.
        for slot in range(row_ends[y], row_ends[y + 1]):
            x = cell_xs[slot]
            done = max(done, 8 * (x - reach) // _RUN * _RUN)
            while done < 8 * min(x + reach + 1, width):
                _sum_down(ring, sources, triangle, done, line, 8 * reach + done)
                done += _RUN
            for past in range(reach - x):
                store(line, 8 * (x + past), load8(line, 8 * reach))
            for past in range(x + reach + 1 - width):
                store(line, 8 * (reach + width + past), load8(line, 8 * (reach + width - 1)))
            cell = fill8(0)
            for tap in range(taps):
                cell += triangle[tap] * load8(line, 8 * (x + tap))
            store(cells, (slot, 0), cell)
    return slots, cells


@inline
def _sum_down(
    ring: Pixels, sources: NDArray[np.int64], weights: Pixels, x: int, line: Pixels, place: int
) -> None:
    """Weigh one run of the ring's rows. Four sums hide the adds' latency."""
    a = b = c = d = fill(0)
    for tap in range(len(weights)):
        source, weight = sources[tap], weights[tap]
        a += weight * load(ring, (source, x))
        b += weight * load(ring, (source, x + WIDTH))
        c += weight * load(ring, (source, x + 2 * WIDTH))
        d += weight * load(ring, (source, x + 3 * WIDTH))
    store(line, place, a)
    store(line, place + WIDTH, b)
    store(line, place + 2 * WIDTH, c)
    store(line, place + 3 * WIDTH, d)


@inline
def _number_cells(
    corners: Corners, bin_size: int, height: int, width: int
) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.int32]]:
    """Number the distinct cells in reading order.

    Returns each descriptor's slots, each slot's x, and the first slot of each image row.
    """
    rows, columns = np.zeros(height, np.int32), np.zeros(width, np.int32)
    for i in range(len(corners)):
        for cell in range(4):
            x, y = corners[i, 0] + cell * bin_size, corners[i, 1] + cell * bin_size
            if 0 <= x < width:
                columns[x] = 1
            if 0 <= y < height:
                rows[y] = 1
    # Ranks start at 1, which leaves row 0 and column 0 of the table to cells outside the image.
    n_rows = n_columns = 0
    column_xs = np.empty(width + 1, np.int32)
    for y in range(height):
        n_rows += rows[y]
        rows[y] *= n_rows
    for x in range(width):
        if columns[x]:
            n_columns += 1
            columns[x], column_xs[n_columns] = n_columns, x
    table = np.zeros((n_rows + 1) * (n_columns + 1), np.int32)
    slots = np.empty((len(corners), 16), np.int32)
    for i in range(len(corners)):
        for row in range(4):
            y = corners[i, 1] + row * bin_size
            start = rows[np.uint64(y)] * (n_columns + 1) if 0 <= y < height else 0
            for column in range(4):
                x = corners[i, 0] + column * bin_size
                entry = start + columns[np.uint64(x)] if start and 0 <= x < width else 0
                slots[i, 4 * row + column], table[np.uint64(entry)] = entry, 1
    table[0] = 0
    cell_xs = np.empty(min(len(table), slots.size) + 2, np.int32)
    row_ends = np.ones(height + 1, np.int32)
    n_slots = 1
    for y in range(height):
        for column in range(1, n_columns + 1 if rows[y] else 0):
            entry = np.uint64(rows[y] * (n_columns + 1) + column)
            wanted = table[entry]
            table[entry], cell_xs[np.uint64(n_slots)] = wanted * n_slots, column_xs[column]
            n_slots += wanted
        row_ends[y + 1] = n_slots
    for i in range(len(slots)):
        for cell in range(16):
            slots[i, cell] = table[np.uint32(slots[i, cell])]
    return slots, cell_xs[:n_slots], row_ends


@kernel
def _gather(
    slots: NDArray[np.int32],
    cells: Pixels,
    weights: NDArray[np.float32],
    root: bool,
    floor: np.float32,
    descriptors: Descriptors,
    column: int,
) -> None:
    """Join each descriptor's cells; scale to unit length, clip, and scale again."""
    scales = np.empty(len(slots), np.float32)
    for i in range(len(slots)):
        mass = squares = fill8(0)
        for cell in range(16):
            values = load8(cells, (slots[i, cell], 0)) * load8(weights, 8 * cell)
            mass += values
            squares += values * values
        scales[i] = np.float32(total(mass) >= floor) / (math.sqrt(total(squares)) + _EPSILON)
    # Each pass is a loop of its own, so that the processor overlaps one descriptor with the next.
    for i in range(len(slots)):
        mass = squares = fill8(0)
        for cell in range(16):
            values = load8(cells, (slots[i, cell], 0)) * load8(weights, 8 * cell)
            values = minimum(values * scales[i], CLIP)
            mass += values
            squares += values * values
            store(descriptors, (i, column + 8 * cell), values)
        scale = np.float32(1) / ((total(mass) if root else math.sqrt(total(squares))) + _EPSILON)
        for cell in range(16):
            store(
                descriptors,
                (i, column + 8 * cell),
                scale * load8(descriptors, (i, column + 8 * cell)),
            )
        if root:
            for value in range(128):
                place = np.uint64(column + value)
                descriptors[i, place] = math.sqrt(descriptors[i, place])
