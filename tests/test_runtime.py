import ast
import runpy
import shutil
import subprocess
import sys
import threading

import numba
import numpy as np
import pytest
from scipy import stats
from threadpoolctl import threadpool_info

import vocat
from vocat.runtime import fingerprint, simd
from vocat.runtime.memo import by_content
from vocat.runtime.parallel import parallel_map, parallel_stream, thread_count
from vocat.runtime.seeds import gamma, uniform_pair

LAYERS = [
    "runtime",
    "data",
    "features",
    "evaluation",
    "models",
    "recipes",
    "views",
    "study",
    "lessons",
    "reports",
    "commands",
]


def test_import_and_help_load_nothing_heavy():
    code = "import sys, vocat.cli; vocat.cli.parser(); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"numpy", "numba", "matplotlib", "IPython", "distributed", "torch"}


def test_estimators_import_no_plotting_jupyter_or_extras():
    code = "import sys, vocat; vocat.recipe('learned'); vocat.load_model; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"matplotlib", "IPython", "distributed", "torch", "transformers"}


def test_every_public_name_resolves():
    assert all(getattr(vocat, name).__name__ == name for name in vocat.__all__)


def test_each_folder_imports_only_from_those_above_it():
    for path in fingerprint.PACKAGE.glob("*/**/*.py"):
        layer = LAYERS.index(path.relative_to(fingerprint.PACKAGE).parts[0])
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("vocat."):
                assert LAYERS.index(node.module.split(".")[1]) <= layer, path


def test_fingerprint_follows_imports_into_other_files(tmp_path):
    package = tmp_path / "vocat"
    (package / "runtime").mkdir(parents=True)
    shutil.copy(fingerprint.__file__, package / "runtime")

    def fingerprint_with(**sources):
        for name, source in sources.items():
            (package / f"{name}.py").write_text(source, encoding="utf-8")
        module = runpy.run_path(package / "runtime/fingerprint.py")
        return module["code_fingerprint"]("vocat.caller")

    first = fingerprint_with(
        caller="from vocat import (\n middle,\n)",
        middle="lazy from vocat.callee import f",
        callee="1",
    )
    assert fingerprint_with(unrelated="2") == first
    assert fingerprint_with(callee="2") != first


def test_jsonschema_would_still_load_its_slow_parser_of_iris():
    """When this fails, delete the entry that ``cli.main`` puts into ``sys.modules``."""
    code = "import sys, nbformat; print('rfc3987_syntax' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True\n"


def test_importing_changes_no_setting_of_other_libraries():
    code = (
        "import cv2; n = cv2.getNumThreads(); from vocat import *; print(cv2.getNumThreads() - n)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "0\n"


def test_vectors_agree_with_numpy(rng):
    @numba.njit
    def compute(values, out, counts):
        a, b = simd.load(values, (0, 3)), simd.load(values, (1, 0))
        simd.store(out, (0, 0), simd.running_total(a * b - 2))
        simd.store(out, (1, 0), simd.minimum(1 / a, simd.maximum(b, 0)))
        simd.store(out, (2, 0), simd.add_counts(counts, 0, simd.fill(2)))
        bits = simd.bits_below(b, 0)
        return (
            simd.total(a),
            simd.largest(a),
            simd.last(a),
            simd.count_bits(bits),
            simd.lowest_bit(bits),
        )

    values, out = rng.normal(size=(2, 19)).astype("f4"), np.empty((3, 16), "f4")
    a, b, counts = values[0, 3:], values[1, :16], np.arange(16, dtype="i4")
    assert compute(values, out, counts) == pytest.approx(
        (a.sum(), a.max(), a[-1], (b < 0).sum(), (b < 0).argmax()), abs=1e-5
    )
    np.testing.assert_allclose(
        out, [np.cumsum(a * b - 2), np.minimum(1 / a, b.clip(0)), np.arange(2, 18)], atol=1e-4
    )
    assert counts.tolist() == list(range(2, 18))


@numba.njit
def draws(shape, count):
    stream = np.ones(1, np.uint64)
    result = np.empty((count, 3))
    for row in result:
        row[0] = gamma(stream, shape)
        row[1], row[2] = uniform_pair(stream)
    return result


@pytest.mark.parametrize("shape", [0.05, 0.7, 1.0, 3.5, 4000.0])
def test_random_numbers_have_the_right_distributions(shape):
    gammas, first, second = draws(shape, 50_000).T
    assert stats.kstest(gammas, stats.gamma(shape).cdf).pvalue > 1e-3
    assert min(stats.kstest(column, "uniform").pvalue for column in (first, second)) > 1e-3
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.02


def test_map_keeps_order_nests_and_restores_blas():
    before = [library["num_threads"] for library in threadpool_info()]
    assert parallel_map(lambda i: parallel_map(lambda j: i * j, range(3)), range(30)) == [
        [0, i, 2 * i] for i in range(30)
    ]
    assert set(
        parallel_map(lambda _: max(p["num_threads"] for p in threadpool_info()), range(4))
    ) == {1}
    assert [library["num_threads"] for library in threadpool_info()] == before


def test_stream_works_only_a_little_ahead():
    started = []
    stream = parallel_stream(started.append, range(10_000))
    next(stream)
    stream.close()
    assert len(started) <= 4 * thread_count()


def test_jobs_variable_caps_threads_even_inside_a_map(monkeypatch):
    monkeypatch.setenv("VOCAT_JOBS", "1")
    inner = parallel_map(
        lambda _: parallel_map(lambda _: threading.get_ident(), range(9), 8), range(2), 8
    )
    assert set(np.ravel(inner)) == {threading.get_ident()}
    monkeypatch.setenv("VOCAT_JOBS", "many")
    with pytest.raises(vocat.InputError, match="VOCAT_JOBS"):
        thread_count()


def test_work_on_arrays_is_kept_until_any_value_or_shape_changes():
    seen = []

    @by_content(4)
    def total(first, second):
        seen.append(first.shape)
        return first.sum() + second[0, 1]

    first, second = np.zeros(1000), np.arange(4).reshape(2, 2)
    assert total(first, second) == total(first.copy(), second) == 1 and len(seen) == 1
    first[-1] = 5
    assert total(first, second) == 6 and total(first, second.T) == 7
    assert total(first.reshape(10, 100), second) == 6 and seen[-1] == (10, 100)
