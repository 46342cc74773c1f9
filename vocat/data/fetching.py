"""Downloading one file, and checking it."""

import hashlib
import time
from pathlib import Path
from typing import BinaryIO

from tqdm import tqdm
lazy import requests

from vocat.runtime.errors import InputError
from vocat.runtime.files import replacing

_WAITS = (0, 1, 4, 15)  # Seconds before each new try, while none of them gets any further.


def fetch(name: str, url: str, checksum: str | None, folder: Path, advice: str) -> Path:
    """The file appears in ``folder`` only if it is whole. ``checksum`` is like ``"md5:..."``."""
    path, failure = folder / url.rsplit("/", 1)[1], f"{name} could not be downloaded from {url}"
    bar = tqdm(desc=f"Downloading {name}", unit="B", unit_scale=True, leave=False, delay=0.2)
    with bar, replacing(path) as scratch, scratch.open("w+b") as file:
        try:
            _download(url, file, bar)
        except OSError as error:
            raise InputError(f"{failure}: {error}\n{advice}") from None
        if checksum:
            method, expected = checksum.split(":")
            file.seek(0)
            if hashlib.file_digest(file, method).hexdigest() != expected:
                raise InputError(f"{failure}: what arrived has the wrong checksum.\n{advice}")
    return path


def _download(url: str, file: BinaryIO, bar: tqdm) -> None:
    """A download that has begun is tried again. One that cannot begin fails at once."""
    furthest, waits = 0, list[int]()
    while True:
        try:
            return _append_the_rest(url, file, bar)
        except requests.RequestException:
            if file.tell() > furthest:
                furthest, waits = file.tell(), list(_WAITS)
            if not waits:
                raise
            time.sleep(waits.pop(0))


def _append_the_rest(url: str, file: BinaryIO, bar: tqdm) -> None:
    headers = {"Accept-Encoding": "identity"}  # So that positions count the file's own bytes.
    if file.tell():
        headers["Range"] = f"bytes={file.tell()}-"
    with requests.get(url, headers=headers, stream=True, timeout=30) as reply:
        reply.raise_for_status()
        if reply.status_code != requests.codes.partial_content:  # It has started again.
            file.seek(0)
            file.truncate()
            bar.reset(int(reply.headers.get("Content-Length", 0)))
        for block in reply.iter_content(1 << 14):
            bar.update(file.write(block))
