"""Whole commands in new processes: start-up, the first call, each chapter and each recipe."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

import vocat
from benchmarks.harness import duration, on_all_cores, timed
from vocat.evaluation.thresholds import recognition_rate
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


def run_python(*arguments, **environment):
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as log:
        line = [sys.executable, *map(str, arguments)]
        process = psutil.Popen(
            line, env=os.environ | environment, stdout=subprocess.DEVNULL, stderr=log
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
        fresh = {"VOCAT_CACHE": f"{scratch}/cache", "NUMBA_CACHE_DIR": f"{scratch}/all"}
        for what in ("`vocat run` on the demo set, nothing compiled or cached", "The same again"):
            yield run_vocat("run", "--out", f"{scratch}/report", **fresh).row(what)
        model, photo = Path(scratch, "model"), inputs.voc.test.paths[0]
        yield run_vocat("train", "demo", "--out", model).row("`vocat train demo`")
        yield run_vocat("predict", model, photo).row("`vocat predict`, one VOC photograph")


def chapters(inputs):
    def run(chapter):
        words = ["run", "--jobs", 1, "--chapter", chapter, "--feature-set", "dSIFT500"]
        if chapter.startswith("08"):
            words += ["-p", "use_learned", "false"]
        with tempfile.TemporaryDirectory() as scratch:
            fresh = {"VOCAT_CACHE": scratch, "NUMBA_CACHE_DIR": f"{scratch}/kernels"}
            return run_vocat(*words, "--out", f"{scratch}/report", **fresh).row(chapter)

    # The slowest first, with one on each core, as students on a shared hub would be.
    yield from on_all_cores(run, list(book.CHAPTERS)[::-1])[::-1]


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
