import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

import vocat
from vocat.study import comparing

SMALL = "dSIFT500:n_words=30,n_samples=2000"
MY_DESCRIPTOR = """
def colours(image):
    ys, xs = np.mgrid[4 : image.shape[0] : 8, 4 : image.shape[1] : 8].reshape(2, -1)
    return np.c_[xs, ys], image[ys, xs] * {gain}
"""


@pytest.fixture(scope="module")
def photos(class_folders):
    return vocat.load_dataset(class_folders)


def noisy_labels(data, noise=1.0):
    """Signed features that say something about the labels."""
    labels = data.everything.labels
    return labels + np.random.default_rng(0).normal(0, noise, labels.shape)


@pytest.fixture(scope="module")
def result(demo):
    features = {"sharp": noisy_labels(demo, 0.3), "R&D_1": noisy_labels(demo)}
    models = {"svm": vocat.PairwiseSVM(), "forest": RandomForestClassifier(10)}
    return vocat.compare(demo, features, models, seeds=[0, 1])


def test_each_run_scores_what_a_fit_by_hand_does(result, demo):
    assert list(result.runs)[:4] == ["feature_set", "model", "seed", "mean_ap"]
    rows, runs = noisy_labels(demo, 0.3), result.runs.set_index(["feature_set", "model", "seed"])
    assert len(runs) == 8
    for seed in (0, 1):
        model = vocat.PairwiseSVM(scaling="columns", random_state=seed)
        model.fit(rows[: len(demo.train)], demo.train.target, groups=demo.train.groups)
        by_hand = model.score(rows[-len(demo.test) :], demo.test.target)
        assert runs.mean_ap["sharp", "svm", seed] == pytest.approx(by_hand)
    assert runs.mean_ap["sharp", "forest", 0] != runs.mean_ap["sharp", "forest", 1]


def test_differences_are_paired(result):
    sharp, blunt = ("sharp", "svm"), ("R&D_1", "svm")
    means = result.runs.groupby(["feature_set", "model"]).mean_ap.mean()
    lead = result.difference(sharp, blunt)
    assert lead.value == pytest.approx(means[sharp] - means[blunt]) and lead.low > 0
    assert tuple(result.difference(sharp, sharp)) == (0, 0, 0)
    with pytest.raises(vocat.InputError, match="svn"):
        result.difference(("sharp", "svn"), blunt)


def test_every_view_shows_every_pair(result):
    assert list(result.table().index) == result.pairs and len(result.pairs) == 4
    assert len(result.plot().get_yticklabels()) == 4
    assert result.to_latex().count(r"R\&D\_1") == 2
    assert "R&amp;D_1" in result._repr_html_()
    assert isinstance(result.inspect(), vocat.ThresholdInspector)


def test_a_second_call_fits_nothing(demo, monkeypatch):
    first = vocat.compare(demo, noisy_labels(demo), LogisticRegression())
    monkeypatch.setattr(comparing, "_scores", None)
    again = vocat.compare(demo, noisy_labels(demo), LogisticRegression())
    pd.testing.assert_frame_equal(first.runs, again.runs)


def test_a_pair_that_cannot_work_is_named_with_the_reason(demo):
    with pytest.warns(UserWarning, match="lda on signed: it takes counts"):
        result = vocat.compare(demo, {"signed": noisy_labels(demo)})
    assert result.pairs == [("signed", "svm")]
    assert "negative values" in repr(result)


@pytest.mark.parametrize("name", ["demo", "scenes"])
def test_any_classifier_takes_one_label_or_several(request, name):
    data = request.getfixturevalue(name)
    models = [LogisticRegression(), LinearSVC(), vocat.PresenceClassifier(estimator=LinearSVC())]
    result = vocat.compare(data, noisy_labels(data, 0.2), models)
    assert len(result.runs) == 3 and result.runs.mean_ap.min() > 0.9


def test_names_with_options_and_transformers_are_feature_sets(photos):
    def mean_colours(paths):
        return np.array([vocat.read_image(path).mean(axis=(0, 1)) for path in paths])

    features = {
        "named": SMALL,
        "built": vocat.BagOfWords.named("dSIFT500", n_words=30, n_samples=2000),
        "colour": FunctionTransformer(mean_colours),
    }
    result = vocat.compare(photos, features, {"svm": vocat.PairwiseSVM()}, seeds=[3, 4])
    named, built = (result.runs_of((name, "svm")) for name in ("named", "built"))
    np.testing.assert_array_equal(named[1].scores, built[1].scores)
    assert not np.array_equal(named[0].scores, named[1].scores)
    assert result.mean_ap(("colour", "svm")).value > result.chance


def test_an_edit_to_your_descriptor_is_never_answered_from_the_cache(photos):
    def scores(gain):
        notebook = {"__name__": "__main__", "np": np}
        exec(MY_DESCRIPTOR.format(gain=gain), notebook)
        bag = vocat.BagOfWords(descriptor=notebook["colours"], n_words=8, n_samples=500)
        return vocat.compare(photos, bag, vocat.PairwiseSVM()).fits[0].scores

    first = scores("[1, 1, 1]")
    assert not np.array_equal(scores("[1, 0, 0]"), first)
    np.testing.assert_array_equal(scores("[1, 1, 1]"), first)


def test_a_changed_photograph_changes_the_scores(class_folders, tmp_path):
    data = vocat.load_dataset(shutil.copytree(class_folders, tmp_path / "photos"))
    before = vocat.compare(data, SMALL, vocat.PairwiseSVM()).fits[0].scores
    shutil.copy(data.test.paths[-1], data.test.paths[0])
    after = vocat.compare(data, SMALL, vocat.PairwiseSVM()).fits[0].scores
    np.testing.assert_allclose(after[0], before[-1], atol=1e-5)


@pytest.mark.parametrize("on", ["test", "folds"])
def test_random_labels_give_chance_even_with_a_codebook_that_learns_from_them(scenes, rng, on):
    def shuffled(split):
        split = split.take(np.arange(0, len(split), 2))
        return replace(split, labels=rng.permutation(split.labels))

    data = replace(scenes, **{name: shuffled(split) for name, split in scenes.splits.items()})
    result = vocat.compare(data, "opponent1500:n_samples=10000", vocat.PairwiseSVM(), on=on)
    assert result.runs.mean_ap[0] < result.chance + 0.08


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"features": "dSIFT500:n_word=9"}, "Did you mean 'n_words'"),
        ({"features": np.ones((5, 3))}, "a row for each"),
        ({"features": np.mean}, "descriptor=function"),
        ({"models": {"svm": "svm"}}, "classifier"),
        ({"models": {"svm": LinearSVC}}, "classifier"),
        ({"seeds": []}, "one seed"),
        ({"seeds": [0.5]}, "whole"),
    ],
)
def test_slips_get_a_clear_error(photos, arguments, message):
    with pytest.raises(vocat.InputError, match=message):
        vocat.compare(photos, **arguments)
