import sys
import tempfile
import zipfile
from argparse import Namespace
from pathlib import Path
from typing import Any

from vocat.commands import reading
from vocat.recipes.files import save_model
from vocat.recipes.named import recipe
from vocat.recipes.training import readable_only, train, warnings_as_notes
from vocat.reports.trial_report import trial_folder, write_trial
from vocat.runtime.errors import InputError
from vocat.runtime.options import parse_value


def main(options: Namespace) -> int:
    model = recipe(
        options.recipe, **{name: parse_value(value) for name, value in options.parameters}
    )
    out = Path(options.out).expanduser()
    if out.exists() and not _is_model(out):
        raise InputError(f"{out} exists and is not a vocat model. Choose another name for --out.")
    out.parent.mkdir(parents=True, exist_ok=True)
    try:  # Before the long work starts.
        with tempfile.TemporaryFile(dir=out.parent) as probe:
            probe.write(bytes(1 << 16))
    except OSError as error:
        raise InputError(f"{out} cannot be written ({error.strerror}).") from None
    report = trial_folder(options.report, out, "report")
    data = reading.read(options.dataset, options, options.seed)
    with warnings_as_notes() as notes:
        data = readable_only(data, skip=options.skip_unreadable)
        trial = train(model, data, use_all=options.all, on_fitted=lambda: _save(model, out))
    trial.notes.extend(notes)
    try:
        _, lines = write_trial(trial, data, model, report)
    except (InputError, OSError) as error:
        raise InputError(f"{out} is saved, but its report cannot be written: {error}") from None
    for note in trial.notes:
        print(f"Note: {note}", file=sys.stderr)
    print(*lines, f"Model: {out}", f"Report: {report.folder / 'index.html'}", sep="\n")
    return 0


def _save(model: Any, out: Path) -> None:
    """A disk that fills meanwhile must not cost the fit: wait for room, or use another disk."""
    while True:
        try:
            return save_model(model, out)
        except OSError as error:
            problem = f"{out} cannot be written ({error.strerror})."
        if not (sys.stdin and sys.stdin.isatty()):
            break
        print(problem, "Make room, then press Enter.", file=sys.stderr)
        if not sys.stdin.readline():
            break
    spare = Path(tempfile.mkdtemp(prefix="vocat-"), out.name)
    save_model(model, spare)
    raise InputError(f"{problem} The model is at {spare} instead; move it somewhere lasting.")


def _is_model(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return path.is_file() and path.stat().st_size == 0
    with zipfile.ZipFile(path) as archive:
        return "tree.json" in archive.namelist()
