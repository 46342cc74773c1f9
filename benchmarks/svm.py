"""The SVM with probabilities, alone and over the thesis's grid."""

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

import vocat
from benchmarks import peers
from benchmarks.harness import ALL, on_all_cores, race, timed
from vocat.lessons.published import COSTS, GAMMAS
from vocat.models.svm.classifiers import grid_probabilities
from vocat.runtime.parallel import serial_libraries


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

    def by_hand():
        """libsvm's solver on one Gram matrix, six fits, with a sigmoid for each class."""
        (rows, classes), (fit, new) = np.nonzero(train.labels), peers.scaled(X, X_new)
        model = CalibratedClassifierCV(SVC(kernel="precomputed", C=2), ensemble=False)
        model.fit(rbf_kernel(fit[rows], gamma=2**-7), classes)
        return model.predict_proba(rbf_kernel(new, fit[rows], gamma=2**-7))

    def libsvm():
        fit, new = peers.scaled(X, X_new)
        return peers.libsvm_probabilities(fit, train.labels, new, 2, 2**-7)

    ours()
    seconds, scores = timed(ours, 3)
    for peer, call, target in (
        ("libsvm-official, own RBF kernel", libsvm, 8),
        ("scikit-learn, precomputed kernel", by_hand, None),
    ):
        with serial_libraries():
            theirs, their_scores = timed(call)
        maps = (
            100 * vocat.mean_average_precision(test.indicator, s) for s in (scores, their_scores)
        )
        yield race(work, peer, 1, seconds, theirs, "mean AP {:.1f}; {:.1f}".format(*maps), target)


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
    theirs, their_scores = timed(
        lambda: on_all_cores(
            lambda s: peers.libsvm_probabilities(fit, voc.train.labels, new, *s.values()), settings
        )
    )
    best = (
        100 * max(vocat.mean_average_precision(voc.val.indicator, s) for s in side)
        for side in (scores, their_scores)
    )
    yield race(
        "The thesis's 36 RBF settings, VOC",
        "libsvm-official, own RBF kernel",
        ALL,
        ours,
        theirs,
        "best mean AP {:.1f}; {:.1f}".format(*best),
        15,
    )
