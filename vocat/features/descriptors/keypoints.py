"""SIFT at detected points, through the same pooling as the dense grid."""

import math

import numpy as np
from numpy.typing import ArrayLike

from vocat.data.images import check_grey
from vocat.features.descriptors.harris import CAMERA_BLUR, FIRST_SCALE, LEVELS
from vocat.features.descriptors.sift import Descriptors, describe
from vocat.features.descriptors.smoothing import smooth
from vocat.runtime.errors import InputError

MAGNIFICATION = 4  # A cell's width, in units of a point's sigma.


def sift_at(grey: ArrayLike, points: ArrayLike, *, root: bool = False) -> Descriptors:
    """Upright SIFT at each (x, y, sigma), with cells about four sigmas wide.

    Sigma is rounded to the detector's nearest level and the position to that level's pixels, so
    the points of one level share their gradients.
    """
    image, points = check_grey(grey), np.asarray(points, np.float32)
    if points.ndim != 2 or points.shape[1] != 3 or not (abs(points) < 1e6).all():
        raise InputError("Points are finite rows of (x, y, sigma).")
    if (points[:, 2] <= 0).any():
        raise InputError("A point's sigma must be positive.")
    levels = np.rint(LEVELS * np.log2(points[:, 2] / FIRST_SCALE)).astype(int).clip(0)
    descriptors = np.empty((len(points), 128), np.float32)
    pixel = 1
    for level in np.unique(levels).tolist():
        while pixel < 2 ** (level // LEVELS):
            halved = smooth(image, math.sqrt(3) * CAMERA_BLUR)[::2, ::2]
            image, pixel = np.ascontiguousarray(halved), 2 * pixel
        bin_size = round(MAGNIFICATION * FIRST_SCALE * 2 ** (level % LEVELS / LEVELS))
        chosen = levels == level
        corners = np.rint(points[chosen, :2] / pixel - 1.5 * bin_size).astype(np.int32, order="C")
        descriptors[chosen] = describe(smooth(image, bin_size / 6), corners, bin_size, root=root)
    return descriptors
