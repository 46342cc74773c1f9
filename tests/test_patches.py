"""The patch model, on made-up tokens whose objects are known. No network is needed."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

import vocat
from vocat.evaluation.intervals import chance_aps
from vocat.evaluation.places import box_of, overlap
from vocat.features.learned import PatchTokens
from vocat.models.linear import softmax
from vocat.runtime import spill

SIDE, N_CLASSES = 8, 3
PACKER = PatchTokens(patches=16)


def planted(n_pictures, seed, labels=None):
    """Rows of tokens, labels, and each object's box. Class k is 2 by 3 patches in band k."""
    looks, rng = np.random.default_rng(0).normal(size=(12, 384)), np.random.default_rng(seed)
    labels = rng.random((n_pictures, N_CLASSES)) < 0.35 if labels is None else labels
    rows, boxes = [], {}
    for row, present in enumerate(labels):
        kinds = rng.integers(N_CLASSES, len(looks), (SIDE, SIDE))
        for column in np.flatnonzero(present):
            left, top = rng.integers(SIDE - 2), 3 * column
            kinds[top : top + 2, left : left + 3] = column
            boxes[row, column] = left, top, left + 3, top + 2
        grid = looks[kinds] + rng.normal(0, 0.8, (SIDE, SIDE, 384))
        rows.append(PACKER._finish([rng.normal(size=(2, 384)), grid]))
    return np.array(rows), labels, boxes


@pytest.fixture(scope="module")
def fitted():
    rows, labels, _ = planted(90, 1)
    return vocat.PatchClassifier(n_jobs=1).fit(rows, labels)


def test_packing_keeps_each_tokens_direction_and_place(rng):
    whole, grid = rng.normal(size=(2, 384)), rng.normal(size=(3, 5, 384))
    for given, kept in zip((whole, grid), PatchTokens.unpack(PACKER._finish([whole, grid]))):
        cosines = (given * kept).sum(axis=-1) / np.linalg.norm(given, axis=-1)
        assert kept.shape == given.shape and cosines.min() > 0.9999


def test_whole_picture_labels_teach_it_where_the_objects_are(fitted):
    rows, labels, boxes = planted(30, 2)
    assert fitted.score(rows, labels) > 0.99
    for (row, column), truth in boxes.items():
        assert overlap(box_of(fitted.patch_maps(rows[row])[..., column], (SIDE, SIDE)), truth) > 0.6
    strongest = np.array([fitted.patch_maps(row).max(axis=(0, 1)) for row in rows])
    assert strongest[labels].min() > 0.5 > strongest[~labels].max()


def test_the_setting_counts_only_where_it_tells_the_classes_apart(fitted, rng):
    classes, settings = np.arange(N_CLASSES).repeat(20), rng.normal(size=(N_CLASSES, 384))
    rows = [
        PACKER._finish([rng.normal(size=(2, 384)) + [[0], [1]] * own, rng.normal(size=(4, 4, 384))])
        for own in settings[classes]
    ]
    model = vocat.PatchClassifier().fit(rows[::4], classes[::4])
    assert model.setting_weight_ > 0 and (model.predict(rows) == classes).all()
    without = vocat.PatchClassifier(setting_weight=0).fit(rows[::4], classes[::4])
    assert (without.predict(rows[1::4]) == classes[1::4]).mean() < 0.7
    assert fitted.setting_weight_ == 0  # Its settings are noise.


@pytest.mark.parametrize("shares", [{"patch_weight": 1}, {"patch_weight": 0, "setting_weight": 1}])
def test_random_labels_score_at_chance_even_when_held_out(rng, shares):
    rows, labels = planted(150, 3)[0], rng.random((150, N_CLASSES)) < 0.4
    model = vocat.PatchClassifier(**shares).fit(rows, labels)
    held_out = vocat.mean_average_precision(labels, model.held_out_)
    assert held_out < chance_aps(labels).mean() + 0.08


def test_threads_batches_the_disk_and_saving_change_nothing(fitted, tmp_path):
    rows, labels, _ = planted(90, 1)
    expected, on_disk = fitted.predict_proba(rows), spill.large_array(rows.shape, np.int8, 0)
    on_disk[:] = rows
    again = clone(fitted).set_params(n_jobs=2).fit(on_disk, labels)
    np.testing.assert_array_equal(again.predict_proba(rows), expected)
    np.testing.assert_allclose(fitted.predict_proba(rows[7:8]), expected[7:8], atol=1e-4)
    vocat.save_model(fitted, tmp_path / "model")
    loaded = vocat.load_model(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(rows), expected)
    np.testing.assert_array_equal(loaded.patch_maps(rows[0]), fitted.patch_maps(rows[0]))


@pytest.mark.parametrize("sizes", [(5, 5, 5), (1, 2, 9), (1, 1, 1)])
def test_very_small_classes_train(sizes):
    classes = np.arange(N_CLASSES).repeat(sizes)
    rows = planted(0, 4, np.eye(N_CLASSES, dtype=bool)[classes])[0]
    probabilities = vocat.PatchClassifier().fit(rows, classes).predict_proba(rows)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert min(sizes) < 5 or (probabilities.argmax(axis=1) == classes).all()


def test_blank_pictures_and_unknown_labels_are_passed_over(rng):
    rows, labels, _ = planted(60, 5)
    target = np.where(rng.random(labels.shape) < 0.15, np.nan, labels)
    rows[0], target[1] = 0, np.nan
    model = vocat.PatchClassifier().fit(rows, target)
    assert model.score(*planted(30, 6)[:2]) > 0.95
    assert np.isfinite(model.predict_proba(rows[:1])).all() and not model.patch_maps(rows[0]).any()


def test_other_vectors_and_a_bad_weight_are_refused(rng):
    rows, labels, _ = planted(12, 7)
    with pytest.raises(vocat.InputError, match="use PresenceClassifier"):
        vocat.PatchClassifier().fit(rng.random((12, 1152)), labels)
    with pytest.raises(vocat.InputError, match="from 0 to 1"):
        vocat.PatchClassifier(patch_weight=2).fit(rows, labels)
    with pytest.raises(vocat.InputError, match="setting_weight must be"):
        vocat.PatchClassifier(setting_weight="half").fit(rows, labels)


def test_softmax_regression_is_scikit_learns_on_whitened_vectors(rng):
    vectors = (rng.normal(size=(3000, 6)) * np.arange(1, 7) + 3).astype(np.float32)
    labels = (vectors[:, :3] / [1, 2, 3] + rng.normal(size=(3000, 3))).argmax(axis=1)
    weights, intercepts = softmax.softmax_regression(vectors, labels, 3, 0.02, 1)
    variances, axes = np.linalg.eigh(np.cov(vectors.T, bias=True))
    white = vectors @ axes / np.sqrt(variances + softmax._FLOOR * variances.mean())
    peer = LogisticRegression(alpha=0.02 * len(vectors), tol=1e-8).fit(white, labels)
    ours = np.exp(vectors @ weights + intercepts)
    np.testing.assert_allclose(
        ours / ours.sum(axis=1, keepdims=True), peer.predict_proba(white), atol=3e-3
    )
