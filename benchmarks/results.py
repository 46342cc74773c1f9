"""Run the study on real data, and rewrite figures/, the results pages and the README's table."""

import argparse
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.docs import replace_section
from vocat.reports.report import marked

ROOT = Path(__file__).parents[1]
PAGES = {
    "thesis": "results.md",
    "scenes": "results-scenes.md",
    "open": "results-open-questions.md",
    "stronger": "results-features.md",
    "where": "results-where.md",
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.results", description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with VOC2008 and scenes8")
    parser.add_argument("--only", nargs="+", choices=PAGES, default=list(PAGES))
    parser.add_argument("--reports", type=Path, default=ROOT / "report", help="where the runs go")
    parser.add_argument("--no-run", action="store_true", help="publish the runs that are there")
    options = parser.parse_args()
    voc, scenes = (str(options.data / name) for name in ("VOC2008", "scenes8"))
    runs = {
        "thesis": ["--dataset", voc],
        "scenes": ["--dataset", scenes, "--chapter", "06", "-p", "more_classes", voc],
        "open": ["--dataset", voc, "--chapter", "07"],
        "stronger": ["--dataset", voc, "--chapter", "08"],
        "where": ["--dataset", voc, "--chapter", "09"],
    }
    for part in options.only:
        if not options.no_run:
            subprocess.run(
                [
                    sys.executable,
                    "-m",
                    "vocat",
                    "run",
                    *runs[part],
                    "--out",
                    options.reports / part,
                ],
                check=True,
            )
        publish(part, options.reports / part)


def publish(part, report):
    """Only named figures are published, and a chapter names none that shows a photograph."""
    figures, blocks = ROOT / "figures" / part, []
    shutil.rmtree(figures, ignore_errors=True)
    figures.mkdir(parents=True)
    names = json.loads((report / "run.json").read_text(encoding="utf-8"))["chapters"]
    for name in sorted(names, key=lambda name: not name.startswith("05")):  # The results lead.
        cells = json.loads((report / f"{name}.ipynb").read_text(encoding="utf-8"))["cells"]
        heading = None if len(names) == 1 or name.startswith("05") else name.replace("_", " ")
        for cell in cells:
            if cell["cell_type"] == "markdown" and (len(names) == 1 or name.startswith("05")):
                heading = [
                    heading,
                    *re.findall(r"^## (.+)", "".join(cell["source"]), re.MULTILINE),
                ][-1]
            for note, _ in marked([cell]):
                if block := _block(note, report, figures):
                    blocks += [f"## {heading}", block] if heading else [block]
                    heading = None
                if note.get("name") == "table6-1":
                    replace_section(ROOT / "README.md", "table-6-1", note["markdown"])
    replace_section(ROOT / "docs" / PAGES[part], "results", "\n\n".join(blocks))


def _block(note, report, figures):
    if "figure" in note:
        for suffix in (".png", ".pdf"):
            shutil.copy((report / "figures" / note["figure"]).with_suffix(suffix), figures)
        link = f"../figures/{figures.name}/{note['figure']}"
        return f"**{note['title']}** ([PDF]({link[:-4]}.pdf))\n\n![{note['title']}]({link})"
    return f"**{note['title']}**\n\n{note['markdown']}" if "title" in note else note.get("markdown")


if __name__ == "__main__":
    main()
