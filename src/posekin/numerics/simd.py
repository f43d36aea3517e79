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


def whole(n: int) -> int:
    """`n` rounded up to a whole number of vectors."""
    return -(-n // WIDTH) * WIDTH


def aligned(rows: int, columns: int, dtype: DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line, with the columns padded to whole vectors."""
    size = rows * whole(columns)
    spare = np.zeros(size + WIDTH, dtype)
    start = -spare.ctypes.data % 64 // spare.itemsize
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


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, values[0])
    cell = cgutils.get_item_pointer(context, builder, kind, array, values[1:3])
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

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return Lanes(matrix.dtype)(matrix, types.intp, types.intp), emit


@_operation
def store(_: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Any:
    """`matrix[row, column : column + WIDTH] = lanes`, unchecked."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[3], _address(context, builder, signature, values), align=4)

    return types.void(matrix, types.intp, types.intp, Lanes(matrix.dtype)), emit


@_operation
def _prefetch(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, values), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT(0), _INT(3), _INT(1)])  # to read, soon, as data

    return types.void(matrix, types.intp, types.intp), emit


@register_jitable
def prefetch(matrix: np.ndarray, row: int | np.integer) -> None:
    """Start bringing a row from memory, and do not wait for it."""
    for column in range(0, matrix.shape[1], WIDTH):
        _prefetch(matrix, row, column)


@_operation
def zeros(_: Any, like: Any) -> Any:
    """Zeros of the array's type."""
    lanes = Lanes(like.dtype)
    return lanes(like), lambda context, *_: context.get_value_type(lanes)(None)


@_operation
def after(_: Any, lanes: Any, position: Any) -> Any:
    """The same, with zeros up to and including `position`."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        last = _as_lanes(context, builder, values[1], types.intp, Lanes(types.int32))
        keep = builder.icmp_signed(">", last.type([_INT(i) for i in range(WIDTH)]), last)
        return builder.select(keep, values[0], values[0].type(None))

    return lanes(lanes, types.intp), emit


@_operation
def total(_: Any, lanes: Any) -> Any:
    """The sum."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        element = values[0].type.element
        return _call(builder, "vector.reduce.fadd", element, element(-0.0), values[0])

    return lanes.dtype(lanes), emit


@_operation
def count_below(_: Any, integers: Any, limit: Any) -> Any:
    """How many are less than `limit`."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        bound = _as_lanes(context, builder, values[1], types.intp, integers)
        mask = builder.bitcast(builder.icmp_signed("<", values[0], bound), ir.IntType(WIDTH))
        return builder.ctpop(builder.zext(mask, context.get_value_type(types.intp)))

    return types.intp(integers, types.intp), emit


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
