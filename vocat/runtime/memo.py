"""Keeping, in memory, what is worked out from a model's arrays and needed for every image."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any

import numpy as np
from numpy.typing import NDArray


class _Content(bytes):
    def __hash__(self) -> int:  # Hashing it all would cost a tenth of an image's time.
        return hash(self[:512])


def by_content[Result](size: int) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """``lru_cache`` for a function of arrays. Equal values match, so an edited array does not."""

    def decorate(function: Callable[..., Result]) -> Callable[..., Result]:
        @lru_cache(size)
        def cached(*keys: Any) -> Result:
            return function(*(np.ndarray(*key) for key in keys))

        @wraps(function)
        def call(*arrays: NDArray[Any]) -> Result:
            return cached(*((a.shape, a.dtype, _Content(a.data)) for a in arrays))

        return call

    return decorate
