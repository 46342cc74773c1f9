"""Dot products of 16-bit integers, a tile at a time.

A processor multiplies and adds twice as many of these in a cycle as it does floats, and the sums
are exact, so they are the same on every machine.
"""

import math
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from vocat.runtime.kernels import inline
from vocat.runtime.simd import WIDTH, has_feature, pointer_to, repeated, shuffle

_ROOMY = has_feature("avx512bw")  # 32 registers, each of a whole vector.
TILE_ROWS, TILE_COLUMNS = 8, 2 * WIDTH
# Fewer instructions: a sixth quicker on a busy machine, and the same on a quiet one.
WIDE_ROWS, WIDE_COLUMNS, _WIDE_UNROLLED = (6, 4 * WIDTH, 4) if _ROOMY else (8, 2 * WIDTH, 1)
_SUMS = ir.VectorType(ir.IntType(32), WIDTH)
_HALVES = ir.VectorType(ir.IntType(16), 2 * WIDTH)
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_MATRIX = types.float32[:, ::1]
NORM = np.float32(32000)  # The most for a rounded vector, so that a dot product fits 32 bits.
# At import, because the assembly in ``_add_dots`` may also arrive inside a kernel from the disk.
binding.initialize_native_asmparser()


@inline
def rounding_slack(length: int) -> np.float32:
    """The most that rounding each value by a half moves a dot product, by Cauchy-Schwarz."""
    return np.float32(1.01 * math.sqrt(length)) * NORM


@intrinsic
def pack(_: Any, first: Any, second: Any) -> Any:
    """Round both to 16-bit integers, and put one of each in the bits of each float."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # At this size a float has no fraction, and its low bits are the number that was added.
        large = (builder.fadd(x, _FLOATS([1.5 * 2**23] * WIDTH)) for x in values)
        low, high = (builder.bitcast(x, _SUMS) for x in large)
        low = builder.and_(low, _SUMS([0xFFFF] * WIDTH))
        return builder.bitcast(builder.or_(low, builder.shl(high, _SUMS([16] * WIDTH))), _FLOATS)

    return first(first, second), emit


@intrinsic
def multiply_tile(_: Any, left: Any, tile: Any, first: Any, products: Any) -> Any:
    """Write ``left[first : first + TILE_ROWS] @ tile`` to the same rows of ``products``.

    Both hold pairs from ``pack``, and ``tile`` is TILE_COLUMNS wide. The caller keeps the sums
    within 32 bits.
    """
    emit = partial(_multiply, n_rows=TILE_ROWS, n_columns=TILE_COLUMNS, unrolled=1)
    return types.none(_MATRIX, _MATRIX, types.intp, _MATRIX), emit


@intrinsic
def multiply_wide_tile(_: Any, left: Any, tile: Any, first: Any, products: Any, wanted: Any) -> Any:
    """Likewise, for WIDE_ROWS rows of whole vectors and a tile of WIDE_COLUMNS.

    Meanwhile it brings into the cache eight values of ``wanted`` for each row of the tile.
    """
    emit = partial(_multiply, n_rows=WIDE_ROWS, n_columns=WIDE_COLUMNS, unrolled=_WIDE_UNROLLED)
    return types.none(_MATRIX, _MATRIX, types.intp, _MATRIX, _MATRIX), emit


def _multiply(
    context: Any, builder: Any, _: Any, values: Any, n_rows: int, n_columns: int, unrolled: int
) -> None:
    def address(array: Any, kind: Any, *index: Any) -> Any:
        return pointer_to(context, builder, _MATRIX, array, index, kind)

    def add_pair(index: Any, places: list[Any], sums: list[Any]) -> None:
        for (row, start), total in zip(places, sums):
            pairs = repeated(builder, builder.load(address(left, _SUMS.element, row, index)), WIDTH)
            others = builder.load(address(tile, _SUMS, index, start), align=4)
            builder.store(_add_dots(builder, builder.load(total), pairs, others), total)

    left, tile, first, products, *wanted = values
    whole = first.type
    n_pairs = builder.extract_value(context.make_array(_MATRIX)(context, builder, left).shape, 1)
    at_once = n_rows if _ROOMY else 2  # As many rows as leave all their sums in registers.
    for group in range(0, n_rows, at_once):
        rows = [builder.add(first, whole(group + row)) for row in range(at_once)]
        places = list(product(rows, map(whole, range(0, n_columns, WIDTH))))
        sums = [cgutils.alloca_once_value(builder, _SUMS(None)) for _ in places]
        with cgutils.for_range(builder, builder.udiv(n_pairs, whole(unrolled))) as loop:
            start = builder.mul(loop.index, whole(unrolled))
            for step in range(unrolled):
                index = builder.add(start, whole(step))
                if wanted and group == step % 2 == 0:
                    data = context.make_array(_MATRIX)(context, builder, wanted[0]).data
                    _prefetch(builder, builder.gep(data, [builder.mul(index, whole(8))]))
                add_pair(index, places, sums)
        for (row, start), total in zip(places, sums):
            floats = builder.sitofp(builder.load(total), _FLOATS)
            builder.store(floats, address(products, _FLOATS, row, start), align=4)


def _prefetch(builder: Any, place: Any) -> None:
    """A hint, which is harmless at any address."""
    word = ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [place.type, word, word, word])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [place, word(0), word(2), word(1)])  # To read, in the second cache.


def _add_dots(builder: Any, sums: Any, first: Any, second: Any) -> Any:
    if not has_feature("avx512vnni"):
        return builder.add(sums, _pair_dots(builder, first, second))
    # Named outright, because LLVM would split it in two on Intel's processors, at half the speed.
    kind = ir.FunctionType(_SUMS, [_SUMS] * 3)
    operands = sums, first, second
    return builder.asm(kind, "vpdpwssd $3, $2, $0", "=v,0,v,v", operands, side_effect=False)


def _pair_dots(builder: Any, first: Any, second: Any) -> Any:
    """Written in the shape that LLVM recognises as one instruction."""
    wide = ir.VectorType(_SUMS.element, _HALVES.count)
    terms = builder.mul(*(builder.sext(builder.bitcast(x, _HALVES), wide) for x in (first, second)))
    even, odd = (list(range(start, wide.count, 2)) for start in (0, 1))
    return builder.add(shuffle(builder, terms, terms, even), shuffle(builder, terms, terms, odd))
