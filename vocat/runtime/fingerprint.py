"""A hash of the code behind a module, so that nothing stored outlives the code that made it."""

import os
from functools import cache
from pathlib import Path
lazy import ast
lazy import hashlib

PACKAGE = Path(__file__).parents[1]


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_mtime_ns, status.st_size


_STAMPS_AT_IMPORT = {path: _stamp(path) for path in PACKAGE.rglob("*.py")}


def code_fingerprint(module: str) -> str:
    """Hash the source of a vocat module and of every vocat module that it imports.

    If one of those files was edited after vocat was imported, either version may be the one that
    runs. The fingerprint is then random, so it matches nothing stored, now or later.
    """
    reached, waiting = set(), [module]
    while waiting:
        name = waiting.pop()
        if name not in reached:
            reached.add(name)
            waiting += _imports(name)
    return _hash([_path(name) for name in sorted(reached)])


def package_fingerprint() -> str:
    """The same for the whole package."""
    return _hash(sorted(_STAMPS_AT_IMPORT))


def _hash(paths: list[Path]) -> str:
    paths = [path for path in paths if path in _STAMPS_AT_IMPORT]
    if any(_stamp(path) != _STAMPS_AT_IMPORT[path] for path in paths):
        return os.urandom(8).hex()
    return hashlib.sha256(b"".join(map(_source, paths))).hexdigest()[:16]


@cache
def _path(module: str) -> Path:
    return PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py")


@cache
def _source(path: Path) -> bytes:
    # A checkout on Windows may have other line endings, and should share a cache all the same.
    return path.read_bytes().replace(b"\r\n", b"\n") if path.is_file() else b""


@cache
def _imports(module: str) -> list[str]:
    """Every name that a module takes from vocat. Those that are not modules have no source."""
    names = []
    for node in ast.parse(_source(_path(module))).body:
        if isinstance(node, ast.ImportFrom):
            names += [str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
    return [name for name in names if name.startswith("vocat.")]
