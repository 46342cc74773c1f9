"""Learning to name patches from labels on whole pictures.

A linear model of a picture's mean token is the mean of that model over its patches, so it also
gives each patch a rough score. Patches near a present class's peak become examples of the class,
and those far below every peak examples of the background. A softmax on single patches learns from
these examples, and is much sharper than its teacher.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.linear_model import Ridge

from vocat.evaluation.curves import Floats, defined_mean
from vocat.models.gram import Rows
from vocat.models.linear.softmax import softmax_regression
from vocat.runtime.parallel import parallel_map

_RIDGE_PENALTY, _SOFTMAX_PENALTY = 0.3, 0.02
_TEMPERATURE = 0.1  # Of the cosines between tokens, when scores are smoothed.
# Shares of a class's peak. Looser ones let in sky and walls, whose tokens describe the object too.
_OBJECT_ABOVE, _BACKGROUND_BELOW = 0.7, 0.5
_OBJECT_PATCHES, _BACKGROUND_PATCHES = 16, 24  # From one picture, at most.
_MOST_PICTURES, _MOST_EXAMPLES = 4000, 250_000
_BEST_PATCHES = 3


class PatchNamer(NamedTuple):
    """A softmax over the classes and, in the last column, the background."""

    weights: Rows
    intercepts: Rows

    def probabilities(self, tokens: Rows) -> Floats:
        """(patches, classes): the probability that each patch shows each class."""
        return softmax((tokens @ self.weights + self.intercepts).astype(float), axis=1)[:, :-1]

    def picture_scores(self, tokens: Rows) -> Floats:
        """The mean log-odds of each class's best few patches."""
        best = np.sort(self.probabilities(tokens), axis=0)[-_BEST_PATCHES:].clip(1e-12, 1 - 1e-12)
        return np.log(best / (1 - best)).mean(axis=0)


def smoothed(tokens: Rows, values: NDArray[np.floating]) -> Rows:
    """Each patch's values, averaged twice over the patches that look like it."""
    likeness = np.exp((tokens @ tokens.T - 1) / np.float32(_TEMPERATURE))
    likeness /= likeness.sum(axis=1, keepdims=True)
    return likeness @ (likeness @ values.astype(np.float32))


def learn_namer(
    tokens_of: Callable[[int], Rows],
    means: Rows,
    indicator: Floats,
    rows: NDArray[np.intp],
    seed: int,
    n_jobs: int | None,
) -> PatchNamer:
    """Learn from the pictures in ``rows``, given a way to read their tokens, and the means."""
    labels, rng = indicator[rows], np.random.default_rng(seed)
    targets = np.where(np.isnan(labels), np.nan_to_num(defined_mean(labels.T)), labels)
    variance = max(float(means[rows].var(axis=0).sum()), 1e-9)
    teacher = Ridge(_RIDGE_PENALTY * variance).fit(means[rows].astype(float), targets)
    weights = teacher.coef_.reshape(labels.shape[1], -1).T.astype(np.float32)
    chosen = rows[_even_sample(labels == 1, rng)]

    def examples(row: int) -> tuple[Rows, NDArray[np.intp]]:
        tokens, own_rng = tokens_of(row), np.random.default_rng([seed, row])
        patches, names = _examples(
            smoothed(tokens, tokens @ weights + teacher.intercept_), indicator[row], own_rng
        )
        kept = own_rng.permutation(len(patches))[: _MOST_EXAMPLES // len(chosen)]
        return tokens[patches[kept]], names[kept]

    found = parallel_map(examples, list(chosen), n_jobs, progress="Naming patches")
    vectors, names = map(np.concatenate, zip(*found))
    if not len(names):
        return empty_namer(means.shape[1], labels.shape[1])
    return PatchNamer(
        *softmax_regression(vectors, names, labels.shape[1] + 1, _SOFTMAX_PENALTY, n_jobs)
    )


def empty_namer(length: int, n_classes: int) -> PatchNamer:
    return PatchNamer(
        np.zeros((length, n_classes + 1), np.float32), np.zeros(n_classes + 1, np.float32)
    )


def _examples(
    scores: Rows, labels: Floats, rng: np.random.Generator
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Some of a picture's patches, and their names. A class that may be present claims its own."""
    background = len(labels)
    shares = np.where(labels != 0, scores / scores.max(axis=0).clip(1e-6), -np.inf)
    names, share = shares.argmax(axis=1), shares.max(axis=1)
    names[(share < _OBJECT_ABOVE) | (labels[names] != 1)] = -1
    names[share < _BACKGROUND_BELOW] = background
    order = rng.permutation(len(names))
    patches = [
        order[names[order] == name][:_OBJECT_PATCHES] for name in np.flatnonzero(labels == 1)
    ]
    chosen = np.concatenate([*patches, order[names[order] == background][:_BACKGROUND_PATCHES]])
    return chosen, names[chosen]


def _even_sample(present: NDArray[np.bool_], rng: np.random.Generator) -> NDArray[np.intp]:
    """At most ``_MOST_PICTURES``, taken from the classes in turn, so that rare ones lose none."""
    order = rng.permutation(len(present))
    members = np.column_stack([present, ~present.any(axis=1)])[order]
    turns = np.where(members, members.cumsum(axis=0, dtype=np.int32), len(present)).min(axis=1)
    return np.sort(order[np.argsort(turns, kind="stable")[:_MOST_PICTURES]])
