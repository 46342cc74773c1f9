"""Labels from a CSV beside the photographs: one label, several in a cell, or a column per class."""

import re
from collections import defaultdict
from pathlib import Path, PurePosixPath

from vocat.data.dataset import Dataset, Record, folded, split_named
from vocat.data.finding import find_files
from vocat.data.splits import assemble
from vocat.data.tables import GROUP_HEADINGS, SPLIT_HEADINGS, Table, flag, read_table, read_text
from vocat.runtime.errors import InputError, listing

FILE_HEADINGS = (
    "path", "filepath", "imagepath", "file", "filename", "imagefile", "image", "imagename",
    "photo", "photograph", "picture", "img", "imageid", "imgid", "id", "name",
)  # fmt: skip
LABEL_HEADINGS = (
    "labels", "label", "classes", "class", "classname", "categories", "category", "tags", "tag",
)  # fmt: skip


class _Photographs:
    """Finds a photograph by any tail of its path, with or without its suffix, in any case."""

    def __init__(self, root: Path) -> None:
        self.root, self.paths = root, find_files(root)
        self.by_tail = defaultdict(list)
        for path in self.paths:
            parts = [folded(part) for part in path.relative_to(root).parts]
            for start in range(len(parts)):
                self.by_tail[tuple(parts[start:])].append(path)
                self.by_tail[*parts[start:-1], folded(path.stem)].append(path)

    def matching(self, cell: str) -> list[Path]:
        written = PurePosixPath(cell.replace("\\", "/"))
        parts = tuple(folded(part) for part in written.parts)
        for start in range(len(parts)):
            found = self.by_tail.get(parts[start:], [])
            if start:  # Leading folders may be another computer's, but must not contradict ours.
                found = [
                    p for p in found if len(p.relative_to(self.root).parts) == len(parts) - start
                ]
            if found:
                return [path for path in found if path == self.root / written] or found
        return []


def tables_of_labels(root: Path, tables: list[Path]) -> list[Path]:
    """Those of a folder's tables that label its photographs."""
    if named := [path for path in tables if folded(path.stem) == "labels"]:
        return named[:1]
    photographs = _Photographs(root) if tables else None
    found = [path for path in tables if photographs and _mentions(path, photographs)]
    if len(found) > 1 and not all(split_named(path.stem) for path in found):
        raise InputError(
            listing("Several tables name these photographs. Give the one with the labels:", found)
        )
    return found


def read_label_tables(paths: list[Path], name: str, seed: int) -> Dataset:
    photographs = _Photographs(paths[0].parent)
    records: dict[Path, Record] = {}
    classes, problems, notes = [], [], list[str]()
    for path in paths:
        table = read_table(path, lambda keys: any(key in FILE_HEADINGS for key in keys))
        if table is None:
            raise InputError(
                f"{path} needs a header with a column called "
                "path, file or image, and one of labels."
            )
        files = _file_column(table, photographs)
        labels, columns = _labels(table, files, notes)
        classes += columns
        for row, (split, group) in enumerate(zip(table.splits(), table.groups())):
            cell = table.rows[row][files]
            found = photographs.matching(cell)
            if len(found) > 1:
                found = [p for p in found if split in map(split_named, p.parts)] or found
            if len(found) != 1:
                problem = "matches several photographs" if found else "matches no photograph"
                problems.append(table.refuse(row, f"{cell!r} {problem}"))
                continue
            relative = found[0].relative_to(photographs.root)
            split = split or (split_named(relative.parts[0]) if len(relative.parts) > 1 else None)
            new = Record(relative.as_posix(), found[0], [], [], split, group)
            record = records.setdefault(
                found[0], new
            )  # A photograph may have a row for each label.
            if (record.split, record.group) != (split, group):
                problems.append(
                    table.refuse(row, f"{cell!r} is repeated with another split or group")
                )
            record.present += labels[row][0]
            record.unsure += labels[row][1]
    if any(record.split for record in records.values()):
        problems += [InputError(f"{r.id} is in no split") for r in records.values() if not r.split]
    if problems:
        raise InputError(listing("The labels cannot be matched to the photographs:", problems))
    if unlisted := [path.name for path in photographs.paths if path not in records]:
        notes.append(f"Left out, because the table does not list them: {', '.join(unlisted)}.")
    return assemble(name, sorted(records.values(), key=lambda r: r.id), seed, classes, notes)


def _mentions(path: Path, photographs: _Photographs) -> bool:
    text = read_text(path)[:100_000]
    predictions = text.startswith("path,labels,") and re.search(r",0\.\d{6}\b", text)
    cells = (cell.strip(' "') for cell in re.split(r"[,;\t|\n]", text))
    return not predictions and any(photographs.matching(cell) for cell in cells if cell)


def _file_column(table: Table, photographs: _Photographs) -> int:
    columns = [c for heading in FILE_HEADINGS if (c := table.find([heading])) is not None]
    return max(columns, key=lambda c: sum(bool(photographs.matching(row[c])) for row in table.rows))


def _labels(
    table: Table, files: int, notes: list[str]
) -> tuple[list[tuple[list[str], list[str]]], list[str]]:
    """Each row's (present, unsure) classes, and the classes that have a column of their own."""
    reserved = {files, table.find(SPLIT_HEADINGS), table.find(GROUP_HEADINGS)}
    others = [column for column in range(len(table.header)) if column not in reserved]
    column = table.find(LABEL_HEADINGS)
    if column is None:
        ticked = {
            c: table.header[c] for c in others if _holds_ticks([row[c] for row in table.rows])
        }
        if ticked and (unused := [table.header[c] for c in others if c not in ticked]):
            notes.append(
                f"Columns that are not 0 or 1 were not read as classes: {', '.join(unused)}."
            )
        if ticked:
            return table.flags(ticked), list(ticked.values())
        if len(others) != 1:
            raise InputError(
                f"{table.path}: call the column of labels 'label', "
                "or give each class a column of 0 and 1."
            )
        column = others[0]
    if more := [h for h in table.header if re.fullmatch(r"(label|class|tag)[ _]?\d+", folded(h))]:
        raise InputError(
            f"{table.path}: put the labels of {', '.join(more)} in one cell, with ; between them."
        )
    labels = [_names_in(row[column]) for row in table.rows]
    known = {folded(name) for names in labels for name in names}
    for row, names in enumerate(labels):
        for name in names:
            if " " in folded(name) and known.issuperset(folded(name).split()):
                raise table.refuse(
                    row, f"is {name!r} one label or several? Put ; between labels, or _ inside one."
                )
    if blank := labels.count([]):
        notes.append(
            f"{blank} rows have an empty label, and are taken to show none of the classes."
        )
    return [(names, []) for names in labels], []


def _holds_ticks(cells: list[str]) -> bool:
    """Mostly 0 and 1, so that a slip is reported instead of costing the class."""
    filled = [cell for cell in cells if cell]
    return 2 * sum(flag(cell) is not None or cell == "-1" for cell in filled) > len(filled) and (
        len({cell for cell in filled if cell.isdecimal()}) <= 2
        or sum(flag(c) is None for c in filled) < 3
    )


def _names_in(cell: str) -> list[str]:
    if cell.startswith("[") and cell.endswith("]"):  # A list, as pandas writes one.
        cell = re.sub(r"""['"]""", "", cell[1:-1])
    names = (name.strip().rstrip(".") for name in re.split(r"[,;|\n]", cell))
    return [name for name in names if name]
