import json
import sys
from argparse import Namespace
from pathlib import Path

from vocat.commands import reading
from vocat.data.dataset import SPLITS
from vocat.recipes.files import load_model
from vocat.recipes.training import evaluate, readable_only, warnings_as_notes
from vocat.reports.trial_report import trial_folder, write_trial


def main(options: Namespace) -> int:
    model = load_model(options.model)
    data = reading.read(options.dataset, options, options.seed)
    report = trial_folder(options.report, Path(options.model), "evaluation")
    scored = SPLITS if options.all else ["test"]
    with warnings_as_notes() as notes:
        data = readable_only(data, skip=options.skip_unreadable, splits=scored)
        trial = evaluate(model, data, use_all=options.all)
    trial.notes.extend(notes)
    summary, lines = write_trial(trial, data, model, report)
    for note in trial.notes:
        print(f"Note: {note}", file=sys.stderr)
    print(json.dumps(summary, indent=2) if options.json else "\n".join(lines))
    print(
        f"Report: {report.folder / 'index.html'}", file=sys.stderr if options.json else sys.stdout
    )
    return 0
