"""Accuracy on the real data sets, which VOCAT_TEST_DATA points at."""

import numpy as np
import pytest

import vocat
from vocat.evaluation.thresholds import recognition_rate
from vocat.study import scenes, stages

pytestmark = pytest.mark.filterwarnings("ignore:The same picture")


def test_the_thesis_reproduces_and_supervised_topics_beat_its_svm(voc):
    counts = stages.features(voc, "dSIFT500")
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
    pool = scenes.open_scenes(real_data / "scenes8").everything
    draws = [scenes.draw(pool, 150, run=0)]
    counts = scenes.counts_for(pool, draws, vocat.BagOfWords.named("opponent1500"))
    assert scenes.run_method(vocat.RandomizedPLSA(), counts, pool, draws)["rate"][0] >= 0.84
    train, test = pool.take(draws[0].train), pool.take(draws[0].test)
    model = vocat.recipe("fast").fit(train.paths, train.target)
    assert recognition_rate(test.labels, model.predict_proba(test.paths)) >= 0.9
