"""Environments for peers that cannot share vocat's, and for a processor without AVX-512."""

import os
import re
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from llvmlite import binding

# For a peer that has no build for vocat's Python.
OLDER_PYTHON = os.environ.get("VOCAT_OLDER_PYTHON", "python3.13")


@contextmanager
def environment(*packages, python=sys.executable):
    """Yields a scratch folder, and a function that runs a script of ours with these packages."""
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([python, "-m", "venv", scratch], check=True)
        own = Path(scratch, "Scripts" if sys.platform == "win32" else "bin", "python")
        subprocess.run([own, "-m", "pip", "install", *packages], check=True, capture_output=True)

        def run(script, *arguments):
            line = [own, Path(__file__).with_name(script), *map(str, arguments)]
            return subprocess.check_output(line, text=True)

        yield Path(scratch), run


def without_avx512():
    """The variables that hold vocat and every peer to AVX2. VLFeat and libsvm never go past it."""
    features = binding.get_host_cpu_features().flatten()
    return {
        "NUMBA_CPU_NAME": "haswell",
        "NUMBA_CPU_FEATURES": re.sub(r"\+(?=avx512|avx10|avxvnni|amx|evex)", "-", features),
        "OPENBLAS_CORETYPE": "Haswell",
        "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
        "OPENCV_CPU_DISABLE": "AVX512-SKX,AVX512-CLX,AVX_VNNI",
        "OPENCV_IPP": "avx2",
        "FAISS_SIMD_LEVEL": "AVX2",
        "TOMOTOPY_ISA": "avx2",
    }
