"""CSV, workbooks, JSON Lines and DataFrames, all as text cells under a header."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
lazy import pandas as pd
lazy import python_calamine

from vocat.data.dataset import folded
from vocat.data.images import PICTURES
from vocat.data.readers.source import WORKBOOKS, Source, require_small
from vocat.data.readers.words import heading_key
from vocat.data.writing import as_text
from vocat.runtime.errors import InputError, check_choice

FILE_HEADINGS = (
    "path", "filepath", "imagepath", "file", "filename", "imagefile", "image", "imagename",
    "photo", "photograph", "picture", "img", "imageid", "imgid", "id", "name",
)  # fmt: skip
_HEADER_WITHIN = 50

type Row = tuple[int, list[str]]  # With its line in the file.


@dataclass
class Table:
    """``title`` is for messages, and ``stem`` is the name of the file, or of one sheet of several.

    Its paths start from ``folder``. ``lines`` holds each row's line in the file.
    """

    title: str
    stem: str
    folder: Path
    path: Path | None
    header: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)

    def find(self, headings: Iterable[str]) -> list[int]:
        """The columns with these heading keys, in that order."""
        keys = [heading_key(cell) for cell in self.header]
        return [keys.index(heading) for heading in headings if heading in keys]

    def named(self, heading: str) -> int | None:
        if heading in self.header:
            return self.header.index(heading)
        return next(iter(self.find([heading_key(heading)])), None)

    def require(self, heading: str) -> int:
        if (column := self.named(heading)) is None:
            check_choice(f"column of {self.title}", heading, self.header)
        return column or 0

    def cells(self, column: int) -> list[str]:
        return [row[column] for row in self.rows]

    def at(self, row: int, problem: str) -> str:
        return f"{self.title}, {'line' if self.path else 'row'} {self.lines[row]}: {problem}"


def read_tables(path: Path, source: Source) -> list[Table]:
    """The file's table, or one for each sheet. Only those that seem to be about images count."""
    if path not in source.tables:
        source.tables[path] = _read_tables(path, source)
    return source.tables[path]


def _read_tables(path: Path, source: Source) -> list[Table]:
    def new() -> Table:
        return Table(source.name(path), path.stem, path.parent, path)

    if path.suffix.lower() in WORKBOOKS:
        sheets = {name: _filled(new(), [rows], source) for name, rows in _sheets(path)}
        tables = {name: table for name, table in sheets.items() if table}
        for name, table in tables.items() if len(tables) > 1 else ():
            table.title, table.stem = f"{table.title}#{name}", name
        return list(tables.values())
    if path.suffix.lower() == ".json":
        content = source.json(path)
        return _from_objects(new(), enumerate(content, 1)) if isinstance(content, list) else []
    text = source.text(path)
    if path.suffix.lower() in (".jsonl", ".ndjson"):
        return _from_objects(new(), _json_lines(text, path))
    separators = ",;\t|" + " " * (path.suffix.lower() == ".txt")
    found = _filled(new(), [_csv_rows(text, each, path) for each in separators], source)
    return [found] if found else []


def from_frame(frame: pd.DataFrame, folder: Path) -> Table:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"The labels are a file, a layout or a DataFrame, not {frame!r:.60}.")
    if frame.index.name or not pd.api.types.is_numeric_dtype(frame.index):
        frame = frame.reset_index(allow_duplicates=True)
    cells = frame.astype(object).where(frame.notna(), None)
    rows = [[_as_cell(value) for value in row] for row in cells.itertuples(index=False, name=None)]
    table = Table("the DataFrame", "", folder, None)
    return _under(table, [str(name) for name in frame.columns], enumerate(rows))


def _filled(table: Table, ways: list[Iterator[Row]], source: Source) -> Table | None:
    """Take the way of parting the cells that shows a header, below any title."""
    asked = heading_key(source.options.file_column or "dim1")
    known = {*FILE_HEADINGS, "dim1", asked}
    starts = [list(islice(rows, _HEADER_WITHIN)) for rows in ways]

    def is_header(cells: list[str]) -> bool:
        return sum(map(bool, cells)) > 1 and not known.isdisjoint(map(heading_key, cells))

    def names_a_photograph(cells: list[str]) -> bool:
        telling = (
            c for c in cells if c and (len(cells) == 1 or not re.fullmatch(r"0|[1-9]\d*", c))
        )
        return any(source.matching(cell, table.folder) for cell in telling)

    def found_by(test: Callable[[list[str]], bool], most: int) -> list[tuple[int, int]]:
        rows = ((way, n, row) for way in range(most) for n, row in enumerate(starts[way]))
        return [(way, n) for way, n, (_, cells) in rows if test(cells)]

    def line(at: tuple[int, int]) -> int:
        return starts[at[0]][at[1]][0]

    def width(at: tuple[int, int]) -> int:
        return sum(map(bool, starts[at[0]][at[1]][1]))

    marks = min(len(ways), 4)  # Spaces are the last resort, because names and titles hold them.
    data_from = min(map(line, found_by(_has_picture_suffix, marks)), default=np.inf)
    if headers := [at for at in found_by(is_header, marks) if line(at) < data_from]:
        way, n = min(headers, key=lambda at: (-width(at), line(at)))
        return _under(table, starts[way][n][1], chain(starts[way][n + 1 :], ways[way]))
    mentions = found_by(names_a_photograph, marks) or found_by(names_a_photograph, len(ways))
    if not mentions:
        return None
    way, n = min(mentions, key=lambda at: (line(at), -width(at)))
    while n and _has_picture_suffix(starts[way][n - 1][1]):  # Rows whose photographs are missing.
        n -= 1
    rows = [*starts[way][n:], *ways[way]]
    if n and 2 * width((way, n - 1)) > width((way, n)):
        return _under(table, starts[way][n - 1][1], rows)
    return _under(table, [f"column {c + 1}" for c in range(max(len(r) for _, r in rows))], rows)


