"""The thesis's conclusions (6.2.1 to 6.2.4), each as a number that should be above zero."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from vocat.data.dataset import Dataset
from vocat.evaluation.curves import Floats, defined_mean
from vocat.evaluation.intervals import Bootstrap, chance_aps, interval
from vocat.evaluation.thresholds import best_threshold
from vocat.study.thesis import Result

Claim = tuple[str, str, str, Floats]  # Section, claim, what is measured, and its bootstrap draws.
MODELS = ("svm", "lda")


def thesis_conclusions(
    data: Dataset,
    bootstrap: Bootstrap,
    results: Mapping[str, Mapping[str, Result]],
    less_data: Mapping[int, Mapping[str, Sequence[Floats]]],
    codebooks: Mapping[int, Mapping[str, Sequence[Floats]]],
) -> pd.DataFrame:
    """A verdict on each. Claims about feature sets that were not run are left out."""
    aps = {
        name: {m: bootstrap.class_aps(r.test) for m, r in models.items()}
        for name, models in results.items()
    }
    maps = {
        name: {m: defined_mean(draws) for m, draws in models.items()}
        for name, models in aps.items()
    }
    chance = float(defined_mean(chance_aps(data.test.indicator)))

    def mean_maps(
        runs: Mapping[int, Mapping[str, Sequence[Floats]]],
    ) -> dict[int, dict[str, Floats]]:
        return {
            key: {m: np.mean([bootstrap.mean_ap(s) for s in runs[key][m]], axis=0) for m in MODELS}
            for key in runs
        }

    claims = [
        *_about_classes(data, aps),
        *_about_thresholds(data, bootstrap, next(iter(results.values()))),
        *_about_feature_sets(maps, mean_maps(codebooks), chance),
        *_about_less_data(mean_maps(less_data), chance),
    ]
    rows = [
        (*text, interval(draws), interval(draws).verdict)
        for *text, draws in claims
        if np.isfinite(draws[0])
    ]
    return pd.DataFrame(
        rows, columns=["section", "claim", "measured as", "result", "verdict"]
    ).set_index("section")


def _correlation(first: Any, second: Any) -> Floats:
    """Spearman's, along the last axis."""
    a, b = (pd.DataFrame(side) for side in np.broadcast_arrays(first, second))
    if min(a.iloc[0].nunique(), b.iloc[0].nunique()) < 3:
        return np.full(len(a), np.nan)
    a, b = (side.where(a.notna() & b.notna()).rank(axis=1) for side in (a, b))
    a, b = (side.sub(side.mean(axis=1), axis=0) for side in (a, b))
    return ((a * b).sum(axis=1) / np.sqrt((a**2).sum(axis=1) * (b**2).sum(axis=1))).to_numpy()


def _about_classes(data: Dataset, aps: Mapping[str, Mapping[str, Floats]]) -> Iterator[Claim]:
    svm, lda = (np.mean([models[m] for models in aps.values()], axis=0) for m in MODELS)
    sizes, rank = data.train.labels.sum(axis=0), "rank correlation over classes, times 100"
    yield "6.2.1", "Commoner classes get higher AP", rank, _correlation(sizes, svm + lda)
    yield (
        "6.2.1",
        "The SVM's lead grows with a class's frequency",
        rank,
        _correlation(sizes, svm - lda),
    )
    yield "6.2.1", "Both models find the same classes easy", rank, _correlation(svm, lda)
    rare = (
        [data.classes.index(name) for name in ("diningtable", "pottedplant")]
        if data.official_voc
        else np.argsort(sizes)[:2]
    )
    names = " and ".join(data.classes[column] for column in rare)
    yield (
        "6.2.1",
        "LDA wins on some rare classes",
        f"LDA's lead in AP on {names}",
        defined_mean((lda - svm)[:, rare]),
    )


def _about_thresholds(
    data: Dataset, bootstrap: Bootstrap, results: Mapping[str, Result]
) -> Iterator[Claim]:
    common, bias = int(data.train.labels.sum(axis=0).argmax()), {}
    for name, result in results.items():
        chosen = bootstrap.confusion(result.test, best_threshold(data.val.indicator, result.val))
        # The test split's own best threshold is only a yardstick here; nothing is chosen with it.
        ideal = bootstrap.confusion(result.test, best_threshold(data.test.indicator, result.test))
        margin = 0.02 - (ideal.macro("f_measure") - chosen.macro("f_measure"))
        yield (
            "6.2.2",
            f"The validation threshold suits the test split ({name.upper()})",
            "2 points less the macro F that it loses",
            margin,
        )
        bias[name] = chosen.recall[:, common] - defined_mean(
            np.delete(chosen.recall, common, axis=1)
        )
    measure = f"recall of {data.classes[common]} over the other classes', LDA less SVM"
    yield "6.2.2", "LDA is more affected by imbalance", measure, bias["lda"] - bias["svm"]


def _about_feature_sets(
    maps: Mapping[str, Mapping[str, Floats]],
    codebooks: Mapping[int, Mapping[str, Floats]],
    chance: float,
) -> Iterator[Claim]:
    gaps = np.array([models["svm"] - models["lda"] for models in maps.values()])
    yield "6.2.3", "The SVM beats LDA", "lead in mean AP, over all feature sets", gaps.mean(axis=0)
    yield (
        "6.2.3",
        "LDA still learns the task",
        "mean AP above chance",
        np.mean([m["lda"] for m in maps.values()], axis=0) - chance,
    )
    if len(maps) > 1:
        spread = gaps[gaps[:, 0].argmax()] - gaps[gaps[:, 0].argmin()]
        yield (
            "6.2.3",
            "The gap is similar on every feature set",
            "5 points less its range (thesis: 3.6)",
            0.05 - spread,
        )
    for model in MODELS:
        own, tag = {name: models[model] for name, models in maps.items()}, f" ({model.upper()})"
        if "dSIFT500" in own and len(own) > 1:
            rival = max(set(own) - {"dSIFT500"}, key=lambda name: (own[name][0], name))
            yield (
                "6.2.3",
                "dSIFT500 is the best feature set" + tag,
                f"lead over {rival}",
                own["dSIFT500"] - own[rival],
            )
        if codebooks:
            yield (
                "6.2.3",
                "500 words beat 300" + tag,
                "lead on identical descriptors",
                codebooks[500][model] - codebooks[300][model],
            )
        if {"hCSIFT300", "hSIFT300"} <= set(own):
            yield (
                "6.2.3",
                "Colour helps" + tag,
                "hCSIFT300's lead over hSIFT300",
                own["hCSIFT300"] - own["hSIFT300"],
            )
        if {"dSIFT300", "hSIFT300"} <= set(own):
            lead = own["dSIFT300"] - own["hSIFT300"]
            if model == "svm":
                yield "6.2.3", "A grid beats corners" + tag, "dSIFT300's lead over hSIFT300", lead
            else:
                yield (
                    "6.2.3",
                    "A grid is almost as good as corners" + tag,
                    "that lead, plus 2 points",
                    lead + 0.02,
                )


def _about_less_data(maps: Mapping[int, Mapping[str, Floats]], chance: float) -> Iterator[Claim]:
    most, least = maps[max(maps)], maps[min(maps)]
    for floor, scale in ((0.0, "mean AP"), (chance, "mean AP above chance")):
        kept = {model: (least[model] - floor) / (most[model] - floor) for model in MODELS}
        measure = f"share of {scale} kept at {min(maps)} images, LDA less SVM"
        yield "6.2.4", "LDA suffers less from little data", measure, kept["lda"] - kept["svm"]
