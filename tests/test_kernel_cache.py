"""Machine code on disk is only ever run for the source and the signature that it was made from."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import vocat

KERNELS = """
import numba
from vocat.constants import FACTOR
from vocat.runtime.kernels import kernel

@kernel
def ours(x):
    return FACTOR * x

@numba.njit(cache=True)
def stock(x):
    return FACTOR * x
"""
# Each process reads the empty index, and so picks its file's number, before either writes. The
# first then writes the last index, and the second the last machine code.
RACE = """
import sys, time
from pathlib import Path
from numba.core.caching import IndexDataCacheFile as Files
from vocat import sample

def in_turn(method, turn):
    def run(*arguments):
        Path(f"ready{turn}").touch()
        deadline = time.monotonic() + 120
        while not (Path(f"done{turn - 1}") if turn else Path("ready1")).exists():
            assert time.monotonic() < deadline
            time.sleep(0.01)
        method(*arguments)
        Path(f"done{turn}").touch()
    return run

name, value = sys.argv[1], eval(sys.argv[2])
turns = (1, 2) if isinstance(value, int) else (0, 3)
Files._save_index, Files._save_data = map(in_turn, (Files._save_index, Files._save_data), turns)
getattr(sample, name)(value)
"""


@pytest.fixture
def start(tmp_path):
    """Starts Python on a small copy of the package, with a module of kernels added."""
    package = tmp_path / "vocat"
    shutil.copytree(
        Path(vocat.__file__).with_name("runtime"),
        package / "runtime",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    for name, text in {"__init__": "", "constants": "FACTOR = 2", "sample": KERNELS}.items():
        (package / f"{name}.py").write_text(text, encoding="utf-8")
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "code"), "PYTHONPATH": ""}

    def run(*arguments):
        line = [sys.executable, "-B", "-c", *arguments]
        return subprocess.Popen(
            line, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, encoding="utf-8"
        )

    return run


def printed(process):
    output = process.communicate(timeout=300)[0]
    assert process.returncode == 0
    return output.split()


@pytest.mark.parametrize("name, signature", [("ours", "int64"), ("stock", "float64")])
def test_two_processes_that_compile_at_once_cannot_swap_code(start, name, signature):
    """If ``stock`` ever loads the right code, numba has mended this fault itself."""
    for process in [start(RACE, name, value) for value in ("3", "0.5")]:
        printed(process)
    load = f"from vocat.sample import numba, {name} as f; f.compile((numba.int64,));"
    report = "print(f.nopython_signatures[0].args[0], f.stats.cache_hits.total())"
    assert printed(start(load + report)) == [signature, "1"]


def test_code_is_kept_until_something_that_it_imports_is_edited(start, tmp_path):
    """This also fails if numba stops going through the object that we give it."""
    call = "from vocat.sample import *; print(ours(5), ours.stats.cache_hits.total(), stock(5))"
    assert printed(start(call)) == ["10", "0", "10"]
    assert printed(start(call)) == ["10", "1", "10"]
    (tmp_path / "vocat/constants.py").write_text("FACTOR = 30", encoding="utf-8")
    assert printed(start(call)) == ["150", "0", "10"]
