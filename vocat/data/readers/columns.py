"""Telling which columns of a table hold the files, the labels, the splits and the groups."""

import re
from functools import cached_property

from vocat.data.readers.cells import flag, holds_ticks
from vocat.data.readers.options import NONE
from vocat.data.readers.source import Source
from vocat.data.readers.tables import FILE_HEADINGS, Table
from vocat.data.readers.words import heading_key, may_name_groups, split_in, split_named, words_of
from vocat.runtime.errors import InputError

LABEL_HEADINGS = (
    "labels", "label", "classes", "class", "classname", "categories", "category", "tags", "tag",
)  # fmt: skip
_LIKELY_HEADINGS = (
    "labelname", "categoryname", "species", "breed", "diagnosis", "dx", "disease", "choice",
    "choices", "target", "findinglabels", "classid", "categoryid", "labelid",
)  # fmt: skip
_SPLIT_HEADINGS = ("split", "set", "subset", "partition")
_NOT_LABELS = {
    "licence", "license", "author", "photographer", "credit", "credits", "copyright", "source",
    "url", "caption", "text", "description", "note", "notes", "comment", "comments", "width",
    "height", "size", "date", "time", "annotator", "id", "index", "fold", "kfold", "area", "bbox",
}  # fmt: skip
_SAMPLED_ROWS = 200


