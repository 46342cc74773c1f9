"""What the inspector's script is given: counts to look up, and thumbnails, within set limits."""

import base64
import gzip
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vocat.data.images import Photo
from vocat.evaluation.curves import Floats, average_precision, defined_mean
from vocat.evaluation.thresholds import confusion
from vocat.runtime.parallel import parallel_map
from vocat.views.theme import INK, colours, title
from vocat.views.widget import thumbnail

MAX_PICTURES = 2_500
MAX_SCORES = 400_000  # Pictures times classes times models. Past it, only some cuts are counted.
type ByModel = Mapping[str, Floats]


@dataclass(frozen=True)
class Inspected:
    """Checked inputs. ``scores`` and ``thresholds`` go by feature set, and then by model."""

    truth: Floats
    scores: Mapping[str, ByModel]
    thresholds: Mapping[str, ByModel]
    classes: Sequence[str]
    photos: Sequence[Photo]

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(model for models in self.scores.values() for model in models))

    @property
    def matrices(self) -> list[Floats]:
        return [matrix for models in self.scores.values() for matrix in models.values()]

    @property
    def is_large(self) -> bool:
        return self.truth.size * len(self.matrices) > MAX_SCORES

    def chosen(self, feature_set: str, column: int) -> dict[str, float]:
        """The thresholds from validation, for the models that have one."""
        given = self.thresholds.get(feature_set, {})
        return {m: float(each[column]) for m, each in given.items() if np.isfinite(each[column])}

    def grid(self, feature_set: str, column: int) -> list[float]:
        """The slider's positions: 100 to 1,000 round numbers that span the scores."""
        values = np.array([scores[:, column] for scores in self.scores[feature_set].values()])
        low, high = values.min(), values.max()
        if low >= 0 and high <= 1:
            low, high = 0, min(1, np.floor(high * 10 + 1) / 10)
        else:
            high += ((high - low) or abs(high)) / 100
        power = int(np.floor(np.log10((high - low) / 101)))
        steps = range(int(np.floor(low / 10.0**power)), int(np.ceil(high / 10.0**power)) + 1)
        return [float(f"{step}e{power}") for step in steps]  # 3 * 0.1 would not be 0.3.

    def opening(self, feature_set: str, column: int) -> float:
        grid = self.grid(feature_set, column)
        return next(iter(self.chosen(feature_set, column).values()), grid[len(grid) // 2])


def packed(data: Inspected) -> str:
    """Compressed JSON in base 64, whose letters mean nothing to HTML whatever the names hold."""
    rows = pictured_rows(data)
    sources = parallel_map(
        lambda row: thumbnail(data.photos[row], quality=65), rows.tolist(), progress="Thumbnails"
    )
    content = {
        "featureSets": list(data.scores),
        "classes": data.classes,
        "models": [
            {"name": title(model), "colour": "inherit" if colour == INK else colour}
            for model, colour in colours(data.models).items()
        ],
        "views": [
            [_view(data, name, column, rows) for column in range(len(data.classes))]
            for name in data.scores
        ],
        "pictures": [
            {"name": _name(data.photos[row], row), "source": source}
            for row, source in zip(rows, sources)
        ],
        "truth": np.nan_to_num(data.truth[rows].T, nan=-1).astype(int).tolist(),
        "notes": " ".join(_notes(data, len(rows))),
    }
    text = json.dumps(content, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), 4, mtime=0)).decode()


def pictured_rows(data: Inspected) -> NDArray[np.intp]:
    """Every picture, or past the limit, each class's worst mistakes and a sample of its members."""
    room = min(MAX_PICTURES, MAX_SCORES // (len(data.classes) * len(data.matrices)))
    if len(data.photos) <= room:
        return np.arange(len(data.photos))
    rng, best_place = np.random.default_rng(0), np.full(len(data.photos), np.inf)
    for matrix in data.matrices:
        for truth, scores in zip(data.truth.T, matrix.T):
            order = np.argsort(scores, kind="stable")
            positives, negatives = order[truth[order] == 1], order[truth[order] == 0]
            for queue in (positives, negatives[::-1], rng.permutation(positives)):
                best_place[queue] = np.minimum(best_place[queue], np.arange(len(queue)))
    return np.sort(np.argsort(best_place, kind="stable")[:room])


def _view(data: Inspected, feature_set: str, column: int, rows: NDArray[np.intp]) -> dict[str, Any]:
    truth, grid = data.truth[:, column], data.grid(feature_set, column)
    models = {model: scores[:, column] for model, scores in data.scores[feature_set].items()}
    chosen = data.chosen(feature_set, column)
    stops = _stops([*grid, *chosen.values()], truth, models.values()) if data.is_large else None
    return {
        "grid": grid,
        "stops": stops,
        "opening": data.opening(feature_set, column),
        "chance": float(np.nan_to_num(defined_mean(truth))),
        "curves": [
            {"model": data.models.index(model), "chosen": chosen.get(model)}
            | _curve(truth, scores, rows, stops)
            for model, scores in models.items()
        ],
    }


def _stops(fixed: list[float], truth: Floats, models: Iterable[Floats]) -> list[float]:
    """With a stop at every percent of recall, since round numbers miss scores that bunch up."""
    ranked = [np.sort(scores[truth == 1]) for scores in models]
    spread = [each[np.arange(100) * len(each) // 100] for each in ranked if len(each)]
    return np.unique(np.concatenate([fixed, *spread])).tolist()


def _curve(
    truth: Floats, scores: Floats, rows: NDArray[np.intp], stops: list[float] | None
) -> dict[str, Any]:
    """How many positives and negatives score from each cut up to the next."""
    cuts = np.unique(scores if stops is None else np.r_[stops, scores[rows], scores.min()])
    emitted, ap = confusion(truth, scores, cuts), average_precision(truth, scores)
    return {
        "cuts": cuts.tolist(),
        "positives": (-np.diff(emitted.hits[:, 0], append=0)).tolist(),
        "negatives": (-np.diff(emitted.false_alarms[:, 0], append=0)).tolist(),
        "pictured": np.searchsorted(cuts, scores[rows]).tolist(),
        "ap": None if np.isnan(ap) else ap,
    }


def _name(photo: Photo, row: int) -> str:
    return Path(photo).name if isinstance(photo, str | os.PathLike) else f"picture {row}"


def _notes(data: Inspected, n_pictured: int) -> Iterable[str]:
    yield "Measures are percentages, and AP is by the 11-point rule. The dashed line is chance."
    if data.thresholds:
        yield "Rings mark the thresholds chosen on validation."
    if data.is_large:
        yield "With so many scores, a threshold moves up to the next one that was counted."
    if n_pictured < len(data.photos):
        yield (
            f"All {len(data.photos):,} pictures are counted, but only {n_pictured:,} can be shown: "
            "each class's worst mistakes, and a sample of its members."
        )
