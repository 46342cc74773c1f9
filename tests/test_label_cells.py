"""What a cell of labels means, in text files, workbooks and DataFrames."""

import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import vocat
from tests.sample_files import labels_of, pictures, put

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def read(tmp_path):
    """The labels of each row of a table, or None for one that is left out."""

    def labels(header, cells, **keywords):
        files = pictures("p{n}.jpg", range(len(cells)))
        rows = (f'"{name}",{cell}' for name, cell in zip(files, cells))
        put(tmp_path, files | {"labels.csv": "\n".join([f'"file",{header}', *rows])})
        found = labels_of(tmp_path, **keywords)
        return [found.get(name) for name in files]

    return labels


def test_a_blank_label_is_not_labelled_yet_and_a_dash_is_none(read, tmp_path):
    cells = ["cat", "", "-"]
    assert read("label", cells) == [["cat"], None, []]
    assert "p1.jpg" in vocat.load_dataset(tmp_path).notes[0]
    assert read("label", cells, blank="none") == [["cat"], [], []]


def test_a_blank_beside_a_tick_is_absent_but_a_blank_row_is_not_labelled_yet(read):
    cells = ["x,", ",x", ",", "-,"]
    assert read("cat,dog", cells) == [["cat"], ["dog"], None, []]
    assert read("cat,dog", cells, blank="none") == [["cat"], ["dog"], [], []]


def test_rs_bare_na_is_missing_and_its_quoted_one_is_a_class(read):
    assert read('"label"', ['"cat"', "NA", '"NA"']) == [["cat"], None, ["NA"]]


def test_tags_that_recombine_are_parted_at_spaces(read):
    cells = ["clear road", "haze road", "clear road water", "haze road water", "cloudy"]
    assert read("tags", cells) == [cell.split() for cell in cells]


@pytest.mark.parametrize("names", [["Pepper,_bell", "Tomato"], ["sea lion", "sea gull", "cat"]])
def test_a_comma_or_space_inside_a_class_stays(read, names):
    assert read("label", [f'"{name}"' for name in names]) == [[name] for name in names]


def test_the_separator_settles_a_doubt_either_way(read):
    cells = ["hot dog", "dog", "hot"]
    with pytest.raises(vocat.InputError, match="separator="):
        read("label", cells)
    assert read("label", cells, separator=" ")[0] == ["dog", "hot"]
    assert read("label", cells, separator=";")[0] == ["hot dog"]


def test_label_studios_several_choices(read):
    both = '"{""choices"": [""cat"", ""dog""]}"'
    assert read("choice", ["cat", both]) == [["cat"], ["cat", "dog"]]


def test_a_workbook_with_a_title_and_a_sheet_for_each_split(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the survey"])
    for split, rows in {"train": [[1, "cat"], [2, 7]], "test": [[3, "cat"], [4, None]]}.items():
        sheet = book.create_sheet(split)
        for row in [["Survey"], [], ["Photo", "Label"], *rows]:
            sheet.append(row)
    book.save(put(tmp_path, pictures("00{n}.jpg", range(1, 5))) / "survey.xlsx")
    assert labels_of(tmp_path) == {"001.jpg": ["cat"], "002.jpg": ["7"], "003.jpg": ["cat"]}
    assert vocat.load_dataset(tmp_path).test.ids == ["003.jpg"]
    assert labels_of(tmp_path, labels="survey.xlsx#test") == {"003.jpg": ["cat"]}


def test_a_merged_cell_speaks_for_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Survey"], ["file", "label"], ["p0", "cat"], ["p1"], ["p2", "dog"], ["p3"]]:
        book.active.append(row)
    book.active.merge_cells("A1:B1")
    book.active.merge_cells("B3:B4")
    book.save(put(tmp_path, pictures("p{n}.jpg", range(4))) / "survey.xlsx")
    assert labels_of(tmp_path) == {"p0.jpg": ["cat"], "p1.jpg": ["cat"], "p2.jpg": ["dog"]}


def test_a_dataframe_is_a_source_or_the_labels_of_a_folder(tmp_path):
    names = pictures("p{n}.jpg", range(4))
    frame = pd.DataFrame({"shot": list(names), "seen": [["cat", "dog"], ["dog"], [], np.nan]})
    expected = {"p0.jpg": ["cat", "dog"], "p1.jpg": ["dog"], "p2.jpg": []}
    assert labels_of(put(tmp_path, names), labels=frame) == expected
    frame["shot"] = [tmp_path / name for name in names]
    found = labels_of(frame, file_column="shot", label_column="seen")
    assert {Path(name).name: labels for name, labels in found.items()} == expected


@pytest.mark.parametrize(
    "keyword, value, near",
    [
        ("file_column", "fille", "file"),
        ("label_column", "lable", "label"),
        ("group_column", "patiemt", "patient"),
        ("split_column", "splt", "split"),
        ("blank", "non", "none"),
    ],
)
def test_a_misspelt_keyword_gets_the_near_match(read, keyword, value, near):
    with pytest.raises(vocat.InputError, match=f"Did you mean '{near}'"):
        read("label,patient,split", ["cat,1,train", "dog,2,test"], **{keyword: value})


def test_a_table_with_no_column_of_labels_is_named_as_the_cause(class_folders, tmp_path):
    for number, path in enumerate(sorted(class_folders.glob("city/*"))[:4]):
        shutil.copy(path, tmp_path / f"{number}.jpg")
    rows = (f"{number}.jpg,{number}.5,train\n" for number in range(4))
    (tmp_path / "sheet.csv").write_text("file,size,split\n" + "".join(rows), encoding="utf-8")
    with pytest.raises(vocat.InputError, match="has no column of labels among: file, size"):
        vocat.load_dataset(tmp_path)
