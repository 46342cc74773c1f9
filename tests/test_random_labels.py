"""Labels that were drawn at random can teach nothing, so every honest score of them is chance."""

import cv2
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.neighbors import KNeighborsClassifier

import vocat
from vocat.evaluation.intervals import chance_aps
from vocat.models.svm.classifiers import grid_probabilities
from vocat.recipes.pipeline import Recipe

N_CLASSES = 4
CHANCE = 1 / N_CLASSES
SUPERVISED = vocat.SupervisedLDA(n_shared=10)
PRESENCE = [
    vocat.PresenceClassifier(),
    vocat.PresenceClassifier(kernel="rbf"),
    vocat.PresenceClassifier(estimator=vocat.PairwiseSVM(C=100)),
    vocat.PresenceClassifier(estimator=clone(SUPERVISED).set_params(n_restarts=2, n_iter=15)),
    vocat.PresenceClassifier(estimator=KNeighborsClassifier(1)),
    vocat.PresenceClassifier(estimator=RandomForestClassifier(10, random_state=0)),
]
CALIBRATED = [
    *PRESENCE,
    SUPERVISED,
    clone(SUPERVISED).set_params(n_restarts=1),
    vocat.PairwiseSVM(C=100),
    vocat.PairwiseSVM(C=100, max_exact=100, n_landmarks=100),
    vocat.OneAgainstAllSVM(C=100, kernel="chi2"),
]


def noise(rng, n_images=160, copies=1):
    """Counts with more words than images, so that any model can learn them by heart."""
    rates = rng.gamma(0.5, 6, (n_images, 300)).repeat(copies, axis=0)
    y = (rng.permutation(n_images) % N_CLASSES).repeat(copies)
    return rng.poisson(rates), y, np.arange(len(y)) // copies


def accuracy(y, probabilities):
    judged = ~np.isnan(probabilities).any(axis=1)
    assert judged.mean() > 0.9
    return (probabilities.argmax(axis=1) == y)[judged].mean()


def confidence(probabilities):
    return probabilities.max(axis=1).mean()


@pytest.mark.parametrize("model", PRESENCE, ids=repr)
@pytest.mark.parametrize("copies", [1, 3])
def test_held_out_scores_are_at_chance(rng, model, copies):
    X, y, groups = noise(rng, copies=copies)
    assert accuracy(y, clone(model).fit(X, y, groups).held_out_) < CHANCE + 0.12


def test_copies_do_leak_when_nothing_says_that_they_are_copies(rng):
    X, y, _ = noise(rng, copies=3)
    assert accuracy(y, vocat.PresenceClassifier().fit(X, y).held_out_) > 0.9


@pytest.mark.parametrize("model", PRESENCE, ids=repr)
def test_held_out_scores_of_several_labels_are_at_chance(rng, model):
    X, _, groups = noise(rng, 120, copies=2)
    labels = (rng.random((120, 3)) < 0.3).repeat(2, axis=0).astype(float)
    labels[::7, 0] = np.nan
    held_out = clone(model).fit(X, labels, groups).held_out_
    assert vocat.mean_average_precision(labels, held_out) < chance_aps(labels).mean() + 0.1


@pytest.mark.parametrize("model", CALIBRATED, ids=repr)
@pytest.mark.parametrize("copies", [1, 3])
def test_no_calibrated_model_is_sure_about_new_images(rng, model, copies):
    model = clone(model).fit(*noise(rng, copies=copies))
    assert confidence(model.predict_proba(noise(rng)[0])) < CHANCE + 0.12


@pytest.mark.parametrize(
    "model",
    [
        vocat.GMLDA(n_topics=10),
        vocat.GMLDA(n_topics=10, joint=True, label_weight=30),
        vocat.CorrLDA(n_topics=10),
    ],
    ids=repr,
)
def test_caption_models_score_new_images_at_chance(rng, model):
    assert clone(model).fit(*noise(rng)[:2]).score(*noise(rng, 400)[:2]) < CHANCE + 0.08


def test_every_setting_of_a_grid_is_at_chance_and_unsure(rng):
    (X, y, groups), (X_new, y_new, _) = noise(rng, copies=3), noise(rng, 400)
    settings = [{"C": cost, "gamma": gamma} for cost in (0.1, 100) for gamma in (2**-9, 2**-5)]
    for probabilities in grid_probabilities(vocat.PairwiseSVM(), settings, X, y, X_new, groups):
        assert accuracy(y_new, probabilities) < CHANCE + 0.08
        assert confidence(probabilities) < CHANCE + 0.12


@pytest.mark.parametrize("name", ["thesis", "topics"])
def test_a_forest_codebook_does_not_score_the_pictures_that_it_learned_from(rng, name):
    pictures = [cv2.resize(rng.random((5, 5, 3), np.float32), (40, 40)) for _ in range(120)]
    y = rng.permutation(120) % N_CLASSES
    recipe = vocat.recipe(name, codebook="forest", n_words=600, step=3, bin_sizes=(8,))
    if name == "topics":
        recipe.set_params(classifier__estimator__n_shared=5, classifier__estimator__n_restarts=1)
    assert accuracy(y, recipe.fit(pictures, y)[-1].held_out_) < CHANCE + 0.14
    leaky = clone(recipe[-1]).fit(recipe[0].transform(pictures), y)
    assert accuracy(y, leaky.held_out_) > 0.6


@pytest.mark.parametrize(
    "step",
    [
        vocat.InformationThresholds(),
        vocat.RandomizedPLSA(n_topics=3, n_models=6, classes_per_model=1),
        SUPERVISED,
        SelectKBest(k=40),
    ],
    ids=repr,
)
def test_no_step_that_reads_the_labels_flatters_a_recipe(rng, step):
    X, y, _ = noise(rng)
    steps = [("first", "passthrough"), ("second", step), ("classifier", vocat.PresenceClassifier())]
    assert accuracy(y, clone(Recipe(steps)).fit(X, y)[-1].held_out_) < CHANCE + 0.12


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_rare_class_is_found_nearly_as_often_as_by_the_best_rule(rng, kernel):
    priors, centres = np.array([0.48, 0.48, 0.04]), 3 * np.eye(3, 60)

    def draw(count):
        y = rng.choice(3, count, p=priors)
        return centres[y] + rng.normal(size=(count, 60)), y

    model, (X, y) = vocat.PresenceClassifier(kernel=kernel).fit(*draw(600)), draw(5000)
    best, chosen = (X @ centres.T + np.log(priors)).argmax(axis=1), model.predict(X)
    assert (chosen[y == 2] == 2).mean() > 0.75 * (best[y == 2] == 2).mean()
    assert (chosen == y).mean() > (best == y).mean() - 0.03
