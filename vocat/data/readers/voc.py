"""PASCAL VOC annotations, in the devkit's layout or beside the photographs."""

import math
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from lxml import etree

from vocat.data.dataset import Box, Dataset, Record, Split, folded, split_named
from vocat.data.finding import find_files
from vocat.data.splits import assemble
from vocat.data.tables import flag, read_text
from vocat.runtime.errors import InputError, listing

VOC_CLASSES = [
    "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow",
    "diningtable", "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train",
    "tvmonitor",
]  # fmt: skip


def annotation_files(root: Path) -> list[Path]:
    """The XML files that share a stem with a picture; none if the folder is not annotated so."""
    files = find_files(_child(root, "Annotations") or root, {".xml"})
    stems = {folded(path.stem) for path in _photographs(root)} if files else set()
    return (
        files if _child(root, "Annotations") or any(folded(f.stem) in stems for f in files) else []
    )


def read_voc(root: Path, name: str, seed: int) -> Dataset:
    annotations, photographs = _by_stem(annotation_files(root)), _by_stem(_photographs(root))
    listed = _read_lists(root, annotations)
    stems = listed or dict.fromkeys(sorted(annotations))
    problems = [f"{stem}: no annotation" for stem in stems if stem not in annotations]
    records = []
    for stem, split in stems.items():
        for annotation in annotations.get(stem, []):
            try:
                boxes = _read_boxes(annotation)
                if boxes is None and stem not in photographs and not listed:
                    continue  # Some other program's XML.
                if boxes is None:
                    raise InputError("its root element is not <annotation>")
                path = _partner(annotation, photographs.get(stem, []), len(annotations[stem]))
            except (InputError, etree.XMLSyntaxError) as error:
                problems.append(f"{annotation}: {error}")
                continue
            present = [box.name for box in boxes if not box.difficult]
            unsure = [box.name for box in boxes if box.difficult]
            drawn = [box for box in boxes if not math.isnan(box.left)]
            folder_split = next(filter(None, map(split_named, path.relative_to(root).parts)), None)
            records.append(
                Record(path.stem, path, present, unsure, split or folder_split, boxes=drawn)
            )
    if any(record.split for record in records):
        problems += [f"{r.path}: in none of the split folders" for r in records if not r.split]
    if problems:
        raise InputError(listing(f"{root} cannot be read as it is:", problems))
    notes = []
    if not listed and (
        bare := [photographs[s][0].name for s in photographs if s not in annotations]
    ):
        notes.append(f"Left out, because they have no annotation: {', '.join(bare)}.")
    data = assemble(name, records, seed, notes=notes)
    return replace(
        data, official_voc=bool(listed) and data.classes == VOC_CLASSES and _is_official(root)
    )


def with_thesis_classes(data: Dataset) -> Dataset:
    """Drop ``train`` and add ``no_object`` (thesis 3.1). Only official VOC sets are changed."""
    if not data.official_voc or "train" not in data.classes:
        return data
    kept = [column for column, name in enumerate(data.classes) if name != "train"]

    def relabel(split: Split) -> Split:
        labels, ignore = split.labels[:, kept], split.ignore[:, kept]
        empty, unsure = ~labels.any(axis=1), ignore.any(axis=1)
        return replace(
            split,
            labels=np.column_stack([labels, empty & ~unsure]),
            ignore=np.column_stack([ignore, empty & unsure]),
        )

    splits: dict[str, Any] = {name: relabel(split) for name, split in data.splits.items()}
    return replace(
        data, classes=[*(data.classes[column] for column in kept), "no_object"], **splits
    )


def _is_official(root: Path) -> bool:
    """Official annotations name their source; a user's own with the same classes do not."""
    sample = annotation_files(root)[0].read_bytes()
    return b"PASCAL VOC20" in sample or b"The VOC20" in sample


def _child(folder: Path | None, name: str) -> Path | None:
    children = folder.iterdir() if folder else ()
    return next((c for c in children if folded(c.name) == folded(name) and c.is_dir()), None)


def _photographs(root: Path) -> list[Path]:
    return find_files(_child(root, "JPEGImages") or root)


def _by_stem(paths: list[Path]) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for path in paths:
        found[folded(path.stem)].append(path)
    return found


def _partner(annotation: Path, candidates: list[Path], namesakes: int) -> Path:
    if len(candidates) > 1 or namesakes > 1:
        candidates = [path for path in candidates if path.parent == annotation.parent] or (
            candidates * namesakes
        )
    if len(candidates) != 1:
        raise InputError("shares its name with other files" if candidates else "has no photograph")
    return candidates[0]


def _read_lists(root: Path, annotations: dict[str, list[Path]]) -> dict[str, str | None]:
    """Each listed image's split. A test list with no annotations at all is a sealed test set."""
    sets = _child(root, "ImageSets")
    folder = _child(sets, "Main") or sets
    files = {folded(path.stem): path for path in find_files(folder, {".txt"})} if folder else {}
    lists = [(split_named(word), path) for word, path in files.items() if split_named(word)]
    if "trainval" in files and all(split == "test" for split, _ in lists):
        lists.append(("train", files["trainval"]))
    listed: dict[str, str | None] = {}
    for split, path in lists:
        lines = filter(None, map(folded, read_text(path).splitlines()))
        stems = [_stem(line, annotations) for line in lines]
        if split == "test" and not any(stem in annotations for stem in stems):
            continue
        if split == "train" and not stems:
            raise InputError(f"{path} lists no images.")
        if twice := [stem for stem in stems if listed.get(stem, split) != split]:
            raise InputError(listing(f"{path} repeats images of another split:", twice))
        listed.update(dict.fromkeys(stems, split))
    return dict(sorted(listed.items()))


def _stem(line: str, known: dict[str, list[Path]]) -> str:
    """Lists are sometimes written with folders and suffixes."""
    return line if line in known else Path(line.replace("\\", "/")).stem


def _read_boxes(path: Path) -> list[Box] | None:
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True)
    root = etree.fromstring(path.read_bytes(), parser)
    for element in root.iter(etree.Element):
        element.tag = etree.QName(element).localname.lower()
    if root.tag != "annotation":
        return None
    boxes = []
    for element in root.findall("object"):  # Direct children only: a person's parts are nested.
        name = element.findtext("name", "").strip()
        difficult = flag(
            element.findtext("difficult", "").strip().replace("Unspecified", "") or "0"
        )
        if not name or difficult is None:
            raise InputError(
                f"the object on line {element.sourceline} has no name, or an unclear difficult flag"
            )
        texts = [element.findtext(f"bndbox/{side}") for side in ("xmin", "ymin", "xmax", "ymax")]
        try:
            left, top, right, bottom = (float((t or "nan").replace(",", ".")) - 1 for t in texts)
        except ValueError:
            raise InputError(f"the box on line {element.sourceline} is not four numbers") from None
        if not math.isfinite(left + top + right + bottom):
            left = math.nan  # The label still counts without a box.
        boxes.append(Box(name, left, top, right, bottom, difficult))
    return boxes
