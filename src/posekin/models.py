"""Open a model file of any kind."""

from typing import Any

import posekin
from posekin import archive

_KINDS = ("LocalGPRegressor", "OrderConstraints", "Repairer", "Lifter", "ImageLifter")


def load(path: archive.FilePath) -> Any:
    """Read a `.posekin` file, and return the model that was saved in it."""
    kind, state = archive.load(path)
    with archive.blaming(path):
        if kind not in _KINDS:
            raise ValueError(f"unknown kind of model {kind!r}")
        return getattr(posekin, kind).from_state(state)
