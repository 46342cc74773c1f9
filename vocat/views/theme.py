"""One look for every figure: fonts, and the same colour for a model everywhere."""

from collections.abc import Iterable
from typing import Any

import matplotlib as mpl
import numpy as np
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, VERMILION, GREEN, PINK, ORANGE, SKY, YELLOW, INK = PALETTE = (
    "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#B8A900", "#333333",
)  # fmt: skip
GREY = "#8C8C8C"
COLUMN, PAGE = 3.5, 7.0  # Widths in inches.
MODEL_COLOURS = {
    "svm": BLUE,
    "lda": VERMILION,
    "svm-chi2": SKY,
    "supervised-lda": GREEN,
    "corr-lda": PINK,
    "LDA, with unlabelled": VERMILION,
    "SupervisedLDA, labelled only": GREEN,
    "svm-rbf": BLUE,
    "gm-lda": VERMILION,
    "bof": BLUE,
    "bof-mi": SKY,
    "plsa": ORANGE,
    "r-plsa": GREEN,
    "dSIFT500": GREEN,
    "hCSIFT300": PINK,
    "dSIFT300": ORANGE,
    "hSIFT300": SKY,
}
_TITLES = {
    "svm": "SVM",
    "lda": "LDA",
    "bof": "BoF",
    "bof-mi": "BoF, MI thresholds",
    "plsa": "pLSA",
    "r-plsa": "r-pLSA",
    "svm-chi2": "chi-squared SVM",
    "supervised-lda": "SupervisedLDA",
    "corr-lda": "Corr-LDA",
    "svm-rbf": "RBF SVM",
    "gm-lda": "GM-LDA",
    "gm-lda-joint": "joint GM-LDA",
    "gm-lda-priors": "GM-LDA, learned priors",
    "gm-lda-evidence": "GM-LDA, K by evidence",
    "gaussian-gm-lda": "Gaussian GM-LDA",
    "plsa-svm": "pLSA into an SVM",
    "r-plsa-svm": "r-pLSA into an SVM",
}
STYLE: Any = {
    "font.size": 8.5, "axes.titlesize": 9, "axes.labelsize": 8.5, "legend.fontsize": 8,
    "xtick.labelsize": 8, "ytick.labelsize": 8, "figure.dpi": 120, "savefig.dpi": 170,
    "axes.spines.top": False, "axes.spines.right": False, "axes.edgecolor": "#666666",
    "axes.grid": True, "axes.axisbelow": True, "grid.color": "#E8E8E8", "grid.linewidth": 0.6,
    "axes.titlelocation": "left", "legend.frameon": False, "lines.linewidth": 1.5,
    "lines.markersize": 4, "axes.prop_cycle": cycler(color=PALETTE), "pdf.fonttype": 42,
    "figure.constrained_layout.use": True, "figure.figsize": (COLUMN + 1, 2.9),
    "text.parse_math": False,  # A class may be called $5 or $10.
}  # fmt: skip


def use_theme() -> None:
    """Apply the look to all of matplotlib. The chapters do; vocat's own plots do not need it."""
    mpl.rcParams.update(STYLE)


def themed() -> Any:
    """A context, or a decorator, under which figures take the look."""
    return mpl.rc_context(STYLE)


def panels(
    rows: int = 1, columns: int = 1, *, size: tuple[float, float] | None = None, **options: Any
) -> Any:
    """Axes on a new figure that pyplot does not track, so nothing needs closing."""
    with themed():
        figure = Figure(size or (COLUMN + 0.6 if columns == 1 else PAGE, 0.4 + 2.3 * rows))
        return figure.subplots(rows, columns, **options)


def figure_of(drawn: Any) -> Figure:
    """The figure behind a figure, one axes, or an array of axes."""
    return drawn if isinstance(drawn, Figure) else np.ravel(drawn)[0].figure


def colours(names: Iterable[Any]) -> dict[Any, str]:
    names = list(names)
    spare = [colour for colour in PALETTE if colour not in map(MODEL_COLOURS.get, names)] or list(
        PALETTE
    )
    others = [name for name in names if name not in MODEL_COLOURS]
    return {
        name: MODEL_COLOURS.get(name) or spare[others.index(name) % len(spare)] for name in names
    }


def title(name: Any) -> str:
    """A model's name as a reader would write it, also within a list such as "dSIFT500, svm"."""
    return ", ".join(_TITLES.get(part, part) for part in str(name).split(", "))


def legend_above(ax: Axes, columns: int = 4) -> None:
    """Outside the axes, where it cannot cover any data."""
    heading = ax.get_title("left")
    ax.set_title("")
    ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        borderaxespad=0.1,
        borderpad=0.1,
        columnspacing=1.1,
        handlelength=1.4,
        handletextpad=0.4,
        title=heading or None,
        alignment="left",
    )
