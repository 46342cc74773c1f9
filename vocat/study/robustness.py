"""Experiments round the thesis's final models: seeds, less data, and other test sets."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import clone

from vocat.data.dataset import Dataset
from vocat.evaluation.curves import Floats, mean_average_precision
from vocat.lessons import published
from vocat.models.topics.gmlda import GMLDA
from vocat.runtime.cache import cached
from vocat.study import stages
from vocat.study.stages import Features
from vocat.study.thesis import Result


def quick_copy(model: Any, seed: int) -> Any:
    """The same settings under another seed; for LDA, with its default numbers of sweeps."""
    sweeps = {name: getattr(GMLDA(), name) for name in ("n_iter", "n_inference_iter")}
    return clone(model).set_params(
        random_state=seed, **(sweeps if isinstance(model, GMLDA) else {})
    )


def over_seeds(data: Dataset, counts: Features, model: Any, seeds: range) -> list[Floats]:
    """Test probabilities from a fit with each seed, on the same counts."""
    models = [quick_copy(model, seed) for seed in seeds]
    return cached(
        stages.scores_of, models, counts.train, data.train.target, counts.test, data.train.groups
    )


def training_sizes(data: Dataset) -> list[int]:
    """The thesis's three sizes, or the same proportions of a smaller training set."""
    scale = min(1, len(data.train) / published.TRAINING_SIZES[0])
    return [
        min(len(data.train), max(round(size * scale), 2 * len(data.classes)))
        for size in published.TRAINING_SIZES
    ]


def with_less_data(
    data: Dataset, counts: Features, results: Mapping[str, Result], size: int, seeds: range
) -> dict[str, list[Floats]]:
    """Each model's test probabilities after training on the same draws of ``size`` images."""
    rows, train = [stages.subset(data, size, seed) for seed in seeds], data.train
    return {
        name: cached(
            stages.scores_of,
            [quick_copy(result.model, seed) for seed in seeds],
            counts.train,
            train.target,
            counts.test,
            train.groups,
            rows,
        )
        for name, result in results.items()
    }


def on_thesis_like_test_sets(data: Dataset, scores: Floats, n_draws: int = 50) -> float:
    """Mean AP over draws of our test split with the thesis's size and its share of people."""
    rng = np.random.default_rng(0)
    people = data.test.labels[:, data.classes.index("person")]
    truth = data.test.indicator
    wanted = (people, published.TEST_PEOPLE), (~people, published.TEST_SIZE - published.TEST_PEOPLE)
    draws = (
        np.concatenate([rng.permutation(np.flatnonzero(pool))[:n] for pool, n in wanted])
        for _ in range(n_draws)
    )
    return float(np.mean([mean_average_precision(truth[rows], scores[rows]) for rows in draws]))
