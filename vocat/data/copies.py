"""Finding the pictures that are copies of each other."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vocat.runtime.files import file_digest


def find_copies(paths: Sequence[Path | None]) -> list[list[int]]:
    """The positions of each set of copies. A file that cannot be read is in none."""
    by_size, by_content = defaultdict(list), defaultdict(list)
    for row, path in enumerate(paths):
        if path and path.is_file():
            by_size[path.stat().st_size].append((row, path))
    for same_size in by_size.values():
        for row, path in same_size if len(same_size) > 1 else ():
            by_content[file_digest(path)].append(row)
    return [rows for rows in by_content.values() if len(rows) > 1]


def picture_hashes(paths: Sequence[Path]) -> NDArray[Any]:
    """A row for each picture, by which ``seen_before`` knows it again. Model files keep them."""
    return np.array([int(file_digest(path)[:16], 16) for path in paths], np.uint64)


def seen_before(paths: Sequence[Path], hashes: NDArray[Any]) -> NDArray[np.bool_]:
    """Which of these pictures are copies of one that gave ``hashes``."""
    return np.isin(picture_hashes(paths), hashes)
