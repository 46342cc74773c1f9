"""CSV as spreadsheets save it, in and out."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from vocat.data.dataset import folded, split_named
from vocat.data.writing import as_text
from vocat.runtime.errors import InputError

TABLE_SUFFIXES = {".csv", ".tsv"}
MAX_TABLE_BYTES = 1_000_000_000
SPLIT_HEADINGS, GROUP_HEADINGS = ("split", "set", "subset"), ("group", "groupid")
_FLAGS = dict.fromkeys(("true", "yes", "y", "x"), True) | dict.fromkeys(("false", "no", "n"), False)


@dataclass
class Table:
    """Text cells under a header. ``lines`` holds each row's line in the file, for messages."""

    path: Path
    header: list[str]
    rows: list[list[str]]
    lines: list[int]

    def find(self, headings: Iterable[str]) -> int | None:
        """The column with the first of these headings that the table has."""
        keys = [heading_key(cell) for cell in self.header]
        return next((keys.index(heading) for heading in headings if heading in keys), None)

    def refuse(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.path}, line {self.lines[row]}: {problem}")

    def splits(self) -> list[str | None]:
        """Each row's split: from its column, else from the file's name (train.csv), else None."""
        column = self.find(SPLIT_HEADINGS)
        if column is None or not any(row[column] for row in self.rows):
            return [split_named(self.path.stem)] * len(self.rows)
        for number, row in enumerate(self.rows):
            if not split_named(row[column]):
                raise self.refuse(number, f"the split {row[column]!r} is not train, val or test.")
        return [split_named(row[column]) for row in self.rows]

    def groups(self) -> list[str | None]:
        column = self.find(GROUP_HEADINGS)
        return [None if column is None else row[column] or None for row in self.rows]

    def flags(self, columns: dict[int, str]) -> list[tuple[list[str], list[str]]]:
        """For columns of ticks, each row's (present, unsure) classes.

        A blank is unknown in a table that writes its zeros, and absent in one that does not.
        """
        writes_zeros = any(flag(row[column]) is False for row in self.rows for column in columns)
        result = []
        for number, row in enumerate(self.rows):
            for column in columns:
                if row[column] and flag(row[column]) is None:
                    problem = f"{self.header[column]} is {row[column]!r}; write 1, 0, or nothing."
                    raise self.refuse(number, problem)
            present = [name for column, name in columns.items() if flag(row[column])]
            result.append((present, [n for c, n in columns.items() if writes_zeros and not row[c]]))
        return result


def flag(cell: str) -> bool | None:
    """True or False for a tick, a word, or any spelling of 1 or 0; otherwise None."""
    try:
        return {1.0: True, 0.0: False}.get(float(cell.replace(",", ".")))
    except ValueError:
        return _FLAGS.get(cell.lower())


def heading_key(cell: str) -> str:
    return re.sub(r"[\W_]", "", folded(cell))


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_TABLE_BYTES:,} bytes.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f'{path} is not in the UTF-8 encoding. Save it as "CSV UTF-8".') from None


def read_table(path: Path, is_header: Callable[[list[str]], bool]) -> Table | None:
    """The rows under the first one whose heading keys pass ``is_header``; None if none does."""
    text = read_text(path)
    found = []
    for separator in ",;\t|":
        rows = _rows(text, separator, path)
        for _, (line, cells) in zip(range(50), rows):
            if sum(map(bool, cells)) > 1 and is_header([heading_key(cell) for cell in cells]):
                found.append((line, cells, rows))
                break
    if not found:
        return None
    _, header, rows = min(found, key=lambda candidate: (candidate[0], -len(candidate[1])))
    named = [column for column, cell in enumerate(header) if cell]
    table = Table(path, [header[column] for column in named], [], [])
    headings = [folded(cell) for cell in table.header]
    if twice := {cell for cell in headings if headings.count(cell) > 1}:
        raise InputError(f"{path} has more than one column called {', '.join(sorted(twice))}.")
    for line, cells in rows:
        if cells == header:
            continue
        table.lines.append(line)
        if any(cells[named[-1] + 1 :]):
            raise table.refuse(
                -1, "more cells than headings. Put quotes round a cell that holds the separator."
            )
        cells += [""] * (len(header) - len(cells))
        table.rows.append([cells[column] for column in named])
    return table


def _rows(text: str, separator: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            cells = [_as_typed(cell.replace("\0", "").strip()) for cell in cells]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}") from None


def _as_typed(cell: str) -> str:
    """Undo ``as_text``."""
    return cell[1:] if cell.startswith("'") and as_text(cell[1:]) == cell else cell
