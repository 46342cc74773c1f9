"""Named data sets, and unpacking archives into the cache."""

import hashlib
import shutil
import stat
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from vocat.data.images import find_files, is_clutter
from vocat.runtime.cache import DATASETS, cache_folder, file_digest, readable_folders
from vocat.runtime.errors import InputError

_VOC = "https://thor.robots.ox.ac.uk/pascal/VOC"
_SCENES = "https://people.csail.mit.edu/torralba/code/spatialenvelope"
DOWNLOADS: dict[str, dict[str, str | None]] = {
    "voc2007": {
        f"{_VOC}/voc2007/VOCtrainval_06-Nov-2007.tar": "c52e279531787c972589f7e41ab4ae64",
        f"{_VOC}/voc2007/VOCtest_06-Nov-2007.tar": "b6e924de25625d8de591ea690078ad9f",
    },
    "voc2008": {f"{_VOC}/voc2008/VOCtrainval_14-Jul-2008.tar": "2629fa636546599198acfcfbfcf1904a"},
    "voc2012": {f"{_VOC}/voc2012/VOCtrainval_11-May-2012.tar": "6cd6e144f989b92b3379bac3b3de84fd"},
    "scenes8": {f"{_SCENES}/spatial_envelope_256x256_static_8outdoorcategories.zip": None},
}
# Where no checksum is published: the numbers of images and classes.
CONTENTS = {"scenes8": (2688, 8)}
_SEAL = ".sha256"
MAX_ARCHIVE_FILES = 2_000_000
MAX_ARCHIVE_BYTES = 200_000_000_000


def stored_folder(name: str, build: Callable[[Path], None]) -> Path:
    """A data set's folder in the cache. It appears whole, and is built again if it changes."""
    for folder in readable_folders():
        if _is_whole(folder / DATASETS / name):
            return folder / DATASETS / name
    target = cache_folder() / DATASETS / name
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"The cache is not writable ({error}). Set VOCAT_CACHE to a folder that is."
        ) from None
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as scratch:
        staging = Path(scratch, name)
        staging.mkdir()
        build(staging)
        (staging / _SEAL).write_text(_contents_digest(staging), encoding="utf-8")
        try:
            if target.exists() and not _is_whole(target):
                target.rename(Path(scratch, "damaged"))
            staging.rename(target)
        except OSError:
            if not _is_whole(target):  # Otherwise another run finished first.
                raise
    return target


def _is_whole(folder: Path) -> bool:
    seal = folder / _SEAL
    return seal.is_file() and seal.read_bytes() == _contents_digest(folder).encode()


def _contents_digest(folder: Path) -> str:
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    kept = sorted(path.as_posix() for path in files if not any(map(is_clutter, path.parts)))
    return hashlib.sha256(
        repr([(name, file_digest(folder / name)) for name in kept]).encode()
    ).hexdigest()


def download(name: str) -> Path:
    def build(folder: Path) -> None:
        archives = [_fetch(name, url, md5) for url, md5 in DOWNLOADS[name].items()]
        try:
            for archive in archives:
                unpack(archive, folder)
            if name in CONTENTS:
                images = find_files(folder)
                found = len(images), len({path.stem.split("_")[0] for path in images})
                if found != CONTENTS[name]:
                    raise InputError(
                        f"{name} should hold {CONTENTS[name]} images and classes, not {found}."
                    )
        except InputError:
            _remove(archives)
            raise
        _remove(archives)

    return stored_folder(name, build)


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
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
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


def _remove(archives: list[Path]) -> None:
    for archive in archives:
        archive.unlink(missing_ok=True)


def _fetch(name: str, url: str, md5: str | None) -> Path:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    try:
        return Path(
            pooch.retrieve(
                url,
                f"md5:{md5}" if md5 else None,
                fname=url.rsplit("/", 1)[1],
                path=cache_folder() / DATASETS / "downloads",
                downloader=pooch.HTTPDownloader(progressbar=True, timeout=30),
            )
        )
    except (OSError, ValueError) as error:  # pooch reports a wrong checksum as a ValueError.
        raise InputError(
            f"{name} could not be downloaded from {url}: {error}\n"
            "If you have the archive, or a folder unpacked from it, give its path instead of the "
            f"name: --dataset path/to/{url.rsplit('/', 1)[1]}"
        ) from None
