"""The protocol of Rodner and Denzler (2009): Monte Carlo runs of average recognition rate."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone

from vocat.data.dataset import Dataset, Split
from vocat.evaluation.curves import Floats, class_aps, mean_average_precision
from vocat.evaluation.intervals import HOLDS, UNCLEAR, mean_interval
from vocat.evaluation.thresholds import confusion_matrix, recognition_rate
from vocat.features.bag import BagOfWords, count_with_each
from vocat.features.pyramid import pyramid_of
from vocat.lessons.timing import seconds
from vocat.models.base import normalised
from vocat.models.svm.classifiers import PairwiseSVM, grid_probabilities
from vocat.models.topics.plsa import PLSA, RandomizedPLSA
from vocat.runtime.cache import cached
from vocat.runtime.errors import InputError
from vocat.runtime.parallel import parallel_map
from vocat.study import stages

PAPER_SIZES = (10, 50, 150)
PYRAMID = ((1, 1), (2, 2), (4, 1))
_SMALLEST_CLASS = 12
Rows = NDArray[np.intp]


class Draw(NamedTuple):
    """One run's images. The tuning images are unseen by the codebook and the topics."""

    train: Rows
    tune: Rows
    test: Rows


def open_scenes(source: str, seed: int = 0, max_images: int | None = None) -> Dataset:
    """The images that have exactly one label, in the classes that have enough of them.

    Past ``max_images``, the largest classes are thinned at random.
    """
    data = stages.open_dataset(
        "demo-scenes" if str(source).lower() == "demo" else source, True, seed
    )
    data.require_photographs("The experiments on scenes")
    pool = data.everything
    alone = (pool.labels.sum(axis=1) == 1) & ~pool.ignore.any(axis=1)
    large = pool.labels[alone].sum(axis=0) >= _SMALLEST_CLASS
    if large.sum() < 2:
        raise InputError(
            f"This chapter needs two classes with {_SMALLEST_CLASS} single-label images each."
        )
    members = pool.labels[:, large] & alone[:, None]
    kept = _evened(members, max_images or len(pool), seed)
    losses = {
        "they do not have exactly one label, or their class is tiny": len(pool) - members.sum(),
        "the largest classes were thinned to fit max_images": members.sum() - kept.sum(),
    }
    notes = [f"{count:,} images were left out: {why}." for why, count in losses.items() if count]
    starts = np.cumsum([len(split) for split in data.splits.values()])[:-1]
    splits: dict[str, Any] = {
        name: replace(
            s, labels=s.labels[:, large], ignore=s.ignore[:, large], single_label=True
        ).take(own)
        for (name, s), own in zip(data.splits.items(), np.split(kept, starts))
    }
    return replace(
        data, classes=np.array(data.classes)[large].tolist(), notes=(*data.notes, *notes), **splits
    )


