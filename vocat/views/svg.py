"""Small SVG charts, which redraw many times faster than matplotlib's."""

from html import escape

import numpy as np
from numpy.typing import ArrayLike

_LEFT, _TOP, _WIDTH, _HEIGHT = 46, 10, 290, 205


class Chart:
    """Axes from ``low`` to ``high`` across, and from 0 to 100% up. Methods return SVG elements."""

    def __init__(
        self, xlabel: str, ylabel: str, low: float = 0, high: float = 1, *, percent: bool = False
    ) -> None:
        self.low, self.span = low, (high - low) or 1
        parts = []
        for share in np.linspace(0, 1, 6):
            x = low + share * self.span
            parts += [
                self.line([low, high], [share, share], "#8884", 0.6),
                _text(_LEFT - 5, _TOP + _HEIGHT * (1 - share) + 4, f"{100 * share:.0f}", "end"),
                _text(
                    _LEFT + _WIDTH * share, _TOP + _HEIGHT + 15, f"{100 * x if percent else x:.3g}"
                ),
            ]
        parts.append(_text(_LEFT + _WIDTH / 2, _TOP + _HEIGHT + 32, xlabel))
        parts.append(f'<g transform="rotate(-90)">{_text(-_TOP - _HEIGHT / 2, 12, ylabel)}</g>')
        self.frame = "".join(parts)

    def line(
        self, xs: ArrayLike, ys: ArrayLike, colour: str, width: float = 1.6, dashes: str = "none"
    ) -> str:
        points = np.rint(2 * self._place(xs, ys)) / 2
        points = points[np.diff(points, axis=0, prepend=-1).any(axis=1)]
        path = " ".join(f"{x:g},{y:g}" for x, y in points.tolist())
        return (
            f'<polyline points="{path}" fill="none" stroke="{colour}" '
            f'stroke-width="{width}" stroke-dasharray="{dashes}"/>'
        )

    def dot(self, x: float, y: float, colour: str, *, hollow: bool = False) -> str:
        ((cx, cy),) = self._place([x], [y])
        paint = (
            f'r="7" fill="none" stroke="{colour}" stroke-width="1.5"'
            if hollow
            else f'r="5" fill="{colour}" stroke="white"'
        )
        return f'<circle cx="{cx:.1f}" cy="{cy:.1f}" {paint}/>'

    def draw(self, content: str) -> str:
        return (
            f'<svg width="{_LEFT + _WIDTH + 18}" height="{_TOP + _HEIGHT + 38}" '
            f'font-size="12" fill="currentColor">{self.frame}{content}</svg>'
        )

    def _place(self, xs: ArrayLike, ys: ArrayLike) -> np.ndarray:
        across = ((np.asarray(xs) - self.low) / self.span).clip(0, 1)
        return np.c_[_LEFT + _WIDTH * across, _TOP + _HEIGHT * (1 - np.nan_to_num(ys))]


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(text)}</text>'
