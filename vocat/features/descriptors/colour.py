"""Colour channels for SIFT (van de Sande, Gevers and Snoek, 2008), and local colour statistics."""

import math

import cv2
import numpy as np

from vocat.data.images import Pixels, to_grey
from vocat.features.descriptors.cells import Corners
from vocat.features.descriptors.sift import Descriptors
from vocat.runtime.kernels import kernel

_OPPONENT = np.array([[1, -1, 0], [1, 1, -2], [1, 1, 1]]) / np.sqrt([[2], [6], [3]])


def channels(image: Pixels, descriptor: str) -> list[Pixels]:
    """The planes that a kind of SIFT describes.

    Transformed colour standardises each of R, G and B. SIFT ignores a channel's offset and gain
    already, so that is the same as describing R, G and B one by one.
    """
    if descriptor == "sift":
        return [to_grey(image)]
    if descriptor == "opponent-sift":
        image = cv2.transform(image, _OPPONENT)
    return list(cv2.split(image))


def colour_statistics(image: Pixels, corners: Corners, bin_size: int) -> Descriptors:
    """The mean and deviation of R, G and B in each of a SIFT patch's 16 cells: 96 values."""
    window = bin_size, bin_size
    return _gather(cv2.blur(image, window), cv2.blur(image * image, window), corners, bin_size)


# In NumPy, the fast recipe's encoding takes 15% longer.
@kernel
def _gather(means: Pixels, squares: Pixels, corners: Corners, bin_size: int) -> Descriptors:
    descriptors = np.empty((len(corners), 96), np.float32)
    for i in range(len(corners)):
        for cell in range(16):
            x = np.uint64(corners[i, 0] + cell % 4 * bin_size)
            y = np.uint64(corners[i, 1] + cell // 4 * bin_size)
            for channel in range(3):
                descriptors[i, 3 * cell + channel] = means[y, x, channel]
                descriptors[i, 48 + 3 * cell + channel] = squares[y, x, channel]
        for value in range(48):
            variance = descriptors[i, 48 + value] - descriptors[i, value] ** 2
            descriptors[i, 48 + value] = math.sqrt(max(variance, np.float32(0)))
    return descriptors
