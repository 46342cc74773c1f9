"""Copies of the chapters, so that nobody works on the masters."""

from pathlib import Path

import jupytext
import nbformat

from vocat.reports import book, homework
from vocat.runtime.errors import InputError, listing
from vocat.runtime.files import OwnFiles

# Not the usual record, so that a report in the same folder leaves the chapters alone.
RECORD = ".vocat-chapters"


def copy_chapters(folder: Path, audience: str = "reader") -> tuple[int, int]:
    """Write or renew each chapter that nobody has changed. Returns how many, and how many not.

    A reader gets folded solutions, a student none, and a teacher the source for nbgrader.
    """
    own = OwnFiles(folder, RECORD)
    unchanged = set(own.unchanged())
    if audience == "student" and (leaks := _with_solutions(folder, unchanged)):
        heading = (
            f"{folder} has solutions in files that vocat will not replace, because it did not "
            "write them or they were changed since. Give the students a new folder."
        )
        raise InputError(listing(heading, leaks))
    written = 0
    for name, source in book.NOTEBOOKS.items():
        notebook, script = folder / f"{name}.ipynb", folder / f"{name}.py"
        # A new half of a pair would be newer than the reader's half, and jupytext would prefer it.
        if not {path.name for path in (notebook, script) if path.exists()} <= unchanged:
            continue
        if audience == "reader" and notebook.exists() and not script.exists():
            continue  # A handout stays a handout.
        chapter = book.read_chapter(source)
        if audience == "teacher":
            chapter = homework.for_teacher(chapter)
        else:
            chapter = homework.for_learner(chapter, solutions=audience == "reader")
        if audience != "reader":
            del chapter.metadata["jupytext"]
            script.unlink(missing_ok=True)
        own.write(notebook.name, f"{nbformat.writes(chapter)}\n")
        if audience == "reader":
            own.write(script.name, jupytext.writes(chapter, "py:percent"))
        written += 1
    return written, len(book.NOTEBOOKS) - written


def _with_solutions(folder: Path, unchanged: set[str]) -> list[Path]:
    """Files that would still hold solutions, such as JupyterLab's checkpoints."""
    found = []
    for name in book.NOTEBOOKS:
        pair = {path.name for path in folder.glob(f"{name}.*") if path.suffix in (".py", ".ipynb")}
        for path in folder.rglob(f"{name}*.*"):
            renewed = path.parent == folder and path.name in pair and pair <= unchanged
            if not renewed and path.is_file() and _is_solved(path.read_bytes()):
                found.append(path)
    return found


def _is_solved(content: bytes) -> bool:
    return b"must_pass=True" in content or b"<summary>Solution" in content