def training_sizes(pool: Split) -> list[int]:
    """The paper's images a class, or smaller numbers where a class could not spare them."""
    most = int(0.6 * pool.labels.sum(axis=0).min())
    return (
        list(PAPER_SIZES)
        if most >= PAPER_SIZES[-1]
        else [max(2, most // 7), max(3, 2 * most // 5), most]
    )


def draw(pool: Split, size: int, run: int, seed: int = 0) -> Draw:
    """``size`` training images a class, up to 20 more for tuning, and the rest for testing."""
    classes, n_tune = pool.target, min(20, max(2, int(pool.labels.sum(axis=0).min()) // 8))
    wanted = np.array([[size], [n_tune]]).repeat(pool.labels.shape[1], axis=1)
    order, parts = np.argsort(pool.groups, kind="stable"), np.full(len(pool), 2)
    groups = np.split(order, np.flatnonzero(np.diff(pool.groups[order])) + 1)
    for number in np.random.default_rng([seed, size, run]).permutation(len(groups)):
        rows = groups[number]
        for part in np.flatnonzero(wanted[:, classes[rows]].any(axis=1))[:1]:
            for row in rows:  # A group's surplus goes unused, never to another part.
                parts[row] = part if wanted[part, classes[row]] else -1
                wanted[part, classes[row]] -= parts[row] == part
    if not all((parts == part).any() for part in range(3)):
        raise InputError(
            "There are too few groups of images to train, tune and test on different ones."
        )
    return Draw(*(np.flatnonzero(parts == part) for part in range(3)))


def counts_for(pool: Split, draws: Sequence[Draw], bag: BagOfWords) -> NDArray[np.unsignedinteger]:
    """(runs, images, words): all the images, counted with each run's own codebook."""
    return cached(_counts, bag, pool.paths, pool.target, draws)


def run_method(
    method: Any, counts: NDArray[Any], pool: Split, draws: Sequence[Draw], pyramid: Any = None
) -> dict[str, Floats]:
    """Each run's test rate, mean and median AP, and confusion matrix. None is plain BoF."""
    return cached(_runs, method, counts, pool.labels, draws, pyramid)


def tuned_scores(
    train: Any, y: Any, tune: Any, truth: Any, test: Any, single_label: bool = True
) -> Floats:
    """Test probabilities from the best of 12 RBF SVMs, so that every method gets equal effort."""
    rows, candidates = stages.stratified(y == 1, stages.SEARCH_IMAGES), []
    for power in (0.5, 1):
        fit = train[rows] ** power
        gamma = 1 / (2 * float(fit.var(axis=0).sum()) + 1e-12)
        settings = [
            {"C": cost, "gamma": gamma * factor} for cost, factor in product((2, 16), (1, 0.5, 2))
        ]
        grid = grid_probabilities(PairwiseSVM(scaling=None), settings, fit, y[rows], tune**power)
        candidates += [(scores, power, setting) for scores, setting in zip(grid, settings)]

    def merit(scores: Floats) -> float:
        # On so few images the chance given to the right class is steadier than the count of hits.
        return (
            float(np.log(scores[truth] + 1e-9).mean())
            if single_label
            else mean_average_precision(truth, scores)
        )

    _, power, setting = max(candidates, key=lambda candidate: merit(candidate[0]))
    svm = PairwiseSVM(scaling=None).set_params(**setting)
    return svm.fit(train**power, y).predict_proba(test**power)


def on_several_labels(method: Any, counts: Sequence[Any], y: Any, val_truth: Any) -> Floats:
    """Test probabilities for a method, given counts for train, validation and test."""
    train, val, test = _represent(method, counts[0], y, counts[1:], None)
    return tuned_scores(train, y, val, val_truth, test, single_label=False)


def fit_quality(models: Sequence[Any], counts: NDArray[Any], y: Any, split: Draw) -> Floats:
    """(models, 2): perplexity on the training images, and on as many unseen ones."""
    unseen = np.random.default_rng(0).permutation(split.test)[: max(200, len(split.train))]
    trained = stages.fitted(models, counts[split.train], y[split.train])
    return np.array(
        [[model.perplexity(counts[rows]) for rows in (split.train, unseen)] for model in trained]
    )


def costs(
    ensemble: RandomizedPLSA, sizes: Sequence[int], counts: NDArray[Any], y: Any
) -> dict[str, dict[int, float]]:
    """Seconds for ``fit_transform`` on one thread: measured, by equation 5, and as M fits."""
    single = PLSA(n_topics=ensemble.n_topics, n_jobs=1)
    one_fit = seconds(lambda: single.fit(counts))
    fold_in_each = seconds(lambda: single.transform(counts)) / len(counts)
    table: dict[str, dict[int, float]] = {"measured": {}, "equation 5": {}, "M single fits": {}}
    for size in sizes:
        model = clone(ensemble).set_params(n_models=size, n_jobs=1)
        table["measured"][size] = seconds(lambda model=model: model.fit_transform(counts, y), 1)  # type: ignore[misc]
        own = np.array([np.isin(y, classes).sum() for classes in model.model_classes_])
        table["equation 5"][size] = float(
            (own / len(y) * one_fit + (len(y) - own) * fold_in_each).sum()
        )
        table["M single fits"][size] = size * one_fit
    return table


def verdicts(
    claims: Mapping[str, Any], either_way: Mapping[str, Any] | None = None
) -> pd.DataFrame:
    """Claims, each with per-run differences that should be above zero, or merely away from it."""
    rows = {claim: (found := mean_interval(runs), found.verdict) for claim, runs in claims.items()}
    for claim, runs in (either_way or {}).items():
        rows[claim] = (found := mean_interval(runs), UNCLEAR if found.verdict == UNCLEAR else HOLDS)
    return pd.DataFrame(rows.values(), pd.Index(rows, name="claim"), ["difference", "verdict"])


def is_the_papers(data: Dataset) -> bool:
    return len(data.everything) == 2688 and "opencountry" in data.classes


def summary_rows(
    feature_set: str, runs: Mapping[str, Mapping[str, Floats]]
) -> list[dict[str, Any]]:
    """Each method's means over its runs, for summary.csv."""
    return [
        {
            "feature_set": feature_set,
            "model": name,
            "ap_rule": "11-point",
            "recognition_rate": float(run["rate"].mean()),
        }
        | {measure: float(run[measure].mean()) for measure in ("mean_ap", "median_ap")}
        for name, run in runs.items()
    ]


def _evened(members: NDArray[np.bool_], most: int, seed: int) -> NDArray[np.bool_]:
    """Which images stay, if every class is cut to the largest size that leaves ``most`` in all."""
    ranks, rng = np.full(len(members), np.inf), np.random.default_rng(seed)
    for column in members.T:
        ranks[column] = rng.permutation(column.sum())
    return ranks < max(_SMALLEST_CLASS, np.append(np.sort(ranks), np.inf)[min(most, len(ranks))])


def _counts(
    bag: BagOfWords, paths: Sequence[Path], y: Any, draws: Sequence[Draw]
) -> NDArray[np.unsignedinteger]:
    def fit(run: int) -> BagOfWords:
        rows = draws[run].train
        own = clone(bag).set_params(
            random_state=bag.random_state + run, n_samples=min(bag.n_samples, 200 * len(rows))
        )
        return own.fit([paths[row] for row in rows], y[rows])

    counts = count_with_each(
        parallel_map(fit, range(len(draws)), progress="Fitting codebooks", remote=True), paths
    )
    return counts.astype(np.min_scalar_type(counts.max()))


def _represent(method: Any, train: Any, y: Any, others: Sequence[Any], pyramid: Any) -> list[Any]:
    if method is None:
        return [normalised(part.astype(np.float32)) for part in (train, *others)]
    model = clone(method)
    if pyramid is None:
        return [model.fit_transform(train, y), *map(model.transform, others)]
    # The topics come from whole images; each region is then folded in as if it were an image.
    shares = pyramid_of(pyramid).shares[:, None]
    model.fit(train[:, : train.shape[1] // len(shares)], y)
    by_region = (
        model.transform(part.reshape(len(part) * len(shares), -1)) for part in (train, *others)
    )
    return [
        (theta.reshape(-1, len(shares), theta.shape[1]) * shares).reshape(
            len(theta) // len(shares), -1
        )
        for theta in by_region
    ]


def _runs(
    method: Any,
    counts: NDArray[Any],
    labels: NDArray[np.bool_],
    draws: Sequence[Draw],
    pyramid: Any,
) -> dict[str, Floats]:
    def one(job: tuple[int, NDArray[Any]]) -> tuple[Any, ...]:
        run, own_counts = job
        (train, tune, test), y = draws[run], labels.argmax(axis=1)
        seeded = (
            clone(method).set_params(random_state=method.random_state + run)
            if hasattr(method, "random_state")
            else method
        )
        parts = _represent(
            seeded, own_counts[train], y[train], [own_counts[tune], own_counts[test]], pyramid
        )
        scores = tuned_scores(parts[0], labels[train], parts[1], labels[tune], parts[2])
        aps = class_aps(labels[test], scores)
        return (
            recognition_rate(labels[test], scores),
            np.nanmean(aps),
            np.nanmedian(aps),
            confusion_matrix(labels[test], scores),
        )

    results = parallel_map(
        one, list(enumerate(counts[: len(draws)])), progress="Monte Carlo runs", remote=True
    )
    return dict(zip(("rate", "mean_ap", "median_ap", "confusion"), map(np.array, zip(*results))))
