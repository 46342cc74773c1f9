"""The threshold and precision-recall inspector."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from html import escape
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from vocat.data.images import Photo
from vocat.evaluation.curves import Floats, precision_recall, scored
from vocat.evaluation.thresholds import confusion
from vocat.runtime.errors import InputError, check_choice
from vocat.runtime.files import OwnFiles
from vocat.views import plots
from vocat.views.inspector_data import Inspected, packed
from vocat.views.theme import colours, panels
from vocat.views.widget import Explorer, static
lazy from vocat.views.scripted import InspectorView


class ThresholdInspector(Explorer):
    """Drag a threshold, and watch the curves, the counts and the mistakes.

    It works in the browser alone, so ``to_html`` gives a page that needs no Python.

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
        self.data, self.caption = _checked(labels, scores, classes, photos, thresholds), caption
        self._view: Any = None
        # Open on a fairly common class: the commonest often has a dull curve.
        by_frequency = np.argsort(-np.nansum(self.data.truth, axis=0), kind="stable")
        self._choice: dict[str, Any] = {"features": 0, "model": 0, "unticked": []}
        self._open(int(by_frequency[:2][-1]))

    @property
    def threshold(self) -> float:
        """The threshold on show. Setting it moves the slider, and moving the slider sets it."""
        return float(self._choice["threshold"])

    @threshold.setter
    def threshold(self, value: Any) -> None:
        if not isinstance(value, Real) or not np.isfinite(float(value)):
            raise InputError(f"The threshold must be a finite number, not {value!r}.")
        self._choose(threshold=float(value))

    @property
    def label(self) -> str:
        """The class on show. Setting it also moves the threshold to where that class opens."""
        return self.data.classes[self._choice["label"]]

    @label.setter
    def label(self, name: str) -> None:
        self._open(self._column(name))

    def threshold_for(
        self,
        *,
        precision: float | None = None,
        recall: float | None = None,
        label: str | None = None,
        model: str | None = None,
        feature_set: str | None = None,
    ) -> float:
        """The threshold with at least this precision and the most recall, or the other way round.

        The class, model and feature set are those on show, unless they are given. The answer is
        chosen on the inspector's own pictures, so expect less of it on new ones.
        """
        if (precision is None) == (recall is None):
            raise InputError("Give either a precision or a recall.")
        measure, wanted = ("precision", precision) if recall is None else ("recall", recall)
        if not isinstance(wanted, Real) or not 0 < float(wanted) <= 1:
            raise InputError(f"The {measure} must be above 0 and at most 1, not {wanted!r}.")
        column = self._choice["label"] if label is None else self._column(label)
        precisions, recalls, cuts = precision_recall(
            self.data.truth[:, column], self._scores(feature_set, model)[:, column]
        )
        asked, other = (precisions, recalls) if recall is None else (recalls, precisions)
        if not (enough := np.flatnonzero(asked >= float(wanted))).size:
            raise InputError(
                f"No threshold gives {self.data.classes[column]!r} a {measure} of {wanted}. "
                f"The most is {np.nan_to_num(asked).max(initial=0):.3f}."
            )
        return float(cuts[max(enough, key=lambda cut: (other[cut], asked[cut]))])

    def to_html(self, path: str | os.PathLike[str]) -> Path:
        """Write one page that holds the inspector as it stands, thumbnails and all.

        It replaces only a page that vocat wrote and nobody changed.
        """
        path = Path(path).expanduser().absolute()
        page = static("inspector.html").format(
            caption=escape(self.caption), fragment=self.fragment()
        )
        OwnFiles(path.parent).write(path.name, page)
        return path

    def fragment(self) -> str:
        name = hashlib.sha256(self._packed.encode()).hexdigest()[:12]
        # Each script takes the first free place, in case a page holds the same inspector twice.
        start = (
            f"const el = document.querySelector(\"[data-inspector='{name}']\");\n"
            "delete el.dataset.inspector;\n"
            f'standalone(el, "{self._packed}", {json.dumps(self._choice)});'
        )
        return (
            f"<style>{static('inspector.css')}</style>\n"
            f'<div data-inspector="{name}">The inspector needs JavaScript.</div>\n'
            f'<script type="module">\n{static("inspector.js")}\n{start}\n</script>\n'
            f"<p><small>{escape(self.caption)}</small></p>"
        )

    def figure(self) -> Any:
        name, column = self._feature_set, self._choice["label"]
        models = {model: scores[:, column] for model, scores in self.data.scores[name].items()}
        (left, right), truth = panels(1, 2), self.data.truth[:, column]
        plots.pr_curves(truth, models, heading=self.label, ax=left)
        grid = self.data.grid(name, column)
        f_curves = {
            model: dict(zip(grid, confusion(truth, scores, grid).f_measure[:, 0]))
            for model, scores in models.items()
        }
        plots.sweep(f_curves, xlabel="threshold", ylabel="F (%)", ax=right)
        for model, chosen in self.data.chosen(name, column).items():
            at = confusion(truth, models[model], chosen)
            style = {"mfc": "none", "ms": 8, "color": colours(models)[model]}
            right.plot(chosen, 100 * at.f_measure, "o", **style)
            if at.hits + at.false_alarms:  # Keeping nothing has no precision.
                left.plot(100 * at.recall, 100 * at.precision, "o", **style)
        return left.figure

    @property
    def _feature_set(self) -> str:
        return list(self.data.scores)[self._choice["features"]]

    @cached_property
    def _packed(self) -> str:
        return packed(self.data)

    def _column(self, label: str) -> int:
        check_choice("class", str(label), self.data.classes)
        return self.data.classes.index(str(label))

    def _scores(self, feature_set: str | None, model: str | None) -> Floats:
        name = self._feature_set if feature_set is None else str(feature_set)
        check_choice("feature set", name, self.data.scores)
        models, everyone = self.data.scores[name], self.data.models
        if model is None:
            ticked = [m for m in models if everyone.index(m) not in self._choice["unticked"]]
            picked = everyone[self._choice["model"]]
            model = picked if picked in ticked else next(iter(ticked or models))
        check_choice("model", str(model), models)
        return models[str(model)]

    def _open(self, column: int) -> None:
        self._choose(label=column, threshold=self.data.opening(self._feature_set, column))

    def _choose(self, **changes: Any) -> None:
        self._choice = self._choice | changes
        if self._view is not None:
            self._view.choice = self._choice

    def _build(self, widgets: Any) -> list[Any]:
        self._view = InspectorView(packed=self._packed, choice=self._choice)
        self._view.observe(lambda change: self._choose(**change.new), "choice")
        return [self._view]


