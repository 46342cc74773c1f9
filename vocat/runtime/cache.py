"""The disk cache that lets every chapter run alone and in any order.

A key hashes the contents of files (never their paths or dates), the arguments, and the code and
library versions behind the call. ``VOCAT_CACHE`` moves the cache; ``VOCAT_SHARED_CACHE`` names a
second one that is only read.
"""

import dataclasses
import hashlib
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from vocat.runtime.archive import DAMAGE, read_archive, write_archive
from vocat.runtime.errors import InputError
from vocat.runtime.files import OwnFiles, file_digest, remove_scratch
from vocat.runtime.fingerprint import code_fingerprint
from vocat.runtime.fitted import Storable

STAGES, DATASETS, SCRATCH = "stages", "datasets", "scratch"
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

    The function is one of vocat's, or a method of one of its estimators. Use the value that is
    returned: ``model = cached(model.fit, X, y)``.
    """
    return remember(digest([function, args, kwargs]), lambda: function(*args, **kwargs))


def remember[Result](key: str, compute: Callable[[], Result]) -> Result:
    """The value stored under ``key``; otherwise compute and store it."""
    for folder in readable_folders():
        for entry in _entries(folder / STAGES, key):
            with suppress(*DAMAGE):
                return read_archive(entry)  # type: ignore[no-any-return, unused-ignore]
    value, folder = compute(), cache_folder() / STAGES
    *_, free = _entries(folder, key)
    try:
        with OwnFiles(folder).writing(free.name) as scratch:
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


def digest(value: Any) -> str:
    hasher = hashlib.sha256(repr(library_versions()).encode())
    _feed(hasher, value)
    return hasher.hexdigest()[:40]


@cache
def library_versions() -> dict[str, str]:
    names = ["numpy", "scipy", "numba", "sklearn", "cv2"]
    return {name: __import__(name).__version__ for name in names}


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
        if part == STAGES or datasets:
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
        DATASETS: [OwnFiles(record.parent, DATASET_RECORD) for record in records],
    }


def _feed(hasher: Any, value: Any) -> None:
    def tag(text: str) -> None:
        hasher.update(f"{len(text)}:{text}".encode(errors="surrogatepass"))

    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Path) or (isinstance(value, str) and _names_a_file(value)):
        tag(file_digest(value) if os.path.isfile(value) else "no file")
        if isinstance(value, str):  # It may be a label that only happens to name a file.
            tag(value)
    elif value is None or isinstance(value, bool | int | float | str | range):
        tag(repr(value))
    elif isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        tag(f"{value.dtype}{value.shape}")
        hasher.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8))
    elif isinstance(value, list | tuple | np.ndarray):
        tag(f"[{len(value)}")
        for item in value:
            _feed(hasher, item)
    elif isinstance(value, dict):
        _feed(hasher, [item for item in value.items() if item[0] != "n_jobs"])
    elif hasattr(value, "tocsr"):
        rows = value.tocsr()
        _feed(hasher, [rows.shape, rows.indptr, rows.indices, rows.data])
    elif hasattr(value, "steps"):
        _feed(hasher, value.steps)
    elif isinstance(value, Storable):
        parameters = [model.get_params(deep=False) for model in (value, value.as_fitted())]
        _feed(hasher, [type(value), parameters, dict(sorted(value.fitted_state().items()))])
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = dataclasses.fields(value)
        _feed(hasher, [type(value), [getattr(value, field.name) for field in fields]])
    elif hasattr(value, "__self__"):
        tag(value.__name__)
        _feed(hasher, value.__self__)
    elif _is_ours(value):
        tag(f"{value.__qualname__} {code_fingerprint(value.__module__)}")
    else:
        raise InputError(f"The cache cannot tell when {value!r} changes. Call it without `cached`.")


def _names_a_file(text: str) -> bool:
    return "." in text and os.path.isfile(text)


def _is_ours(value: Any) -> bool:
    """A top-level function or class of the package, whose source says all that it does."""
    name = getattr(value, "__qualname__", "<")
    return "<" not in name and value.__module__.startswith("vocat.")
