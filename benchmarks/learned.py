"""Measure the learned recipe, and rewrite the tables of docs/learned.md."""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import pandas as pd
from sklearn.metrics.pairwise import paired_cosine_distances

import vocat
from benchmarks.docs import replace_section
from benchmarks.harness import duration
from benchmarks.learned_peers import seconds_each
from vocat.data.images import image_size
from vocat.evaluation.intervals import Bootstrap, as_percent, chance_aps, interval, mean_interval
from vocat.evaluation.places import hit_rates, judge
from vocat.features.descriptors import dinov2, transformer
from vocat.lessons.datasets import draw
from vocat.runtime import LIBRARY_THREADS
from vocat.runtime.parallel import chunks
from vocat.runtime.spill import large_array, release
from vocat.study.tables import UNIT, as_markdown

RESULTS = Path(__file__).with_suffix(".json")
PAGE = Path(__file__).parents[1] / "docs" / "learned.md"
PATCHES = {"default": None, "168": 168, "96": 96}
TIMED_PHOTOGRAPHS, TURNS = 10, 7


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.learned", description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("data", type=Path, help="a folder with VOC2008, scenes8 and solar-cells")
    parser.add_argument("--pytorch", metavar="PYTHON", help='one with vocat 0.1.0\'s "learned"')
    parser.add_argument("--onnxruntime", metavar="PYTHON", help="one with onnxruntime and onnx")
    options = parser.parse_args()
    if options.part == "speed" and not (options.pytorch and options.onnxruntime):
        parser.error("speed needs --pytorch and --onnxruntime")
    rows = []
    for row in PARTS[options.part](options):
        print(*row.values(), sep=" | ", flush=True)
        rows.append(row)
    publish(options.part, rows)


def publish(part, rows):
    results = json.loads(RESULTS.read_text(encoding="utf-8")) if RESULTS.exists() else {}
    results[part] = rows
    RESULTS.write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8")
    tables = {name: pd.DataFrame(own) for name, own in results.items()}
    if "speed" in tables:
        timed = tables["speed"]
        tables["speed"] = timed[timed.patches.isna()].dropna(axis=1, how="all")
        if "voc" in tables:
            labelling = timed[timed.patches.notna()].dropna(axis=1, how="all")
            tables["voc"] = tables["voc"].merge(labelling, how="left", on="patches")
    for name, table in tables.items():
        replace_section(PAGE, name, as_markdown(table.fillna("").astype(str)))


def token_rows(split, patches=None):
    return vocat.cached(vocat.PatchTokens(patches=patches).fit([]).transform, split.paths)


@cache
def official_voc(folder):
    """The challenge's train and val splits."""
    data = vocat.load_dataset(folder / "VOC2008")
    return data.classes, data.train, data.val + data.test


def voc(options):
    """Each number of patches, the centre of the picture, and labels that mean nothing."""
    classes, train, val = official_voc(options.data)
    sizes = list(map(image_size, val.paths))

    def scored(scores, maps):
        hits = [
            judge(own, boxes, classes, size) for own, boxes, size in zip(maps, val.boxes, sizes)
        ]
        rates = hit_rates(hits, val.groups)
        mean_ap = Bootstrap.of(val.indicator, val.groups).class_aps(scores).mean(axis=1)
        return {
            "mean AP": str(interval(mean_ap, UNIT)),
            "pointing": str(interval(rates["pointing"], UNIT)),
            "CorLoc": str(interval(rates["corloc"], UNIT)),
        }

    def trained(patches, target):
        model = vocat.PatchClassifier().fit(token_rows(train, patches), target, train.groups)
        rows = token_rows(val, patches)
        return scored(model.predict_proba(rows), map(model.patch_maps, rows))

    for name, patches in PATCHES.items():
        yield {"patches": name, **trained(patches, train.target)}
    shuffled = np.random.default_rng(0).permutation(train.target)
    yield {"patches": "96, with shuffled labels", **trained(96, shuffled)}
    centre = scored(np.zeros(val.labels.shape), [None] * len(val))
    chance = as_percent(chance_aps(val.indicator).mean())
    yield {"patches": "none: chance, and the centre", **centre, "mean AP": chance}


def few(options):
    """Whole scenes and textures, beside the pooled vector alone, on the same draws."""
    for name, size in (("scenes8", 5), ("scenes8", 150), ("solar-cells", 5), ("solar-cells", 50)):
        data = vocat.load_dataset(options.data / name)
        pool = data.everything.take(data.everything.labels.sum(axis=1) == 1)
        untouched = ~np.isin(pool.ids, data.train.ids)  # The setting's layer was chosen on those.
        pool, rows, runs = replace(pool, single_label=True), token_rows(pool), []
        for run in range(30 if size == 5 else 5):
            train, tune, test = draw(pool, size, run)
            test = np.r_[tune, test]  # Nothing is tuned.
            model = vocat.PatchClassifier().fit(rows[train], pool.target[train], pool.groups[train])
            pooled = [vocat.PatchTokens.pooled(row) for row in rows[test]]
            bootstrap = Bootstrap.of(pool.indicator[test])
            scores = model.predict_proba(rows[test]), model.pooled_.predict_proba(pooled)
            rates = [bootstrap.recognition_rate(own)[0] for own in scores]
            rest = untouched[test]
            rates.append(
                Bootstrap.of(pool.indicator[test][rest]).recognition_rate(scores[0][rest])[0]
            )
            runs.append([*rates, model.setting_weight_ > 0, model.patch_weight_ > 0])
        default, pooled_alone, outside_train, with_setting, with_patches = np.transpose(runs)
        yield {
            "data": name,
            "pictures a class": size,
            "default": str(mean_interval(default)),
            "outside `train`": str(mean_interval(outside_train)),
            "pooled vector alone": str(mean_interval(pooled_alone)),
            "draws that use the setting": f"{with_setting.sum():.0f} of {len(runs)}",
            "draws that use patches": f"{with_patches.sum():.0f} of {len(runs)}",
        }


