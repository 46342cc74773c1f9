"""What each tuned kernel of ``vocat.models`` would be if it were written plainly."""

import numpy as np
from sklearn.metrics import pairwise
from sklearn.svm import SVC, LinearSVC

from benchmarks.plain_features import compiled
from vocat.models import gram
from vocat.models.svm.smo import N_FOLDS, TOLERANCE
from vocat.models.topics.em import FLOOR
from vocat.runtime.seeds import gamma, uniform

_tuned_distances = gram.pairwise_distances


def both_triangles(left, right, kind, n_jobs=None):
    return _tuned_distances(left, right[:], kind, n_jobs)


def chi2_distances(left, right):
    return -pairwise.additive_chi2_kernel(left, right)


def libsvm(gram, members, signs, folds, cost):
    own = gram[np.ix_(members, members)].astype(float)
    coefficients, biases = np.zeros((N_FOLDS + 1, len(members))), np.zeros(N_FOLDS + 1)
    for fold in range(N_FOLDS + 1):
        rows = np.flatnonzero(folds != fold)
        svm = SVC(C=cost, kernel="precomputed").fit(own[np.ix_(rows, rows)], signs[rows])
        coefficients[fold, rows[svm.support_]], biases[fold] = svm.dual_coef_, svm.intercept_[0]
    return coefficients, biases, coefficients @ own + biases[:, None]


def liblinear(features, members, signs, folds, cost):
    own, fits = features[members].astype(float), []
    for fold in range(N_FOLDS + 1):
        svm = LinearSVC(C=cost, loss="hinge", tol=0.1, max_iter=300, random_state=0)
        fits.append(svm.fit(own[folds != fold], signs[folds != fold]))
    coefficients = np.vstack([svm.coef_ for svm in fits])
    biases = np.hstack([svm.intercept_ for svm in fits])
    return coefficients, biases, coefficients @ own.T + biases[:, None]


def from_nothing(solver):
    """A single fit has no earlier solution to start from."""
    return lambda *task, start: solver(*task)


@compiled
def solve_dual(gram, members, signs, folds, cost):
    """The same SMO, with branches for its two searches and no cache of rows."""
    n = len(members)
    coefficients, decisions = np.zeros((N_FOLDS + 1, n)), np.empty((N_FOLDS + 1, n))
    biases, diagonal = np.empty(N_FOLDS + 1), np.array([gram[m, m] for m in members])
    for fold in range(N_FOLDS + 1):
        bounds = cost * signs * (folds != fold)
        low, high = np.minimum(bounds, 0), np.maximum(bounds, 0)
        weights, slack = coefficients[fold], signs.copy()
        while True:
            i, j, highest, lowest, best = 0, 0, -1e100, 1e100, -1.0
            for t in range(n):
                if weights[t] < high[t] and slack[t] > highest:
                    i, highest = t, slack[t]
            first = gram[members[i]]
            for t in range(n):
                if weights[t] > low[t] and slack[t] < highest:
                    lowest = min(lowest, slack[t])
                    bend = max(diagonal[i] + diagonal[t] - 2 * first[members[t]], 1e-12)
                    if (highest - slack[t]) ** 2 / bend > best:
                        j, best = t, (highest - slack[t]) ** 2 / bend
            if highest - lowest < TOLERANCE:
                break
            second = gram[members[j]]
            bend = max(diagonal[i] + diagonal[j] - 2 * first[members[j]], 1e-12)
            step = min((highest - slack[j]) / bend, high[i] - weights[i], weights[j] - low[j])
            weights[i], weights[j] = weights[i] + step, weights[j] - step
            for t in range(n):
                slack[t] -= step * (first[members[t]] - second[members[t]])
        free = (low < weights) & (weights < high)
        biases[fold] = slack[free].mean() if free.any() else (highest + min(lowest, highest)) / 2
        decisions[fold] = signs - slack + biases[fold]
    return coefficients, biases, decisions


@compiled
def collapsed_sweep(tokens, priors, beta, n_topics, stream, topics, by_image, by_word):
    by_topic, token = by_word.sum(axis=0).astype(np.int32), 0
    weights = np.empty(n_topics, np.float32)
    smoothing, all_smoothing = np.float32(beta), np.float32(len(by_word) * beta)
    for image in range(len(by_image)):
        for group in range(tokens.starts[image], tokens.starts[image + 1]):
            word = tokens.words[group]
            for _ in range(tokens.sizes[group]):
                topic, whole = topics[token], np.float32(0)
                by_image[image, topic] -= 1
                by_word[word, topic] -= 1
                by_topic[topic] -= 1
                for k in range(n_topics):
                    weights[k] = (
                        (np.float32(by_word[word, k]) + smoothing)
                        * (np.float32(by_image[image, k]) + priors[image, k])
                        / (np.float32(by_topic[k]) + all_smoothing)
                    )
                    whole += weights[k]
                topic = topics[token] = _draw(weights, uniform(stream) * whole)
                by_image[image, topic] += 1
                by_word[word, topic] += 1
                by_topic[topic] += 1
                token += 1


@compiled
def _draw(weights, left):
    for topic in range(len(weights)):
        left -= weights[topic]
        if left < 0:
            return topic
    return len(weights) - 1


@compiled
def draw_given(
    batches, first_tokens, theta, words, n_topics, redraw, stream, topics, by_image, by_word
):
    shares, weights = np.empty(n_topics, np.float32), np.empty(n_topics, np.float32)
    for image in range(len(theta)):
        for k in range(n_topics):
            share = np.float64(theta[image, k])
            shares[k] = gamma(stream, share + by_image[image, k]) if redraw else share
        by_image[image] = 0
        for batch in range(batches.starts[image], batches.starts[image + 1]):
            for run, word in enumerate(batches.words[batch]):
                first, whole = first_tokens[image] + batches.places[batch, run], np.float32(0)
                for k in range(n_topics):
                    weights[k] = shares[k] * words[word, k]
                    whole += weights[k]
                for token in range(first, first + batches.sizes[batch, run]):
                    topic = topics[token] = _draw(weights, uniform(stream) * whole)
                    by_image[image, topic] += 1
                    by_word[word, topic] += 1


@compiled
def sparse_step(starts, indices, values, theta, words, by_image, by_word):
    by_image[:] = 0
    for image in range(len(theta)):
        for entry in range(starts[image], starts[image + 1]):
            word, chance = indices[entry], FLOOR
            for topic in range(theta.shape[1]):
                chance += theta[image, topic] * words[word, topic]
            ratio = values[entry] / chance
            for topic in range(theta.shape[1]):
                by_image[image, topic] += ratio * theta[image, topic] * words[word, topic]
            if len(by_word):
                for topic in range(theta.shape[1]):
                    by_word[word, topic] += ratio * theta[image, topic]


def _ahead(new, old, push):
    move = push * (new - old)
    falling = np.maximum(new * new / (new + abs(move) + np.float32(1e-30)), FLOOR)
    return np.where(move >= 0, new + move, falling)


def update_images(by_image, usable, alpha, push, theta, ahead):
    new = (by_image + (alpha + FLOOR)) * usable
    new = np.maximum(new / new.sum(axis=1, keepdims=True), FLOOR) * usable
    ahead[:], theta[:] = _ahead(new, theta, push), new


def update_words(by_word, n_topics, beta, push, words, ahead):
    new = (by_word * ahead)[:, :n_topics] + (beta + FLOOR)
    new = np.maximum(new / new.sum(axis=0), FLOOR)
    ahead[:, :n_topics], words[:, :n_topics] = _ahead(new, words[:, :n_topics], push), new
