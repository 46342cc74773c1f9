"""Unpacking tar and zip archives."""

import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from vocat.data.finding import is_clutter
from vocat.data.store import stored_folder
from vocat.runtime.errors import InputError
from vocat.runtime.files import file_digest

MAX_ARCHIVE_FILES = 2_000_000
MAX_ARCHIVE_BYTES = 200_000_000_000


def unpacked(archive: Path) -> Path:
    return stored_folder(f"archive-{file_digest(archive)[:20]}", partial(unpack, archive))


def unpack(archive: Path, folder: Path) -> None:
    """Write out regular files only, and refuse an archive that reaches outside the folder."""
    try:
        with _members(archive) as members:
            room = min(MAX_ARCHIVE_BYTES, shutil.disk_usage(folder).free)
            for count, (name, size, regular, opener) in enumerate(members):
                path = PurePosixPath(name.replace("\\", "/"))
                if not regular or path.root or not path.parts or ".." in path.parts or ":" in name:
                    raise InputError(
                        f"{archive} holds {name!r}, which is a link or an unsafe path."
                    )
                room -= size
                if room < 0 or count >= MAX_ARCHIVE_FILES:
                    raise InputError(
                        f"{archive} unpacks to more than the disk, or vocat's limit, allows."
                    )
                if not any(map(is_clutter, path.parts)):
                    (folder / path).parent.mkdir(parents=True, exist_ok=True)
                    with opener() as source, (folder / path).open("wb") as target:
                        shutil.copyfileobj(source, target)
    except tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError:
        raise InputError(f"{archive} is not a whole, unencrypted tar or zip archive.") from None


@contextmanager
def _members(
    archive: Path,
) -> Iterator[Iterator[tuple[str, int, bool, Callable[[], IO[bytes] | Any]]]]:
    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            yield (
                (
                    m.filename,
                    m.file_size,
                    not stat.S_ISLNK(m.external_attr >> 16),
                    partial(zipped.open, m),
                )
                for m in zipped.infolist()
                if not m.is_dir()
            )
    else:
        with tarfile.open(archive) as tar:
            yield (
                (m.name, m.size, m.isfile(), partial(tar.extractfile, m))
                for m in tar
                if not m.isdir()
            )