class Columns:
    """A table's columns by their roles. Asking for a role that is unclear raises an error."""

    def __init__(self, table: Table, source: Source) -> None:
        self.table, self.source, self.options = table, source, source.options

    @cached_property
    def file(self) -> int | None:
        """The column that names photographs. Names with a suffix beat row numbers that fit too."""
        table = self.table
        if self.options.file_column:
            return table.named(self.options.file_column)
        sample = table.rows[:: 1 + len(table.rows) // _SAMPLED_ROWS]
        known = table.find(FILE_HEADINGS)
        merits = {}
        for column in dict.fromkeys([*known, *range(min(len(table.header), 50))]):
            cells = {row[column] for row in sample} - {""}
            found = [cell for cell in cells if self.source.matching(cell, table.folder)]
            named = any(not re.fullmatch(r"0|[1-9]\d*", cell) for cell in found)
            if found and (named or column in known or len(table.header) == 1):
                merits[column] = named and 2 * len(found) > len(cells), len(found)
        return max(merits, key=merits.__getitem__, default=None)

    @cached_property
    def split(self) -> int | None:
        table, asked = self.table, self.options.split_column
        if asked and asked != NONE:
            return table.named(asked)
        named = [column for column in table.find(_SPLIT_HEADINGS) if any(table.cells(column))]
        fitting = [c for c in range(len(table.header)) if self._holds_splits(c)]
        found = [column for column in named if column in fitting] or fitting or named
        if len(found) > 1 and not asked and not self.are_alike(found):
            raise self._choice("splits", "split_column", found)
        return found[0] if found else None

    def splits(self) -> list[str | None]:
        """Each row's split, or None."""
        table, column = self.table, self.split
        if column is None or self.options.split_column == NONE:
            return [None] * len(table.rows)
        cells = table.cells(column)
        meanings = {cell: split_in(cell) for cell in set(cells)}
        if (marked := split_in(table.header[column])) and not any(meanings.values()):
            other = "test" if marked == "train" else "train"  # As in fast.ai's is_valid.
            meanings = {c: {True: marked, False: other}.get(flag(c or "0")) for c in meanings}  # type: ignore[arg-type]
        for row, cell in enumerate(cells):
            if cell and not meanings[cell]:
                problem = (
                    f"the {table.header[column]} {cell!r} is not train, val or test. "
                    'Mend it, or have the splits drawn with split_column="none".'
                )
                raise InputError(table.at(row, problem))
        return [meanings[cell] for cell in cells]

    @cached_property
    def groups(self) -> list[int]:
        """The columns that may hold groups."""
        asked = self.table.named(self.options.group_column or "\0")
        taken = {self.file, self.split, *self.table.find(FILE_HEADINGS + _LIKELY_HEADINGS)}
        headings = enumerate(self.table.header)
        return [
            c for c, name in headings if c == asked or (c not in taken and may_name_groups(name))
        ]

    @cached_property
    def ticks(self) -> list[int]:
        """The columns of 0 and 1. Some VOC classes, such as person, sound like other things."""
        taken = {self.file, self.split, *self.table.find(["group", "groupid", "id", "fold"])}
        return [
            column
            for column, heading in enumerate(self.table.header)
            if column not in taken
            and not (column in self.groups and heading_key(heading).endswith("id"))
            and heading != self.options.group_column
            and holds_ticks(self.table.cells(column))
        ]

    @cached_property
    def candidates(self) -> tuple[list[int], bool]:
        """The columns that may hold labels, and whether their headings or ticks say that they do."""
        table = self.table
        if asked := self.options.label_column:
            whole = isinstance(asked, str) and table.named(asked) is not None
            names = [asked] if whole else asked.split(",") if isinstance(asked, str) else asked
            found = [table.named(str(name)) for name in names]
            return [column for column in found if column is not None and None not in found], True
        free = [c for c in range(len(table.header)) if c not in (self.file, self.split)]
        if named := [column for column in table.find(LABEL_HEADINGS) if column in free]:
            return named, True
        numbered = r"(label|class|tag)\d+"
        likely = [c for c in table.find(_LIKELY_HEADINGS) if c in free and c not in self.ticks]
        likely += [c for c in free if re.fullmatch(numbered, heading_key(table.header[c]))]
        if likely or self.ticks:
            return [*dict.fromkeys(likely + self.ticks)], bool(likely) or len(self.ticks) > 1
        return [c for c in free if c not in self.groups and self._could_be_labels(c)], False

    def labels(self) -> list[int]:
        """The columns that do hold the labels."""
        table, (columns, _) = self.table, self.candidates
        if not columns:
            for name in (
                re.split(",", asked)
                if isinstance(asked := self.options.label_column, str)
                else asked or ()
            ):
                table.require(name)
            raise InputError(
                f"{table.title} has no column of labels among: {', '.join(table.header)}. "
                "Name one with label_column=..., or give each class a column of 0 and 1."
            )
        if len(columns) == 1 or self.options.label_column or self.are_ticks(columns):
            return columns
        if heading_key(table.header[columns[0]]) in ("label", "labels"):
            return columns[:1]
        if self.are_alike(columns):  # A class's number and its name.
            return [min(columns, key=lambda c: "".join(table.cells(c)).isdecimal())]
        raise self._choice("labels", "label_column", columns, ", or several with commas between")

    def are_ticks(self, columns: list[int]) -> bool:
        """A column called label that holds 0 and 1 names two classes."""
        named = self.table.find(LABEL_HEADINGS)
        return all(column in self.ticks and column not in named for column in columns)

    def are_alike(self, columns: list[int]) -> bool:
        """Whether the columns divide the rows in the same way."""
        together = {tuple(row[column] for column in columns) for row in self.table.rows}
        return all(len(set(self.table.cells(column))) == len(together) for column in columns)

    def _holds_splits(self, column: int) -> bool:
        heading = self.table.header[column]
        if heading_key(heading) in LABEL_HEADINGS + FILE_HEADINGS or re.match(r"dim\d", heading):
            return False
        cells = set(self.table.cells(column)) - {""}
        if words_of(heading)[:1] == ("is",) and split_named("".join(words_of(heading)[1:])):
            # Beside is_bus and is_car, is_train is a class.
            alone = sum(words_of(other)[:1] == ("is",) for other in self.table.header) == 1
            return (alone or split_in(heading) != "train") and holds_ticks(list(cells))
        splits = {split_in(cell) for cell in cells} if len(cells) < 10 else {None}
        return None not in splits and len(splits) > 1 and not self._names_files(cells)

    def _names_files(self, cells: set[str]) -> bool:
        return any(self.source.matching(cell, self.table.folder) for cell in cells)

    def _could_be_labels(self, column: int) -> bool:
        cells = [cell for cell in self.table.cells(column) if cell]
        repeats = len(cells) <= 20 or len(set(cells)) < 0.8 * len(cells)
        return (
            bool(cells) and repeats and _NOT_LABELS.isdisjoint(words_of(self.table.header[column]))
        )

    def _choice(self, what: str, keyword: str, columns: list[int], more: str = "") -> InputError:
        ways = " or ".join(f'{keyword}="{self.table.header[column]}"' for column in columns[:12])
        return InputError(
            f"More than one column of {self.table.title} may hold the {what}. Choose {ways}{more}."
        )
