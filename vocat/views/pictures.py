"""Figures made of photographs: galleries, points, patches and maps."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PatchCollection
from matplotlib.colors import to_rgb
from matplotlib.patches import Circle, Rectangle
from numpy.typing import ArrayLike, NDArray

from vocat.data.dataset import Box
from vocat.data.images import Photo, Pixels, as_image
from vocat.features.bag import BagOfWords
from vocat.features.descriptors.sift import Points
from vocat.views.theme import BLUE, GREY, INK, PAGE, PALETTE, VERMILION, panels, themed

PATCH_PIXELS = 48
HIGHLIGHT = "#FFD400"


@themed()
def photo(image: ArrayLike, heading: str = "", *, ax: Axes | None = None, **options: Any) -> Axes:
    ax = ax or panels()
    ax.imshow(np.asarray(image), cmap=options.pop("cmap", "gray"), **options)
    ax.set_title(heading, fontsize=8)
    ax.set_axis_off()
    return ax


def gallery(images: Sequence[ArrayLike], headings: Sequence[str], columns: int = 4) -> NDArray[Any]:
    rows = max(1, -(-len(images) // columns))
    aspect = min(1.0, max((np.shape(image)[0] / np.shape(image)[1] for image in images), default=1))
    axes = panels(
        rows, columns, size=(PAGE, rows * (aspect * PAGE / columns + 0.22) + 0.3), squeeze=False
    )
    for ax in axes.flat:
        ax.set_axis_off()
    for ax, image, heading in zip(axes.flat, images, headings):
        photo(image, heading[: 120 // columns], ax=ax)
        # A pale picture would have no edge.
        ax.add_artist(Rectangle((0, 0), 1, 1, transform=ax.transAxes, fill=False, ec=GREY, lw=0.8))
    return axes.ravel()


def draw_boxes(ax: Axes, boxes: Sequence[Box], scale: float = 1) -> Axes:
    """Solid for objects, dashed for difficult ones."""
    for box in boxes:
        left, top, right, bottom = (scale * side for side in box[1:5])
        style: dict[str, Any] = (
            {"ls": "--", "color": "white"} if box.difficult else {"color": HIGHLIGHT}
        )
        ax.add_artist(
            Rectangle((left, top), right - left, bottom - top, fill=False, lw=1.2, **style)
        )
    return ax


def draw_points(ax: Axes, points: Points, *, circles: bool) -> Axes:
    if circles:
        rings = [Circle((x, y), size) for x, y, size in points]
        ax.add_collection(
            PatchCollection(rings, facecolor="none", edgecolor=HIGHLIGHT, lw=0.5), autolim=False
        )
    else:
        ax.plot(
            points[:, 0],
            points[:, 1],
            ".",
            color=HIGHLIGHT,
            ms=4,
            mew=0.3,
            mec=INK,
            scalex=False,
            scaley=False,
        )
    return ax


def draw_window(ax: Axes, point: ArrayLike) -> Axes:
    """The square of four cells a side that a descriptor at (x, y, cell width) covers."""
    x, y, cell = np.asarray(point)
    ax.add_artist(
        Rectangle(
            (x - 2 * cell, y - 2 * cell), 4 * cell, 4 * cell, fill=False, lw=1.6, color=VERMILION
        )
    )
    return ax


@themed()
def descriptor_stars(
    descriptor: ArrayLike, backdrop: ArrayLike | None = None, *, ax: Axes | None = None
) -> Axes:
    """A SIFT descriptor as 16 stars; each ray's length is the gradient energy in its direction."""
    ax, values = ax or panels(size=(2.4, 2.5)), np.asarray(descriptor)[:128].reshape(4, 4, 8)
    if backdrop is not None:
        ax.imshow(np.asarray(backdrop), cmap="gray", extent=(0, 4, 4, 0), alpha=0.6)
    rows, columns, directions = np.indices(values.shape).reshape(3, -1)
    centres, angles = np.c_[columns, rows] + 0.5, directions * np.pi / 4
    rays = (
        0.48
        * values.reshape(-1, 1)
        / max(values.max(), 1e-9)
        * np.c_[np.cos(angles), np.sin(angles)]
    )
    ax.add_collection(
        LineCollection(list(np.stack([centres, centres + rays], 1)), color=BLUE, lw=1.6)
    )
    ax.set(
        xlim=(0, 4),
        ylim=(4, 0),
        aspect="equal",
        xticks=range(5),
        yticks=range(5),
        title="a patch and its descriptor",
    )
    ax.tick_params(length=0, labelbottom=False, labelleft=False)
    ax.grid(color=GREY)
    return ax


