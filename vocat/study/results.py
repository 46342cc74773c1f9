"""What ``compare`` returns."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from vocat.data.dataset import Dataset, Split
from vocat.evaluation.curves import Floats, defined_mean, mean_average_precision
from vocat.evaluation.intervals import Bootstrap, Interval, chance_aps, interval
from vocat.evaluation.thresholds import best_threshold
from vocat.runtime.errors import InputError, check_choice
from vocat.study import tables
lazy from vocat.views import plots
lazy from vocat.views.inspector import ThresholdInspector

type Pair = tuple[str, str]  # A feature set, and a model.


class Run(NamedTuple):
    """One fit's probabilities. A run on the test split has those on validation too."""

    feature_set: str
    model: str
    seed: int
    scores: Floats
    val_scores: Floats | None


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Scores of (feature set, model) pairs on one split. Add two to pool their runs.

    A pair's score is its mean over seeds. Intervals cover the luck of the scored pictures, and
    every pair meets the same resamples of them. ``skipped`` says why any pair was left out.
    """

    data: Dataset
    on: str
    fits: list[Run]
    skipped: dict[Pair, str] = field(default_factory=dict)

    @property
    def split(self) -> Split:
        """The pictures that were scored."""
        return self.data.train if self.on == "folds" else self.data.splits[self.on]

    @property
    def pairs(self) -> list[Pair]:
        return list(dict.fromkeys((run.feature_set, run.model) for run in self.fits))

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap.of(self.split.indicator, self.split.groups)

    @cached_property
    def chance(self) -> float:
        """The mean AP of random scores."""
        return float(defined_mean(chance_aps(self.split.indicator)))

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each feature set, model and seed, with scores as fractions."""
        rows = (
            {"feature_set": run.feature_set, "model": run.model, "seed": run.seed}
            | tables.summary_row(self.split, self.bootstrap, run.scores)
            | {"threshold": self.threshold(run)}
            for run in self.fits
        )
        return pd.DataFrame(rows)

    def runs_of(self, pair: Pair) -> list[Run]:
        if pair in self.skipped:
            raise InputError(f"{pair[1]} on {pair[0]} was left out: {self.skipped[pair]}")
        check_choice("pair of (feature set, model)", pair, self.pairs)
        return [run for run in self.fits if (run.feature_set, run.model) == pair]

    def scores(self, pair: Pair) -> Floats:
        """The first seed's probabilities, with a row for each picture."""
        return self.runs_of(pair)[0].scores

    def threshold(self, run: Run) -> float | None:
        """The one with the best macro F on validation."""
        if run.val_scores is None:
            return None
        return best_threshold(self.data.val.indicator, run.val_scores)

    def mean_aps(self) -> pd.DataFrame:
        """Plain numbers, with a row for each feature set and a column for each model."""
        table: dict[str, dict[str, float]] = {}
        for name, model in self.pairs:
            runs = self.runs_of((name, model))
            maps = [mean_average_precision(self.split.indicator, run.scores) for run in runs]
            table.setdefault(name, {})[model] = float(np.mean(maps))
        return tables.from_rows(table, "feature set").astype(float)

    def class_draws(self, pair: Pair) -> Floats:
        """Each class's AP: on the split in row 0, and on each resample below. See ``Bootstrap``."""
        return np.mean([self.bootstrap.class_aps(run.scores) for run in self.runs_of(pair)], axis=0)

    def draws(self, pair: Pair) -> Floats:
        """The same for mean AP."""
        return defined_mean(self.class_draws(pair))

    def mean_ap(self, pair: Pair) -> Interval:
        return interval(self.draws(pair), tables.UNIT)

    def difference(self, first: Pair, second: Pair) -> Interval:
        """The first pair's lead over the second in mean AP, with its paired 95% interval."""
        return interval(self.draws(first) - self.draws(second))

    def table(self, baseline: Pair | None = None) -> pd.DataFrame:
        """Each pair's mean AP with its interval, and its lead over a ``baseline`` pair."""
        rows: dict[Pair, dict[str, Any]] = {}
        for pair in self.pairs:
            row = rows[pair] = {"mean AP": self.mean_ap(pair)}
            if baseline and pair != baseline:
                row[f"lead over {self._label(baseline)}"] = self.difference(pair, baseline)
            if self.split.single_label:
                rates = [self.bootstrap.recognition_rate(run.scores) for run in self.runs_of(pair)]
                row["recognition rate"] = interval(np.mean(rates, axis=0), tables.UNIT)
        rows |= {pair: {"left out because": why} for pair, why in self.skipped.items()}
        index = pd.MultiIndex.from_tuples(list(rows), names=["feature set", "model"])
        return tables.from_rows(rows, "pair").set_axis(index)

    def plot(self, **options: Any) -> Any:
        """Each pair's mean AP with its interval, beside chance. Returns the axes."""
        where = {"test": "test", "val": "validation", "folds": "cross-validated"}[self.on]
        dots = {self._label(pair): self.mean_ap(pair) for pair in self.pairs}
        return plots.intervals(dots, xlabel=f"{where} mean AP (%)", chance=self.chance, **options)

    def to_latex(self, baseline: Pair | None = None) -> str:
        """``table`` as a LaTeX tabular, in percent. It needs the booktabs package."""
        cells = tables.for_screen(self.table(baseline))
        return str(cells.to_latex(index=False, escape=True))

    def inspect(self) -> ThresholdInspector:
        """The threshold inspector, on each pair's first seed."""
        scores: dict[str, dict[str, Floats]] = {}
        thresholds: dict[str, dict[str, float]] = {}
        for name, model in self.pairs:
            run = self.runs_of((name, model))[0]
            scores.setdefault(str(name), {})[str(model)] = run.scores
            if (threshold := self.threshold(run)) is not None:
                thresholds.setdefault(str(name), {})[str(model)] = threshold
        return ThresholdInspector(
            self.split.indicator,
            scores,
            classes=self.data.classes,
            photos=self.split.paths,
            thresholds=thresholds or None,
            caption=self.data.title,
        )

    def _label(self, pair: Pair) -> str:
        several = len({name for name, _ in self.pairs}) > 1
        return f"{pair[0]}, {pair[1]}" if several else str(pair[1])

    def __add__(self, other: Comparison) -> Comparison:
        if self.split.ids != other.split.ids or self.data.classes != other.data.classes:
            raise InputError("Only comparisons on the same pictures and classes can be added.")
        if {run[:3] for run in self.fits} & {run[:3] for run in other.fits}:
            raise InputError("Both have a run of the same name and seed. Rename one of them.")
        return replace(self, fits=self.fits + other.fits, skipped=self.skipped | other.skipped)

    def __radd__(self, zero: int) -> Comparison:
        """So that ``sum`` works."""
        return self if zero == 0 else NotImplemented

    def __repr__(self) -> str:
        return str(tables.for_screen(self.table()).to_string(index=False))

    def _repr_html_(self) -> str:
        return str(tables.for_screen(self.table()).to_html(index=False, border=0))
