"""The page and tables that ``vocat train`` and ``vocat evaluate`` write."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from vocat.data.dataset import Dataset
from vocat.data.images import image_size
from vocat.data.writing import csv_text
from vocat.evaluation.curves import defined_mean
from vocat.evaluation.intervals import Bootstrap, Interval, chance_aps, interval
from vocat.evaluation.places import MEASURES, hit_rates
from vocat.evaluation.thresholds import label_confusions
from vocat.features.descriptors.dinov2 import USUAL_PATCHES
from vocat.features.learned import LearnedFeatures
from vocat.recipes.training import Places, Trial, chosen_labels, label_margins
from vocat.reports.pages import page
from vocat.runtime.files import OwnFiles
from vocat.study import tables
from vocat.views import plots
from vocat.views.theme import PAGE, panels
from vocat.views.widget import address, rendered, stamped, thumbnail

_HEADINGS = {"ap": "AP", "f_measure": "F", "corloc": "CorLoc"}
_MOST_CURVES, _MOST_MISTAKES, _MOST_MIX_UPS, _MOST_SUSPECTS = 24, 300, 5, 30
_MEANINGS = (
    "Pointing (% of strongest points on the object)",
    "CorLoc (% of boxes that overlap a true one by half)",
)
_FILES = (
    "classes.csv", "scores.csv", "confusion.csv", "mistakes.csv", "splits.csv", "summary.json",
    "suspects.csv", "index.html",
)  # fmt: skip


def trial_folder(given: str | None, model: Path, kind: str) -> OwnFiles:
    """Where the report will go, checked before the long work starts."""
    out = OwnFiles(Path(given).expanduser() if given else model.with_name(f"{model.stem}-{kind}"))
    out.require_free(_FILES)
    return out


def write_trial(
    trial: Trial, data: Dataset, model: Any, out: OwnFiles
) -> tuple[dict[str, Any], list[str]]:
    """Returns the headline numbers, and the same as sentences."""
    split, chosen = trial.split, chosen_labels(trial.scores, trial.thresholds)
    bootstrap = Bootstrap.of(split.indicator, split.groups)
    summary = {"dataset": data.title, **tables.summary_row(split, bootstrap, trial.scores)}
    classes = tables.class_table(trial.classes, bootstrap, trial.scores, chosen)
    if trial.thresholds is not None:
        classes["threshold"] = trial.thresholds
    summary["ap"] = {
        name: None if np.isnan(ap.value) else ap.value for name, ap in classes["ap"].items()
    }
    mean_ap = Interval(*(summary[key] for key in ("mean_ap", "mean_ap_low", "mean_ap_high")))
    lines = [
        f"Scored on {len(split):,} {trial.source}, from {data.title}.",
        f"Mean AP (11-point, %): {mean_ap}; chance is "
        f"{100 * defined_mean(chance_aps(split.indicator, n_draws=10)):.1f}.",
    ]
    if split.single_label:
        lines.append(
            "Recognition rate (%): "
            f"{interval(bootstrap.recognition_rate(trial.scores), tables.UNIT)}."
        )
    if trial.places:
        numbers, sentences = _places(trial.places, split.groups)
        summary |= numbers
        lines += sentences
        classes[list(MEASURES)] = defined_mean(trial.places.model.transpose(2, 1, 0))
    lines.append(_shrinkage(trial.photographs, model[0]))
    confusions, mistakes = _confusions(trial, chosen), _mistakes(trial, chosen)
    files = {
        "classes.csv": tables.for_file(classes),
        "scores.csv": tables.score_table(split, trial.classes, trial.scores),
        "confusion.csv": confusions.reset_index(allow_duplicates=True),
        "mistakes.csv": mistakes.drop(columns="row"),
        "splits.csv": tables.split_table(data),
    }
    suspects, suspect_cards = _suspects(trial)
    if suspects is not None:
        files["suspects.csv"] = suspects
    texts = {
        name: csv_text(table.assign(dataset=data.title) if data.synthetic else table)
        for name, table in files.items()
    }
    html = page(
        "trial.html",
        title=f"vocat on {data.title}",
        account=data.account(),
        answer=_answer(trial, chosen),
        lines=lines,
        notes=trial.notes,
        mix_ups=_mix_ups(confusions, trial.classes),
        cards=_cards(trial, chosen, mistakes.row.unique()[:_MOST_MISTAKES]),
        suspects=suspect_cards,
        n_wrong=mistakes.row.nunique(),
        files=files,
        classes=tables.for_screen(
            classes.drop(columns=["ap_area", "accuracy"]).rename(columns=_HEADINGS), ["threshold"]
        ).to_html(index=False, border=0),
        curves=_picture(_curves(trial), data),
        matrix=_picture(plots.heatmap(confusions, heading="images", digits=0, percent=False), data),
    )
    texts |= {"summary.json": json.dumps(summary, indent=2), "index.html": html}
    with out.lock():
        out.publish(texts)
    return summary, lines


def _answer(trial: Trial, chosen: Any) -> str:
    split = trial.split
    right = ((chosen == split.labels) | split.ignore).all(axis=1)
    labels = "the right label" if trial.thresholds is None else "exactly the right labels"
    share = f"{right.sum():,} of {len(split):,} {trial.source} ({right.mean():.0%})"
    return f"The model gives {labels} to {share}."


def _mix_ups(confusions: pd.DataFrame, classes: list[str]) -> list[tuple[str, str, int]]:
    """The commonest pairs of a true class and the class that was said in its place."""
    counts = np.rint(confusions.to_numpy()[: len(classes), : len(classes)]).astype(int)
    np.fill_diagonal(counts, 0)
    pairs = [
        (classes[true], classes[said], counts[true, said]) for true, said in np.argwhere(counts)
    ]
    return sorted(pairs, key=lambda pair: -pair[2])[:_MOST_MIX_UPS]


def _suspects(trial: Trial) -> tuple[pd.DataFrame | None, list[dict[str, str]]]:
    """Every picture, with the likeliest wrong labels first; and cards for the first few."""
    if trial.checked is None:
        return None, []
    split, scores = trial.checked
    margins = label_margins(split.indicator, scores, single_label=trial.thresholds is None)
    order = np.argsort(margins, kind="stable")
    table = tables.score_table(split, trial.classes, scores)
    table.insert(2, "margin", margins, allow_duplicates=True)
    chosen, first = chosen_labels(scores, trial.thresholds), order[:_MOST_SUSPECTS]
    cards = _cards(replace(trial, split=split, scores=scores), chosen, first[margins[first] < 0])
    return table.iloc[order], cards


def _cards(trial: Trial, chosen: Any, rows: Any) -> list[dict[str, str]]:
    split, names = trial.split, np.array(trial.classes)
    return [
        {
            "source": thumbnail(split.paths[row], 240, quality=75),
            "file": split.ids[row],
            "true": ", ".join(names[split.labels[row]]),
            "ours": ", ".join(
                f"{names[c]} ({trial.scores[row, c]:.0%})" for c in np.flatnonzero(chosen[row])
            ),
        }
        for row in rows
    ]


def _picture(drawn: Any, data: Dataset) -> str:
    return address(rendered(stamped(drawn, data.title), dpi=150), "png")


def _places(places: Places, groups: Any) -> tuple[dict[str, Any], list[str]]:
    """Pointing and CorLoc beside the centre guess's, as numbers and as sentences."""
    ours, centre = (hit_rates(hits, groups[places.rows]) for hits in (places.model, places.centre))
    numbers: dict[str, Any] = {"n_located": len(places.rows)}
    lines = [f"Places were checked on {len(places.rows):,} of the images that have boxes."]
    for name, meaning in zip(MEASURES, _MEANINGS):
        rate, guess = interval(ours[name], tables.UNIT), interval(centre[name], tables.UNIT)
        numbers |= {name: rate.value, f"{name}_low": rate.low, f"{name}_high": rate.high}
        numbers[f"{name}_centre"] = guess.value
        lines.append(f"{meaning}: {rate}; the centre of the picture gets {guess}.")
    return numbers, lines


