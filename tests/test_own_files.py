"""The rule for writing: vocat deletes or replaces only what it wrote and nobody has changed."""

import tempfile
from contextlib import suppress
from pathlib import Path

import nbformat
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vocat
from tools.renew_notebooks import renew
from vocat.reports import book
from vocat.reports.handouts import copy_chapters
from vocat.runtime.files import OwnFiles, replacing

steps = st.tuples(
    st.sampled_from(["user writes", "write", "publish", "remove"]),
    st.sampled_from(["a", "b", "inner/a"]),
)


@given(st.lists(steps, max_size=12))
def test_no_sequence_of_writes_loses_a_users_file(sequence):
    with tempfile.TemporaryDirectory() as scratch:
        folder, theirs, ours = Path(scratch), {}, {}
        for number, (action, name) in enumerate(sequence):
            own, content = OwnFiles(folder), f"{number}".encode()
            if action == "user writes":
                (folder / name).parent.mkdir(exist_ok=True)
                (folder / name).write_bytes(content)
                theirs[name] = content
            elif action == "remove":
                own.remove()
                ours = {}
            else:
                with suppress(vocat.InputError):
                    own.write(name, content) if action == "write" else own.publish({name: content})
                if name not in theirs:
                    ours = (ours if action == "write" else {}) | {name: content}
            files = (path for path in folder.rglob("[ab]") if path.is_file())
            found = {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
            assert found == ours | theirs


def test_a_file_is_replaced_whole_or_not_at_all(tmp_path):
    (tmp_path / "model").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "model") as scratch:
        scratch.write_bytes(b"half")
        raise KeyboardInterrupt
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_table_that_excel_holds_open_is_named_before_anything_is_replaced(tmp_path, monkeypatch):
    own, plain_open = OwnFiles(tmp_path), Path.open
    own.publish({"index.html": "old", "summary.csv": "old"})

    def as_on_windows(path, mode="r", *more, **options):
        if path.name == "summary.csv" and mode != "rb":
            raise PermissionError(13, "Access is denied")
        return plain_open(path, mode, *more, **options)

    monkeypatch.setattr(Path, "open", as_on_windows)
    with pytest.raises(PermissionError, match=r"summary\.csv .* open in another program"):
        own.publish({"index.html": "new", "summary.csv": "new"})
    assert [path.read_bytes() for path in tmp_path.glob("[is]*")] == [b"old", b"old"]


@pytest.mark.parametrize("name", ["01_dataset.ipynb", "index.html"])
def test_a_run_refuses_a_folder_with_a_teachers_file(command, tmp_path, name):
    (tmp_path / name).write_bytes(b"mine")
    done = command("run", "--chapter", "1", "--out", tmp_path, succeeds=False)
    assert name in done.stderr and "0.1.0" in done.stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"mine"]


def test_copies_keep_a_readers_edits(command, tmp_path):
    command("lab", tmp_path, "--copy-only")
    (tmp_path / "03_svm.ipynb").write_bytes(b"my work")
    (tmp_path / "03_svm.py").unlink()
    assert copy_chapters(tmp_path) == (len(book.NOTEBOOKS) - 1, 1)
    assert (tmp_path / "03_svm.ipynb").read_bytes() == b"my work"
    assert not (tmp_path / "03_svm.py").exists()


def test_renewing_a_notebook_never_loses_an_edit(tmp_path):
    script, path = tmp_path / "chapter.py", tmp_path / "chapter.ipynb"
    for source in ("print(1)", "print(2)"):
        script.write_text(f"# %%\n{source}", encoding="utf-8")
        assert renew([script]) is None
    notebook = nbformat.read(path, 4)
    assert notebook.cells[0].outputs[0].text == "2\n"
    notebook.cells[0].source = "'An edit in the notebook alone.'"
    nbformat.write(notebook, path)
    assert path.name in renew([script])
    assert nbformat.read(path, 4) == notebook
