"""JSON files, and the lists of numbers in them."""

import json
import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from posekin.errors import InputError
from posekin.formats.tables.numerals import as_array
from posekin.formats.text import not_utf8
from posekin.poses.poses import Poses

_LONG = 2**24  # bytes
_BLOCK = 2**20
_PLACE = "posekin list"


def load(path: str | os.PathLike[str]) -> Any:
    """A file's content. Nesting deeper than about a thousand levels is refused."""
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path per frame doubles the time)
        data = file.read()
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        pass  # Python tools write NaN, which only Python's own parser takes for JSON
    if not data.strip():
        raise InputError(f"{path} is empty. Export or copy it again.")
    try:
        return json.loads(data)
    except RecursionError as error:
        raise InputError(f"{path} is nested about 1,000 deep or more, which is refused.") from error
    except UnicodeDecodeError as error:
        raise not_utf8(Path(path)) from error
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path} is damaged or cut short at line {error.lineno}, column {error.colno} "
            f"({error.msg})."
        ) from error


def load_compactly(path: Path, keys: Iterable[str]) -> Any:
    """As `load`, but in a long file the flat lists of numbers under `keys` may come as arrays.

    Parsed whole, such a file takes ten times the memory of its numbers. So each list is parsed as
    it goes by, and only its place in `arrays` stays in the text.
    """
    if path.stat().st_size < _LONG:
        return load(path)
    pattern = re.compile(rb'("(?:%b)"\s*:\s*)(\[\s*[-\d][^\]]*\])' % "|".join(keys).encode())
    arrays: list[np.ndarray] = []

    def set_aside(found: re.Match[bytes]) -> bytes:
        try:
            numbers = orjson.loads(found[2])
            arrays.append(as_array([numbers], len(numbers))[0].copy())
        except (TypeError, ValueError):
            return found[0]
        return b'%b{"%b":%d}' % (found[1], _PLACE.encode(), len(arrays) - 1)

    text, rest = bytearray(), b""
    with path.open("rb") as file:
        while block := file.read(max(_BLOCK, len(rest))):
            whole, bracket, rest = (rest + block).rpartition(b"]")
            text += pattern.sub(set_aside, whole + bracket)
    try:
        return json.loads(
            text + rest, object_hook=lambda o: arrays[o[_PLACE]] if _PLACE in o else o
        )
    except (ValueError, RecursionError):
        return load(path)  # which says where it is damaged
    finally:
        arrays.clear()


def dump(content: Any, path: str | os.PathLike[str]) -> None:
    """Write `content`, which may hold NumPy arrays."""
    with open(path, "wb") as file:  # noqa: PTH123
        file.write(orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY))


def dump_in_parts(
    content: dict[str, Any], key: str, parts: Iterable[list[Any]], path: Path
) -> None:
    """Write `content`, and last of all under `key` one list, which arrives in `parts`."""
    with path.open("wb") as file:
        file.write(orjson.dumps(content | {key: []}).removesuffix(b"]}"))
        for i, part in enumerate(parts):
            file.write(b"," * (i > 0) + orjson.dumps(part, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1])
        file.write(b"]}")


def dump_as_loaded(content: Any, path: Path) -> None:
    """Write back what `load` gave. Only Python's own, slower writer keeps NaN apart from null."""
    data = orjson.dumps(content)
    path.write_bytes(json.dumps(content).encode() if b"null" in data else data)


def stacked(rows: Sequence[Sequence[Any]], where: Callable[[int], str]) -> np.ndarray:
    """Equally long rows as a 2D array, NaN for null. `where(i)` names row i in a message."""
    width = len(rows[0]) if rows else 0
    if len(set(map(len, rows))) > 1:
        odd = next(i for i, row in enumerate(rows) if len(row) != width)
        raise InputError(f"{where(odd)} lists {len(rows[odd])} values where others list {width}.")
    try:
        if rows and isinstance(rows[0], np.ndarray):
            return np.array(rows, float)
        return as_array(rows, width)
    except (TypeError, ValueError) as error:
        numbers = (int, float, type(None))
        odd = next(i for i, row in enumerate(rows) if not all(isinstance(v, numbers) for v in row))
        raise InputError(f"{where(odd)} has a keypoint that is not a number.") from error


def scored_points(poses: Poses) -> np.ndarray:
    """(n, K, C + 1): each point and its confidence, all zero where it is missing."""
    scores = np.ones(poses.positions.shape[:2]) if poses.confidence is None else poses.confidence
    points = np.concatenate([poses.positions, np.nan_to_num(scores, nan=1)[..., None]], axis=2)
    points[np.isnan(points).any(axis=2)] = 0
    return points
