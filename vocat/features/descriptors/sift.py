"""Upright SIFT descriptors (Lowe, 2004), following VLFeat's ``vl_dsift`` with a flat window.

A descriptor is 4 x 4 cells, ``bin_size`` pixels apart, each a histogram of 8 gradient directions.
Value ``32 * row + 8 * column + direction`` belongs to one cell; direction 0 points along +x and
direction 2 along +y, which is down. Pixel (0, 0) has its centre at x = 0, y = 0.

Each gradient is shared between its two nearest directions and, by a triangle, between the nearest
cells. "Flat window" means that Lowe's Gaussian weight is averaged over each cell instead of being
applied to each pixel. A cell is then the same for every descriptor that reads it, so ``cells.py``
pools it once.
"""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vocat.data.images import Pixels, check_grey
from vocat.features.descriptors.cells import Corners, pool_cells
from vocat.features.descriptors.smoothing import smooth
from vocat.runtime.errors import check_whole
from vocat.runtime.kernels import kernel
from vocat.runtime.simd import WIDTH, fill, fill8, load, load8, minimum, store, total

Points = NDArray[np.float32]
Descriptors = NDArray[np.float32]

CLIP = 0.2  # Lowe's cap on one value of a unit descriptor, which tames strong edges.
_BLOCK = 32  # Descriptors that stay in the cache from one pass to the next.
_EPSILON = np.float32(1.19e-7)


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
        slots, cells = pool_cells(grey, corners, bin_size)
        floor = np.float32(min_contrast * (3 * bin_size + 1) ** 2)
        _gather(slots, cells, _cell_weights(bin_size), bool(root), floor, descriptors, column)
    return descriptors


@cache
def _cell_weights(bin_size: int) -> NDArray[np.float32]:
    """For each of the 128 values, the mean of Lowe's Gaussian window over its cell."""
    offsets = np.arange(1 - bin_size, bin_size) - bin_size * (np.arange(4)[:, None] - 1.5)
    means = np.exp(-0.5 * (offsets / (2 * bin_size)) ** 2).mean(axis=1)
    return np.outer(means, means).repeat(8).astype(np.float32)


# With plain loops, dense SIFT at a step of 3 takes 30% longer.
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
    # Each pass is a loop of its own, so that the processor overlaps one descriptor with the next.
    for first in range(0, len(slots), _BLOCK):
        block = range(first, min(first + _BLOCK, len(slots)))
        for i in block:
            mass = squares = fill8(0)
            for cell in range(16):
                values = load8(cells, (slots[i, cell], 0)) * load8(weights, 8 * cell)
                mass += values
                squares += values * values
                store(descriptors, (i, column + 8 * cell), values)
            scales[i] = np.float32(total(mass) >= floor) / (math.sqrt(total(squares)) + _EPSILON)
        for i in block:
            sums = clipped_squares = fill(0)
            for start in range(column, column + 128, WIDTH):
                clipped = minimum(load(descriptors, (i, start)) * scales[i], CLIP)
                sums += clipped
                clipped_squares += clipped * clipped
                store(descriptors, (i, start), clipped)
            length = total(sums) if root else math.sqrt(total(clipped_squares))
            scales[i] = np.float32(1) / (length + _EPSILON)
        for i in block:
            for start in range(column, column + 128, WIDTH):
                store(descriptors, (i, start), scales[i] * load(descriptors, (i, start)))
            if root:
                for value in range(128):
                    place = np.uint64(column + value)
                    descriptors[i, place] = math.sqrt(descriptors[i, place])
