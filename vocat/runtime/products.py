"""Dot products of 16-bit integers, a tile at a time, in LLVM's portable vector instructions.

A processor multiplies and adds twice as many of these in a cycle as it does floats, and the sums
are exact, so they are the same on every machine.
"""

from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from vocat.runtime.lanes import WIDTH, pointer_to, repeated, shuffle

TILE_ROWS, TILE_COLUMNS = 8, 2 * WIDTH
_SUMS = ir.VectorType(ir.IntType(32), WIDTH)
_HALVES = ir.VectorType(ir.IntType(16), 2 * WIDTH)
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_MATRIX = types.float32[:, ::1]


@intrinsic
def multiply_tile(_: Any, left: Any, tiles: Any, first: Any, tile: Any, products: Any) -> Any:
    """Write ``left[first : first + TILE_ROWS]`` times one tile to its place in ``products``.

    Both hold neighbours along the dot product as ``store_pairs`` packs them. A row of ``tiles`` is
    a flattened (pairs, TILE_COLUMNS) matrix. The caller keeps the sums within 32 bits.
    """
    return types.none(_MATRIX, _MATRIX, types.intp, types.intp, _MATRIX), _emit


def _emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
    def address(array: int, kind: Any, *index: Any) -> Any:
        return pointer_to(context, builder, signature.args[array], values[array], index, kind)

    def column(block: Any, start: Any) -> Any:
        return builder.add(builder.mul(block, number(TILE_COLUMNS)), start)

    left, tiles, products = 0, 1, 4
    first, tile, number = values[2], values[3], values[2].type
    shape = context.make_array(signature.args[left])(context, builder, values[left]).shape
    # As many rows at once as leave all their sums in registers.
    at_once = TILE_ROWS if "+avx512bw" in context.codegen().magic_tuple()[2] else 2
    for group in range(0, TILE_ROWS, at_once):
        rows = [builder.add(first, number(group + row)) for row in range(at_once)]
        places = list(product(rows, map(number, range(0, TILE_COLUMNS, WIDTH))))
        sums = [cgutils.alloca_once_value(builder, _SUMS(None)) for _ in places]
        with cgutils.for_range(builder, builder.extract_value(shape, 1)) as loop:
            for (row, start), total in zip(places, sums):
                pair = builder.load(address(left, _SUMS.element, row, loop.index))
                others = builder.load(
                    address(tiles, _SUMS, tile, column(loop.index, start)), align=4
                )
                dots = _pair_dots(builder, repeated(builder, pair, WIDTH), others)
                builder.store(builder.add(builder.load(total), dots), total)
        for (row, start), total in zip(places, sums):
            floats = builder.sitofp(builder.load(total), _FLOATS)
            builder.store(floats, address(products, _FLOATS, row, column(tile, start)), align=4)


def _pair_dots(builder: Any, first: Any, second: Any) -> Any:
    """Written in the shape that LLVM recognises as one instruction."""
    wide = ir.VectorType(_SUMS.element, _HALVES.count)
    terms = builder.mul(*(builder.sext(builder.bitcast(x, _HALVES), wide) for x in (first, second)))
    even, odd = (list(range(start, wide.count, 2)) for start in (0, 1))
    return builder.add(shuffle(builder, terms, terms, even), shuffle(builder, terms, terms, odd))
