"""What labelling tools export, as plain rows: each is a number and its values by column."""

import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vocat.data.images import PICTURES
from vocat.data.readers.source import Source
from vocat.runtime.errors import InputError

type Rows = Iterator[tuple[int, dict[str, Any]]]

CORNERS = ("xmin", "ymin", "xmax", "ymax")
_KERAS_BOX = r"\s+(?:-?[\d.]+,){4}\d+"


def json_rows(content: Any) -> Rows:
    """From a list of objects, or one object with a label for each file's name."""
    if isinstance(content, dict) and has_picture_suffix(list(content)):
        content = [
            {"file": name} | (value if isinstance(value, dict) else {"label": value})
            for name, value in content.items()
        ]
    for number, each in enumerate(content if isinstance(content, list) else (), 1):
        yield from ((number, row) for row in _flattened(each))


def json_lines_rows(text: str, path: Path) -> Rows:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line := line.strip("\0\x1a \t\n"):
            try:
                yield from ((number, row) for row in _flattened(json.loads(line)))
            except json.JSONDecodeError, RecursionError:
                raise InputError(f"{path}, line {number}: not a whole JSON object.") from None


def is_keras(text: str) -> bool:
    """Roboflow's "YOLO Keras": a file's name, then ``left,top,right,bottom,class`` for each box."""
    return bool(re.search(rf"\.\w+{_KERAS_BOX}(\s|$)", text[:100_000]))


def keras_rows(text: str, path: Path, source: Source) -> Rows:
    listed = path.with_name("_classes.txt")
    lines = source.text(listed).split("\n") if listed.is_file() else []
    names = dict(enumerate(filter(None, map(str.strip, lines))))
    for number, line in enumerate(text.splitlines(), 1):
        boxes = [box.strip().split(",") for box in re.findall(_KERAS_BOX, line)]
        if (file := re.sub(_KERAS_BOX, "", line).strip()) and not boxes:
            yield number, {"file": file, "label": []}
        for *corners, kind in boxes:
            label = [names.get(int(kind), kind)]
            yield number, {"file": file, "label": label} | dict(zip(CORNERS, corners))


def unreadable_annotations(source: Source) -> list[InputError]:
    """Formats that surely hold labels, so that folders or names must not be taken instead."""
    marks = {".json": (b'"shapes"', "LabelMe's JSON"), ".xml": (b"<annotations>", "CVAT's XML")}
    sidecars = [path for path in source.with_suffix(".json") if source.partners(path)]
    for path in sidecars[:1] + [path for path in source.others if path.name == "annotations.xml"]:
        mark, kind = marks[path.suffix.lower()]
        with path.open("rb") as file:
            if mark in file.read(10_000):
                advice = "Export the labels as VOC, COCO or YOLO."
                return [InputError(f"{path} is {kind}, which vocat does not read. {advice}")]
    return []


def has_picture_suffix(cells: list[str]) -> bool:
    return any("." in cell and cell[cell.rindex(".") :].lower() in PICTURES for cell in cells)


def _flattened(values: Any) -> Iterator[dict[Any, Any]]:
    match values:
        case {"data": dict(data), "annotations": list(annotations)}:  # A task of Label Studio.
            done = [a for a in annotations if isinstance(a, dict) and not a.get("was_cancelled")]
            yield from (data | {"label": annotation.get("result")} for annotation in done or [{}])
        case {"annotations": [{"label": _, "coordinates": dict()}, *_] as objects, **rest}:
            yield rest | _create_ml(objects)
        case {"annotations": [], "image": _, **rest}:
            yield rest | {"image": values["image"], "label": []}
        case {"objects": dict(objects), **rest}:  # Hugging Face nests boxes and their classes.
            yield rest | {key: value for key, value in objects.items() if key != "id"}
        case dict():
            yield values


def _create_ml(objects: list[Any]) -> dict[str, Any]:
    """Apple's Create ML gives a box by its centre."""
    labels, boxes = [], []
    for each in objects:
        match each:
            case {"label": label, "coordinates": {"x": x, "y": y, "width": w, "height": h}}:
                labels.append(label)
                if all(isinstance(side, int | float) for side in (x, y, w, h)):
                    boxes.append([x - w / 2, y - h / 2, w, h])
    return {"label": labels, "bbox": boxes if len(boxes) == len(labels) else []}
