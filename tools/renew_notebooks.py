"""Write each chapter's .ipynb from its script, unless that would lose an edit."""

import hashlib
import json
import sys
from pathlib import Path

import nbformat

from vocat.reports import book
from vocat.runtime.errors import listing
from vocat.runtime.files import replacing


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
    """Returns a message if nothing could be written."""
    if edited := [script.with_suffix(".ipynb").name for script in scripts if has_own_edits(script)]:
        heading = (
            "These notebooks have edits that their scripts lack. To keep them, run "
            "`jupytext --to py:percent NOTEBOOK`; to drop them, delete the notebook."
        )
        return listing(heading, edited)
    for script in scripts:
        notebook = book.read_chapter(script)
        notebook.metadata["vocat"] = {"cells": stamp(notebook)}
        with replacing(script.with_suffix(".ipynb")) as scratch:
            scratch.write_bytes(f"{nbformat.writes(notebook)}\n".encode())
    return None


if __name__ == "__main__":
    sys.exit(renew(list(map(Path, sys.argv[1:])) or list(book.CHAPTERS.values())))
