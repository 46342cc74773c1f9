"""One label for each image, from one of its folders (``cat/1.jpg``)."""

import re
from collections import Counter, defaultdict
from pathlib import Path

from vocat.data.account import some_of
from vocat.data.dataset import folded
from vocat.data.finding import is_clutter
from vocat.data.readers.file_names import LAYOUTS_HINT, labels_from_names
from vocat.data.readers.records import Reading, refuse_all
from vocat.data.readers.source import Source, printable
from vocat.data.readers.words import (
    FOLDERS,
    PICTURE_FOLDERS,
    UNLABELLED,
    Folders,
    split_folders,
    split_in,
)
from vocat.runtime.errors import InputError, listing

type Chain = list[int]  # The positions, in a path, of the folders that may name a class.


def read_folders(source: Source) -> Reading:
    if not source.photographs:
        raise InputError(f"{source.root} holds no photographs. {LAYOUTS_HINT}")
    places = {path: source.parts(path)[:-1] for path in source.photographs}
    sizes, level = Counter(places.values()), source.options.class_level
    depths = split_folders(sizes)
    chains = _chains(sizes, depths)
    if not any(chains.values()):
        return _from_names(source, places, depths)
    if level:
        at = {place: len(place) - level if level > 0 else -level - 1 for place in sizes}
        chosen = {place: n for place, n in at.items() if 0 <= n < len(place)}
        if not chosen:
            raise InputError(f"No photograph under {source.root} has a folder at level {level}.")
        depths = {place: n for place, n in depths.items() if n != chosen.get(place)}
    else:
        chosen = _class_folders(chains, sizes, depths)
    splits = {place: split_in(place[n]) for place, n in depths.items()}
    reading, loose, waiting = Reading("class folders"), [], []
    for path, place in places.items():
        record = source.record(path)
        record.split = splits.get(place)
        if place not in chosen:
            loose.append(record)
        elif folded(name := printable(place[chosen[place]])) in UNLABELLED:
            waiting.append(record)
        else:
            others = (place[n] for n in chains[place] if n != chosen[place])
            record.present, record.tags = [name], {FOLDERS: "/".join(others)}
            reading.records.append(record)
    # A few may be previews, and a whole split may be a sealed test. More is another layout.
    filed_splits = {record.split for record in reading.records}
    strays = [record.id for record in loose if record.split in filed_splits]
    if len(strays) > len(reading.records) / 10 and not level and source.options.labels is None:
        heading = 'These photographs are in no class folder; labels="folders" leaves them out:'
        refuse_all(heading, strays)
    if reading.records:
        reading.layout += f", as in {reading.records[0].id}"
    if splits:
        reading.note_split("the folders")
    reading.leave_out("in no class folder", loose)
    reading.leave_out("in a folder for unlabelled ones", waiting)
    _note_doubts(reading, source, chosen)
    return reading


def has_class_folders(source: Source) -> bool:
    sizes = Counter(source.parts(path)[:-1] for path in source.photographs)
    chains = _chains(sizes, split_folders(sizes))
    return len({place[chain[0]] for place, chain in chains.items() if chain}) > 1


def _chains(sizes: Counter[Folders], depths: dict[Folders, int]) -> dict[Folders, Chain]:
    """Without the folders that name a split, repeat the one above, or only hold the rest."""
    children = defaultdict(set)
    for place in sizes:
        for n, name in enumerate(place):
            children[place[:n]].add(name)

    def tells(place: Folders, n: int) -> bool:
        name, split = folded(place[n]), depths.get(place)
        if n == split or name in PICTURE_FOLDERS:
            return False
        if n == 0 or len(children[place[:n]]) > 1:
            return True
        echoes_split = n - 1 == split and split_in(place[n]) == split_in(place[n - 1])
        return not echoes_split and name != folded(place[n - 1])

    chains = {place: [n for n in range(len(place)) if tells(place, n)] for place in sizes}
    while len({folded(place[chain[0]]) for place, chain in chains.items() if chain}) == 1:
        if all(len(chain) < 2 for chain in chains.values()) and depths:
            break  # One class, in splits.
        chains = {place: chain[1:] for place, chain in chains.items()}
    return chains


