import json
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from vocat.data.loading import read_dataset
from vocat.recipes.files import load_model
from vocat.recipes.training import evaluate, readable_only
from vocat.reports.trial_report import write_trial


def main(options: Namespace) -> int:
    model, data = load_model(options.model), read_dataset(options.dataset, options.seed)
    if not options.all:  # Then only the test photographs need be readable.
        data = replace(data, train=data.train.take([]), val=data.val.take([]))
    data = readable_only(data, skip=options.skip_unreadable)
    trial = evaluate(model, data, use_all=options.all)
    folder = report_folder(options, Path(options.model), "evaluation")
    summary, lines = write_trial(trial, data, model, folder)
    for note in trial.notes:
        print(f"Note: {note}", file=sys.stderr)
    print(json.dumps(summary, indent=2) if options.json else "\n".join(lines))
    print(f"Report: {folder / 'index.html'}", file=sys.stderr if options.json else sys.stdout)
    return 0


def report_folder(options: Namespace, model: Path, kind: str) -> Path:
    return (
        Path(options.report).expanduser()
        if options.report
        else model.with_name(f"{model.stem}-{kind}")
    )
