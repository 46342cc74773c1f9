"""Peers that cannot share vocat's environment."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

# For a peer that has no build for vocat's Python.
OLDER_PYTHON = os.environ.get("VOCAT_OLDER_PYTHON", "python3.13")


@contextmanager
def environment(*packages, python=sys.executable):
    """Yields a scratch folder, and a function that runs a script of ours with these packages."""
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([python, "-m", "venv", scratch], check=True)
        own = Path(scratch, "Scripts" if sys.platform == "win32" else "bin", "python")
        subprocess.run([own, "-m", "pip", "install", *packages], check=True, capture_output=True)

        def run(script, *arguments):
            line = [own, Path(__file__).with_name(script), *map(str, arguments)]
            return subprocess.check_output(line, text=True)

        yield Path(scratch), run
