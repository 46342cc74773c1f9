"""Writing files that appear whole or not at all, under names that every system allows."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch name that becomes ``path`` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield scratch
        os.replace(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)


def write_file(path: Path, content: str | bytes) -> None:
    data = content.encode(errors="replace") if isinstance(content, str) else content
    with replacing(path) as scratch:
        scratch.write_bytes(data)


def file_name(*parts: str) -> str:
    """The parts that are not empty, joined."""
    return re.sub(r"[^\w-]+", "-", "_".join(filter(None, parts))).strip("-")[:110] or "unnamed"
