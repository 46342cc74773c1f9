"""One label for each image, from the start of its name (``cat_1.jpg``)."""

import re
from collections import Counter
from pathlib import Path

from vocat.data.account import some_of
from vocat.data.dataset import folded
from vocat.data.readers.source import Source
from vocat.data.readers.words import ROBOFLOW_SUFFIX, split_named
from vocat.runtime.errors import InputError, listing

LAYOUTS_HINT = (
    "Give a folder for each class, files called class_1.jpg, a labels.csv beside the photographs, "
    "or VOC, COCO or YOLO annotations."
)
_CAMERA_NAMES = re.compile(
    r"(img|dsc|dcim|pxl|dji|gopr|image|photo|pic|frame|scan|screenshot|cam|camera)[a-z]?[\W\d_]*"
    r"|[\W\d_]*"
)


def labels_from_names(paths: list[Path], source: Source) -> list[str]:
    """The class ends before the number; failing that, at an underscore."""
    stems = [ROBOFLOW_SUFFIX.sub("", path.stem).strip("_") for path in paths]
    numbered = [re.fullmatch(r"(.+?)[-_. ]+\(?\d+\)?|([^\W\d_]{3,})\d+", stem) for stem in stems]
    if all(numbered):
        longest = [found[1] or found[2] for found in numbered if found]
    elif unnamed := [source.name(p) for p, stem in zip(paths, stems) if "_" not in stem]:
        raise InputError(
            f"No class can be told from the names of {some_of(unnamed)}. {LAYOUTS_HINT}"
        )
    else:
        longest = [stem.rsplit("_", 1)[0] for stem in stems]
    shortest = [name.split("_")[0] for name in longest]
    short, long = ({folded(name) for name in names} for names in (shortest, longest))
    if len(long) < 2 or all(_CAMERA_NAMES.fullmatch(name) or split_named(name) for name in short):
        raise InputError(
            f"The names of the photographs in {source.root} give no classes. {LAYOUTS_HINT}"
        )
    if level := source.options.class_level:
        return longest if level == 1 else shortest
    # cat_north and dog_north are a class and a place, and cat_12 is one animal.
    endings = Counter(name.partition("_")[2] for name in long if "_" in name)
    crossed = 2 * sum(n for e, n in endings.items() if n > 1 or re.search(r"\d", e)) > len(long)
    if len(short) != len(long) and (crossed or not all(numbered) or len(long) > len(paths) / 2 > 5):
        ways = [
            f"class_level={level} gives {some_of(sorted(names), 6)}"
            for level, names in ((1, long), (2, short))
        ]
        raise InputError(listing("It is unclear at which underscore a name's class ends:", ways))
    return longest
