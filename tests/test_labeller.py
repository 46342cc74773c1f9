import os
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import FunctionTransformer

import vocat
from vocat.data.label_sheet import LabelSheet


def colours(paths):
    return np.array([vocat.read_image(path, 8).ravel() for path in paths])


@pytest.fixture
def folder(class_folders, tmp_path):
    """Photographs with no labels, whose true classes only the tests can tell from their names."""
    for number, path in enumerate(sorted(class_folders.glob("*/*.jpg"))):
        shutil.copy(path, tmp_path / f"{number:02}.jpg")
    return tmp_path


def truth(name):
    return ["city", "coast", "=dark forest"][int(name[:2]) // 16]


def test_labelling_from_nothing_gives_a_table_that_train_reads(folder):
    labeller = vocat.Labeller(folder, encoder=FunctionTransformer(colours), batch_size=16)
    assert len(set(map(truth, labeller.batch))) == 3 and not (folder / "labels.csv").exists()
    while labeller.batch:
        for name in labeller.batch:
            labeller.label(name, truth(name))
    data = vocat.load_dataset(folder)
    read = [data.classes[column] for column in data.everything.target]
    assert read == [truth(name) for name in data.everything.ids]
    assert len(read) == 48 and len(labeller.sheet.checks) == 8


def test_undo_goes_back_across_a_batch(folder):
    labeller = vocat.Labeller(folder, ["Cat"], encoder=FunctionTransformer(colours), batch_size=2)
    first, second = labeller.batch
    labeller.label(first, " cat ")
    labeller.label(second, "dog")
    assert first not in labeller.batch
    labeller.undo()
    assert labeller.batch == [first, second] and LabelSheet(folder).labels == {first: "Cat"}


def test_random_labels_are_estimated_at_chance(scenes, tmp_path, rng):
    for path in scenes.train.paths[:200]:
        shutil.copy(path, tmp_path)
    labeller = vocat.Labeller(tmp_path, encoder=FunctionTransformer(colours), batch_size=48)
    for _ in range(4):
        for name in labeller.batch:
            labeller.label(name, rng.choice(list("abcd")))
    assert labeller.accuracy.low < 0.25 < labeller.accuracy.high < 0.65


def test_a_spreadsheets_edits_and_the_labellers_both_survive(folder):
    sheet = LabelSheet(folder)
    sheet.assign("00.jpg", "city")
    sheet.assign("01.jpg", "city")
    sheet.assign("02.jpg", "coast")  # The spreadsheet was opened before this one.
    saved = "File;Label;notes\r\n00.jpg;town;blurred\r\n01.jpg;;\r\n05.JPG;café;\r\n"
    (folder / "labels.csv").write_bytes(saved.encode("utf-8-sig"))
    sheet.assign("03.jpg", "forest")
    table = pd.read_csv(folder / "labels.csv", index_col="File").fillna("")
    assert table.Label.tolist() == ["town", "", "café", "coast", "forest"]
    assert table.notes["00.jpg"] == "blurred" and len(sheet.labels) == 4


def test_a_label_outlives_a_locked_table_and_a_crash(folder, monkeypatch):
    def locked(*_):
        raise PermissionError

    LabelSheet(folder).assign("00.jpg", "city")
    with monkeypatch.context() as patch, pytest.raises(PermissionError, match="another program"):
        patch.setattr(os, "replace", locked)
        LabelSheet(folder).assign("00.jpg", "coast")
    with (folder / ".vocat-labels").open("ab") as journal:
        journal.write(b'\n["01.j')
    assert LabelSheet(folder).labels == {"00.jpg": "coast"}
    assert pd.read_csv(folder / "labels.csv").label.tolist() == ["coast"]


def test_a_table_that_is_not_understood_is_left_alone(folder):
    (folder / "labels.csv").write_bytes(b"my,notes\n1,2\n")
    with pytest.raises(vocat.InputError, match="column called"):
        LabelSheet(folder)
