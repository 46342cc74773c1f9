"""Running the planned chapters: in what order, side by side, and from the cache."""

import sys
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

import numpy as np
from tqdm import tqdm

from vocat.data.dataset import Dataset
from vocat.features.descriptors import dinov2
from vocat.lessons.datasets import open_dataset
from vocat.reports import book, execution
from vocat.reports.kernel import Kernel
from vocat.reports.planning import Run
from vocat.runtime.cache import remember
from vocat.runtime.fingerprint import PACKAGE, package_fingerprint
from vocat.runtime.keys import digest
from vocat.runtime.parallel import thread_count

_LANES = 2  # Chapters at once. Each has a kernel, so more would cost memory.
# What outlives a chapter is the libraries, which the garbage collector need not search again.
_AFRESH = "get_ipython().reset(); __import__('gc').freeze()"
_COMPILE_MODELS = "from vocat.reports.compiling import compile_models; compile_models()\n"


def run_all(data: Dataset, runs: list[Run]) -> None:
    """Run the chapters, filling in each ``Run``. After a failure, no new chapter starts."""
    early = _side_by_side(runs)
    kernels = [Kernel() for _ in range(_LANES)]
    idle, inputs, futures = list(kernels), inputs_digest(data), dict[str, Future[None]]()
    bar = tqdm(
        total=len(runs),
        disable=None,
        leave=False,
        bar_format="{n}/{total} {bar:20} {elapsed} {desc}",
        dynamic_ncols=True,
    )

    def perform(run: Run, needs: list[Future[None]]) -> None:
        wait(needs)
        if any(other.failure for other in runs):
            return
        if book.is_ours(run.chapter):
            preamble = _AFRESH
            if run in early and run.name == "01_dataset":
                # The other lane is compiling the features. Later, both would compile the models.
                preamble = _COMPILE_MODELS + preamble
            kernel = idle.pop()
            _perform(run, data.title, inputs, kernel, preamble, bar)
            idle.append(kernel)
        else:  # A user's notebook may change anything in its process.
            kernels.append(kernel := Kernel(beside=run.chapter.parent))
            _perform(run, data.title, inputs, kernel, "", bar)
            kernel.close()

    with bar, _closing(kernels), ThreadPoolExecutor(_LANES) as pool:
        try:
            for run in early:
                needs = [
                    futures[other.name]
                    for other in early
                    if other.name in futures and _reuses(run, other)
                ]
                futures[run.name] = pool.submit(perform, run, needs)
            for future in futures.values():
                future.result()
            pool.submit(idle.pop(0).close)  # From here one lane will do, and its memory is wanted.
            for run in runs:
                if run.name not in futures:
                    pool.submit(perform, run, []).result()
        except BaseException:
            runs[0].failure = runs[0].failure or "stopped"
            for kernel in kernels:
                kernel.terminate()
            raise


@contextmanager
def _closing(kernels: list[Kernel]) -> Iterator[None]:
    try:
        yield
    finally:
        for kernel in kernels:
            kernel.close()


def _side_by_side(runs: list[Run]) -> list[Run]:
    """The runs that share the cores, in order. Each may use them all while the other plots."""
    if len({run.feature_set for run in runs}) <= 2 or thread_count() == 1:
        return []
    dataset, features, svms, topics, evaluation = (
        [run for run in runs if run.chapter == chapter] for chapter in book.THESIS_CHAPTERS
    )
    # One topic model starts early, as its search serves all. The short runs come last, to fill in.
    start = features[:1] + dataset + features[1:2] + topics[:1]
    return start + features[2:] + topics[1:] + svms[:1] + evaluation + svms[1:]


def _reuses(run: Run, other: Run) -> bool:
    """Whether a run should wait for what another will put in the cache."""
    if run.chapter.stem == "05_evaluation":
        return other.chapter.stem in ("02_features", "04_lda")
    wanted = [run.feature_set, *(["dSIFT500"] if run.chapter.stem == "04_lda" else [])]
    return other.chapter.stem == "02_features" and other.feature_set in wanted


def _perform(
    run: Run, data_title: str, inputs: str, kernel: Kernel, preamble: str, bar: Any
) -> None:
    def show(text: str) -> None:
        line = text.strip().rsplit("\r", 1)[-1]
        bar.set_description_str(f"{run.name}: {line}" if line.endswith("left") else run.name)

    def compute() -> dict[str, Any]:
        show("")
        subtitle = ", ".join(filter(None, [data_title, run.feature_set]))
        made = execution.execute(
            run.chapter, run.name, run.parameters, subtitle, kernel, preamble, show
        )
        return {name: np.frombuffer(content, np.uint8) for name, content in made.items()}

    started = time.perf_counter()
    try:
        made = remember(_key(run, inputs), compute)
        run.files = {name: content.tobytes() for name, content in made.items()}
    except execution.ChapterFailed as failure:
        run.files, run.failure = failure.files, f"{run.name} failed: {failure}"
    bar.update()
    tqdm.write(
        f"{run.name}: {'failed' if run.failure else 'done'} "
        f"in {time.perf_counter() - started:.0f} s",
        sys.stderr,
    )


def inputs_digest(data: Dataset) -> str:
    """A whole chapter depends on the data, all of the package, and the libraries that draw it."""
    splits = [
        (split.ids, split.paths, split.counts, split.indicator, split.groups, split.boxes)
        for split in data.splits.values()
    ]
    templates = sorted(p for p in PACKAGE.rglob("*") if p.suffix in (".html", ".js", ".css"))
    libraries = list(map(version, ("matplotlib", "pandas", "seaborn", "nbconvert")))
    return digest(
        [splits, data.classes, data.account(), package_fingerprint(), templates, libraries]
    )


def _key(run: Run, inputs: str) -> str | None:
    """None for a user's own notebook, which may read anything, so it always runs."""
    if not book.is_ours(run.chapter):
        return None
    more = run.parameters.get("more_classes")
    network = run.parameters.get("use_learned") and dinov2.available() and dinov2.source()
    other_data = more and inputs_digest(open_dataset(more))
    return digest([inputs, other_data, network, run.chapter, run.name, repr(run.parameters)])
