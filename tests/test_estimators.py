"""What every estimator promises."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import vocat
from vocat.data.drawn.bars import draw_bars

CLASSIFIERS = [
    vocat.PairwiseSVM(), vocat.OneAgainstAllSVM(kernel="chi2"), vocat.PresenceClassifier(),
    vocat.GMLDA(n_topics=10, alpha=0.3), vocat.GMLDA(n_topics=10, alpha=0.3, method="collapsed"),
    vocat.GMLDA(n_topics=10, alpha=0.3, method="em"), vocat.CorrLDA(n_topics=10, alpha=0.3),
    vocat.SupervisedLDA(n_shared=6, topics_per_class=2, n_restarts=2),
]  # fmt: skip
ESTIMATORS = [
    *CLASSIFIERS,
    vocat.PLSA(n_topics=4),
    vocat.RandomizedPLSA(n_topics=3, n_models=3),
    vocat.InformationThresholds(),
]
each_estimator = pytest.mark.parametrize("model", ESTIMATORS, ids=repr)
each_classifier = pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)


def expected_failures(model):
    rounding = "float32 matrix products round differently in another batch; this check allows 1e-7"
    reasons = dict.fromkeys(
        ["check_methods_subset_invariance", "check_methods_sample_order_invariance"], rounding
    )
    if isinstance(model, vocat.GMLDA | vocat.CorrLDA) and model.method != "em":
        return {}
    if isinstance(model, vocat.PLSA | vocat.RandomizedPLSA):
        by_design = (
            "fit_transform keeps the fitted shares, and transform folds in, as the paper says"
        )
        return dict.fromkeys(
            ["check_transformer_general", "check_transformer_data_not_an_array"], by_design
        )
    return (
        reasons if isinstance(model, vocat.PairwiseSVM | vocat.GMLDA | vocat.SupervisedLDA) else {}
    )


@parametrize_with_checks(
    [*ESTIMATORS, vocat.PairwiseSVM(scaling=None)], expected_failed_checks=expected_failures
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def corpus():
    counts, theta = draw_bars(300, alpha=0.2)
    return counts, theta[:, :3] > 0.15


def output(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.transform(X)


@each_estimator
def test_threads_sparsity_batches_and_saving_change_nothing(corpus, model, tmp_path):
    counts, labels = corpus
    one = (
        clone(model)
        .set_params(**{"n_jobs": 1} if hasattr(model, "n_jobs") else {})
        .fit(counts, labels)
    )
    expected = output(one, counts)
    np.testing.assert_array_equal(output(clone(model).fit(counts, labels), counts), expected)
    np.testing.assert_allclose(
        output(clone(model).fit(sparse.coo_matrix(counts), labels), sparse.csc_array(counts)),
        expected,
        atol=1e-4,
    )
    np.testing.assert_allclose(output(one, counts[200:201]), expected[200:201], atol=1e-4)
    vocat.save_model(one, tmp_path / "model")
    np.testing.assert_array_equal(output(vocat.load_model(tmp_path / "model"), counts), expected)


@pytest.mark.parametrize(
    "model", [vocat.GMLDA(n_topics=5, n_iter=3), vocat.PLSA(n_topics=5, n_iter=5)], ids=repr
)
def test_threads_change_nothing_when_the_work_is_really_divided(rng, model):
    counts, y = rng.poisson(3, (2000, 300)), np.arange(2000) % 2
    one, two = (clone(model).set_params(n_jobs=n).fit(counts, y).components_ for n in (1, 2))
    np.testing.assert_array_equal(one, two)


@each_classifier
def test_a_matrix_of_labels(corpus, model):
    counts, labels = corpus
    y = np.c_[labels, np.zeros(300)]
    y[::7, 1] = np.nan
    model = clone(model).fit(counts[:200], y[:200])
    scores = model.predict_proba(counts[200:])
    assert model.score(counts[200:], y[200:]) == vocat.mean_average_precision(y[200:], scores) > 0.8
    np.testing.assert_array_equal(model.predict(counts[200:]), scores >= model.threshold_)
    assert (
        scores[~labels[200:].any(axis=1)].sum(axis=1).mean()
        < 0.7 * scores[labels[200:].any(axis=1)].sum(axis=1).mean()
    )
    with pytest.raises(vocat.InputError, match="-1"):
        model.fit(counts, 2 * labels - 1)


@each_classifier
def test_one_column_of_labels_is_a_yes_or_no_question(corpus, model):
    counts, labels = corpus
    model = clone(model).fit(counts[:200], labels[:200, :1])
    assert (
        model.predict_proba(counts).shape == (300, 1)
        and model.score(counts[200:], labels[200:, :1]) > 0.8
    )


@each_classifier
def test_tiny_classes_and_empty_images(corpus, model):
    counts, y = corpus[0][:43].copy(), np.array(["a", "b"] * 20 + ["pair", "pair", "single"])
    counts[0] = 0
    model = clone(model).fit(counts, y)
    scores = model.predict_proba(counts)
    assert np.isfinite(scores).all() and set(model.predict(counts)) <= set(y)
    np.testing.assert_allclose(scores.sum(axis=1), 1)
    if hasattr(model, "label_topics_"):
        np.testing.assert_allclose(scores[0], model.label_topics_.mean(axis=0), atol=1e-6)


@each_estimator
def test_bad_counts_are_refused(corpus, model):
    counts, labels = corpus
    model = clone(model).fit(counts, labels)
    bad = {"NaN": counts * np.nan, "features": counts[:, :-1]} | (
        {} if model._signed else {"Negative": -counts}
    )
    for message, X in bad.items():
        with pytest.raises(ValueError, match=message):
            output(model, X)


def test_estimators_sit_in_a_pipeline_and_a_grid_search(class_folders):
    data = vocat.load_dataset(class_folders).everything
    pipeline = make_pipeline(
        vocat.BagOfWords(n_words=40, n_samples=3000), vocat.PLSA(), vocat.PairwiseSVM(kernel="chi2")
    )
    search = GridSearchCV(pipeline, {"plsa__n_topics": [1, 6]}, cv=2).fit(data.paths, data.target)
    assert search.best_params_ == {"plsa__n_topics": 6} and search.best_score_ > 0.6


def test_information_thresholds_find_the_telling_cut():
    share = np.arange(64) / 100
    cuts = vocat.InformationThresholds().fit(np.c_[share, 1 - share], share > 0.195)
    np.testing.assert_array_equal(cuts.transform(np.c_[share, 1 - share])[:, 0], share > 0.195)
