"""Promises, new pictures, wrong labels and the labeller, on the eight scenes.

python -m benchmarks.decisions DATA
"""

import json
import sys
import tempfile
import time
from itertools import batched
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import vocat
from benchmarks.commands import run_vocat
from benchmarks.docs import replace_section
from benchmarks.environments import environment
from benchmarks.harness import duration
from benchmarks.learned import token_rows
from vocat.evaluation.promises import for_precision, for_recall
from vocat.recipes.asking import next_batch
from vocat.recipes.novelty import learn_familiar, summaries, unfamiliarity
from vocat.recipes.training import label_margins
from vocat.study.tables import as_markdown

PAGE = Path(__file__).parents[1] / "docs" / "decisions.md"
SEEDS = range(5)


def halves(pool, seed, share=0.5):
    """Rows to train on and rows to score, with near-copies on one side."""
    trained = np.random.default_rng(seed).random(pool.groups.max() + 1)[pool.groups] < share
    return np.flatnonzero(trained), np.flatnonzero(~trained)


def fitted(short, target, groups):
    """The default recipe's pooled classifier, which is quick enough to fit many times."""
    return vocat.PresenceClassifier(kernel="rbf").fit(short, target, groups)


def promises(pool, short):
    outcomes = {
        (find, wanted): [] for find in (for_precision, for_recall) for wanted in (0.9, 0.95)
    }
    for seed in range(20):
        train, test = halves(pool, seed)
        model = fitted(short[train], pool.target[train], pool.groups[train])
        new = model.predict_proba(short[test])
        for (find, wanted), kept in outcomes.items():
            for column, truth in enumerate(pool.labels.T):
                if cut := find(truth[train], model.held_out_[:, column], wanted).threshold:
                    given = new[:, column] >= cut
                    among = given if find is for_precision else truth[test]
                    kept.append((given & truth[test]).sum() >= wanted * among.sum())
    for (find, wanted), kept in outcomes.items():
        what = f"A {find.__name__.removeprefix('for_')} of {wanted} holds on the other half"
        yield what, f"{np.mean(kept):.0%} of the {len(kept)} promises made, out of 160 asked"


def new_pictures(pool, short):
    found = []
    for seed in SEEDS:
        for unseen in batched(np.random.default_rng(seed).permutation(8), 2, strict=True):
            (train, test), is_new = halves(pool, seed), np.isin(pool.target, unseen)
            train = train[~is_new[train]]
            labels = np.delete(pool.indicator[train], unseen, axis=1)
            scores = unfamiliarity(
                learn_familiar(short[train], labels, pool.groups[train]), short[test]
            )
            flagged = [(scores > 0)[is_new[test] == new].mean() for new in (False, True)]
            found.append([roc_auc_score(is_new[test], scores), *flagged])
    (auroc, known, new), least = np.mean(found, axis=0), np.min(found, axis=0)[0]
    yield "AUROC for two unseen classes, over 20 pairs", f"{auroc:.3f}; the worst pair {least:.3f}"
    yield "Known and unseen pictures that are called new", f"{known:.1%} and {new:.0%}"


def wrong_labels(pool, short):
    found = []
    with environment("cleanlab") as (folder, run):
        for seed in SEEDS:
            rng = np.random.default_rng(seed)
            flipped = rng.permutation(len(pool)) < 0.05 * len(pool)
            given = (pool.target + flipped * rng.integers(1, 8, len(pool))) % 8
            start = time.perf_counter()
            held_out = fitted(short, given, pool.groups).held_out_
            margins = label_margins(np.eye(8)[given], held_out, single_label=True)
            seconds = time.perf_counter() - start
            np.savez(folder / "given.npz", features=short, labels=given)
            release, their_seconds, quality = json.loads(
                run("cleanlab_ranks.py", folder / "given.npz")
            )
            tenths = [np.argsort(order)[: len(pool) // 10] for order in (margins, quality)]
            shares = [flipped[rows].sum() / flipped.sum() for rows in tenths]
            found.append([*shares, seconds, their_seconds])
    ours, theirs, *times = np.mean(found, axis=0)
    yield (
        "Of 5% flipped labels, those in the list's first tenth",
        f"{ours:.1%}, in {duration(times[0])}",
    )
    yield (
        f"The same by cleanlab {release}, on the same features",
        f"{theirs:.1%}, in {duration(times[1])}",
    )


def labelling(pool, short, sizes=(48, 96, 192, 384)):
    """Three fifths of the pictures can be labelled, and the rest are scored."""
    next_batch(short, {0: "a", 1: "b"}, np.arange(2, 99), 12)  # Any compiling happens here.
    asked, at_random, errors, waits = [], [], [], []
    for seed in SEEDS:
        (train, test), labels, checks = halves(pool, seed, 0.6), {}, set()
        names, waiting = pool.target.astype(str), train

        def accuracy(rows, test=test):
            model = fitted(short[rows], pool.target[rows], pool.groups[rows])
            return model.score(short[test], pool.target[test])

        while len(labels) < max(sizes):
            start = time.perf_counter()
            batch = next_batch(short, labels, waiting, 12)
            waits.append(time.perf_counter() - start)
            right, waiting = np.array(batch.guesses) == names, np.setdiff1d(waiting, batch.rows)
            error = right[list(checks)].mean() - right[waiting].mean() if checks else None
            labels |= {row: names[row] for row in batch.rows}
            checks |= batch.checks
        errors.append(error)
        asked.append([accuracy(list(labels)[:size]) for size in sizes])
        shuffled = np.random.default_rng(seed).permutation(train)
        at_random.append([[accuracy(shuffled[: n * size]) for n in (1, 2)] for size in sizes])
    for size, ours, (same, twice) in zip(sizes, np.mean(asked, axis=0), np.mean(at_random, axis=0)):
        yield (
            f"Accuracy from {size} of the labeller's labels",
            (f"{ours:.1%}; random ones give {same:.1%}, and twice as many {twice:.1%}"),
        )
    yield (
        "Its estimate minus its accuracy on the rest, at the end",
        f"{100 * np.mean(errors):+.1f} points",
    )
    yield "Learning after a batch", f"{duration(np.median(waits))}; at most {duration(max(waits))}"


def retraining(pool, _):
    """Then twenty labels change, and ten pictures are added."""
    rows = np.random.default_rng(0).permutation(len(pool))[:2010]
    table = pd.DataFrame({"file": [pool.paths[row] for row in rows], "label": pool.target[rows]})
    changed = table.assign(label=(table.label + (table.index < 20)) % 8)
    with tempfile.TemporaryDirectory() as scratch:
        labels, seconds = Path(scratch, "labels.csv"), []
        for version in (table[:2000], changed):
            version.to_csv(labels, index=False)
            words = "train", labels, "--out", Path(scratch, "model")
            seconds.append(run_vocat(*words, VOCAT_CACHE=f"{scratch}/cache").seconds)
    times = f"{duration(seconds[0])}, then {duration(seconds[1])}"
    yield (
        "`train` on 2,000, and again after changes",
        f"{times}: {seconds[0] / seconds[1]:.1f} times as fast",
    )


def main(data):
    pool = vocat.load_dataset(data.resolve() / "scenes8").everything
    short, rows = summaries(vocat.PatchTokens(), token_rows(pool)), []
    for part in (promises, new_pictures, wrong_labels, labelling, retraining):
        for row in part(pool, short):
            print(*row, sep=": ", flush=True)
            rows.append(row)
    replace_section(PAGE, "scenes", as_markdown(pd.DataFrame(rows, columns=["what", "result"])))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
