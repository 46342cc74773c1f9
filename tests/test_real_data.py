"""Accuracy on the real data sets, which VOCAT_TEST_DATA points at."""

import numpy as np
from sklearn.pipeline import make_pipeline

import vocat
from vocat.evaluation.thresholds import recognition_rate
from vocat.lessons.datasets import draw, open_scenes
from vocat.study.features import counts_of


def test_the_thesis_reproduces_and_supervised_topics_beat_its_svm(voc):
    counts = counts_of(voc, "dSIFT500")
    svm, lda, supervised = (
        model.fit(counts.train, voc.train.target).score(counts.test, voc.test.target)
        for model in (vocat.PairwiseSVM(C=2, gamma=2**-7), vocat.GMLDA(), vocat.SupervisedLDA())
    )
    assert svm >= 0.285 and lda >= 0.18 and supervised >= svm + 0.01


def test_harris_laplace_finds_as_many_points_as_the_thesis(voc):
    found = np.array(
        [
            len(vocat.harris_laplace(vocat.to_grey(vocat.read_image(p))))
            for p in voc.train.paths[::20]
        ]
    )
    assert ((found >= 600) & (found <= 2500)).mean() > 0.7


def test_supervised_topics_on_labelme(real_data):
    data = vocat.load_dataset(real_data / "labelme")
    train = data.train + data.val
    assert train.counts.shape == data.test.counts.shape == (800, 158)
    assert (
        vocat.SupervisedLDA()
        .fit(train.counts, train.target)
        .score(data.test.counts, data.test.target)
        >= 0.79
    )


def test_randomized_plsa_and_the_fast_recipe_on_scenes(real_data):
    pool = open_scenes(real_data / "scenes8").everything
    rows = draw(pool, 150, run=0)
    train, test = pool.take(rows.train), pool.take(rows.test)
    steps = vocat.BagOfWords.named("opponent1500"), vocat.RandomizedPLSA()
    ensemble = make_pipeline(*steps, vocat.PairwiseSVM(kernel="chi2"))
    for model, least in ((ensemble, 0.84), (vocat.recipe("fast"), 0.9)):
        scores = model.fit(train.paths, train.target).predict_proba(test.paths)
        assert recognition_rate(test.labels, scores) >= least
