import errno
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import vocat
from vocat.runtime import cache
from vocat.runtime.archive import read_archive, write_archive
from vocat.runtime.cache import remember
from vocat.runtime.fingerprint import PACKAGE
from vocat.runtime.keys import digest

leaves = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
trees = st.recursive(
    leaves | arrays(st.sampled_from(["f4", "i8", "?"]), (2, 3), elements=st.booleans()),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner)
        | st.dictionaries(st.text() | st.integers(), inner, max_size=3)
    ),
    max_leaves=6,
)


def never():
    raise AssertionError("computed again")


@given(trees)
def test_values_come_back_as_they_were(session_cache, value):
    write_archive(session_cache / "value.zip", value)
    assert repr(read_archive(session_cache / "value.zip")) == repr(value)


def test_tables_come_back(tmp_path):
    table = pd.DataFrame({"a": [1.5, np.nan], "b": ["x", "007"]}, index=pd.Index([3, 4], name="k"))
    write_archive(tmp_path / "t", table)
    pd.testing.assert_frame_equal(read_archive(tmp_path / "t"), table)


@pytest.mark.parametrize("spelling", [lambda path: path, str])
def test_a_changed_photograph_is_never_answered_from_the_cache(demo, tmp_path, spelling):
    bag = vocat.BagOfWords(n_words=20, n_samples=500).fit(demo.train.paths[:5])
    path = tmp_path / "photo.jpg"
    for source in demo.train.paths[:2]:
        shutil.copy(source, path)
        os.utime(path, (0, 0))
        assert (vocat.cached(bag.transform, [spelling(path)]) == bag.transform([source])).all()


def test_keys_follow_contents_and_parameters_but_not_paths_or_threads(demo, tmp_path):
    copy = shutil.copy(demo.train.paths[0], tmp_path / "other name.jpg")
    assert digest([copy]) == digest(demo.train.paths[:1])
    assert digest(vocat.PLSA(n_jobs=1).fit) == digest(vocat.PLSA().fit)
    different = [
        vocat.PLSA().fit,
        vocat.PLSA(n_topics=3).fit,
        vocat.PLSA().transform,
        1,
        "1",
        1.0,
        [[1], 2],
        [[1, 2]],
        np.eye(2),
        np.eye(2).ravel(),
        np.eye(2)[::-1],
    ]
    assert len(set(map(digest, different))) == len(different)


def test_an_edit_to_your_own_function_or_to_anything_it_uses_is_noticed():
    notebook = {"__name__": "__main__"}

    def after(cell):
        exec(cell, notebook)
        return vocat.cached(notebook["answer"], 10)

    assert after("k = 1\ndef helper(x): return x\ndef answer(x): return helper(x) + k") == 11
    assert after("k = 2") == 12
    assert after("def helper(x): return 2 * x") == 22
    assert after("def answer(x, more=5): return helper(x) + more") == 25
    assert after("def answer(x, more=6): return helper(x) + more") == 26
    assert after("class Box: size = 1\ndef answer(x): return Box().size") == 1
    assert after("Box.size = 3") == 3


def test_your_own_function_is_cached_unless_its_inputs_cannot_be_tracked(tmp_path):
    def draw(_):
        return os.urandom(8).hex()

    assert vocat.cached(draw, 1) == vocat.cached(draw, 1) != vocat.cached(draw, 2)
    for untrackable in (tmp_path, iter([1])):
        assert vocat.cached(draw, untrackable) != vocat.cached(draw, untrackable)


def test_code_that_was_edited_after_import_stores_nothing_under_the_new_codes_key(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "vocat", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "vocat/extra.py").write_bytes(b"def answer(): return 'old'")
    edit = "open('vocat/extra.py', 'wb').write(b\"def answer(): return 'newer'\")"

    def printed(between):
        code = f"import vocat.extra; {between}; print(vocat.cached(vocat.extra.answer))"
        return subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)

    assert printed(edit) == "old\n"
    assert printed("pass") == "newer\n"


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:900] + b"\1" + b[901:]]
)
def test_a_damaged_entry_is_computed_again(empty_cache, damage):
    remember("key", lambda: np.zeros(500))
    entry = empty_cache / "stages" / "key.zip"
    entry.write_bytes(damage(entry.read_bytes()))
    assert remember("key", lambda: "fresh") == "fresh"
    assert remember("key", never) == "fresh"


def test_a_full_disk_keeps_the_result_and_leaves_no_entry(empty_cache, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    remember("earlier", lambda: 1)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.warns(UserWarning, match="No space"):
        assert remember("key", lambda: 5) == 5
    assert {p.name for p in (empty_cache / "stages").iterdir()} == {"earlier.zip", ".vocat-written"}


def test_writers_of_one_entry_never_see_half_of_it(empty_cache):
    with ThreadPoolExecutor(8) as pool:
        results = list(
            pool.map(lambda n: remember(f"k{n % 3}", lambda: np.arange(300_000)), range(48))
        )
    assert all((result == np.arange(300_000)).all() for result in results)


def test_a_shared_cache_is_read_and_never_written(empty_cache, tmp_path, monkeypatch):
    remember("teacher", lambda: 1)
    monkeypatch.setenv("VOCAT_SHARED_CACHE", str(empty_cache))
    monkeypatch.setenv("VOCAT_CACHE", str(tmp_path / "student"))
    assert (remember("teacher", never), remember("own", lambda: 2)) == (1, 2)
    assert [path.name for path in empty_cache.rglob("*.zip")] == ["teacher.zip"]


def test_clearing_removes_only_what_vocat_wrote(empty_cache, class_folders, tmp_path, command):
    remember("key", lambda: np.zeros(250_000))
    archive = shutil.make_archive(tmp_path / "photos", "zip", class_folders)
    unpacked, edited = vocat.load_dataset(archive).train.paths[:2]
    names = "datasets/voc2008/a.jpg", "stages/results.zip", "scratch/notes.txt", "thesis.txt"
    theirs = [edited, *(empty_cache / name for name in names)]
    for path in theirs:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"keep")
    assert cache.cache_sizes()["stages"] > 2e6
    command("cache", "clear")
    assert cache.cache_sizes()["stages"] == 0 and unpacked.exists()
    assert edited.name in command("cache", "clear", "--datasets").stdout
    assert not unpacked.exists()
    assert all(path.read_bytes() == b"keep" for path in theirs)