def patch(image: Pixels, point: ArrayLike) -> Pixels:
    """The pixels under a descriptor, at a standard size."""
    x, y, cell = map(float, np.asarray(point))
    side = max(4, round(4 * cell))
    return cv2.resize(cv2.getRectSubPix(image, (side, side), (x, y)), (PATCH_PIXELS, PATCH_PIXELS))


def mosaic(tiles: Sequence[Pixels], columns: int = 12, rows: int | None = None) -> Pixels:
    rows, pitch = rows or max(1, -(-len(tiles) // columns)), PATCH_PIXELS + 3
    sheet = np.ones((rows * pitch, columns * pitch, 3), np.float32)
    for number, tile in enumerate(tiles[: rows * columns]):
        top, left = pitch * (number // columns), pitch * (number % columns)
        sheet[top : top + PATCH_PIXELS, left : left + PATCH_PIXELS] = tile.clip(0, 1)
    return sheet


class PatchIndex:
    """Where each visual word occurs in a few photographs."""

    def __init__(self, bag: BagOfWords, photos: Sequence[Photo], n_photos: int = 60) -> None:
        chosen = [
            photos[row] for row in np.unique(np.linspace(0, len(photos) - 1, n_photos).astype(int))
        ]
        points, words = zip(*map(bag.words, chosen))
        self.images = [(255 * bag.read(one)).astype(np.uint8) for one in chosen]
        self.points, self.words = np.vstack(points), np.concatenate(words)
        self.owners = np.arange(len(chosen)).repeat([len(found) for found in words])

    def patches(self, word: int, count: int = 12) -> list[Pixels]:
        """Examples of a word, from as many different photographs as possible."""
        found = np.flatnonzero(self.words == word)
        found = np.random.default_rng(word).permutation(found)
        firsts = np.unique(self.owners[found], return_index=True)[1]
        rows = np.r_[found[firsts], np.delete(found, firsts)][:count]
        return [patch(self.images[self.owners[r]], self.points[r]) / np.float32(255) for r in rows]


def spread(
    points: Points, values: ArrayLike, shape: tuple[int, ...], sigma: float | None = None
) -> Pixels:
    """A smooth (height, width, channels) map of the values that sit at some points."""
    coarse, values = 4, np.column_stack([values, np.ones(len(points))])
    grid = np.zeros((shape[0] // coarse + 1, shape[1] // coarse + 1, values.shape[1]), np.float32)
    xs, ys = (points[:, :2] // coarse).astype(int).clip(0, np.array(grid.shape[1::-1]) - 1).T
    np.add.at(grid, (ys, xs), values)
    grid = cv2.GaussianBlur(grid, (0, 0), (sigma or max(shape[:2]) / 45) / coarse)
    means = grid[..., :-1] / (grid[..., -1:] + 0.02 * grid[..., -1].mean() + 1e-9)
    return np.atleast_3d(cv2.resize(means, (shape[1], shape[0])))


def painted(image: Pixels, maps: Pixels) -> Pixels:
    """Tint each pixel with the palette colour of its strongest map. The last map stays untinted."""
    tints = np.array([*map(to_rgb, PALETTE[: maps.shape[2] - 1]), to_rgb("white")], np.float32)
    return 0.45 * image.mean(axis=2, keepdims=True) + 0.55 * tints[maps.argmax(axis=2)]


def lit(image: Photo, evidence: ArrayLike) -> Pixels:
    """The photograph in full colour where the evidence is strong, and dim where there is none."""
    pixels, strength = as_image(image), np.asarray(evidence, np.float32).clip(0)
    strength = cv2.resize(strength, pixels.shape[1::-1])[..., None] / max(strength.max(), 1e-12)
    shadow = 0.25 * pixels.mean(axis=2, keepdims=True) + 0.3 * np.array(to_rgb(INK), np.float32)
    blend = np.minimum(1.4 * strength, 1)
    return (blend * pixels + (1 - blend) * shadow).clip(0, 1)
