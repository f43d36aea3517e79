"""HDF5 files, opened so that they can neither reach other files nor claim absurd sizes."""

import functools
import io
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from posekin.errors import InputError
from posekin.storage.archive import blaming

_MAX_EXPANSION = 2000  # gzip's best is about 1,030


@contextmanager
def opened(path: Path) -> Iterator[h5py.File]:
    """The file, for reading. The library's complaints become one that names it."""
    try:
        with h5py.File(path, "r", locking=False) as file:
            yield file
    except OSError as error:
        raise InputError(f"{path} is damaged or cut short, or is not HDF5 ({error}).") from error


class _Deferring(io.FileIO):
    """A file that keeps a failure to write for later. HDF5 crashes if it is told of one."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        try:
            while rest and not self.failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error
            return 0


@contextmanager
def writing(path: Path, original: Path | None = None) -> Iterator[h5py.File]:
    """A new file, or a copy of an `original` to edit. A full disk raises the system's error."""
    if original:
        shutil.copyfile(original, path)
    with _Deferring(path, "r+" if original else "w+") as raw:
        try:
            with h5py.File(raw, "r+" if original else "w") as file:
                yield file
        finally:
            if raw.failure:
                raise raw.failure


def kind_of(path: Path) -> str | None:
    """The name of the format in an HDF5 file."""
    with blaming(path, "an HDF5 file"), opened(path) as file:
        if "tracks" in file and "node_names" in file:
            return "sleap-analysis"
        if "instances" in file and "metadata" in file:
            return "sleap"
        if "tracks" in file and getattr(member(file, "tracks"), "shape", ())[3:] == (3,):
            return "sleap-anipose"
        return "dlc-h5" if data_frames(file) else None


def data_frames(file: h5py.File) -> list[str]:
    """The keys under which pandas stored something."""
    return [key for key in file if _is_own(file, key) and "pandas_type" in file[key].attrs]


def _is_own(group: h5py.Group, name: str) -> bool:
    return isinstance(group.get(name, getlink=True), h5py.HardLink)


def member(group: h5py.Group, name: str) -> Any:
    """A group or dataset that is safe to read whole."""
    if isinstance(link := group.get(name, getlink=True), h5py.SoftLink):
        return functools.reduce(_own, link.path.strip("/").split("/"), group.file)
    return _own(group, name)


def _own(group: h5py.Group, name: str) -> Any:
    if not _is_own(group, name):
        raise InputError(f"`{name}` is not in the file.")
    found = group[name]
    if isinstance(found, h5py.Dataset):
        if found.is_virtual or found.external:
            raise InputError(f"`{name}` is kept in another file, which posekin does not follow.")
        fields = sorted((at, kind.itemsize) for kind, at, *_ in (found.dtype.fields or {}).values())
        if any(at + size > following for (at, size), (following, _) in pairwise(fields)):
            raise InputError(f"`{name}` is damaged: its columns overlap.")  # h5py would crash
        claimed = (found.size or 0) * found.dtype.itemsize
        if claimed > _MAX_EXPANSION * found.file.id.get_filesize():
            raise InputError(f"`{name}` claims {claimed:,} bytes, far more than the file holds.")
    return found


def text(value: Any) -> str:
    """A string attribute or element, however it was stored."""
    return value.decode() if isinstance(value, bytes) else str(value)


def texts(group: h5py.Group, name: str) -> list[str]:
    """A dataset of strings; none if it is absent."""
    return [text(value) for value in np.ravel(member(group, name)[()])] if name in group else []


def encoded(names: list[str]) -> np.ndarray:
    """Strings as a fixed-width UTF-8 array."""
    return np.array([name.encode() for name in names], "S")
