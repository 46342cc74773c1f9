"""The files that a data set is read from, and finding the photograph that a name refers to."""

import codecs
import json
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import webencodings

from vocat.data.dataset import folded
from vocat.data.images import PICTURES
from vocat.data.readers.options import Options
from vocat.data.readers.records import Record
from vocat.data.readers.words import LABEL_FOLDERS, PICTURE_FOLDERS, Folders, split_named
from vocat.runtime.errors import InputError

MAX_TEXT_BYTES = 1_000_000_000
WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}
TABLES = {".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".json"} | WORKBOOKS
LABEL_FILES = TABLES | {".xml", ".yaml", ".yml"}
_MASK_FOLDERS = re.compile(
    r"(masks?|labels?|annotations?|ground.?truths?|gt|segmentation\w*|trimaps|thumb(nail)?s)"
)
_ROLE_FOLDERS = PICTURE_FOLDERS | LABEL_FOLDERS


class Source:
    """The files under a folder. ``masks`` are the pictures that only accompany a photograph."""

    def __init__(self, root: Path, files: list[Path], options: Options) -> None:
        self.root, self.options, self._depth = root, options, len(root.parts)
        self.others = [path for path in files if path.suffix.lower() not in PICTURES]
        pictures = [path for path in files if path.suffix.lower() in PICTURES]
        self.masks = self._masks_among(pictures)
        self.photographs = [path for path in pictures if path not in self.masks]
        # Each file is parsed once, however many readers look at it.
        self.tables: dict[Path, list[Any]] = {}
        self._parsed: dict[Path, Any] = {}

    def parts(self, path: Path) -> Folders:
        """The path's names below the root, or all of them if it is elsewhere."""
        parts = path.parts
        return parts[self._depth :] if parts[: self._depth] == self.root.parts else parts

    def name(self, path: Path) -> str:
        parts = self.parts(path)
        return printable(path.as_posix() if parts == path.parts else "/".join(parts))

    def record(self, path: Path) -> Record:
        return Record(self.name(path), path)

    def with_suffix(self, *suffixes: str) -> list[Path]:
        return [path for path in self.others if path.suffix.lower() in suffixes]

    def text(self, path: Path) -> str:
        """UTF-8, or UTF-16 by its mark. A code page cannot be told from the bytes."""
        require_small(path)
        name = self.options.encoding or "utf-8"
        encoding = webencodings.Encoding(name, codecs.lookup(name))
        try:
            return str(webencodings.decode(path.read_bytes(), encoding, errors="strict")[0])
        except UnicodeError:
            raise InputError(
                f'{path} is not in the {name.upper()} encoding. Save it as "CSV UTF-8", or name '
                'its encoding: Excel on a western Windows writes encoding="cp1252".'
            ) from None

    def json(self, path: Path) -> Any:
        if path not in self._parsed:
            try:
                self._parsed[path] = json.loads(self.text(path))
            except (json.JSONDecodeError, RecursionError) as error:
                raise InputError(f"{path} is not whole JSON: {error}") from None
        return self._parsed[path]

    def matching(self, written: str, near: Path) -> list[Path]:
        """The photographs that a file in the folder ``near`` may mean by this name.

        Any tail of a path will do, in any letter case, with or without its suffix.
        """
        name = written.replace("\\", "/")
        if re.match(r"\w\w+://|/data/(upload|local-files)/", name):  # As Label Studio writes them.
            name = unquote(name.removeprefix("file://").replace("/?d=", "/")).partition("?")[0]
        key, here = posixpath.normpath(folded(name)), self._anchor(near)
        found = self._first([posixpath.normpath(f"{here}/{key}"), f"/{key}", key])
        if not found and (not self.photographs or ".." in key or os.path.isabs(name)):
            path = Path(os.path.normpath(near / os.path.expanduser(name)))
            if path.suffix.lower() in PICTURES and os.path.isfile(path):
                return [path]
        found = found or self._first(self._looser(key, here))
        exact = [path for path in found if len(found) > 1 and name.endswith(path.name)]
        return exact or found

    def partners(self, annotation: Path) -> list[Path]:
        """The photographs that an annotation of one picture may describe: those of its stem."""
        same_place = self._by_place.get(self._place(annotation), [])
        beside = [path for path in same_place if path.parent == annotation.parent]
        return beside or same_place or self._by_tail.get(folded(annotation.stem), [])

    def _looser(self, key: str, here: str) -> Iterable[str]:
        """Leading folders may be another computer's, but must not contradict ours."""
        parts = key.split("/")
        for start in range(1, len(parts)):
            tail = "/".join(parts[start:])
            yield from (f"{here}/{tail}", f"/{tail}", tail if "/" in tail else "")
        foreign = len(parts) > 1 and (not parts[0] or parts[0].endswith(":"))
        if foreign and parts[-2] not in self._folder_names:
            yield parts[-1]
        if re.match(r"[0-9a-f]{8}-", parts[-1]):  # Label Studio's mark on an uploaded file.
            yield parts[-1][9:]
        if key.isdecimal():  # A spreadsheet drops the zeros of 000005.
            yield from (key.zfill(width) for width in range(len(key) + 1, 13))

    def _first(self, keys: Iterable[str]) -> list[Path]:
        return next((self._by_tail[key] for key in keys if key in self._by_tail), [])

    def _anchor(self, folder: Path) -> str:
        return "".join(f"/{folded(part)}" for part in self.parts(folder))

    def _place(self, path: Path) -> Folders:
        folders = (name for name in map(folded, self.parts(path)[:-1]) if name not in _ROLE_FOLDERS)
        return (*folders, folded(path.stem))

    @cached_property
    def _by_tail(self) -> dict[str, list[Path]]:
        """A key that starts with a slash is a whole path."""
        found = defaultdict(list)
        for path in self.photographs:
            parts = folded("/" + "/".join(self.parts(path))).split("/")
            for start in range(len(parts)):
                tail = "/".join(parts[start:])
                found[tail].append(path)
                found[tail.rpartition(".")[0]].append(path)
        return dict(found)

    @cached_property
    def _by_place(self) -> dict[Folders, list[Path]]:
        found = defaultdict(list)
        for path in self.photographs:
            found[self._place(path)].append(path)
        return dict(found)

    @cached_property
    def _folder_names(self) -> set[str]:
        return set(map(folded, {name for p in self.photographs for name in self.parts(p)[:-1]}))

    def _masks_among(self, pictures: list[Path]) -> set[Path]:
        """Those in ``masks/`` beside ``images/`` or ``train/``, and ``a_mask.png`` beside a.png."""
        if self.options.class_level == 1:
            return set()
        places = [self.parts(path)[:-1] for path in pictures]
        folders = {place[: n + 1] for place in set(places) for n in range(len(place))}
        hosts = {
            folder[:-1]
            for folder in folders
            if folded(folder[-1]) in PICTURE_FOLDERS | {"image"} or split_named(folder[-1])
        }
        masked = {
            place
            for place in set(places)
            for n, name in enumerate(place)
            if place[:n] in hosts and _MASK_FOLDERS.fullmatch(folded(name))
        }
        stems = [path.stem for path in pictures]
        present = set(zip(places, stems))
        return {
            path
            for path, place, stem in zip(pictures, places, stems)
            if place in masked
            or (
                (found := re.fullmatch(r"(.+)_(mask|segmentation)(_?\d+)?", stem))
                and (place, found[1]) in present
            )
        }


def require_small(path: Path) -> None:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_TEXT_BYTES:,} bytes.")


def printable(name: str) -> str:
    """A file's name as text that can be written anywhere, even if its bytes are not UTF-8."""
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")
