"""Arrays that move to disk when they are too large to keep in memory."""

import mmap
import os
import shutil
import tempfile
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from vocat.runtime.cache import SCRATCH, cache_folder
from vocat.runtime.errors import InputError

MEMORY_BYTES = 2_000_000_000


class _Spill(mmap.mmap):
    """Marks vocat's own maps. Dropping the pages of someone else's could lose their changes."""


def large_array(
    shape: tuple[int, ...], dtype: DTypeLike, in_memory: int | None = None
) -> NDArray[Any]:
    """An empty array: in memory up to ``in_memory`` bytes, and past that on a nameless file."""
    size = shape[0] * shape[1] * np.dtype(dtype).itemsize
    if size <= (MEMORY_BYTES if in_memory is None else in_memory):
        return np.empty(shape, dtype)
    folder = cache_folder() / SCRATCH  # The system's own temporary folder may live in memory.
    folder.mkdir(parents=True, exist_ok=True)
    if size > shutil.disk_usage(folder).free:
        raise InputError(
            f"The vectors need {size / 1e9:.0f} GB in {folder}. Free some space, point "
            "VOCAT_CACHE at a larger disk, or choose smaller features."
        )
    with tempfile.TemporaryFile(dir=folder) as file:
        file.truncate(size)
        if hasattr(os, "posix_fallocate"):  # A write to a map on a full disk kills the process.
            os.posix_fallocate(file.fileno(), 0, size)
        return np.ndarray(shape, dtype, buffer=_Spill(file.fileno(), size))


def release(array: NDArray[Any]) -> None:
    """Give back the pages of a spilled array that have been touched. Its contents stay on disk."""
    owner: Any = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, _Spill) and hasattr(mmap, "MADV_DONTNEED"):
        owner.madvise(mmap.MADV_DONTNEED)
