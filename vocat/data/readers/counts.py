"""Features made elsewhere: tables like the thesis's own dSIFT500, and the LDA-C format."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vocat.data.account import some_of
from vocat.data.dataset import folded
from vocat.data.readers.cells import read_ticks
from vocat.data.readers.columns import Columns
from vocat.data.readers.records import Reading, Record
from vocat.data.readers.source import TABLES, Source
from vocat.data.readers.tables import Table, read_tables
from vocat.data.readers.words import heading_key, split_named
from vocat.runtime.errors import InputError

MAX_CELLS = 200_000_000


def holds_features(path: Path, source: Source) -> bool:
    """Whether the file is a table with a column called dim1."""
    is_table = path.suffix.lower() in TABLES
    return is_table and any(table.find(["dim1"]) for table in read_tables(path, source))


def read_feature_tables(tables: Sequence[Table], source: Source) -> Reading:
    """Rows of ``imgId``, ``dim1`` to ``dimN``, and ``is_<class>`` as 0 or 1."""
    titles = some_of([table.title for table in tables])
    if len(tables) > 1 and not all(split_named(table.stem) for table in tables):
        raise InputError(
            f"There are several feature tables: {titles}. "
            "Give one, or call them train, val and test."
        )
    reading = Reading(f"{titles}, with a column is_... for each class")
    records: dict[str, Record] = {}
    layouts, blank = set(), []
    for table in tables:
        columns = Columns(table, source)
        classes = {
            column: found[1]
            for column, heading in enumerate(table.header)
            if (found := re.fullmatch(r"is[_ ]\s*(.+)", heading, re.IGNORECASE))
            and column != columns.split
        }
        ids = table.find([heading_key(source.options.file_column or "imgid"), "imageid", "id"])
        if not ids or not classes:
            raise InputError(
                f"{table.title} needs an imgId column, and one like is_dog for each class."
            )
        values = _features(table)
        layouts.add((values.shape[1], frozenset(map(folded, classes.values()))))
        reading.classes = list(classes.values())
        reading.note_split("the tables' names" if columns.split is None else "the table")
        groups = [column for column in columns.groups if column not in classes]
        rows = zip(table.rows, read_ticks(table, classes, source.options), columns.splits(), values)
        for number, (row, labels, split, counts) in enumerate(rows):
            if not (name := row[ids[0]]) or name in records:
                raise InputError(table.at(number, f"the imgId {name!r} is empty or repeated."))
            if labels is None:
                blank.append(Record(name, None))
                continue
            tags = {table.header[column]: row[column] for column in groups}
            split = split or split_named(table.stem)
            records[name] = Record(name, None, *labels, split, tags, counts=counts)
    if len(layouts) > 1:
        raise InputError(f"{titles} do not have the same columns.")
    reading.records = sorted(records.values(), key=lambda record: record.id)
    reading.leave_out("whose labels are all blank", blank, 'blank="none" keeps them')
    return reading


def _features(table: Table) -> NDArray[np.float64]:
    keys = [re.fullmatch(r"dim(\d+)", heading_key(heading)) for heading in table.header]
    dims = {int(key[1]): column for column, key in enumerate(keys) if key}
    if missing := [n for n in range(1, len(dims) + 1) if n not in dims]:
        raise InputError(f"{table.title} has no column dim{missing[0]}.")
    columns = [dims[n + 1] for n in range(len(dims))]
    values = np.empty((len(table.rows), len(columns)))
    for number, row in enumerate(table.rows):
        try:
            values[number] = [float(row[column].replace(",", ".")) for column in columns]
        except ValueError:
            values[number] = [_number(row[column]) for column in columns]
    for number, dim in np.argwhere(~(np.isfinite(values) & (values >= 0)))[:1]:
        cell = table.rows[number][columns[dim]]
        problem = f"dim{dim + 1} is {cell!r}, not a plain number of zero or more."
        raise InputError(table.at(number, problem))
    # Among whole numbers, 1,234 may be a thousand and more.
    broken = [(n, table.rows[n][columns[d]]) for n, d in np.argwhere(values % 1)[:10_000]]
    if broken and all(re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", cell) for _, cell in broken):
        number, cell = broken[0]
        raise InputError(table.at(number, f"{cell} is ambiguous. Remove thousands separators."))
    return values


def _number(cell: str) -> float:
    try:
        return float(cell.rstrip("% ").replace(",", ".")) / (100 if cell.endswith("%") else 1)
    except ValueError:
        return np.nan


def ldac_files(root: Path) -> dict[Path, Path]:
    """Each ``*data.dat`` file of a folder, with its ``*label.dat``."""
    files = {
        folded(path.name): path for path in sorted(root.iterdir()) if not path.name.startswith(".")
    }
    return {
        path: files.get(partner := name.replace("data.dat", "label.dat"), root / partner)
        for name, path in files.items()
        if name.endswith("data.dat")
    }


def read_ldac(source: Source) -> Reading:
    """Lines of ``n word:count ...``, with one label on each line of a second file."""
    root, records, documents = source.root, [], []
    for path, label_path in ldac_files(root).items():
        if not label_path.is_file():
            raise InputError(f"{path} has no labels: {label_path.name} is missing.")
        labels = [line.strip() for line in source.text(label_path).splitlines() if line.strip()]
        lines = [pair for pair in enumerate(source.text(path).splitlines(), 1) if pair[1].strip()]
        if len(lines) != len(labels):
            raise InputError(
                f"{path} has {len(lines)} images, but {label_path.name} has {len(labels)} labels."
            )
        prefix = re.split(r"[-_.]", path.name)[0]
        for row, ((number, line), label) in enumerate(zip(lines, labels)):
            size, *pairs = line.split()
            if size != str(len(pairs)) or not all(
                re.fullmatch(r"\d{1,9}:\d{1,9}", p) for p in pairs
            ):
                raise InputError(
                    f"{path}, line {number}: expected a number n, then n word:count pairs."
                )
            documents.append(np.array([pair.split(":") for pair in pairs], int).reshape(-1, 2))
            records.append(Record(f"{prefix}-{row + 1}", None, [label], split=split_named(prefix)))
    if len({record.split is None for record in records}) > 1:
        raise InputError(
            f"Some .dat files in {root} start with train, val or test, and some do not."
        )
    n_words = 1 + max((int(pairs[:, 0].max(initial=0)) for pairs in documents), default=0)
    if n_words * len(records) > MAX_CELLS:
        raise InputError(
            f"{root} has {n_words:,} words; the limit is {MAX_CELLS:,} images times words."
        )
    for record, entries in zip(records, documents):
        record.counts = np.bincount(entries[:, 0], entries[:, 1], n_words).astype(np.float64)
    files = some_of([path.name for path in ldac_files(root).values()])
    return Reading(f"LDA-C files, labelled by {files}", records, splits_from=["the files' names"])
