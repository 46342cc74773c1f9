"""Seeds, and random numbers inside kernels.

Each unit of work owns a stream (a one-element array of state), so a result never depends on which
thread ran it. The generator is SplitMix64 (Steele, Lea and Flood, 2014).
"""

import math
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vocat.runtime.errors import check_whole
from vocat.runtime.kernels import inline

Stream = NDArray[np.uint64]
_STEP = np.uint64(0x9E3779B97F4A7C15)


def as_seed(random_state: Any) -> int:
    """One integer from any of scikit-learn's forms of ``random_state``."""
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    check_whole("random_state", random_state, 0, 2**32 - 1)
    assert isinstance(random_state, Integral)
    return int(random_state)


def new_streams(rng: np.random.Generator, count: int) -> NDArray[np.uint64]:
    """Independent streams, a cache line apart so that threads do not fight over them."""
    return rng.integers(2**64, size=(count, 8), dtype=np.uint64)


@inline
def scramble(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
def _fraction(bits: np.uint64) -> np.float32:
    """Of 24 bits, and never 0."""
    return np.float32(np.int32(np.int32(bits) | np.int32(1))) * np.float32(2.0**-24)


@inline
def uniform_pair(stream: Stream) -> tuple[np.float32, np.float32]:
    """Two independent draws from the open interval (0, 1)."""
    stream[0] += _STEP
    bits = scramble(stream[0])
    return _fraction(bits >> np.uint64(40)), _fraction(bits & np.uint64(0xFFFFFF))


@inline
def uniform(stream: Stream) -> np.float32:
    return uniform_pair(stream)[0]


@inline
def uniform_at(state: np.uint64, place: np.uint64) -> np.float32:
    """What ``uniform`` would give after ``place`` other draws. The stream does not move."""
    return _fraction(scramble(state + _STEP + place * _STEP) >> np.uint64(40))


@inline
def skip(stream: Stream, n_draws: int) -> None:
    stream[0] += np.uint64(n_draws) * _STEP


@inline
def gamma(stream: Stream, shape: float) -> float:
    """A Gamma(shape, 1) draw (Marsaglia and Tsang, 2000), with normals by the polar method."""
    boost = 1.0
    if shape < 1:
        boost = math.exp(math.log(uniform(stream)) / shape)
        shape += 1
    centre = shape - 1 / 3
    spread = 1 / math.sqrt(9 * centre)
    while True:
        first, second = uniform_pair(stream)
        x, y = 2.0 * first - 1, 2.0 * second - 1
        radius = x * x + y * y
        if radius >= 1:
            continue
        normal = x * math.sqrt(-2 * math.log(np.float32(radius)) / radius)
        cube = (1 + spread * normal) ** 3
        if cube <= 0:
            continue
        accept = uniform(stream)
        if accept < 1 - 0.0331 * normal**4 or math.log(accept) < normal**2 / 2 + centre * (
            1 - cube + math.log(cube)
        ):
            return boost * centre * cube
