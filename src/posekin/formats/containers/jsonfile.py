"""JSON files, and the lists of numbers in them."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from posekin.errors import InputError
from posekin.formats.text import read_text
from posekin.poses.poses import Poses
from posekin.storage.archive import FilePath

# Python and C write these, which JSON lacks. While a file is edited, unlikely numbers stand in.
_NOT_FINITE = re.compile(r"(?<=[\s,:\[])-?(NaN|nan|nan\(ind\)|Infinity)(?=\s*[,\]}])")
NAN = -1.234567e-301
_STAND_INS = {"NaN": NAN, "Infinity": -1.234567e-302, "-Infinity": -1.234567e-303}


def parse(text: str, respell: Callable[[re.Match[str]], str] = lambda _: "null") -> Any:
    """The content of `text`, with None for numbers that are not finite."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return orjson.loads(_NOT_FINITE.sub(respell, text))


def load(path: FilePath) -> Any:
    """A file's content."""
    if not (text := read_text(path)) or text.isspace():
        raise InputError(f"{path} is empty. Export or copy it again.")
    try:
        return parse(text)
    except orjson.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"{path} is damaged or cut short at {place} ({error.msg}).") from error


@contextmanager
def editing(original: Path, path: Path) -> Iterator[Any]:
    """A file's content, to be changed and then written at `path`. NaN stays apart from null."""
    content = parse(read_text(original), lambda found: repr(_STAND_INS.get(found[0], NAN)))
    yield content
    data = orjson.dumps(content)
    for word, number in _STAND_INS.items():
        data = data.replace(repr(number).encode(), word.encode())
    path.write_bytes(data)


def dump(content: Any, path: FilePath) -> None:
    """Write `content`, which may hold NumPy arrays."""
    with open(path, "wb") as file:  # noqa: PTH123 (a Path per frame doubles the time)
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
