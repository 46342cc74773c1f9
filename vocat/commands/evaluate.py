import json
import sys
from argparse import Namespace
from pathlib import Path

from vocat.data.dataset import SPLITS
from vocat.data.loading import read_dataset
from vocat.recipes.files import load_model
from vocat.recipes.training import evaluate, readable_only
from vocat.reports.trial_report import trial_folder, write_trial


def main(options: Namespace) -> int:
    model, data = load_model(options.model), read_dataset(options.dataset, options.seed)
    report = trial_folder(options.report, Path(options.model), "evaluation")
    scored = SPLITS if options.all else ["test"]
    data = readable_only(data, skip=options.skip_unreadable, splits=scored)
    trial = evaluate(model, data, use_all=options.all)
    summary, lines = write_trial(trial, data, model, report)
    for note in trial.notes:
        print(f"Note: {note}", file=sys.stderr)
    print(json.dumps(summary, indent=2) if options.json else "\n".join(lines))
    print(
        f"Report: {report.folder / 'index.html'}", file=sys.stderr if options.json else sys.stdout
    )
    return 0
