from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import vocat
from vocat.evaluation.curves import class_aps, median_average_precision, scored, weighted_aps
from vocat.evaluation.intervals import Bootstrap, chance_aps, interval, mean_interval
from vocat.evaluation.thresholds import (
    best_threshold,
    class_thresholds,
    confusion,
    label_confusions,
    recognition_rate,
)

rankings = st.lists(st.tuples(st.booleans(), st.integers(0, 12)), min_size=1, max_size=40).filter(
    lambda rows: any(r[0] for r in rows)
)


def naive_ap(rows, rule):
    positives, points = sum(label for label, _ in rows), []
    for threshold in {score for _, score in rows}:
        chosen = [label for label, score in rows if score >= threshold]
        points.append((Fraction(sum(chosen), positives), Fraction(sum(chosen), len(chosen))))
    levels = (
        [Fraction(n, 10) for n in range(11)]
        if rule == "11-point"
        else [Fraction(n + 1, positives) for n in range(positives)]
    )
    return float(
        sum(max(p for recall, p in points if recall >= level) for level in levels) / len(levels)
    )


@given(rankings, st.sampled_from(["11-point", "area"]))
def test_ap_matches_exact_arithmetic_with_ties_in_any_order(rows, rule):
    for order in (rows, sorted(rows), sorted(rows, reverse=True)):
        assert vocat.average_precision(*zip(*order), rule=rule) == pytest.approx(
            naive_ap(rows, rule)
        )


@pytest.mark.parametrize("early", [3, 6, 7])
def test_a_recall_of_exactly_a_level_counts_for_it(early):
    truth = [1] * early + [0] * 10 + [1] * (10 - early)
    assert vocat.average_precision(truth, -np.arange(20)) == pytest.approx(
        (early + 1 + (10 - early) / 2) / 11
    )


def test_ignored_images_and_empty_classes_are_left_out():
    assert vocat.average_precision([0, 1], [0.9, 0.1], ignore=[True, False]) == 1
    truth, scores = [[np.nan, 0, 0], [1, 0, 1]], [[0.9, 0, 0.9], [0.1, 0, 0.1]]
    np.testing.assert_array_equal(class_aps(truth, scores), [1, np.nan, 0.5])
    assert (
        vocat.mean_average_precision(truth, scores)
        == median_average_precision(truth, scores)
        == 0.75
    )


@pytest.mark.parametrize(
    "truth, scores", [([1, -1], [0, 1]), ([1, 0], [np.nan, 1]), ([1, 0], [1]), ([2, 0], [1, 0])]
)
def test_bad_labels_and_scores_are_refused(truth, scores):
    with pytest.raises(vocat.InputError):
        vocat.average_precision(truth, scores)


@pytest.mark.parametrize("threshold", [0, 0.3, 0.9, 1.5])
def test_measures_match_scikit_learn(rng, threshold):
    truth, scores = rng.random((80, 4)) < [0.1, 0.3, 0.5, 0.8], rng.integers(10, size=(80, 4)) / 10
    counts, emitted = confusion(truth, scores, threshold), scores >= threshold
    for average in ("macro", "micro"):
        expected = metrics.precision_recall_fscore_support(
            truth, emitted, average=average, zero_division=0
        )[:3]
        assert [
            getattr(counts, average)(m) for m in ("precision", "recall", "f_measure")
        ] == pytest.approx(expected)
    np.testing.assert_allclose(counts.accuracy, (truth == emitted).mean(axis=0))


def test_chosen_thresholds_maximise_f(rng):
    truth = rng.random((200, 3)) < 0.3
    scores = (0.3 * truth + 0.7 * rng.random(truth.shape)).round(2)
    by_threshold = np.array(
        [metrics.f1_score(truth, scores >= t, average=None) for t in np.arange(101) / 100]
    )
    assert metrics.f1_score(
        truth, scores >= best_threshold(truth, scores), average="macro"
    ) == pytest.approx(by_threshold.mean(axis=1).max())
    np.testing.assert_allclose(
        metrics.f1_score(truth, scores >= class_thresholds(truth, scores), average=None),
        by_threshold.max(axis=0),
    )


def test_a_resample_scores_like_the_repeated_rows_and_keeps_groups_whole(rng):
    classes, scores, groups = rng.integers(3, size=60), rng.random((60, 3)), np.arange(60) // 4
    truth = np.eye(3, dtype=bool)[classes]
    bootstrap = Bootstrap.of(truth, groups, n_draws=5)
    assert (bootstrap.weights.reshape(6, 15, 4).std(axis=2) == 0).all()
    for draw, weights in enumerate(bootstrap.weights):
        rows = np.arange(60).repeat(weights)
        aps = weighted_aps(scored(truth, scores), "11-point", bootstrap.weights)
        np.testing.assert_allclose(aps[draw], class_aps(truth[rows], scores[rows]))
        np.testing.assert_array_equal(
            bootstrap.confusion(scores, 0.4).misses[draw],
            confusion(truth[rows], scores[rows], 0.4).misses,
        )
    expected = pytest.approx(metrics.balanced_accuracy_score(classes, scores.argmax(axis=1)))
    assert bootstrap.recognition_rate(scores)[0] == expected == recognition_rate(truth, scores)


def test_intervals_cover_the_mean_score_of_fresh_test_sets(rng):
    intervals = []
    for _ in range(150):
        truth = rng.random((300, 4)) < 0.1
        intervals.append(
            interval(Bootstrap.of(truth, n_draws=200).mean_ap(truth + rng.normal(size=truth.shape)))
        )
    values, lows, highs = np.array(intervals).T
    assert 0.9 <= ((lows < values.mean()) & (values.mean() < highs)).mean() <= 0.995


def test_chance_exceeds_frequency_and_students_interval_is_right():
    assert 0.11 < chance_aps(np.arange(200) < 20)[0] < 0.2
    assert mean_interval([1, 2, 3]) == pytest.approx(
        (2, 2 - 4.3027 / 3**0.5, 2 + 4.3027 / 3**0.5), abs=1e-4
    )


def test_a_confusion_blames_only_classes_that_were_missed():
    labels = np.array([[1, 1, 0], [1, 1, 0], [1, 0, 0], [1, 0, 0], [0, 0, 0]], bool)
    chosen = np.array([[1, 0, 1], [1, 1, 1], [0, 0, 0], [0, 1, 1], [1, 0, 0]], bool)
    assert label_confusions(labels, chosen, np.zeros_like(labels)).tolist() == [
        [2, 0.5, 0.5, 1],
        [0, 1, 1, 0],
        [0, 0, 0, 0],
        [1, 0, 1, 0],
    ]
