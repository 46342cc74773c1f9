"""Plots of results. Each takes optional axes and returns them.

Scores come in as fractions and are drawn as percentages.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator
from numpy.typing import ArrayLike
lazy import pandas as pd
lazy import seaborn as sns

from vocat.evaluation.curves import average_precision, precision_recall, scored
from vocat.evaluation.intervals import Interval, as_percent
from vocat.evaluation.thresholds import THESIS_THRESHOLDS, best_threshold, confusion
from vocat.views.theme import (
    COLUMN,
    GREY,
    INK,
    MODEL_COLOURS,
    PAGE,
    colours,
    legend_above,
    panels,
    themed,
    title,
)

_MOST_NAMES = 60  # Past this many, class names would overlap.


@themed()
def class_bars(
    values: Mapping[str, ArrayLike],
    classes: Sequence[str],
    *,
    ylabel: str,
    chance: ArrayLike | None = None,
    heading: str = "",
    ax: Axes | None = None,
) -> Axes:
    """A group of bars for each class, with a bar for each named series."""
    ax = ax or panels(size=(PAGE, 2.9))
    places, width = np.arange(len(classes)), 0.8 / len(values)
    for number, (name, colour) in enumerate(colours(values).items()):
        lefts = places - 0.4 + (number + 0.5) * width
        ax.bar(lefts, 100 * np.asarray(values[name]), width, color=colour, label=title(name))
    if chance is not None:
        ax.hlines(100 * np.asarray(chance), places - 0.45, places + 0.45, INK, lw=1, label="chance")
    ax.axhline(0, color=INK, lw=0.6)
    _name_ticks(ax.xaxis, classes, slanted=True)
    ax.set(ylabel=ylabel, title=heading, xlim=(-0.6, len(classes) - 0.4))
    ax.grid(False, axis="x")
    legend_above(ax, 5)
    return ax


@themed()
def pr_curves(
    truth: ArrayLike, scores: Mapping[str, ArrayLike], *, heading: str = "", ax: Axes | None = None
) -> Axes:
    """One class's precision-recall curve under each model, with its 11-point AP."""
    ax = ax or panels()
    for name, colour in colours(scores).items():
        precision, recall, _ = precision_recall(truth, scores[name])
        ap = as_percent(average_precision(truth, scores[name]))
        ax.plot(
            100 * recall, 100 * precision, color=colour, lw=1.2, label=f"{title(name)}, AP {ap}"
        )
    data = scored(truth, next(iter(scores.values())))
    _chance_line(ax, int(data.truth.sum()) / max(int(data.counted.sum()), 1))
    ax.set(xlabel="recall (%)", ylabel="precision (%)", xlim=(0, 100), ylim=(0, 102), title=heading)
    legend_above(ax, 1 if ax.get_position().width < 0.3 else 2)
    return ax


