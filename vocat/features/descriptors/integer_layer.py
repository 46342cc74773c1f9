"""A transformer's layer whose matrix products are in 16-bit integers.

With AVX2, one instruction multiplies twice as many of these as it does floats. Without them the
network takes twice as long on a Xeon with VNNI, and 30% longer on a Zen 3. Each row of a factor is
scaled to the length ``NORM`` before it is rounded, so no sum can overflow, and four digits survive.
"""

import math
from typing import Any

import numpy as np

from vocat.runtime.kernels import inline, kernel
from vocat.runtime.simd import (
    WIDTH,
    Values,
    aligned_zeros,
    distance,
    fill,
    largest,
    load,
    maximum,
    minimum,
    store,
    total,
    transpose,
)
from vocat.runtime.simd_int16 import NORM, TILE_COLUMNS, TILE_ROWS, multiply_tile, pack

Factor = tuple[Values, Values]  # Tiles of rounded columns, and the unit of each column.
_BLOCK = 64  # Rows that are rounded together, and stay in the cache while the tiles pass.


class IntegerLayer:
    """Takes the arrays of ``Layer.folded``."""

    def __init__(self, arrays: dict[str, Values], n_heads: int, epsilon: float) -> None:
        self.arrays, self.n_heads, self.epsilon = arrays, n_heads, epsilon
        self.factors = {
            name: _as_factor(np.ascontiguousarray(arrays[f"{name}_weight"].T))
            for name in ("query", "key", "value", "dense", "fc1", "fc2")
        }

    def __call__(self, tokens: Values) -> Values:
        normal = self._normalise("norm1", tokens)
        queries, keys, values = (self._linear(name, normal) for name in ("query", "key", "value"))
        tokens = tokens + self._linear("dense", _attend(queries, keys, values, self.n_heads))
        hidden = self._linear("fc1", self._normalise("norm2", tokens))
        _gelu(hidden)
        return tokens + self._linear("fc2", hidden)

    def _linear(self, name: str, rows: Values) -> Values:
        return _multiply(rows, self.factors[name], self.arrays[f"{name}_bias"])

    def _normalise(self, name: str, rows: Values) -> Values:
        weight, bias = self.arrays[f"{name}_weight"], self.arrays[f"{name}_bias"]
        return _layer_norm(rows, weight, bias, self.epsilon)


@inline
def _round_row(rows: Values, row: int, pairs: Values, into: int) -> np.float32:
    """Returns the value of one unit. The row's length is a multiple of ``2 * WIDTH``."""
    squares = fill(0)
    for start in range(0, rows.shape[1], WIDTH):
        squares += load(rows, (row, start)) * load(rows, (row, start))
    unit = np.float32(math.sqrt(total(squares)) + 1e-20) / NORM
    scale = np.float32(1) / unit
    for start in range(0, pairs.shape[1], WIDTH):
        first, second = load(rows, (row, 2 * start)), load(rows, (row, 2 * start + WIDTH))
        store(pairs, (into, start), pack(first * scale, second * scale))
    return unit


