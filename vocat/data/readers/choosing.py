"""Choosing the reader from the evidence, and stopping where two readings are plausible."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from vocat.data.account import briefly, some_of
from vocat.data.dataset import folded
from vocat.data.readers import coco, counts, exports, voc, yolo
from vocat.data.readers.columns import Columns
from vocat.data.readers.completing import complete_reading, unread_notes
from vocat.data.readers.folders import has_class_folders, read_folders
from vocat.data.readers.label_tables import photographs_in, read_label_tables
from vocat.data.readers.records import Reading
from vocat.data.readers.source import TABLES, WORKBOOKS, Source
from vocat.data.readers.tables import Table, from_frame, read_tables
from vocat.data.readers.words import split_in, words_of
from vocat.runtime.errors import InputError, listing

type Reader = Callable[[], Reading]

_LABEL_WORDS = {"labels", "label", "classes", "annotations", "truth", "groundtruth"}


def read_source(source: Source) -> Reading:
    labels = source.options.labels
    if labels is None and counts.ldac_files(source.root):
        return counts.read_ldac(source)
    given = _given_tables(source)
    files, broken = _readable_files(source)
    tables = [table for path in files for table in read_tables(path, source)]
    if labels is None or given:
        at_top = given or [table for table in tables if table.folder == source.root]
        if features := [table for table in at_top if table.find(["dim1"])]:
            return counts.read_feature_tables(features, source)
    naming = [Columns(table, source) for table in tables if not _is_output(table)]
    naming = [columns for columns in naming if columns.file is not None]
    if given:
        reading = read_label_tables(_one_set([Columns(table, source) for table in given]))
        naming = [columns for columns in naming if not columns.candidates[1]]
    elif isinstance(labels, Path):
        reading = _annotations_in(labels, source)
    else:
        readers = _readers(source, naming, files)
        if labels is None and "folders" in readers:
            broken += exports.unreadable_annotations(source)
        reading = _choose(readers, source, broken)
    complete_reading(reading, source, naming)
    return reading


def _given_tables(source: Source) -> list[Table]:
    labels = source.options.labels
    if labels is None or isinstance(labels, str):
        return []
    if not isinstance(labels, Path):
        return [from_frame(labels, source.root)]
    name, _, sheet = (labels.name, "", "") if labels.is_file() else labels.name.rpartition("#")
    path = labels.with_name(name)
    tables = read_tables(path, source) if path.suffix.lower() in TABLES else []
    return [table for table in tables if not sheet or table.stem == sheet]


def _annotations_in(path: Path, source: Source) -> Reading:
    suffix = path.suffix.lower()
    if suffix in (".yaml", ".yml"):
        return yolo.read_yolo(source, path)
    if suffix == ".xml":
        return voc.read_voc(source)
    if suffix == ".json" and coco.is_coco(source.json(path)):
        return coco.read_coco([path], source)
    raise InputError(
        f"{path} is not COCO's JSON, and no table in it names a photograph under {source.root}. "
        "A table needs a header, with a column called path, file or image, and one of labels."
    )


def _readable_files(source: Source) -> tuple[list[Path], list[InputError]]:
    """The files that may be tables or COCO's, and the errors of those that may hold the labels."""
    paths = [path for path in source.with_suffix(*TABLES) if _may_be_table(path, source)]
    if source.options.labels is None and not source.photographs:
        # Exported features are vocat's own output, and are data only when their folder is given.
        paths = sorted({*paths, *source.root.glob("[!.]*.csv")})
    files, broken = [], []
    for path in paths:
        try:
            read_tables(path, source)
            files.append(path)
        except InputError as error:
            if _may_hold_labels(path, source):
                broken.append(error)
    return files, broken


def _may_hold_labels(broken: Path, source: Source) -> bool:
    """Whether a file that cannot be read is named as labels are, or speaks of the photographs."""
    if split_in(broken.stem) or _named_labels(broken.stem) or broken.suffix.lower() in WORKBOOKS:
        return True
    with broken.open("rb") as file:
        start = file.read(100_000).replace(b"\0", b"").decode("ascii", "replace")
    cells = [cell.strip() for cell in re.split(r'[,;|"\t\r\n]', start)]
    named = exports.has_picture_suffix(cells) or any(source.matching(c, source.root) for c in cells)
    return named or not source.photographs


def _may_be_table(path: Path, source: Source) -> bool:
    words = set(words_of(path.stem))
    if path.suffix.lower() == ".txt" and not (words & _LABEL_WORDS or split_in(path.stem)):
        return False
    if folded(source.parts(path)[0]) == "imagesets" and source.with_suffix(".xml"):
        return False
    # Captions and key points run to gigabytes, and a file named after a photograph is about it.
    return not words & {"captions", "keypoints", "submission"} and not source.partners(path)


def _is_output(table: Table) -> bool:
    """Predictions, and the tables of a report that has lost its record."""
    if table.header[:2] == ["path", "labels"] and table.rows:
        return any(re.fullmatch(r"[01]\.\d{6}", cell) for cell in table.rows[0][2:])
    return table.stem in ("scores", "splits", "mistakes") and (table.folder / "index.html").exists()


def _named_labels(stem: str) -> bool:
    return not _LABEL_WORDS.isdisjoint(words_of(stem))