def _shrinkage(paths: list[Path], encoder: Any) -> str:
    sides, max_side = np.array([max(image_size(path)) for path in paths]), encoder.max_side
    if isinstance(encoder, LearnedFeatures):
        count = f"about {encoder.patches}" if encoder.patches else "{} to {}".format(*USUAL_PATCHES)
        return (
            f"Each photograph was cut into {count} patches; the largest photograph had "
            f"{sides.max():,} pixels a side. Train with -p patches N for more detail or speed."
        )
    if max_side is None or sides.max() <= max_side:
        return f"No photograph was shrunk: the largest has {sides.max():,} pixels a side."
    factors = sides[sides > max_side] / max_side
    return (
        f"{len(factors):,} of {len(sides):,} photographs were shrunk "
        f"to {max_side} pixels, by a median factor of "
        f"{np.median(factors):.1f} and at most {factors.max():.1f}. To "
        "keep finer detail, train with -p max_side PIXELS."
    )


def _confusions(trial: Trial, chosen: Any) -> pd.DataFrame:
    matrix = label_confusions(trial.split.labels, chosen, trial.split.ignore)
    rows, columns = [*trial.classes, "(nothing missed)"], [*trial.classes, "(nothing said)"]
    table = pd.DataFrame(matrix, pd.Index(rows, name="true class"), pd.Index(columns, name="said"))
    one_each = trial.split.single_label and trial.thresholds is None
    return table.iloc[:-1, :-1].astype(int) if one_each else table


def _mistakes(trial: Trial, chosen: Any) -> pd.DataFrame:
    """Every wrong decision, the surest first."""
    split = trial.split
    rows, columns = np.nonzero((chosen != split.labels) & ~split.ignore)
    missed, scores = split.labels[rows, columns], trial.scores[rows, columns]
    table = pd.DataFrame(
        {
            "image": [split.ids[row] for row in rows],
            "kind": np.where(missed, "missed", "false alarm"),
            "label": [trial.classes[column] for column in columns],
            "probability": scores,
            "row": rows,
        }
    )
    return table.iloc[np.argsort(-abs(missed - scores), kind="stable")]


def _curves(trial: Trial) -> Any:
    present = trial.split.labels.sum(axis=0)
    columns = np.sort(
        np.argsort(-present, kind="stable")[: min(_MOST_CURVES, np.count_nonzero(present))]
    )
    n_rows, truth = -(-len(columns) // 4), trial.split.indicator
    across = min(4, max(2, len(columns)))
    axes = panels(n_rows, across, size=(PAGE * across / 4, 0.3 + 2.05 * n_rows), squeeze=False)
    for ax, column in zip(axes.flat, columns):
        plots.pr_curves(
            truth[:, column],
            {"model": trial.scores[:, column]},
            heading=trial.classes[column][:22],
            ax=ax,
        )
    for ax in axes.flat[len(columns) :]:
        ax.set_axis_off()
    return axes
