"""Tables of results: percentages on screen, fractions in files."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from vocat.data.dataset import Dataset, Split
from vocat.evaluation.curves import Floats, defined_mean, mean_average_precision
from vocat.evaluation.intervals import Bootstrap, Interval, as_percent, interval

UNIT = (0.0, 1.0)


def for_screen(table: pd.DataFrame, plain: Collection[Any] = ()) -> pd.DataFrame:
    """Text cells. Floats are fractions, shown as percentages, except in the ``plain`` columns."""

    def text(value: Any, column: Any) -> str:
        if not isinstance(value, float | np.floating):
            return "" if value is None else str(value)
        if column not in plain or np.isnan(value):
            return as_percent(float(value))
        return f"{value:,.0f}" if abs(float(value)) >= 1000 else f"{value:.4g}"

    flat = _flat(table)
    return pd.DataFrame(
        {str(c): [text(v, None if c not in table else c) for v in flat[c]] for c in flat}
    )


def for_file(table: pd.DataFrame) -> pd.DataFrame:
    """Each column of intervals becomes three."""
    columns: dict[str, Any] = {}
    for name, cells in _flat(table).items():
        if any(isinstance(cell, Interval) for cell in cells):
            triples = [cell if isinstance(cell, Interval) else (cell, None, None) for cell in cells]
            columns |= dict(zip((str(name), f"{name}_low", f"{name}_high"), zip(*triples)))
        else:
            columns[str(name)] = list(cells)
    return pd.DataFrame(columns)


def as_markdown(cells: pd.DataFrame) -> str:
    rows = [list(cells.columns), ["---"] * cells.shape[1], *cells.to_numpy().tolist()]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows
    )


def class_table(
    classes: Sequence[str], bootstrap: Bootstrap, scores: Floats, emitted: Any = None
) -> pd.DataFrame:
    """Intervals for each class's AP under both rules and, given ``emitted``, its measures."""
    measures = {"ap": bootstrap.class_aps(scores), "ap_area": bootstrap.class_aps(scores, "area")}
    if emitted is not None:
        counts = bootstrap.confusion(emitted, 0.5)
        measures |= {
            name: getattr(counts, name) for name in ("precision", "recall", "f_measure", "accuracy")
        }
    columns = {
        name: [interval(column, UNIT) for column in draws.T] for name, draws in measures.items()
    }
    positives = (np.asarray(bootstrap.truth) == 1).sum(axis=0)
    return pd.DataFrame({"positives": positives, **columns}, pd.Index(classes, name="class"))


def summary_row(split: Split, bootstrap: Bootstrap, scores: Floats) -> dict[str, Any]:
    """The headline numbers of one model, as fractions."""
    aps = bootstrap.class_aps(scores)
    mean_ap = interval(defined_mean(aps), UNIT)
    rate = float(bootstrap.recognition_rate(scores)[0]) if split.single_label else None
    return {
        "mean_ap": mean_ap.value,
        "median_ap": float(np.nanmedian(aps[0])),
        "mean_ap_low": mean_ap.low,
        "mean_ap_high": mean_ap.high,
        "mean_ap_area": float(mean_average_precision(split.indicator, scores, "area")),
        "recognition_rate": rate,
        "ap_rule": "11-point",
        "n_images": len(split),
    }


def score_table(split: Split, classes: Sequence[str], scores: Floats) -> pd.DataFrame:
    """Each image's true labels, and its score for each class."""
    labels = [
        ";".join(classes[column] for column in np.flatnonzero(row).tolist()) for row in split.labels
    ]
    return pd.concat(
        [
            pd.DataFrame({"image": split.ids, "true_labels": labels}),
            pd.DataFrame(scores, columns=list(classes)),
        ],
        axis=1,
    )


def from_rows(rows: Mapping[Any, Mapping[str, Any]], name: str) -> pd.DataFrame:
    """A table from {row name: {column: value}}. Missing cells are blank."""
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    cells = {
        column: pd.Series([row.get(column) for row in rows.values()], dtype=object)
        for column in columns
    }
    return pd.DataFrame(cells).set_axis(pd.Index(list(rows), name=name, tupleize_cols=False))


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    return table.reset_index() if any(table.index.names) else table


def split_table(data: Dataset) -> pd.DataFrame:
    """Which split and group each image is in."""
    names = [name for name, split in data.splits.items() for _ in range(len(split))]
    return pd.DataFrame(
        {"image": data.everything.ids, "split": names, "group": data.everything.groups}
    )
