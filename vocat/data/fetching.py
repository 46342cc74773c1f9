"""Downloading one file, and checking it."""

from pathlib import Path

from tqdm import tqdm
lazy import pooch

from vocat.runtime.errors import InputError


def fetch(name: str, url: str, checksum: str | None, folder: Path, advice: str) -> Path:
    """The file appears in ``folder`` only if it is whole. ``checksum`` is like ``"md5:..."``."""
    pooch.get_logger().setLevel("WARNING")
    with tqdm(desc=f"Downloading {name}", unit="B", unit_scale=True, leave=False, delay=0.2) as bar:
        bar.total = 1  # pooch tests the bar for truth, and then gives it the real size.
        downloader = pooch.HTTPDownloader(progressbar=bar, timeout=30)
        try:
            return Path(
                pooch.retrieve(url, checksum, url.rsplit("/", 1)[1], folder, downloader=downloader)
            )
        except (OSError, ValueError) as error:  # pooch reports a wrong checksum as a ValueError.
            raise InputError(
                f"{name} could not be downloaded from {url}: {error}\n{advice}"
            ) from None
