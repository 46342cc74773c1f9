"""Copies of the chapters for readers, who never work on the masters."""

from pathlib import Path

import nbformat

from vocat.reports import book
from vocat.runtime.errors import InputError, listing
from vocat.runtime.files import OwnFiles

# Not the usual record, so that a report in the same folder leaves the chapters alone.
RECORD = ".vocat-chapters"


def copy_chapters(folder: Path, *, student: bool = False) -> tuple[int, int]:
    """Write or renew each chapter that nobody has changed. Returns how many, and how many not."""
    own = OwnFiles(folder, RECORD)
    unchanged = set(own.unchanged())
    if student and (leaks := _with_solutions(folder, unchanged)):
        heading = (
            f"{folder} has solutions in files that vocat will not replace, because it did not "
            "write them or they were changed since. Give the students a new folder."
        )
        raise InputError(listing(heading, leaks))
    written = 0
    for name, source in book.CHAPTERS.items():
        notebook, script = folder / f"{name}.ipynb", folder / f"{name}.py"
        # A new half of a pair would be newer than the reader's half, and jupytext would prefer it.
        if not {path.name for path in (notebook, script) if path.exists()} <= unchanged:
            continue
        if not student and notebook.exists() and not script.exists():  # A handout stays one.
            continue
        own.write(notebook.name, notebook_text(source, student=student))
        if student:
            script.unlink(missing_ok=True)
        else:
            own.write(script.name, source.read_bytes())
        written += 1
    return written, len(book.CHAPTERS) - written


def notebook_text(source: Path, *, student: bool = False) -> str:
    notebook = book.read_chapter(source)
    if student:
        notebook.cells = [cell for cell in notebook.cells if not book.tagged(cell, "solution")]
        notebook.metadata.pop("jupytext", None)
    return str(nbformat.writes(notebook)) + "\n"


def _with_solutions(folder: Path, unchanged: set[str]) -> list[Path]:
    """Files that would still hold solutions, such as JupyterLab's checkpoints."""
    found = []
    for name in book.CHAPTERS:
        pair = {path.name for path in folder.glob(f"{name}.*") if path.suffix in (".py", ".ipynb")}
        for path in [*folder.glob(f"{name}*.*"), *folder.glob(f".ipynb_checkpoints/{name}*")]:
            renewed = path.parent == folder and path.name in pair and pair <= unchanged
            if not renewed and path.is_file() and b"must_pass=True" in path.read_bytes():
                found.append(path)
    return found
