"""Every widget on a little data: move its controls, and compare the page with the library."""

import json
import re
import shutil
from types import SimpleNamespace

import nbformat
import numpy as np
import pandas as pd
import pytest
from firefox import firefox, firefox_path
from playwright.sync_api import expect
from sklearn.svm import SVC

import vocat
from benchmarks.lab import Notebook, eventually, new_page, server, voila, widget, write_notebook
from vocat.data.drawn.bars import bars_found

pytestmark = pytest.mark.browser

SETUP = """import numpy as np
import vocat
demo = vocat.load_dataset("demo")
photos, labels = demo.train.paths[:30], demo.train.indicator[:30]
bag = vocat.BagOfWords(n_words=20, step=12).fit(photos)
counts = bag.transform(photos)
lda = vocat.GMLDA(n_topics=6, n_iter=20).fit(counts, labels)
inspector = vocat.ThresholdInspector(
    labels, lda.predict_proba(counts), classes=demo.classes, photos=photos, thresholds=0.2
)
corner = np.full((8, 8, 8), 0.42)  # Everywhere at least 0.42 of the peak, which is at the top left.
corner[0, 0] = 1"""
CELLS = {
    "DatasetBrowser": "vocat.DatasetBrowser(demo)",
    "FeatureExplorer": "(features := vocat.FeatureExplorer(photos, bag))",
    "SVMPlayground": "vocat.SVMPlayground()",
    "GibbsPlayer": "vocat.GibbsPlayer()",
    "TopicExplorer": "vocat.TopicExplorer(lda, bag, photos, classes=demo.classes)",
    "PlaceExplorer": "vocat.PlaceExplorer(demo.test, demo.classes, {'corner': [corner] * 240})",
    "ThresholdInspector": "inspector",
}


@pytest.fixture(scope="module")
def lab(tmp_path_factory, browser, demo):
    """One server, in which the notebook of widgets has been run and saved."""
    folder = tmp_path_factory.mktemp("lab")
    write_notebook(folder / "chapters/widgets.ipynb", SETUP, *CELLS.values())
    with server(folder) as fetch:
        notebook = Notebook(new_page(browser), fetch.address, "widgets")
        notebook.run_all()
        notebook.save()
        saved = nbformat.read(folder / "chapters/widgets.ipynb", 4)
        yield SimpleNamespace(folder=folder, address=fetch.address, notebook=notebook, saved=saved)


@pytest.fixture
def notebook(lab):
    """Afterwards, any error that its kernel sent fails the test."""
    yield lab.notebook
    assert lab.notebook.errors() == []


def settle(page):
    """Wait until the kernel has answered all that was sent, and the page has been drawn."""
    page.evaluate(
        """async () => {
            const context = window.jupyterapp?.shell.currentWidget?.sessionContext;  // Not Voilà.
            await context?.session.kernel.requestExecute({code: "", silent: true}).done;
            for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
        }"""
    )


def nudge(box, control, key="ArrowRight", times=1):
    """At a person's pace: a key is sometimes lost if it follows another at once."""
    handle = box.locator(f".vocat-{control} .noUi-handle")
    handle.focus()
    for _ in range(times):
        settle(box.page)
        handle.press(key)


def choose(box, control, label):
    box.locator(f".vocat-{control} select").select_option(label=label)


def test_widgets_hide_their_pictures_and_fit_a_narrow_window(notebook):
    expect(notebook.page.locator(".vocat:visible")).to_have_count(len(CELLS))
    expect(notebook.page.locator(".vocat-still:visible")).to_have_count(0)
    notebook.page.set_viewport_size({"width": 900, "height": 1000})
    overflowing = """box => [box, ...box.querySelectorAll(".widget-box, .widget-html *, .counts")]
        .filter(part => part instanceof HTMLElement && part.scrollWidth > part.clientWidth + 1)
        .filter(part => getComputedStyle(part).display !== "inline")
        .map(part => part.outerHTML.slice(0, 120))"""
    for name in CELLS:
        box = widget(notebook.page, name)
        notebook.page.wait_for_function("box => box.clientWidth < 600", arg=box.element_handle())
        assert box.evaluate(overflowing) == [], name


