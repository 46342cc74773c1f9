"""What every reader returns: a row for each image, and how it was arrived at."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vocat.data.account import counted
from vocat.data.dataset import Box, folded
from vocat.runtime.errors import InputError, listing

_MOST_PROBLEMS = 100


@dataclass(slots=True)
class Record:
    """One image. ``unsure`` classes are neither present nor absent.

    ``tags`` holds what it may share with others, such as a patient, by the name of the column.
    """

    id: str
    path: Path | None
    present: list[str] = field(default_factory=list)
    unsure: list[str] = field(default_factory=list)
    split: str | None = None
    tags: dict[str, str] = field(default_factory=dict)
    boxes: list[Box] = field(default_factory=list)
    counts: NDArray[np.float64] | None = None


@dataclass
class Reading:
    """``seen`` holds the files that were read, and the photographs that a note accounts for."""

    layout: str
    records: list[Record] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)  # Those that count even with no image.
    notes: list[str] = field(default_factory=list)
    seen: set[Path] = field(default_factory=set)
    splits_from: list[str] = field(default_factory=list)
    official_voc: bool = False

    def leave_out(self, why: str, images: Collection[Record], hint: str = "") -> None:
        if images:
            heading = f"Left out {counted(len(images), 'image')} {why}{hint and f' ({hint})'}:"
            self.notes.append(listing(heading, (image.id for image in images)))
            self.seen.update(image.path for image in images if image.path)

    def note_split(self, where: str) -> None:
        if where not in self.splits_from:
            self.splits_from.append(where)

    def note_unused_classes(self, declared: Iterable[str]) -> None:
        used = {folded(name) for record in self.records for name in record.present}
        if unused := [name for name in dict.fromkeys(declared) if folded(name) not in used]:
            self.notes.append(listing("Left out the classes that no image has:", unused))


def refuse_all(heading: str, problems: list[str]) -> None:
    """One error that names the problems, if there are any."""
    if problems:
        more = len(problems[_MOST_PROBLEMS:])
        shown = problems[:_MOST_PROBLEMS] + ([f"and {more:,} more"] if more else [])
        raise InputError(listing(heading, shown))
