"""Digests of everything that a result depends on: its input, the work, and posekin itself."""

import functools
import hashlib
import io
import pickle
from pathlib import Path
from typing import Any

from posekin.batch.job import Work
from posekin.formats.detect import companions
from posekin.storage.archive import Saveable
from posekin.storage.ownership import digest, digest_of_all, files_under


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


def of_input(source: Path) -> str:
    """The digest of a recording, whose clips may be sub-folders, and of what it is read with."""
    return digest_of_all([*files_under(source), *companions(source)])


def of_work(frozen: bytes, also_read: list[Path]) -> str:
    """The digest of posekin, of frozen work, and of the files that its options name."""
    return "".join([of_posekin(), hashlib.sha256(frozen).hexdigest(), *map(of_input, also_read)])


@functools.cache
def of_posekin() -> str:
    """The digest of this package's files: two installs from git can share a version number."""
    return digest(Path(__file__).parents[1])
