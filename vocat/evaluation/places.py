"""From a map of evidence to a point and a box, and whether they find the true object.

A map is any (rows, columns) array that covers the photograph. Points and boxes are in the
photograph's pixels, measured from its top left corner.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from vocat.data.dataset import Box, folded
from vocat.evaluation.curves import Floats, defined_mean
from vocat.evaluation.intervals import Bootstrap

Corners = tuple[float, float, float, float]  # Left, top, right and bottom.
Point = tuple[float, float]
MEASURES = "pointing", "corloc"
BOX_CUT = 0.5  # A share of the map's peak.
TOLERANCE = 15  # Pixels, on a photograph of VOC's size (Zhang et al., 2016).
_VOC_SIDE, _BOX_STEPS = 500, 104


def judge(
    maps: NDArray[np.floating] | None,
    boxes: Sequence[Box],
    classes: Sequence[str],
    size: tuple[int, int],
) -> Floats:
    """(measures, classes) for one photograph: 1 for a hit, 0 for a miss, NaN with nothing to find.

    ``maps`` is (rows, columns, classes), or None for the centre guess. A difficult object is never
    asked for, but finding one is no mistake.
    """
    hits = np.full((len(MEASURES), len(classes)), np.nan)
    for column, name in enumerate(classes):
        own = [box for box in boxes if folded(box.name) == folded(name)]
        if all(box.difficult for box in own):
            continue
        if maps is None:
            point, found = centre_guess(size)
        else:
            point, found = peak_of(maps[..., column], size), box_of(maps[..., column], size)
        hits[:, column] = points_at(point, own, size), covers(found, own)
    return hits


def hit_rates(hits: ArrayLike, groups: ArrayLike | None = None) -> dict[str, Floats]:
    """Each measure's mean over classes, from what ``judge`` gave each photograph.

    The values are ``Bootstrap`` results: take paired differences of them, or call ``interval``.
    """
    tables = np.asarray(hits).swapaxes(0, 1)
    bootstrap = Bootstrap.of(tables[0], groups)
    return {
        name: defined_mean(bootstrap.shares(table == 1, ~np.isnan(table), np.nan_to_num(table)))
        for name, table in zip(MEASURES, tables)
    }


def peak_of(evidence: ArrayLike, size: tuple[int, int]) -> Point:
    """The middle of the strongest cell. ``size`` is the photograph's width and height."""
    rows, columns = np.shape(evidence)
    row, column = divmod(int(np.argmax(evidence)), columns)
    return (column + 0.5) * size[0] / columns, (row + 0.5) * size[1] / rows


def box_of(evidence: ArrayLike, size: tuple[int, int], cut: float = BOX_CUT) -> Corners:
    """Bounds the heaviest connected region above ``cut`` of the peak; with no evidence, it all."""
    values, (width, height) = np.asarray(evidence, np.float32), size
    if not values.max() > 0:
        return 0.0, 0.0, float(width), float(height)
    finer = -(-_BOX_STEPS // max(values.shape))  # So that an edge can fall inside a cell.
    values = cv2.resize(values, None, fx=finer, fy=finer)
    regions, _ = ndimage.label(values >= cut * values.max())
    heaviest = np.bincount(regions.ravel(), values.ravel())[1:].argmax()
    down, across = ndimage.find_objects(regions)[heaviest]
    rows, columns = values.shape
    return (
        across.start * width / columns, down.start * height / rows,
        across.stop * width / columns, down.stop * height / rows,
    )  # fmt: skip


def centre_guess(size: tuple[int, int]) -> tuple[Point, Corners]:
    """The guess that needs no model: the middle, and a box there with half the picture's area."""
    (width, height), margin = size, (1 - 0.5**0.5) / 2
    box = margin * width, margin * height, (1 - margin) * width, (1 - margin) * height
    return (width / 2, height / 2), box


def points_at(point: Point, boxes: Sequence[Box], size: tuple[int, int]) -> bool:
    """The pointing game. Its tolerance scales with the photograph."""
    (x, y), reach = point, TOLERANCE * max(size) / _VOC_SIDE
    return any(
        np.hypot(max(box.left - x, x - box.right, 0), max(box.top - y, y - box.bottom, 0)) <= reach
        for box in boxes
    )


def covers(found: Corners, boxes: Sequence[Box]) -> bool:
    """CorLoc (Deselaers et al., 2012): the box overlaps a true one by half."""
    return any(overlap(found, box[1:5]) >= 0.5 for box in boxes)


def overlap(first: Corners, second: Corners) -> float:
    """Intersection over union."""
    shared = _area(*map(max, first[:2], second[:2]), *map(min, first[2:], second[2:]))
    return shared and shared / (_area(*first) + _area(*second) - shared)


def _area(*corners: float) -> float:
    left, top, right, bottom = corners
    return max(right - left, 0) * max(bottom - top, 0)
