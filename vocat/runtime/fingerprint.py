"""A hash of the code behind a module, so that nothing stored outlives the code that made it."""

import hashlib
import re
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(rb"^\s*from (vocat[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def code_fingerprint(module: str) -> str:
    """Hash the source of a vocat module and of every vocat module that it imports."""
    reached, waiting = set(), [module]
    while waiting:
        name = waiting.pop()
        if name not in reached:
            reached.add(name)
            waiting += _read(name)[1]
    return hashlib.sha256(b"".join(_read(name)[0] for name in sorted(reached))).hexdigest()[:16]


@cache
def _read(module: str) -> tuple[bytes, list[str]]:
    """A module's source and its imports. Names that are not modules have neither."""
    path = PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py")
    # A checkout on Windows may have other line endings, and should share a cache all the same.
    source = path.read_bytes().replace(b"\r\n", b"\n") if path.is_file() else b""
    imports = []
    for parent, names in _IMPORT.findall(source):
        imports += [parent, *(parent + b"." + name for name in re.findall(rb"\w+", names))]
    return source, [name.decode() for name in imports]
