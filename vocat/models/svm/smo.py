"""Solvers for one two-class SVM, together with its cross-validation folds.

A study solves tens of thousands of small problems on rows of one Gram matrix. Through
scikit-learn, most of the time goes into copying those rows, so the solver is here instead. It is
libsvm's method, with libsvm's stopping rule, and the tests compare the two.

A fit takes 9 times as long with ``SVC``, and twice as long with plain searches and no cache of
rows. On landmarks, it takes 10 times as long with ``LinearSVC``.

Both solvers return a row for each fold and a last row for all the images: the coefficients, the
bias, and every member's decision value.
"""

import numpy as np
from numpy.typing import NDArray

from vocat.evaluation.curves import Floats
from vocat.models.gram import Rows
from vocat.runtime.kernels import inline, kernel
from vocat.runtime.seeds import uniform

Solution = tuple[Floats, Floats, Floats]
N_FOLDS = 5
TOLERANCE = 1e-3
_INDEX_BITS = (1 << 20) - 1
_BARRED = 1e100
_MAX_STEPS = 10_000_000


@inline
def _key(value: float, index: int) -> np.int64:
    """An integer that sorts as ``value`` does and carries its index, so that argmax vectorises."""
    bits = np.float64(value).view(np.int64)
    return ((bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)) & ~_INDEX_BITS) | index


@inline
def _fetch(
    gram: Rows, members: NDArray[np.intp], i: int, cache: Rows, slots: NDArray[np.intp]
) -> np.uint64:
    """The row of ``cache`` that holds member i's kernel values. The last slot counts the rows."""
    if slots[i] < 0:
        slots[i] = slots[len(members)]
        slots[len(members)] += 1
        slot, source = np.uint64(slots[i]), np.uint64(members[i])
        for t in range(len(members)):
            cache[slot, t] = gram[source, np.uint64(members[t])]
    return np.uint64(slots[i])


def solve_dual(
    gram: Rows,
    members: NDArray[np.intp],
    signs: Floats,
    folds: NDArray[np.int64],
    cost: float,
    cached_values: int = 50_000_000,
    *,
    start: Solution | None = None,
    patience: int = _MAX_STEPS,
) -> Solution | None:
    """SMO with second-order pair selection (Fan, Chen and Lin, 2005).

    A held-out member has its coefficient pinned at zero. Its gradient is still kept up to date,
    which gives its decision value for free. ``start`` may be the solution at a lower cost. The
    result is None if a fold needs more steps than ``patience``.
    """
    shape = N_FOLDS + 1, len(members)
    nothing = np.zeros(shape), np.zeros(N_FOLDS + 1), np.zeros(shape)
    coefficients, biases, decisions = (part.copy() for part in start or nothing)
    slacks = signs - decisions + biases[:, None]
    if not _smo(
        gram, members, signs, folds, cost, cached_values, patience, coefficients, slacks, biases
    ):
        return None
    return coefficients, biases, signs - slacks + biases[:, None]


