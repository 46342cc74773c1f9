"""An install from a git URL, in a new environment that is then made read-only.

It downloads packages, so it runs only when VOCAT_TEST_EVERYTHING is set.
"""

import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from benchmarks.lab import server

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.skipif(
    not os.environ.get("VOCAT_TEST_EVERYTHING"), reason="VOCAT_TEST_EVERYTHING is not set"
)


def run(*line, **options):
    done = subprocess.run(line, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def git_url(folder):
    for name in ("vocat", "notebooks"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    author = ["-c", "user.name=vocat", "-c", "user.email=vocat@example.org"]
    for words in (["init"], ["add", "."], [*author, "commit", "-m", "Package"]):
        run("git", *words, cwd=folder)
    return f"git+{folder.as_uri()}"


def make_read_only(package):
    """Root ignores permissions, but a file where a cache folder should be stops it too."""
    for cache in {source.parent / "__pycache__" for source in package.rglob("*.py")}:
        shutil.rmtree(cache, ignore_errors=True)
        cache.touch()
    for path in package.rglob("*"):
        path.chmod(path.stat().st_mode & 0o555)


def test_every_command_works_from_a_read_only_install(class_folders, tmp_path):
    run(sys.executable, "-m", "venv", tmp_path / "env")
    programs = tmp_path / "env" / ("Scripts" if sys.platform == "win32" else "bin")
    run(programs / "python", "-m", "pip", "install", git_url(tmp_path / "source"))
    package = next((tmp_path / "env").rglob("site-packages/vocat"))
    make_read_only(package)
    before = set(package.rglob("*"))
    own = {"VOCAT_CACHE": str(tmp_path / "cache"), "XDG_CACHE_HOME": str(tmp_path / "home")}

    def vocat(*words):
        return run(programs / "vocat", *words, cwd=tmp_path, env=os.environ | own)

    vocat("run", "--dataset", class_folders, "--feature-set", "dSIFT500", "--chapter", "3")
    assert pd.read_csv(tmp_path / "report/summary.csv").mean_ap[0] > 0.8
    vocat("train", class_folders, "--out", "model.vocat", "--recipe", "fast")
    labels = pd.read_csv(
        io.StringIO(vocat("predict", "model.vocat", class_folders / "city"))
    ).labels
    assert (labels == "city").mean() > 0.8
    with server(tmp_path, programs / "python") as fetch:
        assert b"GibbsPlayer" in fetch("api/contents/04_lda.ipynb")
    assert set(package.rglob("*")) == before
