"""Finding users' files in a folder, without the clutter of other tools or vocat's own output."""

import os
from collections.abc import Iterable
from pathlib import Path

from vocat.data.images import OTHER_PICTURES, READABLE
from vocat.runtime.files import RECORD, OwnFiles


def is_clutter(name: str) -> bool:
    """Files and folders that operating systems and tools leave behind."""
    return name.startswith(".") or name.casefold() in {"__macosx", "__pycache__", "@eadir"}


def find_files(folder: Path, suffixes: Iterable[str] = READABLE | OTHER_PICTURES) -> list[Path]:
    """The pictures (or other files) under a folder, in the same order on every system."""
    found, visited, output = [], set(), set[Path]()
    for parent, folders, files in os.walk(folder, followlinks=True):
        visited.add(os.path.realpath(parent))
        folders[:] = [
            name
            for name in folders
            if not is_clutter(name) and os.path.realpath(Path(parent, name)) not in visited
        ]
        found += [Path(parent, name) for name in files if not is_clutter(name)]
        if RECORD in files:
            output |= _output_in(Path(parent))
    wanted = set(suffixes)
    kept = (path for path in found if path.suffix.lower() in wanted and path not in output)
    return sorted(kept, key=lambda path: path.parts)


def children_of(folder: Path) -> list[Path]:
    """What is directly in a folder. A report is left out, unless it holds photographs too."""
    output = _output_in(folder)
    output_folders = {parent for path in output for parent in path.parents}

    def is_output(path: Path) -> bool:
        written_into = path in output_folders or os.path.exists(path / RECORD)
        return path in output or (written_into and not find_files(path))

    return sorted(p for p in folder.iterdir() if not is_clutter(p.name) and not is_output(p))


def _output_in(folder: Path) -> set[Path]:
    return {folder / name for name in OwnFiles(folder).recorded()}