def test_chapter_1_and_its_dataset_browser(lab, browser, demo):
    notebook = Notebook(new_page(browser), lab.address, "01_dataset")
    notebook.run_all()
    box = widget(notebook.page, "DatasetBrowser")
    choose(box, "split", "test")
    choose(box, "label", "tree")
    rows = np.flatnonzero(demo.test.labels[:, demo.classes.index("tree")])
    expect(box.locator(".vocat-status")).to_have_text(f"{len(rows)} images")
    nudge(box, "page")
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
    assert notebook.errors() == []
    notebook.close()


def test_feature_explorer(notebook, demo):
    grey = vocat.to_grey(vocat.read_image(demo.train.paths[1]))
    box = widget(notebook.page, "FeatureExplorer")
    for control in ("photo", "step", "size"):
        nudge(box, control)
    expect(box).to_contain_text(f"{len(vocat.dense_sift(grey, 13, 7)[0])} points")
    for control in ("x", "y"):
        before = box.locator("img").first.get_attribute("src")
        nudge(box, control, "PageUp")
        expect(box.locator("img").first).not_to_have_attribute("src", before)
    choose(box, "detector", "harris-laplace")
    expect(box).to_contain_text(f"{len(vocat.harris_laplace(grey))} points")
    nudge(box, "laplace", times=2)
    expect(box).to_contain_text(f"{len(vocat.harris_laplace(grey, laplace_threshold=0.05))} points")
    nudge(box, "word", times=3)
    count = notebook.evaluate("int(counts[:, 3].sum())")
    expect(box).to_contain_text(f"word 3 occurs {count} times")


def test_a_photograph_that_is_gone_is_named_and_other_errors_reach_the_tests(notebook):
    box = widget(notebook.page, "FeatureExplorer")
    notebook.evaluate("features.photos.__setitem__(-1, '<i>gone.jpg')")
    nudge(box, "photo", "End")
    expect(box.get_by_role("alert")).to_contain_text("<i>gone.jpg")
    nudge(box, "photo", "Home")
    expect(box.get_by_role("alert")).to_have_count(0)
    notebook.evaluate("features.photos.clear()")
    nudge(box, "photo")
    notebook.page.wait_for_function("window.kernelErrors.length > 0")
    assert "IndexError" in notebook.errors()[0]


def test_svm_playground(notebook):
    box = widget(notebook.page, "SVMPlayground")
    choose(box, "toy_set", "rings")
    nudge(box, "C")
    nudge(box, "gamma", "End")
    points, sides, new_points, new_sides = vocat.SVMPlayground().points("rings")
    for kernel, svm in {"RBF": SVC(C=3, gamma=300), "linear": SVC(C=3, kernel="linear")}.items():
        choose(box, "kernel", kernel)
        right = svm.fit(points, sides).predict(new_points) == new_sides
        expect(box).to_contain_text(f"{svm.n_support_.sum()} support vectors")
        expect(box).to_contain_text(f"{100 * right.mean():.0f}% of new points right")


def test_gibbs_player_plays_without_the_kernel(lab, browser):
    # On a page of its own: offline, JupyterLab may open a dialog that takes every key.
    write_notebook(lab.folder / "chapters/player.ipynb", "import vocat", CELLS["GibbsPlayer"])
    notebook = Notebook(new_page(browser), lab.address, "player")
    notebook.run_all()
    box = widget(notebook.page, "GibbsPlayer")
    for control in ("n_topics", "alpha", "beta"):
        nudge(box, control)
    box.get_by_label("sweep").press("End")
    phi, likelihood = vocat.GibbsPlayer().run(11, 1.0, 0.3)[-1]
    expect(box).to_contain_text(
        f"sweep 150: {bars_found(phi)} of 10 bars found; log-likelihood {likelihood:.3f}"
    )
    notebook.page.context.set_offline(True)
    box.get_by_role("button", name="Play").click()
    expect(box).to_contain_text(re.compile(r"sweep \d\d:"))
    box.get_by_label("sweep").fill("147")
    expect(box).to_contain_text("sweep 150:")
    expect(box.get_by_role("button")).to_have_text("Play")
    notebook.page.context.set_offline(False)
    assert notebook.errors() == []
    notebook.close()


