"""Running one chapter through papermill, in a kernel of this interpreter."""

import logging
import os
import re
import signal
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError

from vocat.reports import book, pages
from vocat.runtime import LIBRARY_THREADS

_running: set[Any] = set()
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
    threads: int,
    on_progress: Callable[[str], None],
) -> dict[str, bytes]:
    """Every file that the chapter makes, with its notebook and page, by relative path."""
    with tempfile.TemporaryDirectory(prefix="vocat-", ignore_cleanup_errors=True) as scratch:
        path, cause = Path(scratch, f"{name}.ipynb"), None
        given = parameters | {"out": scratch} if "out" in book.defaults_of(chapter) else parameters
        settings = dict.fromkeys(("VOCAT_JOBS", *LIBRARY_THREADS), str(threads))
        settings["VOCAT_HEADLESS"] = "1"
        if not book.is_ours(chapter):  # It may import a module beside it, as it does in JupyterLab.
            folders = str(chapter.parent), os.environ.get("PYTHONPATH")
            settings["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
        try:
            papermill.execute_notebook(
                book.read_chapter(chapter),
                str(path),
                given,
                kernel_name="python3",
                progress_bar=False,
                request_save_on_cell_execute=False,
                autosave_cell_every=0,
                start_timeout=180,
                stderr_file=SimpleNamespace(write=on_progress, flush=lambda: None),
                kernel_manager_class=_manager(os.environ | settings),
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


def stop_kernels() -> None:
    for manager in list(_running):
        with suppress(OSError, AttributeError, TypeError):
            if manager.has_kernel:
                os.kill(manager.provisioner.pid, signal.SIGTERM)


def _manager(environment: dict[str, str]) -> type[AsyncKernelManager]:
    class OwnKernel(AsyncKernelManager):
        def __init__(self, **options: Any) -> None:
            # With no folders to search, "python3" is this interpreter and never a user's own
            # kernel.
            super().__init__(**options, kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
            _running.add(self)

        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            options["extra_arguments"] = [
                *options.get("extra_arguments", []),
                "--log-level=CRITICAL",
            ]
            await super().start_kernel(**options, env=environment)

    return OwnKernel


def _tidied(notebook: Any) -> Any:
    """Without what belongs to this one run, or the pairing that ties a copy to its source."""
    for key in ("widgets", "jupytext", "papermill"):
        notebook.metadata.pop(key, None)
    for cell in notebook.cells:
        if book.tagged(cell, "injected-parameters"):
            cell.source = re.sub(r"(?m)^out = .*\n?", "", cell.source)
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if not _is_progress(output)]
    return notebook


def _is_progress(output: Any) -> bool:
    """A line that rewrites itself, or the moves of the cursor between two such lines."""
    return output.get("name") == "stderr" and bool(re.search(r"\r|\x1b\[A|\A\s*\Z", output.text))
