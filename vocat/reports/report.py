"""The files that tie a run together: index.html, summary.csv and run.json."""

import json
import platform
from collections import defaultdict
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
lazy import cv2

import vocat
from vocat.data.dataset import Dataset
from vocat.data.writing import write_table
from vocat.reports.pages import page
from vocat.reports.runner import Run
from vocat.runtime.files import write_file
from vocat.runtime.parallel import thread_count
from vocat.study.tables import for_screen, split_table

_LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn", "pandas", "matplotlib", "papermill")
_SUMMARY_START = ["feature_set", "model", "mean_ap", "median_ap"]


def marked(outputs: list[dict[str, Any]]) -> Iterator[tuple[dict[str, Any], dict[str, str]]]:
    """The notes that ``Chapter`` left on a notebook's outputs, each with its text and HTML."""
    for output in outputs:
        if note := output.get("metadata", {}).get("vocat"):
            yield note, {kind: "".join(lines) for kind, lines in output["data"].items()}


def write_report(data: Dataset, runs: list[Run], out: Path) -> str:
    """Returns the headline tables as text."""
    done = [run for run in runs if run.files]
    notes = [pair for run in done for pair in marked(run.outputs)]
    rows = {
        (row["feature_set"], row["model"]): row
        for note, _ in notes
        for row in note.get("summary", [])
    }
    summary = pd.DataFrame(rows.values())
    summary = summary.reindex(columns=list(dict.fromkeys([*_SUMMARY_START, *summary.columns])))
    write_table(out / "summary.csv", summary)
    write_table(out / "splits.csv", split_table(data))
    headlines = [shown for note, shown in notes if note.get("headline")]
    if rows and not headlines:
        cells, heading = for_screen(summary[_SUMMARY_START]), "Test scores, with 11-point AP (%)"
        headlines = [
            {
                "text/html": f"<p>{heading}</p>{cells.to_html(index=False, border=0)}",
                "text/plain": f"{heading} [{data.title}]\n{cells.to_string(index=False)}",
            }
        ]
    record = {
        "dataset": data.title,
        "synthetic": data.synthetic,
        "classes": data.classes,
        "sizes": {name: len(split) for name, split in data.splits.items()},
        "versions": {
            "vocat": vocat.__version__,
            "python": platform.python_version(),
            "opencv": cv2.__version__,
        }
        | {name: version(name) for name in _LIBRARIES},
        "threads": thread_count(),
        "chapters": {
            run.name: {"parameters": run.parameters, "failure": run.failure} for run in done
        },
    }
    write_file(out / "run.json", json.dumps(record, indent=2))
    folders = defaultdict(list)
    for folder, _, name in sorted(
        {file.partition("/") for run in done for file in run.files if "/" in file}
    ):
        folders[folder].append(name)
    index = page(
        "index.html",
        title=f"vocat on {data.title}",
        synthetic=data.synthetic,
        runs=done,
        folders=folders,
        headlines=[shown["text/html"] for shown in headlines],
        failures=[run.failure for run in done if run.failure],
    )
    write_file(out / "index.html", index)
    return "\n\n".join(shown["text/plain"] for shown in headlines)
