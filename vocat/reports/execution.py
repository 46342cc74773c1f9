"""Running one chapter through papermill."""

import logging
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import nbformat
import papermill
from nbclient.exceptions import DeadKernelError

from vocat.reports import book, pages
from vocat.reports.kernel import Kernel

_PREAMBLE = "vocat-preamble"
logging.getLogger("papermill").disabled = True  # It would repeat every line of progress.


class ChapterFailed(Exception):
    """The cause, with the files that the chapter wrote before it stopped."""

    def __init__(self, cause: str, files: dict[str, bytes]) -> None:
        super().__init__(cause)
        self.files = files


def execute(
    chapter: Path,
    name: str,
    parameters: dict[str, Any],
    subtitle: str,
    kernel: Kernel,
    preamble: str,
    on_progress: Callable[[str], None],
) -> dict[str, bytes]:
    """Every file that the chapter makes, with its notebook and page, by relative path.

    The ``preamble`` is code that runs first, and leaves no cell.
    """
    unrun = book.read_chapter(chapter)
    unrun.cells.insert(0, nbformat.v4.new_code_cell(preamble, id=_PREAMBLE))
    with tempfile.TemporaryDirectory(prefix="vocat-", ignore_cleanup_errors=True) as scratch:
        path, cause = Path(scratch, f"{name}.ipynb"), None
        given = parameters | {"out": scratch} if "out" in book.defaults_of(chapter) else parameters
        try:
            papermill.execute_notebook(
                unrun,
                str(path),
                given,
                kernel_name="python3",
                progress_bar=False,
                request_save_on_cell_execute=False,
                autosave_cell_every=0,
                start_timeout=180,
                stderr_file=SimpleNamespace(write=on_progress, flush=lambda: None),
                km=kernel,
            )
        except papermill.PapermillExecutionError as error:
            cause = (
                error.evalue if error.ename == "InputError" else f"{error.ename}: {error.evalue}"
            )
        except DeadKernelError:
            cause = "its kernel died, perhaps for lack of memory."
        notebook = _tidied(nbformat.read(path, 4))
        files = {
            f.relative_to(scratch).as_posix(): f.read_bytes()
            for f in sorted(Path(scratch).rglob("*"))
            if f.is_file() and not f.name.startswith(".vocat-")
        }
    files[f"{name}.ipynb"] = nbformat.writes(notebook).encode()
    files[f"{name}.html"] = pages.notebook_page(notebook, book.title_of(chapter), subtitle).encode()
    if cause:
        raise ChapterFailed(cause, files)
    return files


def _tidied(notebook: Any) -> Any:
    """Without what belongs to this one run, or the pairing that ties a copy to its source."""
    for key in ("widgets", "jupytext", "papermill"):
        notebook.metadata.pop(key, None)
    notebook.cells = [cell for cell in notebook.cells if cell.id != _PREAMBLE]
    for cell in notebook.cells:
        if book.tagged(cell, "injected-parameters"):
            cell.source = re.sub(r"(?m)^out = .*\n?", "", cell.source)
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if not _is_progress(output)]
    return notebook


def _is_progress(output: Any) -> bool:
    """A line that rewrites itself, or the moves of the cursor between two such lines."""
    return output.get("name") == "stderr" and bool(re.search(r"\r|\x1b\[A|\A\s*\Z", output.text))
