"""One ordered map, over local threads or a Dask cluster.

BLAS and OpenMP are held to one thread, work is cut into chunks whose size does not depend on the
number of threads, and results come back in order. So a fit is identical for any ``n_jobs``.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
from functools import cache, lru_cache
from typing import Any, TextIO

import cv2
import joblib
from threadpoolctl import ThreadpoolController
from tqdm import tqdm
lazy from distributed import Client

from vocat.runtime.errors import InputError

HEADLESS = "VOCAT_HEADLESS"  # This variable is set in a kernel that nobody is watching.
_thread = threading.local()
_limits_lock = threading.Lock()
_earlier_limits: list[Any] = []


def thread_count(n_jobs: int | None = None) -> int:
    """``n_jobs`` as in scikit-learn, except that None means all cores. ``VOCAT_JOBS`` caps it."""
    cap = os.environ.get("VOCAT_JOBS") or str(_cores())
    if not cap.isdecimal() or int(cap) == 0:
        raise InputError(f"VOCAT_JOBS must be a positive whole number, not {cap!r}.")
    if n_jobs == 0:
        raise InputError("n_jobs cannot be 0: give a number of threads, or None for all cores.")
    wanted = -1 if n_jobs is None else n_jobs
    return min(wanted, int(cap)) if wanted > 0 else max(1, int(cap) + 1 + wanted)


def chunks(length: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


@contextmanager
def serial_libraries() -> Iterator[None]:
    """Hold BLAS, OpenMP and OpenCV to one thread. Calls may nest, and overlap across threads."""
    blas, openmp = _libraries(len(sys.modules))
    with _limits_lock:
        _earlier_limits.append((blas.limit(limits=1), _limit_opencv(1)))
    try:
        with openmp.limit(limits=1):  # This limit is the calling thread's own.
            yield
    finally:
        with _limits_lock:
            # The last to leave undoes the first limit, whichever thread set it.
            blas_limit, opencv_threads = _earlier_limits.pop()
            blas_limit.restore_original_limits()
            _limit_opencv(opencv_threads)


def _limit_opencv(threads: int) -> int:
    """Returns the limit that there was."""
    if (before := cv2.getNumThreads()) != threads:
        cv2.setNumThreads(threads)
    return int(before)


def parallel_stream[Item, Result](
    function: Callable[[Item], Result],
    items: Sequence[Item],
    n_jobs: int | None = None,
    *,
    progress: str | None = None,
    remote: bool = False,
    ahead: int = 4,
) -> Iterator[Result]:
    """Yield ``function(item)`` in order, with at most ``ahead`` results waiting for each thread.

    ``remote`` marks work that is coarse enough for the cluster at ``VOCAT_SCHEDULER``, if there
    is one. A map inside another map runs on its caller's thread.
    """
    threads = thread_count(n_jobs)
    nested = getattr(_thread, "working", False)
    address = os.environ.get("VOCAT_SCHEDULER")
    results: Iterable[Result]
    if remote and address and not nested:
        results = _on_cluster(function, items, address, ahead)
    elif nested or (threads > 1 and len(items) < 2):
        results = map(function, items)
    elif threads == 1:
        results = (_work(function, item) for item in items)
    else:
        pool = _pool(threads, os.getpid())
        results = _in_order(
            lambda item: pool.submit(_work, function, item), items, ahead * threads, wait
        )
    with nullcontext() if nested else serial_libraries():
        yield from with_progress(results, progress, len(items)) if progress else results


def parallel_map[Item, Result](
    function: Callable[[Item], Result],
    items: Sequence[Item],
    n_jobs: int | None = None,
    **options: Any,
) -> list[Result]:
    """``parallel_stream``, gathered into a list. One slow item then holds up no others."""
    return list(parallel_stream(function, items, n_jobs, ahead=256, **options))


def with_progress[Item](
    items: Iterable[Item], label: str, total: int | None = None
) -> Iterable[Item]:
    """Show a line of progress in a terminal or notebook, once the work has taken a second."""
    watched = "ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())
    if not watched or getattr(_thread, "working", False):
        return items
    line = "{desc}: {percentage:.0f}%, {remaining} left"
    timing = {"leave": False, "delay": 1, "mininterval": 0.5}
    return tqdm(items, label, total, file=progress_stream(), bar_format=line, **timing)


def progress_stream() -> TextIO:
    """JupyterLab paints stderr as an error, but ``vocat run`` reads a kernel's progress there."""
    in_notebook = "ipykernel" in sys.modules and not os.environ.get(HEADLESS)
    return sys.stdout if in_notebook else sys.stderr


def _work[Item, Result](function: Callable[[Item], Result], item: Item) -> Result:
    _thread.working = True
    try:
        with serial_libraries():
            return function(item)
    finally:
        _thread.working = False


def _in_order(
    submit: Callable[[Any], Any], items: Iterable[Any], window: int, settle: Callable[[Any], Any]
) -> Iterator[Any]:
    pending: deque[Any] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            if len(pending) >= window:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        settle([future for future in pending if not future.cancel()])


def _on_cluster(
    function: Callable[[Any], Any], items: Sequence[Any], address: str, ahead: int
) -> Iterator[Any]:
    client = cluster_client(address)
    # A task, where scattered data would be lost with its worker: the function travels once.
    shared = client.submit(lambda: function, pure=False)
    window = ahead * max(1, sum(client.nthreads().values()))
    return _in_order(
        lambda item: client.submit(_work, shared, item, pure=False), items, window, len
    )


@cache
def cluster_client(address: str) -> Any:
    try:
        return Client(address, timeout=15, set_as_default=False)
    except ImportError:
        raise InputError('A scheduler needs the dask extra: pip install ".[dask]"') from None
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None


@cache
def _cores() -> int:
    return int(joblib.cpu_count())  # Respects container quotas and affinity.


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """One pool for each process, because a child inherits the pool but not its threads."""
    return ThreadPoolExecutor(threads, thread_name_prefix="vocat")


@lru_cache(maxsize=1)
def _libraries(modules_loaded: int) -> tuple[Any, Any]:
    """Finding the libraries takes milliseconds, so look again only after a new import."""
    found = ThreadpoolController()
    return found.select(user_api="blas"), found.select(user_api="openmp")
