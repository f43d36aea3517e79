"""Unpickle plain data and NumPy arrays. Nothing that a pickle names is imported or called."""

import io
import math
import pickle
import pickletools
import re
from typing import Any

import numpy as np

from posekin.errors import InputError

MAX_DEPTH = 64
_MAX_EXPANSION = 100  # objects, counted each time they are referred to, per byte


def loads(data: bytes) -> Any:
    """Numbers, text, lists, tuples, dicts and arrays of those. Anything else is refused."""
    _check_shape(data)
    try:
        return _built(_Unpickler(io.BytesIO(data), encoding="latin1").load())
    except pickle.UnpicklingError as error:
        raise ValueError(error) from error


def _check_shape(data: bytes) -> None:
    """Refuse what would exhaust memory or the stack, by following each object's depth and size."""
    stack: list[tuple[int, int]] = []
    marks: list[int] = []
    memo: dict[int, tuple[int, int]] = {}
    for opcode, argument, _ in pickletools.genops(data):
        name = opcode.name
        if name == "MARK":
            marks.append(len(stack))
        elif name.endswith("PUT") or name == "MEMOIZE":
            key = len(memo) if argument is None else argument
            if key > len(data):
                raise InputError("A pickle in the file claims an absurd size.")
            memo[key] = stack[-1]
        elif name.endswith("GET"):
            stack.append(memo[argument or 0])
        elif opcode.stack_after or opcode.stack_before:
            before = opcode.stack_before
            has_mark = pickletools.markobject in before
            start = marks.pop() - before.index(pickletools.markobject) if has_mark else None
            start = len(stack) - len(before) if start is None else start
            parts, stack[start:] = stack[start:], []
            grows = name.startswith(("APPEND", "SETITEM", "ADDITEM", "BUILD"))
            depth = max((d + (i > 0 or not grows) for i, (d, _) in enumerate(parts)), default=0)
            size = 1 + sum(size for _, size in parts)
            if depth > MAX_DEPTH or size > _MAX_EXPANSION * len(data):
                raise InputError(f"A pickle in the file is nested more than {MAX_DEPTH} deep.")
            stack += [(depth, size)] * len(opcode.stack_after)


class _Described:
    """Stands in for a NumPy object, and only records how the pickle describes it."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments
        self.state: Any = None

    def __setstate__(self, state: Any) -> None:
        self.state = state


def _dtype(described: _Described) -> np.dtype:
    code, order = described.arguments[0], described.state[1]
    if not re.fullmatch(r"[biufSUO]\d{1,4}", code):
        raise InputError(f"A pickle in the file has an array of {code!r}, which is not plain data.")
    return np.dtype(object) if code[0] == "O" else np.dtype(code).newbyteorder(order)


def _array(content: Any, dtype: _Described, shape: tuple[int, ...], order: str = "C") -> np.ndarray:
    kind = _dtype(dtype)
    if kind.hasobject:
        if len(content) != math.prod(shape):
            raise ValueError("an array's shape does not match its content")
        return np.fromiter(map(_built, content), object).reshape(shape)
    content = content.encode("latin1") if isinstance(content, str) else content
    flat = np.frombuffer(content, kind).astype(kind.newbyteorder("="))
    return flat.reshape(shape, order="F" if order == "F" else "C")


_STAND_INS = {
    ("numpy", "ndarray"): lambda: None,
    ("numpy", "dtype"): lambda *arguments: _Described(*arguments),
    ("numpy.core.multiarray", "_reconstruct"): lambda *arguments: _Described(),
    ("numpy.core.multiarray", "scalar"): lambda dtype, content: _array(content, dtype, ()).item(),
    ("numpy.core.numeric", "_frombuffer"): lambda *arguments: _array(*arguments),
    ("_codecs", "encode"): lambda text, _: text.encode("latin1"),  # bytes, in protocols 0 to 2
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        stand_in: Any = _STAND_INS.get((module.replace("._core", ".core"), name))
        if stand_in is None:
            raise InputError(
                f"A pickle in the file asks for {module}.{name}, which could run code. "
                "Only plain data is loaded."
            )
        return lambda *arguments: stand_in(*arguments)  # a fresh one, for the pickle may alter it


def _built(value: Any) -> Any:
    """`value` with real arrays in place of their descriptions."""
    if isinstance(value, _Described):
        _, shape, dtype, is_fortran, content = value.state
        return _array(content, dtype, shape, "F" if is_fortran else "C")
    if isinstance(value, dict):
        return {key: _built(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_built, value))
    return value
