"""Which chapters ``vocat run`` runs, and with which parameters."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vocat.data.dataset import Dataset
from vocat.features.bag import THESIS_SETS, feature_set_name
from vocat.lessons.datasets import open_dataset
from vocat.lessons.parameters import like_default
from vocat.reports import book
from vocat.runtime.errors import InputError, check_choice
from vocat.runtime.files import file_name

_PER_FEATURE_SET = ("02", "03", "04")
_ON_READY_MADE_FEATURES = ("03", "04", "05", "07")


@dataclass
class Run:
    """One execution of a chapter, and then the files that it made."""

    chapter: Path
    feature_set: str
    parameters: dict[str, Any]
    files: dict[str, bytes] = field(default_factory=dict)
    failure: str | None = None

    @property
    def name(self) -> str:
        return file_name(self.chapter.stem, self.feature_set)


def plan(
    dataset: str | None,
    feature_sets: Sequence[str],
    chapters: Sequence[str],
    given: Mapping[str, Any],
) -> tuple[Dataset, list[Run]]:
    """Check everything that was asked for, before any chapter starts."""
    defaults = {chapter: book.defaults_of(chapter) for chapter in _chosen(chapters)}
    known = {name: default for own in defaults.values() for name, default in own.items()}
    known.pop("out", None)  # That is the runner's to set.
    values = {}
    for name, value in given.items():
        check_choice("parameter of these chapters", name, known)
        values[name] = like_default(name, value, known[name])
    asked = [*feature_sets, *values.pop("feature_sets", [])]
    if one := values.pop("feature_set", None):
        asked.append(one)
    for chapter, own in defaults.items():
        if dataset and "dataset" not in own:
            raise InputError(f'{chapter} has no `dataset` in a cell that is tagged "parameters".')
    source = values["dataset"] = dataset or values.get("dataset", known.get("dataset", "demo"))
    official, seed = values.get("official_classes", False), values.get("seed", 0)
    data = open_dataset(source, official, seed, **values.get("reading", {}))
    if data.has_photographs:
        sets = list(dict.fromkeys(map(feature_set_name, asked))) or list(THESIS_SETS)
    else:
        sets = [data.name]

    runs = []
    for chapter, own in defaults.items():
        ours, number = book.is_ours(chapter), chapter.stem[:2]
        if ours and not data.has_photographs and number not in _ON_READY_MADE_FEATURES:
            continue
        each = number in _PER_FEATURE_SET if ours else asked and "feature_set" in own
        for name in sets if each else [""]:
            offered = dict(values)
            if ours or asked:
                offered["feature_sets"] = sets
            if name or asked:
                offered["feature_set"] = name or sets[0]
            parameters = {key: offered.get(key, own[key]) for key in own if key != "out"}
            runs.append(Run(chapter, name, parameters))
    if not runs:
        data.require_photographs("Those chapters")
    name, count = Counter(run.name.lower() for run in runs).most_common(1)[0]
    if count > 1:
        raise InputError(f"Two of these notebooks would both be saved as {name}. Rename one.")
    return data, runs


def _chosen(chapters: Sequence[str]) -> list[Path]:
    found: set[Path] = set()
    for given in chapters:
        found.update(
            book.CHAPTERS.values() if given.lower() == "all" else [book.find_chapter(given)]
        )
    return sorted(found, key=lambda path: path.name) or book.THESIS_CHAPTERS
