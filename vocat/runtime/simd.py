"""Short float32 vectors that live in registers, for kernels whose inner loops are brief.

LLVM vectorises long loops by itself, but a loop over 8 orientations or 35 topics spends its time
starting and stopping. These operations lower to LLVM's portable vector instructions, so they run
on any processor. Arithmetic takes two vectors, or a vector and a number. An index is an integer
or a tuple, and the lanes run along the array's last axis, which must be contiguous.
"""

import operator
from collections.abc import Callable
from itertools import batched
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_jitable, register_model
from numpy.typing import NDArray

from vocat.runtime.kernels import inline

Values = NDArray[np.float32]
WIDTH = 16
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_FLAGS = ("nnan", "nsz", "contract")


def has_feature(name: str) -> bool:
    """Whether numba compiles for a processor with this feature."""
    features = config.CPU_FEATURES
    if features is None:
        features = binding.get_host_cpu_features().flatten() if config.ENABLE_AVX else ""
    return f"+{name}" in features.split(",")


def padded(length: int) -> int:
    """The length rounded up to whole vectors."""
    return -(-length // WIDTH) * WIDTH


@register_jitable  # As a kernel, it would be compiled again for each constant that it is given.
def aligned_empty(n_rows: int, n_columns: int) -> NDArray[np.float32]:
    """A vector that straddles two cache lines costs two loads. This array starts on a line."""
    room = np.empty(n_rows * n_columns + WIDTH, np.float32)
    skip = -np.int64(room.ctypes.data // 4) % WIDTH
    return room[skip : skip + n_rows * n_columns].reshape(n_rows, n_columns)


@register_jitable
def aligned_zeros(n_rows: int, n_columns: int) -> NDArray[np.float32]:
    array = aligned_empty(n_rows, n_columns)
    array.fill(0)
    return array


class Lanes(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Lanes{width}")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(_FLOAT, lanes.width))


def shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT, len(order))(order))


def repeated(builder: Any, number: Any, width: int) -> Any:
    first = builder.insert_element(ir.VectorType(number.type, width)(None), number, _INT(0))
    return shuffle(builder, first, first, [0] * width)


def _turn_quarters(builder: Any, lines: list[Any]) -> list[Any]:
    """Transpose each 4 by 4 square in four vectors. Shuffles within a quarter are the cheapest."""
    first = [lane - lane % 4 + lane % 4 // 2 + lane % 2 * WIDTH for lane in range(WIDTH)]
    second = [lane + 2 for lane in first]
    for _ in range(2):
        lines = [
            shuffle(builder, upper, lower, order)
            for upper, lower in zip(lines, lines[2:])
            for order in (first, second)
        ]
    return lines


def _vector(context: Any, builder: Any, value: Any, kind: Any, width: int) -> Any:
    if isinstance(kind, Lanes):
        return value
    return repeated(builder, context.cast(builder, value, kind, types.float32), width)


def pointer_to(context: Any, builder: Any, kind: Any, array: Any, index: Any, target: Any) -> Any:
    """The address of an array's item, as that of a ``target``. It obeys NUMBA_BOUNDSCHECK."""
    view, checked = context.make_array(kind)(context, builder, array), context.enable_boundscheck
    if checked:
        last_lane = builder.add(index[-1], index[-1].type(getattr(target, "count", 1) - 1))
        length = builder.extract_value(view.shape, kind.ndim - 1)
        cgutils.do_boundscheck(context, builder, last_lane, length)
    item = cgutils.get_item_pointer(context, builder, kind, view, index, boundscheck=checked)
    return builder.bitcast(item, target.as_pointer())


def _pointer(
    context: Any, builder: Any, kinds: Any, values: Any, width: int, of: Any = _FLOAT
) -> Any:
    index = [(values[1], kinds[1])]
    if isinstance(kinds[1], types.BaseTuple):
        index = list(zip(cgutils.unpack_tuple(builder, values[1]), kinds[1]))
    offsets = [context.cast(builder, value, kind, types.intp) for value, kind in index]
    return pointer_to(context, builder, kinds[0], values[0], offsets, ir.VectorType(of, width))


def _holds_lanes(array: Any) -> bool:
    return array.dtype == types.float32 and array.layout == "C"


def _loader(width: int) -> Any:
    @intrinsic
    def load(_: Any, array: Any, index: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.load(_pointer(context, builder, signature.args, values, width), align=4)

        return (Lanes(width)(array, index), emit) if _holds_lanes(array) else None

    return load


def _filler(width: int) -> Any:
    @intrinsic
    def fill(_: Any, number: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return _vector(context, builder, values[0], number, width)

        return Lanes(width)(number), emit

    return fill


load, load8 = _loader(WIDTH), _loader(8)
fill, fill8 = _filler(WIDTH), _filler(8)


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target = _pointer(context, builder, signature.args, values, lanes.width)
        builder.store(values[2], target, align=4)

    return (types.none(array, index, lanes), emit) if _holds_lanes(array) else None


@intrinsic
def store_columns(_: Any, array: Any, index: Any, stride: Any, rows: Any) -> Any:
    """Of four vectors, store the first lanes together, then the second ones ``stride`` on, etc."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start = builder.bitcast(
            _pointer(context, builder, signature.args, values, 4), _FLOAT.as_pointer()
        )
        lines = _turn_quarters(builder, cgutils.unpack_tuple(builder, values[3]))
        for lane in range(WIDTH):
            line, first = lines[lane % 4], lane - lane % 4
            column = shuffle(builder, line, line, list(range(first, first + 4)))
            place = builder.gep(start, [builder.mul(values[2], values[2].type(lane))])
            builder.store(column, builder.bitcast(place, column.type.as_pointer()), align=4)

    return (types.none(array, index, types.intp, rows), emit) if _holds_lanes(array) else None


@intrinsic
def transpose(_: Any, source: Any, rows: Any, column: Any, target: Any, place: Any) -> Any:
    """Copy the square at ``source[rows, column:]``, turned, to ``target[column:, place:]``.

    ``rows`` is an array of ``WIDTH`` row numbers, or else the first of so many in a line.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def plus(index: Any, step: int) -> Any:
            return builder.add(index, index.type(step))

        def row(number: int) -> Any:
            if isinstance(rows, types.Integer):
                return plus(values[1], number)
            at = pointer_to(context, builder, rows, values[1], [values[2].type(number)], _INT)
            return builder.zext(builder.load(at), values[2].type)

        def quarter(number: int, left: int) -> Any:
            index = row(number), plus(values[2], left)
            at = pointer_to(context, builder, source, values[0], index, ir.VectorType(_FLOAT, 4))
            return builder.load(at, align=4)

        for left in range(0, WIDTH, 4):
            lines = [
                _joined(builder, [quarter(top + i, left) for top in range(0, WIDTH, 4)])
                for i in range(4)
            ]
            for i, line in enumerate(_turn_quarters(builder, lines)):
                index = plus(values[2], left + i), values[4]
                builder.store(
                    line, pointer_to(context, builder, target, values[3], index, line.type), align=4
                )

    return types.none(
        source,
        rows if isinstance(rows, types.Array) else types.intp,
        types.intp,
        target,
        types.intp,
    ), emit


def _joined(builder: Any, parts: list[Any]) -> Any:
    while len(parts) > 1:
        order = list(range(2 * parts[0].type.count))
        parts = [shuffle(builder, *pair, order) for pair in batched(parts, 2, strict=True)]
    return parts[0]


@inline
def copy_row(
    source: Values, row: int, start: int, length: int, target: Values, into: int, place: int
) -> None:
    whole = length - length % WIDTH
    for value in range(0, whole, WIDTH):
        store(target, (into, place + value), load(source, (row, start + value)))
    for value in range(whole, length):
        target[into, place + value] = source[row, start + value]


@intrinsic
def add_counts(_: Any, counts: Any, index: Any, lanes: Any) -> Any:
    """Add lanes of whole numbers to an int32 array, and return its new values as floats."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        integers = ir.VectorType(_INT, lanes.width)
        place = _pointer(context, builder, signature.args, values, lanes.width, _INT)
        sums = builder.add(builder.load(place, align=4), builder.fptosi(values[2], integers))
        builder.store(sums, place, align=4)
        return builder.sitofp(sums, values[2].type)

    suits = counts.dtype == types.int32 and counts.layout == "C"
    return (lanes(counts, index, lanes), emit) if suits else None


def _lanewise(instruction: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        result = left if isinstance(left, Lanes) else right

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(values, signature.args)
            return instruction(
                builder, *(_vector(context, builder, *p, result.width) for p in pairs)
            )

        return result(left, right), emit

    return apply


def _define(instruction: str, *operators: Any) -> None:
    apply = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FLAGS))

    def choose(left, right):  # type: ignore[no-untyped-def]  # numba compares the two signatures.
        if isinstance(left, Lanes) or isinstance(right, Lanes):
            return lambda left, right: apply(left, right)

    for symbol in operators:
        overload(symbol)(choose)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul, operator.imul)
_define("fdiv", operator.truediv)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _distance(builder: Any, a: Any, b: Any) -> Any:
    signature, name = ir.FunctionType(a.type, [a.type]), f"llvm.fabs.v{a.type.count}f32"
    size = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(size, [builder.fsub(a, b)])


def _halves(builder: Any, lanes: Any) -> list[Any]:
    half = lanes.type.count // 2
    return [shuffle(builder, lanes, lanes, list(range(start, start + half))) for start in (0, half)]


def _reduction(instruction: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def reduce(_: Any, lanes: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            rest = values[0]
            while rest.type.count > 1:
                rest = instruction(builder, *_halves(builder, rest))
            return builder.extract_element(rest, _INT(0))

        return types.float32(lanes), emit

    return reduce


minimum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
maximum = _lanewise(_larger)
distance = _lanewise(_distance)
total = _reduction(lambda builder, a, b: builder.fadd(a, b))
largest = _reduction(_larger)


@intrinsic
def halves(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_tuple(builder, signature.return_type, _halves(builder, values[0]))

    return types.UniTuple(Lanes(lanes.width // 2), 2)(lanes), emit


@intrinsic
def running_total(_: Any, lanes: Any) -> Any:
    """The cumulative sum along the lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums, width, shift = values[0], lanes.width, 1
        while shift < width:
            order = list(range(width - shift, 2 * width - shift))
            sums = builder.fadd(sums, shuffle(builder, sums.type(None), sums, order))
            shift *= 2
        return sums

    return lanes(lanes), emit


@intrinsic
def last(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_element(values[0], _INT(lanes.width - 1))

    return types.float32(lanes), emit


@intrinsic
def bits_below(_: Any, lanes: Any, limit: Any) -> Any:
    """An integer with one bit set for each lane that holds less than ``limit``."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        limits = _vector(context, builder, values[1], limit, lanes.width)
        bits = builder.bitcast(
            builder.fcmp_ordered("<", values[0], limits), ir.IntType(lanes.width)
        )
        return builder.zext(bits, ir.IntType(64))

    return types.uint64(lanes, limit), emit


@intrinsic
def tally_below(_: Any, tallies: Any, lanes: Any, limits: Any) -> Any:
    """Add one where a lane is less than its limit. The bits of ``tallies`` are integers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        integers = ir.VectorType(_INT, lanes.width)
        below, ones = builder.fcmp_ordered("<", values[1], values[2]), integers([1] * lanes.width)
        if has_feature("avx512f"):  # If LLVM could see the ones, it would not use a masked add.
            ones = builder.asm(ir.FunctionType(integers, [integers]), "", "=v,0", [ones], False)
        sums = builder.bitcast(values[0], integers)
        sums = builder.select(below, builder.add(sums, ones), sums)
        return builder.bitcast(sums, values[0].type)

    return tallies(tallies, lanes, limits), emit


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    return types.uint64(types.uint64), lambda context, builder, _, values: builder.ctpop(values[0])


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(0))

    return types.int64(types.uint64), emit