def speed(options):
    """One thread, on photographs spread through VOC's val split. All sides take turns."""
    _, train, val = official_voc(options.data)
    paths = val.paths[:: len(val) // TIMED_PHOTOGRAPHS][:TIMED_PHOTOGRAPHS]
    network, pixels = dinov2.network(), [dinov2.network_input(vocat.read_image(p)) for p in paths]
    with patch.object(transformer, "has_feature", return_value=False):
        on_opencv = transformer.Transformer(network.weights)
    engines = {
        f"vocat, on OpenCV {cv2.__version__}": on_opencv,
        "vocat, as it runs on this processor": network,
    }
    # Two pictures a class are enough: the training set's size adds little to a prediction's time.
    small = train.take(np.unique(np.argsort(~train.labels, axis=0, kind="stable")[:2]))
    models = {
        name: vocat.recipe(patches=patches, n_jobs=1).fit(small.paths, small.target)
        for name, patches in PATCHES.items()
    }
    turns = []
    for _ in range(TURNS):
        torch, eight_bit = run_peers(options, paths, pixels)
        tokens = {
            (exact := f"PyTorch {torch['version']}"): torch["tokens"],
            f"ONNX Runtime {eight_bit['version']}, 8-bit weights": network.finish(
                eight_bit["tokens"]
            ),
        }
        turn = dict(zip(tokens, (torch["seconds"], eight_bit["seconds"])))
        turn |= {name: seconds_each(engine, pixels) for name, engine in engines.items()}
        for name, model in models.items():
            turn[name] = seconds_each(model.predict, [paths]) / len(paths)
        turns.append(turn | {"0.1.0": torch["labelling"]})
    seconds = pd.DataFrame(turns).median()

    tokens |= {name: np.vstack(list(map(engine, pixels))) for name, engine in engines.items()}
    for name, own in tokens.items():
        cosines = 1 - paired_cosine_distances(own, tokens[exact])
        yield {
            "engine": name,
            "time": duration(seconds[name]),
            "times as fast": f"{seconds[exact] / seconds[name]:.1f}",
            "mean cosine with PyTorch's tokens": f"{cosines.mean():.5f}",
        }
    for name in models:
        yield {
            "patches": name,
            "JPEG to label": duration(seconds[name]),
            "times as fast as 0.1.0": f"{seconds['0.1.0'] / seconds[name]:.1f}",
        }


def run_peers(options, paths, pixels):
    network, results = dinov2.network(), []
    hidden = "PYTHONPATH", "VOCAT_DINOV2"  # The peers must find their own vocat and weights.
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    environment |= dict.fromkeys(("VOCAT_JOBS", "HF_HUB_DISABLE_TELEMETRY", *LIBRARY_THREADS), "1")
    with tempfile.TemporaryDirectory() as scratch:
        for path in paths:
            shutil.copy(path, scratch)
        np.savez(Path(scratch, "pixels"), *pixels)
        np.savez(Path(scratch, "embedded"), *map(network.embed, pixels))
        for number, layer in enumerate(network.layers):
            Path(scratch, f"{number:02}.onnx").write_bytes(layer.graph())
        script = Path(__file__).with_name("learned_peers.py")
        for name in ("pytorch", "onnxruntime"):
            line = [getattr(options, name), "-P", script, name, scratch]
            subprocess.run(line, env=environment, check=True)
            with np.load(Path(scratch, f"{name}.npz")) as saved:
                results.append({key: value[()] for key, value in saved.items()})
    return results


def memory(options):
    """The peak of a fit and a prediction at 43,000 rows.

    VOC's training pictures come round again and again, so the network need not run for hours.
    """
    _, train, _ = official_voc(options.data)
    known, picks = token_rows(train), np.arange(43_000) % len(train)
    dinov2.network()  # It is in memory in a real run.
    rows = large_array((len(picks), known.shape[1]), np.int8)
    for batch in chunks(len(picks), 256):
        rows[batch] = known[picks[batch]]
        release(rows)
    del known
    vocat.PatchClassifier().fit(rows, train.target[picks], train.groups[picks]).predict_proba(rows)
    unit = 1 if sys.platform == "darwin" else 1024
    yield {
        "photographs": f"{len(rows):,}",
        "peak memory": f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9:.1f} GB",
        "temporary file": f"{rows.nbytes / 1e9:.1f} GB",
    }


PARTS = {"voc": voc, "few": few, "speed": speed, "memory": memory}

if __name__ == "__main__":
    main()
