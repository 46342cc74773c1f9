"""Run the benchmarks, and rewrite the tables of docs/performance.md."""

import argparse
import json
import os
import subprocess
import sys
import warnings
from importlib import import_module
from pathlib import Path

from benchmarks.docs import replace_section
from benchmarks.environments import without_avx512

RESULTS = Path(__file__).with_name("results.json")
PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
# For each table of the page, the functions that yield its rows.
TABLES = {
    "peers": [
        "end_to_end.end_to_end", "features.dense_sift", "features.harris_laplace",
        "features.word_counts", "features.fisher", "svm.svm", "svm.svm_grid",
        "topics.collapsed_gibbs", "topics.lda_fit", "topics.plsa",
    ],
    "start-up": ["commands.start_up"],
    "first-run": [
        "commands.first_run", "commands.first_run_on_voc", "commands.first_run_of_chapters",
    ],
    "inspector": ["inspector.inspector"],
    "recipes": ["commands.recipes"],
    "approximations": ["scale.approximations"],
    "scale": [
        "scale.scale_study", "scale.scale_scenes", "scale.scale_open_questions",
        "scale.scale_stronger_features", "scale.scale_recipes",
    ],
}  # fmt: skip
BENCHMARKS = {name.split(".")[1]: name.split(".")[0] for names in TABLES.values() for name in names}
PEERS = [name.split(".")[1] for name in TABLES["peers"]]
NARROW = " without AVX-512"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with VOC2008, scenes8 and labelme")
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=list(BENCHMARKS))
    parser.add_argument(
        "--without-avx512", action="store_true", help="fill that column of the table of peers"
    )
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        return run_one(options.worker, options.data.resolve(), options.without_avx512)
    # Each library bundles its own OpenBLAS, and some pick an old kernel. All get NumPy's choice.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    names, flags = options.only, []
    if options.without_avx512:
        names, flags = [name for name in names if name in PEERS], ["--without-avx512"]
        environment |= without_avx512()
    ask = "import numpy, threadpoolctl as t; print(t.threadpool_info()[0].get('architecture', ''))"
    kernel = subprocess.check_output(
        [sys.executable, "-c", ask], env=environment, text=True
    ).strip()
    environment |= {"OPENBLAS_CORETYPE": kernel} if kernel else {}
    line = [sys.executable, "-m", "benchmarks", options.data, *flags, "--worker"]
    failed = [name for name in names if subprocess.run([*line, name], env=environment).returncode]
    write_page()
    return f"Failed: {', '.join(failed)}" if failed else None


def run_one(name, folder, narrow):
    import platform

    from threadpoolctl import threadpool_info

    from benchmarks.harness import ALL, Inputs

    warnings.simplefilter("ignore")
    rows = []
    for row in getattr(import_module(f"benchmarks.{BENCHMARKS[name]}"), name)(Inputs(folder)):
        print(*row.values(), sep=" | ", flush=True)
        rows.append(row)
    kernels = sorted(
        {library["architecture"] for library in threadpool_info() if "architecture" in library}
    )
    machine = (
        f"{ALL} {platform.machine()} cores, {platform.system()}, Python {platform.python_version()}"
    )
    results = _results() | {
        name + NARROW * narrow: {
            "machine": f"{machine}, OpenBLAS kernel {' and '.join(kernels)}",
            "rows": rows,
        }
    }
    RESULTS.write_text(json.dumps(results, indent=1, sort_keys=False) + "\n", encoding="utf-8")


def write_page():
    import pandas as pd

    from vocat.study.tables import as_markdown

    results = _results()
    for table, names in TABLES.items():
        if done := [results[short] for name in names if (short := name.split(".")[1]) in results]:
            rows = pd.DataFrame(row for result in done for row in result["rows"]).astype(str)
            if table == "peers":
                rows.insert(rows.columns.get_loc("goal"), NARROW.strip(), _narrow_ratios(results))
            machines = "; ".join(dict.fromkeys(result["machine"] for result in done))
            replace_section(PAGE, table, f"{as_markdown(rows)}\n\nMeasured on {machines}.")


def _narrow_ratios(results):
    """One for each row of the table of peers; blank where it has not been measured."""
    ratios = []
    for name in filter(results.__contains__, PEERS):
        narrow = results.get(name + NARROW, {"rows": []})["rows"]
        ratios += [row["ratio"] for row in narrow] or [""] * len(results[name]["rows"])
    return ratios


def _results():
    return json.loads(RESULTS.read_text(encoding="utf-8")) if RESULTS.exists() else {}


if __name__ == "__main__":
    sys.exit(main())
