"""The one rule for writing: vocat deletes or replaces only a file that it wrote and nobody changed.

Every write goes through ``OwnFiles``, except that of a file which the user asked to have updated,
such as a model. ``replacing`` writes that whole or not at all.
"""

import hashlib
import json
import os
import re
import shutil
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

lazy from filelock import FileLock

from vocat.runtime.errors import InputError, listing

RECORD = ".vocat-written"
SORTED_RECORD = ".vocat-sorted"  # Of copies of photographs, which are data if they are asked for.
_SCRATCH = re.compile(r"\.vocat-[0-9a-f]{32}\.part")


class OwnFiles:
    """The files that vocat has written under a folder, by their relative names.

    A hidden record there has a line for each write, with the name and a hash of the content. The
    line is added before the file appears, so a run that is stopped leaves no file unaccounted for.
    """

    def __init__(self, folder: Path, record: str = RECORD) -> None:
        self.folder, self.record = folder, folder / record

    def recorded(self) -> dict[str, set[str]]:
        """Each name, with the hashes of all that vocat has written there."""
        hashes = defaultdict(set)
        for line in self.record.read_bytes().splitlines() if self.record.is_file() else ():
            with suppress(ValueError, TypeError):  # A crash may have cut a line short.
                name, digest = json.loads(line)
                if self._is_inside(name):
                    hashes[name].add(digest)
        return dict(hashes)

    def unchanged(self, names: Iterable[str] | None = None) -> list[str]:
        """Those of the names, or of all, whose files are just as vocat wrote them."""
        recorded = self.recorded()
        return [
            name
            for name in (recorded if names is None else names)
            if name in recorded
            and not (path := self.folder / name).is_symlink()
            and path.is_file()
            and file_digest(path) in recorded[name]
        ]

    def require_free(self, names: Iterable[str]) -> None:
        """Refuse if any of these names is taken by someone's own file, or one that they changed."""
        taken = [name for name in names if os.path.lexists(self.folder / name)]
        if taken and (theirs := sorted(set(taken) - set(self.unchanged(taken)))):
            raise InputError(
                listing(
                    f"{self.folder} has files that vocat did not write, or that were changed "
                    "since, and it will not replace them. Move them, or choose another folder. "
                    "A report from vocat 0.1.0 has no record of its files: move or delete it once.",
                    theirs,
                )
            )
        for name in taken:  # Now, and not when half of a report has been replaced.
            with _explaining_refusal(self.folder / name):
                (self.folder / name).open("r+b").close()

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """Yield a scratch file that becomes ``name`` only if the block finishes."""
        if not self._is_inside(name):
            raise InputError(f"{name} is outside {self.folder}.")
        with replacing(self.folder / name) as scratch:
            yield scratch
            self.require_free([name])
            self.note({name: file_digest(scratch)})

    def write(self, name: str, content: str | bytes) -> None:
        with self.writing(name) as scratch:
            scratch.write_bytes(
                content.encode(errors="backslashreplace") if isinstance(content, str) else content
            )

    def publish(self, files: Mapping[str, str | bytes], keep: Collection[str] = ()) -> list[str]:
        """Make these, and ``keep``, the only files of vocat's here. If one is taken, write none.

        Returns the files that belong to an earlier run, and stay because they were changed.
        """
        self.require_free(files)
        left_over = self.remove(keep)
        for name, content in files.items():
            self.write(name, content)
        return left_over

    def lock(self) -> FileLock:
        """Hold it to keep two runs from publishing at once."""
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / ".vocat-lock")

    def note(self, hashes: dict[str, str]) -> None:
        """Record files as vocat's. One short append, so that processes need no lock."""
        lines = "".join(f"\n{json.dumps(pair)}" for pair in hashes.items())
        with self.record.open("ab") as record:
            record.write(lines.encode())

    def remove(self, keep: Collection[str] = ()) -> list[str]:
        """Delete the unchanged files, except ``keep``. Returns the changed ones, which stay."""
        names = [name for name in self.recorded() if name not in keep]
        for name in self.unchanged(names):
            (self.folder / name).unlink(missing_ok=True)
        for parent in sorted({p for name in names for p in Path(name).parents[:-1]}, reverse=True):
            remove_scratch(self.folder / parent)
            with suppress(OSError):  # It is not empty.
                (self.folder / parent).rmdir()
        remove_scratch(self.folder)
        changed = [name for name in names if os.path.lexists(self.folder / name)]
        if not keep and not changed:
            self.record.unlink(missing_ok=True)
        return changed

    @staticmethod
    def _is_inside(name: str) -> bool:
        path = PurePosixPath(name.replace("\\", "/"))
        return bool(path.parts) and not (Path(name).anchor or ".." in path.parts)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch name that becomes ``path`` only if the block finishes."""
    with scratch_beside(path) as scratch:
        yield scratch
        with _explaining_refusal(path):
            os.replace(scratch, path)


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A hidden name for a file or folder, which is removed afterwards."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".vocat-{uuid.uuid4().hex}.part")
    try:
        yield scratch
    finally:
        _remove(scratch)


def remove_scratch(folder: Path) -> None:
    """Delete what a run that was killed left half written."""
    for path in folder.glob(".vocat-*.part"):
        if _SCRATCH.fullmatch(path.name):
            _remove(path)


def file_digest(path: str | Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_name(*parts: str) -> str:
    """The parts that are not empty, joined into a name that every system allows."""
    return re.sub(r"[^\w-]+", "-", "_".join(filter(None, parts))).strip("-")[:110] or "unnamed"


@contextmanager
def _explaining_refusal(path: Path) -> Iterator[None]:
    """Windows says only "access is denied" of a file that Excel has open."""
    try:
        yield
    except PermissionError:
        message = f"{path} is read-only, or open in another program. Close it, and try again."
        raise PermissionError(message) from None


def _remove(scratch: Path) -> None:
    shutil.rmtree(scratch) if scratch.is_dir() else scratch.unlink(missing_ok=True)
