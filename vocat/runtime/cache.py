"""The disk cache that lets every chapter run alone and in any order.

``VOCAT_CACHE`` moves the cache; ``VOCAT_SHARED_CACHE`` names a second one that is only read.
"""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import platformdirs

from vocat.runtime.archive import DAMAGE, NotPlainDataError, read_archive, write_archive
from vocat.runtime.errors import InputError
from vocat.runtime.files import OwnFiles, remove_scratch
from vocat.runtime.keys import key_of
from vocat.runtime.parallel import parallel_stream

MISSING: Any = object()
STAGES, FEATURES, DATASETS, SCRATCH = "stages", "features", "datasets", "scratch"
# Not the usual record, whose files are taken for output and never read as photographs.
DATASET_RECORD = ".vocat-dataset"


def cache_folder() -> Path:
    folder = os.environ.get("VOCAT_CACHE") or platformdirs.user_cache_dir("vocat")
    return Path(folder).expanduser().resolve()


def readable_folders() -> list[Path]:
    shared = os.environ.get("VOCAT_SHARED_CACHE")
    if shared and not Path(shared).expanduser().is_dir():
        raise InputError(f"VOCAT_SHARED_CACHE names {shared}, which is not a folder.")
    return [cache_folder(), *([Path(shared).expanduser().resolve()] if shared else [])]


def cached[Result](function: Callable[..., Result], *args: Any, **kwargs: Any) -> Result:
    """``function(*args, **kwargs)``, read from disk if it has been computed before.

    Use the value that is returned: ``model = cached(model.fit, X, y)``. The function may be your
    own, and an edit to it, or to anything that it uses, is noticed. Only arrays, plain values and
    vocat's estimators are kept; any other call just runs.
    """
    return remember(key_of([function, args, kwargs]), lambda: function(*args, **kwargs))


def cached_map[Result](
    function: Callable[..., Result], calls: Sequence[tuple[Any, ...]], progress: str | None = None
) -> list[Result]:
    """``[cached(function, *arguments) for arguments in calls]``, on all cores or the cluster."""
    shared = key_of(function)
    keys = [shared and key_of([shared, arguments]) for arguments in calls]
    results = list(map(recall, keys))
    missing = [number for number, result in enumerate(results) if result is MISSING]
    found = parallel_stream(
        lambda arguments: function(*arguments),
        [calls[number] for number in missing],
        progress=progress,
        remote=True,
    )
    for number, result in zip(missing, found, strict=True):
        results[number] = store(keys[number], result)
    return results


def remember[Result](key: str | None, compute: Callable[[], Result]) -> Result:
    """The value stored under ``key``; otherwise compute and store it."""
    value = recall(key)
    return store(key, compute()) if value is MISSING else value


def recall(key: str | None) -> Any:
    """The value stored under ``key``, or ``MISSING``."""
    for folder in readable_folders() if key else ():
        for entry in _entries(folder / STAGES, str(key)):
            with suppress(*DAMAGE):
                return read_archive(entry)
    return MISSING


def store[Result](key: str | None, value: Result) -> Result:
    if key is None:
        return value
    folder = cache_folder() / STAGES
    *_, free = _entries(folder, key)
    try:
        with suppress(NotPlainDataError), OwnFiles(folder).writing(free.name) as scratch:
            write_archive(scratch, value)
    except OSError as error:
        warnings.warn(f"This result could not be cached: {error}", stacklevel=3)
    return value


def _entries(folder: Path, key: str) -> Iterator[Path]:
    """A key's files, then the first free name. A damaged entry has changed, so it is left alone."""
    entry, numbers = folder / f"{key}.zip", count(2)
    while os.path.exists(entry):
        yield entry
        entry = folder / f"{key}.{next(numbers)}.zip"
    yield entry


def cache_sizes() -> dict[str, int]:
    """Bytes of vocat's own in each part of the cache."""
    sizes = {}
    for part, owners in _parts().items():
        paths = (own.folder / name for own in owners for name in own.recorded())
        sizes[part] = sum(path.stat().st_size for path in paths if path.is_file())
    return sizes


def clear_cache(*, datasets: bool = False) -> list[Path]:
    """Remove what vocat wrote. Returns the files that it keeps, because they have changed."""
    changed = []
    for part, owners in _parts().items():
        if part != DATASETS or datasets:
            remove_scratch(cache_folder() / part)
            for own in owners:
                changed += [own.folder / name for name in own.remove()]
                with suppress(OSError):  # It is not empty.
                    own.folder.rmdir()
    return changed


def _parts() -> dict[str, list[OwnFiles]]:
    records = cache_folder().glob(f"{DATASETS}/*/{DATASET_RECORD}")
    return {
        STAGES: [OwnFiles(cache_folder() / STAGES)],
        FEATURES: [OwnFiles(cache_folder() / FEATURES)],
        DATASETS: [OwnFiles(record.parent, DATASET_RECORD) for record in records],
    }
