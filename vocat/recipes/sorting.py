"""Copying photographs into a folder for each label."""

import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from vocat.runtime.files import SORTED_RECORD, OwnFiles, file_digest, file_name

_KEPT_BY_WINDOWS = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)


class Sorter:
    """Sure pictures go under their labels, and the others under ``_unsure``, ``_new`` and so on."""

    def __init__(self, folder: Path, classes: Sequence[str]) -> None:
        self.own, self.folders = OwnFiles(folder, SORTED_RECORD), folder_names(classes)
        self.earlier = defaultdict(list)  # The copies of an earlier run, by their content.
        for name, digests in self.own.recorded().items():
            for digest in digests:
                self.earlier[digest].append(name)
        self.taken: set[str] = set()

    def add(self, photo: Path, columns: Sequence[int], status: str) -> None:
        folders = [self.folders[column] for column in columns]
        if status == "unsure" and folders:
            folders = [f"_unsure/{folder}" for folder in folders]
        elif status != "sure" or not folders:
            folders = ["_no-label" if status == "sure" else f"_{status}"]
        digest = file_digest(photo)
        for folder in folders:
            self._copy(photo, digest, folder)
        # An earlier model may have put this photograph somewhere else.
        stale = [n for n in self.earlier.pop(digest, ()) if n.rpartition("/")[0] not in folders]
        if stale and not photo.resolve().is_relative_to(self.own.folder.resolve()):
            for name in self.own.unchanged(stale):
                (self.own.folder / name).unlink()

    def _copy(self, photo: Path, digest: str, folder: str) -> None:
        for name in (f"{folder}/{name}" for name in _numbered(photo.stem, photo.suffix)):
            path = self.own.folder / name
            if name.casefold() in self.taken:
                continue
            if not path.exists(follow_symlinks=False):
                with self.own.writing(name) as scratch:
                    shutil.copyfile(photo, scratch)
            elif not (path.is_file() and file_digest(path) == digest):
                continue
            return self.taken.add(name.casefold())


def folder_names(classes: Sequence[str]) -> list[str]:
    """Names that every system allows, and that differ even if letter case is ignored."""
    names: dict[str, str] = {}
    for label in classes:
        stem = file_name(label)[:60].strip("_") or "unnamed"
        stem += "-class" if _KEPT_BY_WINDOWS.fullmatch(stem) else ""
        name = next(name for name in _numbered(stem) if name.casefold() not in names)
        names[name.casefold()] = name
    return list(names.values())


def _numbered(stem: str, suffix: str = "") -> Iterator[str]:
    yield f"{stem}{suffix}"
    yield from (f"{stem}-{number}{suffix}" for number in count(2))
