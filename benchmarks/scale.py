"""Every command at ten times VOC 2008's size, and what the approximations at scale cost."""

import tempfile
from pathlib import Path

import cv2

import vocat
from benchmarks.commands import run_vocat
from benchmarks.harness import duration, on_all_cores
from vocat.models.linear import ridge

SHORT_CHAINS = ("-p", "n_iter", 30, "-p", "n_inference_iter", 30)


def scale_study(inputs):
    def commands(data, folder):
        run = ["run", "--dataset", data, "--feature-set", "dSIFT500", "--out", folder / "report"]
        return {
            "`run`, chapter 1: the data": [*run, "--chapter", 1],
            "`run`, chapter 2: features": [*run, "--chapter", 2],
            "`run`, chapter 3: SVMs": [*run, "--chapter", 3],
            "`run`, chapter 4: topic models": [*run, "--chapter", 4, *SHORT_CHAINS],
            "`run`, chapter 5: evaluation": [
                *run,
                "--chapter",
                5,
                *SHORT_CHAINS,
                "-p",
                "n_repeats",
                1,
            ],
        }

    return _at_both_sizes(inputs, commands)


def scale_scenes(inputs):
    return _one_chapter(inputs, "`run`, chapter 6: scenes", 6, "-p", "n_runs", 3)


def scale_open_questions(inputs):
    return _one_chapter(inputs, "`run`, chapter 7: open questions", 7, "-p", "n_seeds", 1)


def scale_stronger_features(inputs):
    return _one_chapter(inputs, "`run`, chapter 8: stronger features", 8, "-p", "use_learned", "no")


def scale_recipes(inputs):
    def commands(data, folder):
        fast, fisher = folder / "fast.vocat", folder / "fisher.vocat"
        return {
            "`train --recipe fast`": ["train", data, "--out", fast, "--recipe", "fast"],
            "`evaluate` that model": ["evaluate", fast, data],
            "`predict` every photograph with it": ["predict", fast, data / "JPEGImages"],
            "`train --recipe fisher`": ["train", data, "--out", fisher, "--recipe", "fisher"],
        }

    return _at_both_sizes(inputs, commands)


def _one_chapter(inputs, name, *words):
    def commands(data, folder):
        return {name: ["run", "--dataset", data, "--out", folder / "report", "--chapter", *words]}

    return _at_both_sizes(inputs, commands)


def _at_both_sizes(inputs, commands):
    """Each size has one cache, so a command reuses the stages of those before it."""
    with tempfile.TemporaryDirectory() as scratch:
        voc, folders = inputs.folder / "VOC2008", [Path(scratch, size) for size in ("1", "10")]
        lines = list(map(commands, [voc, _altered_copies(voc, Path(scratch, "data"), 10)], folders))
        for name in lines[0]:
            small, large = (
                run_vocat(*own[name], VOCAT_CACHE=str(folder / "cache"))
                for own, folder in zip(lines, folders)
            )
            yield {
                "what": name,
                "4,332 photographs": duration(small.seconds),
                "43,320": duration(large.seconds),
                "growth": f"{large.seconds / small.seconds:.1f}",
                "memory": f"{small.memory}; {large.memory}",
            }


def _altered_copies(source, target, times):
    """VOC with each photograph cropped, lit and flipped anew in each copy, in its own split."""
    for folder in ("JPEGImages", "Annotations", "ImageSets/Main"):
        (target / folder).mkdir(parents=True)

    def write(stem):
        image = cv2.imread(str(source / "JPEGImages" / f"{stem}.jpg"))
        xml = (source / "Annotations" / f"{stem}.xml").read_bytes()
        for copy in range(times):
            moved = image[copy:, 2 * copy :][:, :: (-1) ** copy]
            dimmed = cv2.convertScaleAbs(moved, alpha=1 - 0.03 * copy)
            path = target / "JPEGImages" / f"{stem}_{copy}.jpg"
            cv2.imwrite(str(path), dimmed, [cv2.IMWRITE_JPEG_QUALITY, 75])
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
