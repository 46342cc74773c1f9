"""The thesis's model selection (4.4 and 5.3.2), and its final models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from vocat.data.dataset import Dataset
from vocat.evaluation.curves import Floats, mean_average_precision
from vocat.lessons import published
from vocat.models.svm.classifiers import PairwiseSVM, grid_probabilities
from vocat.models.topics.gmlda import GMLDA
from vocat.runtime.cache import cached
from vocat.study import stages
from vocat.study.stages import Features

TIE = 0.005  # Mean APs closer than this count as equal.


@dataclass(frozen=True)
class Result:
    """A fitted model with its probabilities. ``model.threshold_`` is not the validated one."""

    model: Any
    val: Floats
    test: Floats


def svm_grid(
    data: Dataset, counts: Features, svm: PairwiseSVM, settings: Sequence[dict[str, Any]]
) -> Floats:
    """Validation mean AP for each setting of C and gamma, from one matrix of distances."""
    rows = stages.subset(data, stages.SEARCH_IMAGES, svm.random_state)
    train = data.train.take(rows)
    X, truth = counts.train[rows], data.val.indicator
    return cached(_grid, svm, settings, X, train.target, counts.val, train.groups, truth)


def table_4_1(n_words: int) -> dict[int, dict[str, float]]:
    settings = (1, 1 / n_words), (2, 2**-7), (1, 0.002), (16, 2**-7)
    return {number: {"C": cost, "gamma": gamma} for number, (cost, gamma) in enumerate(settings, 1)}


def validation_scores(data: Dataset, counts: Features, models: Sequence[Any]) -> list[Floats]:
    """Fit each model on the training split, and give its probabilities on validation."""
    return cached(
        stages.scores_of, models, counts.train, data.train.target, counts.val, data.train.groups
    )


def validation_maps(data: Dataset, counts: Features, models: Sequence[Any]) -> Floats:
    scores = validation_scores(data, counts, models)
    return np.array([mean_average_precision(data.val.indicator, one) for one in scores])


def beta_search(data: Dataset, seed: int = 0) -> pd.DataFrame:
    """Stage one: validation mean AP for every K and beta, on dSIFT500 with 15 sweeps."""
    grid = product(published.TOPIC_COUNTS, published.BETAS)
    models = [
        GMLDA(n_topics=k, beta=beta, n_iter=15, n_inference_iter=15, random_state=seed)
        for k, beta in grid
    ]
    maps = validation_maps(data, stages.features(data, "dSIFT500", seed), models)
    table = pd.DataFrame(
        maps.reshape(-1, len(published.BETAS)), published.TOPIC_COUNTS, published.BETAS
    )
    return table.rename_axis(index="topics, K", columns="beta")


def topic_search(
    data: Dataset, counts: Features, betas: Mapping[int, float], seed: int = 0
) -> dict[int, float]:
    """Stage two: validation mean AP for each K with its best beta, with 20 sweeps."""
    models = [
        GMLDA(n_topics=k, beta=beta, n_iter=20, n_inference_iter=20, random_state=seed)
        for k, beta in betas.items()
    ]
    return dict(zip(betas, validation_maps(data, counts, models)))


def smallest_of_the_best(maps: Mapping[int, float]) -> int:
    return min(k for k, score in maps.items() if score >= max(maps.values()) - TIE)


def ranking(maps: Mapping[Any, float]) -> str:
    """Best first, with brackets round ties, as in the thesis's tables."""
    ties: list[list[Any]] = []
    for key in sorted(maps, key=lambda key: -maps[key]):
        if ties and maps[ties[-1][0]] - maps[key] < TIE:
            ties[-1].append(key)
        else:
            ties.append([key])
    return ", ".join(
        str(tie[0]) if len(tie) == 1 else f"[{', '.join(map(str, tie))}]" for tie in ties
    )


def final_result(data: Dataset, counts: Features, model: Any) -> Result:
    """Fit on the training split, and score the other two."""
    groups = [data.train.groups] if isinstance(model, PairwiseSVM) else []
    model = cached(model.fit, counts.train, data.train.target, *groups)
    return Result(
        model, cached(model.predict_proba, counts.val), cached(model.predict_proba, counts.test)
    )


def svm_choices(data: Dataset, counts: Features, seed: int = 0) -> dict[int, float]:
    """Validation mean AP for the four combinations of Table 4.1."""
    combinations = table_4_1(counts.train.shape[1])
    return dict(
        zip(
            combinations,
            svm_grid(data, counts, PairwiseSVM(random_state=seed), list(combinations.values())),
        )
    )


def lda_choices(data: Dataset, counts: Features, seed: int = 0) -> dict[int, float]:
    return topic_search(data, counts, beta_search(data, seed).idxmax(axis=1).to_dict(), seed)


def both_models(
    data: Dataset,
    counts: Features,
    seed: int = 0,
    n_topics: int | None = None,
    n_iter: int = 500,
    n_inference_iter: int = 1100,
) -> dict[str, Result]:
    """What chapters 3 and 4 choose and fit. After they have run, all of it comes from the cache."""
    maps = svm_choices(data, counts, seed)
    best: dict[str, Any] = table_4_1(counts.train.shape[1])[max(maps, key=maps.__getitem__)]
    k = n_topics or smallest_of_the_best(lda_choices(data, counts, seed))
    beta = beta_search(data, seed).idxmax(axis=1).to_dict().get(k, 0.1)
    models = {
        "svm": PairwiseSVM(**best, random_state=seed),
        "lda": GMLDA(
            n_topics=k,
            beta=beta,
            n_iter=n_iter,
            n_inference_iter=n_inference_iter,
            random_state=seed,
        ),
    }
    return {name: final_result(data, counts, model) for name, model in models.items()}


def _grid(
    svm: PairwiseSVM, settings: Any, X: Any, y: Any, X_val: Any, groups: Any, truth: Floats
) -> Floats:
    return np.array(
        [
            mean_average_precision(truth, p)
            for p in grid_probabilities(svm, settings, X, y, X_val, groups)
        ]
    )
