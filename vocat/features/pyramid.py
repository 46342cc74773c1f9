"""Spatial pyramids (Lazebnik, Schmid and Ponce, 2006): pooling over parts of the image."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from vocat.runtime.errors import InputError, check_whole


class Pyramid:
    """Grids of (rows, columns). Descriptors are pooled once, in the cells that all grids share."""

    def __init__(self, grids: Sequence[Sequence[int]]) -> None:
        for side in (side for grid in grids for side in grid):
            check_whole("A side of a pyramid's grid", side, most=8)
        self.rows, self.columns = (math.lcm(*sides) for sides in zip(*grids))
        self.n_cells = self.rows * self.columns
        check_whole("The number of cells that a pyramid's grids share", self.n_cells, most=144)
        y, x = np.divmod(np.arange(self.n_cells), self.columns)
        owners = [
            y * down // self.rows * across + x * across // self.columns for down, across in grids
        ]
        # (regions, cells): which cells make up each region.
        self.regions = np.vstack([np.eye(o.max() + 1, dtype=np.float32)[:, o] for o in owners])
        self.shares = self.regions.mean(axis=1) / len(grids)

    def cells(self, places: NDArray[np.float32]) -> NDArray[np.int32]:
        x = (places[:, 0] * self.columns).astype(np.int32).clip(0, self.columns - 1)
        y = (places[:, 1] * self.rows).astype(np.int32).clip(0, self.rows - 1)
        return y * np.int32(self.columns) + x


def pyramid_of(grids: Sequence[Sequence[int]]) -> Pyramid:
    try:
        (first, *others) = ((rows, columns) for rows, columns in grids)
    except TypeError, ValueError:
        raise InputError(
            f"A pyramid is pairs of (rows, columns), like ((1, 1), (2, 2)), not {grids!r}."
        ) from None
    return _built((first, *others))


_built = lru_cache(Pyramid)
