"""From what any reader found to a data set: classes, groups, copies and splits."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from vocat.data.account import counted
from vocat.data.copies import find_copies
from vocat.data.dataset import SPLITS, Box, Dataset, Origin, Split, folded
from vocat.data.grouping import choose_groups
from vocat.data.readers.options import NONE, Options
from vocat.data.readers.records import Reading, Record
from vocat.data.splits import complete
from vocat.runtime.errors import InputError, listing

MAX_CLASSES = 1000


def assemble(name: str, reading: Reading, options: Options, seed: int) -> Dataset:
    """A data set that keeps the records' own splits, and draws those that are missing."""
    if options.split_column == NONE:
        for record in reading.records:
            record.split = None
    _settle_splits(reading)
    records = reading.records
    if not records:
        raise InputError("\n".join([f"{name} holds no labelled images.", *reading.notes]))
    classes = _class_names([*reading.classes, *(c for r in records for c in r.present + r.unsure)])
    if not classes:
        raise InputError(f"No image of {name} has a label.")
    grouped_by, bundles = choose_groups(reading, options.group_column)
    copies = find_copies([record.path for record in records])
    whole = _gather(records, classes, _connect(len(records), [*copies, *bundles]))
    parts = np.array([record.split or "" for record in records], "U5")
    given = [split for split in SPLITS if split in parts]
    declared = _connect(len(records), bundles)
    how = [complete(parts, whole.labels, declared, whole.groups, seed)]
    if given not in ([], ["train"]):
        how.insert(0, f"{', '.join(given)} as in {' and '.join(reading.splits_from)}")
    train, val, test = (whole.take(parts == split) for split in SPLITS)
    return Dataset(
        name, classes, train, val, test,
        official_voc=reading.official_voc,
        val_was_given="val" in given,
        notes=tuple(dict.fromkeys(reading.notes)),
        origin=Origin(
            reading.layout,
            "; ".join(filter(None, how)),
            grouped_by,
            tuple(tuple(whole.ids[row] for row in rows) for rows in copies),
        ),
    )  # fmt: skip


def _settle_splits(reading: Reading) -> None:
    """Images that are in no split are for training, unless the data says which those are."""
    given = {record.split for record in reading.records}
    outside = [record for record in reading.records if not record.split]
    if given == {None} or not outside:
        return
    if "train" in given and len(given) > 2:
        heading = (
            f"There are splits in {' and '.join(reading.splits_from)}, but these images are in "
            'none. Put them in one, or have all the splits drawn with split_column="none":'
        )
        raise InputError(listing(heading, (record.id for record in outside)))
    for record in outside:
        record.split = "train"
    if "train" not in given:
        reading.notes.append(f"Train is the {counted(len(outside), 'image')} in no other split.")


def _class_names(spellings: Iterable[str]) -> list[str]:
    """One name for each class: its commonest spelling, and on a tie the one in lower case."""
    counts = Counter[str]()
    for spelling, count in Counter(spellings).items():
        counts[" ".join(unicodedata.normalize("NFC", spelling).split())] += count
    chosen = {folded(name): name for name in sorted(counts, key=lambda name: (counts[name], name))}
    if len(chosen) > MAX_CLASSES:
        examples = ", ".join(map(repr, list(chosen.values())[:3]))
        raise InputError(
            f"Found {len(chosen):,} classes, such as {examples}; the limit is {MAX_CLASSES:,}."
        )
    return sorted(chosen.values(), key=lambda name: (len(name) * name.isdecimal(), folded(name)))


def _gather(records: Sequence[Record], classes: list[str], groups: NDArray[np.int64]) -> Split:
    columns = {folded(name): column for column, name in enumerate(classes)}
    labels, unsure = np.zeros((2, len(records), len(classes)), bool)
    for row, record in enumerate(records):
        for name in record.present:
            labels[row, columns[folded(name)]] = True
        for name in record.unsure:
            unsure[row, columns[folded(name)]] = True
    ignore = unsure & ~labels

    def boxes_of(record: Record) -> list[Box]:
        """An object whose edges are missing still gives its label."""
        whole = (box for box in record.boxes if math.isfinite(sum(box[1:])))
        return [box._replace(name=classes[columns[folded(box.name)]]) for box in whole]

    return Split(
        ids=[record.id for record in records],
        paths=[record.path for record in records if record.path],
        labels=labels,
        ignore=ignore,
        groups=groups,
        boxes=[boxes_of(record) for record in records],
        counts=None if records[0].counts is None else np.array([r.counts for r in records]),
        single_label=bool((labels.sum(axis=1) == 1).all() and not ignore.any()),
    )


def _connect(n_images: int, bundles: list[list[int]]) -> NDArray[np.int64]:
    links = np.array([(rows[0], row) for rows in bundles for row in rows], int).reshape(-1, 2)
    graph = coo_array((np.ones(len(links)), tuple(links.T)), shape=(n_images, n_images))
    return connected_components(graph, directed=False)[1].astype(np.int64)
