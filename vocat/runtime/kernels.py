"""The decorators that compile vocat's loops.

Kernels are serial and release the interpreter lock; ``parallel_map`` spreads them over threads.
They check no bounds, so their callers must.
"""

from collections.abc import Callable
from typing import Any

import numba

from vocat.runtime.numba_insides import keep_on_disk

# Every relaxation but "no infinities", which the kernels use as sentinels.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"nnan", "nsz", "arcp", "contract", "afn", "reassoc"},
}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on the first call, and keep the machine code on disk where that is possible."""
    try:
        return keep_on_disk(numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # No cache folder is writable.
        return numba.njit(**_OPTIONS)(function)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a small helper into each kernel that calls it. Python cannot call one."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(
        function
    )
