"""A small painter for the demo sets."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

WIDTH, HEIGHT = 320, 240
_FINE = 2  # Painted at twice the size and shrunk, for soft edges.
_TURN = np.linspace(0, 2 * np.pi, 28)
_CIRCLE = np.column_stack([np.cos(_TURN), np.sin(_TURN)])
Colour = Sequence[float] | NDArray[np.floating]


def mix(first: Colour, second: Colour, share: float | NDArray[np.float64]) -> NDArray[np.float64]:
    return (1 - share) * np.asarray(first) + share * np.asarray(second)


class Canvas:
    def __init__(self, rng: np.random.Generator, zenith: Colour, horizon: Colour) -> None:
        self.rng, self.haze = rng, horizon
        shares = np.linspace(0, 1.7, HEIGHT * _FINE).clip(0, 1)
        sky = mix(zenith, horizon, shares[:, None, None]).astype(np.uint8)
        self.pixels = cv2.resize(sky, None, fx=WIDTH * _FINE, fy=1, interpolation=cv2.INTER_NEAREST)

    def pen(self, x: float = 0, y: float = 0, size: float = 1, *, loose: bool = False) -> Pen:
        """A pen whose origin is (x, y) and whose unit is ``size`` pixels. A loose one leans."""
        axes = np.eye(2) * size
        if loose:
            lean, stretch = self.rng.normal(0, 0.07), self.rng.uniform(0.85, 1.15)
            axes = size * np.array([[stretch * self.rng.choice([-1, 1]), lean], [lean, -1]])
        return Pen(self, np.array([x, y]), axes, size)

    def vary(self, colour: Colour, amount: float = 12) -> NDArray[np.float64]:
        return np.asarray(colour) + self.rng.normal(0, amount) + self.rng.normal(0, amount / 2, 3)

    def finish(self) -> NDArray[np.uint8]:
        """The picture as BGR, with a paper grain."""
        small = cv2.resize(self.pixels, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
        grain = np.floor(self.rng.normal(0, self.rng.uniform(1, 2.5), (HEIGHT, WIDTH)))
        grains = cv2.merge([grain.astype(np.int16)] * 3)
        return cv2.add(cv2.cvtColor(small, cv2.COLOR_RGB2BGR), grains, dtype=cv2.CV_8U)


@dataclass
class Pen:
    canvas: Canvas
    origin: NDArray[np.float64]
    axes: NDArray[np.float64]
    size: float
    touched: list[NDArray[np.float64]] = field(default_factory=list)

    def polygon(self, colour: Colour, points: ArrayLike) -> None:
        cv2.fillPoly(self.canvas.pixels, [self._place(points)], _ink(colour), cv2.LINE_AA)

    def line(self, colour: Colour, points: ArrayLike, width: float) -> None:
        thickness = max(1, round(width * self.size * _FINE))
        cv2.polylines(
            self.canvas.pixels, [self._place(points)], False, _ink(colour), thickness, cv2.LINE_AA
        )

    def block(self, colour: Colour, left: float, low: float, right: float, high: float) -> None:
        self.polygon(colour, [(left, low), (right, low), (right, high), (left, high)])

    def oval(
        self, colour: Colour, x: float, y: float, across: float, up: float | None = None
    ) -> None:
        self.polygon(colour, _CIRCLE * (across, up or across) + (x, y))

    def bounds(self) -> NDArray[np.float64]:
        """Left, top, right and bottom of all that this pen drew, within the picture."""
        points = np.vstack(self.touched).clip(0, (WIDTH - 1, HEIGHT - 1))
        return np.r_[points.min(axis=0), points.max(axis=0)]

    def _place(self, points: ArrayLike) -> NDArray[np.int32]:
        self.touched.append(self.origin + np.asarray(points, float) @ self.axes)
        return np.rint(self.touched[-1] * _FINE).astype(np.int32)


def _ink(colour: Colour) -> list[float]:
    return np.asarray(colour, float).tolist()  # OpenCV clips it to a byte's range.
