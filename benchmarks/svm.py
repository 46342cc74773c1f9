"""The SVM with probabilities, alone and over the thesis's grid."""

from itertools import chain

import vocat
from benchmarks import peers
from benchmarks.harness import ALL, in_turn, on_all_cores, race, timed
from vocat.lessons.published import COSTS, GAMMAS
from vocat.models.svm.classifiers import grid_probabilities
from vocat.runtime.parallel import serial_libraries

LIBSVM = "libsvm-official, given its kernel matrices"


def svm(inputs):
    counts, labelme = inputs.counts, inputs.labelme
    cases = {
        "VOC": (counts.train, inputs.voc.train, counts.test, inputs.voc.test),
        "LabelMe": (labelme.train.counts, labelme.train, labelme.test.counts, labelme.test),
    }
    for name, case in cases.items():
        yield from _one_fit(f"SVM fit and predict, {name}", *case)


def _one_fit(work, X, train, X_new, test):
    def ours():
        return vocat.PairwiseSVM(gamma=2**-7, n_jobs=1).fit(X, train.target).predict_proba(X_new)

    def libsvm():
        fit, new = peers.scaled(X, X_new)
        return peers.libsvm_given(fit, train.labels, new, 2**-7)(2)

    with serial_libraries():
        maps = [
            100 * vocat.mean_average_precision(test.indicator, side()) for side in (ours, libsvm)
        ]
        times = in_turn(ours, libsvm, rounds=3)
    yield race(work, LIBSVM, 1, *times, "mean AP {:.1f}; {:.1f}".format(*maps), 2)


def svm_grid(inputs):
    counts, voc = inputs.counts, inputs.voc
    settings = [{"C": cost, "gamma": gamma} for cost in COSTS for gamma in GAMMAS]
    vocat.PairwiseSVM().fit(counts.train, voc.train.target)
    ours, scores = timed(
        lambda: list(
            grid_probabilities(
                vocat.PairwiseSVM(), settings, counts.train, voc.train.target, counts.val
            )
        )
    )
    fit, new = peers.scaled(counts.train, counts.val)

    def with_gamma(gamma):
        return list(map(peers.libsvm_given(fit, voc.train.labels, new, gamma), COSTS))

    theirs, their_scores = timed(lambda: list(chain(*on_all_cores(with_gamma, GAMMAS))))
    best = (
        100 * max(vocat.mean_average_precision(voc.val.indicator, s) for s in side)
        for side in (scores, their_scores)
    )
    yield race(
        "The thesis's 36 RBF settings, VOC",
        LIBSVM,
        ALL,
        ours,
        theirs,
        "best mean AP {:.1f}; {:.1f}".format(*best),
        2,
    )
