"""How many planted copies are found, how many distinct pictures are joined, and what it costs.

python -m benchmarks.copies DATA
"""

import os
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from PIL import Image, ImageEnhance

import vocat
from benchmarks.docs import replace_section
from benchmarks.harness import duration
from vocat.data.copies import find_copies, picture_hashes, seen_before
from vocat.study.tables import as_markdown


def near_copies(data):
    """The settings were chosen on VOC's train list, so copies are planted among its val list."""
    listed = (data / "VOC2008/ImageSets/Main/val.txt").read_text(encoding="utf-8")
    photos = [data / f"VOC2008/JPEGImages/{name}.jpg" for name in listed.split()]
    sets = {
        "VOC 2008 val": photos[:1400],
        "solar cells": sorted(data.glob("solar-cells/*.jpg")),
        "demo": vocat.load_dataset("demo").everything.paths,
        "demo-scenes": vocat.load_dataset("demo-scenes").everything.paths,
    }
    for name, paths in sets.items():
        if paths:
            with tempfile.TemporaryDirectory() as folder:
                yield {"pictures": f"{name} ({len(paths):,})", **_measure(paths, Path(folder))}


def near_copies_at_scale(data):
    """Mosaics of four scenes, which are all distinct but far more alike than photographs are."""
    rng = np.random.default_rng(0)
    tiles = np.array(
        [
            Image.open(path).convert("L").resize((64, 64))
            for path in sorted(data.glob("scenes8/*.jpg"))
        ]
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        paths = [folder / f"mosaic{row}.jpg" for row in range(43_000)]
        for path in paths:
            four = tiles[rng.integers(len(tiles), size=(2, 2))]
            Image.fromarray(np.hstack(np.hstack(four))).save(path)
        planted = plant(paths[:700], folder)
        for size in (4_300, 43_000):
            seconds, sets = _timed_search(planted + paths[: size - 700], folder)
            yield {
                "pictures": f"{size:,}",
                "planted copies found": f"{_found(sets, 700).mean():.1%}",
                "largest group": max(map(len, sets)),
                "processor time a picture": duration(seconds / size),
            }


def _measure(paths, folder):
    planted, half = plant(paths, folder), len(paths) // 2
    seconds, sets = _timed_search(paths, folder)
    found = _found(_timed_search(paths + planted, folder)[1], len(paths))
    hashes = picture_hashes(paths[:half])
    known = seen_before(planted[:half], hashes)
    frames = np.arange(half) % len(EDITS) == list(EDITS).index("next frame")
    return {
        "planted copies found": f"{found.mean():.1%}",
        "originals joined": sum(map(len, sets)),
        "processor time a picture": duration(seconds / len(paths)),
        "loading again": duration(_timed_search(paths, folder)[0] / len(paths)),
        "a model knows edited copies": f"{known[~frames].mean():.1%}",
        "next frames": f"{known[frames].mean():.0%}",
        "unseen pictures": f"{seen_before(paths[half:], hashes).sum()} of {len(paths) - half}",
    }


def _timed_search(paths, folder):
    with patch.dict(os.environ, VOCAT_CACHE=str(folder / "cache"), VOCAT_SHARED_CACHE=""):
        start = time.process_time()
        sets = find_copies(paths)
        return time.process_time() - start, sets


def _found(sets, count):
    """Whether each of the first ``count`` rows is in a set with the row ``count`` after it."""
    group = {row: rows[0] for rows in sets for row in rows}
    return np.array([group.get(row, -1) == group.get(row + count) for row in range(count)])


def cropped(image, rng, most=0.08):
    left, top, right, bottom = rng.uniform(0, most, 4) * (image.size * 2)
    return image.crop((left, top, image.width - right, image.height - bottom))


def resized(image, rng):
    factor = rng.uniform(0.4, 0.9)
    return image.resize((round(image.width * factor), round(image.height * factor)))


def turned(image, rng):
    return image.transpose(Image.Transpose(rng.integers(7)))


def dimmed(image, rng):
    image, gamma = (
        ImageEnhance.Brightness(image).enhance(rng.uniform(0.5, 0.9)),
        rng.uniform(1, 1.3),
    )
    return image.point(lambda value: 255 * (value / 255) ** gamma)


def next_frame(image, rng):
    """The camera shakes, something in the view moves, and the sensor's noise is new."""
    pixels = np.array(
        cropped(image.rotate(rng.uniform(-2, 2), Image.Resampling.BICUBIC), rng, 0.06)
    )
    height, width = np.array(pixels.shape[:2]) // 3
    top, left = rng.integers(2 * height), rng.integers(2 * width)
    subject = pixels[top : top + height, left : left + width]
    subject[:] = np.roll(subject, width // 6, axis=1)
    return Image.fromarray(rng.normal(pixels, 3).clip(0, 255).astype(np.uint8))


EDITS = {
    "saved again": lambda image, rng: image,
    "resized": resized,
    "flipped or turned": turned,
    "dimmed": dimmed,
    "cropped": cropped,
    "next frame": next_frame,
    "cropped, turned, resized and dimmed": lambda image, rng: dimmed(
        resized(turned(cropped(image, rng), rng), rng), rng
    ),
}


def plant(paths, folder, seed=0):
    """One copy of each picture, as a JPEG of quality 50 to 90. The edits take turns."""
    rng, edits = np.random.default_rng(seed), list(EDITS.values())
    planted = [folder / f"{row}.jpg" for row in range(len(paths))]
    for row, path in enumerate(paths):
        with Image.open(path) as image:
            copy = edits[row % len(edits)](image.convert("RGB"), rng)
        copy.save(planted[row], quality=int(rng.integers(50, 91)))
    return planted


if __name__ == "__main__":
    for name, measure in {"copies": near_copies, "copies-at-scale": near_copies_at_scale}.items():
        table = as_markdown(pd.DataFrame(measure(Path(sys.argv[1]))).astype(str))
        print(table, flush=True)
        replace_section(Path(__file__).parents[1] / "docs" / "methods.md", name, table)
