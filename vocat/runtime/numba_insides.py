"""The one place that reaches into numba, for what it offers no public way to do.

Its disk cache can load the wrong machine code in two ways. It misses edits to a callee in another
file. And it numbers a kernel's files as they come, so two processes that compile different
signatures at once can take the same number, after which one signature runs the other's code.
Naming each file after all that its code depends on cures both.

tests/test_kernel_cache.py fails if numba changes what is used here.
"""

import hashlib
from typing import Any

import numba
from numba.core.caching import IndexDataCacheFile

from vocat.runtime.fingerprint import code_fingerprint


def keep_on_disk(dispatcher: Any) -> Any:
    """Give each signature of a cached kernel files of its own."""
    if not numba.config.DISABLE_JIT:
        dispatcher._cache._cache_file = _FilesByKey(dispatcher)
    return dispatcher


class _FilesByKey:
    def __init__(self, dispatcher: Any) -> None:
        self.module = dispatcher.py_func.__module__
        self.folder = dispatcher.stats.cache_path
        self.name = dispatcher._cache._impl.filename_base

    def load(self, key: Any) -> Any:
        return self._file(key).load(key)

    def save(self, key: Any, code: Any) -> None:
        self._file(key).save(key, code)

    def _file(self, key: Any) -> Any:
        inputs = repr((key, code_fingerprint(self.module), numba.__version__))
        inputs += repr(numba.config.BOUNDSCHECK)
        digest = hashlib.sha256(inputs.encode()).hexdigest()[:16]
        return IndexDataCacheFile(self.folder, f"{self.name}-{digest}", source_stamp=digest)