def _readers(source: Source, naming: list[Columns], files: list[Path]) -> dict[str, Reader]:
    """The plausible readings, by the value of ``labels`` that picks each."""
    options = source.options
    jsons = coco.coco_files([path for path in files if path.suffix.lower() == ".json"], source)
    possible = [columns for columns in naming if columns.candidates[0]]
    likely = [c for c in possible if c.candidates[1] or _named_labels(c.table.stem)]
    top = [
        Columns(table, source)
        for path in files
        if path.parent == source.root and folded(path.stem) == "labels" and path.suffix != ".txt"
        for table in read_tables(path, source)
    ]
    readers: dict[str, Reader] = {
        "coco": partial(coco.read_coco, jsons, source),
        "voc": partial(voc.read_voc, source),
        "yolo": partial(yolo.read_yolo, source),
        "tables": lambda: read_label_tables(_one_set(top or likely or possible or naming)),
        "folders": partial(read_folders, source),
    }
    if options.labels:
        return {options.labels: readers[options.labels]}
    if options.label_column or options.file_column or (top and not options.class_level):
        return {"tables": readers["tables"]}
    if options.class_level:
        return {"folders": readers["folders"]}
    found = {
        "coco": bool(jsons),
        "voc": bool(voc.annotation_files(source)),
        "yolo": bool(yolo.label_files(source)),
        "tables": bool(likely),
    }
    if any(found.values()):
        # Lists of the splits may label the photographs otherwise than their annotations do.
        found["tables"] |= any(split_in(columns.table.stem) for columns in possible)
    else:
        # Of several columns with no telling heading, none outweighs class folders.
        filed = has_class_folders(source)
        single = [columns for columns in possible if len(columns.candidates[0]) == 1]
        if naming and not (filed or possible):
            return {"folders": partial(_names_or_else, readers["folders"], readers["tables"])}
        found = {"folders": filed or not possible, "tables": bool(single if filed else possible)}
    return {name: readers[name] for name, plausible in found.items() if plausible}


def _names_or_else(by_names: Reader, by_table: Reader) -> Reading:
    """If the names hold no classes, then the table was meant to, and it can say what it lacks."""
    try:
        return by_names()
    except InputError:
        return by_table()


def _choose(readers: dict[str, Reader], source: Source, broken: list[InputError]) -> Reading:
    if broken and source.options.labels in (None, "tables", "coco"):
        raise InputError(f"{broken[0]}\nIf the labels are elsewhere, say where with labels=...")
    if len(readers) == 1:
        ((name, reader),) = readers.items()
        try:
            return reader()
        except InputError as error:
            unread = map(briefly, unread_notes(source, set())) if name == "folders" else ()
            raise InputError("\n".join([str(error), *unread])) from None
    readings, ways = [], []
    for name, reader in readers.items():
        try:
            readings.append(reader())
            ways.append(_way(name, readings[-1]))
        except InputError as error:
            ways.append(f'labels="{name}" stops at this: {briefly(str(error))}')
    if len(readings) == len(readers) and all(_agree(readings[0], other) for other in readings[1:]):
        readings[0].seen.update(*(other.seen for other in readings[1:] if "folders" not in readers))
        return readings[0]
    if "folders" not in readers:
        with suppress(InputError):
            ways.append(_way("folders", read_folders(source)))
    raise InputError(listing(f"{source.root} can be read in more than one way. Choose one:", ways))


def _way(name: str, reading: Reading) -> str:
    classes = sorted({label for record in reading.records for label in record.present})
    return f'labels="{name}" reads {reading.layout}: {some_of(classes, 6)}'


def _agree(first: Reading, other: Reading) -> bool:
    """Whether the other says nothing new. A class may have a number there for its name."""
    ours = {record.path: frozenset(record.present + record.unsure) for record in first.records}
    pairs = {(ours.get(r.path), frozenset(r.present + r.unsure)) for r in other.records}
    left, right = ({pair[side] for pair in pairs} for side in (0, 1))
    renamed = all(
        a is not None and ({*map(folded, a)} == {*map(folded, b)} or "".join(b).isdecimal())
        for a, b in pairs
    )
    return renamed and len(left) == len(right) == len(pairs)


def _one_set(tables: list[Columns]) -> list[Columns]:
    """Tables that belong together: one for each split or folder, and not two views of one thing."""
    if not tables:
        raise InputError("No table here has a column that names the photographs.")
    by_split = [columns for columns in tables if split_in(columns.table.stem)]
    whole = [c for c in by_split if "trainval" not in "".join(words_of(c.table.stem))]
    for chosen in (tables, by_split, whole):
        named = [_photographs_of(columns) for columns in chosen] if len(chosen) > 1 else []
        splits = [split_in(columns.table.stem) for columns in chosen]
        apart = sum(map(len, named)) == len(set().union(*named))
        one_each = None not in splits and len(set(splits)) == len(splits)
        if len(tables) == 1 or (len(chosen) > 1 and (one_each or (apart and _alike(chosen)))):
            return chosen
    ways = (f'labels="{columns.table.title}"' for columns in tables)
    raise InputError(listing("Several tables label these photographs. Choose one:", ways))


def _alike(tables: list[Columns]) -> bool:
    """Whether all are named after splits, or none, and their labels are in the same columns."""
    kinds = {
        (bool(split_in(c.table.stem)), frozenset(c.table.header[n] for n in c.candidates[0]))
        for c in tables
    }
    return len(kinds) == 1 or len({columns.table.stem for columns in tables}) == 1


def _photographs_of(columns: Columns) -> set[Path]:
    cells = set(columns.table.cells(columns.file or 0))
    found = (photographs_in(columns, cell, None, []) for cell in cells)
    return {path for each in found for path in each[:1]}
