"""Attention in 16-bit integers.

Queries are taken a tile at a time, with one in each lane and a row for each key. The softmax then
runs down the rows, never across a vector, and its weights come out as the next product's tile.
"""

from typing import Any

import numpy as np

from vocat.features.descriptors.integer_products import as_tiles, round_rows
from vocat.runtime.kernels import inline, kernel
from vocat.runtime.simd import (
    WIDTH,
    Values,
    aligned_empty,
    aligned_zeros,
    fill,
    load,
    maximum,
    store,
    transpose,
)
from vocat.runtime.simd_int16 import NORM, TILE_COLUMNS, TILE_ROWS, multiply_tile, pack


@kernel
def attend(tokens: Values, n_heads: int) -> Values:
    """``softmax(queries @ keys.T) @ values`` for each head. A row holds the three side by side."""
    n_tokens, width = len(tokens), tokens.shape[1] // 3
    size, n_padded = width // n_heads, -(-n_tokens // TILE_COLUMNS) * TILE_COLUMNS
    result, turned = aligned_empty(n_padded, width), aligned_zeros(size, n_padded)
    scores, weights = (
        aligned_zeros(n_padded, TILE_COLUMNS),
        aligned_empty(n_padded // 2, TILE_COLUMNS),
    )
    gathered, scales = aligned_empty(size, TILE_COLUMNS), np.empty(TILE_COLUMNS, np.float32)
    own_values = aligned_zeros(n_padded, size)
    for left in range(0, width, size):
        queries, query_units = as_tiles(
            round_rows(tokens, left, size, n_padded), np.intp(TILE_COLUMNS)
        )
        keys, key_units = round_rows(tokens, width + left, size, n_padded)
        _turn(tokens, 2 * width + left, own_values, turned)
        values, value_units = round_rows(turned, np.intp(0), n_padded, size)
        for top in range(0, n_tokens, TILE_COLUMNS):
            tile = queries[top // TILE_COLUMNS * size // 2 :]
            for first in range(0, n_tokens, TILE_ROWS):
                multiply_tile(keys, tile, first, scores)
            _softmax(scores, key_units[:n_tokens], query_units[top:], weights, scales)
            for first in range(0, size, TILE_ROWS):
                multiply_tile(values, weights, first, gathered)
            for lane in range(0, TILE_COLUMNS, WIDTH):
                for row in range(size):
                    mean = load(gathered, (row, lane)) * load(scales, lane) * value_units[row]
                    store(gathered, (row, lane), mean)
                for first in range(0, size, WIDTH):
                    transpose(gathered, first, lane, result[top:], left + first)
    return result[:n_tokens]


@inline
def _turn(tokens: Values, left: int, padded: Values, turned: Values) -> None:
    """Transpose the columns from ``left`` on, by way of ``padded``, which ends in zeros."""
    for token in range(len(tokens)):
        for start in range(0, len(turned), WIDTH):
            store(padded, (token, start), load(tokens, (token, left + start)))
    for token in range(0, len(padded), WIDTH):
        for start in range(0, len(turned), WIDTH):
            transpose(padded, token, start, turned, token)


@inline
def _softmax(
    scores: Values, key_units: Values, query_units: Values, weights: Values, scales: Values
) -> None:
    """Down each column of ``scores``. The answer is the rounded ``weights`` times ``scales``."""
    peaks = other_peaks = fill(-1e30)
    for key in range(len(key_units)):
        peaks = maximum(peaks, load(scores, (key, 0)) * key_units[key])
        other_peaks = maximum(other_peaks, load(scores, (key, WIDTH)) * key_units[key])
    for lane, peak in (0, peaks), (WIDTH, other_peaks):
        # exp(x) is exp(x / 16) ** 16, and a short series gives that for the scores near the peak.
        unit = load(query_units, lane) * (1 / 16)
        middle = peak * unit - 2 / 16
        sums = squares = fill(0)
        for key in range(len(key_units)):
            x = maximum(load(scores, (key, lane)) * key_units[key] * unit - middle, -1)
            series = fill(1 / 24)
            for term in (1 / 6, 1 / 2, 1.0, 1.0):
                series = series * x + term
            power = sixteenth_power(series)
            sums += power
            squares += power * power
            store(scores, (key, lane), power)
        store(scales, lane, squares)
        for column in range(lane, lane + WIDTH):
            scales[column] = NORM / np.sqrt(scales[column])
        scale = load(scales, lane)
        for start in range(0, len(weights), WIDTH):  # Paired as ``round_rows`` pairs the values.
            for pair in range(start, start + WIDTH):
                first = load(scores, (start + pair, lane))
                second = load(scores, (start + pair + WIDTH, lane))
                store(weights, (pair, lane), pack(first * scale, second * scale))
        store(scales, lane, 1 / (scale * sums))


@inline
def sixteenth_power(lanes: Any) -> Any:
    for _ in range(4):
        lanes = lanes * lanes
    return lanes
