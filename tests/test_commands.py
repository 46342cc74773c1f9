"""train, predict and evaluate, as a user runs them."""

import csv
import errno
import html
import io
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import lxml.html
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import vocat
from vocat import cli
from vocat.recipes.training import evaluate, train
from vocat.runtime.keys import digest

QUICK = ["--recipe", "fast", "-p", "n_gaussians", "16", "-p", "n_samples", "8000"]


@pytest.fixture(scope="module")
def trained(class_folders, tmp_path_factory, command):
    model = tmp_path_factory.mktemp("trained") / "model.vocat"
    return model, command("train", class_folders, "--out", model, *QUICK, "-p", "max_side", "200")


def test_training_reports_what_evaluating_finds(trained, class_folders, command):
    model, done = trained
    assert "48 of 48 photographs were shrunk to 200" in done.stdout
    report, account = model.with_name("model-report"), vocat.load_dataset(class_folders).account()
    assert account in html.unescape((report / "index.html").read_text(encoding="utf-8"))
    scores = json.loads(command("evaluate", model, class_folders, "--json").stdout)
    assert scores == json.loads((report / "summary.json").read_text(encoding="utf-8"))
    assert scores["mean_ap"] > 0.9 and scores["recognition_rate"] > 0.8 and scores["n_images"] == 12
    splits = pd.read_csv(report / "splits.csv")
    assert set(pd.read_csv(report / "scores.csv").image) == set(
        splits.image[splits.split == "test"]
    )


def test_a_new_process_predicts_the_same_and_explains(trained, class_folders, command, tmp_path):
    done = command("predict", trained[0], class_folders, cwd=tmp_path)
    table = pd.read_csv(io.StringIO(done.stdout))
    assert list(table) == ["path", "labels", "city", "coast", "forest"] and len(table) == 48
    np.testing.assert_allclose(
        table.iloc[:, 2:], vocat.load_model(trained[0]).predict_proba(list(table.path)), atol=1e-5
    )
    assert (table.labels == table.iloc[:, 2:].idxmax(axis=1)).all()
    command("predict", trained[0], table.path[0], table.path[0], "--explain", tmp_path)
    assert [Image.open(path).width for path in tmp_path.glob("*.jpg")] == [1050] * 2


def test_bad_files_are_all_named_and_cost_no_other_row(trained, class_folders, command, tmp_path):
    photos = shutil.copytree(class_folders, tmp_path / "photos")
    for name in ("city/empty.jpg", "coast/phone.heic"):
        (photos / name).write_bytes(b"")
    Image.new("RGB", (50, 50)).save(photos / "city/flat.png")
    done = command("predict", trained[0], photos, succeeds=False)
    assert all(name in done.stderr for name in ("empty.jpg", "phone.heic", "flat.png"))
    assert len(done.stdout.splitlines()) == 50 and "nan" not in done.stdout
    assert command("predict", trained[0], photos, "--skip-unreadable").stdout == done.stdout
    refused = command("train", photos, "--out", tmp_path / "m", *QUICK, succeeds=False)
    assert "empty.jpg" in refused.stderr and "phone.heic" in refused.stderr
    assert (
        "flat.png"
        in command(
            "train", photos, "--out", tmp_path / "m", *QUICK, "--skip-unreadable", "--all"
        ).stderr
    )


def test_evaluating_reads_only_the_photographs_that_it_scores(
    trained, class_folders, command, tmp_path
):
    photos = shutil.copytree(class_folders, tmp_path / "photos")
    vocat.load_dataset(photos).train.paths[0].write_bytes(b"damaged")
    assert json.loads(command("evaluate", trained[0], photos, "--json").stdout)["n_images"] == 12
    command("evaluate", trained[0], photos, "--all", succeeds=False)


def test_users_text_stays_text(class_folders, command, tmp_path):
    photos = shutil.copytree(class_folders, tmp_path / "photos")
    names = {"city": "=1+1", "coast": "<b>$x^$</b>", "forest": "None"}
    rows = [f"{path.name},{names[path.parent.name]}" for path in photos.glob("*/*.jpg")]
    (photos / "labels.csv").write_text("\n".join(["file,label", *rows]), encoding="utf-8")
    command("train", photos, "--out", tmp_path / "m", *QUICK, "--report", tmp_path / "r")
    page = (tmp_path / "r/index.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;" in page and "<b>$" not in page
    texts = [
        command("predict", tmp_path / "m", photos / "city").stdout,
        *(p.read_text(encoding="utf-8") for p in (tmp_path / "r").glob("*.csv")),
    ]
    cells = {cell for text in texts for row in csv.reader(io.StringIO(text)) for cell in row}
    assert "'=1+1" in cells and not any(cell.startswith("=") for cell in cells)


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["-p", "max_sied", "9"], "Did you mean 'max_side'"),
        (["--recipe", "fisherr"], "Did you mean 'fisher'"),
        (["-p", "patches", "many"], "whole number"),
    ],
)
def test_mistakes_get_a_clear_error(class_folders, command, tmp_path, arguments, message):
    assert (
        message
        in command(
            "train", class_folders, "--out", tmp_path / "m", *arguments, succeeds=False
        ).stderr
    )


