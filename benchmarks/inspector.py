"""How long the threshold inspector takes to follow its slider, measured in the browser."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import duration
from benchmarks.lab import Notebook, chromium, new_page, server, widget, write_notebook

_CELL = """import vocat
from vocat.lessons.datasets import open_dataset
vocat.compare(open_dataset({source!r})).inspect()"""

# A step is made as a frame begins, as a browser does with input, and lasts until that frame's
# script, layout and painting are done. So it holds no wait for the screen's next refresh. A frame
# in which a chart is missing or a picture is not yet loaded would be seen as flicker.
_STEPS = """async (box) => {
    const slider = box.querySelector("[name=slider]");
    const shown = box.querySelector("[name=threshold]");
    const times = [];
    let blank = 0;
    slider.value = 0;
    for (let step = 0; step < 60; step++) {
        await new Promise((resolve) => setTimeout(resolve, 50));
        await new Promise(requestAnimationFrame);
        const start = performance.now(), before = shown.value;
        slider.stepUp(Math.floor(slider.max / 60));
        slider.dispatchEvent(new Event("input"));
        if (step && shown.value === before) throw "The inspector did not follow its slider.";
        await scheduler.postTask(() => {}, {priority: "user-blocking"});
        times.push(performance.now() - start);
        const loading = [...box.querySelectorAll("img")].some((picture) => !picture.complete);
        blank += loading || box.querySelectorAll("polyline").length === 0;
    }
    return [times, blank];
}"""


def inspector(inputs):
    with tempfile.TemporaryDirectory() as scratch:
        cell = _CELL.format(source=str(inputs.folder / "VOC2008"))
        write_notebook(Path(scratch, "chapters/inspector.ipynb"), cell)
        with server(Path(scratch)) as lab, chromium() as browser:
            notebook = Notebook(new_page(browser), lab.address, "inspector")
            notebook.run_all()
            box = widget(notebook.page, "ThresholdInspector")
            for label in ("person", "car"):
                box.locator("[name=label]").select_option(label=label)
                times, blank = box.evaluate(_STEPS)
                median, slowest = (duration(f(times) / 1000) for f in (np.median, np.max))
                yield {
                    "class": label,
                    "steps": len(times),
                    "median": median,
                    "slowest": slowest,
                    "frames with a blank": blank,
                }