@kernel
def _smo(
    gram: Rows,
    members: NDArray[np.intp],
    signs: Floats,
    folds: NDArray[np.int64],
    cost: float,
    cached_values: int,
    patience: int,
    coefficients: Floats,
    slacks: Floats,
    biases: Floats,
) -> bool:
    """Improve the last three in place, and say whether patience lasted."""
    n = len(members)
    cache = np.empty((min(n, max(4, cached_values // n)), n), np.float32)
    slots = np.full(n + 1, -1, np.intp)
    slots[n] = 0
    diagonal = np.empty(n, np.float32)
    low = np.empty(n)
    high = np.empty(n)
    rise_bar = np.empty(n)
    fall_bar = np.empty(n)
    for fold in range(N_FOLDS + 1):
        weights, slack, top = coefficients[fold], slacks[fold], _key(-_BARRED, 0)
        for t in range(n):
            bound = 0.0 if folds[t] == fold else cost * signs[t]
            low[t], high[t] = min(bound, 0.0), max(bound, 0.0)
            rise_bar[t] = _BARRED * (weights[t] >= high[t])
            fall_bar[t] = _BARRED * (weights[t] <= low[t])
            diagonal[t] = gram[members[t], members[t]]
            top = max(top, _key(slack[t] - rise_bar[t], t))
        highest = lowest = 0.0
        for n_steps in range(_MAX_STEPS):
            if n_steps == patience:
                return False
            if len(cache) < n and slots[n] + 2 > len(cache):  # Full: start again.
                for t in range(n):
                    slots[t] = -1
                slots[n] = 0
            i = top & _INDEX_BITS
            highest = slack[i] - rise_bar[i]
            first = _fetch(gram, members, i, cache, slots)
            own = diagonal[i]
            best, bottom = _key(-_BARRED, 0), _key(-2 * _BARRED, 0)
            for t in range(n):
                falling = slack[t] + fall_bar[t]
                gap = np.float32(max(highest - falling, 0.0))
                curvature = max(
                    own + diagonal[t] - np.float32(2) * cache[first, t], np.float32(1e-12)
                )
                best = max(best, _key(gap * gap / curvature, t))
                bottom = max(bottom, _key(-falling, t))
            lowest = slack[bottom & _INDEX_BITS] + fall_bar[bottom & _INDEX_BITS]
            if highest - lowest < TOLERANCE:
                break
            j = best & _INDEX_BITS
            second = _fetch(gram, members, j, cache, slots)
            room_i, room_j = high[i] - weights[i], weights[j] - low[j]
            bend = max(np.float64(own) + diagonal[j] - 2.0 * cache[first, j], 1e-12)
            step = min((highest - slack[j]) / bend, room_i, room_j)
            weights[i] = high[i] if step == room_i else weights[i] + step
            weights[j] = low[j] if step == room_j else weights[j] - step
            for t in (i, j):
                rise_bar[t] = _BARRED * (weights[t] >= high[t])
                fall_bar[t] = _BARRED * (weights[t] <= low[t])
            top = _key(-2 * _BARRED, 0)
            for t in range(n):
                slack[t] -= step * (np.float64(cache[first, t]) - cache[second, t])
                top = max(top, _key(slack[t] - rise_bar[t], t))
        free_sum, n_free = 0.0, 0
        for t in range(n):
            if low[t] < weights[t] < high[t]:
                free_sum, n_free = free_sum + slack[t], n_free + 1
        if highest < -_BARRED / 2 or lowest > _BARRED / 2:  # This fold saw only one class.
            biases[fold] = -1.0 if highest < -_BARRED / 2 else 1.0
        else:
            biases[fold] = free_sum / n_free if n_free else (highest + lowest) / 2
    return True


@inline
def _dot(features: Rows, row: int, weights: Rows) -> np.float32:
    total = np.float32(0)
    for d in range(len(weights)):
        total += features[row, d] * weights[d]
    return total


@kernel
def solve_linear(
    features: Rows, members: NDArray[np.intp], signs: Floats, folds: NDArray[np.int64], cost: float
) -> Solution:
    """Dual coordinate descent (Hsieh et al., 2008), whose time is linear in the images.

    The coefficients weigh features here, and the bias is one more feature, equal to one.
    """
    n, length = len(members), features.shape[1]
    coefficients, decisions = np.empty((N_FOLDS + 1, length)), np.empty((N_FOLDS + 1, n))
    biases, order, stream = np.empty(N_FOLDS + 1), np.arange(n), np.zeros(1, np.uint64)
    lengths, duals, weights, bias = np.empty(n), np.zeros(n), np.zeros(length, np.float32), 0.0
    for t in range(n):
        lengths[t] = 1 + _dot(features, members[t], features[members[t]])
    for fold in range(N_FOLDS + 1):  # Each starts from the one before.
        active = n
        for _ in range(300):
            worst, whole, position = 0.0, active == n, 0
            while position < active:
                pick = position + int(uniform(stream) * (active - position)) % (active - position)
                order[position], order[pick] = order[pick], order[position]
                t, held = order[position], folds[order[position]] == fold
                row = np.uint64(members[t])
                excess = 1.0 if held else signs[t] * (_dot(features, row, weights) + bias) - 1
                dual = 0.0 if held else min(max(duals[t] - excess / lengths[t], 0.0), cost)
                change = np.float32((dual - duals[t]) * signs[t])
                if change:
                    for d in range(length):
                        weights[d] += change * features[row, d]
                    duals[t], bias, worst = dual, bias + float(change), max(worst, abs(excess))
                if not change and abs(excess) > 0.2:  # Set aside until the next whole pass.
                    active -= 1
                    order[position], order[active] = order[active], order[position]
                else:
                    position += 1
            if worst < 0.1:
                if whole:
                    break
                active = n
        biases[fold] = bias
        for d in range(length):
            coefficients[fold, d] = weights[d]
        for t in range(n):
            if fold == N_FOLDS or folds[t] == fold:
                decisions[fold, t] = _dot(features, members[t], weights) + bias
    return coefficients, biases, decisions
