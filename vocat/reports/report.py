"""A report's folder: the chapters' files, tied together by index.html, summary.csv and run.json."""

import json
import platform
from collections import defaultdict
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
lazy import cv2

import vocat
from vocat.data.dataset import Dataset
from vocat.data.writing import csv_text
from vocat.evaluation.intervals import Interval
from vocat.features.bag import THESIS_SETS
from vocat.reports import book
from vocat.reports.pages import Link, page, with_turns
from vocat.reports.planning import Run
from vocat.reports.runner import inputs_digest
from vocat.runtime.files import OwnFiles
from vocat.runtime.parallel import thread_count
from vocat.study.tables import for_screen, split_table

_LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn", "pandas", "matplotlib", "papermill")
_SUMMARY_START = ["feature_set", "model", "mean_ap", "median_ap", "seed"]
_OWN_FILES = ("index.html", "summary.csv", "splits.csv", "run.json")

type Chapters = dict[str, dict[str, Any]]  # What run.json says of each notebook.
type Note = tuple[dict[str, Any], dict[str, str]]


def require_room(out: Path, runs: list[Run]) -> None:
    """Refuse now, and not after the chapters have run, if their names are taken."""
    names = [f"{run.name}{suffix}" for run in runs for suffix in (".ipynb", ".html")]
    OwnFiles(out).require_free([*_OWN_FILES, *names])
    out.mkdir(parents=True, exist_ok=True)


def marked(cells: list[dict[str, Any]]) -> Iterator[Note]:
    """The notes that ``Chapter`` left on these cells' outputs, each with its text and HTML."""
    for cell in cells:
        for output in cell.get("outputs", []):
            if note := output.get("metadata", {}).get("vocat"):
                yield note, {kind: "".join(lines) for kind, lines in output["data"].items()}


def write_report(data: Dataset, runs: list[Run], out: Path) -> tuple[str, list[str]]:
    """Publish the runs, beside those of an earlier report there that belong with them.

    Returns the headline tables as text, and the files of an earlier report that were changed, and
    so stay although they are no part of this one.
    """
    own, inputs = OwnFiles(out), inputs_digest(data)
    files = {name: content for run in runs for name, content in run.files.items()}
    chapters = {
        run.name: {
            "chapter": run.chapter.stem,
            "title": book.title_of(run.chapter),
            "feature_set": run.feature_set,
            "parameters": run.parameters,
            "failure": run.failure,
            "files": list(run.files),
        }
        for run in runs
        if run.files
    }
    with own.lock():
        earlier = _compatible(own, inputs, chapters, files)
        kept = {name for entry in earlier.values() for name in entry["files"]} - set(files)
        chapters = dict(sorted((earlier | chapters).items()))
        notebooks = [f"{name}.ipynb" for name in chapters]
        notes = [
            note
            for name in notebooks
            for note in marked(json.loads(files.get(name) or (out / name).read_bytes())["cells"])
        ]
        files |= _linked_pages(chapters, files, out)
        summary = _summary(notes)
        headlines = _headlines(data, notes, summary)
        tying = {
            "summary.csv": csv_text(summary),
            "splits.csv": csv_text(split_table(data)),
            "run.json": json.dumps(_record(data, inputs, chapters), indent=2),
            "index.html": _index(data, chapters, _answers(data, notes, summary), headlines),
        }
        left_over = own.publish(files | tying, keep=kept)
    return "\n\n".join(shown["text/plain"] for shown in headlines), left_over


def _compatible(
    own: OwnFiles, inputs: str, new: Chapters, new_files: Mapping[str, bytes]
) -> Chapters:
    """An earlier report's chapters that are whole, and have the same data, code and parameters."""
    unchanged = set(own.unchanged())
    if "run.json" not in unchanged:
        return {}
    record = json.loads((own.folder / "run.json").read_bytes())

    def agrees(entry: dict[str, Any]) -> bool:
        same_parameters = all(
            name.startswith("feature_set") or entry["parameters"].get(name, value) == value
            for other in new.values()
            for name, value in other["parameters"].items()
            if name != "official_classes"  # Chapters differ in it by default; the data shows it.
        )
        same_files = all(
            name in unchanged and new_files.get(name) in (None, (own.folder / name).read_bytes())
            for name in entry["files"]
        )
        return same_parameters and same_files and not entry["failure"]

    chapters = record["chapters"] if record.get("inputs") == inputs else {}
    return {name: entry for name, entry in chapters.items() if name not in new and agrees(entry)}


