import sys
import warnings
import zipfile
from argparse import Namespace
from pathlib import Path

from vocat.commands.evaluate import report_folder
from vocat.data.loading import read_dataset
from vocat.recipes.files import save_model
from vocat.recipes.named import recipe
from vocat.recipes.training import readable_only, train
from vocat.runtime.errors import InputError
from vocat.study.parameters import parse_value
from vocat.study.trial_report import write_trial


def main(options: Namespace) -> int:
    model = recipe(
        options.recipe, **{name: parse_value(value) for name, value in options.parameters}
    )
    out = Path(options.out).expanduser()
    if out.exists() and not _is_model(out):
        raise InputError(f"{out} exists and is not a vocat model. Choose another name for --out.")
    out.parent.mkdir(parents=True, exist_ok=True)
    data = readable_only(read_dataset(options.dataset, options.seed), skip=options.skip_unreadable)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        trial = train(model, data, use_all=options.all, on_fitted=lambda: save_model(model, out))
    trial.notes.extend(dict.fromkeys(str(warning.message) for warning in caught))
    folder = report_folder(options, out, "report")
    _, lines = write_trial(trial, data, model, folder)
    for note in trial.notes:
        print(f"Note: {note}", file=sys.stderr)
    print(*lines, f"Model: {out}", f"Report: {folder / 'index.html'}", sep="\n")
    return 0


def _is_model(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return path.is_file() and path.stat().st_size == 0
    with zipfile.ZipFile(path) as archive:
        return "tree.json" in archive.namelist()
