"""The chapters, ours or a user's own: where they are, and what they take."""

from pathlib import Path
from typing import Any

import jupytext

from vocat.lessons.parameters import declared
from vocat.runtime.errors import InputError, check_choice
from vocat.runtime.fingerprint import PACKAGE

# The wheel carries the notebooks inside the package; a checkout has them beside it.
FOLDER = PACKAGE / "notebooks" if (PACKAGE / "notebooks").is_dir() else PACKAGE.parent / "notebooks"
CHAPTERS = {path.stem: path for path in sorted(FOLDER.glob("[0-9][0-9]_*.py"))}
NOTEBOOKS = CHAPTERS | {"project": FOLDER / "project.py"}  # The project is no part of a report.
THESIS_CHAPTERS = list(CHAPTERS.values())[:5]
_SUFFIXES = (".py", ".ipynb", ".md")


def find_chapter(given: str) -> Path:
    """The user's notebook at this path, or the chapter that 04_lda, 04, 4 or lda means."""
    path = Path(given).expanduser()
    if path.suffix.lower() in _SUFFIXES and path.is_file():
        path = path.resolve()
        return CHAPTERS.get(path.stem, path) if path.parent == FOLDER.resolve() else path
    if path.name != given:
        raise InputError(f"There is no notebook at {path.resolve()}.")
    spellings = {
        word: name for name in CHAPTERS for word in (name, name[:2], name[:2].lstrip("0"), name[3:])
    }
    name = spellings.get(path.stem.lower(), given)
    check_choice("chapter", name, CHAPTERS)
    return CHAPTERS[name]


def is_ours(chapter: Path) -> bool:
    return chapter in CHAPTERS.values()


def read_chapter(chapter: Path) -> Any:
    try:
        notebook = jupytext.read(chapter)
    except (ValueError, AttributeError) as error:
        raise InputError(f"{chapter} cannot be read as a notebook: {error}") from None
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"  # Random ones would change the file at every rewrite.
    notebook.nbformat_minor = max(notebook.nbformat_minor, 5)  # The first with ids.
    notebook.metadata.setdefault(
        "kernelspec", {"name": "python3", "display_name": "Python 3", "language": "python"}
    )
    return notebook


def defaults_of(chapter: Path) -> dict[str, Any]:
    sources = [cell.source for cell in read_chapter(chapter).cells if tagged(cell, "parameters")]
    return declared(sources[0]) if sources else {}


def title_of(chapter: Path) -> str:
    texts = (cell.source for cell in read_chapter(chapter).cells if cell.cell_type == "markdown")
    heading = next(texts, "").partition("\n")[0]
    return str(heading.lstrip("# ")) if heading.startswith("#") else chapter.stem


def tagged(cell: Any, tag: str) -> bool:
    return tag in cell.metadata.get("tags", [])
