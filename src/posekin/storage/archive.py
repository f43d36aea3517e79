"""The model file: a zip of arrays and JSON with a format version. Loading never runs code."""

import json
import math
import os
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from tokenize import TokenError
from typing import Any, Self

import numpy as np
from numpy.lib import format as npy

from posekin.errors import InputError
from posekin.storage.atomic import staged
from posekin.storage.fields import State

FORMAT_VERSION = 2
MAX_BYTES = 32 * 2**30  # of one array, unpacked

FilePath = str | os.PathLike[str]

_DAMAGE = (zipfile.BadZipFile, zlib.error, TokenError, EOFError, RuntimeError, LookupError,
           ValueError, TypeError, AttributeError)  # fmt: skip


class Saveable(ABC):
    """A model that `posekin.load` can restore from its `state`."""

    @abstractmethod
    def state(self) -> State:
        """Everything that `from_state` needs, as plain data."""

    @classmethod
    @abstractmethod
    def from_state(cls, state: State) -> Self:
        """The model again. Checks every shape and index that compiled code will rely on."""

    @classmethod
    def from_version_1(cls, state: State, **functions: Any) -> Self:
        """The model that posekin 0.1 saved. A model whose state has since changed migrates it."""
        return cls.from_state(state, **functions)

    def save(self, path: FilePath) -> None:
        """Write the fitted model to a `.posekin` file."""
        save(path, type(self).__name__, self.state())

    @classmethod
    def load(cls, path: FilePath, **functions: Any) -> Self:
        """Read a model of this class from a `.posekin` file.

        A file holds no code, so pass again any `functions` of your own that it was fitted with.
        """
        return load_model(path, lambda _: cls, **functions)


def load_model(path: FilePath, class_of: Callable[[str], Any], **functions: Any) -> Any:
    """The model at `path`, of any released version. `class_of` gives the class for its kind."""
    kind, state, version = load(path)
    with blaming(path):
        cls = class_of(kind)
        if kind != cls.__name__:
            raise InputError(f"{path} holds a {kind} model, and a {cls.__name__} was needed.")
        return (cls.from_version_1 if version == 1 else cls.from_state)(state, **functions)


def save(path: FilePath, kind: str, state: State, *, compress: bool = False) -> None:
    """Write `state` under the name of its `kind`. The same state gives the same bytes."""
    method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    with staged(path) as temporary, zipfile.ZipFile(temporary, "w", method) as archive:

        def store(value: object) -> object:
            if isinstance(value, np.generic):
                return value.item()
            if not isinstance(value, np.ndarray):
                raise InputError(f"A model file holds plain data, so it cannot keep {value!r}.")
            name = f"{len(archive.filelist)}.npy"
            with archive.open(name, "w", force_zip64=True) as member:
                npy.write_array(member, value, allow_pickle=False)
            return {"$array": name}

        text = json.dumps({"version": FORMAT_VERSION, "kind": kind, "state": state}, default=store)
        with archive.open("model.json", "w") as member:
            member.write(text.encode())


def load(path: FilePath) -> tuple[str, State, int]:
    """The kind and the state that `save` wrote, and the format's version."""
    with blaming(path), zipfile.ZipFile(path) as archive:

        def fetch(node: State) -> object:
            return read_array(archive, node["$array"]) if "$array" in node else node

        if "model.json" not in archive.namelist():
            raise InputError(f"{path} is not a posekin model. Make one with `posekin train`.")
        model = json.loads(archive.read("model.json"), object_hook=fetch)
        if model["version"] > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {model['version']}, and this posekin reads up to "
                f"{FORMAT_VERSION}. Upgrade posekin."
            )
        return model["kind"], model["state"], model["version"]


def read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """One `.npy` member, with no pickles. A header that overstates its data allocates nothing."""
    with archive.open(name) as member:
        first_version = npy.read_magic(member) == (1, 0)
        read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
        shape, _, dtype = read_header(member)
        claimed = math.prod(shape) * dtype.itemsize
        if claimed > min(archive.getinfo(name).file_size, MAX_BYTES):
            raise ValueError(f"{name} claims {claimed:,} bytes, more than it can hold")
        member.seek(0)
        return npy.read_array(member, allow_pickle=False)


@contextmanager
def blaming(path: FilePath, expected: str = "a posekin model") -> Iterator[None]:
    """Turn the errors that a damaged archive causes into one that names the file."""
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged, or is not {expected} ({error}).") from error