def _under(table: Table, header: list[str], rows: Iterable[Row]) -> Table:
    width = max((column + 1 for column, cell in enumerate(header) if cell), default=0)
    for line, cells in rows:
        if cells != header and any(cells):
            table.lines.append(line)
            if any(cells[width:]):
                problem = (
                    "more cells than headings. Put quotes round a cell that has the separator."
                )
                raise InputError(table.at(-1, problem))
            table.rows.append(cells[:width] + [""] * (width - len(cells)))
    # R and pandas number the rows in a column with no heading.
    nameless = [c for c in range(width) if re.fullmatch(r"|Unnamed: \d+", header[c])]
    numbering = {c for c in nameless if all(not x or x.isdecimal() for x in table.cells(c))}
    kept = [column for column in range(width) if column not in numbering]
    table.header = [f"column {c + 1}" if c in nameless else header[c] for c in kept]
    if numbering:
        table.rows = [[row[column] for column in kept] for row in table.rows]
    headings = sorted(map(folded, table.header))
    if twice := {a for a, b in zip(headings, headings[1:]) if a == b}:
        names = ", ".join(sorted(twice))
        raise InputError(f"{table.title} has more than one column called {names}.")
    return table


def _has_picture_suffix(cells: list[str]) -> bool:
    return any("." in cell and cell[cell.rindex(".") :].lower() in PICTURES for cell in cells)


def _csv_rows(text: str, separator: str, path: Path) -> Iterator[Row]:
    # R quotes all text, and leaves the NA of a missing value bare.
    if re.match(rf'"[^"\n]*"[{separator}]"', text):
        bare = rf'("[^"]*")|(?<![^{separator}\n])NA(?![^{separator}\r\n])'
        text = re.sub(bare, r"\1", text) if "NA" in text else text
    lines = (found[0] for found in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            cells = [_as_typed(cell.replace("\0", "").strip()) for cell in cells]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        if reader.line_num > _HEADER_WITHIN or separator in text[:1000]:
            raise InputError(f"{path}, line {reader.line_num}: {error}") from None


def _as_typed(cell: str) -> str:
    """Undo ``as_text``."""
    return cell[1:] if cell.startswith("'") and as_text(cell[1:]) == cell else cell


def _sheets(path: Path) -> Iterator[tuple[str, Iterator[Row]]]:
    require_small(path)
    try:
        with python_calamine.CalamineWorkbook.from_path(path) as book:
            for name in book.sheet_names:
                values = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
                rows = enumerate(([_as_cell(value) for value in row] for row in values), 1)
                yield name, (row for row in rows if any(row[1]))
    except python_calamine.CalamineError as error:
        raise InputError(f"{path} is not a whole workbook without a password: {error}") from None


def _json_lines(text: str, path: Path) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line.strip("\0\x1a \t\n"):
            try:
                yield number, json.loads(line)
            except json.JSONDecodeError, RecursionError:
                raise InputError(f"{path}, line {number}: not a whole JSON object.") from None


def _from_objects(table: Table, objects: Iterable[tuple[int, Any]]) -> list[Table]:
    rows = [(n, dict(_flattened(each))) for n, each in objects if isinstance(each, dict)]
    header = list(dict.fromkeys(key for _, row in rows for key in row))
    cells = ((number, [row.get(key, "") for key in header]) for number, row in rows)
    return [_under(table, header, cells)] if rows else []


def _flattened(values: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Hugging Face nests a picture's boxes and their classes under ``objects``."""
    for key, value in values.items():
        if key == "objects" and isinstance(value, dict):
            yield from ((inner, _as_cell(cell)) for inner, cell in value.items() if inner != "id")
        else:
            yield key, _as_cell(value)


def _as_cell(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple | set | dict):
        return json.dumps(list(value) if isinstance(value, set) else value, default=_as_cell)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None or value != value else str(value)
