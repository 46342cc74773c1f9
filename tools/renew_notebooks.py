"""Run each chapter on the drawn sets, and save it as its .ipynb, unless that would lose an edit."""

import base64
import hashlib
import io
import json
import sys

import nbformat
from PIL import Image

from vocat.reports import book, homework, planning, runner
from vocat.runtime.errors import listing
from vocat.runtime.files import replacing

# What GitHub and JupyterLab can show without a kernel.
STATIC = ("text/plain", "text/html", "image/png")


def stamp(notebook):
    """A hash of all that a person writes in a notebook."""
    cells = [(cell.cell_type, cell.source, cell.metadata.get("tags")) for cell in notebook.cells]
    return hashlib.sha256(json.dumps(cells).encode()).hexdigest()[:16]


def has_own_edits(script):
    """Whether the .ipynb says something that neither its script nor this program gave it."""
    path = script.with_suffix(".ipynb")
    if not path.exists():
        return False
    notebook = nbformat.read(path, 4)
    written = notebook.metadata.get("vocat", {}).get("cells")
    return stamp(notebook) not in (written, stamp(book.read_chapter(script)))


def renew(scripts):
    """Returns a message if something went wrong."""
    if edited := [script.with_suffix(".ipynb").name for script in scripts if has_own_edits(script)]:
        heading = (
            "These notebooks have edits that their scripts lack. To keep them, run "
            "`jupytext --to py:percent NOTEBOOK`; to drop them, delete the notebook."
        )
        return listing(heading, edited)
    for script in scripts:
        data, (run,) = planning.plan(
            None, ["dSIFT500"] if book.is_ours(script) else [], [str(script)], {}
        )
        runner.run_all(data, [run])
        if run.failure:
            return run.failure
        notebook = with_outputs(script, nbformat.reads(run.files[f"{run.name}.ipynb"], 4))
        with replacing(script.with_suffix(".ipynb")) as scratch:
            scratch.write_bytes(f"{nbformat.writes(notebook)}\n".encode())
    return None


def with_outputs(script, executed):
    notebook = homework.for_teacher(book.read_chapter(script))
    notebook.metadata["vocat"] = {"cells": stamp(notebook)}
    outputs = {cell.id: cell.get("outputs") for cell in executed.cells}
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for count, cell in enumerate(code, 1):
        cell.update(execution_count=count, outputs=outputs[cell.id])
        for output in cell.outputs:
            if "execution_count" in output:
                output.execution_count = count
            if "data" in output:
                output.data = {kind: output.data[kind] for kind in STATIC if kind in output.data}
                output.metadata.pop("vocat", None)
            if "image/png" in output.get("data", {}):
                output.data["image/png"] = smaller(output.data["image/png"])
    return notebook


def smaller(png):
    """With 256 colours, which takes about a third of the space."""
    picture, saved = Image.open(io.BytesIO(base64.b64decode(png))).convert("RGB"), io.BytesIO()
    picture.quantize(256, Image.Quantize.FASTOCTREE).save(saved, "png", optimize=True)
    return base64.b64encode(saved.getvalue()).decode()


if __name__ == "__main__":
    chosen = [book.find_chapter(name) for name in sys.argv[1:]]
    sys.exit(renew(chosen or list(book.NOTEBOOKS.values())))
