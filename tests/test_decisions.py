"""Promises, statuses, sorting, suspect labels and the cache of features."""

import io
import ntpath
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.special import expit
from scipy.stats import norm

import vocat
from vocat.data.finding import find_files
from vocat.evaluation.promises import for_precision, for_recall
from vocat.features.descriptors import dinov2
from vocat.recipes.decisions import Decider
from vocat.recipes.feature_cache import vectors_of
from vocat.recipes.novelty import learn_familiar, unfamiliarity
from vocat.recipes.sorting import Sorter, folder_names
from vocat.recipes.training import train
from vocat.reports.trial_report import trial_folder, write_trial
from vocat.runtime.cache import cache_sizes, clear_cache


@pytest.mark.parametrize("gap, size", [(2.5, 3000), (4, 600)])
def test_promises_hold_in_nine_draws_of_ten_and_are_not_empty(rng, gap, size):
    kept, found = [], []
    for _ in range(100):
        present = rng.random(size) < 0.3
        scores = expit(rng.normal(gap * present))
        by_precision, by_recall = (
            find(present, scores, 0.9) for find in (for_precision, for_recall)
        )
        cuts = np.array([by_precision.threshold or 1 - 1e-9, by_recall.threshold])
        odds = np.log(cuts / (1 - cuts))
        recall, alarms = norm.sf(odds - gap), norm.sf(odds)
        precision = 0.3 * recall / (0.3 * recall + 0.7 * alarms)
        kept.append([precision[0] >= 0.9, recall[1] >= 0.9])
        found.append(recall[0])
    assert np.mean(kept, axis=0).min() >= 0.9 and np.median(found) > 0.6


@pytest.mark.parametrize("find", [for_precision, for_recall])
def test_the_labels_that_are_said_to_be_missing_are_enough(find):
    def promise(n_each):
        present = np.arange(2 * n_each) < n_each
        return find(present, np.linspace(0.99, 0.01, 2 * n_each), 0.95)

    threshold, more = promise(20)
    assert threshold is None and promise(20 + more).threshold and not promise(15 + more).threshold


def test_random_scores_support_no_promise(rng):
    assert for_precision(rng.random(2000) < 0.5, rng.random(2000), 0.8) == (None, None)


def test_a_new_cluster_is_flagged_and_few_known_pictures_are(rng):
    def drawn(classes):
        points = np.eye(40)[classes] + rng.normal(0, 0.1, (len(classes), 40))
        return (points / np.linalg.norm(points, axis=1, keepdims=True)).astype("f4")

    classes = np.arange(600) % 3
    familiar = learn_familiar(drawn(classes), np.eye(3)[classes], np.arange(600))
    assert 0.005 < (unfamiliarity(familiar, drawn(classes)) > 0).mean() <= 0.05
    assert (unfamiliarity(familiar, drawn(classes + 3)) > 0).mean() > 0.95


@given(st.lists(st.text(max_size=8) | st.sampled_from(["CON", "..", "_new", "A", "a", "a/b"])))
def test_any_classes_get_safe_and_different_folders(classes):
    names = folder_names(classes)
    assert len({name.casefold() for name in names}) == len(classes)
    assert not any(ntpath.isreserved(name) or name[0] in "._" or "/" in name for name in names)


def test_sorting_keeps_namesakes_and_users_files_and_can_be_repeated(tmp_path):
    photos = [tmp_path / folder / "1.jpg" for folder in ("a", "b", "sorted/cat")]
    for photo in photos:
        photo.parent.mkdir(parents=True)
        photo.write_text(photo.parent.name, encoding="utf-8")

    def after(*answers):
        sorter = Sorter(tmp_path / "sorted", ["cat", "dog"])
        for photo, answer in zip(photos, answers):
            sorter.add(photo, *answer)
        copies = tmp_path.glob("sorted/**/*.jpg")
        return {p.relative_to(tmp_path / "sorted").as_posix(): p.read_bytes() for p in copies}

    both = {"cat/1.jpg": b"cat", "cat/1-2.jpg": b"a", "cat/1-3.jpg": b"b"}
    assert after(([0], "sure"), ([0], "sure")) == after(([0], "sure"), ([0], "sure")) == both
    changed = {"cat/1.jpg": b"cat", "_unsure/dog/1.jpg": b"a", "_new/1.jpg": b"b"}
    assert after(([1], "unsure"), ([0], "new")) == changed
    assert all(photo.exists() for photo in photos)


