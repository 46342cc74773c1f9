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
Window = tuple[int, int, int]  # Left, top and side.
WHOLE, MIDDLE = (0, 0, SIDE), (8, 8, 48)
_WEIGHTS = np.hypot(*np.mgrid[:8, :8]).astype(np.float32) ** 0.7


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


def outline(square: NDArray[Any], window: Window = WHOLE) -> Pixels:
    """The 64 lowest frequencies at unit length, weighted so that the very lowest do not rule."""
    left, top, side = window
    part = square[top : top + side, left : left + side].astype(np.float32)
    weighted = (cv2.dct(part)[:8, :8] * _WEIGHTS).ravel()
    return weighted / (np.linalg.norm(weighted) + np.float32(1e-6))


class OutlineIndex:
    """A forest of k-d trees, whose approximate search costs little more as the outlines grow."""

    def __init__(self, outlines: Pixels) -> None:
        cv2.setRNGSeed(0)
        self.outlines = outlines
        self.forest = cv2.flann_Index(outlines, {"algorithm": 1, "trees": 4})

    def nearest(self, queries: Sequence[Pixels], count: int) -> tuple[NDArray[Any], ...]:
        """Each query's ``count`` matches as query, row and cosine, with the best of all first."""
        count = min(count, len(self.outlines))
        rows, squared = self.forest.knnSearch(np.array(queries), count, params={"checks": 192})
        order = np.argsort(squared, axis=None, kind="stable")
        return order // count, rows.ravel()[order], 1 - squared.ravel()[order] / 2


def detail(square: Pixels) -> Pixels:
    """The mixed derivative. It ignores level and upright lines, which aligned pictures share."""
    return cv2.Sobel(blurred(square, 0.7), -1, 1, 1, scale=0.25)


def agreement(first: Pixels, second: Pixels, windows: tuple[Window, Window]) -> tuple[float, float]:
    """The correlation of fine detail that two thirds of the picture reach, and that nearly all do.

    The two are aligned, from the guess that their ``windows`` show the same view. Parts that are
    blank in both do not count.
    """
    try:
        warp = _alignment(second, first, *windows)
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


def _alignment(template: Pixels, square: Pixels, target: Window, source: Window) -> Pixels:
    scale = target[2] / source[2]
    left, top = (np.array(target[:2]) - scale * np.array(source[:2])) / 2
    warp = np.array([[scale, 0, left], [0, scale, top]], np.float32)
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
