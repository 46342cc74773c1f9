"""One label for each image, from its folder (``cat/1.jpg``) or its name (``cat_1.jpg``)."""

from pathlib import Path

from vocat.data.dataset import Dataset, Record, folded, split_named
from vocat.data.finding import find_files
from vocat.data.splits import assemble
from vocat.runtime.errors import InputError, listing

_LAYOUTS = (
    "Give a folder for each class, files called class_name.jpg, VOC XML annotations, "
    "or a labels.csv beside the photographs."
)


def read_folders(root: Path, name: str, seed: int) -> Dataset:
    places = {path: path.relative_to(root).parts for path in find_files(root)}
    if not places:
        raise InputError(f"{root} holds no photographs. {_LAYOUTS}")
    splits: dict[Path, str | None] = dict.fromkeys(places)
    if _has_split_folders({parts[0] for parts in places.values() if len(parts) > 1}, places):
        splits = {path: split_named(parts[0]) for path, parts in places.items()}
        if outside := [path for path in places if not splits[path]]:
            raise InputError(listing("These photographs are outside train, val and test:", outside))
        places = {path: parts[1:] for path, parts in places.items()}
    elif all(len(parts) > 2 and split_named(parts[1]) for parts in places.values()):
        splits = {path: split_named(parts[1]) for path, parts in places.items()}
    loose = [path for path, parts in places.items() if len(parts) == 1]
    if len(loose) == len(places):
        labels = _labels_from_names(loose, root)
    elif loose:
        raise InputError(listing("These photographs are in no class folder:", loose))
    else:
        labels = [parts[0] for parts in places.values()]
    records = [
        Record(path.relative_to(root).as_posix(), path, [label], split=splits[path])
        for path, label in zip(places, labels)
    ]
    return assemble(name, records, seed)


def _has_split_folders(names: set[str], places: dict[Path, tuple[str, ...]]) -> bool:
    """A folder called train among car and bus is a class, unless it holds class folders."""
    named = {name for name in names if split_named(name)}
    nested = any(parts[0] in named and len(parts) > 2 for parts in places.values())
    return bool(named) and (named == names or len(named) > 1 or nested)


def _labels_from_names(paths: list[Path], root: Path) -> list[str]:
    if unnamed := [path for path in paths if "_" not in path.stem.strip("_")]:
        raise InputError(
            listing(f"No class can be told for these photographs. {_LAYOUTS}", unnamed)
        )
    shortest = [path.stem.strip("_").split("_")[0] for path in paths]
    longest = [path.stem.strip("_").rsplit("_", 1)[0] for path in paths]
    n_short, n_long = (len({folded(name) for name in names}) for names in (shortest, longest))
    if n_long < 2 or all(
        folded(name) in ("img", "dsc", "pxl") or name.isdecimal() for name in shortest
    ):
        raise InputError(f"The names of the photographs in {root} give no classes. {_LAYOUTS}")
    if n_short != n_long:
        example = next(p for p, short, long in zip(paths, shortest, longest) if short != long)
        raise InputError(
            f"It is unclear at which underscore the class of {example.name} ends. {_LAYOUTS}"
        )
    return longest
