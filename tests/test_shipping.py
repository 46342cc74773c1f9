"""The wheel, and the examples in the manual."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from vocat.reports import book

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_wheel_carries_the_chapters_and_runs_outside_the_checkout(tmp_path, command):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    command("lab", "--copy-only", **options)
    assert len(list(tmp_path.glob("vocat-chapters/0*"))) == 2 * len(book.CHAPTERS)
    source = tmp_path / "site/vocat/notebooks/01_dataset.py"
    source.write_text(
        source.read_text(encoding="utf-8").replace("The data set", "From the wheel"),
        encoding="utf-8",
    )
    command("run", "--chapter", "1", **options)
    assert "From the wheel" in (tmp_path / "report/index.html").read_text(encoding="utf-8")


def test_kernels_run_where_no_cache_is_writable(tmp_path):
    """A file where each folder should be stops even root from writing."""
    shutil.copytree(
        ROOT / "vocat", tmp_path / "vocat", ignore=shutil.ignore_patterns("__pycache__")
    )
    for path in [
        tmp_path / "home",
        *(folder.parent / "__pycache__" for folder in tmp_path.rglob("__init__.py")),
    ]:
        path.touch()
    homes = dict.fromkeys(
        ("HOME", "XDG_CACHE_HOME", "LOCALAPPDATA", "NUMBA_CACHE_DIR"), str(tmp_path / "home")
    )
    code = "import vocat; print(vocat.average_precision([0, 1], [1, 0]), vocat.__file__)"
    printed = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, env=os.environ | homes, text=True
    )
    assert printed.startswith("0.5") and tmp_path.name in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve_and_examples_run(page, tmp_path, class_folders, command, monkeypatch):
    text = page.read_text(encoding="utf-8")
    assert [
        link
        for link in re.findall(r"\]\((?!http)([^)#]+)", text)
        if not (page.parent / link).exists()
    ] == []
    monkeypatch.chdir(tmp_path)
    shutil.copytree(class_folders, "photos")
    shutil.copytree(class_folders / "city", "new-photos")
    names = {"__name__": "__main__"}
    for language, code in re.findall(r"```(python|console)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, names)
        for line in re.findall(r"^\$ vocat (.*)", code, re.MULTILINE):
            command(*shlex.split(line, comments=True))
