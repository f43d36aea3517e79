"""Sixteen numbers as one value in compiled code.

An expert's loops are a few dozen steps long, which is too short for the compiler's own
vectoriser. LLVM maps these values onto whatever vector registers the machine has.
Numba's cache does not notice edits to this file: delete `__pycache__` after making one.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    register_jitable,
    register_model,
    type_callable,
)
from numpy.typing import DTypeLike

WIDTH = 16
_INT = ir.IntType(32)
# An operation's first parameter is numba's own, and callers leave it out.
_operation: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic
# A part of a kernel that allocates nothing, so it need not count references to its arrays.
helper = register_jitable(_nrt=False, error_model="numpy", forceinline=True)


@register_jitable
def whole(n: int) -> int:
    """`n` rounded up to a whole number of vectors."""
    return -(-n // WIDTH) * WIDTH


@register_jitable
def aligned(rows: int, columns: int, dtype: DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line, with the columns padded to whole vectors."""
    size = rows * whole(columns)
    spare = np.zeros(size + WIDTH, dtype)
    start = (64 - np.int64(spare.ctypes.data) % 64) % 64 // spare.itemsize
    return spare[start : start + size].reshape(rows, whole(columns))


def padded(array: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """A copy of a matrix that `load` may read to the end of each row."""
    copy = aligned(len(array), array.shape[1], dtype)
    copy[:, : array.shape[1]] = array
    return copy


class Lanes(types.Type):
    """The numba type of WIDTH numbers. Arithmetic takes two of them, or one and a number."""

    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, WIDTH))


def _as_lanes(context: Any, builder: Any, value: Any, given: types.Type, lanes: Lanes) -> Any:
    if isinstance(given, Lanes):
        return value
    blank = context.get_value_type(lanes)(ir.Undefined)
    first = builder.insert_element(blank, context.cast(builder, value, given, lanes.dtype), _INT(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(_INT, WIDTH)(None))


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @type_callable(operation)
    def result(_: Any) -> Any:
        return lambda a, b: next((side for side in (a, b) if isinstance(side, Lanes)), None)

    @lower_builtin(operation, Lanes, Lanes)
    @lower_builtin(operation, Lanes, types.Number)
    @lower_builtin(operation, types.Number, Lanes)
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sides = zip(values, signature.args, strict=True)
        a, b = (_as_lanes(context, builder, *side, signature.return_type) for side in sides)
        return getattr(builder, instruction)(a, b, flags=["contract"])


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _address(context: Any, builder: Any, kind: Any, matrix: Any, *index: Any) -> Any:
    array = context.make_array(kind)(context, builder, matrix)
    cell = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(cell, context.get_value_type(Lanes(kind.dtype)).as_pointer())


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """Call one of LLVM's vector functions, whose name ends with the type of its last argument."""
    kind = ir.FunctionType(result, [value.type for value in values])
    name = f"llvm.{name}.v{WIDTH}{values[-1].type.element.intrinsic_name}"
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, values, fastmath=["reassoc"])


@_operation
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """`matrix[row, column : column + WIDTH]`, unchecked."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, matrix, *values), align=4)

    return Lanes(matrix.dtype)(matrix, types.intp, types.intp), emit


@_operation
def store(_: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Any:
    """`matrix[row, column : column + WIDTH] = lanes`, unchecked."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        builder.store(values[3], _address(context, builder, matrix, *values[:3]), align=4)

    return types.void(matrix, types.intp, types.intp, Lanes(matrix.dtype)), emit


@_operation
def _prefetch(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = builder.bitcast(_address(context, builder, matrix, *values), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT(0), _INT(3), _INT(1)])  # to read, soon, as data

    return types.void(matrix, types.intp, types.intp), emit


@helper
def prefetch(matrix: np.ndarray, row: int | np.integer) -> None:
    """Start bringing a row from memory, and do not wait for it."""
    for column in range(0, matrix.shape[1], WIDTH):
        _prefetch(matrix, row, column)


