"""Open a model file of any kind."""

from typing import Any

import posekin
from posekin.storage import archive

_KINDS = ("LocalGPRegressor", "OrderConstraints", "Repairer", "Lifter", "ImageLifter")


def load(path: archive.FilePath) -> Any:
    """Read a `.posekin` file, and return the model that was saved in it."""
    return archive.load_model(path, _class_of)


def _class_of(kind: str) -> Any:
    if kind not in _KINDS:
        raise ValueError(f"unknown kind of model {kind!r}")
    return getattr(posekin, kind)
