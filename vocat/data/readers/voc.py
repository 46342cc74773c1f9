"""PASCAL VOC annotations, in the devkit's layout or beside the photographs."""

import math
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from lxml import etree

from vocat.data.dataset import Box, Dataset, Split, folded
from vocat.data.readers.cells import flag
from vocat.data.readers.options import NONE
from vocat.data.readers.records import Reading, Record, refuse_all
from vocat.data.readers.source import Source, printable
from vocat.data.readers.words import split_named
from vocat.runtime.errors import InputError, listing

VOC_CLASSES = [
    "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow",
    "diningtable", "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train",
    "tvmonitor",
]  # fmt: skip


def annotation_files(source: Source) -> list[Path]:
    """The XML files under ``Annotations``, or else all, if one is named after a photograph."""
    files = source.with_suffix(".xml")
    filed = [path for path in files if folded(source.parts(path)[0]) == "annotations"]
    return (filed or files) if any(map(source.partners, filed or files)) else []


def read_voc(source: Source) -> Reading:
    files = annotation_files(source)
    if not files:
        raise InputError(f"{source.root} has no XML files that are named after photographs.")
    reading, problems = Reading("VOC XML annotations", seen=set(files)), list[str]()
    partners = {path: source.partners(path) for path in files}
    listed = _read_lists(
        source, {found[0] for found in partners.values() if found}, reading, problems
    )
    records: dict[Path, Record] = {}
    for annotation, found in partners.items():
        if listed and not any(path in listed for path in found):
            continue
        try:
            boxes = _read_boxes(annotation)
            if boxes is None and not found:
                continue  # Some other program's XML.
            if boxes is None:
                raise InputError("its root element is not <annotation>")
            if len(found) != 1 or found[0] in records:
                raise InputError(
                    "shares its name with other files" if found else "has no photograph"
                )
        except (InputError, etree.XMLSyntaxError) as error:
            problems.append(f"{annotation}: {error}")
            continue
        records[found[0]] = Record(
            printable(found[0].stem),
            found[0],
            present=[box.name for box in boxes if not box.difficult],
            unsure=[box.name for box in boxes if box.difficult],
            split=listed.get(found[0]),
            boxes=[box for box in boxes if not math.isnan(box.left)],
        )
    refuse_all(f"{source.root} cannot be read as it is:", problems)
    rest = [path for path in source.photographs if path not in records and path not in reading.seen]
    if listed:
        reading.leave_out("that no list in ImageSets names", [*map(source.record, rest)])
    elif source.options.blank == NONE:
        records |= {path: Record(printable(path.stem), path) for path in rest}
    else:
        reading.leave_out(
            "with no annotation", [*map(source.record, rest)], 'blank="none" keeps them'
        )
    if max(Counter(folded(record.id) for record in records.values()).values(), default=0) > 1:
        for path, record in records.items():
            record.id = source.name(path)
    reading.records = sorted(records.values(), key=lambda record: folded(record.id))
    classes = {folded(name) for r in reading.records for name in r.present + r.unsure}
    reading.official_voc = (
        bool(listed) and sorted(classes) == VOC_CLASSES and _is_official(files[0])
    )
    return reading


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


def _is_official(annotation: Path) -> bool:
    """Official annotations name their source; a user's own with the same classes do not."""
    sample = annotation.read_bytes()
    return b"PASCAL VOC20" in sample or b"The VOC20" in sample


def _read_lists(
    source: Source, annotated: set[Path], reading: Reading, problems: list[str]
) -> dict[Path, str]:
    """Each listed image's split. A test list with no annotations at all is a sealed test set."""
    texts = [p for p in source.with_suffix(".txt") if folded(source.parts(p)[0]) == "imagesets"]
    reading.seen.update(texts)
    main = [path for path in texts if folded(path.parent.name) == "main"]
    files = {folded(path.stem): path for path in main or texts}
    if files.keys() & {"train", "val"}:
        files.pop("trainval", None)
    listed: dict[Path, str] = {}
    for path in files.values():
        if not (split := split_named(path.stem)):
            continue
        lines = [line.strip("\0\x1a \t") for line in source.text(path).splitlines()]
        found = {line: _named_by(line, source, annotated) for line in lines if line}
        if split == "test" and not any(annotated.intersection(each) for each in found.values()):
            sealed = [source.record(p) for each in found.values() for p in each]
            reading.leave_out("of the test list, which has no annotations", sealed)
            continue
        if split == "train" and not found:
            raise InputError(f"{path} lists no images.")
        for line, photographs in found.items():
            if len(photographs) != 1:
                problems.append(
                    f"{line}: {'several photographs' if photographs else 'no photograph'}"
                )
            elif photographs[0] not in annotated:
                problems.append(f"{line}: no annotation")
        members = [photograph for each in found.values() for photograph in each]
        if twice := [p.stem for p in members if listed.get(p, split) != split]:
            raise InputError(listing(f"{path} repeats images of another split:", twice))
        listed.update(dict.fromkeys(members, split))
        reading.note_split("the lists in ImageSets")
    return listed


def _named_by(line: str, source: Source, annotated: set[Path]) -> list[Path]:
    """Lists are sometimes written with folders and suffixes, or a number after each name."""
    for name in (line, line.split()[0], Path(line.replace("\\", "/")).stem):
        if found := source.matching(name, source.root):
            return [path for path in found if path in annotated] or found
    return []


def _read_boxes(path: Path) -> list[Box] | None:
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True)
    root = etree.fromstring(path.read_bytes(), parser)
    for element in root.iter(etree.Element):
        element.tag = etree.QName(element).localname.lower()
    if root.tag != "annotation":
        return None
    boxes = []
    for element in root.findall("object"):  # Direct children only: a person's parts are nested.
        if flag(element.findtext("deleted", "").strip()) or not "".join(element.itertext()).strip():
            continue  # LabelMe keeps deleted objects, and some tools write an empty one.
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