@themed()
def threshold_curves(
    truth: ArrayLike,
    scores: Mapping[str, ArrayLike],
    *,
    published: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Macro F against the threshold, with each model's best marked."""
    ax = ax or panels()
    for name, colour in colours(scores).items():
        best = best_threshold(truth, scores[name])
        curve = 100 * confusion(truth, scores[name]).macro("f_measure")
        ax.plot(THESIS_THRESHOLDS, curve, color=colour, label=f"{title(name)}, best at {best:.2f}")
        ax.plot(best, np.interp(best, THESIS_THRESHOLDS, curve), "o", color=colour)
    _chance_line(ax, curve[0] / 100, "emit everything")
    if published is not None:
        ax.axvline(published, color=INK, lw=0.8, ls=":", label=f"thesis, {published}")
    ax.set(xlabel="threshold", ylabel="macro F (%)", xlim=(0, 1), ylim=(0, None))
    legend_above(ax, 2)
    return ax


@themed()
def sweep(
    series: Mapping[str, Mapping[Any, ArrayLike]],
    *,
    xlabel: str,
    ylabel: str,
    chance: float | None = None,
    percent: bool = True,
    log: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Lines through {x: value}. Where a value is several runs, a band spans them."""
    ax, scale = ax or panels(), 100 if percent else 1
    for name, colour in colours(series).items():
        xs, runs = list(series[name]), [scale * np.asarray(v) for v in series[name].values()]
        ax.plot(
            xs,
            [np.mean(run) for run in runs],
            "o-" if len(xs) < 15 else "-",
            color=colour,
            label=title(name),
        )
        if np.size(runs[0]) > 1:
            ax.fill_between(
                xs, [r.min() for r in runs], [r.max() for r in runs], color=colour, alpha=0.15, lw=0
            )
    if log:
        ax.set_xscale("log")
        ticks = sorted({x for points in series.values() for x in points})
        gaps = np.diff(np.log(ticks), append=np.inf) / np.log(max(ticks) / min(ticks) + 1e-9)
        ticks = [tick for tick, gap in zip(ticks, gaps) if gap > 0.05]
        ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        ax.xaxis.set_minor_locator(NullLocator())
    if chance is not None:
        _chance_line(ax, chance)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.ticklabel_format(axis="y", useOffset=False)
    legend_above(ax, 3 if max(len(title(name)) for name in series) < 15 else 2)
    return ax


@themed()
def intervals(
    rows: Mapping[str, Interval],
    *,
    xlabel: str,
    chance: float | None = None,
    published: Mapping[str, float] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A dot and its 95% interval on each line. A name may be "feature set, model"."""
    ax = ax or panels(size=(COLUMN + 1.5, 0.95 + 0.24 * len(rows)))
    for place, (name, (value, low, high)) in enumerate(rows.items()):
        colour = MODEL_COLOURS.get(name.split(", ")[-1], INK)
        ax.plot([100 * low, 100 * high], [place, place], color=colour)
        ax.plot(100 * value, place, "o", color=colour)
    if known := {
        place: published[name] for place, name in enumerate(rows) if published and name in published
    }:
        ax.plot(
            [100 * value for value in known.values()],
            list(known),
            "x",
            color=INK,
            label="published",
        )
    if chance is not None:
        ax.axvline(100 * chance, color=GREY, ls="--", lw=1, label="chance")
    ax.set_yticks(range(len(rows)), list(map(title, rows)))
    ax.set(xlabel=xlabel, ylim=(len(rows) - 0.4, -0.6))
    if known or chance is not None:
        legend_above(ax)
    return ax


@themed()
def heatmap(
    table: Any, *, heading: str = "", digits: int = 1, percent: bool = True, ax: Axes | None = None
) -> Axes:
    """A DataFrame as shaded cells, with its index and column names on the axes."""
    n_rows, n_columns = table.shape
    ax = ax or panels(size=(min(PAGE, 1.9 + 0.45 * n_columns), min(PAGE, 1.3 + 0.3 * n_rows)))
    readable = max(table.shape) <= 22
    sns.heatmap(
        table * (100 if percent else 1),
        annot=readable,
        fmt=f".{digits}f",
        cmap="Blues",
        cbar=not readable,
        annot_kws={"size": 7.5},
        linewidths=0.4 * readable,
        ax=ax,
        xticklabels=False,
        yticklabels=False,
    )
    wordy = max(len(str(name)) for name in table.columns) > 6
    _name_ticks(ax.xaxis, table.columns, 0.5, slanted=wordy)
    _name_ticks(ax.yaxis, table.index, 0.5)
    ax.set(title=heading, xlabel=table.columns.name or "", ylabel=table.index.name or "")
    ax.grid(False)
    return ax


def confusion_heatmap(
    matrix: ArrayLike,
    classes: Sequence[str],
    *,
    sizes: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each row of a confusion matrix as percentages of that class's images, or of ``sizes``."""
    counts = np.asarray(matrix)
    table = pd.DataFrame(
        counts / np.maximum(counts.sum(axis=1) if sizes is None else sizes, 1)[:, None],
        list(classes),
        list(classes),
    )
    table = table.rename_axis(index="true class", columns="predicted class")
    return heatmap(table, heading="share of each class's images (%)", digits=0, ax=ax)


@themed()
def boxes(
    runs: Mapping[str, ArrayLike],
    *,
    ylabel: str,
    heading: str = "",
    chance: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A box plot of each method's runs."""
    ax = ax or panels(size=(COLUMN + 0.6, 3))
    families = [name.split(", ")[0] for name in runs]
    drawn = ax.boxplot(
        [100 * np.asarray(values) for values in runs.values()], patch_artist=True, widths=0.6,
        medianprops={"color": INK}, flierprops={"marker": "+", "markersize": 4},
    )  # fmt: skip
    for box, family in zip(drawn["boxes"], families):
        box.set(facecolor=colours(families)[family], alpha=0.75, linewidth=0.6)
    _name_ticks(ax.xaxis, list(map(title, runs)), 1, slanted=True)
    ax.set(ylabel=ylabel, title=heading)
    return ax if chance is None else note_chance(ax, chance)


def note_chance(ax: Axes, level: float) -> Axes:
    """Write the chance level in the corner, where a line at it would flatten the plot."""
    ax.text(
        1,
        1.02,
        f"chance {100 * level:.1f}",
        transform=ax.transAxes,
        ha="right",
        color="#666666",
        fontsize=8,
    )
    return ax


@themed()
def scatter(
    xs: ArrayLike,
    series: Mapping[str, ArrayLike],
    *,
    xlabel: str,
    ylabel: str,
    chance: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Scores against a positive quantity, on a log axis."""
    ax, positions = ax or panels(), np.asarray(xs)
    for name, colour in colours(series).items():
        ax.plot(positions, 100 * np.asarray(series[name]), "o", color=colour, label=title(name))
    if chance is not None:
        order = np.argsort(positions)
        ax.plot(
            positions[order],
            100 * np.asarray(chance)[order],
            color=GREY,
            ls="--",
            lw=1,
            label="chance",
        )
    ax.set(xlabel=xlabel, ylabel=ylabel, xscale="log")
    ax.xaxis.set_major_formatter(lambda value, _: f"{value:g}")
    ax.xaxis.set_minor_formatter(lambda value, _: f"{value:g}" if f"{value:e}"[0] in "25" else "")
    legend_above(ax)
    return ax


def _chance_line(ax: Axes, level: float, label: str = "chance") -> None:
    ax.axhline(100 * level, color=GREY, ls="--", lw=1, label=label)


def _name_ticks(
    axis: Any, names: Sequence[Any], offset: float = 0, *, slanted: bool = False
) -> None:
    every = -(-len(names) // _MOST_NAMES)
    style = (
        {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if slanted else {"rotation": 0}
    )
    labels = [text if len(text := str(name)) <= 28 else text[:27] + "…" for name in names]
    axis.set_ticks(np.arange(len(names))[::every] + offset, labels[::every], **style)
