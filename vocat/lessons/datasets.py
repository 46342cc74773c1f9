"""Data sets as the two papers use them."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vocat.data.dataset import Dataset, Split
from vocat.data.loading import read_dataset
from vocat.data.readers.voc import with_thesis_classes
from vocat.runtime.errors import InputError

_SMALLEST_CLASS = 12
Rows = NDArray[np.intp]


def open_dataset(
    source: str, official_classes: bool = False, seed: int = 0, **reading: Any
) -> Dataset:
    """``load_dataset``, with the thesis's classes on official VOC unless asked not to."""
    data = read_dataset(str(source), seed, **reading)
    data = data if official_classes else with_thesis_classes(data)
    data.require_examples()
    return data


def open_scenes(
    source: str, seed: int = 0, max_images: int | None = None, **reading: Any
) -> Dataset:
    """The images that have exactly one label, in the classes that have enough of them.

    Past ``max_images``, the largest classes are thinned at random.
    """
    data = open_dataset(
        "demo-scenes" if str(source).lower() == "demo" else source, True, seed, **reading
    )
    data.require_photographs("The experiments on scenes")
    pool = data.everything
    alone = (pool.labels.sum(axis=1) == 1) & ~pool.ignore.any(axis=1)
    large = pool.labels[alone].sum(axis=0) >= _SMALLEST_CLASS
    if large.sum() < 2:
        raise InputError(
            f"This chapter needs two classes with {_SMALLEST_CLASS} single-label images each."
        )
    members = pool.labels[:, large] & alone[:, None]
    kept = _evened(members, max_images or len(pool), seed)
    losses = {
        "they do not have exactly one label, or their class is tiny": len(pool) - members.sum(),
        "the largest classes were thinned to fit max_images": members.sum() - kept.sum(),
    }
    notes = [f"{count:,} images were left out: {why}." for why, count in losses.items() if count]
    starts = np.cumsum([len(split) for split in data.splits.values()])[:-1]
    splits: dict[str, Any] = {
        name: replace(
            s, labels=s.labels[:, large], ignore=s.ignore[:, large], single_label=True
        ).take(own)
        for (name, s), own in zip(data.splits.items(), np.split(kept, starts))
    }
    return replace(
        data, classes=np.array(data.classes)[large].tolist(), notes=(*data.notes, *notes), **splits
    )


class Draw(NamedTuple):
    """One run's images. The tuning images are unseen by the codebook and the topics."""

    train: Rows
    tune: Rows
    test: Rows


def draw(pool: Split, size: int, run: int, seed: int = 0) -> Draw:
    """``size`` training images a class, up to 20 more for tuning, and the rest for testing."""
    classes, n_tune = pool.target, min(20, max(2, int(pool.labels.sum(axis=0).min()) // 8))
    wanted = np.array([[size], [n_tune]]).repeat(pool.labels.shape[1], axis=1)
    order, parts = np.argsort(pool.groups, kind="stable"), np.full(len(pool), 2)
    groups = np.split(order, np.flatnonzero(np.diff(pool.groups[order])) + 1)
    for number in np.random.default_rng([seed, size, run]).permutation(len(groups)):
        rows = groups[number]
        for part in np.flatnonzero(wanted[:, classes[rows]].any(axis=1))[:1]:
            for row in rows:  # A group's surplus goes unused, never to another part.
                parts[row] = part if wanted[part, classes[row]] else -1
                wanted[part, classes[row]] -= parts[row] == part
    if not all((parts == part).any() for part in range(3)):
        raise InputError(
            "There are too few groups of images to train, tune and test on different ones."
        )
    return Draw(*(np.flatnonzero(parts == part) for part in range(3)))


def _evened(members: NDArray[np.bool_], most: int, seed: int) -> NDArray[np.bool_]:
    """Which images stay, if every class is cut to the largest size that leaves ``most`` in all."""
    ranks, rng = np.full(len(members), np.inf), np.random.default_rng(seed)
    for column in members.T:
        ranks[column] = rng.permutation(column.sum())
    return ranks < max(_SMALLEST_CLASS, np.append(np.sort(ranks), np.inf)[min(most, len(ranks))])
