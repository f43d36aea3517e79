"""The library that a Lifter keeps, so that new examples can be learned beside the old."""

from collections.abc import Sequence

import numpy as np

from posekin.poses.poses import Poses
from posekin.poses.rig import Rig
from posekin.repair import shapes
from posekin.storage.archive import State

_KEPT = ("positions", "clip", "fps", "edges", "pairs", "parents", "units")


def completed(library: Poses) -> Poses:
    """A prepared library, with each missing point where the rest of its pose suggests."""
    positions = library.usable()
    if np.isnan(positions).any():
        positions = shapes.completed(positions.astype(float), rotate=True)
    kept = state(library) | {"positions": positions.astype(np.float32)}
    return from_state(kept, library.keypoints)


def extended(library: Poses, more: Poses) -> Poses:
    """A library followed by `more` of the same conventions, completed. A still is a short clip."""
    clip = None
    if library.is_video:
        old, new = (np.diff(part.tracks().split().bounds) for part in (library, more))
        clip = np.arange(len(old) + len(new)).repeat(np.r_[old, new])
    return completed(library.replace(positions=np.r_[library.positions, more.usable()], clip=clip))


def state(library: Poses) -> State:
    """For a model file."""
    return {name: getattr(library, name) for name in _KEPT} | {
        "rig": library.rig and library.rig.state()
    }


def from_state(kept: State, keypoints: Sequence[str]) -> Poses:
    """The library again."""
    rig = Rig.from_state(kept["rig"]) if kept["rig"] else None
    return Poses(keypoints=keypoints, up="y", rig=rig, **{name: kept[name] for name in _KEPT})
