"""Labels from tables: one label, several in a cell, a row for each, or a column for each class."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from vocat.data.account import counted, some_of
from vocat.data.dataset import Box, folded
from vocat.data.readers.boxes import in_pixels
from vocat.data.readers.cells import Labels, flag, read_names, read_ticks, structure
from vocat.data.readers.columns import Columns
from vocat.data.readers.records import Reading, Record, refuse_all
from vocat.data.readers.words import UNLABELLED, heading_key, split_in, split_named
from vocat.runtime.errors import InputError

BLANK_HINT = 'write - for no class, or give blank="none"'
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read_label_tables(tables: list[Columns]) -> Reading:
    reading, problems = Reading(""), list[str]()
    records: dict[Path, Record] = {}
    waiting: dict[str, Record] = {}
    described: dict[str, list[str]] = {}
    for columns in tables:
        table = columns.table
        if columns.file is None:
            table.require(columns.options.file_column or table.header[0])
            raise InputError(
                f"No column of {table.title} names a photograph under {columns.source.root}. "
                f"Its first row is: {', '.join(table.rows[0] if table.rows else ['missing'])}"
            )
        labels, description = _labels(columns, reading)
        described.setdefault(description, []).append(table.title)
        by_name = _split_by_name(table.stem, alone=len(tables) == 1)
        splits, boxes = columns.splits(), _boxes(columns, labels)
        if any(splits) or by_name:
            column = table.header[columns.split or 0]
            reading.note_split(f"the column {column}" if any(splits) else "the tables' names")
        for row, cells in enumerate(table.rows):
            cell, said = cells[columns.file], labels[row]
            split = by_name if columns.split is None else splits[row]
            found = photographs_in(columns, cell, split, said[0] if said else [])
            if said is None:
                waiting[cell] = Record(cell, found[0] if found else None)
            elif len(found) != 1:
                problem = "matches several photographs" if found else "matches no photograph"
                problems.append(table.at(row, f"{cell!r} {problem}"))
            else:
                new = columns.source.record(found[0])
                new.split, new.tags = split, {table.header[c]: cells[c] for c in columns.groups}
                record = records.setdefault(found[0], new)  # It may have a row for each label.
                if record.split != split or _group(record) != _group(new):
                    problems.append(
                        table.at(row, f"{cell!r} comes again in another split or group")
                    )
                record.present += said[0]
                record.unsure += said[1]
                record.boxes += in_pixels(boxes[row], found[0]) if boxes else []
    refuse_all("The labels cannot be matched to the photographs:", problems)
    reading.layout = "; ".join(f"{some_of(titles)}, {text}" for text, titles in described.items())
    reading.records = sorted(records.values(), key=lambda record: record.id)
    reading.seen |= {columns.table.path for columns in tables if columns.table.path}
    blank = [record for record in waiting.values() if record.path not in records]
    reading.leave_out("whose label is blank, as not labelled yet", blank, BLANK_HINT)
    _note_doubts(reading, sum(len(columns.table.rows) for columns in tables) - len(waiting))
    return reading


def photographs_in(columns: Columns, cell: str, split: str | None, labels: list[str]) -> list[Path]:
    """The photographs that a cell may mean. Namesakes are told apart by their split and class."""
    source = columns.source
    found = source.matching(cell, columns.table.folder) if cell else []
    split = split or split_in(columns.table.stem)
    if len(found) > 1 and split:
        found = [p for p in found if split in map(split_in, source.parts(p)[:-1])] or found
    if len(found) > 1 and labels:
        found = [p for p in found if folded(p.parent.name) == folded(labels[0])] or found
    return found


def _labels(columns: Columns, reading: Reading) -> tuple[list[Labels], str]:
    """Each row's labels, and in words the columns that were and were not read."""
    table, options, chosen = columns.table, columns.options, columns.labels()
    used = {columns.file, columns.split, *chosen, *columns.groups}
    if columns.are_ticks(chosen):
        classes = {column: table.header[column] for column in chosen}
        labels = read_ticks(table, classes, options)
        reading.classes += [name for name in classes.values() if folded(name) not in UNLABELLED]
        text = "a column of ticks for each class"
    else:
        each = [read_names(table, column, options) for column in chosen]
        labels = each[0] if len(each) == 1 else [_joined(row) for row in zip(*each)]
        text = f"labels in {_quoted(table.header[column] for column in chosen)}"
        # A long table may say of each label whether it is there.
        for column in set(table.find(["present", "presence", "confidence"])) & set(columns.ticks):
            absent = (flag(cell) is False for cell in table.cells(column))
            labels = [([], []) if no else said for no, said in zip(absent, labels)]
            text += f" unless {table.header[column]!r} is 0"
            used.add(column)
    if rivals := [table.header[c] for c in columns.candidates[0] if c not in used]:
        reading.notes.append(
            f"{table.title} may hold labels in {_quoted(rivals)} too; "
            f'label_column="{rivals[0]}" reads those instead.'
        )
    used.update(table.find(_CORNERS), table.find(["bbox"]))
    unused = [name for column, name in enumerate(table.header) if column not in used]
    text = f"with files in {table.header[columns.file or 0]!r} and {text}"
    return labels, text + (f" (not read: {_quoted(unused)})" if unused else "")


def _joined(cells: tuple[Labels, ...]) -> Labels:
    return ([name for said in cells if said for name in said[0]], []) if any(cells) else None


def _boxes(columns: Columns, labels: list[Labels]) -> list[list[Box]]:
    """Corners in four columns, or Hugging Face's list of (left, top, width, height)."""
    table = columns.table
    corners, lists = table.find(_CORNERS), table.find(["bbox"])
    boxes = []
    for row, (cells, said) in enumerate(
        zip(table.rows, labels) if len(corners) == 4 or lists else ()
    ):
        names = said[0] if said else []
        try:
            if lists:
                listed = structure(cells[lists[0]]) or []
                listed = listed if not listed or isinstance(listed[0], list) else [listed]
                sides = [(x, y, x + width, y + height) for x, y, width, height in listed]
            else:
                sides = [tuple(cells[c].replace(",", ".") for c in corners)] * any(
                    cells[c] for c in corners
                )
            names = names * len(sides) if len(names) == 1 else names
            boxes.append([Box(name, *map(float, four)) for name, four in zip(names, sides)])
        except ValueError, TypeError, KeyError:
            raise InputError(table.at(row, "a box is not four numbers.")) from None
    return boxes


def _split_by_name(stem: str, alone: bool) -> str | None:
    """A lone ``train.csv`` often lists the validation folder too."""
    if not alone:
        return split_in(stem)
    return split if (split := split_named(stem)) != "train" else None


def _group(record: Record) -> list[str]:
    return [
        value for name, value in record.tags.items() if heading_key(name) in ("group", "groupid")
    ]


def _note_doubts(reading: Reading, n_rows: int) -> None:
    names = Counter(name for record in reading.records for name in set(record.present))
    for name in sorted(names.keys() & {"NA", "N/A", "NaN", "nan", "null", "NULL", "?"}):
        reading.notes.append(
            f"{name} is read as a class, of {counted(names[name], 'image')}. "
            "If it means that the label is missing, empty those cells."
        )
    if n_rows > len(reading.records):
        reading.layout += "; the rows of one photograph are joined"


def _quoted(names: Iterable[str]) -> str:
    return some_of([repr(name) for name in names], 8)
