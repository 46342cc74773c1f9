import os
import sys
from argparse import Namespace
from pathlib import Path

from vocat.commands import reading
from vocat.reports import compiling, planning, report, runner
from vocat.runtime.errors import InputError, listing
from vocat.runtime.parallel import cluster_client


@compiling.in_background()
def main(options: Namespace) -> int:
    if address := os.environ.get("VOCAT_SCHEDULER"):
        cluster_client(address)
    given = dict(options.parameters)
    if options.seeds:
        given["seeds"] = options.seeds
    if keywords := reading.keywords(options):
        given["reading"] = keywords
    try:
        data, runs = planning.plan(options.dataset, options.feature_set, options.chapter, given)
    except InputError as error:
        raise InputError(reading.as_flags(str(error))) from None
    print(reading.as_flags(data.account()), file=sys.stderr)
    out = Path(options.out).expanduser()
    report.require_room(out, runs)
    print(f"Running {len(runs)} notebook{'s' if len(runs) > 1 else ''}.", file=sys.stderr)
    runner.run_all(data, runs)
    headlines, left_over = report.write_report(data, runs, out)
    if headlines:
        print(f"\n{headlines}\n")
    if left_over:
        heading = "These are from an earlier report. They were changed, so they stay:"
        print(listing(heading, left_over), file=sys.stderr)
    print(f"Report: {(out / 'index.html').resolve()}")
    failures = [run.failure for run in runs if run.failure]
    for failure in failures:
        print(f"Error: {failure}", file=sys.stderr)
    return int(bool(failures))
