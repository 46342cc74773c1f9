"""A spare process compiles ahead of the chapters, and never outlives the command."""

import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.processes import all_end
from vocat.reports import compiling

COMMAND = """
from vocat.reports import compiling

with compiling.in_background():
    print(flush=True)
    input()
"""
# With the spare process's work on disk, the main calls of the chapters compile nothing.
CALLS = """
import sys, vocat
from numba.core import event

photos, labels = sys.argv[1:], [0, 1] * 5
with event.install_recorder("numba:compile") as recorder:
    for name in "dSIFT500", "hCSIFT300":
        counts = vocat.BagOfWords.named(name, n_words=20).fit_transform(photos)
    for model in vocat.PairwiseSVM(), vocat.GMLDA():
        model.fit(counts, labels).predict_proba(counts)
names = {e.data["dispatcher"].py_func.__qualname__ for _, e in recorder.buffer}
print(*names & {"pool_cells", "_smooth", "_search", "_select", "_smo", "draw_given", "infer"})
"""


@pytest.fixture
def started(monkeypatch, tmp_path):
    """The processes that get started, on two cores with nothing marked as compiled."""
    processes = []

    class Noted(subprocess.Popen):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)
            processes.append(self)

    monkeypatch.setenv("VOCAT_JOBS", "2")
    monkeypatch.setattr(subprocess, "Popen", Noted)
    monkeypatch.setattr(compiling, "_mark_of_completion", lambda: tmp_path / "mark")
    return processes


def test_the_process_ends_with_the_command_even_after_an_interruption(started):
    with pytest.raises(KeyboardInterrupt), compiling.in_background():
        (process,) = started
        assert process.poll() is None
        raise KeyboardInterrupt
    assert process.returncode not in (None, 0)


def test_the_process_stops_short_when_the_command_is_killed(tmp_path):
    fresh = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "VOCAT_JOBS": "2"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with psutil.Popen([sys.executable, "-c", COMMAND], env=fresh, **pipes) as command:
        command.stdout.readline()
        spare = [p for p in command.children(recursive=True) if compiling.__name__ in p.cmdline()]
        command.kill()
    assert spare
    assert all_end(spare)
    assert not list(tmp_path.rglob("compiled-*"))


@pytest.mark.skipif(not Path("/proc/self/autogroup").exists(), reason="needs Linux's autogroups")
def test_the_process_gives_way_and_its_parent_does_not(started):
    before = Path("/proc/self/autogroup").read_bytes()
    with compiling.in_background():
        assert os.getpriority(os.PRIO_PROCESS, started[0].pid) == 19
        assert Path(f"/proc/{started[0].pid}/autogroup").read_bytes().endswith(b"nice 19\n")
    assert Path("/proc/self/autogroup").read_bytes() == before


def test_none_starts_on_one_thread_or_once_all_is_compiled(started, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setenv("VOCAT_JOBS", "1")
        with compiling.in_background():
            pass
    (tmp_path / "mark").touch()
    with compiling.in_background():
        pass
    assert started == []


def test_what_it_compiles_is_what_real_photographs_need(demo, tmp_path):
    def python(*words):
        fresh = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output([sys.executable, *words], env=fresh, text=True)

    python("-m", "vocat.reports.compiling", str(os.getpid()))
    assert len(list(tmp_path.rglob("compiled-*"))) == 1
    assert python("-c", CALLS, *demo.train.paths[:10]).split() == []
