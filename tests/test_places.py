"""Boxes from maps, their scores, and the commands that give them."""

import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import vocat
from vocat.data.dataset import Box
from vocat.evaluation.places import box_of, hit_rates, judge, overlap, peak_of
from vocat.features.descriptors import dinov2

spans = st.lists(st.integers(0, 12), min_size=2, max_size=2, unique=True).map(sorted)
corners = st.tuples(spans, spans).map(lambda s: (s[0][0], s[1][0], s[0][1], s[1][1]))


def mask_of(box):
    mask = np.zeros((12, 12), bool)
    mask[box[1] : box[3], box[0] : box[2]] = True
    return mask


@given(corners, corners)
def test_overlap_counts_the_pixels(first, second):
    both, either = mask_of(first) & mask_of(second), mask_of(first) | mask_of(second)
    assert overlap(first, second) == pytest.approx(both.sum() / either.sum())


@given(corners, st.integers(20, 9000), st.integers(20, 9000))
def test_a_drawn_box_is_found_again_at_any_size(box, width, height):
    cell = np.array([width, height] * 2) / 12
    found = box_of(mask_of(box), (width, height))
    np.testing.assert_allclose(found / cell, box, atol=0.35)
    assert found[2] <= width and found[3] <= height
    x, y = peak_of(mask_of(box), (width, height)) / cell[:2]
    assert mask_of(box)[int(y), int(x)]


def test_the_box_takes_the_heaviest_region_and_with_no_evidence_everything():
    evidence = 0.9 * mask_of((6, 6, 11, 11)) + mask_of((0, 0, 1, 1))
    assert overlap(box_of(evidence, (12, 12)), (6, 6, 11, 11)) > 0.8
    assert box_of(-evidence, (30, 20)) == (0, 0, 30, 20)


def test_only_classes_with_a_plain_object_are_judged():
    boxes = [Box("cat", 0, 0, 40, 40), Box("Cat", 80, 80, 120, 120, True)]
    boxes.append(Box("dog", 0, 0, 9, 9, True))
    maps = np.dstack([mask_of((8, 8, 12, 12))] * 3).astype(float)
    expected = [[1, np.nan, np.nan]] * 2
    np.testing.assert_array_equal(judge(maps, boxes, ["cat", "dog", "cow"], (120, 120)), expected)
    assert judge(None, boxes, ["cat"], (120, 120)).tolist() == [[0], [0]]


def test_random_maps_point_at_chance(rng):
    boxes = [Box("cat", 0, 0, 235, 500)]  # With the tolerance, half of the picture.
    hits = [judge(rng.random((10, 10, 1)), boxes, ["cat"], (500, 500)) for _ in range(400)]
    low, high = np.percentile(hit_rates(hits)["pointing"], [0.5, 99.5])
    assert low < 0.5 < high and high - low < 0.2


@pytest.fixture(scope="module")
def trained(demo, tmp_path_factory, command, require):
    """The default recipe on some drawn objects, with few patches so that it is quick."""
    require(dinov2.available(), "DINOv2's weights")
    folder = tmp_path_factory.mktemp("located")
    (folder / "photos").mkdir()
    for path in demo.train.paths[:120]:
        shutil.copy(path, folder / "photos")
        shutil.copy(path.parents[1] / "Annotations" / f"{path.stem}.xml", folder / "photos")
    done = command("train", folder / "photos", "--out", folder / "m", "-p", "patches", "108")
    return folder, done


def test_the_default_recipe_beats_the_centre_and_says_so(trained, command):
    folder, done = trained
    scores = json.loads(command("evaluate", folder / "m", folder / "photos", "--json").stdout)
    assert scores == json.loads((folder / "m-report/summary.json").read_text(encoding="utf-8"))
    assert scores["pointing"] > scores["pointing_centre"] + 0.3
    assert scores["corloc"] > scores["corloc_centre"]
    assert "the centre of the picture gets" in done.stdout and "-p patches" in done.stdout
    assert {"pointing", "corloc"} < set(pd.read_csv(folder / "m-report/classes.csv"))


