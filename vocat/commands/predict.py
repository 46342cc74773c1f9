import csv
import sys
from argparse import Namespace
from collections.abc import Iterator
from glob import glob
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vocat.data.finding import find_files
from vocat.data.images import image_size
from vocat.data.writing import as_text
from vocat.evaluation.curves import Floats
from vocat.evaluation.places import box_of
from vocat.recipes.boxes import CocoFile
from vocat.recipes.decisions import Decider
from vocat.recipes.evidence import class_names, evidence_tiles, names_patches
from vocat.recipes.feature_cache import vectors_of
from vocat.recipes.files import load_model
from vocat.recipes.sorting import Sorter
from vocat.runtime.errors import InputError, listing
from vocat.runtime.files import OwnFiles, file_name
from vocat.runtime.parallel import chunks, thread_count
lazy from vocat.views.evidence import evidence_figure
lazy from vocat.views.widget import rendered

_DETAILS = "confidence", "status"


class Answer(NamedTuple):
    path: Path
    vector: NDArray[Any]
    probabilities: Floats
    columns: NDArray[np.intp]  # Of the labels that are given.
    confidence: float
    status: str


def main(options: Namespace) -> int:
    model = load_model(options.model)
    names, sources = (
        class_names(model),
        [path for given in options.photos for path in _expanded(given)],
    )
    paths, problems, boxes = _photographs(sources), list[str](), CocoFile(names, sources)
    details = bool(options.details or options.sort_into)
    decider = Decider(model, precision=options.precision, recall=options.recall, details=details)
    for note in decider.notes:
        print(f"Note: {note}", file=sys.stderr)
    sorter = Sorter(Path(options.sort_into).expanduser(), names) if options.sort_into else None
    boxes_path = Path(options.boxes).expanduser() if options.boxes else None
    if boxes_path:
        OwnFiles(boxes_path.parent).require_free([boxes_path.name])
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(map(as_text, ["path", "labels", *names, *(_DETAILS if options.details else ())]))
    for rows in chunks(len(paths), 32 * thread_count()):
        for row, answer in enumerate(_answers(decider, paths[rows], problems), rows.start):
            if answer is None:
                continue
            labels = ";".join(names[column] for column in answer.columns)
            figures = (f"{probability:.6f}" for probability in answer.probabilities)
            more = (f"{answer.confidence:.6f}", answer.status) if options.details else ()
            table.writerow([as_text(str(answer.path)), as_text(labels), *figures, *more])
            if sorter:
                sorter.add(answer.path, answer.columns.tolist(), answer.status)
            if options.explain or options.boxes:
                _locate(model, answer, row, boxes, options.explain)
        sys.stdout.flush()
    if boxes_path:
        OwnFiles(boxes_path.parent).write(boxes_path.name, boxes.text())
    if problems and not options.skip_unreadable:
        raise InputError(listing("These files could not be read, and have no row:", problems))
    for problem in problems:
        print(f"Skipped {problem}", file=sys.stderr)
    return 0


def _expanded(given: str) -> list[Path]:
    """The shells of Windows leave wildcards to the program."""
    path = Path(given).expanduser()
    return [path] if path.exists() else sorted(map(Path, glob(str(path)))) or [path]


def _photographs(given: list[Path]) -> list[Path]:
    found = {path: find_files(path) if path.is_dir() else [path] * path.exists() for path in given}
    if missing := [path for path, photos in found.items() if not photos]:
        raise InputError(listing("There are no photographs at:", missing))
    return [photo for path in given for photo in found[path]]


def _answers(decider: Decider, paths: list[Path], problems: list[str]) -> Iterator[Answer | None]:
    """One for each path, or None for a bad file, which must not cost the others theirs."""
    try:
        yield from _label(decider, paths)
    except InputError:
        for path in paths:
            try:
                decider.model[0].read(path)
            except InputError as error:
                problems.append(str(error))
                yield None
            else:
                yield from _label(decider, [path])


def _label(decider: Decider, paths: list[Path]) -> list[Answer]:
    """A picture with no features gets no label. The encoder's warning names it."""
    vectors = vectors_of(decider.model[0], paths)
    scores = decider.model[1:].predict_proba(vectors)
    labels, confidence, status = decider.decide(vectors, scores)
    return list(
        map(Answer, paths, vectors, scores, map(np.flatnonzero, labels), confidence, status)
    )


def _locate(model: Any, answer: Answer, row: int, boxes: CocoFile, folder: str | None) -> None:
    """Add each label's box and, given a folder, draw its evidence there."""
    size = image_size(answer.path)
    boxes.add_image(answer.path, size)
    if not len(answer.columns):
        return
    tiles = evidence_tiles(model, answer.path, answer.vector)
    for column in answer.columns:
        label, probability = class_names(model)[column], answer.probabilities[column]
        boxes.add_box(column, box_of(tiles[..., column], size), probability)
        if folder:
            figure = evidence_figure(
                model[0].read(answer.path), tiles[..., column], label, probability,
                of_patches=names_patches(model),
            )  # fmt: skip
            # The row number keeps apart photographs of one name from different folders.
            name = file_name(f"{row + 1:04}", answer.path.stem[:60], label[:40])
            OwnFiles(Path(folder).expanduser()).write(f"{name}.jpg", rendered(figure, "jpeg", 150))
