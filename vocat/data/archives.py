"""Unpacking tar and zip archives."""

import lzma
import os
import re
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from vocat.data.finding import is_clutter
from vocat.data.store import stored_folder
from vocat.runtime.errors import InputError
from vocat.runtime.files import file_digest, file_name

MAX_ARCHIVE_FILES = 2_000_000
MAX_ARCHIVE_BYTES = 200_000_000_000
# Windows forbids these in names. Their full-width forms look alike, and are equal once `folded`.
_RENAMED = str.maketrans(':*?"<>|', "：＊？＂＜＞｜") if os.name == "nt" else {}
_DEFLATE64, _NAMED_IN_UTF8 = 9, 0x800


class _Member(NamedTuple):
    name: str
    size: int
    regular: bool
    open: Callable[[], Any]


def unpacked(archive: Path, encoding: str | None = None) -> Path:
    name = file_name(f"archive-{file_digest(archive)[:20]}", encoding or "names")
    return stored_folder(name, partial(unpack, archive, encoding=encoding))


def unpack(archive: Path, folder: Path, encoding: str | None = None) -> None:
    """Write out regular files only, and refuse an archive that reaches outside the folder."""
    is_zip = archive.suffix.lower() == ".zip"
    room, seen = min(MAX_ARCHIVE_BYTES, shutil.disk_usage(folder).free), set()
    try:
        for count, member in enumerate(_zipped(archive, encoding) if is_zip else _tarred(archive)):
            name = member.name.replace("\\", "/")
            path = PurePosixPath(name.translate(_RENAMED))
            unsafe = re.match(r"/|[A-Za-z]:", name) or not path.parts or ".." in path.parts
            if unsafe or not member.regular:
                raise InputError(f"{archive} holds {name!r}, which is a link or an unsafe path.")
            room -= member.size
            if room < 0 or count >= MAX_ARCHIVE_FILES:
                raise InputError(
                    f"{archive} unpacks to more than the disk, or vocat's limit, allows."
                )
            if any(map(is_clutter, path.parts)):
                continue
            if (key := str(path).casefold()) in seen and (folder / path).exists():
                raise InputError(f"{archive} holds two files that would both be {path} here.")
            seen.add(key)
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            with member.open() as source, (folder / path).open("wb") as target:
                shutil.copyfileobj(source, target)
    except (
        tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError,
        OSError,
    ) as error:  # fmt: skip
        if isinstance(error, OSError) and error.errno:  # The disk's fault; gzip's have no number.
            raise
        raise InputError(f"{archive} is not a whole, unencrypted tar or zip archive.") from None


def _zipped(archive: Path, encoding: str | None) -> Iterator[_Member]:
    with zipfile.ZipFile(archive) as zipped:
        if any(member.compress_type == _DEFLATE64 for member in zipped.infolist()):
            raise InputError(
                f"{archive} is compressed with Deflate64, which Windows uses for large folders "
                "and Python cannot read. Unpack it yourself, and give the folder."
            )
        for member in zipped.infolist():
            if not member.is_dir():
                regular = not stat.S_ISLNK(member.external_attr >> 16)
                name = _zipped_name(member, encoding, archive)
                yield _Member(name, member.file_size, regular, partial(zipped.open, member))


def _zipped_name(member: zipfile.ZipInfo, encoding: str | None, archive: Path) -> str:
    """A Mac writes UTF-8 without saying so, and Windows the code page of its language."""
    stored = member.orig_filename.replace(os.sep, "/")
    if member.flag_bits & _NAMED_IN_UTF8 or member.filename != stored:
        return member.filename
    raw = stored.encode("cp437")
    for candidate in ("utf-8", encoding or "utf-8"):
        try:
            return raw.decode(candidate)
        except UnicodeDecodeError:
            continue
    raise InputError(
        f"{archive} has names that are not in {encoding or 'UTF-8'}, such as {raw!r}. Give their "
        'encoding: encoding="cp850" for Windows in western Europe, or cp866, cp932, gbk...'
    )


def _tarred(archive: Path) -> Iterator[_Member]:
    with tarfile.open(archive) as tar:
        for member in tar:
            if not member.isdir():
                opener = partial(tar.extractfile, member)
                yield _Member(member.name, member.size, member.isfile(), opener)
        # tarfile stops in silence at a missing or broken header. A whole tar ends in blocks of
        # zeros, and reading them to the end also checks a compressed one's checksum.
        stream: Any = tar.fileobj
        ended = stream.tell() == tar.offset + tarfile.BLOCKSIZE
        if not ended or any(
            block.strip(b"\0") for block in iter(lambda: stream.read(1 << 16), b"")
        ):
            raise EOFError
