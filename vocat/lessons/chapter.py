"""How a chapter shows its results, and saves them in the folder that ``out`` names."""

from collections.abc import Collection
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import Image, display

from vocat.data.dataset import Dataset
from vocat.data.writing import csv_text
from vocat.runtime.files import OwnFiles, file_name
from vocat.study import tables
from vocat.study.results import Comparison
from vocat.views import theme
from vocat.views.widget import rendered, stamped

_REMARK = "border-left:3px solid #0072B2;padding:3px 10px;margin:4px 0;max-width:46em"


class Chapter:
    """Shows figures, tables and computed sentences, each marked with the data set it came from.

    A ``title`` is the caption. Those with a ``name`` are also saved in ``out``, under ``prefix``.
    Figures of photographs get no name.
    """

    def __init__(
        self, data: Dataset, out: str = "", feature_set: str = "", *, prefix: str = ""
    ) -> None:
        theme.use_theme()
        self.data, self.feature_set, self.prefix = data, feature_set, prefix or feature_set
        self.files = OwnFiles(Path(out).expanduser()) if out else None
        display(data)
        if data.synthetic:
            self.say("A program drew these pictures, so the results say nothing about photographs.")

    def say(self, text: str, *, finding: bool = False) -> None:
        """A computed sentence. A ``finding`` also goes on the results page."""
        note = {"markdown": text} if finding else {}
        self._display(f'<p style="{_REMARK}">{escape(text)}</p>', text, note)

    def conclude(self, text: str) -> None:
        """The chapter's answer in plain words, with which the report opens."""
        self._display(
            f'<p style="{_REMARK}">{escape(text)}</p>', text, {"answer": text, "markdown": text}
        )

    def show(
        self, drawn: Any, name: str | None = None, title: str = "", *, toy: bool = False
    ) -> None:
        """A ``toy`` figure is an illustration, which does not come from the data set."""
        figure, note = stamped(drawn, "" if toy else self._titled(self.data.title)), {}
        picture = rendered(figure, dpi=170 if name else 130)
        if name and self.files:
            stem = file_name(self.prefix, name)
            self.files.write(f"figures/{stem}.png", picture)
            figure.set_layout_engine("none")  # The picture has just been laid out.
            self.files.write(f"figures/{stem}.pdf", rendered(figure, "pdf"))
            note = {"figure": f"{stem}.png", "title": self._titled(title)}
        display(
            Image(picture, width=round(112 * figure.get_figwidth()), alt=escape(title or "figure")),
            metadata={"vocat": note},
        )
        if title:
            self._display(f'<p class="caption"><i>{escape(title)}.</i></p>', title, {})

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
        for column in {"model", "method"}.intersection(cells):
            cells[column] = cells[column].map(theme.title)  # As the figures name them.
        cells = cells.rename(columns=_with_title)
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

    def save(self, table: pd.DataFrame, folder: str, name: str, prefix: str | None = None) -> None:
        if self.files:
            marked = table.assign(dataset=self.data.title) if self.data.synthetic else table
            stem = file_name(self.prefix if prefix is None else prefix, name)
            self.files.write(f"{folder}/{stem}.csv", csv_text(marked))

    def export(self, split: str, features: pd.DataFrame) -> None:
        """Save a split's features, in a folder that vocat can read as a data set."""
        self.save(features, f"features/{file_name(self.prefix)}", split, prefix="")

    def record(self, result: Comparison) -> None:
        """Save each run's scores and class metrics, and give it a row of ``summary.csv``.

        The files of each seed after the first have it in their names.
        """
        if not self.files:
            return
        classes = result.data.classes
        for run in result.fits:
            name = (
                str(run.model) if run.seed == result.fits[0].seed else f"{run.model}_seed{run.seed}"
            )
            scores = tables.score_table(result.split, classes, run.scores)
            self.save(scores, "scores", name, str(run.feature_set))
            threshold = result.threshold(run)
            emitted = None if threshold is None else run.scores >= threshold
            metrics = tables.class_table(classes, result.bootstrap, run.scores, emitted)
            self.save(tables.for_file(metrics), "metrics", name, str(run.feature_set))
        self.summarise(result.runs.to_dict("records"))

    def summarise(self, rows: list[dict[str, Any]]) -> None:
        self._display("", "", {"summary": [row | {"dataset": self.data.title} for row in rows]})

    def _titled(self, title: str) -> str:
        return f"{title}, {self.feature_set}" if self.feature_set else title

    def _display(self, html: str, text: str, note: dict[str, Any]) -> None:
        # The class keeps MathJax from reading a $ in a user's class name as an equation.
        bundle = {
            "text/html": f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>',
            "text/plain": text,
        }
        display(bundle, raw=True, metadata={"vocat": note})


def _with_title(column: Any) -> Any:
    before, lead, model = str(column).partition("lead over ")
    return before + lead + theme.title(model) if lead else column
