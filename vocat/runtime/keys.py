"""Keys for the cache: a hash of everything that a call's result can depend on.

Files count by their content, and never by their path or date. vocat's code counts by its
fingerprint, and an installed library's by its version. The user's own code counts by what it is
now in memory: its instructions, and every value and function that they refer to.
"""

import dis
import hashlib
import os
import site
import sys
import time
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from vocat.runtime.files import file_digest
from vocat.runtime.fingerprint import code_fingerprint, package_fingerprint
from vocat.runtime.fitted import Storable

# Known by version alone, so that machines can share a cache.
_LIBRARIES = ("numpy", "scipy", "numba", "sklearn", "cv2")
_BOOKKEEPING = {
    "__builtins__", "__cached__", "__dict__", "__doc__", "__file__", "__firstlineno__",
    "__loader__", "__spec__", "__slotnames__", "__weakref__", "__annotate__", "__annotate_func__",
    "__annotations_cache__", "__dataclass_fields__", "_abc_impl", "n_jobs",
}  # fmt: skip


class UntrackableError(Exception):
    """There is no telling when this value changes."""


def key_of(value: Any) -> str | None:
    """The ``digest``, or None for a value whose results must not be cached."""
    try:
        return digest(value)
    except UntrackableError, RecursionError:
        return None


def digest(value: Any) -> str:
    hasher = _Hasher()
    hasher.feed([library_versions(), value])
    return hasher.state.hexdigest()[:40]


@cache
def library_versions() -> dict[str, str]:
    return {name: __import__(name).__version__ for name in _LIBRARIES}


class _Hasher:
    def __init__(self) -> None:
        self.state = hashlib.sha256()
        self.code_seen: dict[int, tuple[int, Any]] = {}  # Code may refer to itself.

    def tag(self, text: str) -> None:
        self.state.update(f"{len(text)}:{text}".encode(errors="surrogatepass"))

    def feed(self, value: Any) -> None:
        match value:
            case np.generic():
                self.feed(value.item())
            case Path():
                self.tag(_content(value))
            case str():  # It may be a label that only happens to name a file.
                self.tag(repr(value))
                if "." in value and os.path.isfile(value):
                    self.tag(_content(value))
            case None | bool() | int() | float() | bytes() | range():
                self.tag(repr(value))
            case np.ndarray() if not value.dtype.hasobject and value.dtype.kind != "U":
                self.tag(f"{value.dtype}{value.shape}")
                self.state.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
            case list() | tuple() | np.ndarray() | Iterator():
                self._feed_items(value)
            case dict():
                self.feed([item for item in value.items() if item[0] not in _BOOKKEEPING])
            case set() | frozenset():
                self.feed(sorted(map(digest, value)))
            case FunctionType() | type() | ModuleType():
                self._feed_code(value)
            case _:
                self.feed(_parts(value))

    def _feed_items(self, items: Any) -> None:
        if isinstance(items, Iterator):  # Reading it would use it up.
            raise UntrackableError
        self.tag(f"[{len(items)}")
        for item in items:
            self.feed(item)

    def _feed_code(self, code: Any) -> None:
        if id(code) in self.code_seen:
            return self.tag(f"seen {self.code_seen[id(code)][0]}")
        self.code_seen[id(code)] = len(self.code_seen), code
        name = getattr(code, "__qualname__", "")
        module = code.__name__ if isinstance(code, ModuleType) else str(code.__module__)
        if release := _release(module):
            self.tag(f"{module} {name} {release}")
            if "<" in name and isinstance(code, FunctionType):
                self.feed([code.__code__, _enclosed(code)])
        elif isinstance(code, FunctionType):
            used = {
                n: code.__globals__[n] for n in _globals(code.__code__) if n in code.__globals__
            }
            self.feed([code.__code__, _enclosed(code), used, vars(code)])
        else:
            self.feed([getattr(code, "__bases__", ()), dict(vars(code))])


def _parts(value: Any) -> Any:
    """Simpler values that say all there is to say about this one."""
    if isinstance(value, Storable):
        state = {name: part for name, part in vars(value).items() if name != "_fitted_with"}
        as_fitted = value.as_fitted().get_params(deep=False)
        return [type(value), as_fitted, dict(sorted(state.items()))]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if hasattr(value, "tocsr"):
        rows = value.tocsr()
        return [rows.shape, rows.indptr, rows.indices, rows.data]
    if hasattr(value, "__wrapped__"):  # Such as a function compiled by numba.
        return [type(value), value.__wrapped__]
    try:
        recipe = value.__reduce_ex__(4)  # What pickle would store.
    except Exception as error:
        raise UntrackableError from error
    if isinstance(recipe, str):
        return [type(value), getattr(value, "__module__", None), recipe]
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]


def _enclosed(function: FunctionType) -> list[Any]:
    try:
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
    except ValueError as error:  # A name that has no value yet.
        raise UntrackableError from error
    return [cells, function.__defaults__, function.__kwdefaults__]


def _globals(code: CodeType) -> Iterator[str]:
    """The global names that a function uses, its inner functions included."""
    for step in dis.get_instructions(code):
        if step.opname == "IMPORT_NAME" or step.argval in ("eval", "exec", "globals"):
            raise UntrackableError
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield step.argval
        elif isinstance(step.argval, CodeType):
            yield from _globals(step.argval)


def _release(module: str) -> str | None:
    """What changes when this module's code does, or None if it is the user's own."""
    package = module.partition(".")[0]
    if package == "vocat":
        return package_fingerprint() if module == package else code_fingerprint(module)
    if package in _LIBRARIES or package in sys.stdlib_module_names:
        return "standard"
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    if package != "__main__" and file.startswith(
        (*site.getsitepackages(), site.getusersitepackages())
    ):
        return str(os.stat(file).st_mtime_ns)  # Installing it again changes this.
    return None


def _content(path: str | Path) -> str:
    if os.path.isdir(path):
        raise UntrackableError
    if not os.path.isfile(path):
        return "no file"
    status = os.stat(path)
    # Some file systems keep time in steps of two seconds, so a new file's date proves nothing.
    if time.time() - max(status.st_mtime, status.st_ctime) < 2:
        return file_digest(path)
    stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return _settled_content(os.path.abspath(path), stamp)


@lru_cache(maxsize=200_000)
def _settled_content(path: str, stamp: tuple[int, ...]) -> str:
    return file_digest(path)
