"""How alike two pictures are: outlines to search by, and fine detail to decide by."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from vocat.data.images import Pixels, read_image
from vocat.runtime.errors import InputError
from vocat.runtime.parallel import parallel_stream

SIDE = 64
TURNS = 8
# The shares of a side that centred crops keep, so that a picture finds its cropped copy.
CROPS = (1.0, 0.88, 0.77)
_FREQUENCY = np.hypot(*np.mgrid[:8, :8]).astype(np.float32)


def thumbnails(paths: Sequence[Path]) -> tuple[NDArray[np.uint8], NDArray[np.uint64]]:
    """Grey squares at full contrast, and hashes of the pixels. An unreadable file gives zeros."""
    squares = np.zeros((len(paths), SIDE, SIDE), np.uint8)
    hashes = np.zeros(len(paths), np.uint64)

    def read(path: Path) -> tuple[Any, int]:
        try:
            pixels = read_image(path, 120)
        except InputError:
            return 0, 0
        grey = resized(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), SIDE)
        # The added grey level keeps a flat picture's rounding errors from being stretched.
        square = np.rint(255 * (grey - grey.min()) / (np.ptp(grey) + 1 / 255))
        return square, int.from_bytes(hashlib.sha256(pixels.tobytes()).digest()[:8])

    for row, result in enumerate(parallel_stream(read, paths, progress="Looking for copies")):
        squares[row], hashes[row] = result
    return squares, hashes


def resized(square: NDArray[Any], side: int) -> Pixels:
    return cv2.resize(square.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA)


def turned(square: NDArray[Any], turn: int) -> Pixels:
    """One of a square's eight flips and quarter turns."""
    return np.ascontiguousarray(np.rot90(square.T if turn >= 4 else square, turn), np.float32)


def outline(square: NDArray[Any], crop: float = 1.0) -> Pixels:
    """The 64 lowest frequencies at unit length, weighted so that the very lowest do not rule."""
    margin = round(SIDE * (1 - crop) / 2)
    kept = square[margin : SIDE - margin, margin : SIDE - margin].astype(np.float32)
    weighted = (cv2.dct(kept)[:8, :8] * _FREQUENCY).ravel()
    return weighted / (np.linalg.norm(weighted) + np.float32(1e-6))


def nearest(known: Pixels, queries: Pixels, count: int) -> tuple[NDArray[np.int32], Pixels]:
    """The known outlines nearest each query, and their cosines, by a forest of k-d trees."""
    cv2.setRNGSeed(0)
    forest = cv2.flann_Index(known, {"algorithm": 1, "trees": 4})
    rows, squared = forest.knnSearch(queries, min(count, len(known)), params={"checks": 512})
    return rows, 1 - squared / 2


def detail(square: Pixels) -> Pixels:
    """The mixed derivative. It ignores level and upright lines, which aligned pictures share."""
    return cv2.Sobel(blurred(square, 0.7), -1, 1, 1, scale=0.25)


def agreement(first: Pixels, second: Pixels, crop: float) -> tuple[float, float]:
    """The correlation of fine detail that two thirds of the picture reach, and that nearly all do.

    ``second`` is first aligned with ``first``, of which it is thought to be this centred crop.
    Parts that are blank in both do not count.
    """
    try:
        warp = _alignment(second, first, crop)
    except cv2.error:  # This is how OpenCV says that they do not align.
        return 0.0, 0.0
    one, other = detail(warped(first, warp, SIDE)), detail(second)
    covered = warped(np.ones_like(first), warp, SIDE) > 0.99
    inside = cv2.erode(covered.astype(np.uint8), np.ones((7, 7)), borderValue=0) > 0
    energy = blurred(one**2 + other**2, 1.5) / 2
    judged = inside & (energy > 0.06)
    if inside.mean() < 0.4 or not judged.any():
        return 0.0, 0.0
    local = np.sort(blurred(one * other, 1.5)[judged] / energy[judged])
    return float(local[len(local) // 3]), float(local[len(local) // 100])


def warped(square: Pixels, warp: Pixels, side: int) -> Pixels:
    return cv2.warpAffine(square, warp, (side, side), flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP)


def refined(template: Pixels, square: Pixels, warp: Pixels, steps: int) -> tuple[float, Pixels]:
    """Improve an affine map from the template into the square (Evangelidis and Psarakis, 2008)."""
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, steps, 3e-3)
    return cv2.findTransformECC(template, square, warp, cv2.MOTION_AFFINE, stop, None, 1)


def blurred(square: Pixels, sigma: float) -> Pixels:
    return cv2.GaussianBlur(square, (0, 0), sigma)


def _alignment(template: Pixels, square: Pixels, crop: float) -> Pixels:
    shift = (1 - crop) * (SIDE / 2 - 1) / 2
    warp = np.array([[crop, 0, shift], [0, crop, shift]], np.float32)
    small = (blurred(_evened(resized(each, SIDE // 2)), 0.8) for each in (template, square))
    correlation, warp = refined(next(small), next(small), warp, 12)
    if correlation < 0.7:
        raise cv2.error("too unlike to be worth refining")
    warp[:, 2] = 2 * warp[:, 2] + (1 - warp[:, :2].sum(axis=1)) / 2  # To the full size's pixels.
    return refined(_evened(template), _evened(square), warp, 4)[1]


def _evened(square: Pixels) -> Pixels:
    """The same contrast everywhere, so that neither lighting nor one bold object leads."""
    edges = square - blurred(square, 2.5)
    return edges / np.sqrt(blurred(edges**2, 3) + 9)
