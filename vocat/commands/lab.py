import os
import sys
from argparse import Namespace
from pathlib import Path

lazy from jupyterlab.labapp import main as start_jupyterlab

from vocat.reports import book


def main(options: Namespace) -> int:
    folder = book.FOLDER
    if options.folder or options.student or options.copy_only or book.INSTALLED:
        folder = Path(options.folder or "vocat-chapters").expanduser().resolve()
        written, kept = book.copy_chapters(folder, student=options.student)
        print(
            f"Wrote {len(written)} files to {folder}, and kept {len(kept)} that were there.",
            flush=True,
        )
    if options.copy_only:
        return 0
    # Kernels then run this interpreter, even where the user has a python3 kernel of their own.
    os.environ["PATH"] = os.pathsep.join(
        [str(Path(sys.executable).parent), os.environ.get("PATH", "")]
    )
    os.environ["JUPYTER_PREFER_ENV_PATH"] = "1"
    opening = [
        f"--ServerApp.root_dir={folder}",
        f"--LabApp.default_url=/lab/tree/{book.CHAPTERS[0]}.ipynb",
    ]
    opening += [f"--{name}={value}" for name in ("port", "ip") if (value := getattr(options, name))]
    start_jupyterlab([*opening, *options.passed_on])
    return 0
