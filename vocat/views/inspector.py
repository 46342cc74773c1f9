"""The threshold and precision-recall inspector."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from html import escape
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vocat.data.images import Photo
from vocat.evaluation.curves import average_precision, precision_recall, scored
from vocat.evaluation.intervals import as_percent
from vocat.evaluation.thresholds import Confusion, confusion
from vocat.runtime.errors import InputError
from vocat.views import plots
from vocat.views.svg import Chart
from vocat.views.theme import GREY, colours, panels, title
from vocat.views.widget import Explorer, captioned, thumbnail

_THUMBNAILS = 7
_HEADINGS = (
    "model",
    "hits",
    "false alarms",
    "misses",
    "rejections",
    "precision",
    "recall",
    "F",
    "accuracy",
    "AP",
)


class ThresholdInspector(Explorer):
    """Drag a threshold, and watch the curves, the counts and the mistakes.

    Parameters
    ----------
    labels : 1, 0 or NaN (ignore): a vector for one class, or a column for each.
    scores : An array of the same shape, or {model: array}, or {feature set: {model: array}}.
    photos : Optionally, a path or array for each row.
    thresholds : Those chosen on validation, nested like ``scores``; each a number, or one a class.
    """

    def __init__(
        self,
        labels: ArrayLike,
        scores: Any,
        *,
        classes: Sequence[str] | None = None,
        photos: Sequence[Photo] | None = None,
        thresholds: Any = None,
        caption: str = "",
    ) -> None:
        self.scores: dict[str, dict[str, Any]] = {}
        for name, models in _nested(scores).items():
            checked = {model: scored(labels, values) for model, values in models.items()}
            self.scores[name] = {model: data.scores for model, data in checked.items()}
            data = next(iter(checked.values()))
            if not all(np.isfinite(values).all() for values in self.scores[name].values()):
                raise InputError("The inspector needs finite scores.")
        self.truth = np.where(data.counted, data.truth, np.nan)
        n_images, n_classes = self.truth.shape
        self.classes = (
            [f"class {n}" for n in range(n_classes)] if classes is None else list(map(str, classes))
        )
        self.photos, self.caption = [] if photos is None else list(photos), caption
        if len(self.classes) != n_classes or len(self.photos) not in (0, n_images):
            raise InputError(
                f"The labels have {n_images} rows and {n_classes} "
                "classes; photos and classes must match."
            )
        self.thresholds = {
            name: {model: np.broadcast_to(value, n_classes) for model, value in models.items()}
            for name, models in ({} if thresholds is None else _nested(thresholds)).items()
        }
        self._thumbnail = lru_cache(5000)(lambda row: thumbnail(self.photos[row]))
        self._place, self._settling = ("", -1), False

    def counts(self, feature_set: str, model: str, column: int, threshold: ArrayLike) -> Confusion:
        return confusion(
            self.truth[:, column], self.scores[feature_set][model][:, column], threshold
        )

    def figure(self) -> Any:
        (name, models), column = next(iter(self.scores.items())), self._opening_class()
        curves, truth = panels(1, 2), self.truth[:, column]
        plots.pr_curves(
            truth,
            {m: s[:, column] for m, s in models.items()},
            heading=self.classes[column],
            ax=curves[0],
        )
        grid = np.linspace(*self._range(name, column), 101)
        f_curves = {
            m: dict(zip(grid, self.counts(name, m, column, grid).f_measure[:, 0])) for m in models
        }
        plots.sweep(f_curves, xlabel="threshold", ylabel="F (%)", ax=curves[1])
        for model, chosen in self.thresholds.get(name, {}).items():
            at = self.counts(name, model, column, chosen[column])
            style = {"mfc": "none", "ms": 8, "color": colours(models)[model]}
            curves[0].plot(100 * at.recall, 100 * at.precision, "o", **style)
            curves[1].plot(chosen[column], 100 * at.f_measure, "o", **style)
        return curves[0].figure

    def _opening_class(self) -> int:
        """A fairly common one: the commonest often has a dull curve."""
        by_frequency = np.argsort(-np.nansum(self.truth, axis=0), kind="stable")
        return int(by_frequency[min(1, len(by_frequency) - 1)])

    def _range(self, name: str, column: int) -> tuple[float, float]:
        values = np.concatenate([scores[:, column] for scores in self.scores[name].values()])
        if values.min() >= 0 and values.max() <= 1:
            return 0, min(1, np.floor(values.max() * 10 + 1) / 10)
        return float(values.min()), float(values.max() + (np.ptp(values) or 1) / 100)

    def _build(self, widgets: Any) -> list[Any]:
        self._models = list(
            dict.fromkeys(model for models in self.scores.values() for model in models)
        )
        narrow = {"width": "auto"}
        choices = self._row(
            widgets,
            self._choose,
            features=widgets.Dropdown(
                options=list(self.scores), description="features", layout=narrow
            ),
            label=widgets.Dropdown(
                options=[(name, n) for n, name in enumerate(self.classes)],
                value=self._opening_class(),
                description="class",
                layout=narrow,
            ),
            **{
                f"model{n}": widgets.Checkbox(
                    True, description=title(model), indent=False, layout=narrow
                )
                for n, model in enumerate(self._models)
            },
            pictures=widgets.Dropdown(
                options=[(title(m), m) for m in self._models],
                description="pictures from",
                layout=narrow,
            ),
        )
        slider = widgets.FloatSlider(
            description="threshold",
            readout_format=".3f",
            layout={"width": "700px", "max_width": "95%"},
        )
        dragging = self._row(widgets, self._move, threshold=slider)
        self.charts, self.table, *self.strips = (widgets.HTML() for _ in range(5))
        if not self.photos:
            self.controls["pictures"].layout.display = "none"
        self._choose()
        return [choices, dragging, self.charts, self.table, *self.strips]

    def _choose(self) -> None:
        """Draw all that stays still while the slider moves."""
        name, column = self.controls["features"].value, self.controls["label"].value
        ticked = [m for n, m in enumerate(self._models) if self.controls[f"model{n}"].value]
        self._shown = {m: colours(self._models)[m] for m in ticked if m in self.scores[name]}
        (low, high), truth = self._range(name, column), self.truth[:, column]
        self._pr = Chart("recall (%)", "precision (%)", percent=True)
        self._f = Chart("threshold", "F (%)", low, high)
        base_rate = np.nansum(truth) / max((~np.isnan(truth)).sum(), 1)
        self._pr.frame += self._pr.line([0, 1], [base_rate] * 2, GREY, 1, "4 3")
        grid, self._aps, chosen = np.linspace(low, high, 201), {}, self.thresholds.get(name, {})
        for model, colour in self._shown.items():
            scores = self.scores[name][model][:, column]
            precision, recall, _ = precision_recall(truth, scores)
            self._aps[model] = average_precision(truth, scores)
            self._pr.frame += self._pr.line(np.nan_to_num(recall), precision, colour)
            self._f.frame += self._f.line(
                grid, self.counts(name, model, column, grid).f_measure[:, 0], colour
            )
            if model in chosen:
                on_pr, on_f = self._dots(model, chosen[model][column], hollow=True)
                self._pr.frame, self._f.frame = self._pr.frame + on_pr, self._f.frame + on_f
        slider, self._settling = self.controls["threshold"], True
        if self._place != (name, column):
            # The browser snaps the value to a step, so the steps must be round numbers.
            step = 10.0 ** np.floor(np.log10((high - low) / 101))
            opening = next((values[column] for values in chosen.values()), (low + high) / 2)
            with slider.hold_sync():
                with slider.hold_trait_notifications():
                    slider.min = np.floor(low / step) * step
                    slider.max = np.ceil(high / step) * step
                    slider.step = step
                    slider.value = round(np.clip(opening, low, high) / step) * step
                # In this order, or the browser would clamp the new value to the old range.
                slider.send_state(["min", "max", "step", "value"])
        self._place, self._settling = (name, column), False
        self._move()

    def _dots(self, model: str, threshold: float, *, hollow: bool = False) -> tuple[str, str]:
        at = self.counts(
            self.controls["features"].value, model, self.controls["label"].value, threshold
        )
        on_pr = self._pr.dot(
            np.nan_to_num(at.recall[0]), at.precision[0], self._shown[model], hollow=hollow
        )
        return on_pr, self._f.dot(threshold, at.f_measure[0], self._shown[model], hollow=hollow)

    def _move(self) -> None:
        if self._settling:
            return
        name, column = self._place
        # Without the steps' rounding error.
        threshold = float(f"{self.controls['threshold'].value:.12g}")
        dots = [self._dots(model, threshold) for model in self._shown]
        rule = self._f.line([threshold] * 2, [0, 1], GREY, 1)
        self.charts.value = self._pr.draw("".join(d[0] for d in dots)) + self._f.draw(
            rule + "".join(d[1] for d in dots)
        )
        rows = [_cells("th", _HEADINGS)]
        for model, colour in self._shown.items():
            at = self.counts(name, model, column, threshold)
            shares = np.r_[at.precision, at.recall, at.f_measure, at.accuracy, self._aps[model]]
            label = f'<b style="color:{colour}">{escape(title(model))}</b>'
            counts = np.concatenate([at.hits, at.false_alarms, at.misses, at.rejections])
            rows.append(_cells("td", [label, *counts, *map(as_percent, shares)]))
        rings = "; rings mark the threshold chosen on validation" if self.thresholds else ""
        self.table.value = (
            f'<table data-threshold="{threshold!r}" style="line-height:1.6">{"".join(rows)}</table>'
            f"<small>Percentages, with 11-point AP. The dashed line is chance{rings}.</small>"
        )
        if self.photos:
            self._show_pictures(
                self.scores[name].get(self.controls["pictures"].value), column, threshold
            )

    def _show_pictures(self, scores: NDArray[Any] | None, column: int, threshold: float) -> None:
        """The images nearest the threshold, which are the next to change sides."""
        values = np.full(len(self.truth), np.nan) if scores is None else scores[:, column]
        truth, nearest = self.truth[:, column], np.argsort(abs(values - threshold), kind="stable")
        kinds = {
            "hits": (truth == 1) & (values >= threshold),
            "false alarms": (truth == 0) & (values >= threshold),
            "misses": (truth == 1) & (values < threshold),
        }
        for strip, (kind, members) in zip(self.strips, kinds.items()):
            rows = nearest[members[nearest]][:_THUMBNAILS]
            pictures = "".join(
                captioned(self._thumbnail(int(r)), f"{values[r]:.3f}", 64) for r in rows
            )
            strip.value = (
                '<div style="height:88px;overflow:hidden;white-space:nowrap">'
                f'<b style="display:inline-block;width:100px">{kind}</b>{pictures or "none"}</div>'
            )


def _nested(values: Any) -> dict[str, dict[str, Any]]:
    models = values if isinstance(values, Mapping) else {"model": values}
    sets = (
        models
        if any(isinstance(value, Mapping) for value in models.values())
        else {"scores": models}
    )
    if not all(sets.values()):
        raise InputError("There are no scores to inspect.")
    return {
        str(name): {str(model): value for model, value in inner.items()}
        for name, inner in sets.items()
    }


def _cells(tag: str, contents: Sequence[Any]) -> str:
    cells = (
        f'<{tag} style="text-align:right;min-width:52px;padding:0 7px">{content}</{tag}>'
        for content in contents
    )
    return f"<tr>{''.join(cells)}</tr>"
