"""A folder's labels.csv, which the labeller and a spreadsheet may both be editing.

Each label first goes to a hidden journal, in one short append. The table is then read again, and
replaced whole. So a label outlives a crash, a table that Excel has locked, and a spreadsheet that
saves an older copy over it. To remove a label by hand, empty its cell: a missing row comes back.
"""

import json
import os
from contextlib import suppress
from pathlib import Path

import pandas as pd

from vocat.data.finding import find_files
from vocat.data.readers.columns import LABEL_HEADINGS
from vocat.data.readers.options import Options
from vocat.data.readers.source import Source
from vocat.data.readers.tables import FILE_HEADINGS, read_tables
from vocat.data.readers.words import heading_key
from vocat.data.writing import csv_text
from vocat.runtime.errors import InputError
from vocat.runtime.files import OwnFiles, replacing

_SAVED = "saved"  # A line of the journal: the table holds all that is above it.


class LabelSheet:
    """``labels`` maps photographs' names to their labels. ``checks`` were chosen at random."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise InputError(f"There is no folder at {folder}.")
        self.path, self.journal = folder / "labels.csv", folder / ".vocat-labels"
        self.source = Source(folder, find_files(folder, None), Options())
        self.photos = {self.source.name(path): path for path in self.source.photographs}
        if not self.photos:
            raise InputError(f"There are no photographs in {folder}.")
        self.labels: dict[str, str] = {}
        self.checks: set[str] = set()
        self.sync()

    def assign(self, name: str, label: str, *, check: bool = False) -> None:
        """An empty label removes one. If the table cannot be written, the journal still has it."""
        self._append([name, label, check])
        self.sync()

    def sync(self) -> None:
        with OwnFiles(self.path.parent).lock():
            noted, unsaved = self._read_journal()
            table, names, column = self._read_table()
            self.labels = noted | dict(zip(names, table[column])) | unsaved
            self.labels = {name: label for name, label in self.labels.items() if label}
            if not (unsaved or self.labels.keys() - set(names)):
                return
            table[column] = [unsaved.get(name, old) for name, old in zip(names, table[column])]
            new = [(name, self.labels[name]) for name in self.labels.keys() - set(names)]
            added = pd.DataFrame(sorted(new), columns=[_file_column(table), column])
            with replacing(self.path) as scratch:
                scratch.write_bytes(csv_text(pd.concat([table, added]).fillna("")).encode())
            self._append(_SAVED)

    def _append(self, entry: object) -> None:
        with self.journal.open("ab") as journal:
            journal.write(f"\n{json.dumps(entry)}".encode())
            journal.flush()
            os.fsync(journal.fileno())

    def _read_journal(self) -> tuple[dict[str, str], dict[str, str]]:
        """Each photograph's last label, and those that have not reached the table."""
        noted, unsaved = {}, dict[str, str]()
        for line in self.journal.read_bytes().splitlines() if self.journal.exists() else ():
            with suppress(ValueError):  # A crash may have cut a line short.
                if (entry := json.loads(line)) == _SAVED:
                    unsaved = {}
                    continue
                name, label, check = entry
                if name in self.photos:
                    noted[name] = unsaved[name] = label
                    self.checks.add(name) if check else self.checks.discard(name)
        return noted, unsaved

    def _read_table(self) -> tuple[pd.DataFrame, list[str], str]:
        """The table with every column, the photograph of each row, and the labels' heading."""
        self.source.tables.clear()
        if not self.path.exists() or not self.path.stat().st_size:
            return pd.DataFrame({"file": [], "label": []}, dtype=str), [], "label"
        found = read_tables(self.path, self.source)
        if not (found and found[0].find(FILE_HEADINGS) and found[0].find(LABEL_HEADINGS)):
            raise InputError(f"{self.path} needs a column called file, and one called label.")
        table = pd.DataFrame(found[0].rows, columns=found[0].header, dtype=str)
        names = []
        for cell in table[_file_column(table)]:
            matches = self.source.matching(cell, self.path.parent)
            names.append(self.source.name(matches[0]) if len(matches) == 1 else cell)
        return table, names, found[0].header[found[0].find(LABEL_HEADINGS)[0]]


def _file_column(table: pd.DataFrame) -> str:
    keys = {heading_key(heading): heading for heading in table.columns}
    return str(next(keys[key] for key in FILE_HEADINGS if key in keys))
