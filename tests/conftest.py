import io
import os
import shutil
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import settings

import vocat
from vocat import cli
from vocat.data.readers.voc import with_thesis_classes

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def session_cache(tmp_path_factory):
    """Parallel workers share it, so that each demo set is drawn once."""
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "vocat-cache"
    folder.mkdir(exist_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VOCAT_CACHE", str(folder))
        for name in ("VOCAT_SHARED_CACHE", "VOCAT_SCHEDULER", "VOCAT_JOBS"):
            patch.delenv(name, raising=False)
        yield folder


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VOCAT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def demo(session_cache):
    return vocat.load_dataset("demo")


@pytest.fixture(scope="session")
def scenes(session_cache):
    return vocat.load_dataset("demo-scenes")


@pytest.fixture(scope="session")
def grey(demo):
    return vocat.to_grey(vocat.read_image(demo.train.paths[demo.train.labels.sum(axis=1).argmax()]))


@pytest.fixture(scope="session")
def class_folders(scenes, tmp_path_factory):
    """Three classes of sixteen pictures. Tests that change it take a copy."""
    root = tmp_path_factory.mktemp("photos")
    for name in ("city", "coast", "forest"):
        (root / name).mkdir()
        for path in scenes.train.take(scenes.train.labels[:, scenes.classes.index(name)]).paths[
            :16
        ]:
            shutil.copy(path, root / name)
    return root


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("VOCAT_TEST_DATA"):
        pytest.skip("VOCAT_TEST_DATA is not set")
    return Path(os.environ["VOCAT_TEST_DATA"])


@pytest.fixture(scope="session")
def voc(real_data):
    return with_thesis_classes(vocat.load_dataset(real_data / "VOC2008"))


@pytest.fixture(scope="session")
def require():
    """Skip for want of an optional program, except in CI, which installs them all."""

    def check(present, what):
        if not present:
            (pytest.fail if os.environ.get("VOCAT_TEST_EVERYTHING") else pytest.skip)(
                f"needs {what}"
            )

    return check


def in_this_process(words):
    out, errors = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(errors), mock.patch.dict(os.environ):
        try:
            status = cli.main(words)
        except SystemExit as stop:
            status = stop.code
    return subprocess.CompletedProcess(words, status, out.getvalue(), errors.getvalue())


@pytest.fixture(scope="session")
def command():
    """Runs ``vocat``. A new process costs seconds, so one needs ``run``, ``cwd`` or ``env``."""

    def run(*arguments, succeeds=True, **options):
        words = list(map(str, arguments))
        if options or words[0] == "run":
            line = [sys.executable, "-m", "vocat", *words]
            done = subprocess.run(line, capture_output=True, encoding="utf-8", **options)
        else:
            done = in_this_process(words)
        assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run
