import errno
import os
import shutil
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


def test_functions_whose_code_cannot_be_tracked_are_refused():
    with pytest.raises(vocat.InputError, match="cannot tell"):
        vocat.cached(lambda: 1)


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
    assert [path.name for path in (empty_cache / "stages").iterdir()] == ["earlier.zip"]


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


def test_clearing_spares_downloads_and_other_files(empty_cache, command):
    remember("key", lambda: np.zeros(250_000))
    for name in ("datasets/voc/a.jpg", "thesis.txt"):
        (empty_cache / name).parent.mkdir(parents=True, exist_ok=True)
        (empty_cache / name).write_bytes(b"keep")
    assert "2.0 MB" in command("cache").stdout
    command("cache", "clear")
    assert cache.cache_sizes() == {"stages": 0, "datasets": 4, "scratch": 0}
    assert (empty_cache / "thesis.txt").exists()