def _linked_pages(chapters: Chapters, files: Mapping[str, bytes], out: Path) -> dict[str, bytes]:
    """Each page leads to the chapters before and after it, on its own feature set if it can."""
    by_chapter = defaultdict(list)
    for name, entry in chapters.items():
        by_chapter[entry["chapter"]].append(name)

    def link(names: list[str] | None, wanted: str) -> Link | None:
        if not names:
            return None
        name = max(names, key=lambda name: chapters[name]["feature_set"] == wanted)
        entry = chapters[name]
        return name, ", ".join(filter(None, [entry["title"], entry["feature_set"]]))

    linked, groups = {}, list(by_chapter.values())
    for names, before, after in zip(groups, [None, *groups], [*groups[1:], None]):
        for name in names:
            wanted = chapters[name]["feature_set"] or THESIS_SETS[0]
            html = files.get(f"{name}.html") or (out / f"{name}.html").read_bytes()
            turned = with_turns(html.decode(), link(before, wanted), link(after, wanted))
            linked[f"{name}.html"] = turned.encode()
    return linked


def _answers(data: Dataset, notes: list[Note], summary: pd.DataFrame) -> list[str]:
    """Each chapter's conclusion; or, if none draws one, what scored best."""
    answers = [note["answer"] for note, _ in notes if "answer" in note]
    if answers or summary.empty:
        return answers
    best = summary.loc[summary.mean_ap.idxmax()]
    score = Interval(best.mean_ap, best.get("mean_ap_low"), best.get("mean_ap_high"))
    return [
        f"The best result on {data.title} is a mean average precision of {score}, by "
        f"{best.model} on {best.feature_set}. The table below has every run."
    ]


def _summary(notes: list[Note]) -> pd.DataFrame:
    rows = {
        (row["feature_set"], row["model"], row.get("seed")): row
        for note, _ in notes
        for row in note.get("summary", [])
    }
    summary = pd.DataFrame(rows.values())
    return summary.reindex(columns=list(dict.fromkeys([*_SUMMARY_START, *summary.columns])))


def _headlines(data: Dataset, notes: list[Note], summary: pd.DataFrame) -> list[dict[str, str]]:
    headlines = [shown for note, shown in notes if note.get("headline")]
    if headlines or summary.empty:
        return headlines
    cells, heading = for_screen(summary[_SUMMARY_START]), "Test scores, with 11-point AP (%)"
    html = f"<p>{heading}</p>{cells.to_html(index=False, border=0)}"
    text = f"{heading} [{data.title}]\n{cells.to_string(index=False)}"
    return [{"text/html": html, "text/plain": text}]


def _record(data: Dataset, inputs: str, chapters: Chapters) -> dict[str, Any]:
    versions = {
        "vocat": vocat.__version__,
        "python": platform.python_version(),
        "opencv": cv2.__version__,
    }
    return {
        "dataset": data.title,
        "synthetic": data.synthetic,
        "classes": data.classes,
        "sizes": {name: len(split) for name, split in data.splits.items()},
        "inputs": inputs,
        "versions": versions | {name: version(name) for name in _LIBRARIES},
        "threads": thread_count(),
        "chapters": chapters,
    }


def _index(
    data: Dataset, chapters: Chapters, answers: list[str], headlines: list[dict[str, str]]
) -> str:
    folders = defaultdict(list)
    for file in sorted({file for entry in chapters.values() for file in entry["files"]}):
        folder, _, name = file.partition("/")
        if name:
            folders[folder].append(name)
    return page(
        "index.html",
        title=f"vocat on {data.title}",
        synthetic=data.synthetic,
        account=data.account(),
        answers=answers,
        chapters=chapters,
        folders=folders,
        headlines=[shown["text/html"] for shown in headlines],
    )
