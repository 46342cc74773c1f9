"""How a chapter shows its results, and saves them when it runs under ``vocat run``."""

import os
from collections.abc import Collection, Mapping
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import Image, display

from vocat.data.dataset import Dataset
from vocat.data.writing import write_table
from vocat.evaluation.curves import Floats
from vocat.evaluation.intervals import Bootstrap, Interval, interval
from vocat.runtime.files import file_name
from vocat.study import tables
from vocat.views.theme import use_theme
from vocat.views.widget import rendered, stamped

OUTPUT_VARIABLE = "VOCAT_CHAPTER_OUT"


class Chapter:
    """Shows figures, tables and computed sentences, each marked with the data set it came from.

    Those with a ``name`` are also saved, under ``prefix``. Figures of photographs get no name.
    """

    def __init__(self, data: Dataset, feature_set: str = "", *, prefix: str = "") -> None:
        use_theme()
        self.data, self.feature_set, self.prefix = data, feature_set, prefix or feature_set
        self.folder = Path(os.environ[OUTPUT_VARIABLE]) if os.environ.get(OUTPUT_VARIABLE) else None
        sizes = ", ".join(
            f"{len(split):,} {name}" for name, split in data.splits.items() if len(split)
        )
        drawn = (
            " The pictures are drawn by a program, so the results say nothing about photographs."
        )
        self.say(
            f"Data: {data.title}, with {len(data.classes)} classes "
            f"and {sizes} images.{drawn * data.synthetic}"
        )
        for note in data.notes:
            self.say(note)

    @cached_property
    def bootstrap(self) -> Bootstrap:
        """Resamples of the test split, shared by all the chapter's intervals."""
        return Bootstrap.of(self.data.test.indicator, self.data.test.groups)

    def validation_intervals(self, scores: Mapping[str, Floats]) -> dict[str, Interval]:
        """Mean AP with its interval, for each set of validation scores."""
        bootstrap = Bootstrap.of(self.data.val.indicator, self.data.val.groups)
        return {
            name: interval(bootstrap.mean_ap(values), tables.UNIT)
            for name, values in scores.items()
        }

    def say(self, text: str, *, finding: bool = False) -> None:
        """A computed sentence. A ``finding`` also goes on the results page."""
        style = "border-left:3px solid #0072B2;padding:3px 10px;margin:4px 0;max-width:46em"
        self._display(
            f'<p style="{style}">{escape(text)}</p>', text, {"markdown": text} if finding else {}
        )

    def show(
        self, drawn: Any, name: str | None = None, title: str = "", *, toy: bool = False
    ) -> None:
        """A ``toy`` figure is an illustration, which does not come from the data set."""
        figure, note = stamped(drawn, "" if toy else self._titled(self.data.title)), {}
        picture = rendered(figure, dpi=170 if name else 130)
        if name and self.folder:
            path = self._path("figures", name)
            path.with_suffix(".png").write_bytes(picture)
            path.with_suffix(".pdf").write_bytes(rendered(figure, "pdf"))
            note = {"figure": f"{path.name}.png", "title": self._titled(title)}
        display(
            Image(picture, width=round(112 * figure.get_figwidth()), alt=escape(title or "figure")),
            metadata={"vocat": note},
        )

    def table(
        self,
        table: pd.DataFrame,
        title: str,
        name: str | None = None,
        *,
        plain: Collection[Any] = (),
        headline: bool = False,
    ) -> None:
        """Floats outside ``plain`` columns are percentages. A ``headline`` leads the report."""
        cells, title = tables.for_screen(table, plain), f"{self._titled(title)} [{self.data.title}]"
        html = f"<p><b>{escape(title)}</b></p>{cells.to_html(index=False, border=0)}"
        note = (
            {
                "title": title,
                "name": name,
                "markdown": tables.as_markdown(cells),
                "headline": headline,
            }
            if name
            else {}
        )
        self._display(html, f"{title}\n{cells.to_string(index=False)}", note)
        if name:
            self.save(tables.for_file(table), "tables", name)

    def save(self, table: pd.DataFrame, folder: str, name: str, prefix: str = "") -> None:
        if self.folder:
            marked = table.assign(dataset=self.data.title) if self.data.synthetic else table
            write_table(self._path(folder, name, prefix).with_suffix(".csv"), marked)

    def path(self, folder: str, name: str) -> Path | None:
        """Where to write another file, if this run saves any."""
        return self._path(folder, name) if self.folder else None

    def record(
        self,
        feature_set: str,
        scores: Mapping[str, Floats],
        thresholds: Mapping[str, Any] | None = None,
    ) -> None:
        """Save each model's test scores and class metrics, and give it a row of ``summary.csv``."""
        test, classes, rows = self.data.test, self.data.classes, []
        if not self.folder:
            return
        for model, values in scores.items():
            threshold = (thresholds or {}).get(model)
            emitted = None if threshold is None else values >= threshold
            self.save(tables.score_table(test, classes, values), "scores", model, feature_set)
            metrics = tables.class_table(classes, self.bootstrap, values, emitted)
            self.save(tables.for_file(metrics), "metrics", model, feature_set)
            row = tables.summary_row(test, self.bootstrap, values) | {"threshold": threshold}
            rows.append({"feature_set": feature_set, "model": model, **row})
        self.summarise(rows)

    def summarise(self, rows: list[dict[str, Any]]) -> None:
        self._display("", "", {"summary": [row | {"dataset": self.data.title} for row in rows]})

    def _titled(self, title: str) -> str:
        return f"{title}, {self.feature_set}" if self.feature_set else title

    def _path(self, folder: str, name: str, prefix: str = "") -> Path:
        assert self.folder
        (self.folder / folder).mkdir(parents=True, exist_ok=True)
        return self.folder / folder / file_name(prefix or self.prefix, name)

    def _display(self, html: str, text: str, note: dict[str, Any]) -> None:
        # The class keeps MathJax from reading a $ in a user's class name as an equation.
        bundle = {
            "text/html": f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>',
            "text/plain": text,
        }
        display(bundle, raw=True, metadata={"vocat": note})
