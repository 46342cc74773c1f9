"""A data set: classes, three splits, and where they came from."""

import unicodedata
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vocat.data.account import account_html, account_lines
from vocat.runtime.errors import InputError

SPLITS = ("train", "val", "test")


class Box(NamedTuple):
    """An object, in the upright photograph's pixels, counted from 0."""

    name: str
    left: float
    top: float
    right: float
    bottom: float
    difficult: bool = False


@dataclass(frozen=True)
class Origin:
    """How a data set was read, in words, and the ids of each set of copies in it."""

    labels: str = ""
    splits: str = ""
    groups: str = ""
    copies: tuple[tuple[str, ...], ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Split:
    """Images and their labels.

    ``labels`` and ``ignore`` are (images, classes) booleans; ``ignore`` marks a class whose only
    instances are difficult. Images that share a value of ``groups`` must stay together. A set of
    ready-made features has ``counts`` and no ``paths``.
    """

    ids: list[str]
    paths: list[Path]
    labels: NDArray[np.bool_]
    ignore: NDArray[np.bool_]
    groups: NDArray[np.int64]
    boxes: list[list[Box]]
    counts: NDArray[np.float64] | None
    single_label: bool

    @property
    def target(self) -> NDArray[Any]:
        """For ``fit``: each image's class number if all have one label, otherwise ``indicator``."""
        return self.labels.argmax(axis=1) if self.single_label else self.indicator

    @property
    def indicator(self) -> NDArray[np.float64]:
        """1 for present, 0 for absent and NaN for unknown."""
        return np.where(self.ignore, np.nan, self.labels)

    def take(self, rows: ArrayLike) -> Split:
        """The images at these positions, or under this mask."""
        chosen = np.arange(len(self))[np.asarray(rows)] if np.size(rows) else np.empty(0, int)
        values = {name: value for name, value in vars(self).items() if name != "single_label"}
        picked: dict[str, Any] = {
            name: [value[row] for row in chosen] if isinstance(value, list) else value[chosen]
            for name, value in values.items()
            if value is not None and len(value)
        }
        return replace(self, **picked)

    def __add__(self, other: Split) -> Split:
        joined: dict[str, Any] = {
            name: value + getattr(other, name)
            if isinstance(value, list)
            else np.concatenate([value, getattr(other, name)])
            for name, value in vars(self).items()
            if isinstance(value, list | np.ndarray)
        }
        return replace(self, **joined)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<Split of {len(self):,} images>"


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Classes and splits. ``notes`` holds what a user should know, such as files left out.

    A note's first line says what happened. Any others list the files or rows that it concerns.
    """

    name: str
    classes: list[str]
    train: Split
    val: Split
    test: Split
    synthetic: bool = False
    official_voc: bool = False
    val_was_given: bool = False  # By the source, and not drawn by vocat from training images.
    notes: tuple[str, ...] = ()
    origin: Origin = field(default_factory=Origin)

    @property
    def splits(self) -> dict[str, Split]:
        return {name: getattr(self, name) for name in SPLITS}

    @property
    def everything(self) -> Split:
        return self.train + self.val + self.test

    @property
    def has_photographs(self) -> bool:
        return self.train.counts is None

    @property
    def title(self) -> str:
        return f"{self.name} (synthetic)" if self.synthetic else self.name

    def account(self, full: bool = False) -> str:
        """A few lines on what was read. ``full`` names every class, copy and file left out."""
        return "\n".join(account_lines(self, full))

    def require_photographs(self, who: str) -> None:
        if not self.has_photographs:
            raise InputError(
                f"{who} need photographs, but {self.name} holds ready-made features. "
                "`vocat run` takes those through chapters 3 to 5."
            )

    def require_examples(self) -> None:
        """Refuse data that a classifier could not be trained and tested on."""
        require_trainable(self.train, self.classes)
        for name, split in self.splits.items():
            if not split.labels.any():
                raise InputError(
                    f"The {name} split has no labelled image. Add images, or groups of them."
                )

    def __repr__(self) -> str:
        sizes = ", ".join(f"{len(split):,} {name}" for name, split in self.splits.items())
        return f"<Dataset {self.title}: {len(self.classes)} classes; {sizes}>"

    def _repr_html_(self) -> str:
        return account_html(self)


def require_trainable(split: Split, classes: list[str]) -> None:
    if missing := [name for name, seen in zip(classes, split.labels.sum(axis=0)) if not seen]:
        raise InputError(f"These classes have no training image: {', '.join(missing)}.")
    if len(classes) < 2 and split.labels.all():
        raise InputError(f"Every image shows {classes[0]}; add images of something else.")


def folded(name: str) -> str:
    """The form in which two spellings of one name are equal."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
