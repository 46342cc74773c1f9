"""The inspector as a page with no Python behind it, against counts made here."""

import numpy as np
import pytest
from playwright.sync_api import expect

import vocat
from benchmarks.lab import new_page
from vocat.views import inspector_data

pytestmark = pytest.mark.browser

CLASSES = ["<b>x</b>", "</script><!-- $a$", "absent"]


@pytest.fixture
def inputs(rng):
    """Scores with ties, unknown labels, a class with no members, and a second range of scores."""
    truth = (rng.random((150, 3)) < [0.5, 0.3, 0]).astype(float)
    noisy = [(truth + 2.5 * rng.random(truth.shape)) / 4 for _ in range(2)]
    truth[:5, 1] = np.nan
    scores = {"near": {"svm": noisy[0], "lda": noisy[1].round(2)}, "far": {"lda": noisy[0] - 90}}
    return truth, scores, list(rng.random((150, 8, 8, 3)))


@pytest.fixture
def visit(browser, tmp_path):
    """Opens an inspector's page. Afterwards, a script's error or any request fails the test."""
    trouble, pages = [], []

    def open_page(inspector, **options):
        page = new_page(browser, **options)
        address = inspector.to_html(tmp_path / "inspector.html").as_uri()
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda request: request.url == address or trouble.append(request.url))
        page.goto(address)
        page.locator("td").first.wait_for()
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert trouble == []


def threshold_of(page):
    return float(page.locator("[name=threshold]").input_value())


def type_threshold(page, value):
    page.locator("[name=threshold]").fill(str(value))
    page.locator("[name=threshold]").press("Enter")


def ask(page, measure, percent):
    page.locator("[name=measure]").select_option(measure)
    page.locator("[name=wanted]").fill(str(percent))
    page.get_by_role("button", name="Find").click()


def assert_table_matches(page, truth, *scores):
    for row, values in zip(page.locator("tbody tr").all(), scores, strict=True):
        kept = values >= threshold_of(page)
        counts = [((kept == k) & (truth == t)).sum() for k, t in ((1, 1), (1, 0), (0, 1), (0, 0))]
        hits, alarms, misses, rejections = counts
        with np.errstate(invalid="ignore"):
            shares = [
                hits / (hits + alarms),
                hits / (hits + misses),
                2 * hits / (2 * hits + alarms + misses) if hits + misses else np.nan,
                (hits + rejections) / sum(counts),
                vocat.average_precision(truth, values),
            ]
        cells = row.locator("td").all_inner_texts()
        assert cells[:4] == list(map(str, counts))
        shown = [np.nan if cell == "undefined" else float(cell) for cell in cells[4:]]
        np.testing.assert_allclose(shown, 100 * np.array(shares), atol=0.0501)
        assert "NaN" not in cells


def test_the_table_follows_the_slider_the_class_and_the_features(visit, inputs):
    truth, scores, _ = inputs
    chosen = {"near": {"svm": [0.4, 0.3, 0.2]}}
    page = visit(vocat.ThresholdInspector(truth, scores, classes=CLASSES, thresholds=chosen))
    svm, lda = scores["near"].values()
    assert page.locator("[name=label] option").all_inner_texts() == CLASSES
    assert threshold_of(page) == 0.3
    for _ in range(10):
        page.locator("[name=slider]").press("ArrowRight")
    assert threshold_of(page) == 0.31
    assert_table_matches(page, truth[:, 1], svm[:, 1], lda[:, 1])
    for column in (2, 0):
        page.locator("[name=label]").select_option(index=column)
        assert threshold_of(page) == chosen["near"]["svm"][column]
        assert_table_matches(page, truth[:, column], svm[:, column], lda[:, column])
    page.locator("[name=features]").select_option(label="far")
    assert -90 < threshold_of(page) < -89
    assert_table_matches(page, truth[:, 0], scores["far"]["lda"][:, 0])


def test_keeping_nothing_has_no_precision(visit):
    page = visit(vocat.ThresholdInspector([1, 0, 1, 0], [9, -3, 1, 2]))
    expect(page.locator(".dot:visible")).to_have_count(2)
    page.locator("[name=slider]").press("End")
    assert page.locator("td").all_inner_texts()[:6] == ["0", "0", "2", "2", "undefined", "0.0"]
    expect(page.locator(".dot:visible")).to_have_count(1)


def test_thumbnails_come_from_a_ticked_model(visit, inputs):
    truth, scores, photos = inputs
    page = visit(vocat.ThresholdInspector(truth, scores, photos=photos))
    type_threshold(page, 0.4)
    page.get_by_role("checkbox", name="SVM").uncheck()
    lda, truth = scores["near"]["lda"][:, 1], truth[:, 1]
    assert_table_matches(page, truth, lda)
    kinds = [(truth == 1) & (lda >= 0.4), (truth == 0) & (lda >= 0.4), (truth == 1) & (lda < 0.4)]
    for strip, members in zip(page.locator(".strip").all(), kinds, strict=True):
        nearest = sorted(np.flatnonzero(members), key=lambda row: abs(lda[row] - 0.4))[:8]
        names = strip.locator("img:visible").evaluate_all("all => all.map(picture => picture.alt)")
        rows = [int(name.removeprefix("picture ")) for name in names]
        assert members[rows].all()
        assert list(lda[rows]) == list(lda[nearest]) != []  # Ties may come in any order.
    page.get_by_role("checkbox", name="LDA").uncheck()
    expect(page.locator("img:visible")).to_have_count(0)


def test_the_page_and_python_find_the_same_threshold(visit, inputs):
    inspector = vocat.ThresholdInspector(*inputs[:2])
    page = visit(inspector)
    for index, model in enumerate(("svm", "lda")):
        page.locator("form [name=model]").select_option(index=index)
        for measure in ("precision", "recall"):
            for percent in (30, 75, 100):
                ask(page, measure, percent)
                wanted = {measure: percent / 100}
                assert threshold_of(page) == inspector.threshold_for(**wanted, model=model)
    page.locator("[name=label]").select_option(index=2)
    ask(page, "precision", 50)
    expect(page.get_by_role("status")).to_contain_text("No threshold")


def test_past_the_limits_every_picture_is_still_counted(visit, inputs, monkeypatch):
    monkeypatch.setattr(inspector_data, "MAX_SCORES", 300)
    truth, scores, photos = inputs
    page = visit(vocat.ThresholdInspector(truth, scores, photos=photos))
    columns = [values[:, 1] for values in scores["near"].values()]
    expect(page.locator(".notes")).to_contain_text("All 150 pictures are counted, but only 33")
    type_threshold(page, 0.41234)
    assert 0.41234 < threshold_of(page) <= 0.413
    assert_table_matches(page, truth[:, 1], *columns)
    ask(page, "recall", 80)
    assert float(page.locator("td").nth(5).inner_text()) >= 80
    assert_table_matches(page, truth[:, 1], *columns)


def test_the_page_fits_a_phone(visit, inputs):
    truth, scores, photos = inputs
    classes = ["a very long name " * 8, "b", "c"]
    page = visit(vocat.ThresholdInspector(truth, scores, classes=classes, photos=photos), width=360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_one_page_can_hold_the_same_inspector_twice(browser):
    page = new_page(browser)
    page.set_content(2 * vocat.ThresholdInspector([1, 0], [0.7, 0.2]).fragment())
    expect(page.locator(".vocat-inspector tbody tr")).to_have_count(2)
    page.close()
