"""Run the chapters in JupyterLab, move every control, and compare the page with the library."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

import vocat
from benchmarks.lab import write_notebook
from vocat.data.drawn.bars import bars_found

pytestmark = pytest.mark.browser


def test_dataset_browser(run, demo):
    notebook = run("01_dataset")
    box = notebook.widget("DatasetBrowser")
    notebook.choose(box, "split", "test")
    notebook.choose(box, "label", "tree")
    rows = np.flatnonzero(demo.test.labels[:, demo.classes.index("tree")])
    expect(box.locator(".vocat-status")).to_have_text(f"{len(rows)} images")
    notebook.nudge(box, "page")
    expect(box.locator("svg rect")).to_have_count(
        sum(len(demo.test.boxes[row]) for row in rows[8:16])
    )
    box.locator(".vocat-difficult input").click()
    difficult = sum(
        any(b.difficult and b.name == "tree" for b in boxes) for boxes in demo.test.boxes
    )
    expect(box.locator(".vocat-status")).to_have_text(f"{difficult} images")
    box.locator(".vocat-boxes input").click()
    expect(box.locator("svg rect")).to_have_count(0)


def test_feature_explorer(run, demo):
    notebook, grey = run("02_features"), vocat.to_grey(vocat.read_image(demo.train.paths[1]))
    box = notebook.widget("FeatureExplorer")
    for control in ("photo", "step", "size"):
        notebook.nudge(box, control)
    expect(box).to_contain_text(f"{len(vocat.dense_sift(grey, 13, 7)[0])} points")
    for control in ("x", "y"):
        before = box.locator("img").first.get_attribute("src")
        notebook.nudge(box, control, "PageUp")
        expect(box.locator("img").first).not_to_have_attribute("src", before)
    notebook.choose(box, "detector", "harris-laplace")
    expect(box).to_contain_text(f"{len(vocat.harris_laplace(grey))} points")
    notebook.nudge(box, "laplace", times=2)
    expect(box).to_contain_text(f"{len(vocat.harris_laplace(grey, laplace_threshold=0.05))} points")
    notebook.nudge(box, "word", times=3)
    count = notebook.evaluate("int(counts['train'][np.linspace(0, 359, 60).astype(int), 3].sum())")
    expect(box).to_contain_text(f"word 3 occurs {count} times")


def test_gibbs_player_and_topic_explorer(run):
    notebook = run("04_lda")
    box = notebook.widget("GibbsPlayer")
    for control in ("n_topics", "alpha", "beta"):
        notebook.nudge(box, control)
    notebook.nudge(box, "sweep", "End")
    phi, likelihood = vocat.GibbsPlayer().run(11, 1.0, 0.3)[-1]
    expect(box).to_contain_text(
        f"sweep 150: {bars_found(phi)} of 10 bars found; log-likelihood {likelihood:.3f}"
    )
    notebook.nudge(box, "sweep", "Home")
    expect(box).to_contain_text("sweep 0:")
    box.locator(".widget-play button").first.click()
    expect(box).to_contain_text(re.compile(r"sweep \d\d:"))
    box.locator(".widget-play button").nth(1).click()

    box = notebook.widget("TopicExplorer")
    for control in ("topic", "photo"):
        notebook.nudge(box, control, "End")
    notebook.choose(box, "label", "sheep")
    chance = notebook.evaluate(
        "float(lda.predict_proba(counts.val[-1:])[0, data.classes.index('sheep')])"
    )
    expect(box).to_contain_text(f"what raises sheep, which gets {100 * chance:.1f}%")
    theta = np.array(notebook.evaluate("lda.transform(counts.val)[:, -1].tolist()"))
    expect(box).to_contain_text(f"picture {theta.argmax()}: {100 * theta.max():.0f}%")


def assert_table_matches(notebook, box, truth, scores):
    """``scores`` has a vector for each model shown. Returns the threshold."""
    notebook.errors()
    notebook.page.wait_for_timeout(300)
    threshold = float(box.locator("table").get_attribute("data-threshold"))
    for row, values in zip(box.locator("tr").all()[1:], scores, strict=True):
        cells, yes = row.locator("td").all_inner_texts(), np.asarray(values) >= threshold
        hits = (yes & (truth == 1)).sum()
        alarms = (yes & (truth == 0)).sum()
        misses = (~yes & (truth == 1)).sum()
        assert cells[1:4] == [str(hits), str(alarms), str(misses)]
        assert cells[7] == f"{200 * hits / (2 * hits + alarms + misses):.1f}"
        assert cells[9] == f"{100 * vocat.average_precision(truth, values):.1f}"
    return threshold


def test_threshold_inspector(run, demo):
    notebook, column = run("05_evaluation"), demo.classes.index("sheep")
    box, truth = notebook.widget("ThresholdInspector"), demo.test.indicator[:, column]
    scores = notebook.evaluate(f"[s[:, {column}].tolist() for s in scores[first].values()]")
    notebook.choose(box, "label", "sheep")
    assert assert_table_matches(notebook, box, truth, scores) == notebook.evaluate(
        "thresholds[first]['svm']"
    )
    handle, dot = box.locator(".noUi-handle"), box.locator("circle[r='5']").first
    start, place = handle.bounding_box(), dot.get_attribute("cx")
    handle.hover()
    notebook.page.mouse.down()
    notebook.page.mouse.move(start["x"] + 90, start["y"], steps=6)
    expect(dot).not_to_have_attribute("cx", place)  # Before the button is let go.
    notebook.page.mouse.up()
    threshold = assert_table_matches(notebook, box, truth, scores)
    notebook.choose(box, "pictures", "LDA")
    box.locator(".vocat-model0 input").click()
    assert_table_matches(notebook, box, truth, scores[1:])
    missed = np.sort([s for s, label in zip(scores[1], truth) if label == 1 and s < threshold])[
        ::-1
    ][:7]
    expect(box.locator("div:has(> b:text('misses')) figcaption")).to_have_text(
        [f"{s:.3f}" for s in missed]
    )


def test_the_inspector_takes_anyones_scores_and_callback_errors_are_noticed(lab):
    code = """import vocat
scores = {"a": {"m": [9, -3, 1, 2]}, "b": {"m": [-50, -60, -70, -90]}}
inspector = vocat.ThresholdInspector([1, 0, 1, 0], scores, classes=["<b>x"])
inspector"""
    write_notebook(lab.folder / "own.ipynb", code)
    notebook, truth = lab("own"), np.array([1, 0, 1, 0])
    notebook.run_all()
    box = notebook.widget("ThresholdInspector")
    assert_table_matches(notebook, box, truth, [[9, -3, 1, 2]])
    notebook.choose(box, "features", "b")
    assert -90 < assert_table_matches(notebook, box, truth, [[-50, -60, -70, -90]]) < -50
    assert notebook.errors() == []
    notebook.evaluate("setattr(inspector, 'counts', None)")
    notebook.nudge(box, "threshold")
    notebook.page.wait_for_function("window.kernelErrors.length > 0")
