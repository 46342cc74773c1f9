"""Seeded, stratified draws that never separate a group or two copies of one file."""

from collections import defaultdict

import numpy as np
from numpy.typing import ArrayLike, NDArray

THESIS_VALIDATION_SIZE = 350
_FEW_MOVED = 0.05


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


def deal_steadily(
    labels: NDArray[np.bool_],
    shares: ArrayLike,
    declared: NDArray[np.int64],
    groups: NDArray[np.int64],
    seed: int,
    *,
    cover: bool,
) -> NDArray[np.int64]:
    """``deal``, where ``groups`` are the ``declared`` ones joined by their near-copies.

    Processors round differently, and so can disagree about a doubtful pair. One more group would
    change a whole deal. So near-copies are dealt apart, and each then joins the first of its group,
    in exchange for a lone picture with the same labels. Only if many would move, or a part would
    lose a class, are the whole groups dealt.
    """
    apart = deal(labels, shares, declared, seed, cover=cover)
    _, firsts, members = np.unique(groups, return_index=True, return_inverse=True)
    parts = apart[firsts][members]
    moved = np.flatnonzero(parts != apart)
    lone = defaultdict(list)
    for row in np.flatnonzero(np.bincount(members)[members] == 1):
        lone[parts[row], labels[row].tobytes()].append(row)
    for row in moved:
        if spare := lone[parts[row], labels[row].tobytes()]:
            parts[spare.pop()] = apart[row]
    before, after = (np.eye(np.size(shares), dtype=bool)[own].T @ labels for own in (apart, parts))
    if len(moved) > _FEW_MOVED * len(labels) or (before & ~after).any():
        return deal(labels, shares, groups, seed, cover=cover)
    return parts


def complete(
    parts: NDArray[np.str_],
    labels: NDArray[np.bool_],
    declared: NDArray[np.int64],
    groups: NDArray[np.int64],
    seed: int,
) -> str:
    """Draw the splits that ``parts`` lacks, in place, and say which those were."""

    def divide(source: str, shares: dict[str, float]) -> None:
        rows = parts == source
        if rows.any():
            drawn = deal_steadily(
                labels[rows],
                list(shares.values()),
                declared[rows],
                groups[rows],
                seed,
                cover="train" in shares,
            )
            parts[rows] = np.array(list(shares))[drawn]

    given = set(parts)
    if given in ({""}, {"train"}):
        divide(given.pop(), {"train": 0.6, "val": 0.15, "test": 0.25})
        return f"all drawn with seed {seed}"
    if "test" not in given:
        size = int((parts == "val").sum())
        kept = min(THESIS_VALIDATION_SIZE, size // 3)
        divide("val", {"test": size - kept, "val": kept})
        return f"test drawn from val with seed {seed}"
    if "val" not in given and "train" in given:
        divide("train", {"train": 0.8, "val": 0.2})
        return f"val drawn from train with seed {seed}"
    return ""
