"""Drawings that explain a method, made from toy data."""

from typing import Any

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle, FancyArrowPatch, Rectangle
from numpy.typing import NDArray

from vocat.data.images import Pixels
from vocat.features.descriptors.harris import corner_measure
from vocat.features.descriptors.smoothing import smooth
from vocat.views.pictures import gallery
from vocat.views.theme import BLUE, GREY, INK, PAGE, VERMILION, panels, themed


@themed()
def margin(
    svm: Any, points: NDArray[Any], sides: NDArray[Any], heading: str, *, ax: Axes | None = None
) -> Axes:
    """A fitted scikit-learn SVC in two dimensions: boundary, margins and support vectors."""
    ax = ax or panels()
    xs, ys = np.meshgrid(*(np.linspace(v.min() - 0.4, v.max() + 0.4, 120) for v in points.T))
    decisions = svm.decision_function(np.c_[xs.ravel(), ys.ravel()]).reshape(xs.shape)
    ax.contourf(
        xs, ys, decisions > 0, levels=[-0.5, 0.5, 1.5], colors=[BLUE, VERMILION], alpha=0.08
    )
    ax.contour(
        xs,
        ys,
        decisions,
        [-1, 0, 1],
        colors=[GREY, INK, GREY],
        linestyles=["--", "-", "--"],
        linewidths=1,
    )
    for side, colour, marker in ((0, BLUE, "o"), (1, VERMILION, "^")):
        ax.plot(*points[sides == side].T, marker, color=colour, ms=3)
    ax.plot(*svm.support_vectors_.T, "o", mfc="none", mec=INK, ms=7, mew=0.5)
    ax.set(title=heading, xticks=[], yticks=[], xlabel="feature 1", ylabel="feature 2")
    return ax


def edges_corners_blobs(grey: Pixels) -> NDArray[Any]:
    """Where three classic detectors respond."""
    fine, coarse = smooth(grey, 1.5), smooth(grey, 5)
    responses = {
        "edges: change in one direction": np.hypot(*np.gradient(fine)),
        "corners: change in two": np.sqrt(corner_measure(fine, 1.5, 2.5, 0.06).clip(0)),
        "blobs: unlike their surroundings": abs(cv2.Laplacian(coarse, cv2.CV_32F)),
    }
    scaled = [1 - np.minimum(r / (np.percentile(r, 99.5) + 1e-12), 1) for r in responses.values()]
    return gallery([grey, *scaled], ["the picture", *responses], columns=2)


@themed()
def plate(*, corresponding: bool = False, ax: Axes | None = None) -> Axes:
    """GM-LDA's plate diagram (thesis Figure 5.1), or Corr-LDA's."""
    ax = ax or panels(size=(PAGE * 0.8, 2.5))
    nodes = {
        "α": (0, 1),
        "θ": (1.4, 1),
        "z": (2.9, 1.75),
        "v": (4.2, 1.75),
        "u": (2.9, 0.25),
        "w": (4.2, 0.25),
        "φ": (6, 1.75),
        "ψ": (6, 0.25),
        "β": (7.4, 1),
    }
    for name, centre in nodes.items():
        if name not in "αβ":
            ax.add_patch(
                Circle(
                    centre, 0.32, facecolor="#BFD9EA" if name in "vw" else "white", edgecolor=INK
                )
            )
        ax.text(*centre, name, ha="center", va="center", fontsize=11, style="italic")
    for start, end in (
        "αθ",
        "θz",
        "zv",
        "zu" if corresponding else "θu",
        "uw",
        "φv",
        "ψw",
        "βφ",
        "βψ",
    ):
        tail, head = np.array(nodes[start]), np.array(nodes[end])
        gap = 0.33 * (head - tail) / np.linalg.norm(head - tail)
        ends = tuple(tail + gap), tuple(head - gap)
        ax.add_patch(
            FancyArrowPatch(
                *ends, arrowstyle="-|>", mutation_scale=9, color=INK, shrinkA=0, shrinkB=0
            )
        )
    plates = {
        "images": (0.8, -0.75, 4.3, 3.2), "visual words": (2.3, 1.1, 2.55, 1.15),
        "labels": (2.3, -0.4, 2.55, 1.15), "topics": (5.4, -0.75, 1.2, 3.2),
    }  # fmt: skip
    for name, (left, low, width, height) in plates.items():
        ax.add_patch(Rectangle((left, low), width, height, fill=False, edgecolor=GREY))
        ax.text(
            left + width - 0.06, low + 0.05, name, ha="right", va="bottom", fontsize=7.5, color=INK
        )
    ax.set(xlim=(-0.4, 7.8), ylim=(-0.85, 2.55), aspect="equal")
    ax.set_axis_off()
    return ax


def tiles(rows: NDArray[Any], side: int, columns: int = 10) -> NDArray[np.float64]:
    """Distributions over a square vocabulary, as a sheet of small pictures, each scaled alone."""
    sheet = np.full((-(-len(rows) // columns) * (side + 1) - 1, columns * (side + 1) - 1), np.nan)
    for number, row in enumerate(rows):
        top, left = (side + 1) * (number // columns), (side + 1) * (number % columns)
        sheet[top : top + side, left : left + side] = row.reshape(side, side) / max(
            row.max(), 1e-12
        )
    return sheet


@themed()
def same_counts() -> NDArray[Any]:
    """Two pictures whose descriptors give equal counts, but lie differently round the words."""
    rng, axes = np.random.default_rng(3), panels(1, 2, size=(PAGE * 0.85, 2.4))
    centres = np.array([(0, 0), (3.2, 0.4), (1.5, 2.7)])
    shifts = np.array(
        [[(0.7, 0.3), (-0.3, -0.7), (-0.7, 0.2)], [(-0.6, -0.5), (0.6, 0.5), (0.6, -0.4)]]
    )
    for ax, name, colour, own in zip(axes, ("one picture", "another"), (BLUE, VERMILION), shifts):
        for centre, shift in zip(centres, own):
            ax.add_patch(Circle(centre, 1.3, color=GREY, alpha=0.15, lw=0))
            ax.plot(*rng.normal(centre + shift, 0.2, (15, 2)).T, ".", color=colour, alpha=0.7)
            ax.annotate("", centre + shift, centre, arrowprops={"arrowstyle": "-|>", "color": INK})
        ax.plot(*centres.T, "+", color=INK, ms=7)
        ax.set(
            title=f"{name}: 15 descriptors near each word",
            aspect="equal",
            xlim=(-1.5, 4.7),
            ylim=(-1.4, 4.1),
        )
        ax.set_axis_off()
    return axes
