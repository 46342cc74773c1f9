import os
import subprocess
import sys
from pathlib import Path


def test_estimators_survive_any_sequence_of_calls_with_bounds_checked(tmp_path):
    """numba reads these settings once, so they need a process of their own."""
    checked = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path / "code")}
    # The arrays are tiny, so optimising the kernels would take far longer than running them.
    environment = os.environ | checked | {"NUMBA_OPT": "0", "PYTEST_ADDOPTS": ""}
    line = [sys.executable, "-m", "pytest", Path(__file__).with_name("sequences.py")]
    line += ["--basetemp", tmp_path / "files", "-p", "no:cacheprovider"]
    done = subprocess.run(line, env=environment, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
