"""Sharing points among Gaussians and summing them, touching only the shares that are not tiny.

A block's likely pairs of a Gaussian and a point are listed by Gaussian, four points at a time, so
that each Gaussian's weights and sums are fetched once for four points.

With a full matrix product and plain loops, a photograph's Fisher vector takes 40% to 80% longer.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vocat.features.codebooks.shortlist import (
    SPILL,
    WORD,
    Indices,
    Table,
    append_marked,
    block_for,
    shortlist,
)
from vocat.runtime.kernels import inline, kernel
from vocat.runtime.simd import WIDTH, Values, aligned_zeros, copy_row, fill, load, store, total

# A Gaussian that is under 1/10,000 as likely as a descriptor's best gets none of it.
_LOG_CUTOFF = np.float32(math.log(1e4))
_BLOCK = 16 * WORD
_NOBODY = _BLOCK  # One more point, of zeros and with no share, that makes up a four.


class _Fours(NamedTuple):
    """Each of ``gaussians`` has four places in ``owners``, for points, and four in ``shares``."""

    gaussians: Indices
    owners: Indices
    shares: Values


@kernel
def weighted_sums(
    table: Table, n_gaussians: int, points: Values, cells: NDArray[np.int32], n_cells: int
) -> tuple[Values, Values]:
    """``Mixture.moments``, given a table of the mixture's ``log_density_terms``."""
    length, block = points.shape[1], block_for(table, np.int64(_BLOCK + 1))
    mass = np.zeros((n_cells, n_gaussians), np.float32)
    sums = np.empty((n_cells, n_gaussians, 2 * length), np.float32)
    most = n_gaussians * _BLOCK + SPILL
    room = _Fours(
        np.empty(most // 4, np.uint32), np.empty(most, np.uint32), np.empty(most, np.float32)
    )
    for cell in range(n_cells):
        padded, n_points = aligned_zeros(n_gaussians, table.rows.shape[1]), np.int64(0)
        for point in range(len(points)):
            if cells[point] == cell:
                copy_row(points, point, 0, length, block.points, n_points, 0)
                n_points += 1
            if n_points == _BLOCK or (n_points and point == len(points) - 1):
                shortlist(table, block, n_points, _LOG_CUTOFF)
                fours = _list_in_fours(block.marks[:n_gaussians], room)
                _score(fours, block.points, table.rows, table.offsets)
                _to_posteriors(fours.shares, fours.owners)
                _add(fours, block.points, mass[cell], padded)
                n_points = np.int64(0)
        for k in range(n_gaussians):
            copy_row(padded, k, 0, length, sums[cell], k, 0)
            copy_row(padded, k, block.points.shape[1], length, sums[cell], k, length)
    return mass, sums


@inline
def _list_in_fours(marks: NDArray[np.uint32], room: _Fours) -> _Fours:
    (gaussians, owners, shares), count = room, 0
    for gaussian in range(len(marks)):
        end = append_marked(marks, gaussian, owners, 4 * count)
        for step in range(3):
            owners[np.uint64(end + step)] = _NOBODY
        while 4 * count < end:
            gaussians[np.uint64(count)] = gaussian
            count += 1
    return _Fours(gaussians[:count], owners[: 4 * count], shares[: 4 * count])


@inline
def _four(values: NDArray[Any], number: int) -> tuple[Any, Any, Any, Any]:
    i = np.uint64(4 * number)
    return values[i], values[i + np.uint64(1)], values[i + np.uint64(2)], values[i + np.uint64(3)]


@inline
def _score(fours: _Fours, points: Values, weights: Values, offsets: Values) -> None:
    """Write each pair's log density to its place in ``shares``."""
    (gaussians, owners, shares), half = fours, points.shape[1]
    for number in range(len(gaussians)):
        k, (a, b, c, d) = gaussians[number], _four(owners, number)
        p = q = r = s = fill(0)
        for start in range(0, half, WIDTH):
            pull, bend = load(weights, (k, start)), load(weights, (k, half + start))
            w, x = load(points, (a, start)), load(points, (b, start))
            y, z = load(points, (c, start)), load(points, (d, start))
            p, q = p + w * (pull + bend * w), q + x * (pull + bend * x)
            r, s = r + y * (pull + bend * y), s + z * (pull + bend * z)
        for step, score in enumerate((total(p), total(q), total(r), total(s))):
            shares[np.uint64(4 * number + step)] = score + offsets[k]


@inline
def _to_posteriors(shares: Values, owners: Indices) -> None:
    """A softmax over each point's log densities, in passes that the compiler can vectorise."""
    tops, wholes = np.empty(_BLOCK + 1, np.float32), np.zeros(_BLOCK + 1, np.float32)
    tops.fill(-np.inf)
    tops[_NOBODY], wholes[_NOBODY] = np.inf, 1
    for pair in range(len(shares)):
        tops[owners[pair]] = max(tops[owners[pair]], shares[pair])
    for pair in range(len(shares)):
        shares[pair] = tops[owners[pair]] - shares[pair]
    for pair in range(len(shares)):
        shares[pair] = _decay(shares[pair])
    for pair in range(len(shares)):
        wholes[owners[pair]] += shares[pair]
    for point in range(len(wholes)):
        wholes[point] = np.float32(1) / wholes[point]
    for pair in range(len(shares)):
        shares[pair] *= wholes[owners[pair]]


@inline
def _decay(gap: np.float32) -> np.float32:
    """``exp(-gap)`` up to the cutoff, and then 0. The library's ``exp`` does not vectorise."""
    eighth, power = min(gap, _LOG_CUTOFF) * np.float32(1 / 8), np.float32(1)
    for order in range(10, 0, -1):
        power = np.float32(1) + power * eighth * np.float32(1 / order)
    for _ in range(3):
        power *= power
    return np.float32(gap < _LOG_CUTOFF) / power


@inline
def _add(fours: _Fours, points: Values, mass: Values, sums: Values) -> None:
    (gaussians, owners, shares), half = fours, points.shape[1]
    for number in range(len(gaussians)):
        k, (a, b, c, d) = gaussians[number], _four(owners, number)
        p, q, r, s = _four(shares, number)
        mass[k] += p + q + r + s
        for start in range(0, half, WIDTH):
            w, x = load(points, (a, start)), load(points, (b, start))
            y, z = load(points, (c, start)), load(points, (d, start))
            pw, qx, ry, sz = p * w, q * x, r * y, s * z
            first, second = (k, start), (k, half + start)
            store(sums, first, load(sums, first) + (pw + qx + (ry + sz)))
            store(sums, second, load(sums, second) + (pw * w + qx * x + ry * y + sz * z))
