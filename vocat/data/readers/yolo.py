"""YOLO's text files, one for each photograph, as Ultralytics, Darknet and labelImg keep them."""

import math
import re
from pathlib import Path
from typing import Any

lazy import yaml

from vocat.data.dataset import SPLITS, Box, folded
from vocat.data.readers.boxes import in_pixels
from vocat.data.readers.options import NONE
from vocat.data.readers.records import Reading, Record, refuse_all
from vocat.data.readers.source import Source
from vocat.data.readers.words import split_named
from vocat.runtime.errors import InputError

_NAME_FILES = re.compile(r"(classes|labels|_classes)\.txt|.*\.(names|labels)")
_SAMPLED_FILES = 200


def label_files(source: Source) -> list[Path]:
    """The text files that are named after photographs, if they hold boxes and not captions."""
    files = [path for path in source.with_suffix(".txt") if source.partners(path)]
    sample = files[:: 1 + len(files) // _SAMPLED_FILES]
    starts = (path.read_bytes()[:400].replace(b"\0", b"") for path in sample)
    return (
        files if any(re.match(rb"\W*\d+(\.0*)?([ \t]+[-+\d.,eE]+){4}", s) for s in starts) else []
    )


def read_yolo(source: Source, settings_file: Path | None = None) -> Reading:
    files, (origin, settings) = label_files(source), _settings(source, settings_file)
    if not files:
        raise InputError(f"{source.root} has no YOLO text files that are named after photographs.")
    names = _names(settings.get("names", {}))
    named_by = f"with the classes of {source.name(origin)}" if origin else "with numbered classes"
    reading = Reading(f"YOLO text files, {named_by}", seen={*files, *filter(None, [origin])})
    records, problems = dict[Path, Record](), []
    for path in files:
        found = source.partners(path)
        if len(found) > 1 or found[0] in records:
            problems.append(f"{source.name(path)}: shares its name with other files")
            continue
        record = records[found[0]] = source.record(found[0])
        for number, line in enumerate(source.text(path).splitlines(), 1):
            try:
                if words := line.replace("\0", "").replace("\x1a", "").split():
                    record.boxes.append(_box(words, names, "kpt_shape" in settings))
            except ValueError as error:
                problems.append(f"{source.name(path)}, line {number}: {error}")
        record.present = [box.name for box in record.boxes]
        record.boxes = in_pixels(record.boxes, found[0])
    refuse_all("These YOLO labels cannot be read:", problems)
    # Ultralytics takes a photograph with no text file for background; labelImg has not reached it.
    has_yaml = origin is not None and origin.suffix.lower() in (".yaml", ".yml")
    annotated = {path.parent for path in records}
    bare = [
        source.record(p) for p in source.photographs if p not in records and p.parent in annotated
    ]
    if source.options.blank == NONE or (has_yaml and source.options.blank is None):
        records |= {record.path: record for record in bare if record.path}
        if bare and source.options.blank is None:
            reading.notes.append(
                f"Photographs with no text file ({len(bare):,}) show none of the classes, as in "
                'YOLO. If they are not labelled yet, give blank="unlabelled".'
            )
    else:
        reading.leave_out("with no text file", bare, 'blank="none" keeps them')
    reading.records = sorted(records.values(), key=lambda record: record.id)
    if origin:
        _apply_splits(settings, origin, records, source, reading)
    reading.note_unused_classes(names.values())
    return reading


def _settings(source: Source, given: Path | None) -> tuple[Path | None, dict[str, Any]]:
    """The file that names the classes, and what it says."""
    found = {}
    for path in [given] if given else source.with_suffix(".yaml", ".yml"):
        try:
            # Every value stays text, so that a class may be called no or 007.
            content = yaml.load(source.text(path), yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError) as error:
            raise InputError(f"{path} is not whole YAML: {error}") from None
        if isinstance(content, dict) and isinstance(content.get("names"), list | dict):
            found[path] = content
    if given and not found:
        raise InputError(f"{given} has no list of names, as YOLO's data.yaml does.")
    for path in source.others if not found else ():
        if _NAME_FILES.fullmatch(path.name.lower()):
            lines = source.text(path).splitlines()
            found[path] = {"names": [line.strip() for line in lines if line.strip()]}
    if len({str(_names(content["names"])) for content in found.values()}) > 1:
        files = ", ".join(map(source.name, found))
        raise InputError(f"These name the classes differently: {files}. Keep one of them.")
    return next(iter(found.items()), (None, {}))


def _names(listed: list[Any] | dict[str, Any]) -> dict[str, str]:
    pairs = listed.items() if isinstance(listed, dict) else enumerate(listed)
    return {str(number): name for number, name in pairs if isinstance(name, str) and name}


def _box(words: list[str], names: dict[str, str], has_key_points: bool) -> Box:
    """A class, then a centre and a size, or the corners of a polygon."""
    try:
        number, *values = (float(word.replace(",", ".")) for word in words)
    except ValueError:
        raise ValueError("expected only numbers") from None
    if len(values) < 4 or not number.is_integer() or not math.isfinite(sum(values)):
        raise ValueError("expected the number of a class, and four or more fractions")
    if names and str(int(number)) not in names:
        raise ValueError(f"class {int(number)} has no name")
    name = names.get(str(int(number)), str(int(number)))
    if len(values) < 6 or has_key_points:
        x, y, width, height = values[:4]
        return Box(name, x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    ys = values[1::2]
    xs = values[: 2 * len(ys) : 2]
    return Box(name, min(xs), min(ys), max(xs), max(ys))


def _apply_splits(
    settings: dict[str, Any],
    origin: Path,
    records: dict[Path, Record],
    source: Source,
    reading: Reading,
) -> None:
    """An image that two splits list stays in the first, since people reuse train as val."""
    entries = {split_named(key): value for key, value in settings.items() if value}
    for split in SPLITS:
        listed = entries.get(split, [])
        for entry in listed if isinstance(listed, list) else [listed]:
            paths = _listed(entry, origin, source, reading) if isinstance(entry, str) else []
            members = [records[path] for path in paths if path in records]
            if shared := [record for record in members if record.split not in (None, split)]:
                reading.notes.append(
                    f"{origin.name} lists images under {shared[0].split} and again under {split} "
                    f"({len(shared):,}). They are kept out of {split}."
                )
            for record in members:
                record.split = record.split or split
                reading.note_split(source.name(origin))


def _listed(entry: str, origin: Path, source: Source, reading: Reading) -> list[Path]:
    """The photographs of a folder or a list. The start of its path is often another computer's."""
    parts = [part for part in re.split(r"[\\/]", entry) if part not in ("", ".", "..")]
    tails = (origin.parent.joinpath(*parts[start:]) for start in range(len(parts)))
    for path in (tail for tail in tails if tail.is_relative_to(source.root)):
        if path.is_dir():
            inside = tuple(map(folded, path.parts))
            return [
                p
                for p in source.photographs
                if tuple(map(folded, p.parts[: len(inside)])) == inside
            ]
        if path.is_file():
            reading.seen.add(path)
            lines = filter(None, map(str.strip, source.text(path).splitlines()))
            return [p for line in lines for p in source.matching(line, path.parent)[:1]]
    return []
