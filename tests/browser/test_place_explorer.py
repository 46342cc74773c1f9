"""Move the place explorer's controls in JupyterLab, on maps whose boxes are known."""

import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.lab import write_notebook

pytestmark = pytest.mark.browser
# Everywhere at least 0.42 of the peak, which is in the top left corner.
CODE = """import numpy as np, vocat
data = vocat.load_dataset("demo")
corner = np.full((8, 8, len(data.classes)), 0.42)
corner[0, 0] = 1
vocat.PlaceExplorer(data.test, data.classes, {"corner": [corner] * len(data.test)})"""


def test_place_explorer(lab, run, demo):
    write_notebook(lab.folder / "places.ipynb", CODE)
    notebook = run("places")
    box = notebook.widget("PlaceExplorer")
    notebook.nudge(box, "photo", "End")  # Past the last picture of the next label.
    notebook.choose(box, "label", "lighthouse")
    rows = np.flatnonzero(demo.test.labels[:, demo.classes.index("lighthouse")])
    expect(box.locator(".vocat-photo .widget-readout")).to_have_text(str(len(rows) - 1))
    expect(box).to_contain_text("corner 0.00")
    notebook.nudge(box, "cut", "Home")  # The box is now the whole picture.
    for row in rows[:-3:-1]:
        own = [b for b in demo.test.boxes[row] if b.name == "lighthouse"]
        share = max((b.right - b.left) * (b.bottom - b.top) for b in own) / (320 * 240)
        expect(box).to_contain_text(f"corner {share:.2f}")
        notebook.nudge(box, "photo", "ArrowLeft")
