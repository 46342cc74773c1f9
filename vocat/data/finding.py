"""Finding users' files in a folder, without the clutter of other tools or vocat's own output."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from vocat.data.images import PICTURES
from vocat.runtime.errors import InputError, listing
from vocat.runtime.files import RECORD, SORTED_RECORD, OwnFiles

_CLUTTER = {
    "__macosx", "__pycache__", "@eadir", "thumbs.db", "desktop.ini", "lost+found", "$recycle.bin",
    "system volume information",
}  # fmt: skip


def is_clutter(name: str) -> bool:
    """Files and folders that operating systems and tools leave behind."""
    return name.startswith((".", "~$")) or name.casefold() in _CLUTTER


def find_files(folder: Path, suffixes: Collection[str] | None = PICTURES) -> list[Path]:
    """The pictures (or other files, or all) under a folder, in the same order on every system.

    A folder that cannot be opened, or a link that leads nowhere, might hold some: it is an error.
    """
    problems: list[str] = []
    files = list(_walk(Path(folder), (), set(), problems))
    if problems:
        raise InputError(listing(f"Parts of {folder} cannot be reached:", problems))
    return [path for path in files if suffixes is None or path.suffix.lower() in suffixes]


def _walk(
    folder: Path, above: tuple[Path, ...], output: set[Path], problems: list[str]
) -> Iterator[Path]:
    real = folder.resolve()
    if any(parent.is_relative_to(real) for parent in above):
        return  # A link that leads back up.
    try:
        with os.scandir(folder) as listed:
            entries = sorted(listed, key=lambda entry: entry.name)
    except OSError as error:
        problems.append(f"{folder}: {error.strerror}")
        return
    records = (RECORD, SORTED_RECORD) if above else (RECORD,)
    for record in (entry.name for entry in entries if entry.name in records):
        output |= {folder / name for name in OwnFiles(folder, record).recorded()}
    for entry in entries:
        if is_clutter(entry.name):
            continue
        path = folder / entry.name
        if entry.is_symlink() and not os.path.exists(path):
            problems.append(f"{path}: a link to {os.readlink(path)}, which is not there")
        elif entry.is_dir():
            yield from _walk(path, (*above, real), output, problems)
        elif entry.is_file() and not (output and path in output):
            yield path
