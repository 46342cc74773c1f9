"""The flags that say how to read a data set, for every command that loads one."""

import re
import shlex
import sys
from argparse import ArgumentParser, Namespace
from typing import Any

from vocat.runtime.errors import InputError
lazy from vocat.data.dataset import Dataset
lazy from vocat.data.loading import read_dataset

_FLAGS = {
    "labels": ("FILE", "the file that holds the labels, or folders, tables, voc, coco or yolo"),
    "file_column": ("NAME", "the column that names the photographs"),
    "label_column": ("NAME", "the column of labels, or several with commas between"),
    "group_column": ("NAME", "the column of patients or sites to keep together; folders; or none"),
    "split_column": ("NAME", "the column of train, val and test; none has them all drawn"),
    "class_level": ("N", "which folder names the class: 1 is the photograph's own, 2 the next"),
    "separator": ("TEXT", "what stands between the labels in one cell"),
    "blank": ("MEANING", "what an empty label means: unlabelled (default), or none of the classes"),
    "encoding": ("NAME", "of text files and of names in a zip, such as cp1252 (default: UTF-8)"),
}


def add_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("reading the data set, where its files leave a doubt")
    for name, (metavar, summary) in _FLAGS.items():
        kind = int if name == "class_level" else str
        group.add_argument(_flag(name), type=kind, metavar=metavar, help=summary)


def keywords(options: Namespace) -> dict[str, Any]:
    """The keywords of ``load_dataset`` that were given as flags."""
    return {name: value for name in _FLAGS if (value := getattr(options, name, None)) is not None}


def read(source: str, options: Namespace, seed: int = 0) -> Dataset:
    """Read a data set, and say on standard error what was read."""
    data = read_quietly(source, options, seed)
    print(as_flags(data.account()), file=sys.stderr)
    return data


def read_quietly(source: str, options: Namespace, seed: int = 0) -> Dataset:
    try:
        return read_dataset(source, seed, **keywords(options))
    except InputError as error:
        raise InputError(as_flags(str(error))) from None


def as_flags(text: str) -> str:
    """Advice such as ``class_level=2``, as it is typed on the command line."""

    def typed(found: re.Match[str]) -> str:
        value = found[2].strip('"')
        # Double quotes, which Windows understands too.
        return f"{_flag(found[1])} {value if shlex.quote(value) == value else found[2]}"

    return re.sub(rf'\b({"|".join(_FLAGS)})=("[^"]*"|-?\d+|\.\.\.)', typed, text)


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
