"""A linear SVM by an interior-point method (Mehrotra, 1992; Ferris and Munson, 2002).

When no plane separates the classes, SMO's steps grow in number with the cost: at C = 4096, one pair
of VOC's classes takes tens of millions. Newton's method takes about twenty at any cost.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve

from vocat.evaluation.curves import Floats
from vocat.models.gram import Rows
from vocat.models.svm.smo import N_FOLDS, Solution

_MAX_STEPS = 100
_GAP = 1e-8  # Between the primal and dual objectives, as a share of the sum of the weights.


def suits_newton(gram: Rows, features: Rows, members: NDArray[np.intp], cost: float) -> bool:
    """Whether the images outnumber the features, and float32 can hold the sums of their weights."""
    return len(members) > features.shape[1] and cost * float(gram[members, members].mean()) < 1e6


def solve_by_newton(
    features: Rows, members: NDArray[np.intp], signs: Floats, folds: NDArray[np.int64], cost: float
) -> Solution:
    """What ``solve_dual`` gives for the Gram matrix ``features @ features.T``."""
    rows = np.column_stack([features[members], np.ones(len(members))])
    coefficients, planes = np.zeros((N_FOLDS + 1, len(members))), []
    for fold in range(N_FOLDS + 1):
        kept = folds != fold
        if len(set(signs[kept])) == 2:
            duals, plane = _solve(signs[kept, None] * rows[kept], cost)
            coefficients[fold, kept] = signs[kept] * duals
        else:  # This fold saw only one class.
            plane = np.append(np.zeros(features.shape[1]), np.sign(signs[kept].sum()))
        planes.append(plane)
    return coefficients, np.array(planes)[:, -1], planes @ rows.T


def _solve(rows: Floats, cost: float) -> tuple[Floats, Floats]:
    """The dual weights, and the plane with its bias last. Each row has been given its sign.

    ``room`` is each weight's distance from 0 and from the cost, and ``prices`` are the multipliers
    of those two bounds. At the solution, every product of a room and its price is zero.
    """
    room, prices = np.full((2, len(rows)), cost / 2), np.ones((2, len(rows)))
    plane = np.zeros(rows.shape[1])
    for _ in range(_MAX_STEPS):
        gap = (room * prices).sum()
        if gap < _GAP * room[0].sum():
            break
        newton = _Newton(rows, plane, room, prices)
        # A first step aims at zero. How far it gets says where the real one should aim.
        _, by_room, by_price, length = newton.step(np.zeros_like(room))
        left = ((room + length * by_room) * (prices + length * by_price)).sum()
        aim = (left / gap) ** 3 * gap / room.size - by_room * by_price
        by_plane, by_room, by_price, length = newton.step(aim)
        plane = plane + length * by_plane
        room, prices = room + length * by_room, prices + length * by_price
    return room[0], plane


class _Newton:
    """The conditions for a solution, made linear at one point, in an equation for each feature."""

    def __init__(self, rows: Floats, plane: Floats, room: Floats, prices: Floats) -> None:
        self.rows, self.room, self.prices = rows, room, prices
        self.ease = 1 / (prices / room).sum(axis=0)
        penalised = np.append(np.ones(len(plane) - 1), 0)  # All but the bias.
        scaled = rows * np.sqrt(self.ease)[:, None]
        system = scaled.T @ scaled
        # The last term keeps the system positive definite through rounding.
        system[np.diag_indices_from(system)] += penalised + 1e-14 * system.diagonal()
        self.factor = cho_factor(system.T, overwrite_a=True, check_finite=False)
        self.margin_errors = 1 - rows @ plane
        self.plane_errors = room[0] @ rows - penalised * plane

    def step(self, aim: Floats) -> tuple[Floats, Floats, Floats, float]:
        """The changes that bring each product to ``aim``, and the share that keeps all positive."""
        pulls = aim / self.room
        errors = self.margin_errors + pulls[0] - pulls[1]
        by_plane = cho_solve(
            self.factor, (self.ease * errors) @ self.rows + self.plane_errors, check_finite=False
        )
        by_room = np.outer([1, -1], self.ease * (errors - self.rows @ by_plane))
        by_price = pulls - self.prices * (1 + by_room / self.room)
        fall = -min((by_room / self.room).min(), (by_price / self.prices).min())
        return by_plane, by_room, by_price, 1 / max(1, fall / 0.99)
