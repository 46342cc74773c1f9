"""Whole commands in new processes: start-up, the first call, each chapter and each recipe."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

import vocat
from benchmarks.harness import duration, timed
from vocat.evaluation.thresholds import recognition_rate
from vocat.features.descriptors import dinov2
from vocat.lessons.datasets import draw
from vocat.reports import book


class Cost(NamedTuple):
    """Wall time, and the peak of resident memory summed over a process and its kernels."""

    seconds: float
    peak: int

    @property
    def memory(self):
        return f"{self.peak / 1e9:.2f} GB"

    def row(self, what):
        return {"what": what, "time": duration(self.seconds), "memory": self.memory}


def run_python(*arguments, python=sys.executable, **environment):
    start, peak = time.perf_counter(), 0
    # In an empty folder, so that another release's kernels cannot import this checkout.
    with tempfile.TemporaryFile() as log, tempfile.TemporaryDirectory() as folder:
        line = [python, *map(str, arguments)]
        process = psutil.Popen(
            line, cwd=folder, env=os.environ | environment, stdout=subprocess.DEVNULL, stderr=log
        )
        while True:
            try:
                peak = max(
                    peak, sum(p.memory_info().rss for p in [process, *process.children(True)])
                )
                status = process.wait(0.1)
                break
            except psutil.Error:
                continue
        if status:
            log.seek(0)
            raise RuntimeError(f"{line} failed: {log.read().decode()}")
    return Cost(time.perf_counter() - start, peak)


def run_vocat(*arguments, **environment):
    return run_python("-m", "vocat", *arguments, **environment)


def start_up(inputs):
    yield run_python("-c", "import vocat").row("`import vocat`")
    yield run_vocat("--help").row("`vocat --help`")
    counts = "import numpy as n; X = n.random.poisson(3, (200, 100)); y = n.arange(200) % 2"
    calls = {
        "dense_sift": "import numpy as n; vocat.dense_sift(n.ones((375, 500)))",
        "PairwiseSVM": f"{counts}; vocat.PairwiseSVM().fit(X, y).predict(X)",
        "GMLDA": f"{counts}; vocat.GMLDA().fit(X, y).predict(X)",
    }
    with tempfile.TemporaryDirectory() as scratch:
        for name, code in calls.items():
            for when in ("nothing compiled", "compiled before"):
                cost = run_python(
                    "-c", f"import vocat; {code}", NUMBA_CACHE_DIR=f"{scratch}/{name}"
                )
                yield cost.row(f"Import and call `{name}`, {when}")
        model, photos = Path(scratch, "model"), inputs.voc.test.paths
        compare = "import vocat; vocat.compare(vocat.load_dataset({!r})).table()"
        lines = {
            "`vocat inspect`, 300 solar cells": ["inspect", inputs.folder / "solar-cells"],
            "`vocat inspect`, VOC": ["inspect", inputs.folder / "VOC2008"],
            "`vocat train`, 300 solar cells": [
                "train",
                inputs.folder / "solar-cells",
                "--out",
                model,
            ],
            "`vocat predict`, one VOC photograph": ["predict", model, photos[0]],
            "`vocat predict`, 100 VOC photographs": ["predict", model, *photos[1:101]],
        }
        empty = {"VOCAT_CACHE": f"{scratch}/cache", "VOCAT_DINOV2": str(dinov2.weights_folder())}
        for what, line in lines.items():
            yield run_vocat(*line, **empty).row(what)
        for name in ("solar-cells", "VOC2008"):
            cost = run_python("-c", compare.format(str(inputs.folder / name)), **empty)
            yield cost.row(f"`compare` with its defaults, {name}")


def first_run(inputs):
    yield _beside_the_release("`vocat run`, the demo set")


def first_run_on_voc(inputs):
    yield _beside_the_release("`vocat run`, VOC", "--dataset", inputs.folder / "VOC2008")


def first_run_of_chapters(inputs):
    for name in list(book.CHAPTERS)[:7]:
        yield _beside_the_release(name, "--feature-set", "dSIFT500", chapter=name)


def _beside_the_release(what, *words, chapter=None):
    """Each side starts with nothing compiled or cached."""
    with tempfile.TemporaryDirectory() as scratch:

        def run(side, chapter, python=sys.executable):
            folder = Path(scratch, side)
            return run_vocat(
                "run",
                *words,
                *(["--chapter", chapter] if chapter else []),
                "--out",
                tempfile.mkdtemp(dir=scratch),
                python=python,
                VOCAT_CACHE=str(folder / "cache"),
                NUMBA_CACHE_DIR=str(folder / "kernels"),
            )

        before, first = (
            run("old", chapter, os.environ["VOCAT_RELEASED_PYTHON"]),
            run("new", chapter),
        )
        # Our own chapter would come whole from the cache. A copy runs every cell, as Run All does.
        again = run("new", chapter and shutil.copy(book.CHAPTERS[chapter], scratch))
    return {
        "what": what,
        "0.1.0": duration(before.seconds),
        "first time": duration(first.seconds),
        "times as fast": f"{before.seconds / first.seconds:.1f}",
        "again": duration(again.seconds),
        "memory": first.memory,
    }


def recipes(inputs):
    """Each recipe that needs no download, on the scenes with 150 training images a class."""
    pool = inputs.scenes.everything
    rows = draw(pool, 150, run=0)
    train, test = pool.take(rows.train), pool.take(np.r_[rows.tune, rows.test])
    for name in ("fisher", "fast", "topics", "thesis"):
        seconds, model = timed(lambda name=name: vocat.recipe(name).fit(train.paths, train.target))
        each, scores = timed(lambda model=model: model.predict_proba(test.paths))
        rate = f"{100 * recognition_rate(test.labels, scores):.1f}"
        yield {
            "recipe": name,
            "recognition rate": rate,
            "training": duration(seconds),
            "each photograph": duration(each / len(test)),
        }
