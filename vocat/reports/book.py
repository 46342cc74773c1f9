"""The chapters: where they are, what they take, and copies of them for readers."""

from pathlib import Path
from typing import Any

import jupytext
import nbformat

from vocat.lessons.parameters import declared
from vocat.runtime.errors import check_choice
from vocat.runtime.files import write_file
from vocat.runtime.fingerprint import PACKAGE

# The wheel carries the notebooks inside the package; a checkout has them beside it.
INSTALLED = (PACKAGE / "notebooks").is_dir()
FOLDER = PACKAGE / "notebooks" if INSTALLED else PACKAGE.parent / "notebooks"
CHAPTERS = sorted(path.stem for path in FOLDER.glob("0*.py"))
THESIS_CHAPTERS = CHAPTERS[:5]
NEEDS_PHOTOGRAPHS = ("01_dataset", "02_features", "06_scenes", "08_stronger_features")


def chapter_name(given: str) -> str:
    """The chapter that 04_lda, 04, 4, lda or notebooks/04_lda.ipynb means."""
    word = Path(given).stem.lower()
    name = next((name for name in CHAPTERS if word in (name, name[:2], name[1], name[3:])), given)
    check_choice("chapter", name, CHAPTERS)
    return name


def source_of(chapter: str) -> Path:
    return FOLDER / f"{chapter}.py"


def read_chapter(chapter: str) -> Any:
    notebook = jupytext.read(source_of(chapter))
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"  # Random ones would change the file at every rewrite.
    return notebook


def rewrite_pairs() -> None:
    """Bring each .ipynb in line with its source."""
    for chapter in CHAPTERS:
        nbformat.write(read_chapter(chapter), FOLDER / f"{chapter}.ipynb")
        source_of(chapter).touch()  # jupytext distrusts a source that is older than its notebook.


def defaults_of(chapter: str) -> dict[str, Any]:
    return declared(
        next(cell.source for cell in read_chapter(chapter).cells if _tagged(cell, "parameters"))
    )


def title_of(chapter: str) -> str:
    return str(read_chapter(chapter).cells[0].source.splitlines()[0].lstrip("# "))


def copy_chapters(target: Path, *, student: bool = False) -> tuple[list[Path], list[Path]]:
    """Copy the chapters, never over a file that is there. Returns those written and those kept."""
    target.mkdir(parents=True, exist_ok=True)
    written, kept = list[Path](), list[Path]()
    for chapter in CHAPTERS:
        notebook = read_chapter(chapter)
        if student:
            notebook.cells = [cell for cell in notebook.cells if not _tagged(cell, "solution")]
            notebook.metadata.pop("jupytext", None)
        texts = {target / f"{chapter}.ipynb": nbformat.writes(notebook) + "\n"}
        if not student:
            texts[target / f"{chapter}.py"] = source_of(chapter).read_text(encoding="utf-8")
        # A new half of a pair would be newer than the reader's half, and jupytext would prefer it.
        pair = (target / f"{chapter}{suffix}" for suffix in (".ipynb", ".py"))
        if present := [path for path in pair if path.exists()]:
            kept += present
            continue
        for path, text in texts.items():
            write_file(path, text)
        written += texts
    return written, kept


def _tagged(cell: Any, tag: str) -> bool:
    return tag in cell.metadata.get("tags", [])
