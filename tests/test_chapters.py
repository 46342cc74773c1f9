"""The notebooks, run through ``vocat run`` and through plain papermill. Solutions run with them."""

import ast
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import lxml.html
import nbformat
import pandas as pd
import papermill
import psutil
import pytest

import vocat
from tests.processes import all_end
from vocat.features.descriptors import dinov2
from vocat.lessons.parameters import check_parameters, note_defaults
from vocat.reports import book, homework, planning
from vocat.reports.report import _linked_pages

ONE_SET = ["--feature-set", "dSIFT500"]
SHORT = ["-p", "n_iter", "30", "-p", "n_inference_iter", "30"]


@pytest.fixture(scope="module")
def report(command, tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    return out, command("run", *ONE_SET, *SHORT, "-p", "n_repeats", "1", "--out", out)


@pytest.fixture
def new_cache(demo, session_cache, empty_cache):
    """It has the demo's pictures, and no results."""
    (drawn,) = (p for p in session_cache.glob("datasets/*") if p in demo.train.paths[0].parents)
    shutil.copytree(drawn, empty_cache / "datasets" / drawn.name)
    return empty_cache


def test_a_run_prints_and_writes_scores_that_can_be_recomputed(report, demo):
    out, done = report
    summary = pd.read_csv(out / "summary.csv")
    assert list(summary)[:5] == ["feature_set", "model", "mean_ap", "median_ap", "seed"]
    assert (
        summary.model.tolist() == ["svm", "lda"]
        and str(out.resolve() / "index.html") in done.stdout
    )
    for row in summary.itertuples():
        scores = pd.read_csv(out / f"scores/dSIFT500_{row.model}.csv")[demo.classes]
        assert row.mean_ap == pytest.approx(
            vocat.mean_average_precision(demo.test.indicator, scores)
        )
        assert 0.55 < row.mean_ap_low < row.mean_ap < row.mean_ap_high < 0.95
        assert f"{100 * row.mean_ap:.1f}" in done.stdout


def test_the_report_is_whole_offline_and_says_that_it_is_synthetic(report):
    out, done = report
    for page in out.glob("*.html"):
        text = page.read_text(encoding="utf-8")
        assert "synthetic" in text
        tree = lxml.html.fromstring(text)
        assert "$" not in "".join(tree.xpath("//p/text() | //li/text()"))
        for link in tree.xpath("//a/@href"):
            assert link[1:] in tree.xpath("//@id") if link[0] == "#" else (out / link).exists()
        assert all(source.startswith("data:") for source in tree.xpath("//@src"))
    assert (out / "04_lda_dSIFT500.html").read_text(encoding="utf-8").count(
        "<details><summary>Solution"
    ) == 4
    assert all("synthetic" in table.read_text(encoding="utf-8") for table in out.rglob("*.csv"))
    assert "synthetic" in done.stdout
    assert (
        {p.stem for p in out.glob("figures/*.pdf")}
        == {p.stem for p in out.glob("figures/*.png")}
        != set()
    )


def test_the_report_opens_with_the_answer_and_its_pages_lead_to_one_another(report):
    out, visited = report[0], []
    tree = lxml.html.parse(out / "index.html")
    assert "the SVM beats the topic model" in tree.xpath("string(//p[@class='answer'])")
    while following := tree.xpath("//a[@rel='next']/@href"):
        tree = lxml.html.parse(out / following[0])
        assert tree.xpath("(//a[@rel='prev']/@href)[1]") == visited[-1:]
        assert len(tree.xpath("//nav[@class='contents']//a")) == len(tree.xpath("//h2")) > 3
        visited.append(following[0])
    assert visited == sorted(path.name for path in out.glob("0*.html"))


def test_a_page_leads_to_the_next_chapter_on_its_own_feature_set(tmp_path):
    names = ["01", "02_dSIFT300", "02_dSIFT500", "03_dSIFT300", "03_dSIFT500", "05"]
    chapters = {n: {"chapter": n[:2], "title": n[:2], "feature_set": n[3:]} for n in names}
    pages = _linked_pages(
        chapters, {f"{n}.html": b'<nav class="turn"></nav>' for n in names}, tmp_path
    )
    following = [
        lxml.html.fromstring(page).xpath("//a[@rel='next']/@href") for page in pages.values()
    ]
    expected = ["02_dSIFT500", "03_dSIFT300", "03_dSIFT500", "05", "05"]
    assert following == [[f"{name}.html"] for name in expected] + [[]]


def test_a_second_run_is_served_from_the_cache(report, command, tmp_path):
    command("run", *ONE_SET, *SHORT, "-p", "n_repeats", "1", "--out", tmp_path)
    for name in ("summary.csv", "04_lda_dSIFT500.ipynb"):  # A notebook holds its own start times.
        assert (tmp_path / name).read_bytes() == (report[0] / name).read_bytes()


@pytest.mark.parametrize("stop", ["kill", "interrupt"])
def test_a_stopped_run_resumes_with_the_same_results(report, command, tmp_path, new_cache, stop):
    if stop == "interrupt" and sys.platform == "win32":
        pytest.skip("Windows cannot send Ctrl-C to one process")
    arguments = ["run", *ONE_SET, "--chapter", "3", "--out", str(tmp_path / "out")]
    # A shell's background jobs inherit an ignored Ctrl-C, so turn it back on.
    listen = "import signal as s; s.signal(s.SIGINT, s.default_int_handler); import vocat.__main__"
    process = psutil.Popen([sys.executable, "-c", listen, *arguments])
    while len(list(new_cache.glob("stages/*.zip"))) < 2 and process.poll() is None:
        time.sleep(0.02)
    kernels = process.children(recursive=True)
    process.kill() if stop == "kill" else process.send_signal(signal.SIGINT)
    assert process.wait(60) != 0
    assert all_end(kernels)
    finished = {path: path.stat().st_mtime_ns for path in new_cache.glob("stages/*.zip")}
    command(*arguments)
    assert finished == {path: path.stat().st_mtime_ns for path in finished}
    name = "scores/dSIFT500_svm.csv"
    assert (tmp_path / "out" / name).read_bytes() == (report[0] / name).read_bytes()


def test_two_runs_share_one_cache(report, command, tmp_path, new_cache):
    def scores(name):
        command("run", *ONE_SET, "--chapter", "3", "--out", tmp_path / name)
        return (tmp_path / name / "scores/dSIFT500_svm.csv").read_bytes()

    with ThreadPoolExecutor() as pool:
        assert set(pool.map(scores, "ab")) == {(report[0] / "scores/dSIFT500_svm.csv").read_bytes()}


def test_a_failed_chapter_gives_its_cause_and_keeps_what_finished(class_folders, command, tmp_path):
    photos = shutil.copytree(class_folders, tmp_path / "photos")
    (photos / "forest/zz.jpg").write_bytes(b"not a picture")
    done = command("run", "--dataset", photos, *ONE_SET, "--out", tmp_path / "out", succeeds=False)
    assert "02_features_dSIFT500 failed" in done.stderr and "zz.jpg" in done.stderr
    assert "01_dataset.html" in (tmp_path / "out/index.html").read_text(encoding="utf-8")
    assert not list((tmp_path / "out").glob("03*"))


def test_class_folders_with_options_and_seeds(class_folders, command, tmp_path):
    sets = ["--feature-set", "hcsift300", "--feature-set", "dSIFT500:n_words=60,root=true"]
    small = ["--chapter", "5", *SHORT, "-p", "n_repeats", "1", "-p", "n_topics", "8"]
    command("run", "--dataset", class_folders, *sets, *small, "--seeds", "0,1", "--out", tmp_path)
    summary = pd.read_csv(tmp_path / "summary.csv")
    assert set(summary.feature_set) == {"dSIFT500:n_words=60,root=true", "hCSIFT300"}
    assert sorted(summary.seed) == [0] * 4 + [1] * 4
    assert (summary.recognition_rate > 0.6).all()


def test_exported_features_go_through_chapters_3_to_5(report, command, tmp_path):
    table = report[0] / "features" / "dSIFT500"
    command("run", "--dataset", table, *SHORT, "-p", "n_repeats", "1", "--out", tmp_path)
    ours, again = (pd.read_csv(folder / "summary.csv").mean_ap for folder in (report[0], tmp_path))
    assert sorted(path.name[:2] for path in tmp_path.glob("*.ipynb")) == ["03", "04", "05"]
    assert abs(ours - again)[0] < 0.002 and abs(ours - again)[1] < 0.04


@pytest.mark.parametrize(
    "chapter, parameters, model",
    [
        ("06", ["-p", "n_runs", "2"], "r-plsa, N = 2"),
        ("07", ["-p", "n_seeds", "1", "--feature-set", "hSIFT300"], "supervised-lda"),
        ("08", [], "mirror and pyramid"),
    ],
)
def test_later_chapters(command, class_folders, tmp_path, chapter, parameters, model):
    command("run", "--dataset", class_folders, "--chapter", chapter, *parameters, "--out", tmp_path)
    assert pd.read_csv(tmp_path / "summary.csv").set_index("model").mean_ap[model] > 0.75


def test_the_project_goes_from_labels_to_sorted_folders(command, require, class_folders, tmp_path):
    require(dinov2.available(), "DINOv2's weights")
    given = (
        "-p",
        "folder",
        shutil.copytree(class_folders, tmp_path / "photos"),
        "-p",
        "precision",
        "0.6",
    )
    command("run", "--chapter", book.NOTEBOOKS["project"], *given, cwd=tmp_path)
    copies = list(tmp_path.glob("my-project/sorted/[a-z]*/*.jpg"))
    assert len(copies) > 40 and all(
        (class_folders / c.parent.name / c.name).exists() for c in copies
    )


def test_plain_papermill_saves_files_and_refuses_a_misspelt_parameter(tmp_path):
    def run(*parameter):
        chapter, saving = book.FOLDER / "01_dataset.ipynb", ["-p", "out", "results"]
        line = [sys.executable, "-m", "papermill", chapter, "out.ipynb", *saving, "-p", *parameter]
        return subprocess.run(line, cwd=tmp_path, capture_output=True, encoding="utf-8")

    assert "Did you mean 'official_classes'" in run("oficial_classes", "true").stderr
    assert not (tmp_path / "results").exists()
    assert run("official_classes", "true").returncode == 0
    assert {path.suffix for path in tmp_path.glob("results/*/*")} == {".pdf", ".png"}


def test_a_users_own_notebook_runs_even_under_a_chapters_name(command, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/beside.py").write_bytes(b"WORD = 'my own'")
    script = (
        '# %% tags=["parameters"]\nseeds = [0]\n\n# %%\nimport beside\nprint(beside.WORD, seeds)'
    )
    (tmp_path / "mine/03_svm.py").write_text(script, encoding="utf-8")
    command("run", "--chapter", "mine/03_svm.py", "--seeds", "4,5", cwd=tmp_path)
    assert "my own [4, 5]" in (tmp_path / "report/03_svm.html").read_text(encoding="utf-8")
    done = command("run", "--chapter", "yours/03_svm.py", cwd=tmp_path, succeeds=False)
    assert "no notebook at" in done.stderr


def test_a_report_describes_what_is_in_it(report, command, tmp_path):
    out = shutil.copytree(report[0], tmp_path / "report")
    command("run", "--chapter", "1", "--out", out)
    assert (out / "summary.csv").read_bytes() == (report[0] / "summary.csv").read_bytes()
    assert "05_evaluation.html" in (out / "index.html").read_text(encoding="utf-8")

    (out / "scores/dSIFT500_svm.csv").write_bytes(b"my notes")
    done = command("run", "--chapter", "1", "--dataset", "demo-scenes", "--out", out)
    assert sorted(path.name for path in out.glob("*.html")) == ["01_dataset.html", "index.html"]
    assert pd.read_csv(out / "summary.csv").empty
    assert [path.read_bytes() for path in out.glob("scores/*")] == [b"my notes"]
    assert "dSIFT500_svm.csv" in done.stderr


def test_a_report_among_the_photographs_is_no_class(class_folders, command, tmp_path):
    photos = shutil.copytree(class_folders, tmp_path / "photos")
    command("run", "--dataset", ".", "--chapter", "1", cwd=photos)
    assert list(photos.glob("report/figures/*.png"))
    assert vocat.load_dataset(photos).classes == ["city", "coast", "forest"]


def test_parameters_are_checked_before_anything_runs():
    notebook = {"flag": True}
    note_defaults(notebook)
    notebook["flag"] = "false"
    check_parameters(notebook)
    assert notebook["flag"] is False
    for given, message in (
        ({"sed": "1"}, "Did you mean 'seed'"),
        ({"official_classes": "maybe"}, "true or false"),
        ({"n_iter": "0.5"}, "whole"),
    ):
        with pytest.raises(vocat.InputError, match=message):
            planning.plan(None, [], [], given)
    _, runs = planning.plan(None, [], [], {"official_classes": "FALSE"})
    assert len(runs) == 14 and runs[-1].parameters["official_classes"] is False


@pytest.mark.parametrize("script", book.NOTEBOOKS.values(), ids=book.NOTEBOOKS)
def test_each_notebook_is_its_script_executed(script):
    cells = nbformat.read(script.with_suffix(".ipynb"), 4).cells
    expected = homework.for_teacher(book.read_chapter(script)).cells
    written = [(cell.source, cell.metadata) for cell in cells]
    assert written == [(cell.source, cell.metadata) for cell in expected], "run `make notebooks`"
    code = [cell for cell in cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    kinds = {kind for cell in code for output in cell.outputs for kind in output.get("data", ())}
    assert kinds == {"text/plain", "text/html", "image/png"}
    assert not [
        output for cell in code for output in cell.outputs if output.get("name") == "stderr"
    ]
    known = papermill.inspect_notebook(script.with_suffix(".ipynb"))
    assert list(known) == list(book.defaults_of(script))


def test_the_notebooks_are_small():
    assert sum(path.stat().st_size for path in book.FOLDER.glob("*.ipynb")) < 10e6


@pytest.mark.parametrize("script", book.CHAPTERS.values(), ids=book.CHAPTERS)
def test_each_figure_has_a_caption(script):
    calls = (
        node for node in ast.walk(ast.parse(script.read_bytes())) if isinstance(node, ast.Call)
    )
    for call in (call for call in calls if ast.unparse(call.func) == "chapter.show"):
        assert len(call.args) == 3 or "title" in [word.arg for word in call.keywords], call.lineno
