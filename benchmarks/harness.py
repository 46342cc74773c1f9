"""Timing, the rows of the table, and the inputs that several benchmarks share."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import numpy as np

import vocat
from benchmarks import vlfeat
from vocat.lessons.datasets import open_dataset
from vocat.runtime.parallel import serial_libraries, thread_count
from vocat.study.features import counts_of

ALL = thread_count()


def timed(work, repeats=1):
    """The median seconds of ``work()``, and its result."""
    taken = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        taken.append(time.perf_counter() - start)
    return float(np.median(taken)), result


def in_turn(ours, theirs, rounds=7):
    """Both sides' median seconds. They alternate, so that a busy spell of the machine hits both."""
    return np.median([[timed(ours)[0], timed(theirs)[0]] for _ in range(rounds)], axis=0)


def each(work, items):
    for item in items:
        work(item)


def per_item(work, items, repeats=3):
    """Seconds for one item, on one thread, after a first call that is not counted."""
    with serial_libraries():
        work(items[0])
        return timed(lambda: each(work, items), repeats)[0] / len(items)


def on_all_cores(work, items):
    """A peer's serial function, spread over threads as its user could."""
    with serial_libraries(), ThreadPoolExecutor(ALL) as pool:
        return list(pool.map(work, items))


def race(work, peer, threads, ours, theirs, quality, target=None, *, reached=True):
    """A row of the table. If the peer never ``reached`` our quality, its time is a lower bound."""
    name, _, how = peer.partition(", ")
    if " + " not in name and " " not in name:
        name += " " + (vlfeat.version() if name == "VLFeat" else version(name))
    return {
        "work": work,
        "peer": ", ".join(filter(None, [name, how])),
        "threads": threads,
        "vocat": duration(ours),
        "peer's time": "over " * (not reached) + duration(theirs),
        "ratio": "over " * (not reached) + f"{theirs / ours:.1f}",
        "goal": "" if target is None else f"{target}" + " **missed**" * int(theirs / ours < target),
        "quality (vocat; peer)": quality,
    }


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)):
        if seconds >= size or unit == "ns":
            return (
                f"{seconds / size:,.0f} {unit}"
                if seconds >= 100 * size
                else f"{seconds / size:.3g} {unit}"
            )


@dataclass
class Inputs:
    folder: Path

    @cached_property
    def voc(self):
        return open_dataset(self.folder / "VOC2008")

    @cached_property
    def scenes(self):
        return vocat.load_dataset(self.folder / "scenes8")

    @cached_property
    def labelme(self):
        return vocat.load_dataset(self.folder / "labelme")

    @cached_property
    def counts(self):
        return counts_of(self.voc, "dSIFT500")

    def greys(self, data, count):
        paths = data.test.paths[:: len(data.test) // count][:count]
        return [vocat.to_grey(vocat.read_image(path)) for path in paths]

    def large_grey(self):
        """A 9-megapixel mosaic of scenes."""
        tiles = self.greys(self.scenes, 140)
        return np.block([tiles[start : start + 14] for start in range(0, 140, 14)])
