import os
import sys
from argparse import Namespace
from pathlib import Path

from vocat.reports import report, runner
from vocat.runtime.parallel import cluster_client


def main(options: Namespace) -> int:
    if address := os.environ.get("VOCAT_SCHEDULER"):
        cluster_client(address)
    data, runs = runner.plan(
        options.dataset, options.feature_set, options.chapter, dict(options.parameters)
    )
    out = Path(options.out).expanduser()
    out.mkdir(parents=True, exist_ok=True)
    print(f"Running {len(runs)} notebooks on {data.title}.", *data.notes, sep="\n", file=sys.stderr)
    runner.run_all(data, runs, out)
    if headlines := report.write_report(data, runs, out):
        print(f"\n{headlines}\n")
    print(f"Report: {(out / 'index.html').resolve()}")
    failures = [run.failure for run in runs if run.failure]
    for failure in failures:
        print(f"Error: {failure}", file=sys.stderr)
    return int(bool(failures))
