"""What holds for every layout: splits and groups from other files, and naming what was not read."""

import re
from itertools import takewhile
from pathlib import Path

from vocat.data.account import counted
from vocat.data.dataset import folded
from vocat.data.readers.columns import Columns
from vocat.data.readers.label_tables import photographs_in
from vocat.data.readers.options import NONE
from vocat.data.readers.records import Reading, refuse_all
from vocat.data.readers.source import LABEL_FILES, Source
from vocat.data.readers.words import (
    FOLDERS,
    PICTURE_FOLDERS,
    ROBOFLOW,
    ROBOFLOW_SUFFIX,
    Folders,
    split_folders,
    split_in,
    words_of,
)
from vocat.runtime.errors import InputError, listing

_MAY_HOLD_DATA = LABEL_FILES | {
    ".mat", ".parquet", ".numbers", ".zip", ".tar", ".gz", ".tgz", ".7z", ".rar", "",
}  # fmt: skip
_PAPERWORK = re.compile(
    r"readme|licen[cs]e|citation|changelog|makefile|requirements", re.IGNORECASE
)


def complete_reading(reading: Reading, source: Source, tables: list[Columns]) -> None:
    """``tables`` are those that name photographs, whether or not they gave the labels."""
    others = [columns for columns in tables if columns.table.path not in reading.seen]
    unlisted = _from_other_tables(reading, source, others)
    _from_paths(reading, source)
    if unlisted and {"train", None} < {record.split for record in reading.records}:
        reading.leave_out(
            "that no list of a split names", [r for r in reading.records if not r.split]
        )
        reading.records = [record for record in reading.records if record.split]
    asked = source.options.split_column
    if asked not in (None, NONE) and not any("the column" in x for x in reading.splits_from):
        for table in (table for each in source.tables.values() for table in each):
            table.require(asked)
        raise InputError(f"No table gives splits in a column called {asked!r}.")
    kept = reading.seen | {record.path for record in reading.records}
    rest = [source.record(path) for path in source.photographs if path not in kept]
    reading.leave_out("that the labels do not mention", rest)
    reading.leave_out("taken for masks or thumbnails", [*map(source.record, sorted(source.masks))])
    reading.notes += unread_notes(source, reading.seen)


def unread_notes(source: Source, seen: set[Path]) -> list[str]:
    unread = [
        source.name(path)
        for path in source.others
        if path not in seen
        and path.suffix.lower() in _MAY_HOLD_DATA
        and not _PAPERWORK.match(path.name)
    ]
    heading = (
        f"Did not use {counted(len(unread), 'file')} that may hold labels, splits or pictures:"
    )
    return [listing(heading, unread)] if unread else []


def _from_other_tables(reading: Reading, source: Source, tables: list[Columns]) -> bool:
    """Take splits and groups from lists and tables of facts. Says whether they gave splits."""
    records = {record.path: record for record in reading.records}
    wanted = source.options.split_column != NONE and not any(
        record.split for record in reading.records if "the folders" not in reading.splits_from
    )
    splits: dict[Path, str] = {}
    clashes = []
    # A list of train and val together only fills in what the two leave out.
    both = [c for c in tables if "trainval" in "".join(words_of(c.table.stem))]
    for columns in [c for c in tables if c not in both] + both:
        table, used = columns.table, False
        by_name = split_in(table.stem) if columns.split is None else None
        given = columns.splits() if wanted else [None] * len(table.rows)
        for row, (cells, split) in enumerate(zip(table.rows, given)):
            split = split or (by_name if wanted else None)
            found = photographs_in(columns, cells[columns.file or 0], split, [])
            if len(found) == 1 and (record := records.get(found[0])):
                record.tags |= {table.header[column]: cells[column] for column in columns.groups}
                used |= bool(split or columns.groups)
                if split and splits.setdefault(found[0], split) != split and columns not in both:
                    clashes.append(table.at(row, f"{record.id} is in {splits[found[0]]} too"))
        if used and table.path:
            reading.seen.add(table.path)
            if by_name and wanted:
                reading.note_split(table.title)
            elif any(given):
                reading.note_split(
                    f"the column {table.header[columns.split or 0]} of {table.title}"
                )
        if columns.candidates[0] and table.path:
            reading.seen.add(table.path)
            names = ", ".join(repr(table.header[column]) for column in columns.candidates[0][:8])
            reading.notes.append(
                f'Took no labels from {table.title}, which has {names}; labels="{table.title}" would.'
            )
    refuse_all('The lists of splits disagree. Keep one set, or give split_column="none":', clashes)
    for path, split in splits.items():
        records[path].split = split
    return bool(splits)


def _from_paths(reading: Reading, source: Source) -> None:
    """Splits and groups from the folders, and groups from Roboflow's names for its copies."""
    places = _places(reading, source)
    classes = set(map(folded, {name for record in reading.records for name in record.present}))
    depths = split_folders(places.values(), classes)
    tags, filed_otherwise = dict[Folders, str](), []
    for record in reading.records:
        assert record.path
        if found := ROBOFLOW_SUFFIX.search(record.path.stem):
            record.tags[ROBOFLOW] = record.path.stem[: found.start()]
        if FOLDERS in record.tags:
            continue  # The folders' own reader has been over them.
        place = places[record.path]
        if place in depths and not record.split:
            record.split = split_in(place[depths[place]])
            reading.note_split("the folders")
        if place not in tags:
            names = (folded(name) for n, name in enumerate(place) if n != depths.get(place))
            tags[place] = "/".join(n for n in names if n not in PICTURE_FOLDERS | classes)
        record.tags[FOLDERS] = tags[place]
        folder = folded(place[-1]) if place and depths.get(place) != len(place) - 1 else None
        if folder in classes and folder not in map(folded, record.present + record.unsure):
            filed_otherwise.append(record.id)
    if filed_otherwise:
        heading = f"Kept the labels of {counted(len(filed_otherwise), 'image')} in another class's folder:"
        reading.notes.append(listing(heading, filed_otherwise))


def _places(reading: Reading, source: Source) -> dict[Path, Folders]:
    """The folders that each photograph is in, below those that they all share."""
    paths = dict.fromkeys([*source.photographs, *(r.path for r in reading.records if r.path)])
    if len(paths) == len(source.photographs):
        return {path: source.parts(path)[:-1] for path in paths}
    columns = zip(*{path.parts[:-1] for path in paths})
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, columns)))
    return {path: path.parts[shared:-1] for path in paths}
