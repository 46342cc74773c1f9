import csv
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vocat.data.finding import find_files
from vocat.data.writing import as_text
from vocat.evaluation.curves import Floats
from vocat.recipes.evidence import class_names, evidence_tiles
from vocat.recipes.files import load_model
from vocat.recipes.training import chosen_labels, thresholds_of
from vocat.runtime.errors import InputError, listing
from vocat.runtime.files import OwnFiles, file_name
from vocat.runtime.parallel import chunks, thread_count
lazy from vocat.views.pictures import lit
lazy from vocat.views.widget import jpeg

type Answer = tuple[Floats, NDArray[np.bool_]]  # Each class's probability, and whether it is given.


def main(options: Namespace) -> int:
    model = load_model(options.model)
    names, paths, problems = class_names(model), _photographs(options.photos), list[str]()
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(map(as_text, ["path", "labels", *names]))
    for rows in chunks(len(paths), 16 * thread_count()):
        for row, answer in enumerate(_answers(model, paths[rows], problems), rows.start):
            if answer is None:
                continue
            scores, columns = answer[0], np.flatnonzero(answer[1])
            labels = ";".join(names[column] for column in columns)
            table.writerow(
                [as_text(str(paths[row])), as_text(labels), *(f"{p:.6f}" for p in scores)]
            )
            if options.explain and len(columns):
                _explain(model, paths[row], row, list(columns), Path(options.explain).expanduser())
        sys.stdout.flush()
    if problems and not options.skip_unreadable:
        raise InputError(listing("These files could not be read, and have no row:", problems))
    for problem in problems:
        print(f"Skipped {problem}", file=sys.stderr)
    return 0


def _photographs(arguments: list[str]) -> list[Path]:
    given = [Path(argument).expanduser() for argument in arguments]
    found = {path: find_files(path) if path.is_dir() else [path] * path.exists() for path in given}
    if missing := [path for path, photos in found.items() if not photos]:
        raise InputError(listing("There are no photographs at:", missing))
    return [photo for path in given for photo in found[path]]


def _answers(model: Any, paths: list[Path], problems: list[str]) -> Iterator[Answer | None]:
    """One for each path, or None for a bad file, which must not cost the others theirs."""
    try:
        yield from _label(model, paths)
    except InputError:
        for path in paths:
            try:
                model[0].read(path)
            except InputError as error:
                problems.append(str(error))
                yield None
            else:
                yield from _label(model, [path])


def _label(model: Any, paths: list[Path]) -> list[Answer]:
    """A picture with no features gets no label. The encoder's warning names it."""
    vectors = model[0].transform(paths)
    scores = model[1:].predict_proba(vectors)
    chosen = chosen_labels(scores, thresholds_of(model)) & vectors.any(axis=1, keepdims=True)
    return list(zip(scores, chosen))


def _explain(model: Any, path: Path, row: int, columns: list[Any], folder: Path) -> None:
    image = model[0].read(path)
    tiles = evidence_tiles(model, image)
    for column in columns:
        # The row number keeps apart photographs of one name from different folders.
        name = file_name(f"{row + 1:04}", path.stem[:60], class_names(model)[column][:40])
        picture = np.hstack([image, lit(image, tiles[..., column])])
        OwnFiles(folder).write(f"{name}.jpg", jpeg(picture))
