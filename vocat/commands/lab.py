import os
import sys
from argparse import Namespace
from pathlib import Path

lazy from jupyterlab.labapp import main as start_jupyterlab

from vocat.reports import book
from vocat.reports.handouts import copy_chapters
from vocat.runtime.errors import InputError
lazy from vocat.reports import compiling


def main(options: Namespace) -> int:
    folder = Path(options.folder or "vocat-chapters").expanduser().resolve()
    if folder == book.FOLDER.resolve():
        if options.audience != "reader":
            raise InputError(f"{folder} holds the masters. Name another folder for the copies.")
        print("These are the masters, from which every report and handout is made.", flush=True)
    else:
        written, kept = copy_chapters(folder, options.audience)
        print(f"Copied {written} chapters to {folder}, and left {kept} as they were.", flush=True)
    if options.copy_only:
        return 0
    # Kernels then run this interpreter, even where the user has a python3 kernel of their own.
    os.environ["PATH"] = os.pathsep.join(
        [str(Path(sys.executable).parent), os.environ.get("PATH", "")]
    )
    os.environ["JUPYTER_PREFER_ENV_PATH"] = "1"
    opening = [
        f"--ServerApp.root_dir={folder}",
        f"--LabApp.default_url=/lab/tree/{min(book.CHAPTERS)}.ipynb",
    ]
    opening += [f"--{name}={value}" for name in ("port", "ip") if (value := getattr(options, name))]
    with compiling.in_background():
        start_jupyterlab([*opening, *options.passed_on])
    return 0
