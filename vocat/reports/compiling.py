"""Compiling the chapters' kernels ahead of need, on a core that would sit idle.

numba compiles on one thread and holds the interpreter meanwhile, so this takes another process. The
chapters find its work in numba's disk cache, and compile for themselves whatever is not there yet.
"""

import gc
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
lazy import numba
lazy import numpy as np

import vocat
lazy from vocat.features.descriptors.cells import pool_cells
lazy from vocat.runtime.fingerprint import package_fingerprint
lazy from vocat.runtime.parallel import thread_count

_LOWEST_PRIORITY = 19


@contextmanager
def in_background() -> Iterator[None]:
    """Compile until the block ends. What is left waits for the next time."""
    mark = _mark_of_completion()
    if mark is None or mark.exists() or thread_count() == 1:
        yield
        return
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, str(os.getpid())],
        env=os.environ | {"VOCAT_JOBS": "1", "VOCAT_SCHEDULER": ""},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,  # A chapter will meet the same error, and report it.
        start_new_session=True,
        creationflags=getattr(subprocess, "IDLE_PRIORITY_CLASS", 0),
    ) as process:
        try:
            _give_way(process.pid)
            yield
        finally:
            process.kill()


def compile_all() -> None:
    """Make a tiny fit of each kind, in about the order that the chapters need them."""
    rng = np.random.default_rng(0)
    photos, labels = list(rng.integers(256, size=(20, 64, 64, 3), dtype=np.uint8)), [0, 1] * 10
    vocat.BagOfWords.named("dSIFT500", n_words=10).fit_transform(photos)
    compile_models()
    for name in "hSIFT300", "opponent1500":
        vocat.BagOfWords.named(name, n_words=10).fit_transform(photos, labels)
    vocat.FisherVectors(n_gaussians=2).fit_transform(photos)
    if mark := _mark_of_completion():
        mark.touch()


def compile_models() -> None:
    counts, labels = np.eye(20) + 1, np.arange(20) % 2
    for model in vocat.PairwiseSVM(), vocat.GMLDA(method="collapsed"):
        model.fit(counts, labels).predict(counts)


def _give_way(process: int) -> None:
    """Linux shares the cores among sessions first, and each Jupyter kernel is one."""
    with suppress(AttributeError, OSError):
        os.setpriority(os.PRIO_PROCESS, process, _LOWEST_PRIORITY)
        Path(f"/proc/{process}/autogroup").write_text(str(_LOWEST_PRIORITY), encoding="ascii")


def _end_with(command: int) -> None:
    """A command that is killed outright cannot stop this process, so the process watches it."""
    with suppress(psutil.NoSuchProcess):
        psutil.Process(command).wait()
    os._exit(1)


def _mark_of_completion() -> Path | None:
    """A file beside the compiled kernels. There is no such place if they cannot be kept."""
    folder = None if numba.config.DISABLE_JIT else pool_cells.stats.cache_path
    return folder and Path(folder, f"compiled-{package_fingerprint()}-{numba.__version__}")


if __name__ == "__main__":
    threading.Thread(target=_end_with, args=[int(sys.argv[1])], daemon=True).start()
    gc.disable()  # numba makes millions of objects, and this process is short-lived.
    compile_all()
