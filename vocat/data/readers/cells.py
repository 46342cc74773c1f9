"""What a cell of labels says. None stands for an image that is not labelled yet."""

import ast
import json
import re
from collections import Counter
from typing import Any

from vocat.data.dataset import folded
from vocat.data.readers.options import NONE, Options
from vocat.data.readers.tables import Table
from vocat.data.readers.words import UNLABELLED, heading_key
from vocat.runtime.errors import InputError

type Labels = tuple[list[str], list[str]] | None  # (present, unsure)

NO_CLASS = "-"
_FLAGS = dict.fromkeys(("true", "yes", "y", "x", "✓", "✔", "wahr", "vrai"), True) | dict.fromkeys(
    ("false", "no", "n", "falsch", "faux"), False
)
_PLURALS = ("labels", "tags", "classes", "categories", "choices")


def flag(cell: str) -> bool | None:
    """True or False for a tick, a word, or any spelling of 1 or 0; otherwise None."""
    try:
        return {1.0: True, 0.0: False}.get(float(cell.replace(",", ".")))
    except ValueError:
        return _FLAGS.get(cell.lower())


def holds_ticks(cells: list[str]) -> bool:
    """Mostly 0 and 1, so that a slip is reported instead of costing the class."""
    counts = Counter(cell for cell in cells if cell and cell != NO_CLASS)
    slips = sum(
        n for cell, n in counts.items() if flag(cell) is None and cell not in ("-1", "-1.0")
    )
    numbers = sum(map(str.isdecimal, counts))
    return 2 * slips < counts.total() and (numbers <= 2 or slips < 3)


def read_ticks(table: Table, columns: dict[int, str], options: Options) -> list[Labels]:
    """A blank beside a tick is absent, or unknown in a table that writes its zeros."""
    meanings = {cell: flag(cell) for column in columns for cell in set(table.cells(column))}
    writes_zeros = False in meanings.values()
    if not writes_zeros and "" not in meanings and "-1" in meanings:
        meanings["-1"] = False  # Where there is a third value, -1 often stands for doubt.
    meanings |= {NO_CLASS: False, "": None if writes_zeros and options.blank != NONE else False}
    result: list[Labels] = []
    for number, row in enumerate(table.rows):
        present, unsure = [], []
        for column, name in columns.items():
            if meaning := meanings[row[column]]:
                present.append(name)
            elif meaning is None and row[column]:
                problem = f"{table.header[column]} is {row[column]!r}; write 1, 0, or nothing."
                raise InputError(table.at(number, problem))
            elif meaning is None:
                unsure.append(name)
        blank = not any(row[column] for column in columns) and options.blank != NONE
        waiting = blank or any(name.lower() in UNLABELLED for name in present)
        result.append(
            None if waiting else (present, [n for n in unsure if n.lower() not in UNLABELLED])
        )
    return result


def read_names(table: Table, column: int, options: Options) -> list[Labels]:
    """Each row's classes, from a column that names them."""
    cells = table.cells(column)
    distinct = list(dict.fromkeys(cells))
    lists = {cell: names for cell in distinct if (names := _listed(cell)) is not None}
    plain = [cell for cell in distinct if cell not in lists]
    pattern = re.escape(options.separator or "") or _separators(table, column, plain)
    meanings: dict[str, Labels] = {}
    for cell in distinct:
        names = lists[cell] if cell in lists else _pieces(cell, pattern)
        if cell == NO_CLASS or names or cell in lists:
            meanings[cell] = [name for name in names if name != NO_CLASS], []
        else:
            meanings[cell] = ([], []) if options.blank == NONE else None
    return [meanings[cell] for cell in cells]


def structure(cell: str) -> Any:
    """The list or dictionary in a cell, as JSON or pandas writes one; otherwise None."""
    if cell[:1] + cell[-1:] in ("[]", "{}") or cell[:2] + cell[-1:] == "(')":
        for parse in (json.loads, ast.literal_eval):
            try:
                return parse(cell)
            except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
                continue
    return None


def _listed(cell: str) -> list[str] | None:
    if re.fullmatch(r"\[('[^']*'\s+)+'[^']*'\]", cell):  # NumPy writes no commas.
        return re.findall(r"'([^']*)'", cell)
    if (found := structure(cell)) is not None:
        return _names_in(found)
    return _pieces(cell[1:-1], "[,;]") if cell[:1] + cell[-1:] == "[]" else None


def _names_in(value: Any) -> list[str]:
    if isinstance(value, dict):  # Label Studio's choices, and the labels of its regions.
        keys = (k for k in value if str(k).endswith(("choices", "labels", "label", "taxonomy")))
        return [name for key in keys for name in _names_in(value[key])]
    if isinstance(value, list | tuple | set):
        return [name for item in value for name in _names_in(item)]
    return [] if value is None or not str(value).strip() else [str(value).strip()]


def _pieces(cell: str, pattern: str) -> list[str]:
    names = (piece.strip().rstrip(".") for piece in re.split(pattern, cell))
    # pandas writes a column of whole numbers with 1.0 for 1 once it has a gap.
    return [re.sub(r"^(\d+)[.,]0+$", r"\1", name) for name in names if name and name != "#N/A"]


def _separators(table: Table, column: int, cells: list[str]) -> str:
    """Commas and spaces also occur inside names, so they part labels only on evidence."""
    pattern, plural = r"[;|\r\n]", heading_key(table.header[column]).endswith(_PLURALS)

    def unclear(name: str, mark: str) -> InputError:
        row = next(n for n, cell in enumerate(table.cells(column)) if name in folded(cell))
        problem = (
            f'is {name!r} one label or several? separator="{mark}" makes it several, and '
            'separator=";" keeps it whole.'
        )
        return InputError(table.at(row, problem))

    def names_by(pattern: str) -> list[str]:
        return sorted({folded(name) for cell in cells for name in _pieces(cell, pattern)})

    names = names_by(pattern)
    if joined := [name for name in names if re.search(r",(?!_)", name)]:
        uses = Counter(piece for name in names for piece in set(_pieces(name, ",")))
        recurring = sum(any(uses[p] > 1 for p in _pieces(name, ",")[1:]) for name in joined)
        if not plural and 2 * recurring < len(joined):
            raise unclear(joined[0], ",")
        pattern = r"[;|\r\n]|,(?!_)"
        names = names_by(pattern)
    phrases = {frozenset(name.split()): name for name in names if " " in name}
    words, known = {word for name in names for word in name.split()}, set(names)
    if phrases and all(word.isdecimal() for word in words):
        return rf"{pattern}|\s"
    made_of_labels = [name for parts, name in phrases.items() if parts <= known]
    # Tags recombine, so they give more phrases than words, and one phrase extends another.
    extending = [
        name for parts, name in phrases.items() if any(parts - {w} in phrases for w in parts)
    ]
    recombine = len(words) <= len(names)
    if evidence := made_of_labels or (extending if recombine else []):
        if plural and recombine and not any(re.search(pattern, cell) for cell in cells):
            return r"\s"
        raise unclear(evidence[0], " ")
    return pattern
