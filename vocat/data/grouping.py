"""Deciding which of the things that images share, such as a patient or a folder, are groups."""

from collections import Counter, defaultdict
from statistics import median

from vocat.data.dataset import folded
from vocat.data.readers.options import NONE
from vocat.data.readers.records import Reading, Record
from vocat.data.readers.words import FOLDERS, ROBOFLOW, heading_key, names_a_subject
from vocat.runtime.errors import InputError, check_choice, listing

# Three splits need three groups. Sites and folders are less surely groups, so it takes more.
FEWEST_SUBJECTS, FEWEST_OTHERS = 3, 10
_UNKNOWN = {"", "na", "n/a", "nan", "null", "none", "unknown", "-", "-1", "?"}

type Bundles = list[list[int]]


def choose_groups(reading: Reading, asked: str | None) -> tuple[str, Bundles]:
    """What the images are grouped by, in words, and the positions of each group's members."""
    records = reading.records
    shared = _shared(records, asked)
    if asked == NONE:
        return "", []
    wanted = [heading_key(asked)] if asked else ["group", "groupid"]
    declared = [name for name in shared if heading_key(name) in wanted]
    if asked and not declared:
        check_choice("group column", asked, [*shared, NONE])
    for name in declared:
        _require_whole(records, name, shared[name])
    repeated = {
        name: list(values.values())
        for name, values in shared.items()
        if name not in declared and 1 < len(values) < sum(map(len, values.values()))
    }
    usable = [name for name, bundles in repeated.items() if _can_split(records, name, bundles)]
    chosen = declared or [name for name in usable if names_a_subject(name)]
    if not declared and (others := [name for name in usable if name not in chosen]):
        # Only the coarsest: a camera and a day together would link everything.
        chosen.append(min(others, key=lambda name: len(repeated[name])))
    if ROBOFLOW in repeated and ROBOFLOW not in chosen:
        chosen.append(ROBOFLOW)
    for name, bundles in repeated.items():
        if name not in chosen and not asked and not _follows_labels(records, bundles):
            reading.notes.append(
                f"Images are not grouped by {name}, which has {len(bundles):,} values, so a split "
                f'may share one with another. group_column="{name}" keeps each together.'
            )
    words = (name if name in (FOLDERS, ROBOFLOW) else f"the column {name}" for name in chosen)
    return " and ".join(words), [rows for name in chosen for rows in shared[name].values()]


def _shared(records: list[Record], asked: str | None) -> dict[str, dict[str, list[int]]]:
    """For each tag, the positions of the images that have each of its values."""
    shared = defaultdict[str, dict[str, list[int]]](dict)
    for row, record in enumerate(records):
        for name, value in record.tags.items():
            values, key = shared[name], folded(value)
            if key not in _UNKNOWN or (key and heading_key(name) in ("group", asked)):
                values.setdefault(key, []).append(row)
    return dict(shared)


def _require_whole(records: list[Record], name: str, groups: dict[str, list[int]]) -> None:
    if torn := [g for g, rows in groups.items() if len({records[r].split for r in rows}) > 1]:
        heading = (
            f"These groups of {name} have images in more than one split. Mend them, have the "
            'splits drawn with split_column="none", or drop the groups with group_column="none":'
        )
        raise InputError(listing(heading, torn))


def _can_split(records: list[Record], name: str, bundles: Bundles) -> bool:
    """Whether there are enough groups, in the usual class, to fill three splits."""
    alone = set(range(len(records))).difference(*bundles)
    groups_of_class = Counter(
        label
        for rows in [*bundles, *([row] for row in alone)]
        for label in {label for row in rows for label in records[row].present}
    )
    return (
        len(bundles) + len(alone) >= (FEWEST_SUBJECTS if names_a_subject(name) else FEWEST_OTHERS)
        and median(groups_of_class.values() or [0]) >= FEWEST_SUBJECTS
        and 2 * max(map(len, bundles)) <= len(records)
    )


def _follows_labels(records: list[Record], bundles: Bundles) -> bool:
    """Whether the values are only other names for the classes."""
    labels = [{frozenset(records[row].present) for row in rows} for rows in bundles]
    return all(len(found) == 1 for found in labels) and len(set().union(*labels)) == len(bundles)
