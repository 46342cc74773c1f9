"""Experiments for the thesis's open questions (section 7.2)."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from vocat.data.dataset import Dataset
from vocat.data.splits import folds
from vocat.evaluation.curves import Floats, mean_average_precision
from vocat.evaluation.intervals import Bootstrap, interval
from vocat.features.bag import BagOfWords
from vocat.features.codebooks.kmeans import fit_centres
from vocat.features.codebooks.nearest import nearest_words
from vocat.features.fisher import principal_axes
from vocat.models.base import normalised
from vocat.models.topics.base import discretise, token_size
from vocat.models.topics.gaussian import even_sample
from vocat.models.topics.gmlda import GMLDA
from vocat.models.topics.heldout import harmonic_mean, image_evidence, thinned
from vocat.models.topics.plsa import PLSA
from vocat.runtime.cache import cached
from vocat.runtime.parallel import parallel_map, serial_libraries
from vocat.study import stages, tables
from vocat.study.stages import Features


def as_counts(counts: Features) -> Features:
    """Features that are fractions go through equation 5.1."""
    unit = token_size(counts.train)
    splits: dict[str, Any] = {
        name: discretise(getattr(counts, name), unit) for name in ("train", "val", "test")
    }
    return counts if unit == 1 else replace(counts, **splits)


def cross_validated(
    models: Mapping[Any, Any], data: Dataset, counts: Any, n_folds: int = 3
) -> dict[Any, float]:
    """Each model's mean AP on the training split, every image scored by a fit without it."""
    train = data.train
    parts = folds(train.labels, n_folds, train.groups)
    scores = {
        name: cached(_out_of_fold, model, counts, train.indicator, parts)
        for name, model in models.items()
    }
    return {
        name: mean_average_precision(train.indicator, values) for name, values in scores.items()
    }


def evidence(
    sizes: Sequence[int], train: Any, held_out: Any, alpha: float | None = None
) -> dict[str, dict[int, float]]:
    """For each K, the log evidence a token: on held-out images, and by the harmonic mean."""
    models = [GMLDA(n_topics=k, alpha=alpha, n_iter=40) for k in sizes]
    any_labels = np.arange(len(train)) % 2  # They play no part.
    fits = dict(zip(sizes, stages.fitted(models, train, any_labels)))
    return {
        "held-out, particle filter": {
            k: float(image_evidence(held_out, m.components_, m.alpha_).sum() / held_out.sum())
            for k, m in fits.items()
        },
        "harmonic mean": {
            k: harmonic_mean(m.word_log_likelihood_[20:]) / float(train.sum())
            for k, m in fits.items()
        },
    }


def caption_perplexities(
    models: Sequence[Any], train: Any, y: Any, val: Any, val_y: Any, tokens: int | None
) -> list[float]:
    """On validation, after thinning each image to about ``tokens`` words if that is given."""
    if tokens:
        train, val = (
            thinned(part, tokens / np.maximum(part.sum(axis=1), 1)) for part in (train, val)
        )
    return [model.caption_perplexity(val, val_y) for model in stages.fitted(models, train, y)]


def descriptor_sets(
    bag: BagOfWords,
    train: Sequence[Path],
    others: Sequence[Path],
    each: int = 300,
    n_components: int = 32,
) -> tuple[list[NDArray[np.float32]], NDArray[np.int64]]:
    """A sample of each image's descriptors after PCA, and the word counts of that same sample."""

    def sample(image: Any, position: int) -> NDArray[np.float32]:
        rng = np.random.default_rng(position)
        return bag.describer(
            image, lambda rows, _, n_scales: rng.permutation(rows)[: each // n_scales]
        ).descriptors

    few = list(train[:: 1 + len(train) // 300])
    with serial_libraries():
        pca = principal_axes(np.vstack(list(bag.map_images(few, sample, "Sampling"))), n_components)
        sets = list(
            bag.map_images(
                [*train, *others],
                lambda *job: (sample(*job) - pca["centre"]) @ pca["axes"],
                "Describing",
            )
        )
        centres = fit_centres(even_sample(sets[: len(train)]), bag.n_words, 0)
        return sets, np.array(
            [np.bincount(nearest_words(points, centres), minlength=bag.n_words) for points in sets]
        )


def discovery(counts: Any, labels: NDArray[np.bool_], seed: int = 0) -> tuple[Floats, float, float]:
    """Sivic et al.'s test: pLSA with a topic for each class, and no labels, on single-label images.

    Returns each class's share of images by strongest topic, with topics matched to classes; the
    mean of its diagonal; and what that matching achieves on shuffled labels.
    """
    alone = labels.sum(axis=1) == 1
    strongest = (
        PLSA(n_topics=labels.shape[1], random_state=seed)
        .fit_transform(counts[alone])
        .argmax(axis=1)
    )

    def matched(members: NDArray[np.bool_]) -> Floats:
        shares = normalised(members.T @ np.eye(labels.shape[1])[strongest])
        return shares[:, linear_sum_assignment(shares, maximize=True)[1]]

    rng, shares = np.random.default_rng(seed), matched(labels[alone])
    chance = np.mean([matched(rng.permutation(labels[alone])).diagonal().mean() for _ in range(20)])
    return shares, float(shares.diagonal().mean()), float(chance)


def with_few_labels(
    data: Dataset, counts: Features, model: Any, size: int, n_draws: int, *, unlabelled: bool
) -> list[float]:
    """Test mean AP with ``size`` labelled images, and the others dropped or kept without labels."""
    maps = []
    for seed in range(n_draws):
        rows, y = stages.subset(data, size, seed), np.full(data.train.labels.shape, np.nan)
        y[rows] = data.train.indicator[rows]
        used = slice(None) if unlabelled else rows
        (scores,) = cached(stages.scores_of, [model], counts.train[used], y[used], counts.test)
        maps.append(mean_average_precision(data.test.indicator, scores))
    return maps


def leaderboard(
    bootstrap: Bootstrap,
    runs: Mapping[str, Sequence[tuple[Floats, float]]],
    baseline: str,
    single_label: bool,
) -> pd.DataFrame:
    """Each model's mean over its seeds, its paired lead over the baseline, and its seconds."""
    maps = {
        name: np.mean([bootstrap.mean_ap(scores) for scores, _ in fits], axis=0)
        for name, fits in runs.items()
    }
    rows = {}
    for name in sorted(maps, key=lambda name: -maps[name][0]):
        rows[name] = {
            "mean AP": interval(maps[name]),
            f"lead over {baseline}": None
            if name == baseline
            else interval(maps[name] - maps[baseline]),
            "seeds": len(runs[name]),
            "seconds": round(float(np.median([taken for _, taken in runs[name]])), 2),
        }
        if single_label:
            rows[name]["recognition rate"] = np.mean(
                [bootstrap.recognition_rate(s)[0] for s, _ in runs[name]]
            )
    return tables.from_rows(rows, "model")


def _out_of_fold(model: Any, X: Any, y: Floats, parts: Sequence[Any]) -> Floats:
    def score(part: Any) -> Floats:
        return stages.scores_of(
            [model], stages.rows_of(X, part[0]), y[part[0]], stages.rows_of(X, part[1])
        )[0]

    scores = np.zeros(y.shape)
    for (_, held), values in zip(
        parts, parallel_map(score, parts, progress="Cross-validating", remote=True)
    ):
        scores[held] = values
    return scores
