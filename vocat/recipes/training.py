"""Training a recipe on a data set, and scoring it on photographs that it has not seen."""

import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vocat.data.copies import picture_hashes, seen_before
from vocat.data.dataset import SPLITS, Dataset, Split, folded, require_trainable
from vocat.data.images import image_size, read_image
from vocat.evaluation.curves import Floats
from vocat.evaluation.places import judge
from vocat.evaluation.thresholds import class_thresholds
from vocat.models.base import emit
from vocat.recipes.evidence import class_names, evidence_tiles, names_patches
from vocat.recipes.feature_cache import vectors_of
from vocat.runtime.errors import InputError, listing
from vocat.runtime.parallel import chunks, parallel_map

# Leaving out each part of a photograph in turn takes far longer than labelling it.
_MOST_SLOW_MAPS = 200


class Places(NamedTuple):
    """What ``judge`` says of the model's maps, and of the centre guess, for a split's rows."""

    rows: NDArray[np.intp]
    model: Floats
    centre: Floats


@dataclass(frozen=True)
class Trial:
    """A model's probabilities for a split, whose columns follow the model's classes."""

    source: str
    classes: list[str]
    split: Split
    scores: Floats
    thresholds: Floats | None  # None where each image gets its one likeliest class.
    notes: list[str]
    photographs: list[Path]  # All that were read, in training too.
    places: Places | None = None
    checked: tuple[Split, Floats] | None = None  # After training: every held-out score.


def problems_with(paths: list[Path]) -> list[str | None]:
    """For each photograph, why it cannot be read."""

    def problem(path: Path) -> str | None:
        try:
            read_image(path, 32)
        except InputError as error:
            return str(error)
        return None

    return parallel_map(problem, paths, progress="Checking")


def readable_only(data: Dataset, *, skip: bool, splits: Collection[str] = SPLITS) -> Dataset:
    """Check every photograph before the long work starts. With ``skip``, leave bad ones out."""
    data.require_photographs("Recipes")

    found = {
        name: problems_with(split.paths) for name, split in data.splits.items() if name in splits
    }
    problems = [text for texts in found.values() for text in texts if text]
    if problems and not skip:
        raise InputError(
            listing(
                "These photographs cannot be read. Mend them, or pass --skip-unreadable:", problems
            )
        )
    kept: dict[str, Any] = {
        name: data.splits[name].take([not text for text in texts]) for name, texts in found.items()
    }
    for text in problems:
        warnings.warn(f"Skipped {text}", stacklevel=2)
    return replace(data, **kept)


@contextmanager
def warnings_as_notes() -> Iterator[list[str]]:
    """Yields a list that holds the block's warnings, once each, when it ends."""
    notes: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield notes
    notes += dict.fromkeys(str(warning.message) for warning in caught)


def train(
    model: Any,
    data: Dataset,
    *,
    use_all: bool = False,
    on_fitted: Callable[[], None] = lambda: None,
) -> Trial:
    """Fit a recipe in place, and return its held-out scores.

    A validation split that the user gave is kept out of the fit, and helps to pick the thresholds.
    ``on_fitted`` runs before the scoring, so that an interruption there cannot cost the model.
    """
    data.require_photographs("Recipes")
    fitted = (
        data.everything if use_all else data.train if data.val_was_given else data.train + data.val
    )
    require_trainable(fitted, data.classes)
    classifier = model[-1].set_params(class_names=data.classes)
    model.fit(fitted.paths, fitted.target, groups=fitted.groups)
    classifier.training_digests_ = picture_hashes(fitted.paths)
    judged = ~np.isnan(classifier.held_out_).any(axis=1)
    held, scores = fitted.take(judged), classifier.held_out_[judged]
    if data.val_was_given and not use_all and len(data.val) and classifier.multilabel_:
        both = np.vstack([scores, model[1:].predict_proba(vectors_of(model[0], data.val.paths))])
        classifier.threshold_ = class_thresholds((held + data.val).indicator, both)
    on_fitted()
    sizes = dict(zip(data.classes, fitted.labels.sum(axis=0)))
    notes = [
        f"Very few training images: {name} has {size}." for name, size in sizes.items() if size < 5
    ]
    if use_all or not data.test.labels.any():
        source = "training images, each scored by a classifier that was fitted without it"
        trial = Trial(source, data.classes, held, scores, thresholds_of(model), notes, fitted.paths)
        return replace(trial, checked=(held, scores))
    trial = evaluate(model, data, locate=names_patches(model))
    checked = held + trial.split, np.vstack([scores, trial.scores])
    return replace(
        trial, notes=trial.notes + notes, photographs=data.everything.paths, checked=checked
    )


