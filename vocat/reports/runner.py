"""``vocat run``: which chapters run with which parameters, in what order, and from the cache."""

import json
import sys
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from vocat.data.dataset import Dataset
from vocat.features.bag import THESIS_SETS, feature_set_name
from vocat.features.descriptors import dinov2
from vocat.lessons.parameters import like_default
from vocat.reports import book, execution
from vocat.runtime.cache import digest, remember
from vocat.runtime.errors import InputError, check_choice
from vocat.runtime.files import file_name, write_file
from vocat.runtime.fingerprint import PACKAGE
from vocat.runtime.parallel import thread_count
from vocat.study import stages

PER_FEATURE_SET = ("02_features", "03_svm", "04_lda")
_LANES = 2  # Chapters at once. Each has a kernel, so more would cost memory.


@dataclass
class Run:
    """One execution of a chapter."""

    chapter: str
    feature_set: str
    parameters: dict[str, Any]
    files: list[str] = field(default_factory=list)
    outputs: list[dict[str, Any]] = field(default_factory=list)
    failure: str | None = None

    @property
    def name(self) -> str:
        return file_name(self.chapter, self.feature_set)

    @property
    def title(self) -> str:
        return book.title_of(self.chapter)


def plan(
    dataset: str | None,
    feature_sets: Sequence[str],
    chapters: Sequence[str],
    given: Mapping[str, Any],
) -> tuple[Dataset, list[Run]]:
    """Check everything that was asked for, before any chapter starts."""
    everything = "all" in map(str.lower, chapters)
    chosen = (
        book.CHAPTERS
        if everything
        else sorted(set(map(book.chapter_name, chapters))) or book.THESIS_CHAPTERS
    )
    defaults, values = {chapter: book.defaults_of(chapter) for chapter in chosen}, {}
    known = {name: default for own in defaults.values() for name, default in own.items()}
    for name, value in given.items():
        check_choice("parameter", name, known)
        values[name] = like_default(name, value, known[name])
    asked = [
        *feature_sets,
        *values.pop("feature_sets", []),
        *filter(None, [values.pop("feature_set", None)]),
    ]
    source = values["dataset"] = dataset or values.get("dataset", "demo")
    data = stages.open_dataset(source, values.get("official_classes", False), values.get("seed", 0))
    if data.has_photographs:
        sets = list(dict.fromkeys(map(feature_set_name, asked))) or list(THESIS_SETS)
    else:
        sets = [data.name]
        chosen = [chapter for chapter in chosen if chapter not in book.NEEDS_PHOTOGRAPHS]
    if not chosen:
        data.require_photographs("Those chapters")
    runs = []
    for chapter in chosen:
        for name in sets if chapter in PER_FEATURE_SET else [""]:
            offered = (
                values
                | {"feature_sets": sets}
                | ({"feature_set": name or sets[0]} if name or asked else {})
            )
            runs.append(
                Run(
                    chapter,
                    name,
                    {key: offered.get(key, value) for key, value in defaults[chapter].items()},
                )
            )
    return data, runs


def run_all(data: Dataset, runs: list[Run], out: Path) -> None:
    """Run the chapters, filling in each ``Run``. After a failure, no new chapter starts."""
    # A feature set's chapters are mostly serial plotting and start-up, so two sets share the cores.
    several = len({run.feature_set for run in runs}) > 2 and thread_count() > 1
    early = [run for run in runs if several and run.chapter < "05"]
    early.sort(key=lambda run: ["02", "04", "03", "01"].index(run.chapter[:2]))
    inputs, futures = _inputs_digest(data), dict[str, Future[None]]()
    bar = tqdm(
        total=len(runs),
        disable=None,
        leave=False,
        bar_format="{n}/{total} {bar:20} {elapsed} {desc}",
        dynamic_ncols=True,
    )

    def perform(run: Run, threads: int, needs: list[Future[None]]) -> None:
        wait(needs)
        if not any(other.failure for other in runs):
            _perform(run, data.title, inputs, out, threads, bar)

    with bar, ThreadPoolExecutor(_LANES) as pool:
        try:
            for run in early:
                needs = [
                    f"02_features_{run.feature_set}",
                    *(["02_features_dSIFT500"] if run.chapter == "04_lda" else []),
                ]
                futures[run.name] = pool.submit(
                    perform,
                    run,
                    thread_count() // _LANES,
                    [futures[n] for n in needs if n in futures],
                )
            for future in futures.values():
                future.result()
            for run in runs:
                if run.name not in futures:
                    pool.submit(perform, run, thread_count(), []).result()
        except BaseException:
            runs[0].failure = runs[0].failure or "stopped"
            execution.stop_kernels()
            raise


def _perform(run: Run, data_title: str, inputs: str, out: Path, threads: int, bar: Any) -> None:
    def show(text: str) -> None:
        line = text.strip().rsplit("\r", 1)[-1]
        bar.set_description_str(f"{run.name}: {line}" if line.endswith("left") else run.name)

    def compute() -> dict[str, Any]:
        show("")
        subtitle = ", ".join(filter(None, [data_title, run.feature_set]))
        made = execution.execute(run.chapter, run.name, run.parameters, subtitle, threads, show)
        return {name: np.frombuffer(content, np.uint8) for name, content in made.items()}

    started, more = time.perf_counter(), run.parameters.get("more_classes")
    other_data = _inputs_digest(stages.open_dataset(more)) if more else None
    key = digest([inputs, other_data, book.source_of(run.chapter), run.name, repr(run.parameters)])
    try:
        files = {name: content.tobytes() for name, content in remember(key, compute).items()}
    except execution.ChapterFailed as failure:
        files, run.failure = failure.files, f"{run.name} failed: {failure}"
    for name, content in files.items():
        if not (out / name).resolve().is_relative_to(out.resolve()):
            raise InputError(f"A cache entry names a file outside the report: {name}")
        write_file(out / name, content)
    cells = json.loads(files[f"{run.name}.ipynb"])["cells"]
    run.files = list(files)
    run.outputs = [output for cell in cells for output in cell.get("outputs", [])]
    bar.update()
    tqdm.write(
        f"{run.name}: {'failed' if run.failure else 'done'} "
        f"in {time.perf_counter() - started:.0f} s",
        sys.stderr,
    )


def _inputs_digest(data: Dataset) -> str:
    """A whole chapter depends on the data, all of the package, and the libraries that draw it."""
    code = sorted(path for pattern in ("*/*.py", "*/*/*.html") for path in PACKAGE.glob(pattern))
    libraries = [
        "matplotlib",
        "pandas",
        "seaborn",
        "nbconvert",
        *(["torch", "transformers"] * dinov2.available()),
    ]
    return digest([data, code, [version(name) for name in libraries], dinov2.source()])
