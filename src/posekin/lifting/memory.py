"""What a Lifter keeps of its library, so that new examples can be learned beside the old.

A file holds only statistics of the library's movements, from which no frame can be read back.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from posekin.body.axes import metres_per_unit
from posekin.body.movements import Movements
from posekin.body.skeleton import Skeleton
from posekin.poses.poses import Poses
from posekin.poses.rig import Rig
from posekin.repair import shapes
from posekin.storage.fields import State

_LABELS = ("keypoints", "edges", "pairs", "parents", "units")
_RECALLED = 3000, 60_000  # the fewest and the most poses that are drawn in place of a library


@dataclass(frozen=True)
class Memory:
    """Either a library or its statistics, of which each gives the other.

    Attributes:
        like: Poses with no rows, and with the library's keypoints, edges, units and rig.
        metres: In one of those units, if known.
    """

    like: Poses
    metres: float | None
    n_poses: int
    source: Poses | Movements

    @classmethod
    def of(cls, library: Poses) -> Self:
        """From a prepared library. Each missing point goes where the rest of its pose suggests."""
        positions = library.usable()
        if np.isnan(positions).any():
            positions = shapes.completed(positions.astype(float), rotate=True)
        like = _like({name: getattr(library, name) for name in _LABELS}, library.rig)
        whole = like.replace(
            positions=positions.astype(np.float32), clip=library.clip, fps=library.fps, up="y"
        )
        return cls(like, metres_per_unit(whole), len(whole), whole)

    @cached_property
    def library(self) -> Poses:
        """The poses, y up and without gaps; or new ones that move as they did."""
        if isinstance(self.source, Poses):
            return self.source
        drawn = self.source.sample(int(np.clip(self.n_poses, *_RECALLED)), np.random.default_rng(0))
        return self.like.replace(positions=drawn.positions, clip=drawn.clip, fps=drawn.fps, up="y")

    def extended(self, more: Poses) -> "Memory":
        """With `more` of the same conventions at the library's end. A still is a short clip."""
        library, clip = self.library, None
        if library.is_video:
            old, new = (np.diff(part.tracks().split().bounds) for part in (library, more))
            clip = np.arange(len(old) + len(new)).repeat(np.r_[old, new])
        positions = np.r_[library.positions, more.usable()]
        return self.of(library.replace(positions=positions, clip=clip))

    def state(self, skeleton: Skeleton) -> State:
        """For a model file."""
        movements, like = self.source, self.like
        if isinstance(movements, Poses):
            movements = Movements.fit(movements, skeleton, np.random.default_rng(0))
        labels = {name: getattr(like, name) for name in _LABELS}
        nested = {"rig": like.rig and like.rig.state(), "movements": movements.state()}
        return labels | nested | {"metres": self.metres, "n_poses": self.n_poses}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """The memory again. Version 1 holds the library's `positions`."""
        labels = {name: state[name] for name in _LABELS}
        like = _like(labels, Rig.from_state(state["rig"]) if state["rig"] else None)
        if "positions" in state:
            rows = {name: state[name] for name in ("positions", "clip", "fps")}
            return cls.of(like.replace(**rows))
        movements = Movements.from_state(state["movements"])
        return cls(like, state["metres"], int(state["n_poses"]), movements)


def _like(labels: State, rig: Rig | None) -> Poses:
    return Poses(np.empty((0, len(labels["keypoints"]), 3), np.float32), **labels, rig=rig)
