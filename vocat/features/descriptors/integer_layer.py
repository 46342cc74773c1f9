"""A transformer's layer whose matrix products are in 16-bit integers.

With AVX2, one instruction multiplies twice as many of these as it does floats. Without them the
network takes twice as long on a Xeon with VNNI, and 30% longer on a Zen 3.
"""

import math

import numpy as np

from vocat.features.descriptors.integer_attention import attend, sixteenth_power
from vocat.features.descriptors.integer_products import as_factor, multiply
from vocat.runtime.kernels import kernel
from vocat.runtime.simd import (
    WIDTH,
    Values,
    aligned_empty,
    distance,
    fill,
    load,
    maximum,
    minimum,
    store,
    total,
)


class IntegerLayer:
    """Takes the arrays of ``Layer.folded``."""

    def __init__(self, arrays: dict[str, Values], n_heads: int, epsilon: float) -> None:
        self.arrays, self.n_heads, self.epsilon = dict(arrays), n_heads, epsilon
        for part in ("weight", "bias"):
            three = [self.arrays.pop(f"{name}_{part}") for name in ("query", "key", "value")]
            self.arrays[f"heads_{part}"] = np.hstack(three)
        self.factors = {
            name: as_factor(self.arrays.pop(f"{name}_weight"))
            for name in ("heads", "dense", "fc1", "fc2")
        }

    def __call__(self, tokens: Values) -> Values:
        heads = self._linear("heads", self._normalise("norm1", tokens))
        attended = self._linear("dense", attend(heads, self.n_heads))
        attended += tokens  # In place, while it is in the cache.
        hidden = self._linear("fc1", self._normalise("norm2", attended))
        _gelu(hidden)
        attended += self._linear("fc2", hidden)
        return attended

    def _linear(self, name: str, rows: Values) -> Values:
        return multiply(rows, self.factors[name], self.arrays[f"{name}_bias"])

    def _normalise(self, name: str, rows: Values) -> Values:
        weight, bias = self.arrays[f"{name}_weight"], self.arrays[f"{name}_bias"]
        return _layer_norm(rows, weight, bias, self.epsilon)


@kernel
def _gelu(rows: Values) -> None:
    """In place, with the error function of Abramowitz and Stegun's 7.1.28, good to 3e-7."""
    for row in range(len(rows)):
        for start in range(0, rows.shape[1], WIDTH):
            value = load(rows, (row, start))
            size = minimum(distance(value, 0), 8)
            x, series = size * math.sqrt(0.5), fill(0.0000430638)
            for term in (0.0002765672, 0.0001520143, 0.0092705272, 0.0422820123, 0.0705230784, 1.0):
                series = series * x + term
            store(rows, (row, start), maximum(value, 0) - 0.5 * size / sixteenth_power(series))


@kernel
def _layer_norm(rows: Values, weight: Values, bias: Values, epsilon: float) -> Values:
    result, length = aligned_empty(*rows.shape), rows.shape[1]
    for row in range(len(rows)):
        sums, squares = fill(0), fill(0)
        for start in range(0, length, WIDTH):
            sums += load(rows, (row, start))
        mean = total(sums) / length
        for start in range(0, length, WIDTH):
            centred = load(rows, (row, start)) - mean
            squares += centred * centred
        scale = 1 / math.sqrt(total(squares) / length + epsilon)
        for start in range(0, length, WIDTH):
            standard = (load(rows, (row, start)) - mean) * scale
            store(result, (row, start), standard * load(weight, start) + load(bias, start))
    return result
