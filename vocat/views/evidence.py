"""Pictures of where the evidence for a label lies."""

from typing import Any

import numpy as np
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from numpy.typing import ArrayLike

from vocat.data.images import Pixels
from vocat.evaluation.places import BOX_CUT, box_of, peak_of
from vocat.views import pictures
from vocat.views.theme import PAGE, SKY, panels, themed

_OUTLINE = [patheffects.withStroke(linewidth=3.2, foreground="black")]


@themed()
def evidence_figure(
    image: Pixels, evidence: ArrayLike, label: str, probability: float, *, of_patches: bool
) -> Figure:
    """The photograph with the label's box, beside the map with a key to its colours.

    ``of_patches`` says that the map holds probabilities. Otherwise it holds falls in log-odds.
    """
    aspect = np.clip(image.shape[0] / image.shape[1], 0.2, 1.5)
    left, right = panels(1, 2, size=(PAGE, 1.25 + aspect * PAGE / 2.06))
    draw_place(pictures.photo(image, ax=left), evidence, image)
    colours = draw_map(right, evidence, image, top=1 if of_patches else None)
    key = (
        "probability that the patch shows this label"
        if of_patches
        else "fall in the label's log-odds when this part is left out"
    )
    figure = left.figure
    figure.colorbar(colours, cax=right.inset_axes((0, -0.1 / aspect**0.5, 1, 0.04 / aspect)),
                    orientation="horizontal", label=key)  # fmt: skip
    figure.legend(loc="outside lower left")
    shown = np.clip(probability, 0.01, 0.99)
    bound = "" if shown == probability else "over " if shown > 0.5 else "under "
    figure.suptitle(f"{label[:60]}: probability {bound}{shown:.0%}", x=0.01, ha="left", size=12)
    return figure


def draw_map(ax: Axes, evidence: ArrayLike, image: Pixels, top: float | None = None) -> Any:
    """The map over a grey copy of the photograph. Returns it, for a colour bar."""
    pictures.photo(image.mean(axis=2), ax=ax, vmin=0, vmax=1)
    values = np.asarray(evidence)
    return ax.imshow(
        values, cmap="inferno", alpha=0.7, vmin=0,
        vmax=top or max(values.max(), 1e-6), extent=ax.images[0].get_extent(),
        interpolation="bilinear",
    )  # fmt: skip


def draw_place(ax: Axes, evidence: ArrayLike, image: Pixels, cut: float = BOX_CUT) -> None:
    """The map's box and peak."""
    size = image.shape[1], image.shape[0]
    left, top, right, bottom = np.subtract(box_of(evidence, size, cut), 0.5)
    box = Rectangle(
        (left, top), right - left, bottom - top, fill=False, color=SKY, lw=1.8, clip_on=False,
        path_effects=_OUTLINE, label="box around the strongest region",
    )  # fmt: skip
    ax.add_artist(box)
    ax.plot(
        *peak_of(evidence, size), "o", color=SKY, mec="black", ms=7, label="strongest point",
        scalex=False, scaley=False,
    )  # fmt: skip