@kernel
def _as_factor(columns: Values) -> Factor:
    """``columns.T``, as the right side of ``_multiply``. There are whole tiles of them."""
    n_columns, n_pairs = len(columns), columns.shape[1] // 2
    tiles = aligned_zeros(n_columns // TILE_COLUMNS * n_pairs, TILE_COLUMNS)
    pairs, units = aligned_zeros(WIDTH, n_pairs), np.empty(n_columns, np.float32)
    for first in range(0, n_columns, WIDTH):
        for row in range(WIDTH):
            units[first + row] = _round_row(columns, first + row, pairs, row)
        tile = tiles[first // TILE_COLUMNS * n_pairs :]
        for start in range(0, n_pairs, WIDTH):
            transpose(pairs, 0, start, tile, first % TILE_COLUMNS)
    return tiles, units


@kernel
def _multiply(rows: Values, factor: Factor, bias: Values) -> Values:
    """``rows @ factor + bias``."""
    (tiles, column_units), n_pairs = factor, rows.shape[1] // 2
    result = np.empty((len(rows), len(bias)), np.float32)
    pairs, sums = aligned_zeros(_BLOCK, n_pairs), aligned_zeros(_BLOCK, TILE_COLUMNS)
    units = np.empty(_BLOCK, np.float32)
    for top in range(0, len(rows), _BLOCK):
        height = min(_BLOCK, len(rows) - top)
        for row in range(height):
            units[row] = _round_row(rows, top + row, pairs, row)
        for number in range(len(bias) // TILE_COLUMNS):
            tile = tiles[number * n_pairs : (number + 1) * n_pairs]
            for first in range(0, height, TILE_ROWS):
                multiply_tile(pairs, tile, first, sums)
            for lane in range(0, TILE_COLUMNS, WIDTH):
                column = number * TILE_COLUMNS + lane
                scale, offset = load(column_units, column), load(bias, column)
                for row in range(height):
                    product = load(sums, (row, lane)) * scale * units[row]
                    store(result, (top + row, column), product + offset)
    return result


@kernel
def _attend(queries: Values, keys: Values, values: Values, n_heads: int) -> Values:
    """``softmax(queries @ keys.T) @ values`` for each head's share of the columns."""
    n_tokens, size = len(queries), queries.shape[1] // n_heads
    n_padded = -(-n_tokens // TILE_COLUMNS) * TILE_COLUMNS
    own_queries, own_keys = aligned_zeros(n_tokens, size), aligned_zeros(n_padded, size)
    own_values, result = aligned_zeros(size, n_padded), np.empty_like(queries)
    by_token = aligned_zeros(n_padded, size)
    mask, no_bias = np.zeros(n_padded, np.float32), np.zeros(size, np.float32)
    mask[n_tokens:] = -1e30
    for left in range(0, queries.shape[1], size):
        for token in range(n_tokens):
            for start in range(0, size, WIDTH):
                store(own_queries, (token, start), load(queries, (token, left + start)))
                store(own_keys, (token, start), load(keys, (token, left + start)))
                store(by_token, (token, start), load(values, (token, left + start)))
        for token in range(0, n_padded, WIDTH):
            for start in range(0, size, WIDTH):
                transpose(by_token, token, start, own_values, token)
        by_keys, by_values = _as_factor(own_keys), _as_factor(own_values)
        for top in range(0, n_tokens, _BLOCK):
            attention = _multiply(own_queries[top : top + _BLOCK], by_keys, mask)
            scales = _exponentiate(attention)
            gathered = _multiply(attention, by_values, no_bias)
            for row in range(len(gathered)):
                for start in range(0, size, WIDTH):
                    mean = load(gathered, (row, start)) * scales[row]
                    store(result, (top + row, left + start), mean)
    return result


@inline
def _sixteenth_power(lanes: Any) -> Any:
    for _ in range(4):
        lanes = lanes * lanes
    return lanes


@kernel
def _exponentiate(rows: Values) -> Values:
    """In place. Returns the scale for each row that would make it a softmax.

    ``exp(x)`` is ``exp(x / 16) ** 16``, and near 0 a short series gives that.
    """
    scales = np.empty(len(rows), np.float32)
    for row in range(len(rows)):
        peaks, sums = fill(-1e30), fill(0)
        for start in range(0, rows.shape[1], WIDTH):
            peaks = maximum(peaks, load(rows, (row, start)))
        middle = largest(peaks) - np.float32(8)
        for start in range(0, rows.shape[1], WIDTH):
            x = maximum(load(rows, (row, start)) - middle, -10) * (1 / 16)
            series = fill(1 / 720)
            for term in (1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
                series = series * x + term
            store(rows, (row, start), _sixteenth_power(series))
            sums += load(rows, (row, start))
        scales[row] = np.float32(1) / total(sums)
    return scales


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
            store(rows, (row, start), maximum(value, 0) - 0.5 * size / _sixteenth_power(series))


@kernel
def _layer_norm(rows: Values, weight: Values, bias: Values, epsilon: float) -> Values:
    result, length = np.empty_like(rows), rows.shape[1]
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
