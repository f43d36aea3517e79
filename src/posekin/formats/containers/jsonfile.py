"""JSON files, and the lists of numbers in them."""

import codecs
import itertools
import json
import os
import re
from array import array
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from posekin.errors import InputError
from posekin.formats.text import not_utf8
from posekin.poses.poses import Poses

_NAN = re.compile(rb"(?<=[\s,:\[])-?(NaN|nan|nan\(ind\)|Infinity)(?=\s*[,\]}])")  # from Python or C
_LONG = 2**25  # bytes


def load(path: str | os.PathLike[str], compact: Sequence[str] = (), editing: bool = False) -> Any:
    """A file's content.

    orjson is several times as fast as `json`, but takes ten times a file's size in memory and turns
    NaN into null. So `json` reads for `editing`, and packs a long file's lists under `compact`.
    """

    def packed(entry: dict[str, Any]) -> dict[str, Any]:
        for key in compact:
            with suppress(KeyError, TypeError):
                entry[key] = array("d", entry[key])
        return entry

    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path per frame doubles the time)
        data = file.read()
    if not data or data.isspace():
        raise InputError(f"{path} is empty. Export or copy it again.")
    is_plain = not editing and not (compact and len(data) > _LONG)
    if b"nan" in data or (is_plain and (b"NaN" in data or b"Inf" in data)):
        data = _NAN.sub(b"null" if is_plain else b"NaN", data)
    try:
        if is_plain:
            return orjson.loads(data.removeprefix(codecs.BOM_UTF8))
        return json.loads(data, object_hook=packed if compact else None)
    except RecursionError as error:
        raise InputError(f"{path} is nested about 1,000 deep or more, which is refused.") from error
    except UnicodeDecodeError as error:
        raise not_utf8(Path(path)) from error
    except json.JSONDecodeError as error:
        if "UTF-8" in error.msg or b"\0" in data[:4]:
            raise not_utf8(Path(path)) from error
        raise InputError(
            f"{path} is damaged or cut short at line {error.lineno}, column {error.colno} "
            f"({error.msg})."
        ) from error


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
    """Write back what `load` gave, with NaN apart from null."""
    path.write_bytes(json.dumps(content, separators=(",", ":")).encode())


def stacked(rows: Sequence[Sequence[Any]], where: Callable[[int], str]) -> np.ndarray:
    """Equally long rows as a 2D array, NaN for null. `where(i)` names row i in a message."""
    width = len(rows[0]) if rows else 0
    if len(set(map(len, rows))) > 1:
        odd = next(i for i, row in enumerate(rows) if len(row) != width)
        raise InputError(f"{where(odd)} lists {len(rows[odd])} values where others list {width}.")
    try:
        numbers = np.fromiter(itertools.chain.from_iterable(rows), float, len(rows) * width)
        return numbers.reshape(len(rows), width)
    except (TypeError, ValueError) as error:
        kinds = (int, float, type(None))
        odd = next(i for i, row in enumerate(rows) if not all(isinstance(v, kinds) for v in row))
        raise InputError(f"{where(odd)} has a keypoint that is not a number.") from error


def scored_points(poses: Poses) -> np.ndarray:
    """(n, K, C + 1): each point and its confidence, all zero where it is missing."""
    scores = np.ones(poses.positions.shape[:2]) if poses.confidence is None else poses.confidence
    points = np.concatenate([poses.positions, np.nan_to_num(scores, nan=1)[..., None]], axis=2)
    points[np.isnan(points).any(axis=2)] = 0
    return points
