"""Saying what was read. Every number is counted from the data set as it stands."""

from collections import Counter, defaultdict
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from vocat.runtime.errors import listing

if TYPE_CHECKING:
    from vocat.data.dataset import Dataset

_BRIEF_CLASSES, _BRIEF_NOTES, _BRIEF_ITEMS = 24, 12, 3


def account_lines(data: Dataset, full: bool) -> list[str]:
    whole, origin = data.everything, data.origin
    noun = "photograph" if data.has_photographs else "row"
    contents = counted(len(whole), noun)
    if whole.counts is not None:
        contents += f" of {whole.counts.shape[1]:,} ready-made features"
    contents += ", one label each" if whole.single_label else ", any number of labels each"
    if boxes := sum(map(len, whole.boxes)):
        contents += f", {boxes:,} {'box' if boxes == 1 else 'boxes'}"
    if unlabelled := int((~(whole.labels | whole.ignore).any(axis=1)).sum()):
        contents += f"; {unlabelled:,} with none of the classes"
    sizes = ", ".join(f"{len(split):,} {name}" for name, split in data.splits.items())
    lines = [
        f"Read {data.title}: {contents}.",
        *([f"Labels: {origin.labels}."] if origin.labels else []),
        *_class_lines(data, full),
        f"Splits: {'; '.join(filter(None, [sizes, origin.splits]))}.",
        f"Groups: {_groups(data)}.",
    ]
    notes = cautions(data)
    if full:
        copies = [", ".join(ids) for ids in _copies(data)]
        notes += [listing("These are the sets of copies:", copies)] if copies else []
        return lines + [line for note in notes for line in f"Note: {note}".splitlines()]
    lines += [f"Note: {briefly(note)}" for note in notes[:_BRIEF_NOTES]]
    if more := len(notes[_BRIEF_NOTES:]):
        lines.append(f"Note: and {more:,} more.")
    return lines


def account_html(data: Dataset) -> str:
    heading, *lines = map(escape, account_lines(data, full=False))
    return f"<p><strong>{heading}</strong></p><ul>{''.join(f'<li>{x}</li>' for x in lines)}</ul>"


def account_record(data: Dataset) -> dict[str, Any]:
    """The full account, for a program to read."""
    sizes = {name: split.labels.sum(axis=0).tolist() for name, split in data.splits.items()}
    notes = [note.split("\n  ") for note in cautions(data)]
    return {
        "name": data.name,
        "synthetic": data.synthetic,
        "images": len(data.everything),
        "single_label": data.everything.single_label,
        "labels_from": data.origin.labels,
        "classes": {
            name: {split: counts[column] for split, counts in sizes.items()}
            for column, name in enumerate(data.classes)
        },
        "splits": {name: len(split) for name, split in data.splits.items()},
        "splits_from": data.origin.splits,
        "groups": len(set(data.everything.groups.tolist())),
        "groups_from": data.origin.groups,
        "copies": _copies(data),
        "notes": [{"text": text, "items": items} for text, *items in notes],
    }


def cautions(data: Dataset) -> list[str]:
    """What may flatter or confuse the scores, and then the data set's own notes."""
    whole = data.everything
    split_of = [name for name, split in data.splits.items() for _ in split.ids]
    row_of = {name: row for row, name in enumerate(whole.ids)}

    def named(rows: list[int]) -> str:
        return " = ".join(f"{whole.ids[row]} ({split_of[row]})" for row in rows)

    copies = [[row_of[name] for name in ids] for ids in _copies(data)]
    crossing = [rows for rows in copies if len({split_of[row] for row in rows}) > 1]
    conflicting = [rows for rows in copies if (whole.labels[rows] != whole.labels[rows[0]]).any()]
    members = defaultdict[int, dict[str, int]](dict)
    for row, group in enumerate(whole.groups.tolist() if data.origin.groups else []):
        members[group].setdefault(split_of[row], row)
    copied = {int(whole.groups[rows[0]]) for rows in crossing}
    torn = [[*rows.values()] for g, rows in members.items() if len(rows) > 1 and g not in copied]
    flatters = "in several splits that came with the data, which flatters scores:"
    found = {
        f"Copies of {counted(len(crossing), 'picture')} are {flatters}": crossing,
        f"Members of {counted(len(torn), 'group')} are {flatters}": torn,
        f"Copies of {counted(len(conflicting), 'picture')} have different labels:": conflicting,
    }
    return [listing(text, map(named, sets)) for text, sets in found.items() if sets] + [*data.notes]


def briefly(note: str) -> str:
    """A note on one line, with the first few of the items that it lists."""
    text, *items = note.split("\n  ")
    shown = [item if len(item) < 200 else f"{item[:200]}..." for item in items]
    return f"{text} {some_of(shown)}." if items else text


def some_of(items: list[str], most: int = _BRIEF_ITEMS) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _class_lines(data: Dataset, full: bool) -> list[str]:
    sizes = np.array([split.labels.sum(axis=0) for split in data.splits.values()]).T
    heading = f"Classes ({len(data.classes):,}):"
    if full:
        width = max(map(len, data.classes), default=0)
        rows = [("", data.splits), *zip(data.classes, ([f"{n:,}" for n in row] for row in sizes))]
        table = (f"  {name:{width}}" + "".join(f"{n:>9}" for n in row) for name, row in rows)
        return [heading, *table]
    totals = sizes.sum(axis=1)
    shown = [f"{name} ({total:,})" for name, total in zip(data.classes[:_BRIEF_CLASSES], totals)]
    if len(rest := totals[_BRIEF_CLASSES:]):
        shown.append(f"and {len(rest):,} more, of {rest.min():,} to {rest.max():,} images")
    return [f"{heading} {', '.join(shown)}."]


def _groups(data: Dataset) -> str:
    sizes = Counter(data.everything.groups.tolist())
    parts = []
    if data.origin.groups:
        largest = counted(max(sizes.values(), default=0), "image")
        parts.append(f"{len(sizes):,} by {data.origin.groups}, the largest of {largest}")
    if copies := _copies(data):
        parts.append(
            f"{sum(map(len, copies)):,} photographs are copies or near-copies, "
            f"grouped into {counted(len(copies), 'set')}"
        )
    return "; ".join(parts) or "none"


def _copies(data: Dataset) -> list[list[str]]:
    """The sets of copies that are still here."""
    here = {name for split in data.splits.values() for name in split.ids}
    sets = ([name for name in ids if name in here] for ids in data.origin.copies)
    return [ids for ids in sets if len(ids) > 1]
