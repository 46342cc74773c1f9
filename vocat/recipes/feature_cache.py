"""Each photograph's features on disk, by its content, for encoders that need no fitting."""

import os
import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vocat.features.learned import LearnedFeatures
from vocat.runtime.archive import DAMAGE, read_archive, write_archive
from vocat.runtime.cache import FEATURES, cache_folder
from vocat.runtime.errors import InputError
from vocat.runtime.files import OwnFiles, file_digest
from vocat.runtime.keys import digest
from vocat.runtime.parallel import chunks, parallel_map
from vocat.runtime.spill import large_array, release

DEFAULT_GIGABYTES = 5
_BATCH = 512  # A run that is stopped loses at most this many photographs' work.


def vectors_of(encoder: Any, photos: Any) -> NDArray[Any]:
    """``encoder.transform(photos)``, computing only the rows that the cache lacks."""
    files = isinstance(photos, list) and all(isinstance(p, str | Path) for p in photos)
    if not (isinstance(encoder, LearnedFeatures) and files and all(map(os.path.isfile, photos))):
        return encoder.transform(photos)
    own, recipe = OwnFiles(cache_folder() / FEATURES), digest(encoder)[:16]
    names = parallel_map(lambda photo: f"{recipe}-{file_digest(photo)[:32]}.zip", photos)
    vectors = large_array((len(photos), encoder.n_outputs), encoder._dtype)
    missing = [row for row, name in enumerate(names) if not _recall(own, name, vectors, row)]
    for batch in chunks(len(missing), _BATCH):
        rows = missing[batch]
        vectors[rows] = new = np.asarray(encoder.transform([photos[row] for row in rows]))
        release(vectors)
        try:
            _store(own, [names[row] for row in rows], new, in_use=set(names))
        except (InputError, OSError) as error:
            warnings.warn(f"These features could not be cached: {error}", stacklevel=2)
    return vectors


def size_limit() -> float:
    """In bytes."""
    given = os.environ.get("VOCAT_FEATURE_CACHE_GB") or str(DEFAULT_GIGABYTES)
    if not given.replace(".", "", 1).isdecimal():
        raise InputError(f"VOCAT_FEATURE_CACHE_GB must be a number, not {given!r}.")
    return float(given) * 1e9


def _recall(own: OwnFiles, name: str, vectors: NDArray[Any], row: int) -> bool:
    try:
        vectors[row] = read_archive(own.folder / name)
    except DAMAGE:
        return False
    release(vectors)
    with suppress(OSError):
        os.utime(own.folder / name)  # The date says when it was last used.
    return True


def _store(own: OwnFiles, names: Sequence[str], vectors: Any, in_use: Collection[str]) -> None:
    each = vectors[0].nbytes + 1024  # With the archive's headers.
    room = _make_room(own, each * len(names), in_use)
    for name, vector in list(zip(names, vectors))[: max(0, int(room // each))]:
        # An empty row is computed again, so that its warning is given again.
        if vector.any() and not os.path.lexists(own.folder / name):
            with own.writing(name) as scratch:
                write_archive(scratch, vector)


def _make_room(own: OwnFiles, wanted: int, in_use: Collection[str]) -> float:
    """Delete the entries that were used longest ago. Returns the bytes that are then free."""
    entries = {}
    for name in own.recorded():
        with suppress(OSError):
            entries[name] = (own.folder / name).stat()
    free = size_limit() - sum(status.st_size for status in entries.values())
    kept = set(entries)
    for name in sorted(kept.difference(in_use), key=lambda name: entries[name].st_mtime):
        if free >= wanted:
            break
        kept.remove(name)
        free += entries[name].st_size
    changed = own.remove(keep=kept) if len(kept) < len(entries) else []
    return free - sum(entries[name].st_size for name in changed if name in entries)
