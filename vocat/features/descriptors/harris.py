"""The Harris-Laplace detector (Mikolajczyk and Schmid, 2001; thesis 3.2.1 and Table 3.1).

A point is a spatial maximum of the Harris corner measure at which the scale-normalised Laplacian
also peaks over scale. Scales are ``min_scale * 2 ** (level / 3)``, and each doubling works on
an image of half the size. Derivatives are taken one level below the scale at which they are summed.
"""

import math
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from vocat.data.images import Pixels, check_grey
from vocat.features.descriptors.sift import Points
from vocat.features.descriptors.smoothing import smooth
from vocat.runtime.errors import InputError
from vocat.runtime.kernels import inline, kernel

FIRST_SCALE = 1.0
LEVELS = 3
CAMERA_BLUR = 0.5  # What a sampled photograph is assumed to have already.
_SMALLEST_OCTAVE = 16


def harris_laplace(
    grey: ArrayLike,
    harris_threshold: float = 1e-9,
    harris_k: float = 0.06,
    laplace_threshold: float = 0.03,
    min_scale: float = FIRST_SCALE,
) -> Points:
    """Corners as rows of (x, y, sigma). The thresholds suit an image that runs from 0 to 1.

    A larger ``min_scale`` gives fewer points, which repeat better.
    """
    if not 0.7 <= min_scale <= 100:
        raise InputError(f"min_scale must be from 0.7 to 100, not {min_scale!r}.")
    sigmas = [min_scale * 2 ** (level / LEVELS) for level in range(-1, LEVELS + 1)]
    base = smooth(check_grey(grey), math.sqrt(sigmas[0] ** 2 - CAMERA_BLUR**2))
    found, pixel = [np.empty((0, 3), np.float32)], 1
    while min(base.shape) >= _SMALLEST_OCTAVE:
        images = [base]
        for finer, coarser in pairwise(sigmas):
            images.append(smooth(images[-1], math.sqrt(coarser**2 - finer**2)))
        for level in range(1, LEVELS + 1):
            measure = corner_measure(images[level - 1], sigmas[level - 1], sigmas[level], harris_k)
            points = _select(
                measure,
                *images[level - 1 : level + 2],
                sigmas[level],
                np.float32(harris_threshold),
                float(laplace_threshold),
            )
            found.append(points * np.float32(pixel))
        base, pixel = np.ascontiguousarray(images[LEVELS][::2, ::2]), 2 * pixel
    return np.vstack(found)


def corner_measure(smoothed: Pixels, derivative_scale: float, window: float, k: float) -> Pixels:
    """``det(M) - k trace(M)**2``, where M is the windowed second-moment matrix of the gradient."""
    xx, yy, xy = (smooth(p, window) for p in _products(smoothed, np.float32(derivative_scale)))
    return _measure(xx, yy, xy, np.float32(k))


# With library calls for these two loops and for ``smooth``, Harris-Laplace takes 50% longer.
@kernel
def _products(image: Pixels, scale: np.float32) -> tuple[Pixels, Pixels, Pixels]:
    height, width = image.shape
    xx, yy, xy = np.empty_like(image), np.empty_like(image), np.empty_like(image)
    across = np.zeros(width, np.float32)
    half = np.float32(0.5) * scale
    for y in range(height):
        above, below = np.uint64(max(y - 1, 0)), np.uint64(min(y + 1, height - 1))
        for x in range(width - 2):
            across[np.uint64(x + 1)] = image[y, np.uint64(x + 2)] - image[y, x]
        for x in range(width):
            dx, dy = half * across[x], half * (image[below, x] - image[above, x])
            xx[y, x], yy[y, x], xy[y, x] = dx * dx, dy * dy, dx * dy
    return xx, yy, xy


@kernel
def _measure(xx: Pixels, yy: Pixels, xy: Pixels, k: np.float32) -> Pixels:
    for y in range(xx.shape[0]):
        for x in range(xx.shape[1]):
            trace = xx[y, x] + yy[y, x]
            xx[y, x] = xx[y, x] * yy[y, x] - xy[y, x] * xy[y, x] - k * trace * trace
    return xx


@inline
def _laplacian(image: Pixels, x: int, y: int, sigma: float) -> float:
    around = image[y - 1, x] + image[y + 1, x] + image[y, x - 1] + image[y, x + 1]
    return sigma * sigma * abs(around - 4 * image[y, x])


@inline
def _peak_offset(before: float, peak: float, after: float) -> float:
    """Where a parabola through three samples has its top."""
    return 0.5 * (before - after) / min(before + after - 2 * peak, -1e-30)


@kernel
def _select(
    measure: Pixels,
    finer: Pixels,
    image: Pixels,
    coarser: Pixels,
    sigma: float,
    harris_threshold: np.float32,
    laplace_threshold: float,
) -> Points:
    height, width = measure.shape
    ratio = 2 ** (1 / LEVELS)
    points = np.empty(((height // 2 + 1) * (width // 2 + 1), 3), np.float32)
    count = 0
    for y in range(1, height - 1):
        above, row, below = measure[y - 1], measure[y], measure[y + 1]
        for x in range(1, width - 1):
            peak = row[x]
            if peak <= max(harris_threshold, row[x - 1], row[x + 1], above[x], below[x]):
                continue
            if peak <= max(above[x - 1], above[x + 1], below[x - 1], below[x + 1]):
                continue
            blob = _laplacian(image, x, y, sigma)
            smaller = _laplacian(finer, x, y, sigma / ratio)
            larger = _laplacian(coarser, x, y, sigma * ratio)
            if blob > max(smaller, larger, laplace_threshold):
                points[count, 0] = x + _peak_offset(row[x - 1], peak, row[x + 1])
                points[count, 1] = y + _peak_offset(above[x], peak, below[x])
                points[count, 2] = sigma * ratio ** _peak_offset(smaller, blob, larger)
                count += 1
    return points[:count]