@pytest.fixture(scope="module")
def mislabelled(class_folders, tmp_path_factory):
    """A model that was told that one forest is a city, with its folder and that picture."""
    folder = tmp_path_factory.mktemp("mislabelled")
    photos = shutil.copytree(class_folders, folder / "photos")
    wrong = min(photos.glob("forest/*"))
    wrong.rename(photos / "city" / wrong.name)
    data, model = vocat.load_dataset(photos), vocat.recipe("fast", n_gaussians=16, n_samples=8000)
    write_trial(
        train(model, data, use_all=True), data, model, trial_folder(None, folder / "m", "r")
    )
    vocat.save_model(model, folder / "m")
    return folder, wrong.name


def test_a_wrong_label_heads_the_suspects(mislabelled):
    folder, name = mislabelled
    assert pd.read_csv(folder / "m-r/suspects.csv").image[0].endswith(name)
    page = (folder / "m-r/index.html").read_text(encoding="utf-8")
    assert name in page.partition('id="suspects"')[2]


def test_predict_gives_details_and_sorts(mislabelled, scenes, command, tmp_path):
    photos = shutil.copytree(mislabelled[0] / "photos/coast", tmp_path / "photos")
    Image.new("RGB", (60, 60)).save(photos / "flat.png")
    Image.effect_noise((320, 240), 90).save(photos / "noise.png")
    options = "--details", "--precision", "0.6", "--sort-into", photos / "sorted"
    done = command("predict", mislabelled[0] / "m", photos, *options)
    table = pd.read_csv(io.StringIO(done.stdout))
    assert list(table) == ["path", "labels", "city", "coast", "forest", "confidence", "status"]
    assert list(table.status) == ["featureless", "new", *["sure"] * 16]
    folders = [path.parent.name for path in sorted(photos.glob("sorted/*/*"))]
    assert folders == ["_featureless", "_new", *["coast"] * 16]
    assert command("predict", mislabelled[0] / "m", photos, *options).stdout == done.stdout
    assert len(find_files(photos)) == len(find_files(photos / "sorted")) == 18


@pytest.mark.parametrize(
    "options, message",
    [({"recall": 0.95}, r"coast: about 5\d more"), ({"precision": 95}, "such as 0.95")],
)
def test_a_promise_that_cannot_be_made_is_refused(mislabelled, options, message):
    with pytest.raises(vocat.InputError, match=message):
        Decider(vocat.load_model(mislabelled[0] / "m"), **options)


def test_a_model_from_the_first_release_must_be_trained_again_for_details():
    model = vocat.load_model(Path(__file__).with_name("data") / "v1-fisher.vocat")
    with pytest.raises(vocat.InputError, match="Train it again"):
        Decider(model, details=True)


def test_features_are_kept_by_content_and_within_their_limit(
    class_folders, empty_cache, tmp_path, monkeypatch
):
    def tokens(image, patches):
        seen.append(image)
        return np.ones((1, 3), "f4"), *np.resize(image, (2, 1, 384))

    monkeypatch.setattr(dinov2, "tokens", tokens)
    monkeypatch.setattr(dinov2, "network", lambda: None)
    monkeypatch.setenv("VOCAT_FEATURE_CACHE_GB", "0.00006")
    seen, paths = [], sorted(class_folders.glob("*/*"))
    encoder = vocat.LearnedFeatures().fit(paths)
    expected = encoder.transform(paths)

    def computed(rows, photos=None):
        seen.clear()
        vectors = vectors_of(encoder, photos or paths[rows])
        np.testing.assert_array_equal(vectors, expected[rows])
        assert cache_sizes()["features"] <= 60_000
        return len(seen)

    assert [computed(slice(n)) for n in (4, 4, 6)] == [4, 0, 2]
    assert computed(slice(1, 2), [shutil.copy(paths[1], tmp_path / "renamed.jpg")]) == 0
    assert computed(slice(10, 40)) == 30 and computed(slice(10, 40)) < 22
    assert computed(slice(4)) == 4
    clear_cache()
    assert not (empty_cache / "features").exists()
