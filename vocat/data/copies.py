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

from vocat.data import likeness
from vocat.data.likeness import MIDDLE, TURNS, WHOLE, OutlineIndex, outline, turned
from vocat.data.picture_hashes import picture_hashes, seen_before
from vocat.runtime.cache import remember
from vocat.runtime.keys import digest

__all__ = ["find_copies", "picture_hashes", "seen_before"]

# The least ``agreement`` over two thirds of the picture, and over nearly all of it.
LIKELY, SURE, THROUGHOUT = (0.4, -1.0), (0.85, -1.0), (0.85, 0.6)
# Cosines between outlines: worth comparing, and so close that the pictures look alike.
CANDIDATE, LOOK_ALIKE = 0.6, 0.88
MISSES = 2  # A picture's search ends when this many of its candidates have failed.
LONG_BURST = 32
# A picture's crops are sought among the others' views, so that a shifted copy is found too.
CROPS = [WHOLE, (4, 4, 56), *((left, top, 48) for left in (1, 8, 15) for top in (1, 8, 15))]
VIEWS = [(turn, window) for turn in range(TURNS) for window in (WHOLE, MIDDLE)]
_PAIR = np.dtype([("rows", "i4", 2), ("crop", "i1"), ("view", "i1"), ("cosine", "f4")])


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
    squares, hashes = likeness.thumbnails(paths)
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
    def measure(first: int, second: int, crop: int, view: int) -> tuple[float, float]:
        turn, window = VIEWS[view]
        one, other = turned(squares[first], 0), turned(squares[second], turn)
        return likeness.agreement(one, other, (CROPS[crop], window))

    def join(rows: Iterable[int], least: tuple[float, float], limit: int) -> list[set[int]]:
        def passes(*pair: int) -> bool:
            return bool(np.greater(measure(*pair), least).all())

        return _join(list(rows), pairs, passes, limit)

    likely = join(range(len(squares)), LIKELY, len(squares))
    numbers = np.empty(len(squares), int)
    for number, group in enumerate(likely):
        numbers[list(group)] = number
    ends = numbers[pairs["rows"][pairs["cosine"] > LOOK_ALIKE]]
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
    return groups + join(giant, THROUGHOUT, largest)


def _candidates(squares: NDArray[np.uint8]) -> NDArray[Any]:
    """Pairs with like outlines, the likest first: a crop of one resembles a view of the other."""
    views = (outline(turned(square, turn), window) for square in squares for turn, window in VIEWS)
    index = OutlineIndex(np.fromiter(views, (np.float32, 64), len(squares) * len(VIEWS)))
    found = []
    for row, square in enumerate(squares):
        crop, match, cosine = index.nearest([outline(square, crop) for crop in CROPS], LONG_BURST)
        other, view = divmod(match, len(VIEWS))
        pairs = np.empty(len(match), _PAIR)
        pairs["rows"][:, 0], pairs["rows"][:, 1] = row, other
        pairs["crop"], pairs["view"], pairs["cosine"] = crop, view, cosine
        found.append(_once_each(pairs[(cosine > CANDIDATE) & (other != row)])[:LONG_BURST].copy())
    return _once_each(np.concatenate(found))


def _once_each(pairs: NDArray[Any]) -> NDArray[Any]:
    """The best entry for each two pictures, in order of likeness."""
    pairs = pairs[np.argsort(-pairs["cosine"], kind="stable")]
    unordered = np.sort(pairs["rows"], axis=1).view(np.int64)
    return pairs[np.sort(np.unique(unordered, return_index=True)[1])]


def _join(rows: list[int], pairs: Any, passes: Callable[..., bool], limit: int) -> list[set[int]]:
    """Link these rows by the pairs that pass, into groups of at most ``limit``."""
    groups, misses = DisjointSet(rows), Counter[int]()
    pairs = pairs[np.isin(pairs["rows"], rows).all(axis=1)]
    for first, second, crop, view in zip(*pairs["rows"].T, pairs["crop"], pairs["view"]):
        if min(misses[first], misses[second]) >= MISSES or groups.connected(first, second):
            continue
        if groups.subset_size(first) + groups.subset_size(second) > limit:
            continue
        if passes(first, second, crop, view):
            groups.merge(first, second)
        else:
            misses.update((first, second))
    return groups.subsets()
