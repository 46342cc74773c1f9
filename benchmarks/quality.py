"""Measures that show two implementations to be equally good."""

import cv2
import numpy as np


def repeatability(detect, images, angle, zoom, gain=1):
    """The share of points that are found again, at their place and scale, after a known change."""
    repeated = []
    for image in images:
        height, width = image.shape
        move = cv2.getRotationMatrix2D((width // 2, height // 2), angle, zoom)
        moved = cv2.warpAffine(
            image, move, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
        )
        before, after = detect(image), detect(gain * moved + np.float32(gain - 1))
        places, scales = before[:, :2] @ move[:, :2].T + move[:, 2], zoom * before[:, 2:]
        visible = ((places > 8) & (places < (width - 8, height - 8))).all(axis=1)
        near = np.linalg.norm(places[:, None] - after[:, :2], axis=2) < np.maximum(1.5, scales / 2)
        alike = abs(np.log(scales / after[:, 2])) < np.log(1.29)  # An overlap error of 40%.
        repeated.append((near & alike).any(axis=1)[visible])
    return float(np.concatenate(repeated).mean())


def mean_repeatability(detect, images):
    """Over a turn of 30 degrees, a zoom of 1.4, and a turn of 15 with a zoom of 0.75."""
    changes = (30, 1), (0, 1.4), (15, 0.75)
    return float(np.mean([repeatability(detect, images, *change) for change in changes]))