def evaluate(model: Any, data: Dataset, *, use_all: bool = False, locate: bool = True) -> Trial:
    """Score the test split, or every image, leaving out any that the model was trained on.

    With ``locate``, the model's maps are scored too, against any boxes that the data has.
    """
    data.require_photographs("Recipes")
    classes, split = class_names(model), data.everything if use_all else data.test
    columns = {folded(name): column for column, name in enumerate(classes)}
    if unknown := [name for name in data.classes if folded(name) not in columns]:
        raise InputError(
            f"The model does not know {', '.join(unknown)}. Its classes are {', '.join(classes)}."
        )
    labels, ignore = np.zeros((2, len(split), len(classes)), bool)
    own = [columns[folded(name)] for name in data.classes]
    labels[:, own], ignore[:, own] = split.labels, split.ignore
    seen = _trained_on(model, split, data)
    notes = []
    if seen.any():
        names = ", ".join(split.take(seen).ids[:20]) + ", ..." * int(seen.sum() > 20)
        notes.append(
            f"{seen.sum()} images were left out, because the model was trained on them "
            f"or on others of their group: {names}"
        )
    split = replace(split, labels=labels, ignore=ignore).take(~seen)
    if not split.labels.any():
        raise InputError(
            f"{data.name} has no labelled test image that the model was not trained on."
        )
    scores, places = _scores_and_places(model, split, locate)
    source = "images" if use_all else "test images"
    return Trial(source, classes, split, scores, thresholds_of(model), notes, split.paths, places)


def _scores_and_places(model: Any, split: Split, locate: bool) -> tuple[Floats, Places | None]:
    """Both come from one encoding of each photograph."""
    boxed = np.flatnonzero([locate and not all(b.difficult for b in own) for own in split.boxes])
    if not names_patches(model):
        boxed = np.sort(np.random.default_rng(0).permutation(boxed)[:_MOST_SLOW_MAPS])
    classes, scores, hits = class_names(model), [], []

    def judged(pair: tuple[int, Any]) -> list[Floats]:
        row, vector = pair
        tiles, size = evidence_tiles(model, split.paths[row], vector), image_size(split.paths[row])
        return [judge(maps, split.boxes[row], classes, size) for maps in (tiles, None)]

    for batch in chunks(len(split), 512):
        vectors = vectors_of(model[0], split.paths[batch])
        scores.append(model[1:].predict_proba(vectors))
        pairs = [pair for pair in enumerate(vectors, batch.start) if pair[0] in boxed]
        hits += parallel_map(judged, pairs, model[0].n_jobs, progress="Locating")
    return np.vstack(scores), Places(boxed, *np.swapaxes(hits, 0, 1)) if hits else None


def _trained_on(model: Any, split: Split, data: Dataset) -> NDArray[np.bool_]:
    """Which of the split's images the model has met, themselves or through one of their group."""
    if not hasattr(model[-1], "training_digests_"):
        return np.zeros(len(split), bool)
    related = data.everything.take(np.isin(data.everything.groups, split.groups))
    seen = seen_before(related.paths, model[-1].training_digests_)
    return np.isin(split.groups, related.groups[seen])


def label_margins(indicator: Floats, scores: Floats, *, single_label: bool) -> Floats:
    """How far held-out probabilities agree with each picture's labels. Wrong ones come lowest."""
    if single_label:
        given = indicator == 1
        return (scores * given).sum(axis=1) - np.where(given, 0, scores).max(axis=1)
    return np.nan_to_num((2 * indicator - 1) * (2 * scores - 1), nan=1).min(axis=1)


def chosen_labels(scores: Floats, thresholds: Floats | None) -> NDArray[np.bool_]:
    return emit(scores, threshold=thresholds, top=1 if thresholds is None else None)


def thresholds_of(model: Any) -> Floats | None:
    last = model[-1]
    return np.broadcast_to(last.threshold_, len(last.classes_)) if last.multilabel_ else None
