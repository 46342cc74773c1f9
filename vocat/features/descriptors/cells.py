"""SIFT's cells: histograms of 8 gradient directions, each pooled under a triangle.

The image is taken a band of rows at a time, and a band a run of ``WIDTH`` columns at a time. A
run's directions, which are eight times as large as its pixels, then never leave the fastest cache.

With plain loops over the whole image, dense SIFT takes 80% longer.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vocat.data.images import Pixels
from vocat.runtime.kernels import inline, kernel
from vocat.runtime.simd import (
    WIDTH,
    aligned_zeros,
    distance,
    fill,
    fill8,
    halves,
    load,
    lowest_bit,
    maximum,
    store,
    store_columns,
)

Numbers = NDArray[np.int32]
Corners = NDArray[np.int32]
_BAND = 24  # Rows. At most 64, because each has a bit in ``readers``.
_RUN = 8 * WIDTH  # The values in one row of a run.


@kernel
def pool_cells(grey: Pixels, corners: Corners, bin_size: int) -> tuple[Numbers, Pixels]:
    """Each descriptor's 16 slots in ``cells``, and the distinct cells. Slot 0 is the empty cell."""
    height, width = grey.shape
    slots, cell_xs, row_ends = _number_cells(corners, bin_size, height, width)
    cells = np.empty((len(cell_xs), 8), np.float32)
    store(cells, (0, 0), fill8(0))
    reach, taps = bin_size - 1, 2 * bin_size - 1
    triangle = np.empty(taps, np.float32)
    for tap in range(taps):
        triangle[tap] = 1 - abs(tap - reach) / bin_size
    depth, n_runs = _BAND + taps, (width + WIDTH - 1) // WIDTH
    # An odd length spreads a run's rows over the cache.
    ring, across = aligned_zeros(2 * depth, WIDTH * (n_runs | 1)), np.empty(width, np.float32)
    shares, sources = aligned_zeros(depth, _RUN), np.empty(depth, np.int64)
    line_ys, readers = np.empty(_BAND, np.int64), np.empty(n_runs, np.uint64)
    # Two lines share a row, with a vector for each pixel, from ``reach`` before the left edge.
    lines = aligned_zeros((min(_BAND, height) + 1) // 2, WIDTH * (WIDTH * n_runs + 2 * reach))
    top = next_row = 0
    while top < height:
        if row_ends[top] == row_ends[top + 1]:
            top += 1
            continue
        n_lines = _plan_band(top, cell_xs, row_ends, reach, line_ys, readers)
        n_rows = line_ys[n_lines - 1] - top + taps
        for i in range(n_rows):
            row = min(max(top - reach + i, 0), height - 1)
            sources[i] = 2 * (row % depth)
            if row >= next_row:
                _gradient_row(grey, row, across, ring, sources[i])
                next_row = row + 1
        for run in range(n_runs):
            bits = readers[run]
            for i in range(n_rows if bits else 0):
                _share_out(ring, sources[i], WIDTH * run, shares, i)
            while bits:
                line = lowest_bit(bits)
                bits &= bits - np.uint64(1)
                for direction in range(0, 8, 4):
                    sums = _sum_down(shares, line_ys[line] - top, triangle, WIDTH * direction)
                    # Each pixel's 8 sums end up side by side.
                    start = WIDTH * (reach + WIDTH * run) + 8 * (line & 1) + direction
                    store_columns(lines, (line >> 1, start), WIDTH, sums)
        for line in range(0, n_lines, 2):
            _extend_edges(lines, line >> 1, reach, width)
        line = 0
        while line < n_lines:
            first, stop = row_ends[line_ys[line]], row_ends[line_ys[line] + 1]
            has_partner = line & 1 == 0 and line + 1 < n_lines
            both = has_partner and _repeats(cell_xs, first, stop, row_ends[line_ys[line + 1] + 1])
            _sum_across(lines, line, both, triangle, cell_xs, first, stop, cells)
            line += 1 + both
        top += _BAND
    return slots, cells


@inline
def _plan_band(
    top: int,
    cell_xs: Numbers,
    row_ends: Numbers,
    reach: int,
    line_ys: NDArray[np.int64],
    readers: NDArray[np.uint64],
) -> int:
    """List and count the band's lines, which are its rows with cells.

    Each run gets a bit in ``readers`` for each line that reads it.
    """
    n_lines = 0
    readers.fill(0)
    for y in range(top, min(top + _BAND, len(row_ends) - 1)):
        first, stop, bit = row_ends[y], row_ends[y + 1], np.uint64(1 << n_lines)
        if first == stop:
            continue
        if n_lines and _repeats(cell_xs, row_ends[line_ys[n_lines - 1]], first, stop):
            for run in range(len(readers)):
                readers[run] |= (readers[run] << np.uint64(1)) & bit
        else:
            run = 0
            for slot in range(first, stop):
                x = cell_xs[np.uint64(slot)]
                run = max(run, (x - reach) // WIDTH)
                while run < len(readers) and WIDTH * run <= x + reach:
                    readers[np.uint64(run)] |= bit
                    run += 1
        line_ys[n_lines] = y
        n_lines += 1
    return n_lines


@inline
def _direction(dx: np.float32, dy: np.float32) -> np.float32:
    """atan2 in eighths of a turn, good to 0.005 degrees. It has no branches, and so vectorises."""
    ax, ay = abs(dx), abs(dy)
    ratio = min(ax, ay) / (max(ax, ay) + np.float32(1e-30))
    square = ratio * ratio
    angle = np.float32(0.18623) - np.float32(0.049639) * square
    angle = ratio * (np.float32(1.272238) + square * (square * angle - np.float32(0.408932)))
    angle = np.float32(2) - angle if ay > ax else angle
    angle = np.float32(4) - angle if dx < 0 else angle
    return np.float32(8) - angle if dy < 0 else angle


@inline
def _gradient_row(grey: Pixels, y: int, across: Pixels, ring: Pixels, slot: int) -> None:
    """Write row ``y``'s gradients to two rows of the ring: their sizes, then their directions."""
    height, width = grey.shape
    row, above, below = np.uint64(y), np.uint64(max(y - 1, 0)), np.uint64(min(y + 1, height - 1))
    per_row = np.float32(0.5 if 0 < y < height - 1 else 1)
    for x in range(width - 2):
        across[np.uint64(x + 1)] = np.float32(0.5) * (grey[row, np.uint64(x + 2)] - grey[row, x])
    across[0] = grey[row, min(1, width - 1)] - grey[row, 0]
    across[width - 1] = grey[row, width - 1] - grey[row, max(width - 2, 0)]
    sizes, angles = np.uint64(slot), np.uint64(slot + 1)
    for x in range(width):
        dx, dy = across[x], per_row * (grey[below, x] - grey[above, x])
        ring[sizes, x], ring[angles, x] = math.sqrt(dx * dx + dy * dy), _direction(dx, dy)


@inline
def _share_out(ring: Pixels, slot: int, x: int, shares: Pixels, row: int) -> None:
    """Share a run's gradients between their two nearest directions: a vector for each of the 8."""
    size, angle = load(ring, (slot, x)), load(ring, (slot + 1, x))
    for direction in range(8):
        least = maximum(angle - 7, 0) if direction == 0 else fill(0)  # Direction 8 is 0 again.
        share = maximum(1 - distance(angle, direction), least)
        store(shares, (row, WIDTH * direction), size * share)


@inline
def _sum_down(shares: Pixels, first: int, weights: Pixels, start: int) -> tuple[Any, ...]:
    """Weigh the rows from ``first`` on, for four directions: as many as AVX2 has registers for."""
    a = b = c = d = fill(0)
    for tap in range(len(weights)):
        row, weight = first + tap, weights[tap]
        a += weight * load(shares, (row, start))
        b += weight * load(shares, (row, start + WIDTH))
        c += weight * load(shares, (row, start + 2 * WIDTH))
        d += weight * load(shares, (row, start + 3 * WIDTH))
    return a, b, c, d


@inline
def _extend_edges(lines: Pixels, row: int, reach: int, width: int) -> None:
    for past in range(reach):
        store(lines, (row, WIDTH * past), load(lines, (row, WIDTH * reach)))
        last = WIDTH * (reach + width - 1)
        store(lines, (row, last + WIDTH * (past + 1)), load(lines, (row, last)))


@inline
def _repeats(cell_xs: Numbers, first: int, middle: int, stop: int) -> bool:
    """Whether two lines have cells at the same columns, as on a grid."""
    if middle - first != stop - middle:
        return False
    differences = 0
    for i in range(middle - first):
        differences |= cell_xs[np.uint64(first + i)] ^ cell_xs[np.uint64(middle + i)]
    return differences == 0


@inline
def _sum_across(
    lines: Pixels,
    line: int,
    both: bool,
    weights: Pixels,
    cell_xs: Numbers,
    first: int,
    stop: int,
    cells: Pixels,
) -> None:
    """The cells of one line, four at a time. With ``both``, those of the next line too."""
    row, last = line >> 1, stop - 1
    for slot in range(first, stop, 4):
        slots = slot, min(slot + 1, last), min(slot + 2, last), min(slot + 3, last)
        a = b = c = d = fill(0)
        for tap in range(len(weights)):
            a += weights[tap] * load(lines, (row, WIDTH * (cell_xs[np.uint64(slots[0])] + tap)))
            b += weights[tap] * load(lines, (row, WIDTH * (cell_xs[np.uint64(slots[1])] + tap)))
            c += weights[tap] * load(lines, (row, WIDTH * (cell_xs[np.uint64(slots[2])] + tap)))
            d += weights[tap] * load(lines, (row, WIDTH * (cell_xs[np.uint64(slots[3])] + tap)))
        for own, sums in (slots[0], a), (slots[1], b), (slots[2], c), (slots[3], d):
            upper, lower = halves(sums)
            store(cells, (own, 0), lower if line & 1 else upper)
            if both:
                store(cells, (own + stop - first, 0), lower)


@inline
def _number_cells(
    corners: Corners, bin_size: int, height: int, width: int
) -> tuple[Numbers, Numbers, Numbers]:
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
    entries = slots.reshape(-1)
    for i in range(len(entries)):
        entries[i] = table[np.uint32(entries[i])]
    return slots, cell_xs[:n_slots], row_ends
