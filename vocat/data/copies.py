"""Finding the pictures that are copies or near-copies of each other."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet

from vocat.data.likeness import CROPS, TURNS, agreement, nearest, outline, thumbnails, turned
from vocat.data.picture_hashes import picture_hashes, seen_before
from vocat.runtime.cache import digest, remember

__all__ = ["find_copies", "picture_hashes", "seen_before"]

# The least ``agreement`` over two thirds of the picture, and over nearly all of it.
LIKELY, SURE, THROUGHOUT = (0.4, -1.0), (0.85, -1.0), (0.85, 0.6)
# Cosines between outlines: worth comparing, and so close that the pictures look alike.
CANDIDATE, LOOK_ALIKE = 0.6, 0.85
MISSES = 3  # A picture's search ends when this many of its candidates have failed.
LONG_BURST = 32


def find_copies(paths: Sequence[Path | None]) -> list[list[int]]:
    """The positions of each set of near-copies. A file that cannot be read is in none.

    A copy may be saved again, resized, cropped a little, flipped, turned or dimmed, or be the next
    frame of a burst.
    """
    files = {
        row: path
        for row, path in enumerate(paths)
        if path and os.path.isfile(path) and os.access(path, os.R_OK)
    }
    if len(files) < 2:
        return []
    rows, found = list(files), list(files.values())
    sets = remember(digest([_sets_of_copies, found]), lambda: _sets_of_copies(found))
    return [[rows[member] for member in members] for members in sets]


def _sets_of_copies(paths: Sequence[Path]) -> list[list[int]]:
    squares, hashes = thumbnails(paths)
    identical = defaultdict(list)
    for row in np.flatnonzero(hashes).tolist():
        identical[hashes[row]].append(row)
    distinct = list(identical.values())
    squares = squares[[rows[0] for rows in distinct]]
    groups = _groups(squares) if distinct else []
    sets = (sorted(row for member in group for row in distinct[member]) for group in groups)
    return sorted(rows for rows in sets if len(rows) > 1)


def _groups(squares: NDArray[np.uint8]) -> list[set[int]]:
    """Join pictures leniently, then again more strictly where likeness proves little.

    That is so in a group with look-alikes outside it, as among X-rays, and in one that holds most
    of the pictures, as when a fixed camera gives them all one background.
    """
    pairs, largest = _candidates(squares), max(LONG_BURST, len(squares) // 2)

    @cache
    def measure(first: int, second: int, crop: int, turn: int) -> tuple[float, float]:
        return agreement(turned(squares[first], 0), turned(squares[second], turn), CROPS[crop])

    def join(rows: Iterable[int], least: tuple[float, float], limit: int) -> list[set[int]]:
        return _join(list(rows), pairs, lambda *pair: min(np.subtract(measure(*pair), least)) > 0, limit)

    likely = join(range(len(squares)), LIKELY, len(squares))
    numbers = np.empty(len(squares), int)
    for number, group in enumerate(likely):
        numbers[list(group)] = number
    ends = numbers[pairs.rows[pairs.cosine > LOOK_ALIKE]]
    crowded = set(ends[ends[:, 0] != ends[:, 1]].ravel().tolist())
    groups, doubted = [], set[int]()
    for number, group in enumerate(likely):
        if number in crowded or len(group) > largest:
            doubted |= group
        else:
            groups.append(group)
    sure = join(doubted, SURE, len(squares))
    giant = [row for group in sure if len(group) > largest for row in group]
    groups += [group for group in sure if len(group) <= largest]
    return groups + join(giant, THROUGHOUT, LONG_BURST)


def _candidates(squares: NDArray[np.uint8]) -> Any:
    """Pairs with like outlines, the likest first: one's crop resembles the other's turn."""
    known = np.array([outline(turned(square, turn)) for square in squares for turn in range(TURNS)])
    queries = np.array([outline(square, crop) for square in squares for crop in CROPS])
    found, cosines = nearest(known, queries, LONG_BURST)
    query, rank = np.nonzero(cosines > CANDIDATE)
    order = np.argsort(-cosines[query, rank], kind="stable")
    query, rank = query[order], rank[order]
    (first, crop), (second, turn) = divmod(query, len(CROPS)), divmod(found[query, rank], TURNS)
    pair = np.minimum(first, second) * len(squares) + np.maximum(first, second)
    best = np.sort(np.unique(pair, return_index=True)[1])
    kinds = [("rows", "i4", 2), ("crop", "i1"), ("turn", "i1"), ("cosine", "f4")]
    columns = [np.column_stack([first, second]), crop, turn, cosines[query, rank]]
    return np.rec.fromarrays([column[best] for column in columns], dtype=kinds)


def _join(rows: list[int], pairs: Any, passes: Callable[..., bool], limit: int) -> list[set[int]]:
    """Link these rows by the pairs that pass, into groups of at most ``limit``."""
    groups, misses = DisjointSet(rows), Counter[int]()
    pairs = pairs[np.isin(pairs.rows, rows).all(axis=1)]
    for first, second, crop, turn in zip(*pairs.rows.T.tolist(), pairs.crop, pairs.turn):
        if min(misses[first], misses[second]) >= MISSES or groups.connected(first, second):
            continue
        if groups.subset_size(first) + groups.subset_size(second) > limit:
            continue
        if passes(first, second, crop, turn):
            groups.merge(first, second)
        else:
            misses.update((first, second))
    return groups.subsets()
