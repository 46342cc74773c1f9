"""By simulation: 95% intervals hold the truth nine times in ten, down to five positives."""

import numpy as np
import pytest
from scipy.stats import norm

import vocat
from vocat.evaluation.intervals import Bootstrap, difference_interval, interval, mean_interval

TRIALS = 300


def sample(rng, n_positives, lead, n_classes=1, n_images=60):
    """Normal scores, on which each class's positives lead by so many deviations."""
    truth = np.arange(n_images)[:, None] // n_positives == np.arange(n_classes)
    return truth, rng.normal(size=truth.shape) + lead * truth


def coverage(intervals, truth):
    return np.mean([found.low - 1e-9 <= truth <= found.high + 1e-9 for found in intervals])


def resampled(truth, groups=None):
    return Bootstrap.of(truth, groups, n_draws=200)


@pytest.mark.parametrize("n_positives", [5, 20])
@pytest.mark.parametrize("lead", [0.5, 1.5, 2.5, 3.5])
def test_one_classs_measures(rng, n_positives, lead):
    share, cut = n_positives / 60, lead / 2 + 0.5
    hits, alarms = share * norm.sf(cut - lead), (1 - share) * norm.sf(cut)
    truths = {
        "ap": vocat.mean_average_precision(*sample(rng, 2000 * n_positives, lead, 1, 120_000)),
        "recall": hits / share,
        "precision": hits / (hits + alarms),
        "f_measure": 2 * hits / (hits + alarms + share),
        "accuracy": hits + 1 - share - alarms,
    }
    bootstrap, found = resampled(sample(rng, n_positives, lead)[0]), {name: [] for name in truths}
    for _ in range(TRIALS):
        scores = sample(rng, n_positives, lead)[1]
        counts = bootstrap.confusion(scores, cut)
        for name in truths:
            draws = bootstrap.class_aps(scores) if name == "ap" else getattr(counts, name)
            found[name].append(interval(draws[:, 0], (0, 1)))
    assert min(coverage(found[name], truths[name]) for name in truths) >= 0.9


@pytest.mark.parametrize("n_classes", [2, 8])
@pytest.mark.parametrize("lead", [1, 2.5, 4])
def test_means_over_classes_and_their_paired_differences(rng, n_classes, lead):
    """The truth is the average over all test sets of this size."""
    bootstrap, found = resampled(sample(rng, 5, lead, n_classes, 5 * n_classes)[0]), []
    for _ in range(TRIALS):
        ours = sample(rng, 5, lead, n_classes, 5 * n_classes)[1]
        theirs = ours + rng.normal(0, 0.7, ours.shape)
        maps, rates = (
            [measure(scores) for scores in (ours, theirs)]
            for measure in (bootstrap.mean_ap, bootstrap.recognition_rate)
        )
        found.append(
            list(map(interval, [maps[0], rates[0], np.subtract(*maps), np.subtract(*rates)]))
        )
    for intervals in zip(*found):
        assert coverage(intervals, np.mean([one.value for one in intervals])) >= 0.9


def test_copies_of_one_picture_count_once(rng):
    truth, groups = sample(rng, 5, 0)[0].repeat(4, axis=0), np.arange(240) // 4
    bootstrap = resampled(truth, groups)
    recalls = (
        bootstrap.confusion(sample(rng, 5, 1)[1].repeat(4, axis=0), 0).recall for _ in range(TRIALS)
    )
    assert coverage((interval(draws[:, 0]) for draws in recalls), norm.sf(-1)) >= 0.9


def test_five_out_of_five_is_near_clopper_and_pearsons_interval():
    truth = np.arange(50) < 5
    found = interval(Bootstrap.of(truth).confusion(truth * 1.0, 0.5).recall[:, 0], (0, 1))
    assert found == pytest.approx((1, 0.025 ** (1 / 5), 1), abs=0.01)


def test_many_images_keep_the_plain_bootstraps_width(rng):
    truth, scores = sample(rng, 400, 1.5, n_images=4000)
    others = [
        vocat.mean_average_precision(*sample(rng, 400, 1.5, n_images=4000)) for _ in range(300)
    ]
    found = interval(Bootstrap.of(truth).mean_ap(scores))
    assert found.high - found.low == pytest.approx(2 * 1.96 * np.std(others), rel=0.2)


@pytest.mark.parametrize("n_runs", [2, 3, 10])
@pytest.mark.parametrize("rate, n_images", [(0.97, 10), (0.9, 5), (0.6, 5), (0.85, 400)])
def test_means_over_runs_cover_and_stay_in_range(rng, n_runs, rate, n_images):
    found = list(map(mean_interval, rng.binomial(n_images, rate, (1000, n_runs)) / n_images))
    assert coverage(found, rate) >= 0.9
    assert all(0 <= one.low < one.high <= 1 for one in found)


def test_runs_that_all_agree_settle_no_claim():
    assert difference_interval([0.1, 0.1]).verdict == "too close to call"
