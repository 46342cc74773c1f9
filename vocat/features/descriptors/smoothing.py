"""Gaussian smoothing, with the image continued past its borders by its edge pixels.

With OpenCV's filters instead, Harris-Laplace takes 15% to 25% longer.
"""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from vocat.data.images import Pixels
from vocat.runtime.kernels import inline, kernel
from vocat.runtime.simd import WIDTH, aligned_zeros, load, store

_STRIDE = 4 * WIDTH


def smooth(grey: Pixels, sigma: float) -> Pixels:
    """Blur with a Gaussian that is cut off at three standard deviations."""
    return _smooth(grey, _half_window(sigma)) if sigma > 0 else grey


@cache
def _half_window(sigma: float) -> NDArray[np.float32]:
    weights = np.exp(-0.5 * (np.arange(math.ceil(3 * sigma) + 1) / sigma) ** 2)
    return (weights / (2 * weights.sum() - weights[0])).astype(np.float32)


@kernel
def _smooth(grey: Pixels, weights: NDArray[np.float32]) -> Pixels:
    height, width = grey.shape
    radius = len(weights) - 1
    span = (width + _STRIDE - 1) // _STRIDE * _STRIDE
    smoothed = np.empty_like(grey)
    line = np.zeros(span + 2 * radius, np.float32)
    ring = aligned_zeros(1, (2 * radius + 1) * span)[0]  # The latest rows, smoothed along x.
    before, after = np.empty(radius + 1, np.int64), np.empty(radius + 1, np.int64)
    starts = np.empty(height, np.int64)  # Of each row, in the ring.
    for y in range(height):
        starts[y] = y % (2 * radius + 1) * span
    for y in range(height + radius):
        if y < height:
            for x in range(width):
                line[np.uint64(radius + x)] = grey[np.uint64(y), np.uint64(x)]
            for tap in range(radius + 1):
                line[tap], line[radius + width - 1 + tap] = grey[y, 0], grey[y, width - 1]
                before[tap], after[tap] = radius - tap, radius + tap
            _filter(line, before, after, weights, ring, starts[y], span)
        if y >= radius:
            row = y - radius
            for tap in range(radius + 1):
                before[tap] = starts[max(row - tap, 0)]
                after[tap] = starts[min(row + tap, height - 1)]
            _filter(ring, before, after, weights, line, 0, span)
            for x in range(width):
                smoothed[np.uint64(row), np.uint64(x)] = line[np.uint64(x)]
    return smoothed


@inline
def _filter(
    source: Pixels,
    before: NDArray[np.int64],
    after: NDArray[np.int64],
    weights: NDArray[np.float32],
    target: Pixels,
    start: int,
    span: int,
) -> None:
    """Weigh the runs of ``source`` that begin at each offset. Four sums hide the adds' latency."""
    for x in range(0, span, _STRIDE):
        i = before[0] + x
        a, b = weights[0] * load(source, i), weights[0] * load(source, i + WIDTH)
        c, d = weights[0] * load(source, i + 2 * WIDTH), weights[0] * load(source, i + 3 * WIDTH)
        for tap in range(1, len(weights)):
            i, j, weight = before[tap] + x, after[tap] + x, weights[tap]
            a += weight * (load(source, i) + load(source, j))
            b += weight * (load(source, i + WIDTH) + load(source, j + WIDTH))
            c += weight * (load(source, i + 2 * WIDTH) + load(source, j + 2 * WIDTH))
            d += weight * (load(source, i + 3 * WIDTH) + load(source, j + 3 * WIDTH))
        store(target, start + x, a)
        store(target, start + x + WIDTH, b)
        store(target, start + x + 2 * WIDTH, c)
        store(target, start + x + 3 * WIDTH, d)