def test_boxes_are_in_the_upright_originals_pixels(trained, demo, command, tmp_path):
    folder, photos = trained[0], tmp_path / "new"
    (photos / "phone").mkdir(parents=True)
    model = vocat.load_model(folder / "m")
    source = demo.train.paths[model.predict_proba(demo.train.paths[:10]).max(axis=1).argmax()]
    large, exif = Image.open(source).resize((1600, 1200)), Image.Exif()
    exif[274] = 6
    large.save(photos / "upright.png")
    large.rotate(90, expand=True).save(photos / "phone/turned.jpg", exif=exif, quality=98)
    Image.new("RGB", (50, 40)).save(photos / "flat.png")
    line = "predict", folder / "m", photos, "--boxes", tmp_path / "boxes.json"
    table = pd.read_csv(io.StringIO(command(*line, "--explain", tmp_path / "why").stdout))
    coco = json.loads((tmp_path / "boxes.json").read_text(encoding="utf-8"))
    images = {image["id"]: image for image in coco["images"]}
    assert {image["file_name"]: (image["width"], image["height"]) for image in images.values()} == {
        "flat.png": (50, 40), "phone/turned.jpg": (1600, 1200), "upright.png": (1600, 1200),
    }  # fmt: skip
    n_labels = sum(len(labels.split(";")) for labels in table.labels.dropna())
    assert len(coco["annotations"]) == len(list((tmp_path / "why").glob("*.jpg"))) == n_labels > 1
    names = {category["id"]: category["name"] for category in coco["categories"]}
    for found in coco["annotations"]:
        (left, top, width, height), name = found["bbox"], names[found["category_id"]]
        box = left, top, left + width, top + height
        path = photos / images[found["image_id"]]["file_name"]
        np.testing.assert_allclose(box, vocat.locate(model, path, name), atol=1)
        assert overlap(box, np.multiply(vocat.locate(model, source, name), 5)) > 0.6


def test_corrected_boxes_are_never_replaced(trained, demo, command, tmp_path):
    line = "predict", trained[0] / "m", demo.test.paths[0], "--boxes", tmp_path / "boxes.json"
    command(*line)
    (tmp_path / "boxes.json").write_bytes(b"corrected")
    refused = command(*line, succeeds=False)
    assert not refused.stdout and (tmp_path / "boxes.json").read_bytes() == b"corrected"


def test_a_mirrored_view_adds_up_patch_by_patch(trained, demo):
    image = vocat.read_image(demo.test.paths[0])
    rows = vocat.PatchTokens(patches=48, augment="mirror").fit_transform([image, image[:, ::-1]])
    grid, mirrored = (vocat.PatchTokens.unpack(row)[1] for row in rows)
    np.testing.assert_allclose(grid, mirrored[:, ::-1], atol=0.01)


def test_without_weights_training_stops_and_names_the_other_recipe(
    class_folders, command, tmp_path, monkeypatch
):
    monkeypatch.setenv("VOCAT_DINOV2", str(tmp_path))
    done = command("train", class_folders, "--out", tmp_path / "m", succeeds=False)
    assert "--recipe fisher" in done.stderr and not (tmp_path / "m").exists()


def test_the_chapter_finds_objects_better_than_the_centre_does(command, require, tmp_path):
    require(dinov2.available(), "DINOv2's weights")
    small = "-p", "patches", "80", "-p", "max_images", "100", "-p", "n_words", "200"
    command("run", "--chapter", "09", *small, "--out", tmp_path)
    pointing = pd.read_csv(tmp_path / "tables/where_places.csv").set_index("map").pointing
    assert (pointing[["SupervisedLDA", "patch model"]] > pointing["the centre"] + 0.2).all()


def test_without_weights_the_chapter_says_how_to_get_them(command, tmp_path, monkeypatch):
    monkeypatch.setenv("VOCAT_DINOV2", str(tmp_path))
    done = command("run", "--chapter", "09", "--out", tmp_path / "out", succeeds=False)
    assert "set VOCAT_DINOV2 to a folder" in done.stderr
