import csv
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from vocat.data.finding import find_files
from vocat.data.writing import as_text
from vocat.evaluation.curves import Floats
from vocat.recipes.evidence import class_names, evidence_tiles
from vocat.recipes.files import load_model
from vocat.recipes.training import chosen_labels, thresholds_of
from vocat.runtime.errors import InputError, listing
from vocat.runtime.files import file_name, write_file
from vocat.runtime.parallel import chunks, thread_count
lazy from vocat.views.pictures import lit
lazy from vocat.views.widget import jpeg


def main(options: Namespace) -> int:
    model = load_model(options.model)
    names, paths, problems = class_names(model), _photographs(options.photos), list[str]()
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(map(as_text, ["path", "labels", *names]))
    for rows in chunks(len(paths), 16 * thread_count()):
        for row, scores in enumerate(_probabilities(model, paths[rows], problems), rows.start):
            if scores is None:
                continue
            columns = np.flatnonzero(chosen_labels(scores[None], thresholds_of(model)))
            labels = ";".join(names[column] for column in columns)
            table.writerow(
                [as_text(str(paths[row])), as_text(labels), *(f"{p:.6f}" for p in scores)]
            )
            if options.explain:
                shown = list(columns) or [scores.argmax()]
                _explain(model, paths[row], row, shown, Path(options.explain))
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


def _probabilities(model: Any, paths: list[Path], problems: list[str]) -> Iterator[Floats | None]:
    """A row for each path, or None for a bad file, which must not cost the others theirs."""
    try:
        yield from model.predict_proba(paths)
    except InputError:
        for path in paths:
            try:
                model[0].read(path)
            except InputError as error:
                problems.append(str(error))
                yield None
            else:
                yield model.predict_proba([path])[0]


def _explain(model: Any, path: Path, row: int, columns: list[Any], folder: Path) -> None:
    image = model[0].read(path)
    tiles = evidence_tiles(model, image)
    for column in columns:
        # The row number keeps apart photographs of one name from different folders.
        name = file_name(f"{row + 1:04}", path.stem[:60], class_names(model)[column][:40])
        write_file(folder / f"{name}.jpg", jpeg(np.hstack([image, lit(image, tiles[..., column])])))
