"""The ``vocat`` command. Imports wait until a command needs them, so that help is instant."""

import argparse
import io
import os
import sys
import warnings
from importlib import import_module

import vocat
from vocat.commands import reading
from vocat.runtime import LIBRARY_THREADS
from vocat.runtime.errors import InputError


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="vocat",
        description="Visual object categorization: a course, a study and a classifier.",
    )
    top.add_argument("--version", action="version", version=f"vocat {vocat.__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *, works: bool = True) -> argparse.ArgumentParser:
        new = commands.add_parser(name, help=summary, description=summary.capitalize() + ".")
        if works:
            new.add_argument(
                "--jobs", type=int, metavar="N", help="most threads to use (default: all cores)"
            )
            new.add_argument(
                "--scheduler", metavar="ADDRESS", help="spread the work over this Dask cluster"
            )
        if name in ("run", "train"):
            new.add_argument(
                "-p",
                dest="parameters",
                nargs=2,
                action="append",
                default=[],
                metavar=("NAME", "VALUE"),
                help="set a parameter of the chapters"
                if name == "run"
                else "set a parameter of the recipe, such as max_side or augment",
            )
        if name in ("train", "predict", "evaluate"):
            new.add_argument(
                "--skip-unreadable", action="store_true", help="leave out files that cannot be read"
            )
        if name in ("predict", "evaluate"):
            new.add_argument("model", metavar="MODEL")
        if name in ("inspect", "run", "train", "evaluate"):
            reading.add_options(new)
        if name in ("train", "evaluate"):
            new.add_argument(
                "--report",
                metavar="DIR",
                help="where to write the page and tables (default: beside the model)",
            )
        if name in ("inspect", "train", "evaluate"):
            new.add_argument(
                "dataset", metavar="DATASET", help="a name, folder, archive or file of labels"
            )
            new.add_argument(
                "--seed", type=int, default=0, help="for drawing the splits that the data lacks"
            )
        return new

    run = command("run", "run the chapters and write a report")
    run.add_argument(
        "--dataset",
        metavar="NAME|PATH",
        help="demo (default), demo-scenes, voc2007, voc2008, voc2012, scenes8, or a path",
    )
    run.add_argument(
        "--feature-set",
        action="append",
        default=[],
        metavar="NAME",
        help="such as dSIFT500:n_words=1000,root=true; repeatable (default: the thesis's four)",
    )
    run.add_argument(
        "--seeds", metavar="0,1,2", help="repeat the features and models, on the same split"
    )
    run.add_argument(
        "--chapter",
        action="append",
        default=[],
        metavar="NAME",
        help="such as 06_scenes, all, or the path of your own notebook (default: 01 to 05)",
    )
    run.add_argument("--out", default="report", metavar="DIR", help="default: report")

    lab = command("lab", "open the chapters in JupyterLab", works=False)
    lab.add_argument(
        "folder",
        nargs="?",
        metavar="DIR",
        help="where your copy of the chapters goes (default: vocat-chapters)",
    )
    lab.add_argument("--copy-only", action="store_true", help="start no server")
    audiences = lab.add_mutually_exclusive_group()
    for audience, gets in (("student", "no solutions"), ("teacher", "points, for nbgrader")):
        audiences.add_argument(
            f"--{audience}",
            dest="audience",
            action="store_const",
            const=audience,
            default="reader",
            help=f"only the .ipynb files, with {gets}",
        )
    for name in ("--port", "--ip"):
        lab.add_argument(name, help="for JupyterLab")
    lab.epilog = "Other options go to JupyterLab. Write them as --no-browser or --name=value."

    inspect = command("inspect", "say how a data set is read, without training")
    inspect.add_argument("--json", action="store_true", help="print the account as JSON")

    train = command("train", "train a classifier on labelled photographs")
    train.add_argument("--out", required=True, metavar="MODEL", help="the model file to write")
    train.add_argument(
        "--recipe",
        default="learned",
        metavar="NAME",
        help="learned (default; downloads 88 MB once), fisher, fast, thesis or topics",
    )
    train.add_argument(
        "--all",
        action="store_true",
        help="train on the test split too, and report cross-validated scores",
    )

    predict = command("predict", "print each photograph's labels and probabilities as CSV")
    predict.add_argument("photos", nargs="+", metavar="PHOTO_OR_FOLDER")
    predict.add_argument(
        "--explain", metavar="DIR", help="also write a picture of the evidence for each label"
    )
    predict.add_argument(
        "--boxes", metavar="FILE", help="also write a box for each label, as COCO JSON"
    )

    promise = predict.add_mutually_exclusive_group()
    for measure, meaning in (
        ("precision", "the labels is right"),
        ("recall", "each class is found"),
    ):
        promise.add_argument(
            f"--{measure}",
            type=float,
            metavar="SHARE",
            help=f"choose thresholds so that this share, such as 0.95, of {meaning}",
        )
    predict.add_argument("--details", action="store_true", help="add confidence and status columns")
    predict.add_argument(
        "--sort-into", metavar="DIR", help="copy each photograph into a folder for its label"
    )

    evaluate = command("evaluate", "score a model on a data set's test split")
    evaluate.add_argument("--json", action="store_true", help="print the scores as JSON")
    evaluate.add_argument(
        "--all", action="store_true", help="score every image that the model was not trained on"
    )

    cache = command("cache", "show the size of the cache, or clear it", works=False)
    cache.add_argument("action", nargs="?", choices=["clear"], help="remove the cached results")
    cache.add_argument("--clear", action="store_true", help="the same as clear")
    cache.add_argument(
        "--datasets", action="store_true", help="also remove downloaded and unpacked data sets"
    )
    return top


def main(arguments: list[str] | None = None) -> int:
    options, unknown = parser().parse_known_args(arguments)
    if unknown and options.command != "lab":
        parser().error(f"unrecognized arguments: {' '.join(unknown)}")
    options.passed_on = unknown
    for name in ("jobs", "scheduler"):
        if getattr(options, name, None) is not None:
            os.environ[f"VOCAT_{name.upper()}"] = str(getattr(options, name))
    if options.command != "lab":
        for name in LIBRARY_THREADS:
            os.environ.setdefault(name, "1")
    # jsonschema would spend seconds loading this parser of IRIs, which no notebook's schema uses.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(
                f"Note: {message}", file=sys.stderr
            )
            return int(import_module(f"vocat.commands.{options.command}").main(options))
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        resumes = " Finished stages are cached." if options.command == "run" else ""
        print(f"\nStopped.{resumes}", file=sys.stderr)
        return 130
