"""From decision values to probabilities (thesis 4.2.2)."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax
lazy from scipy.optimize import minimize

from vocat.evaluation.curves import Floats
from vocat.runtime.kernels import inline, kernel

_LEAST_SLOPE = 1e-3
_OWN_SIGMOID_FROM = 10  # Positives. Rarer classes share one sigmoid, fitted on all of them.
# The priors' strengths: towards one slope for all classes, and towards a trend with their sizes.
_TO_SHARED, _TO_TREND = 0.5, 20.0


@inline
def _loss(decisions: Floats, targets: Floats, slope: float, offset: float) -> float:
    loss = 0.0
    for i in range(len(decisions)):
        odds = slope * decisions[i] + offset
        loss += max(odds, 0.0) + math.log(1 + math.exp(-abs(odds))) - targets[i] * odds
    return loss


@kernel
def fit_sigmoid(decisions: Floats, positive: NDArray[np.bool_]) -> tuple[float, float]:
    """Platt's slope and offset, by Newton's method with backtracking (Lin, Lin and Weng, 2007).

    The slope is kept positive: noise in a handful of held-out images must not reverse a ranking.
    """
    n_positive = 0
    for i in range(len(positive)):
        n_positive += positive[i]
    n_negative, targets = len(positive) - n_positive, np.empty(len(positive))
    for i in range(len(positive)):
        targets[i] = (n_positive + 1) / (n_positive + 2) if positive[i] else 1 / (n_negative + 2)
    prior = math.log((n_positive + 1) / (n_negative + 1))
    slope, offset = 0.0, prior
    loss = _loss(decisions, targets, slope, offset)
    for _ in range(100):
        by_slope = by_offset = mixed = 0.0
        bend_slope = bend_offset = 1e-12
        for i in range(len(decisions)):
            value = decisions[i]
            p = 1 / (1 + math.exp(min(-slope * value - offset, 700.0)))
            error, bend = p - targets[i], p * (1 - p)
            by_slope, by_offset = by_slope + error * value, by_offset + error
            bend_slope, bend_offset = bend_slope + bend * value * value, bend_offset + bend
            mixed += bend * value
        determinant = bend_slope * bend_offset - mixed * mixed
        if max(abs(by_slope), abs(by_offset)) < 1e-4 or determinant <= 0:
            break
        along = (mixed * by_offset - bend_offset * by_slope) / determinant
        across = (mixed * by_slope - bend_slope * by_offset) / determinant
        step = 1.0
        while step > 1e-10:
            trial = _loss(decisions, targets, slope + step * along, offset + step * across)
            if trial < loss + 1e-4 * step * (by_slope * along + by_offset * across):
                slope, offset, loss = slope + step * along, offset + step * across, trial
                break
            step /= 2
        else:
            break
    return (slope, offset) if slope > _LEAST_SLOPE else (_LEAST_SLOPE, prior)


def fit_sigmoids(scores: Floats, indicator: Floats) -> Floats:
    """Each class's slope and offset."""
    known, present = ~np.isnan(indicator), indicator == 1
    link = np.tile(fit_sigmoid(scores[known], present[known]), (scores.shape[1], 1))
    for column, rows in enumerate(known.T):
        if _OWN_SIGMOID_FROM <= present[:, column].sum() < rows.sum():
            link[column] = fit_sigmoid(scores[rows, column], present[rows, column])
    return link.T.copy()


def fit_softmax(scores: Floats, indicator: Floats) -> Floats:
    """Each class's slope and offset, for classes that compete.

    Regression shrinks a rare class's scores most, so one slope for all would seldom choose it. A
    prior keeps slopes and offsets near a trend with the classes' sizes, so that classes of one size
    differ only on good evidence. As in Platt's method, soft targets keep the slopes finite.
    """
    (n_images, n_classes), centre = scores.shape, scores.mean(axis=0)
    spread = max(float((scores - centre).std()), 1e-9)
    standard = (scores - centre) / spread
    targets = (indicator + 1 / n_images / n_classes) / (1 + 1 / n_images)
    trend = np.column_stack([np.ones(n_classes), np.log(indicator.sum(axis=0) + 1)])
    off_trend = _TO_TREND * (np.eye(n_classes) - trend @ np.linalg.pinv(trend, rtol=1e-9))

    def loss(link: Floats) -> tuple[float, Floats]:
        log_slopes, offsets = link.reshape(2, -1)
        scaled = np.exp(log_slopes) * standard
        log_chances = log_softmax(scaled + offsets, axis=1)
        errors = np.exp(log_chances) - targets
        slope_pull = off_trend @ log_slopes + _TO_SHARED * (log_slopes - log_slopes.mean())
        pull = np.concatenate([slope_pull, off_trend @ offsets])
        gradient = np.concatenate([(errors * scaled).sum(axis=0), errors.sum(axis=0)])
        return link @ pull / 2 - (targets * log_chances).sum(), gradient + pull

    bounds = [(np.log(0.01), np.log(100))] * n_classes + [(None, None)] * n_classes
    best = minimize(loss, np.zeros(2 * n_classes), jac=True, bounds=bounds).x
    slopes = np.exp(best[:n_classes]) / spread
    return np.array([slopes, best[n_classes:] - slopes * centre])


def couple(pairwise: Floats, n_classes: int) -> Floats:
    """Class probabilities from each pair's, by Wu, Lin and Weng's second method (equation 4.6).

    Columns follow ``np.triu_indices``, and hold the chance of the pair's first class. The minimum
    solves ``Q p = constant``; adding ones to Q keeps that true and makes it invertible.
    """
    first, second = np.triu_indices(n_classes, 1)
    beats = np.zeros((len(pairwise), n_classes, n_classes))
    beats[:, first, second] = pairwise.clip(1e-7, 1 - 1e-7)
    beats[:, second, first] = 1 - beats[:, first, second]
    system = 1 - beats * beats.swapaxes(1, 2)
    system[:, range(n_classes), range(n_classes)] += np.einsum("nji,nji->ni", beats, beats)
    solution = np.linalg.solve(system, np.ones((n_classes, 1)))[..., 0].clip(0)
    return solution / solution.sum(axis=1, keepdims=True)
