"""Whole commands in new processes: start-up, the first call, and ten times the data."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import psutil

import vocat
from benchmarks.harness import duration, on_all_cores, timed
from vocat.evaluation.thresholds import recognition_rate
from vocat.models import ridge
from vocat.study import book, scenes


def measure(what, *arguments, **environment):
    """Wall time, and the peak of resident memory summed over the process and its kernels."""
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
            raise RuntimeError(f"{what} failed: {log.read().decode()}")
    return {
        "what": what,
        "time": duration(time.perf_counter() - start),
        "memory": f"{peak / 1e9:.2f} GB",
    }


def start_up(inputs):
    yield measure("`import vocat`", "-c", "import vocat")
    yield measure("`vocat --help`", "-m", "vocat", "--help")
    counts = "import numpy as n; X = n.random.poisson(3, (200, 100)); y = n.arange(200) % 2"
    calls = {
        "dense_sift": "import numpy as n; vocat.dense_sift(n.ones((375, 500)))",
        "PairwiseSVM": f"{counts}; vocat.PairwiseSVM().fit(X, y).predict(X)",
        "GMLDA": f"{counts}; vocat.GMLDA().fit(X, y).predict(X)",
    }
    with tempfile.TemporaryDirectory() as scratch:
        for name, code in calls.items():
            for when in ("nothing compiled", "compiled before"):
                yield measure(
                    f"Import and call `{name}`, {when}",
                    "-c",
                    f"import vocat; {code}",
                    NUMBA_CACHE_DIR=f"{scratch}/{name}",
                )
        model = Path(scratch, "model")
        fresh = {"VOCAT_CACHE": f"{scratch}/cache", "NUMBA_CACHE_DIR": f"{scratch}/all"}
        yield measure(
            "`vocat run` on the demo set, nothing compiled or cached",
            "-m",
            "vocat",
            "run",
            "--out",
            f"{scratch}/r",
            **fresh,
        )
        yield measure("The same again", "-m", "vocat", "run", "--out", f"{scratch}/r", **fresh)
        yield measure("`vocat train demo`", "-m", "vocat", "train", "demo", "--out", model)
        yield measure(
            "`vocat predict`, one VOC photograph",
            "-m",
            "vocat",
            "predict",
            model,
            inputs.voc.test.paths[0],
        )


def chapters(inputs):
    def run(chapter):
        with tempfile.TemporaryDirectory() as scratch:
            words = [
                "run",
                "--jobs",
                1,
                "--chapter",
                chapter,
                "--feature-set",
                "dSIFT500",
                "--out",
                f"{scratch}/report",
            ]
            words += ["-p", "use_learned", "false"] * chapter.startswith("08")
            return measure(
                chapter,
                "-m",
                "vocat",
                *words,
                VOCAT_CACHE=scratch,
                NUMBA_CACHE_DIR=f"{scratch}/kernels",
            )

    # The slowest first, with one on each core, as students on a shared hub would be.
    yield from on_all_cores(run, book.CHAPTERS[::-1])[::-1]


def scale(inputs):
    with tempfile.TemporaryDirectory() as scratch:
        for times in (1, 10):
            root = _altered_copies(inputs.folder / "VOC2008", Path(scratch, f"x{times}"), times)
            model = f"{scratch}/m{times}"
            commands = {
                "`run`, chapter 2": ["run", "--chapter", "2"],
                "`run`, chapters 1, 3, 4 and 5": [
                    "run",
                    "-p",
                    "n_repeats",
                    "1",
                    "-p",
                    "n_iter",
                    "30",
                    "-p",
                    "n_inference_iter",
                    "30",
                ],
                "`train --recipe fast`": ["train", root, "--out", model, "--recipe", "fast"],
                "`evaluate`": ["evaluate", model, root],
                "`predict`, every photograph": ["predict", model, root / "JPEGImages"],
            }
            for name, words in commands.items():
                if words[0] == "run":
                    words += [
                        "--dataset",
                        root,
                        "--feature-set",
                        "dSIFT500",
                        "--out",
                        f"{scratch}/report",
                    ]
                yield measure(
                    f"{name}, {4332 * times:,} photographs",
                    "-m",
                    "vocat",
                    *words,
                    VOCAT_CACHE=f"{scratch}/cache",
                )


def _altered_copies(source, target, times):
    """VOC with each photograph cropped, lit and flipped differently in each copy, in its own
    split.
    """
    for folder in ("JPEGImages", "Annotations", "ImageSets/Main"):
        (target / folder).mkdir(parents=True)

    def write(stem):
        image = cv2.imread(str(source / "JPEGImages" / f"{stem}.jpg"))
        xml = (source / "Annotations" / f"{stem}.xml").read_bytes()
        for copy in range(times):
            altered = cv2.convertScaleAbs(
                image[copy:, 2 * copy :][:, :: (-1) ** copy], alpha=1 - 0.03 * copy
            )
            cv2.imwrite(
                str(target / "JPEGImages" / f"{stem}_{copy}.jpg"),
                altered,
                [cv2.IMWRITE_JPEG_QUALITY, 75],
            )
            (target / "Annotations" / f"{stem}_{copy}.xml").write_bytes(xml)

    for split in ("train", "val"):
        stems = (source / f"ImageSets/Main/{split}.txt").read_text(encoding="utf-8").split()
        on_all_cores(write, stems)
        listed = "\n".join(f"{stem}_{copy}" for stem in stems for copy in range(times))
        (target / f"ImageSets/Main/{split}.txt").write_text(listed, encoding="utf-8")
    return target


def approximations(inputs):
    """Both are forced on VOC, in the proportions that they have at ten times its size."""
    voc, counts, exact_shard = inputs.voc, inputs.counts, ridge.SHARD

    def row(what, model, train, test):
        scores = model.fit(train, voc.train.target).predict_proba(test)
        return {
            "what": what,
            "mean AP": f"{100 * vocat.mean_average_precision(voc.test.indicator, scores):.1f}",
        }

    for kernel in ("rbf", "chi2"):
        yield row(
            f"SVM, {kernel}, exact", vocat.PairwiseSVM(kernel=kernel), counts.train, counts.test
        )
        for n in (1000, 300):
            rough = vocat.PairwiseSVM(kernel=kernel, max_exact=n, n_landmarks=n)
            yield row(
                f"SVM, {kernel}, {n:,} landmarks for 2,111 images", rough, counts.train, counts.test
            )
    encoder = vocat.recipe("fast")[0].fit(voc.train.paths)
    vectors = [encoder.transform(split.paths) for split in (voc.train, voc.test)]
    for name, ridge.SHARD in (("exact", exact_shard), ("five shards", len(voc.train) // 5 + 1)):
        yield row(
            f"Ridge on the fast recipe's vectors, {name}", vocat.PresenceClassifier(), *vectors
        )
    ridge.SHARD = exact_shard


def recipes(inputs):
    """Each recipe that needs no download, on the scenes with 150 training images a class."""

    pool = inputs.scenes.everything
    draw = scenes.draw(pool, 150, run=0)
    train, test = pool.take(draw.train), pool.take(np.r_[draw.tune, draw.test])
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
