"""A data set never shrinks in silence, and the account says what was read."""

import io
import json
import os
import sys
import tarfile
import zipfile

import pytest

import vocat
from tests.sample_files import pictures, put, table
from vocat.data.writing import csv_text
from vocat.study.tables import split_table

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.usefixtures("empty_cache"),
]


@pytest.fixture
def photos(tmp_path):
    return put(tmp_path / "photos", pictures("{kind}/{n}.jpg"))


def zipped(photos, name):
    """A zip of the first photograph, whose name is these bytes, with no flag for UTF-8."""
    content, stand_in = io.BytesIO(), "x" * len(name)
    with zipfile.ZipFile(content, "w") as archive:
        archive.write(photos / "cat/0.jpg", stand_in)
        archive.write(photos / "dog/1.jpg", "dog/1.jpg")
    path = photos.with_suffix(".zip")
    path.write_bytes(content.getvalue().replace(stand_in.encode(), name))
    return path


@pytest.mark.parametrize("extra", [0, 100])
def test_a_tar_cut_between_two_files_is_refused(photos, extra):
    path = photos.with_suffix(".tar")
    with tarfile.open(path, "w") as archive:
        archive.add(photos, "photos")
    assert len(vocat.load_dataset(path).everything) == 6
    with tarfile.open(path) as archive:
        last = archive.getmembers()[-1].offset
    os.truncate(path, last + extra)
    with pytest.raises(vocat.InputError, match="not a whole"):
        vocat.load_dataset(path)


def test_an_archive_that_fails_its_checksum_is_refused(photos):
    tar = photos.with_suffix(".tgz")
    with tarfile.open(tar, "w:gz", compresslevel=0) as archive:
        archive.add(photos, "photos")
    for path in (tar, zipped(photos, b"cat/0.jpg")):
        path.write_bytes(path.read_bytes().replace(b"JFIF", b"JFIX", 1))
        with pytest.raises(vocat.InputError, match="not a whole"):
            vocat.load_dataset(path)


def test_a_deflate64_zip_is_named_for_what_it_is(photos):
    path = zipped(photos, b"cat/0.jpg")
    content = bytearray(path.read_bytes())
    content[content.index(b"PK\1\2") + 10] = 9  # The method, in the first entry of the directory.
    path.write_bytes(content)
    with pytest.raises(vocat.InputError, match="Deflate64"):
        vocat.load_dataset(path)


def test_names_in_a_zip_from_a_mac_or_from_windows(photos):
    assert vocat.load_dataset(zipped(photos, "猫/10:05.jpg".encode())).classes == ["dog", "猫"]
    path = zipped(photos, "côte/0.jpg".encode("cp850"))
    with pytest.raises(vocat.InputError, match="encoding="):
        vocat.load_dataset(path)
    assert vocat.load_dataset(path, encoding="cp850").classes == ["côte", "dog"]


def test_a_folder_that_cannot_be_opened_is_named(photos, monkeypatch):
    scandir = os.scandir

    def locked(folder):  # Permissions would not stop an administrator.
        if folder == photos / "dog":
            raise PermissionError(13, "Permission denied")
        return scandir(folder)

    monkeypatch.setattr(os, "scandir", locked)
    with pytest.raises(vocat.InputError, match="dog: Permission denied"):
        vocat.load_dataset(photos)


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
def test_a_link_to_an_unmounted_drive_is_named(photos, tmp_path):
    (photos / "owl").symlink_to(tmp_path / "drive/owl")
    with pytest.raises(vocat.InputError, match="owl: a link"):
        vocat.load_dataset(photos)
    put(tmp_path, {"drive/owl/7.jpg": None})
    assert "owl" in vocat.load_dataset(photos).classes


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_latin1_file_name_can_be_written_to_a_table(photos):
    (photos / "cat/0.jpg").rename(photos / os.fsdecode(b"cat/caf\xe9.jpg"))
    data = vocat.load_dataset(photos)
    assert rb"cat/caf\xe9.jpg" in csv_text(split_table(data)).encode()
    assert all(vocat.read_image(path).size for path in data.everything.paths)


def test_all_that_is_left_out_is_named(photos):
    put(photos, {"unsorted/9.jpg": None, "cat/0_mask.png": None, "owl/notes.txt": "none yet"})
    put(photos.parent, {"more.zip": "not unpacked"})
    account = vocat.load_dataset(photos.parent).account(full=True)
    assert all(name in account for name in ("9.jpg", "0_mask.png", "owl\n", "more.zip"))


@pytest.fixture
def survey(tmp_path):
    text = table("file,species,disease,age", "p{n},{kind},<b>,7") + "p6,,,\n"
    return put(tmp_path / "survey", pictures("p{n}.jpg", range(8)) | {"a.csv": text})


def test_a_notebook_shows_the_account_with_names_as_text(survey):
    page = vocat.load_dataset(survey, label_column="disease")._repr_html_()
    assert "&lt;b&gt; (6)" in page and "<b>" not in page
    assert all(word in page for word in ("a.csv", "disease", "age", "p6", "p7.jpg"))


def test_inspect_gives_advice_as_flags_and_the_account_as_json(survey, command):
    assert "--label-column species" in command("inspect", survey, succeeds=False).stderr
    account = json.loads(command("inspect", survey, "--label-column", "species", "--json").stdout)
    sizes = {name: sum(counts.values()) for name, counts in account["classes"].items()}
    assert sizes == {"cat": 2, "dog": 2, "fox": 2}
    assert [note["items"] for note in account["notes"] if note["items"]] == [["p6"], ["p7.jpg"]]
