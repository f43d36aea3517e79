"""Tables of numbers to and from text, exactly, at the speed of a JSON library."""

import itertools
import struct
from collections.abc import Sequence

import numpy as np
import orjson

NUMERIC = b"0123456789.-+eE,\n "


def parse_rows(text: str, width: int) -> np.ndarray | None:
    """Lines of `width` comma-separated numbers as (lines, width), NaN for an empty cell.

    None if anything else is there, such as ".5", "nan" or a short line: the caller then takes the
    cells one by one, and can say which is wrong.
    """
    data = text.encode()
    return None if data.translate(None, NUMERIC) else parse_numeric(data, width)


def parse_numeric(data: bytes, width: int) -> np.ndarray | None:
    """`parse_rows`, for bytes that hold no bracket, quote or letter that JSON would accept."""
    data = b"[[" + data.removesuffix(b"\n").replace(b"\n", b"],[") + b"]]"
    rows = _parse(data)
    if rows is None:
        data = data.replace(b",,", b",null,").replace(b",,", b",null,").replace(b"[]", b"[null]")
        rows = _parse(data.replace(b"[,", b"[null,").replace(b",]", b",null]"))
    if rows is None or set(map(len, rows)) != {width}:
        return None
    return as_array(rows, width)


def as_array(rows: Sequence[Sequence[float | None]], width: int) -> np.ndarray:
    """Lists of `width` numbers as an array, NaN for None."""
    try:  # twice as fast as NumPy's own conversion
        packed = itertools.starmap(struct.Struct(f"{width}d").pack, rows)
        flat = np.frombuffer(bytearray().join(packed))
    except struct.error:
        flat = np.fromiter(itertools.chain.from_iterable(rows), float, len(rows) * width)
    return flat.reshape(len(rows), width)


def _parse(data: bytes) -> list[list[float | None]] | None:
    try:
        return list(orjson.loads(data))
    except orjson.JSONDecodeError:
        return None


def format_rows(values: np.ndarray, missing: str = "") -> list[str]:
    """Each row of a 2D array as comma-separated numbers that read back exactly."""
    text = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY).decode()
    return text[2:-2].replace("null", missing).split("],[") if len(values) else []
