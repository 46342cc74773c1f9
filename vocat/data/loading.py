"""From a name, folder, archive or table to a data set."""

import os
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

lazy import pandas as pd

from vocat.data import downloads
from vocat.data.account import briefly, cautions
from vocat.data.archives import unpacked
from vocat.data.assembling import assemble
from vocat.data.dataset import Dataset, folded
from vocat.data.drawn import demo
from vocat.data.finding import find_files
from vocat.data.images import PICTURES
from vocat.data.readers.choosing import read_source
from vocat.data.readers.counts import holds_features
from vocat.data.readers.options import LAYOUTS, Options
from vocat.data.readers.source import LABEL_FILES, Source, printable
from vocat.data.readers.words import LABEL_FOLDERS, split_named
from vocat.runtime.errors import InputError, check_choice, listing
from vocat.runtime.seeds import as_seed

NAMES = [*demo.DEMOS, *downloads.DOWNLOADS]

type Location = str | os.PathLike[str] | pd.DataFrame


def load_dataset(
    source: Location = "demo",
    *,
    random_state: int = 0,
    labels: Location | None = None,
    file_column: str | None = None,
    label_column: str | list[str] | None = None,
    group_column: str | None = None,
    split_column: str | None = None,
    class_level: int | None = None,
    separator: str | None = None,
    blank: str | None = None,
    encoding: str | None = None,
) -> Dataset:
    """Read a named data set, a folder, an archive, a file of labels or a DataFrame.

    A folder with the exact name of a download is read instead of downloading. Splits that the
    source lacks are drawn from ``random_state``. The other keywords settle what the files leave
    open, and an error names the one that is needed; docs/data-formats.md describes them all.
    """
    data = read_dataset(
        source, random_state, labels=labels, file_column=file_column, label_column=label_column,
        group_column=group_column, split_column=split_column, class_level=class_level,
        separator=separator, blank=blank, encoding=encoding,
    )  # fmt: skip
    for note in cautions(data):
        warnings.warn(briefly(note), stacklevel=2)
    return data


def read_dataset(source: Location, random_state: int, **keywords: Any) -> Dataset:
    """For callers that show the account themselves."""
    seed, options = as_seed(random_state), Options(**keywords)
    name, found = _locate(source, options)
    data = assemble(printable(name), read_source(found), found.options, seed)
    return replace(data, synthetic=isinstance(source, str) and source.lower() in demo.DEMOS)


def _locate(source: Location, options: Options) -> tuple[str, Source]:
    if not isinstance(source, str | os.PathLike):
        if not isinstance(source, pd.DataFrame):
            raise InputError(f"A data set is a name, a path or a DataFrame, not {source!r:.60}.")
        return "the DataFrame", Source(Path.cwd(), [], replace(options, labels=source))
    path = Path(source).expanduser()
    named = source.lower() if isinstance(source, str) else None
    if named in demo.DEMOS:
        return named, _folder(demo.demo_folder(named), options)
    if named in downloads.DOWNLOADS and not path.exists():
        return named, _folder(downloads.download(named), options)
    if not path.exists() or not str(source):
        if str(source) == path.name and not path.suffix:
            check_choice("data set or folder", source, NAMES)
        raise InputError(f"There is no file or folder at {path.resolve()}.")
    if path.is_dir():
        return path.resolve().name, _folder(path.resolve(), options)
    if path.suffix.lower() in PICTURES:
        raise InputError(f"{path} is one picture. Give the folder that holds them all.")
    if path.suffix.lower() in (".numbers", ".parquet"):
        raise InputError(f'Save {path} as "CSV UTF-8" first.')
    if path.suffix.lower() not in LABEL_FILES:
        return path.name.split(".")[0], _folder(unpacked(path, options.encoding), options)
    return _beside(path.parent.resolve() / path.name, options)


def _beside(path: Path, options: Options) -> tuple[str, Source]:
    """A file of labels, with the photographs under its folder or, from ``labels/``, beside it."""
    if options.labels is not None:
        raise InputError(f"{path} is a file of labels already. With labels=..., give a folder.")
    root, options = path.parent, replace(options, labels=path)
    if holds_features(path, alone := Source(root, [], options)):
        return path.stem, alone
    files = find_files(root, None)
    if folded(root.name) in LABEL_FOLDERS and not any(f.suffix.lower() in PICTURES for f in files):
        root = root.parent
        files = find_files(root, None)
    return root.name, Source(root, files, options)


def _folder(given: Path, options: Options) -> Source:
    """Archives often put everything inside one folder, beside a README. That one is read."""
    root, files = given, find_files(given, None)
    telling = [
        path
        for path in files
        if path.suffix.lower() in PICTURES | LABEL_FILES | {".dat"}
        and not path.name.lower().startswith(("readme", "licen"))
    ]
    if telling:
        root = Path(os.path.commonpath([telling[0].parent, telling[-1].parent]))
        inside = root.relative_to(given).parts
        depth = next((n for n, name in enumerate(inside) if split_named(name)), len(inside))
        root = given.joinpath(*inside[:depth])
        files = files if root == given else [path for path in files if path.is_relative_to(root)]
    if len(devkits := sorted(root.glob("*/ImageSets"))) > 1:
        heading = f"{root} holds several data sets. Give one of them:"
        raise InputError(listing(heading, (folder.parent for folder in devkits)))
    if isinstance(labels := options.labels, str | os.PathLike) and labels not in LAYOUTS:
        options = replace(options, labels=_labels_file(Path(labels).expanduser(), [root, given]))
    return Source(root, files, options)


def _labels_file(written: Path, folders: list[Path]) -> Path:
    """``book.xlsx#Sheet`` names one sheet of a workbook."""
    for path in (folder / written for folder in [*folders, Path.cwd()]):
        if path.is_file() or (path.parent / path.name.rpartition("#")[0]).is_file():
            return path.parent.resolve() / path.name
    raise InputError(
        f"There is no file {written} in {folders[0]}. "
        f"The labels are a file, or one of: {', '.join(LAYOUTS)}."
    )
