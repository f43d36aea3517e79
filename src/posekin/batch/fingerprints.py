"""Digests of everything that a result depends on: its input, the work, and posekin itself."""

import functools
import hashlib
import io
import os
import pickle
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from posekin.batch.job import Work
from posekin.formats.detect import companions, names_in
from posekin.storage.archive import Saveable


class _Freezer(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Saveable):
            return type(value).from_state, (value.state(),)
        return NotImplemented


def freeze(work: Work) -> bytes:
    """`work` as a pickle for our own workers. The same model and options give the same bytes."""
    frozen = io.BytesIO()
    freezer = _Freezer(frozen, protocol=5)
    freezer.fast = True  # no memo, so the bytes do not depend on which objects are shared
    freezer.dump(work)
    return frozen.getvalue()


def of_contents(path: Path) -> str:
    """The digest of a file, or of the files that a folder holds directly."""
    if path.is_dir():
        return _of_files([path / name for name in sorted(names_in(path))])
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def of_input(source: Path) -> str:
    """The digest of a recording, whose clips may be sub-folders, and of what it is read with."""
    return _of_files([*_files_under(source), *companions(source)])


@functools.cache
def of_posekin() -> str:
    """The digest of this package's files: two installs from git can share a version number."""
    return _of_files(_files_under(Path(__file__).parents[1]))


def of_bytes(data: bytes) -> str:
    """The digest of `data`."""
    return hashlib.sha256(data).hexdigest()


def _files_under(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    for folder, below, names in os.walk(path):
        below[:] = sorted(name for name in below if not name.startswith((".", "__pycache__")))
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))


def _of_files(paths: Iterable[Path]) -> str:
    listing = [(path.name, of_contents(path)) for path in paths if path.is_file()]
    return of_bytes(ascii(listing).encode())
