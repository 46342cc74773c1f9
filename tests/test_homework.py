import csv
import json
import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec

import nbformat
import numpy as np
import pytest

import vocat
from vocat.lessons.exercises import check
from vocat.reports import book, homework
from vocat.reports.handouts import copy_chapters


def secrets(script):
    """Each line of a solution, a hidden test or an explanation that the lesson itself lacks."""
    cells, found = book.read_chapter(script).cells, []
    lesson = "\n".join(cell.source for cell in cells if not homework.role(cell))
    for cell in filter(homework.role, cells):
        parts = re.findall(r"### BEGIN [A-Z ]+\n(.*?)### END", cell.source, re.DOTALL)
        found += "".join(parts or [cell.source]).splitlines()
    return [line.strip() for line in found if len(line.strip()) > 24 and line.strip() not in lesson]


def text_of(path):
    return "\n".join(cell.source for cell in nbformat.read(path, 4).cells)


@pytest.mark.parametrize("script", book.CHAPTERS.values(), ids=book.CHAPTERS)
def test_each_chapter_has_three_functions_and_an_experiment(script):
    cells = list(filter(homework.role, homework.for_teacher(book.read_chapter(script)).cells))
    assert list(map(homework.role, cells)) == [*["exercise", "check"] * 4, "explanation"]
    assert [cell.metadata.nbgrader["points"] for cell in cells[1::2]] == [1, 1, 1, 2]
    for exercise, tests in zip(cells[::2], cells[1::2]):
        name = exercise.metadata.nbgrader["grade_id"].removesuffix("-exercise")
        assert name in tests.source.partition("### BEGIN HIDDEN TESTS")[2]


def test_a_wrong_answer_is_explained_and_fails_only_when_it_is_graded(capsys):
    def root_sift(descriptors):
        return np.sqrt(descriptors)

    check(root_sift)
    assert "should give [[0.5, 0.866" in capsys.readouterr().out
    with pytest.raises(AssertionError):
        check(root_sift, must_pass=True)


def test_students_get_checks_and_no_solutions_even_from_a_full_copy(command, tmp_path):
    copy_chapters(tmp_path)
    for name, script in book.CHAPTERS.items():
        assert all(line in text_of(tmp_path / f"{name}.ipynb") for line in secrets(script))
    command("lab", tmp_path, "--copy-only", "--student")
    paths = sorted(tmp_path.glob("[0-9]*"))
    assert [path.name for path in paths] == [f"{name}.ipynb" for name in book.CHAPTERS]
    for path, script in zip(paths, book.CHAPTERS.values()):
        text, notebook = text_of(path), json.loads(path.read_bytes())
        assert [line for line in secrets(script) if line in text] == []
        assert text.count("Your answer") == 4 and text.count("\ncheck(") == 3
        assert "jupytext" not in notebook["metadata"]
        assert not any(cell.get("outputs") for cell in notebook["cells"])


def test_a_handout_is_refused_where_an_edited_copy_has_solutions(tmp_path):
    copy_chapters(tmp_path)
    with (tmp_path / "03_svm.py").open("ab") as script:
        script.write(b"# A teacher's note.")
    with pytest.raises(vocat.InputError, match=r"03_svm\.py"):
        copy_chapters(tmp_path, "student")


def test_nbgrader_gives_the_solutions_full_marks_and_a_blank_copy_none(require, demo, tmp_path):
    require(find_spec("nbgrader"), "nbgrader")

    def nbgrader(*words):
        line = [sys.executable, "-m", "nbgrader", *words, "--CourseDirectory.course_id=vision"]
        done = subprocess.run(line, cwd=tmp_path, capture_output=True, encoding="utf-8", env=quiet)
        assert done.returncode == 0, done.stderr

    # nbgrader looks for its own programs on the PATH.
    programs = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    quiet = os.environ | {"VOCAT_HEADLESS": "1", "PATH": programs}
    copy_chapters(tmp_path / "source/all", "teacher")
    (tmp_path / "source/week1").mkdir()
    shutil.copy(tmp_path / "source/all/01_dataset.ipynb", tmp_path / "source/week1")
    nbgrader("generate_assignment", "--assignment=*")
    for name, script in book.CHAPTERS.items():
        released = text_of(tmp_path / f"release/all/{name}.ipynb")
        assert [line for line in secrets(script) if line in released] == []
    for student, folder in (("solved", "source"), ("blank", "release")):
        shutil.copytree(tmp_path / folder / "week1", tmp_path / f"submitted/{student}/week1")
    nbgrader("autograde", "week1", "--Execute.timeout=600")
    nbgrader("export", "--assignment=week1")
    rows = csv.DictReader((tmp_path / "grades.csv").read_text(encoding="utf-8").splitlines())
    marks = {row["student_id"]: (row["score"], row["max_score"]) for row in rows}
    assert marks == {"solved": ("5.0", "5.0"), "blank": ("0.0", "5.0")}
