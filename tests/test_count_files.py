import csv

import numpy as np
import pandas as pd
import pytest

import vocat
from vocat.data.writing import csv_text, feature_table

CLEAN = "imgId,dim1,dim2,is_cat,is_NA\n000005,0.25,0.75,1,0\n2008_000008,1,0,1,1\n"


def read(tmp_path, text):
    (tmp_path / "features.csv").write_text(text, encoding="utf-8")
    data = vocat.load_dataset(tmp_path / "features.csv")
    whole = data.everything
    return data.classes, {
        i: (c.tolist(), y.tolist()) for i, c, y in zip(whole.ids, whole.counts, whole.indicator)
    }


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "Features, 2009\n\n"
        + CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n;;;;\r\n"),
        "IS_cat\tDIM2\tImgID\tDim1\tis_NA\n1\t7.5E-1\t000005\t25%\t0\n"
        "TRUE\t0\t2008_000008\t1.0\t1\n",
    ],
)
def test_feature_tables_as_spreadsheets_save_them(tmp_path, text):
    assert read(tmp_path, text) == (
        ["cat", "NA"],
        {"000005": ([0.25, 0.75], [1, 0]), "2008_000008": ([1, 0], [1, 1])},
    )


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("0.25", "-1", "line 2: dim1"), ("0.75", "", "line 2: dim2"), ("0.75", "nan", "dim2"),
        ("dim2", "dim3", "no column dim2"), ("2008_000008", "000005", "repeated"),
        ("0.25,0.75", '"1,250",3', "ambiguous"), ("1,1\n", "1,-1\n", "is_NA"),
    ],
)  # fmt: skip
def test_bad_feature_tables_name_the_cause(tmp_path, old, new, message):
    with pytest.raises(vocat.InputError, match=message):
        read(tmp_path, CLEAN.replace(old, new))


def test_exported_features_come_back_with_their_splits_and_unknown_labels(demo, tmp_path, rng):
    counts = {name: rng.poisson(3, (len(split), 7)) + 1 for name, split in demo.splits.items()}
    for name, split in demo.splits.items():
        text = csv_text(feature_table(counts[name], split, demo.classes))
        (tmp_path / f"{name}.csv").write_text(text, encoding="utf-8")
    for name, split in vocat.load_dataset(tmp_path).splits.items():
        assert split.ids == demo.splits[name].ids
        np.testing.assert_array_equal(split.indicator, demo.splits[name].indicator)
        np.testing.assert_allclose(
            split.counts, counts[name] / counts[name].sum(axis=1, keepdims=True), rtol=1e-6
        )


def test_ldac(tmp_path):
    files = {
        "train-data.dat": "2 0:3 2:1\r\n\r\n0\r\n",
        "train-label.dat": "0\n1\n",
        "test-data.dat": "1 3:5",
        "test-label.dat": "1",
    }
    for name, text in files.items():
        (tmp_path / name).write_bytes(text.encode())
    data = vocat.load_dataset(tmp_path)
    assert data.everything.counts.tolist() == [[3, 0, 1, 0], [0, 0, 0, 0], [0, 0, 0, 5]]
    assert data.test.target.tolist() == [1]
    for text, message in {
        "2 3:5": "line 1",
        "1 3:5\n1 0:1": "2 images",
        "1 999999999:1": "limit",
    }.items():
        (tmp_path / "test-data.dat").write_bytes(text.encode())
        with pytest.raises(vocat.InputError, match=message):
            vocat.load_dataset(tmp_path)


def test_text_that_looks_like_a_formula_stays_text():
    table = pd.DataFrame({"=SUM(A1)": ["=1+1", "@x", "-a", "b"], "n": [-1.5, 0, 1, 2]})
    rows = list(csv.reader(csv_text(table).splitlines()))
    assert [row[0] for row in rows] == ["'=SUM(A1)", "'=1+1", "'@x", "'-a", "b"]
    assert rows[1][1] == "-1.5"
