"""What the widgets do in Python. The tests in ``browser`` move their controls."""

import sys
import time

import numpy as np
import pytest

import vocat
from vocat.runtime.parallel import with_progress
from vocat.views import inspector_data, widget
from vocat.views.theme import panels


@pytest.mark.parametrize("wanted", [0.05, 0.3, 0.7, 1])
def test_the_threshold_for_a_measure_is_the_best_of_all_that_reach_it(rng, wanted):
    truth = rng.random(200) < 0.3
    scores = (truth + 2 * rng.random(200)).round(1)
    inspector = vocat.ThresholdInspector(truth, scores)

    def measures(threshold):
        return truth[scores >= threshold].mean(), (scores[truth] >= threshold).mean()

    possible = list(map(measures, np.unique(scores)))
    precision, recall = measures(inspector.threshold_for(precision=wanted))
    assert (recall, precision) == max((r, p) for p, r in possible if p >= wanted)
    precision, recall = measures(inspector.threshold_for(recall=wanted))
    assert (precision, recall) == max((p, r) for p, r in possible if r >= wanted)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({}, "either a precision or a recall"),
        ({"precision": 0.5, "recall": 0.5}, "either a precision or a recall"),
        ({"precision": 90}, "at most 1"),
        ({"precision": 0.9}, "The most is 0.667"),
        ({"recall": 0.5, "label": "cta"}, "Did you mean 'cat'"),
        ({"recall": 0.5, "model": "forest"}, "Unknown model"),
    ],
)
def test_a_threshold_that_cannot_be_found_is_explained(asked, message):
    inspector = vocat.ThresholdInspector([0, 1, 1], [3, 2, 1], classes=["cat"])
    with pytest.raises(vocat.InputError, match=message):
        inspector.threshold_for(**asked)


def test_the_inspector_refuses_bad_input():
    for arguments in ({"thresholds": [0.1, 0.2]}, {"thresholds": {"svm": 1}}, {"photos": ["a"]}):
        with pytest.raises(vocat.InputError):
            vocat.ThresholdInspector([1, 0], [2, 1], **arguments)
    for scores in ({}, [np.inf, 1], {"a": {"m": [2, 1]}, "b": [2, 1]}):
        with pytest.raises(vocat.InputError):
            vocat.ThresholdInspector([1, 0], scores)
    for threshold in (np.nan, "0.5", None):
        with pytest.raises(vocat.InputError, match="finite number"):
            vocat.ThresholdInspector([1, 0], [2, 1]).threshold = threshold


def test_to_html_keeps_text_as_text_and_replaces_only_its_own_page(tmp_path):
    inspector = vocat.ThresholdInspector([1, 0], [2, 1], classes=["<u>"], caption="<u>{0}")
    path = inspector.to_html(tmp_path / "new/page.html")
    first = path.read_text(encoding="utf-8")
    assert "<u>" not in first and "&lt;u&gt;{0}" in first
    inspector.threshold = 1.25
    assert inspector.to_html(path).read_text(encoding="utf-8") != first
    path.write_text("mine", encoding="utf-8")
    with pytest.raises(vocat.InputError, match="will not replace"):
        inspector.to_html(path)
    assert path.read_text(encoding="utf-8") == "mine"


def test_past_the_limit_each_class_keeps_its_worst_mistakes(rng, monkeypatch):
    monkeypatch.setattr(inspector_data, "MAX_PICTURES", 30)
    truth, scores = np.eye(5)[rng.integers(5, size=2000)], rng.random((2000, 5))
    data = vocat.ThresholdInspector(truth, scores, photos=["unread.jpg"] * 2000).data
    rows = inspector_data.pictured_rows(data)
    worst_alarms = np.where(truth, -1, scores).argmax(axis=0)
    worst_misses = np.where(truth, scores, 2).argmin(axis=0)
    assert len(rows) == 30 and {*worst_alarms, *worst_misses} <= set(rows)


def test_a_headless_run_gets_a_picture_and_the_inspectors_fragment(monkeypatch):
    shown = []
    monkeypatch.setenv("VOCAT_HEADLESS", "1")
    monkeypatch.setattr(widget, "display", lambda *bundles, raw: shown.extend(bundles))
    inspector = vocat.ThresholdInspector([1, 0], [2, 1])
    inspector._ipython_display_()
    vocat.SVMPlayground()._ipython_display_()
    assert shown[0].pop("application/vnd.vocat.page+json") == {"html": inspector.fragment()}
    assert [set(bundle) for bundle in shown] == 2 * [{"image/png", "text/plain"}]


def test_the_playground_shows_overfitting():
    def percentages(gamma):
        _, *scores = vocat.SVMPlayground().draw(panels(), C=10, gamma=gamma)
        return [int(score.split("%")[0]) for score in scores]

    (smooth_training, smooth_new), (spiky_training, spiky_new) = map(percentages, (1, 300))
    assert smooth_training < spiky_training == 100
    assert smooth_new > spiky_new + 10


@pytest.mark.parametrize(("headless", "stream"), [("", "out"), ("1", "err")])
def test_a_kernels_progress_goes_to_stderr_only_when_headless(
    headless, stream, monkeypatch, capsys
):
    monkeypatch.setitem(sys.modules, "ipykernel", sys.modules.get("ipykernel"))
    monkeypatch.setenv("VOCAT_HEADLESS", headless)
    for _ in with_progress([1], "Waiting"):
        time.sleep(1.1)  # Shorter work shows no progress.
    written = capsys.readouterr()._asdict()
    assert [name for name, text in written.items() if "Waiting" in text] == [stream]
