"""Features made elsewhere: tables like the thesis's own dSIFT500, and the LDA-C format."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vocat.data.dataset import Dataset, Record, folded, split_named
from vocat.data.splits import assemble
from vocat.data.tables import Table, heading_key, read_table, read_text
from vocat.runtime.errors import InputError

MAX_CELLS = 200_000_000


def read_feature_table(path: Path) -> Table | None:
    """The table, if it has a column called dim1."""
    return read_table(path, lambda keys: "dim1" in keys)


def from_feature_tables(tables: Sequence[Table], name: str, seed: int) -> Dataset:
    """Rows of ``imgId``, ``dim1`` to ``dimN``, and ``is_<class>`` as 0 or 1."""
    if len(tables) > 1 and not all(split_named(table.path.stem) for table in tables):
        raise InputError(
            f"{tables[0].path.parent} holds several feature tables. "
            "Give one, or call them train, val and test."
        )
    records: dict[str, Record] = {}
    layouts = set()
    for table in tables:
        classes = {
            column: found[1]
            for column, heading in enumerate(table.header)
            if (found := re.fullmatch(r"is[_ ]\s*(.+)", heading, re.IGNORECASE))
        }
        ids = table.find(("imgid", "imageid", "id"))
        if ids is None or not classes:
            raise InputError(
                f"{table.path} needs an imgId column, and one like is_dog for each class."
            )
        values = _features(table)
        layouts.add((values.shape[1], frozenset(map(folded, classes.values()))))
        rows = zip(table.rows, table.flags(classes), table.splits(), table.groups(), values)
        for number, (row, (present, unsure), split, group, counts) in enumerate(rows):
            if not row[ids] or row[ids] in records:
                raise table.refuse(number, f"the imgId {row[ids]!r} is empty or repeated.")
            records[row[ids]] = Record(row[ids], None, present, unsure, split, group, counts=counts)
    if len(layouts) > 1:
        raise InputError(f"The tables in {tables[0].path.parent} do not have the same columns.")
    return assemble(
        name, sorted(records.values(), key=lambda r: r.id), seed, list(classes.values())
    )


def _features(table: Table) -> NDArray[np.float64]:
    keys = [re.fullmatch(r"dim(\d+)", heading_key(heading)) for heading in table.header]
    dims = {int(key[1]): column for column, key in enumerate(keys) if key}
    if missing := [n for n in range(1, len(dims) + 1) if n not in dims]:
        raise InputError(f"{table.path} has no column dim{missing[0]}.")
    columns = [dims[n + 1] for n in range(len(dims))]
    values = np.empty((len(table.rows), len(columns)))
    for number, row in enumerate(table.rows):
        try:
            values[number] = [float(row[column].replace(",", ".")) for column in columns]
        except ValueError:
            values[number] = [_number(row[column]) for column in columns]
    for number, dim in np.argwhere(~(np.isfinite(values) & (values >= 0)))[:1]:
        cell = table.rows[number][columns[dim]]
        raise table.refuse(number, f"dim{dim + 1} is {cell!r}, not a plain number of zero or more.")
    # Among whole numbers, 1,234 may be a thousand and more.
    broken = [(n, table.rows[n][columns[d]]) for n, d in np.argwhere(values % 1)[:10_000]]
    if broken and all(re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", cell) for _, cell in broken):
        raise table.refuse(
            broken[0][0], f"{broken[0][1]} is ambiguous. Remove thousands separators."
        )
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


def read_ldac(root: Path, name: str, seed: int) -> Dataset:
    """Lines of ``n word:count ...``, with one label on each line of a second file."""
    records, documents = [], []
    for path, label_path in ldac_files(root).items():
        if not label_path.is_file():
            raise InputError(f"{path} has no labels: {label_path.name} is missing.")
        labels = [line.strip() for line in read_text(label_path).splitlines() if line.strip()]
        lines = [pair for pair in enumerate(read_text(path).splitlines(), 1) if pair[1].strip()]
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
    return assemble(name, records, seed)
