"""What a user of scikit-learn expects of pipelines, tables, scorers and other classifiers."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.metrics import average_precision_score, get_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

import vocat
from vocat.data.drawn.bars import draw_bars

ENCODERS = [
    vocat.BagOfWords(n_words=10, n_samples=500, max_side=64),
    vocat.FisherVectors(n_components=4, n_gaussians=2, n_samples=500, max_side=64),
]
CLASSIFIERS = [
    vocat.PairwiseSVM(),
    vocat.OneAgainstAllSVM(),
    vocat.PresenceClassifier(),
    vocat.GMLDA(n_topics=10, alpha=0.3),
    vocat.SupervisedLDA(n_shared=6, n_restarts=2),
]
FOREIGN = [
    LogisticRegression(max_iter=1000),
    LinearSVC(),
    SVC(),
    SVC(decision_function_shape="ovo"),
    RidgeClassifier(),
    MultinomialNB(),
    KNeighborsClassifier(),
    RandomForestClassifier(15, random_state=0),
    HistGradientBoostingClassifier(max_iter=10),
    OutputCodeClassifier(RidgeClassifier(), code_size=6, random_state=0),
    make_pipeline(StandardScaler(), LogisticRegression()),
    GridSearchCV(RidgeClassifier(), {"alpha": [1, 100]}, cv=2),
]


@pytest.fixture(scope="module")
def photos(class_folders):
    return vocat.load_dataset(class_folders).everything


@pytest.fixture(scope="module")
def corpus():
    return draw_bars(300, alpha=0.2)


def small_recipe(**changes):
    return vocat.recipe("thesis", n_words=20, n_samples=1000, max_side=64, step=4, **changes)


@pytest.mark.parametrize("encoder", ENCODERS, ids=repr)
def test_a_table_of_paths_goes_in_and_a_table_comes_out(photos, encoder):
    table = pd.DataFrame({"note": "x", "file": map(str, photos.paths), "year": 2008}, photos.ids)
    expected = clone(encoder).fit_transform(photos.paths)
    encoder = clone(clone(encoder).set_output(transform="pandas"))
    for X in (table, table[["file"]], table.file):
        for result in (encoder.fit_transform(X), encoder.transform(X)):
            assert list(result.index) == list(photos.ids)
            assert list(result.columns) == list(encoder.get_feature_names_out())
            np.testing.assert_array_equal(result, expected)
    with pytest.raises(vocat.InputError, match="one column"):
        encoder.transform(table.assign(again=table.file))


@pytest.mark.parametrize(
    "model",
    [
        vocat.PLSA(n_topics=3),
        vocat.RandomizedPLSA(n_topics=2, n_models=2),
        vocat.InformationThresholds(),
        *CLASSIFIERS[-2:],
    ],
    ids=repr,
)
def test_transformers_of_counts_give_tables_too(corpus, model):
    counts, y = corpus[0], corpus[1][:, :3].argmax(axis=1)
    tabled = clone(model).set_output(transform="pandas")
    result = tabled.fit_transform(counts, y)
    assert list(result.columns) == list(tabled.get_feature_names_out())
    np.testing.assert_array_equal(result, clone(model).fit_transform(counts, y))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("codebook", ["kmeans", "forest"])
def test_a_recipe_of_tables_predicts_and_saves_the_same(photos, codebook, tmp_path):
    table = pd.DataFrame({"file": photos.paths}, photos.ids)
    plain = small_recipe(codebook=codebook).fit(photos.paths, photos.target)
    tabled = small_recipe(codebook=codebook).set_output(transform="pandas")
    tabled.fit(table, pd.Series(photos.target, photos.ids))
    vocat.save_model(tabled, tmp_path / "model")
    for model in (tabled, vocat.load_model(tmp_path / "model")):
        np.testing.assert_array_equal(model.predict_proba(table), plain.predict_proba(table))


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("codebook", ["kmeans", "forest"])
def test_groups_reach_the_innermost_model_of_a_recipe(photos, monkeypatch, routing, codebook):
    groups, fit, given = np.arange(len(photos)) % 12, vocat.PairwiseSVM._prepare, []
    monkeypatch.setattr(
        vocat.PairwiseSVM,
        "_prepare",
        lambda *arguments: given.append(arguments[3]) or fit(*arguments),
    )
    search = GridSearchCV(
        small_recipe(codebook=codebook), {}, cv=GroupKFold(2), error_score="raise"
    )
    with sklearn.config_context(enable_metadata_routing=routing):
        extra = {} if routing else {"classifier__groups": groups}
        search.fit(photos.paths, photos.target, groups=groups, **extra)
    assert given and all(set(np.unique_counts(each).counts) == {4} for each in given)


@pytest.mark.parametrize(
    "model", [*CLASSIFIERS, make_pipeline(vocat.PresenceClassifier())], ids=repr
)
@pytest.mark.parametrize("n_columns", [2, 3])
def test_average_precision_reads_every_column_of_a_label_matrix(corpus, model, n_columns):
    counts, labels = corpus[0], (corpus[1][:, :n_columns] > 0.15).astype(int)
    model = clone(model).fit(counts[:200], labels[:200])
    expected = average_precision_score(labels[200:], model.predict_proba(counts[200:]))
    score = get_scorer("average_precision")(model, counts[200:], labels[200:])
    assert score == pytest.approx(expected, abs=1e-3) and score > 0.8


@pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)
def test_targets_with_nan_are_cross_validated_by_the_models_own_score(corpus, model):
    counts, labels = corpus[0], (corpus[1][:, :2] > 0.15).astype(float)
    labels[::5, 0] = labels[::11] = np.nan
    for folds, groups in ((KFold(3), None), (GroupKFold(3), np.arange(300) // 4)):
        scores = cross_val_score(model, counts, labels, groups=groups, cv=folds)
        fitted, held = next(folds.split(counts, groups=groups))
        by_hand = clone(model).fit(counts[fitted], labels[fitted]).predict_proba(counts[held])
        assert scores[0] == vocat.mean_average_precision(labels[held], by_hand) > 0.8


def test_a_recipe_is_cross_validated_as_the_manual_shows(photos):
    y, groups = photos.indicator, photos.groups
    y[::5, 0] = np.nan
    scores = cross_val_score(
        small_recipe(), photos.paths, y, cv=GroupKFold(3), groups=groups, params={"groups": groups}
    )
    assert scores.mean() > 0.6


@pytest.mark.parametrize("inner", FOREIGN, ids=repr)
def test_any_classifier_is_calibrated_with_one_label_or_several(corpus, inner):
    counts, theta = corpus
    names = np.array(list("abcd"))[theta[:, :4].argmax(axis=1)]
    labels = np.column_stack([theta[:, :2] > 0.15, np.zeros(300)])
    labels[::7, 1] = np.nan
    for y in (names, labels):
        model = vocat.PresenceClassifier(estimator=inner).fit(counts[:200], y[:200])
        assert model.score(counts[200:], y[200:]) > 0.5
    assert model.predict_proba(counts)[:, 2].max() < 0.1


@pytest.mark.parametrize("inner", [LinearRegression(), LinearSVC, "svm"], ids=repr)
def test_what_is_no_classifier_is_refused(corpus, inner):
    with pytest.raises(vocat.InputError, match="classifier"):
        vocat.PresenceClassifier(estimator=inner).fit(corpus[0], np.arange(300) % 2)


def test_a_short_parameter_goes_to_the_step_that_uses_it(photos):
    recipe = small_recipe(kernel="chi2", gamma="auto").fit(photos.paths, photos.target)
    assert recipe[-1].estimator_.kernel == "chi2"
    assert (recipe[-1].held_out_.argmax(axis=1) == photos.target).mean() > 0.6
    assert vocat.recipe("fast", kernel="rbf")[-1].kernel == "rbf"
