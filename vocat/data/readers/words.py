"""The words by which people name splits, groups, and folders that are not classes."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache

from vocat.data.dataset import folded

type Folders = tuple[str, ...]

# The names of the two tags that come from a photograph's path.
FOLDERS, ROBOFLOW = "folders", "Roboflow's source picture"
ROBOFLOW_SUFFIX = re.compile(r"(_(jpe?g|png|bmp|tiff?|webp))?\.rf\.\w{16,}$", re.IGNORECASE)
PICTURE_FOLDERS = {"images", "img", "imgs", "jpegimages", "data", "dataset"}
LABEL_FOLDERS = {"labels", "label", "annotations", "annotation", "meta", "metadata", "xmls", "xml"}
UNLABELLED = {"unlabelled", "unlabeled", "unsorted"}

_SPLITS = {
    "train": "train", "training": "train", "trainval": "train",
    "val": "val", "valid": "val", "validation": "val", "validate": "val", "dev": "val",
    "test": "test", "testing": "test", "holdout": "test", "eval": "test", "evaluation": "test",
}  # fmt: skip
_ALSO_CLASSES = {"valid", "dev", "eval", "evaluation"}
_FILLERS = PICTURE_FOLDERS | {"set", "split", "image", "photos", "files", "v"}
_SUBJECTS = {
    "patient", "subject", "participant", "lesion", "slide", "study", "case", "specimen",
    "individual", "video", "clip", "sequence", "seq", "burst", "scan",
}  # fmt: skip
_SETTINGS = {
    "group", "site", "location", "camera", "hospital", "clinic", "station", "deployment",
    "session", "batch", "plate", "series",
}  # fmt: skip
_NOT_GROUPS = {
    "class", "label", "category", "species", "annotator", "annotation", "license", "licence",
    "num", "frames", "frame", "age", "sex", "gender", "type", "date", "anatom",
}  # fmt: skip


def heading_key(heading: str) -> str:
    return re.sub(r"[\W_]", "", folded(heading))


@lru_cache(maxsize=4096)
def words_of(name: str) -> tuple[str, ...]:
    """``TrainImages_2017`` has the words train and images."""
    return tuple(re.findall(r"[^\W\d_]+", folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))))


def names_a_subject(heading: str) -> bool:
    """Whether images that share a value of this column show the very same thing."""
    stem = re.sub(r"(id|uid|no|nr|number|name|code)$", "", heading_key(heading))
    return stem in _SUBJECTS


def may_name_groups(heading: str) -> bool:
    words = set(words_of(heading))
    stem = heading_key(heading).removesuffix("id")
    telling = words & (_SETTINGS | {"id"}) or stem in _SETTINGS
    return names_a_subject(heading) or bool(telling and not words & _NOT_GROUPS)


def split_named(word: str) -> str | None:
    return _SPLITS.get(folded(word))


def split_in(name: str) -> str | None:
    """The split that a name such as ``seg_train``, ``val2017`` or ``TestSet`` speaks of."""
    words = words_of(name)
    found = {_SPLITS.get(re.sub(r"(set|data|images)$", "", word)) for word in words} - {None}
    if found == {"train", "val"}:
        return "train"
    return found.pop() if len(found) == 1 else None


def split_folders(
    places: Iterable[Folders], classes: Collection[str] | None = None
) -> dict[Folders, int]:
    """For each chain of folders that is in a split, the position of the one that names it.

    ``train`` among ``bus`` and ``car`` is a class, and so is ``test_tube``, so a name is judged
    with the others at its depth. ``classes`` are the folded classes, if labels have given them.
    """
    found, left, depth = {}, set(places), 0
    while left := {place for place in left if len(place) > depth}:
        below = defaultdict[str, set[str]](set)
        for place in left:
            below[place[depth]].update(place[depth + 1 : depth + 2])
        names = _splits_among(below, classes)
        found |= {place: depth for place in left if place[depth] in names}
        left, depth = left - found.keys(), depth + 1
    return found


def _splits_among(below: dict[str, set[str]], classes: Collection[str] | None) -> set[str]:
    splits = {name: split for name in below if (split := split_in(name))}
    rest = {
        name: tuple(w for w in words_of(name) if w not in _FILLERS and not split_in(w))
        for name in splits
    }
    families = defaultdict(set)
    for name, split in splits.items():
        families[rest[name]].add(split)
    all_are = len(splits) == len(below)
    if any(len(f) > 1 for f in families.values()) or (all_are and len({*splits.values()}) > 1):
        return set(splits)
    plain = {name for name in splits if not rest[name]}
    if all_are:
        return plain
    if classes is not None:
        return {name for name in plain if folded(name) not in {*classes, *_ALSO_CLASSES}}
    # Alone among other folders, a split holds class folders. So may a class, if its fellows do.
    fellows = sum(bool(below[name]) for name in below if name not in splits)
    return {name for name in plain if below[name] and (fellows < 2 or splits[name] != "train")}