@_operation
def _transpose(_: Any, source: Any, rows: Any, column: Any, out: Any, row: Any, place: Any) -> Any:
    """An 8 × 8 block of `interleave`, turned by swapping its corners at three scales."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        block = ir.VectorType(context.get_value_type(source.dtype), 8).as_pointer()
        numbers = context.make_array(rows)(context, builder, values[1]).data

        def at(kind: Any, matrix: Any, *index: Any) -> Any:
            return builder.bitcast(_address(context, builder, kind, matrix, *index), block)

        lines = []
        for i in range(8):
            lane = builder.add(values[5], values[5].type(i))
            number = builder.load(builder.gep(numbers, [lane]))
            lines.append(builder.load(at(source, values[0], number, values[2]), align=4))
        for scale in (4, 2, 1):
            for i in (i for i in range(8) if not i & scale):
                low = [j + 8 - scale if j & scale else j for j in range(8)]
                picks = (ir.VectorType(_INT, 8)([j + more for j in low]) for more in (0, scale))
                pair = lines[i], lines[i + scale]
                lines[i], lines[i + scale] = (builder.shuffle_vector(*pair, p) for p in picks)
        first = builder.add(builder.mul(values[2], values[2].type(WIDTH)), values[5])
        for i, line in enumerate(lines):
            index = values[4], builder.add(first, first.type(i * WIDTH))
            builder.store(line, at(out, values[3], *index), align=4)

    return types.void(source, rows, types.intp, out, types.intp, types.intp), emit


@helper
def interleave(source: np.ndarray, rows: np.ndarray, n: int, out: np.ndarray, row: int) -> None:
    """Make vector d of `out[row]` hold `source[rows, d]`, for d below `n` rounded up to eight.

    `rows` is WIDTH contiguous `np.intp`. Unchecked.
    """
    for column in range(0, n, 8):
        for place in range(0, WIDTH, 8):
            _transpose(source, rows, column, out, row, place)


@_operation
def zeros(_: Any, like: Any) -> Any:
    """Zeros of the array's type."""
    lanes = Lanes(like.dtype)
    return lanes(like), lambda context, *_: context.get_value_type(lanes)(None)


@_operation
def where_above(_: Any, lanes: Any, limit: Any, values: Any) -> Any:
    """`values` where `lanes` exceeds `limit`, and zero elsewhere."""

    def emit(_: Any, builder: Any, __: Any, x: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", x[0], x[1]), x[2], x[2].type(None))

    return lanes(lanes, lanes, lanes), emit


@_operation
def least(_: Any, integers: Any, others: Any) -> Any:
    """The lesser of each pair."""

    def emit(_: Any, builder: Any, __: Any, x: Any) -> Any:
        return builder.select(builder.icmp_signed("<", *x), *x)

    return integers(integers, integers), emit


@_operation
def mask_below(_: Any, integers: Any, limit: Any) -> Any:
    """A bit for each that is less than `limit`."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        bound = _as_lanes(context, builder, values[1], types.intp, integers)
        mask = builder.bitcast(builder.icmp_signed("<", values[0], bound), ir.IntType(WIDTH))
        return builder.zext(mask, ir.IntType(64))

    return types.int64(integers, types.intp), emit


@_operation
def count_bits(_: Any, mask: Any) -> Any:
    """How many bits are set."""
    return mask(mask), lambda _, builder, __, x: builder.ctpop(x[0])


@_operation
def sqrt(_: Any, lanes: Any) -> Any:
    """The square roots."""
    return lanes(lanes), lambda _, builder, __, x: _call(builder, "sqrt", x[0].type, x[0])


@_operation
def decay(_: Any, lanes: Any) -> Any:
    """exp(-x) for x ≥ 0, as 2ⁿ times a Taylor series. It stops at e⁻³⁰, short of slow denormals."""
    bits = lanes.dtype.bitwidth
    mantissa, degree = {32: (23, 7), 64: (52, 12)}[bits]

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        x, real, integer = values[0], values[0].type, ir.VectorType(ir.IntType(bits), WIDTH)

        def all_of(number: float, kind: Any = real) -> Any:
            return kind([kind.element(number)] * WIDTH)

        x = builder.select(builder.fcmp_ordered("<", x, all_of(30.0)), x, all_of(30.0))
        exponent = builder.fmul(x, all_of(-1 / math.log(2)))
        n = _call(builder, "rint", real, exponent)
        rest, series = builder.fsub(exponent, n), all_of(0.0)
        for k in range(degree, -1, -1):
            term = all_of(math.log(2) ** k / math.factorial(k))
            series = _call(builder, "fmuladd", real, series, rest, term)
        shift = builder.shl(builder.fptosi(n, integer), all_of(mantissa, integer))
        return builder.bitcast(builder.add(builder.bitcast(series, integer), shift), real)

    return lanes(lanes), emit


@helper
def add_square(sums: Any, lanes: Any) -> Any:
    """One sum at a time: a loop that takes all its differences first runs out of registers."""
    return sums + lanes * lanes