def _class_folders(
    chains: dict[Folders, Chain], sizes: Counter[Folders], depths: dict[Folders, int]
) -> dict[Folders, int]:
    """The position of the folder that names the class: the top one, unless another may."""
    has_train = any(split_in(place[n]) == "train" for place, n in depths.items())
    inside = {p: chain for p, chain in chains.items() if chain and (p in depths or not has_train)}
    below = defaultdict[str, set[str]](set)
    for place, chain in inside.items():
        below[place[chain[0]]].update(place[n] for n in chain[1:2])
    forked = [place for place, chain in inside.items() if len(below[place[chain[0]]]) > 1]
    uses = Counter(name for names in below.values() for name in names)
    numbered = all(re.search(r"\d", name) for name in uses) and not any(
        re.search(r"\d", name) for name in below
    )
    are_groups = numbered and 2 * sum(n > 1 for n in uses.values()) < len(uses)
    mostly_forked = 2 * sum(sizes[p] for p in forked) >= sum(sizes[p] for p in inside)
    if forked and mostly_forked and not are_groups:
        raise InputError(_which_level(inside))
    chosen = {place: chain[0] for place, chain in inside.items()}
    classes = {folded(place[n]) for place, n in chosen.items()}
    for place, chain in chains.items():
        if chain and place not in chosen and folded(place[chain[-1]]) in classes:
            chosen[place] = chain[-1]  # Labelled, but in no split.
    # torchvision needs a folder round a sealed test set, so people invent one.
    tested = {p for p in chosen if p in depths and split_in(p[depths[p]]) == "test"}
    names = {folded(place[chosen[place]]) for place in tested}
    trained = {folded(place[n]) for place, n in chosen.items() if place not in tested}
    if trained and len(names) == 1 and not names & trained:
        return {place: n for place, n in chosen.items() if place not in tested}
    return chosen


def _which_level(chains: dict[Folders, Chain]) -> str:
    deepest = max(chains, key=lambda place: len(chains[place]))
    even = len({len(place) for place in chains}) == 1
    lines = []
    for n in chains[deepest]:
        level = len(deepest) - n if even or n == chains[deepest][-1] else -n - 1
        index = -level if level > 0 else n
        names = sorted({printable(p[index]) for p in chains if -len(p) <= index < len(p)})
        lines.append(f"class_level={level} gives {some_of(names, 6)}")
    return listing("Folders at more than one level may name the classes. Choose one:", lines)


def _from_names(source: Source, places: dict[Path, Folders], depths: dict[Folders, int]) -> Reading:
    reading = Reading("the start of each file's name")
    records = {path: source.record(path) for path in places}
    for path, place in places.items():
        records[path].split = split_in(place[depths[place]]) if place in depths else None
    tested = [record for record in records.values() if record.split == "test"]
    sealed = len(tested) < len(records) and all(r.path and r.path.stem.isdecimal() for r in tested)
    if sealed:
        reading.leave_out("of the test split, whose names give no class", tested)
    named = [path for path, record in records.items() if not (sealed and record.split == "test")]
    for path, label in zip(named, labels_from_names(named, source)):
        records[path].present = [printable(label)]
        reading.records.append(records[path])
    reading.layout += f", as in {reading.records[0].id}"
    reading.note_split("the folders")
    return reading


def _note_doubts(reading: Reading, source: Source, chosen: dict[Folders, int]) -> None:
    classes = {place[: n + 1] for place, n in chosen.items()}
    for name in sorted({p[-1] for p in classes if folded(p[-1]) in ("test", "val", "validation")}):
        reading.notes.append(f"The folder {name} is read as a class, because it holds no others.")
    empty = [
        source.name(folder)
        for parent in sorted({place[:-1] for place in classes})
        for folder in sorted(source.root.joinpath(*parent).iterdir())
        if not is_clutter(folder.name) and folder.is_dir() and not any(folder.iterdir())
    ]
    if empty:
        reading.notes.append(listing("These folders are empty, so they are not classes:", empty))