def test_training_never_overwrites_another_kind_of_file(class_folders, command, tmp_path):
    (tmp_path / "notes.txt").write_bytes(b"mine")
    command("train", class_folders, "--out", tmp_path / "notes.txt", succeeds=False)
    assert (tmp_path / "notes.txt").read_bytes() == b"mine"


def no_space(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.fixture
def train_here(class_folders, tmp_path, monkeypatch):
    """`vocat train` in this process, where a test can make the disk fail."""
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    options = ["--out", tmp_path / "m", *QUICK, "-p", "max_side", "200"]
    return lambda: cli.main(["train", *map(str, [class_folders, *options])])


def test_a_disk_that_is_full_already_is_refused_before_training(train_here, monkeypatch, capsys):
    monkeypatch.setattr(tempfile, "TemporaryFile", no_space)
    monkeypatch.setattr(vocat.FisherVectors, "fit", lambda *_: pytest.fail("it trained"))
    assert train_here() == 1 and "cannot be written (No space" in capsys.readouterr().err


@pytest.mark.parametrize("watched", [True, False])
def test_a_disk_that_fills_during_training_loses_no_fit(
    trained, train_here, tmp_path, monkeypatch, capsys, watched
):
    syncs, keys = iter([no_space]), io.StringIO("\n")
    monkeypatch.setattr(os, "fsync", lambda file: next(syncs, int)(file))
    keys.isatty = lambda: watched
    monkeypatch.setattr(sys, "stdin", keys)
    assert train_here() == (0 if watched else 1)
    (saved,) = tmp_path.rglob("m")
    assert (saved == tmp_path / "m") == watched and str(saved) in capsys.readouterr().err
    assert digest(vocat.load_model(saved)) == digest(vocat.load_model(trained[0]))


def test_a_report_that_cannot_be_written_leaves_the_model(train_here, tmp_path, capsys):
    (tmp_path / "m-report").touch()
    assert train_here() == 1 and f"{tmp_path / 'm'} is saved" in capsys.readouterr().err
    assert len(vocat.load_model(tmp_path / "m")[-1].classes_) == 3


def test_evaluation_leaves_out_training_photographs_whatever_the_split(trained, class_folders):
    trial = evaluate(
        vocat.load_model(trained[0]),
        vocat.load_dataset(class_folders, random_state=5),
        use_all=True,
    )
    assert set(trial.split.ids) == set(vocat.load_dataset(class_folders).test.ids)
    assert "36 images were left out" in trial.notes[0]


@pytest.mark.parametrize(
    "name, changes",
    [
        ("fisher", {"n_gaussians": 8}),
        ("thesis", {"n_words": 60}),
        ("topics", {"n_words": 60, "n_shared": 8}),
    ],
)
def test_each_recipe_learns_and_survives_saving(class_folders, tmp_path, name, changes):
    data, model = vocat.load_dataset(class_folders), vocat.recipe(name, n_samples=5000, **changes)
    trial = train(model, data)
    assert vocat.mean_average_precision(trial.split.labels, trial.scores) > 0.85
    vocat.save_model(model, tmp_path / "m")
    np.testing.assert_array_equal(
        vocat.load_model(tmp_path / "m").predict_proba(data.test.paths), trial.scores
    )
    assert vocat.explain(model, data.test.paths[0], "Forest").shape == (240, 320)


def test_the_fisher_recipe_can_tell_left_from_right(rng):
    ys, xs = np.mgrid[:60, :60]
    slants = np.arange(40) % 2
    images = [
        0.5
        + 0.2 * np.sin((xs + (2 * s - 1) * ys) / rng.uniform(2, 4))
        + rng.uniform(-0.1, 0.1, xs.shape)
        for s in slants
    ]
    model = vocat.recipe("fisher", n_gaussians=8, n_samples=5000, min_side=None)
    model.fit(images[:20], slants[:20])
    assert model.score(images[20:], slants[20:]) == 1


def test_evidence_lies_in_the_true_boxes_and_masking_it_matters(demo, rng):
    model = vocat.recipe("fast")
    train(model, demo)
    inside, areas, drops = [], [], []
    for column, name in enumerate(demo.classes):
        for row in np.flatnonzero(demo.test.labels[:, column])[:3]:
            image, boxes = vocat.read_image(demo.test.paths[row]), np.zeros((240, 320), bool)
            for box in (box for box in demo.test.boxes[row] if box.name == name):
                boxes[int(box.top) : int(box.bottom) + 1, int(box.left) : int(box.right) + 1] = True
            evidence = vocat.explain(model, image, name)
            inside.append(boxes.flat[evidence.argmax()])
            areas.append(boxes.mean())
            strongest = evidence > np.quantile(evidence, 0.92)
            masks = [
                np.zeros_like(strongest),
                strongest,
                np.roll(strongest, rng.integers(60, 180, 2), (0, 1)),
            ]
            masked = [np.where(mask[..., None], image.mean(axis=(0, 1)), image) for mask in masks]
            odds = model[-1].log_odds(model[0].transform(masked))[:, column]
            drops.append(odds[0] - odds[1:])
    assert np.mean(inside) > 0.8 and np.mean(areas) < 0.2
    ours, at_random = np.mean(drops, axis=0)
    assert ours > 3 * max(at_random, 0.2)


@pytest.mark.parametrize("size, colour", [((50, 50), "black"), ((77, 131), (90, 140, 33))])
def test_a_flat_picture_is_named_and_gets_no_label_and_no_evidence(
    trained, command, tmp_path, size, colour
):
    Image.new("RGB", size, colour).save(tmp_path / "flat.png")
    done = command("predict", trained[0], tmp_path / "flat.png", "--explain", tmp_path / "why")
    table = pd.read_csv(io.StringIO(done.stdout))
    assert table.labels.isna().all() and table.iloc[0, 2:].sum() == pytest.approx(1, abs=1e-5)
    assert "flat.png" in done.stderr and not (tmp_path / "why").exists()


def test_a_report_replaces_no_file_of_the_users(train_here, tmp_path, capsys):
    (tmp_path / "m-report").mkdir()
    (tmp_path / "m-report/classes.csv").write_bytes(b"mine")
    assert train_here() == 1 and "classes.csv" in capsys.readouterr().err
    assert [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()] == [b"mine"]


def test_output_among_the_photographs_is_never_read_as_data(
    trained, class_folders, command, tmp_path
):
    photos = shutil.copytree(class_folders, tmp_path / "photos")
    one = next((photos / "city").iterdir())
    for place in ("evidence", "coast"):
        command("predict", trained[0], one, "--explain", photos / place)
    command("evaluate", trained[0], photos, "--report", photos)
    data = vocat.load_dataset(photos)
    assert data.classes == ["city", "coast", "forest"] and len(data.everything) == 48


def test_evaluating_knows_training_photographs_that_have_been_tagged(
    trained, class_folders, command, tmp_path
):
    photos = shutil.copytree(class_folders, tmp_path / "photos")
    for path in photos.glob("*/*.jpg"):
        content = path.read_bytes()
        path.write_bytes(content[:2] + b"\xff\xfe\x00\x09holiday" + content[2:])
    done = command("evaluate", trained[0], photos, "--all", "--json", "--report", tmp_path / "r")
    assert json.loads(done.stdout)["n_images"] == 12 and "36 images were left out" in done.stderr


def test_a_picture_that_gets_no_label_gets_no_evidence_and_no_box(command, demo, tmp_path):
    model = vocat.load_model(Path(__file__).with_name("data") / "v1-fisher.vocat")
    model[-1].threshold_ = np.ones_like(model[-1].threshold_)
    vocat.save_model(model, tmp_path / "m")
    outputs = "--explain", tmp_path / "why", "--boxes", tmp_path / "boxes.json"
    done = command("predict", tmp_path / "m", demo.test.paths[0], *outputs)
    assert pd.read_csv(io.StringIO(done.stdout)).labels.isna().all()
    coco = json.loads((tmp_path / "boxes.json").read_text(encoding="utf-8"))
    assert (len(coco["images"]), coco["annotations"]) == (1, []) and not (tmp_path / "why").exists()


def test_the_page_has_a_card_for_each_mistake(trained, class_folders, command, tmp_path):
    photos = shutil.copytree(class_folders, tmp_path / "photos")
    moved = next(p for p in vocat.load_dataset(photos).test.paths if p.parent.name == "forest")
    moved.rename(photos / "city" / moved.name)
    command("evaluate", trained[0], photos, "--all", "--report", tmp_path / "r")
    page = lxml.html.parse(tmp_path / "r/index.html")
    cards = [" ".join(" ".join(card.itertext()).split()) for card in page.xpath("//figure")]
    assert len(cards) == pd.read_csv(tmp_path / "r/mistakes.csv").image.nunique()
    assert any(f"{moved.name} True: city Ours: forest" in card for card in cards)
    assert f"right label to {12 - len(cards)} of 12" in page.xpath("string(//p[@class='answer'])")
    assert "It took city for forest in 1 picture" in page.xpath("string(//body)")


def test_predict_expands_wildcards_that_a_windows_shell_leaves(trained, class_folders, command):
    listed = command("predict", trained[0], *sorted(class_folders.glob("city/*.jpg")))
    assert command("predict", trained[0], class_folders / "city" / "*.jpg").stdout == listed.stdout