def _checked(labels: ArrayLike, scores: Any, classes: Any, photos: Any, chosen: Any) -> Inspected:
    matrices: dict[str, dict[str, Floats]] = {}
    for name, models in _nested(scores).items():
        for model, values in models.items():
            data = scored(labels, values)
            if not data.scores.size or not np.isfinite(data.scores).all():
                raise InputError("The inspector needs scores, and they must be finite.")
            matrices.setdefault(name, {})[model] = data.scores
    n_images, n_classes = data.truth.shape
    names = [f"class {n}" for n in range(n_classes)] if classes is None else list(map(str, classes))
    photos = [] if photos is None else list(photos)
    if len(names) != n_classes or len(photos) not in (0, n_images):
        raise InputError(
            f"The labels have {n_images} rows and {n_classes} classes; "
            "photos and classes must match."
        )
    thresholds: dict[str, dict[str, Floats]] = {}
    for name, models in ({} if chosen is None else _nested(chosen)).items():
        for model, value in models.items():
            if model not in matrices.get(name, ()) or np.size(value) not in (1, n_classes):
                raise InputError(
                    "The thresholds must be nested like the scores, "
                    "each a number or one for each class."
                )
            thresholds.setdefault(name, {})[model] = np.resize(np.asarray(value, float), n_classes)
    truth = np.where(data.counted, data.truth, np.nan)
    return Inspected(truth, matrices, thresholds, names, photos)


def _nested(values: Any) -> dict[str, dict[str, Any]]:
    models = values if isinstance(values, Mapping) else {"model": values}
    sets = (
        models
        if any(isinstance(value, Mapping) for value in models.values())
        else {"scores": models}
    )
    if not all(isinstance(inner, Mapping) and inner for inner in sets.values()):
        raise InputError("Give an array, {model: array} or {feature set: {model: array}}.")
    return {
        str(name): {str(model): value for model, value in inner.items()}
        for name, inner in sets.items()
    }
