"""Data sets in the cache: downloaded, unpacked or drawn."""

from collections.abc import Callable
from itertools import count
from pathlib import Path

from vocat.data.finding import is_clutter
from vocat.runtime.cache import DATASET_RECORD, DATASETS, cache_folder, readable_folders
from vocat.runtime.errors import InputError
from vocat.runtime.files import OwnFiles, file_digest, scratch_beside


def stored_folder(name: str, build: Callable[[Path], None]) -> Path:
    """A data set's folder in the cache, which appears whole.

    A folder of that name that is someone's own, or has changed, is left alone. The data set is
    then built beside it, with a number after its name.
    """
    for cache in readable_folders():
        for folder in [cache / DATASETS / name, *sorted(cache.glob(f"{DATASETS}/{name}.[0-9]*"))]:
            if _is_whole(folder):
                return folder
    first = cache_folder() / DATASETS / name
    try:
        first.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"The cache is not writable ({error}). Set VOCAT_CACHE to a folder that is."
        ) from None
    with scratch_beside(first) as staging:
        staging.mkdir()
        build(staging)
        OwnFiles(staging, DATASET_RECORD).note(_hashes(staging))
        return _move_into_place(staging, first)


def _move_into_place(staging: Path, first: Path) -> Path:
    target, numbers = first, count(2)
    while not _is_whole(target):  # Another run may finish first.
        if target.exists(follow_symlinks=False):
            target = first.with_name(f"{first.name}.{next(numbers)}")
            continue
        try:
            return staging.rename(target)
        except OSError:
            if not target.exists():
                raise
    return target


def _is_whole(folder: Path) -> bool:
    recorded = OwnFiles(folder, DATASET_RECORD).recorded()
    return bool(recorded) and recorded == {
        name: {digest} for name, digest in _hashes(folder).items()
    }


def _hashes(folder: Path) -> dict[str, str]:
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    kept = (path for path in files if not any(map(is_clutter, path.parts)))
    return {path.as_posix(): file_digest(folder / path) for path in kept}
