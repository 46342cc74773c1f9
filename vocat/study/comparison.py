"""The tables of the thesis's chapter 6, with its values beside ours where they are comparable."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from vocat.data.dataset import Dataset
from vocat.evaluation.curves import Floats, mean_average_precision, median_average_precision
from vocat.evaluation.intervals import interval
from vocat.evaluation.thresholds import confusion
from vocat.lessons import published
from vocat.study import robustness, thesis
from vocat.study.stages import Features
from vocat.study.tables import UNIT, from_rows
from vocat.views import plots
from vocat.views.theme import PAGE, panels

BySet = Mapping[str, Mapping[str, Any]]  # {feature set: {model: value}}


def is_comparable(data: Dataset) -> bool:
    """VOC 2008 with the thesis's classes."""
    return data.official_voc and "no_object" in data.classes and len(data.train) == 2111


def published_maps(data: Dataset) -> dict[str, float]:
    cells = published.TABLE_6_1 if is_comparable(data) else {}
    return {
        f"{name}, {model}": value
        for name, models in cells.items()
        for model, value in models.items()
    }


def showcase(data: Dataset) -> list[int]:
    """The columns of the thesis's Figure 6.2, or a common, a middling and a rare class."""
    if data.official_voc:
        return [data.classes.index(name) for name in ("person", "car", "bottle")]
    sizes = data.test.labels.sum(axis=0)
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    return list(dict.fromkeys(order[[0, len(order) // 2, -1]].tolist()))


def table_6_1(data: Dataset, maps: BySet) -> pd.DataFrame:
    """From each model's bootstrap draws of mean AP."""
    theirs = dict(published.TABLE_6_1) if is_comparable(data) else {}
    if len(maps) > 1:
        if set(maps) <= set(theirs):
            theirs["average"] = {
                m: float(np.mean([theirs[name][m] for name in maps])) for m in ("svm", "lda")
            }
        maps = {
            **maps,
            "average": {
                m: np.mean([own[m] for own in maps.values()], axis=0) for m in ("svm", "lda")
            },
        }
    rows: dict[str, dict[str, Any]] = {}
    for name, own in maps.items():
        row = rows[name] = {}
        for model in ("svm", "lda"):
            row[model.upper()] = interval(own[model], UNIT)
            if name in theirs:
                row[f"thesis {model.upper()}"] = theirs[name][model]
        row["SVM less LDA"] = interval(own["svm"] - own["lda"])
    return from_rows(rows, "feature set")


def table_6_2(
    data: Dataset, feature_set: str, curves: Mapping[str, Mapping[int, Sequence[float]]]
) -> pd.DataFrame:
    """From each model's mean APs at each training size, largest first."""
    rows: dict[int, dict[str, Any]] = {}
    for model, by_size in curves.items():
        full = np.mean(by_size[max(by_size)])
        for number, (size, maps) in enumerate(by_size.items()):
            row = rows.setdefault(size, {})
            row[model.upper()] = np.mean(maps)
            row[f"{model.upper()} change (%)"] = np.mean(maps) / full - 1
            if is_comparable(data) and feature_set == "dSIFT500":
                row[f"thesis {model.upper()}"] = published.TABLE_6_2[model][number]
    return from_rows(rows, "training pictures")


def sensitivity(data: Dataset, scores: BySet, reruns: BySet) -> pd.DataFrame:
    truth, rows = data.test.indicator, {}
    for name, models in scores.items():
        for model, values in models.items():
            by_seed = [mean_average_precision(truth, rerun) for rerun in reruns[name][model]]
            row = rows[f"{name}, {model}"] = {
                "11-point": mean_average_precision(truth, values),
                "area": mean_average_precision(truth, values, "area"),
                "0.01 grid": mean_average_precision(truth, np.floor(100 * values)),
                "median AP": median_average_precision(truth, values),
                "lowest seed": min(by_seed),
                "highest seed": max(by_seed),
            }
            if is_comparable(data):
                row["thesis-like test set"] = robustness.on_thesis_like_test_sets(data, values)
    return from_rows(rows, "model")


def selection_tables(
    data: Dataset, counts: Mapping[str, Features], seed: int
) -> dict[str, pd.DataFrame]:
    by_beta: dict[Any, Any] = thesis.beta_search(data, seed).to_dict("index")
    searches: dict[str, tuple[str, dict[Any, Any], dict[Any, str]]] = {
        "4.2: the SVM's combinations": (
            "feature set",
            {n: thesis.svm_choices(data, c, seed) for n, c in counts.items()},
            published.TABLE_4_2,
        ),
        "5.2: beta for each K": ("K", by_beta, published.TABLE_5_2),
        "5.3: K for each feature set": (
            "feature set",
            {n: thesis.lda_choices(data, c, seed) for n, c in counts.items()},
            published.TABLE_5_3,
        ),
    }
    return {
        title: from_rows(
            {
                key: {
                    "ours": thesis.ranking(maps),
                    "best less worst": float(np.ptp(list(maps.values()))),
                }
                | ({"thesis": theirs.get(key)} if is_comparable(data) else {})
                for key, maps in results.items()
            },
            heading,
        )
        for title, (heading, results, theirs) in searches.items()
    }


def at_threshold(
    data: Dataset, name: str, scores: Mapping[str, Floats], thresholds: Mapping[str, float]
) -> Any:
    """Figure 6.8: each class's accuracy above, and its F below."""
    truth, axes = data.test.indicator, panels(2, size=(PAGE, 4.6), sharex=True)
    counts = {
        model: confusion(truth, values, thresholds[model]) for model, values in scores.items()
    }
    never, always = (confusion(truth, np.zeros(truth.shape), threshold) for threshold in (1, 0))
    heading = f"{name}, at " + " and ".join(
        f"{value:.2f} ({model.upper()})" for model, value in thresholds.items()
    )
    blind = np.maximum(never.accuracy, always.accuracy)
    plots.class_bars(
        {m: c.accuracy for m, c in counts.items()},
        data.classes,
        ylabel="accuracy (%)",
        chance=blind,
        heading=heading,
        ax=axes[0],
    )
    plots.class_bars(
        {m: c.f_measure for m, c in counts.items()},
        data.classes,
        ylabel="F (%)",
        chance=always.f_measure,
        ax=axes[1],
    )
    return axes
