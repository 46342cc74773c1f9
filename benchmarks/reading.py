"""The time and memory that reading a large data set takes, in each layout."""

import io
import json
import tempfile
import time
import tracemalloc
from pathlib import Path
from unittest.mock import patch

from PIL import Image

import vocat
from benchmarks.harness import duration

SIZES = 10_000, 100_000
N_CLASSES = 20


def reading(inputs, sizes=SIZES):
    """The search for near-copies is left out. It reads every pixel, and has its own benchmark."""
    for layout, files in LAYOUTS.items():
        for size in sizes:
            with tempfile.TemporaryDirectory() as folder:
                _write(Path(folder), files(size))
                yield {"layout": layout, "images": f"{size:,}", **_measure(folder, size)}


@patch("vocat.data.assembling.find_copies", lambda paths: [])
def _measure(folder, size):
    start = time.process_time()
    data = vocat.load_dataset(folder)
    seconds = time.process_time() - start
    assert (len(data.everything), len(data.classes)) == (size, N_CLASSES)
    tracemalloc.start()  # It slows Python down, so it has a pass of its own.
    vocat.load_dataset(folder)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {"processor time": duration(seconds), "peak memory": f"{peak / 1e6:.0f} MB"}


def _write(root, files):
    """None stands for a picture."""
    picture = io.BytesIO()
    Image.new("RGB", (16, 16)).save(picture, "JPEG")
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_bytes(picture.getvalue() if text is None else text.encode())


def _pictures(size):
    return dict.fromkeys(f"images/p{n}.jpg" for n in range(size))


def _folders(size):
    return dict.fromkeys(f"kind{n % N_CLASSES}/p{n}.jpg" for n in range(size))


def _table(size):
    rows = (f"p{n}.jpg,kind{n % N_CLASSES},{n // 3}" for n in range(size))
    return _pictures(size) | {"labels.csv": "\n".join(["file,label,patient", *rows])}


def _coco(size):
    content = {
        "images": [{"id": n, "file_name": f"p{n}.jpg"} for n in range(size)],
        "annotations": [
            {"image_id": n, "category_id": n % N_CLASSES, "bbox": [2, 2, 8, 8]} for n in range(size)
        ],
        "categories": [{"id": k, "name": f"kind{k}"} for k in range(N_CLASSES)],
    }
    return _pictures(size) | {"instances.json": json.dumps(content)}


def _voc(size):
    box = "<bndbox><xmin>2</xmin><ymin>2</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"
    xml = "<annotation><object><name>kind{}</name>{}</object></annotation>"
    files = {f"Annotations/p{n}.xml": xml.format(n % N_CLASSES, box) for n in range(size)}
    return _pictures(size) | files


def _yolo(size):
    files = {f"labels/p{n}.txt": f"{n % N_CLASSES} 0.5 0.5 0.4 0.4" for n in range(size)}
    return _pictures(size) | files


LAYOUTS = {"class folders": _folders, "CSV": _table, "COCO": _coco, "VOC": _voc, "YOLO": _yolo}
