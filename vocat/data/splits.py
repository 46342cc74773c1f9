"""Seeded, stratified draws that never separate a group or two copies of one file."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from vocat.data.copies import find_copies
from vocat.data.dataset import SPLITS, Dataset, Record, class_names, folded, gather
from vocat.runtime.errors import InputError, listing

THESIS_VALIDATION_SIZE = 350


def deal(
    labels: NDArray[np.bool_],
    shares: ArrayLike,
    groups: ArrayLike | None = None,
    seed: int = 0,
    *,
    cover: bool = True,
) -> NDArray[np.int64]:
    """Give each image the number of a part, with sizes in proportion to ``shares``.

    A group is dealt with the others that share its rarest label, to the part that is furthest
    behind. With ``cover``, part 0 gets the first group of each label, so it sees every class.
    """
    n_images = len(labels)
    members = np.unique(np.arange(n_images) if groups is None else groups, return_inverse=True)[1]
    sizes = np.bincount(members)
    group_labels = np.zeros((len(sizes), labels.shape[1] + 1), bool)
    np.logical_or.at(group_labels, members, np.column_stack([labels, np.ones(n_images, bool)]))
    rarest = np.where(group_labels, group_labels.sum(axis=0), np.inf).argmin(axis=1)
    order = np.lexsort((np.random.default_rng(seed).permutation(len(sizes)), rarest))
    fractions = np.asarray(shares) / np.asarray(shares).sum()
    owed, parts = np.zeros(len(fractions)), np.empty(len(sizes), np.int64)
    room, previous = fractions * n_images, -1
    for group in order:
        owed += fractions * sizes[group]
        part = (
            0
            if cover and rarest[group] != previous
            else np.where(room > 0.5, owed, owed - n_images).argmax()
        )
        parts[group], previous = part, rarest[group]
        owed[part] -= sizes[group]
        room[part] -= sizes[group]
    return parts[members]


def folds(
    labels: NDArray[np.bool_], n_folds: int = 5, groups: ArrayLike | None = None, seed: int = 0
) -> list[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """(fitted, held-out) positions for cross-validation, without folds that would be empty."""
    parts = deal(labels, np.ones(n_folds), groups, seed)
    pairs = [(np.flatnonzero(parts != k), np.flatnonzero(parts == k)) for k in range(n_folds)]
    return [(fitted, held) for fitted, held in pairs if len(fitted) and len(held)]


def assemble(
    name: str,
    records: Sequence[Record],
    seed: int,
    classes: Sequence[str] = (),
    notes: Sequence[str] = (),
) -> Dataset:
    """A data set that keeps the records' own splits, and draws those that are missing."""
    if not records:
        raise InputError(f"{name} holds no labelled images.")
    names = class_names([*classes, *(c for r in records for c in (*r.present, *r.unsure))])
    if not names:
        raise InputError(f"No image of {name} has a label.")
    copies = find_copies([record.path for record in records])
    named_groups = defaultdict(list)
    for row, record in enumerate(records):
        if record.group:
            named_groups[folded(record.group)].append(row)
    if torn := [g for g, rows in named_groups.items() if len({records[r].split for r in rows}) > 1]:
        raise InputError(listing("These groups have images in more than one split:", torn))
    groups = _connect(len(records), [*copies, *named_groups.values()])
    whole = gather(records, names, groups)
    parts = np.array([record.split or "" for record in records], "U5")
    _complete(parts, whole.labels, groups, seed)
    notes = list(notes)
    for rows in copies:
        files = ", ".join(f"{whole.ids[row]} ({parts[row]})" for row in rows)
        if len(set(parts[rows])) > 1:
            notes.append(f"The same picture is in several splits, which flatters scores: {files}.")
        elif len(np.unique(whole.labels[rows], axis=0)) > 1:
            notes.append(f"The same picture has different labels: {files}.")
    train, val, test = (whole.take(parts == split) for split in SPLITS)
    given = any(record.split == "val" for record in records)
    return Dataset(name, names, train, val, test, val_was_given=given, notes=tuple(notes))


def _complete(
    parts: NDArray[np.str_], labels: NDArray[np.bool_], groups: NDArray[np.int64], seed: int
) -> None:
    def divide(source: str, shares: dict[str, float]) -> None:
        rows = parts == source
        if rows.any():
            drawn = deal(
                labels[rows], list(shares.values()), groups[rows], seed, cover="train" in shares
            )
            parts[rows] = np.array(list(shares))[drawn]

    given = set(parts)
    if given in ({""}, {"train"}):
        divide(given.pop(), {"train": 0.6, "val": 0.15, "test": 0.25})
    elif "test" not in given:
        size = int((parts == "val").sum())
        kept = min(THESIS_VALIDATION_SIZE, size // 3)
        divide("val", {"test": size - kept, "val": kept})
    elif "val" not in given:
        divide("train", {"train": 0.8, "val": 0.2})


def _connect(n_images: int, bundles: list[list[int]]) -> NDArray[np.int64]:
    links = np.array([(rows[0], row) for rows in bundles for row in rows], int).reshape(-1, 2)
    graph = coo_array((np.ones(len(links)), tuple(links.T)), shape=(n_images, n_images))
    return connected_components(graph, directed=False)[1].astype(np.int64)
