"""How long the threshold inspector takes to follow its slider, measured in the browser."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import duration
from benchmarks.lab import jupyterlab, write_notebook

_CELL = """import vocat
from vocat.lessons.datasets import open_dataset
vocat.compare(open_dataset({source!r})).inspect()"""

# Each step lasts until the last change to the page that it causes has been painted. A frame in
# which a chart is missing or a picture is not yet decoded would be seen as flicker.
_STEPS = """async (box) => {
    const frame = () => new Promise(requestAnimationFrame);
    const times = [];
    let changed, blank = 0;
    new MutationObserver(() => { changed = true; }).observe(box, {childList: true, subtree: true});
    const shown = () => box.querySelector("table").dataset.threshold;
    for (let step = 0; step < 60; step++) {
        const start = performance.now(), before = shown();
        const press = new KeyboardEvent("keydown", {key: "ArrowRight"});
        let painted;
        box.querySelector(".noUi-handle").dispatchEvent(press);
        while (shown() === before || performance.now() - painted < 150) {
            await frame();
            if (changed) [painted, changed] = [performance.now(), false];
            const loading = [...box.querySelectorAll("img")].some(picture => !picture.complete);
            blank += loading || box.querySelectorAll("polyline").length === 0;
        }
        times.push(painted - start);
    }
    return [times, blank];
}"""


def open_inspector(lab, source):
    write_notebook(lab.folder / "inspector.ipynb", _CELL.format(source=str(source)))
    notebook = lab("inspector")
    notebook.run_all()
    return notebook, notebook.widget("ThresholdInspector")


def inspector(inputs):
    with tempfile.TemporaryDirectory() as scratch, jupyterlab(Path(scratch)) as lab:
        notebook, box = open_inspector(lab, inputs.folder / "VOC2008")
        for label in ("person", "car"):
            notebook.choose(box, "label", label)
            notebook.errors()
            notebook.page.wait_for_timeout(500)
            times, blank = box.evaluate(_STEPS)
            median, slowest = (duration(f(times) / 1000) for f in (np.median, np.max))
            yield {
                "class": label,
                "steps": len(times),
                "median": median,
                "slowest": slowest,
                "frames with a blank": blank,
            }