def test_topic_explorer(notebook):
    box = widget(notebook.page, "TopicExplorer")
    for control in ("topic", "photo"):
        nudge(box, control, "End")
    choose(box, "label", "sheep")
    chance = notebook.evaluate("lda.predict_proba(counts)[-1, demo.classes.index('sheep')].item()")
    expect(box).to_contain_text(f"evidence for sheep, which gets {100 * chance:.1f}%")
    theta = np.array(notebook.evaluate("lda.transform(counts)[:, -1].tolist()"))
    expect(box).to_contain_text(f"picture {theta.argmax()}: {100 * theta.max():.0f}%")


def test_place_explorer(notebook, demo):
    box = widget(notebook.page, "PlaceExplorer")
    nudge(box, "photo", "End")  # Past the last picture of the next label.
    choose(box, "label", "lighthouse")
    rows = np.flatnonzero(demo.test.labels[:, demo.classes.index("lighthouse")])
    expect(box.locator(".vocat-photo .widget-readout")).to_have_text(str(len(rows) - 1))
    expect(box).to_contain_text("corner 0.00")
    nudge(box, "cut", "Home")  # The box is now the whole picture.
    for row in rows[:-3:-1]:
        own = [b for b in demo.test.boxes[row] if b.name == "lighthouse"]
        share = max((b.right - b.left) * (b.bottom - b.top) for b in own) / (320 * 240)
        expect(box).to_contain_text(f"corner {share:.2f}")
        nudge(box, "photo", "ArrowLeft")


def test_the_threshold_goes_both_ways(notebook):
    box = widget(notebook.page, "ThresholdInspector")
    shown, slider = box.locator("[name=threshold]"), box.locator("[name=slider]")
    notebook.evaluate(
        "setattr(inspector, 'label', 'tree'), setattr(inspector, 'threshold', 0.1234)"
    )
    expect(shown).to_have_value("0.1234")
    expect(box.locator("[name=label] :checked")).to_have_text("tree")

    slider.press("ArrowRight")
    expect(shown).not_to_have_value("0.1234")

    box.locator("[name=label]").select_option(label="house")
    slider.hover()
    notebook.page.mouse.down()
    notebook.page.mouse.move(slider.bounding_box()["x"] + 20, slider.bounding_box()["y"], steps=9)
    dragged = float(shown.input_value())
    assert dragged < 0.1  # Before the button is let go.
    notebook.page.mouse.up()
    eventually(
        lambda: notebook.evaluate("[inspector.label, inspector.threshold]") == ["house", dragged]
    )
    assert float(shown.input_value()) == dragged


def test_the_labeller_takes_keys_and_clicks_and_saves_each_label(lab, browser, class_folders):
    photos = shutil.copytree(class_folders / "city", lab.folder / "chapters/photos")
    encoder = "vocat.BagOfWords(n_words=20, step=12)"
    code = f"import vocat\nvocat.Labeller('photos', ['<b>a', 'b'], batch_size=4, encoder={encoder})"
    write_notebook(lab.folder / "chapters/label.ipynb", code)
    notebook = Notebook(new_page(browser), lab.address, "label")
    notebook.run_all()
    box = widget(notebook.page, "Labeller")
    cards, status = box.locator("figure"), box.locator("[role=status]")
    expect(cards).to_have_count(4)
    names = [card.get_attribute("title") for card in cards.all()]
    cards.first.click()
    notebook.page.keyboard.type("12")
    expect(box.locator("figcaption")).to_have_text(["<b>a", "b", "no label yet", "no label yet"])
    box.get_by_role("button", name="<b>a").click()
    box.locator("input").fill("c")
    box.locator("input").press("Enter")
    expect(box.locator("figcaption").first).to_have_text(re.compile(r"\?$"))
    notebook.page.keyboard.press("u")
    expect(status).to_contain_text("3 of 16")
    notebook.page.keyboard.press("3")
    expect(status).to_contain_text("4 of 16")
    assert notebook.errors() == []
    notebook.close()
    saved = pd.read_csv(photos / "labels.csv", index_col="file").label
    assert saved[names].tolist() == ["<b>a", "b", "<b>a", "c"]


