"""From a name, folder, archive or table to a data set."""

import os
import warnings
from dataclasses import replace
from pathlib import Path

from vocat.data import downloads
from vocat.data.archives import unpacked
from vocat.data.dataset import Dataset, split_named
from vocat.data.drawn import demo
from vocat.data.finding import children_of
from vocat.data.images import OTHER_PICTURES, READABLE
from vocat.data.readers import counts, voc
from vocat.data.readers.folders import read_folders
from vocat.data.readers.label_tables import read_label_tables, tables_of_labels
from vocat.data.tables import TABLE_SUFFIXES
from vocat.runtime.errors import InputError, check_choice, listing
from vocat.runtime.seeds import as_seed

NAMES = [*demo.DEMOS, *downloads.DOWNLOADS]
_SPREADSHEETS = {".xlsx", ".xls", ".ods", ".numbers"}


def load_dataset(source: str | os.PathLike[str] = "demo", *, random_state: int = 0) -> Dataset:
    """Read a named data set, or a folder, archive or CSV; docs/own-data.md lists the layouts.

    A folder with the exact name of a download is read instead of downloading. Splits that the
    source lacks are drawn from ``random_state``.
    """
    data = read_dataset(source, random_state)
    for note in data.notes:
        warnings.warn(note, stacklevel=2)
    return data


def read_dataset(source: str | os.PathLike[str], random_state: int) -> Dataset:
    """For callers that show the notes themselves."""
    seed, path = as_seed(random_state), Path(source).expanduser()
    named = source.lower() if isinstance(source, str) else None
    if named in demo.DEMOS:
        return replace(_read_folder(demo.demo_folder(named), named, seed), synthetic=True)
    if named in downloads.DOWNLOADS and not path.exists():
        return _read_folder(downloads.download(named), named, seed)
    if not path.exists() or not str(source):
        if str(source) == path.name and not path.suffix:
            check_choice("data set or folder", source, NAMES)
        raise InputError(f"There is no file or folder at {path.resolve()}.")
    if path.is_dir():
        return _read_folder(path.resolve(), path.resolve().name, seed)
    if path.suffix.lower() in _SPREADSHEETS:
        raise InputError(f'Save {path} as "CSV UTF-8" first.')
    if path.suffix.lower() not in TABLE_SUFFIXES | {".txt"}:
        return _read_folder(unpacked(path), path.name.split(".")[0], seed)
    if table := counts.read_feature_table(path):
        return counts.from_feature_tables([table], path.stem, seed)
    return read_label_tables([path.resolve()], path.resolve().parent.name, seed)


def _read_folder(root: Path, name: str, seed: int) -> Dataset:
    children = children_of(root)
    tables = [child for child in children if child.suffix.lower() in TABLE_SUFFIXES]
    if counts.ldac_files(root):
        return counts.read_ldac(root, name, seed)
    if features := [table for table in map(counts.read_feature_table, tables) if table]:
        return counts.from_feature_tables(features, name, seed)
    if labels := tables_of_labels(root, tables):
        return read_label_tables(labels, name, seed)
    folders = [child for child in children if child.is_dir()]
    if len(devkits := [folder for folder in folders if (folder / "ImageSets").is_dir()]) > 1:
        raise InputError(listing(f"{root} holds several data sets. Give one of them:", devkits))
    if len(folders) == 1 and _only_wraps(children, folders[0]):
        return _read_folder(folders[0], name, seed)
    if voc.annotation_files(root):
        return voc.read_voc(root, name, seed)
    return read_folders(root, name, seed)


def _only_wraps(children: list[Path], folder: Path) -> bool:
    """Archives often put everything inside one folder, beside a README."""
    suffixes = {child.suffix.lower() for child in children if child != folder}
    return not split_named(folder.name) and not suffixes & (READABLE | OTHER_PICTURES | {".xml"})
