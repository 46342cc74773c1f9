"""Choosing points in an image and describing them: the stream that feeds every encoding."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vocat.data.images import Pixels, to_grey
from vocat.features.descriptors import colour, dinov2
from vocat.features.descriptors.cells import Corners
from vocat.features.descriptors.harris import harris_laplace
from vocat.features.descriptors.keypoints import MAGNIFICATION, sift_at
from vocat.features.descriptors.sift import Descriptors, Points, centres, describe, grid_corners
from vocat.features.descriptors.smoothing import smooth
from vocat.runtime.errors import InputError, check_choice, check_whole

LENGTHS = {
    "sift": 128, "rgb-sift": 384, "opponent-sift": 384, "colour": 96,
    "dinov2": dinov2.TOKEN_LENGTH,
}  # fmt: skip
_OWN_CELL_WIDTH = 4  # For drawing the points of a function that gives no sizes.
Thinning = Callable[[NDArray[Any], int, int], NDArray[Any]]
OwnDescriptor = Callable[[Pixels], tuple[Any, Any]]


class Local(NamedTuple):
    """Descriptors, their points (x, y, cell width), and their places as fractions of the view."""

    points: Points
    places: NDArray[np.float32]
    descriptors: Descriptors

    def take(self, rows: NDArray[Any]) -> Local:
        return Local(*(part[rows] for part in self))


@dataclass(frozen=True)
class Describer:
    detector: str = "dense"
    descriptor: Any = "sift"  # A name, or an OwnDescriptor.
    step: int = 6
    bin_sizes: tuple[int, ...] = (6,)
    root: bool = False
    min_contrast: float = 0.0

    def __post_init__(self) -> None:
        check_choice("value for root", self.root, (True, False))
        if callable(self.descriptor):
            return
        check_choice("detector", self.detector, ("dense", "harris-laplace"))
        check_choice("descriptor", self.descriptor, LENGTHS)
        check_whole("step", self.step, most=1000)
        check_whole("The number of bin sizes", len(self.bin_sizes), most=32)
        for size in self.bin_sizes:
            check_whole("A bin size", size, most=1000)
        if self.detector != "dense" and "sift" not in self.descriptor:
            raise InputError(f"The {self.descriptor} descriptor needs the dense detector.")

    @property
    def length(self) -> int:
        return LENGTHS[self.descriptor]

    def __call__(self, image: Pixels, thin: Thinning | None = None) -> Local:
        """``thin(rows, scale, n_scales)`` may drop some of one scale's candidate points."""
        if callable(self.descriptor) or self.descriptor == "dinov2":
            own = callable(self.descriptor)
            found = _checked(self.descriptor(image.copy())) if own else dinov2.tokens(image)[:2]
            local = located(*found, image)
            return local.take(thin(np.arange(len(local.points)), 0, 1)) if thin else local
        if self.detector == "dense":
            layout = (image.shape[:2], self.step, self.bin_sizes)
            grids, points, places = _grids(*layout, thin) if thin else _whole_grids(*layout)
            return Local(points, places, self._on_grids(image, grids))
        points = harris_laplace(to_grey(image))
        points = thin(points, 0, 1) if thin else points
        planes = colour.channels(image, self.descriptor)
        descriptors = _join([sift_at(plane, points, root=self.root) for plane in planes], 1)
        return located(points * np.array([1, 1, MAGNIFICATION], np.float32), descriptors, image)

    def _on_grids(self, image: Pixels, grids: list[Corners]) -> Descriptors:
        if self.descriptor == "colour":
            parts = [colour.colour_statistics(image, *pair) for pair in zip(grids, self.bin_sizes)]
            return _join(parts, 0)
        descriptors, start = np.empty((sum(map(len, grids)), self.length), np.float32), 0
        planes = colour.channels(image, self.descriptor)
        for corners, size in zip(grids, self.bin_sizes):
            for number, plane in enumerate(planes if len(corners) else []):
                describe(
                    smooth(plane, size / 6), corners, size, root=self.root,
                    min_contrast=self.min_contrast, into=(descriptors[start:], 128 * number),
                )  # fmt: skip
            start += len(corners)
        return descriptors


def located(points: Points, descriptors: Descriptors, image: Pixels) -> Local:
    return Local(points, _places(points, image.shape), descriptors)


def _checked(returned: Any) -> tuple[Points, Descriptors]:
    """What a user's function returned, as the arrays that the kernels trust."""
    wanted = (
        "A descriptor function returns (points, descriptors): an array with a row of x, y for "
        "each point, and an array with a row of numbers for each point."
    )
    try:
        points, descriptors = (np.ascontiguousarray(part, np.float32) for part in returned)
    except TypeError, ValueError:
        raise InputError(wanted) from None
    if not len(points) and descriptors.size <= 1:  # OpenCV gives None when it finds no points.
        return np.empty((0, 3), np.float32), np.empty((0, 0), np.float32)
    if points.shape not in ((len(descriptors), 2), (len(descriptors), 3)) or descriptors.ndim != 2:
        raise InputError(f"{wanted} Their shapes were {points.shape} and {descriptors.shape}.")
    if not (np.isfinite(points).all() and np.isfinite(descriptors).all()):
        raise InputError("The descriptor function gave NaN or infinity. Did it divide by zero?")
    if points.shape[1] == 2:
        points = np.column_stack([points, np.full(len(points), _OWN_CELL_WIDTH, np.float32)])
    return points, descriptors


def _places(points: Points, shape: tuple[int, ...]) -> NDArray[np.float32]:
    return np.divide(points[:, :2], [shape[1], shape[0]], dtype=np.float32)


def _grids(
    shape: tuple[int, ...], step: int, sizes: tuple[int, ...], thin: Thinning | None = None
) -> tuple[list[Corners], Points, NDArray[np.float32]]:
    """Each scale's corners, and the points and places of them all."""
    grids = [grid_corners(shape, step, size) for size in sizes]
    if thin:
        grids = [thin(corners, scale, len(sizes)) for scale, corners in enumerate(grids)]
    points = _join([centres(corners, size) for corners, size in zip(grids, sizes)], 0)
    places = _places(points, shape)
    points.flags.writeable = places.flags.writeable = False  # Images of one shape share them.
    return grids, points, places


_whole_grids = lru_cache(8)(_grids)


def _join(parts: list[NDArray[np.float32]], axis: int) -> NDArray[np.float32]:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis)