def test_progress_is_no_error_and_a_mistyped_folder_is_one_line(lab, browser):
    slow = """import time, vocat
from vocat.runtime.parallel import with_progress
for _ in with_progress(range(3), "Waiting"):
    time.sleep(0.6)
print("Waited")"""
    path = lab.folder / "chapters/mistakes.ipynb"
    write_notebook(path, slow, "vocat.load_dataset('my fotos')")
    notebook = Notebook(new_page(browser), lab.address, "mistakes")
    notebook.command("notebook:run-all-cells")
    pink = notebook.page.locator("[data-mime-type='application/vnd.jupyter.stderr']")
    with pytest.raises(vocat.InputError) as refusal:
        vocat.load_dataset("my fotos")
    expect(pink).to_have_text([f"InputError: {refusal.value}"])
    notebook.close()


def test_a_saved_notebook_shows_pictures_on_a_new_server(lab, browser):
    """A change of text makes the copy untrusted, so that JupyterLab removes its styles."""
    nbformat.write(lab.saved, lab.folder / "chapters/trusted.ipynb")
    changed = json.dumps(lab.saved).replace("import vocat", "import  vocat")
    (lab.folder / "chapters/untrusted.ipynb").write_text(changed, encoding="utf-8")
    with server(lab.folder, plain=True) as fetch:
        for name, n_complaints in (("trusted", len(CELLS)), ("untrusted", 0)):
            page = new_page(browser)
            page.set_viewport_size({"width": 900, "height": 5000})
            notebook = Notebook(page, fetch.address, name)
            expect(page.get_by_text("model not found")).to_have_count(n_complaints)
            expect(page.locator(".vocat-still img:visible")).to_have_count(len(CELLS))
            assert "model not found" not in page.locator(".jp-Notebook").inner_text()
            widths = page.locator(".vocat-still img").evaluate_all(
                "a => a.map(i => i.naturalWidth)"
            )
            assert min(widths) > 500
            notebook.close()


def test_under_voila(lab, browser):
    write_notebook(lab.folder / "chapters/app.ipynb", SETUP, *CELLS.values())
    with voila(lab.folder) as fetch:
        page = new_page(browser)
        page.goto(f"{fetch.address}/voila/render/app.ipynb?token=test")
        expect(page.locator(".vocat:visible")).to_have_count(len(CELLS))
        expect(page.locator(".vocat-still:visible")).to_have_count(0)
        box = widget(page, "ThresholdInspector")
        box.locator("[name=slider]").press("ArrowRight")
        expect(box.locator("[name=threshold]")).to_have_value("0.201")
        box = widget(page, "GibbsPlayer")
        box.get_by_label("sweep").press("End")
        nudge(box, "n_topics", "Home")
        expect(box).to_contain_text(f"{vocat.GibbsPlayer().run(2)[-1][1]:.3f} per word")
        page.close()


def test_in_firefox(lab, notebook, tmp_path, require):
    """It joins the running kernel, as a page that is reloaded does."""
    require(firefox_path(), "Firefox on the PATH")
    visible = "[...document.querySelectorAll('{}')].filter(part => part.checkVisibility()).length"
    notebook.evaluate("setattr(inspector, 'threshold', 0.1)")
    (profile := tmp_path / "profile").mkdir()
    with firefox(profile) as page:
        Notebook(page, lab.address, "widgets")
        page.wait_for_function(f"{visible.format('.vocat')} === {len(CELLS)}")
        assert page.evaluate(visible.format(".vocat-still")) == 0
        page.press(".vocat-inspector [name=slider]", "ArrowRight")
        eventually(lambda: 0.1 < notebook.evaluate("inspector.threshold") < 0.12)
        page.press(".vocat-flipbook button", "Enter")
        page.wait_for_function(
            "/sweep \\d\\d/.test(document.querySelector('.GibbsPlayer').innerText)"
        )
        page.press(".vocat-topic .noUi-handle", "Home")
        page.wait_for_function("document.body.innerText.includes('topic 0: ')")

        inspector = vocat.ThresholdInspector([1, 0, 1, 0], [9, -3, 1, 2])
        page.goto(inspector.to_html(tmp_path / "inspector.html").as_uri())
        page.press("[name=wanted]", "Enter")
        cells = page.evaluate("[...document.querySelectorAll('td')].map(cell => cell.innerText)")
        assert cells[:6] == ["1", "0", "1", "2", "100.0", "50.0"]
