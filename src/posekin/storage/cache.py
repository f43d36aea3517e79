"""A per-user cache of the models that are built on first use."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from platformdirs import user_cache_path

from posekin.errors import InputError
from posekin.storage.archive import Saveable

Model = TypeVar("Model", bound=Saveable)

_PACKAGE = Path(__file__).parents[1]
_NO_PART_IN_MODELS = {"cli", "batch", "report", "formats"}
_KEPT_VERSIONS = 3  # several installations may share one cache


def cache_folder() -> Path:
    """The user's cache, or the environment's POSEKIN_CACHE."""
    return Path(os.environ.get("POSEKIN_CACHE") or user_cache_path("posekin"))


def cached(name: str, kind: type[Model], build: Callable[[], Model]) -> Model:
    """The model that this very installation stored under `name`, or else `build()`, stored.

    A damaged entry is rebuilt, and a folder that cannot be written only costs time. Entries appear
    whole, so processes may race.
    """
    folder = cache_folder()
    path = folder / f"{name}.{_fingerprint()}.posekin"
    with suppress(InputError, OSError):
        return kind.load(path)
    model = build()
    with suppress(InputError, OSError):
        model.save(path)
        versions = sorted(folder.glob(f"{name}.*.posekin"), key=os.path.getmtime)
        for old in versions[:-_KEPT_VERSIONS]:
            old.unlink()
    return model


def _fingerprint() -> str:
    """Changes with any code or data that a model may have been built from."""
    digest = hashlib.sha256()
    for path in sorted(_PACKAGE.rglob("*")):
        parts = {*path.relative_to(_PACKAGE).parts}
        if not parts & {"__pycache__", *_NO_PART_IN_MODELS} and path.is_file():
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
