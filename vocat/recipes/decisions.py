"""From a recipe's probabilities to labels that keep a promise, and to what deserves a look."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vocat.evaluation import promises
from vocat.evaluation.curves import Floats
from vocat.recipes.evidence import class_names
from vocat.recipes.novelty import summaries, unfamiliarity
from vocat.recipes.training import chosen_labels, thresholds_of
from vocat.runtime.errors import InputError, listing

SURE_FROM = 0.9  # A confidence, where no precision has been promised.


class Decisions(NamedTuple):
    """A row for each picture. ``status`` is sure, unsure, new or featureless."""

    labels: NDArray[np.bool_]
    confidence: Floats
    status: NDArray[np.str_]


class Decider:
    """Gives a fitted recipe's labels, by its own thresholds or by those that keep a promise.

    ``notes`` names each class for which the held-out pictures cannot support the precision. Such a
    class is never given. ``details`` asks for statuses, which a model from vocat 0.1.0 cannot give.
    """

    def __init__(
        self,
        model: Any,
        *,
        precision: float | None = None,
        recall: float | None = None,
        details: bool = False,
    ) -> None:
        self.model, self.precision, self.details = model, precision, details
        self.thresholds, self.notes = thresholds_of(model), list[str]()
        wanted = recall if precision is None else precision
        if (details or wanted is not None) and not hasattr(model[-1], "familiar_"):
            raise InputError(
                "This model lacks the records that a promise or a status needs, as those from "
                "vocat 0.1.0 do. Train it again."
            )
        if wanted is not None:
            self._promise("recall" if precision is None else "precision", wanted)

    def decide(self, vectors: Any, scores: Floats) -> Decisions:
        """From the encoder's rows, and the classifier's probabilities for them."""
        described, last = np.asarray(vectors).any(axis=1), self.model[-1]
        labels = chosen_labels(self._eligible(scores), self.thresholds) & described[:, None]
        if last.multilabel_:  # That of its least certain yes or no.
            confidence = np.where(labels, scores, 1 - scores).min(axis=1)
        else:
            confidence = scores.max(axis=1)
        if self.precision is None:
            sure = (confidence >= SURE_FROM) & (last.multilabel_ or labels.sum(axis=1) == 1)
        else:
            sure = labels.any(axis=1) | (confidence >= SURE_FROM) & last.multilabel_
        new = np.zeros(len(scores), bool)
        if self.details:
            new = unfamiliarity(last.familiar_, summaries(self.model[0], vectors)) > 0
        status = np.select([~described, new, sure], ["featureless", "new", "sure"], "unsure")
        return Decisions(labels, np.where(described, confidence, 0), status)

    def _eligible(self, scores: Floats) -> Floats:
        """Under a promise of precision, a picture that has one label can get only its likeliest."""
        if self.precision is None or self.model[-1].multilabel_:
            return scores
        return np.where(chosen_labels(scores, None), scores, 0)

    def _promise(self, measure: str, wanted: float) -> None:
        if not 0 < wanted < 1:
            raise InputError(
                f"The {measure} must be between 0 and 1, such as 0.95, not {wanted:g}."
            )
        last, names = self.model[-1], class_names(self.model)
        find = promises.for_recall if measure == "recall" else promises.for_precision
        judged = ~np.isnan(last.held_out_).any(axis=1)
        scores, found = self._eligible(np.nan_to_num(last.held_out_)), []
        for column, truth in enumerate(last.training_labels_.T):
            counts = truth == 1 if measure == "recall" else ~np.isnan(truth)
            rows = _one_of_each_group(np.flatnonzero(judged & counts), last.training_groups_)
            found.append(find(truth[rows] == 1, scores[rows, column], wanted))
        short = [_shortfall(name, one) for name, one in zip(names, found) if one.threshold is None]
        heading = f"The training pictures cannot support a {measure} of {wanted:g} for"
        if len(short) == len(names) or (short and measure == "recall"):
            raise InputError(
                listing(f"{heading} these classes. Ask for less, or label more:", short)
            )
        self.notes = (
            [listing(f"{heading} these classes, so they are never given:", short)] if short else []
        )
        self.thresholds = np.array([np.inf if t is None else t for t, _ in found])


def _one_of_each_group(rows: NDArray[np.intp], groups: NDArray[np.intp]) -> NDArray[np.intp]:
    """Copies of a picture, or pictures of one patient, are not separate pieces of evidence."""
    rows = np.random.default_rng(0).permutation(rows)
    return rows[np.unique(groups[rows], return_index=True)[1]]


def _shortfall(name: str, promise: promises.Promise) -> str:
    if promise.more is None:
        return f"{name}: the model is not that precise, even on its surest half"
    return f"{name}: about {promise.more:,} more labelled pictures of it would do"
