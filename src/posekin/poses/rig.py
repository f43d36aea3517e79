"""`Rig`: a hierarchy of joints with fixed offsets, as a BVH file declares it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from posekin.errors import InputError
from posekin.poses.poses import UP_AXES
from posekin.storage.fields import Record, State

MAX_JOINTS = 5000
MAX_DEPTH = 500


@dataclass(frozen=True, eq=False, repr=False)
class Rig(Record):
    """Joints, depth first, that channels of motion move.

    Attributes:
        joints: J distinct names.
        parents: (J,) index of each joint's parent, or -1.
        offsets: (J, 3) each joint's place in its parent's frame, at rest.
        channels: A string per joint, a letter per channel. x, y and z replace a coordinate of the
            offset. X, Y and Z turn the joint, in degrees, multiplied left to right. A tip with no
            channels is an End Site.
        posture: (C,) typical values of all channels. They show which way each hinge bends, and
            pose the joints about which nothing else is known.
        up: The axis that points up in this rig's motion.
    """

    joints: tuple[str, ...]
    parents: np.ndarray
    offsets: np.ndarray
    channels: tuple[str, ...]
    posture: np.ndarray
    up: str = "y"

    def __post_init__(self) -> None:
        n = len(self.joints)
        shapes = (self.parents.shape, self.offsets.shape, len(self.channels), self.posture.shape)
        if shapes != ((n,), (n, 3), n, (sum(map(len, self.channels)),)) or self.up not in UP_AXES:
            raise InputError("The rig's joints, offsets and channels do not fit together.")
        if not 0 < len(set(self.joints)) == n <= MAX_JOINTS:
            raise InputError(f"A rig needs 1 to {MAX_JOINTS:,} joints, each with its own name.")
        if not (np.isfinite(self.offsets).all() and np.isfinite(self.posture).all()):
            raise InputError("The rig holds a value that is not a finite number.")
        path = [-1]
        for joint, parent in enumerate(self.parents.tolist()):
            letters = self.channels[joint]
            if parent not in path or len(set(letters) & set("xyzXYZ")) < len(letters):
                raise InputError(f"The joint {self.joints[joint]!r} has a bad parent or channel.")
            path[path.index(parent) + 1 :] = [joint]
            if len(path) > MAX_DEPTH + 1:
                raise InputError(f"The rig is more than {MAX_DEPTH} joints deep, the limit.")

    def __repr__(self) -> str:
        return f"<Rig: {len(self.joints)} joints, {len(self.posture)} channels>"

    @cached_property
    def children(self) -> list[list[int]]:
        """Each joint's children. One more entry, at index -1, lists the roots."""
        return children_of(self.parents)

    @cached_property
    def position_channels(self) -> list[tuple[str, list[int]]]:
        """For each joint, the letters of its position channels, and their places among all."""
        return self._channels_among("xyz")

    @cached_property
    def rotation_channels(self) -> list[tuple[str, list[int]]]:
        """For each joint, the letters of its rotation channels, and their places among all."""
        return self._channels_among("XYZ")

    def chain(self, joint: int) -> list[int]:
        """The joints from the root down to this one."""
        return [*self.chain(int(self.parents[joint])), joint] if joint >= 0 else []

    def _channels_among(self, kind: str) -> list[tuple[str, list[int]]]:
        found, first = [], 0
        for letters in self.channels:
            chosen = [letter for letter in letters if letter in kind]
            found.append(("".join(chosen), [first + letters.index(letter) for letter in chosen]))
            first += len(letters)
        return found

    @classmethod
    def from_state(cls, state: State) -> Self:
        """The rig again. A pose file holds its arrays as JSON lists."""
        kinds = {"parents": int, "offsets": float, "posture": float}
        return super().from_state(state | {k: np.array(state[k], kinds[k]) for k in kinds})


def children_of(parents: np.ndarray | list[int]) -> list[list[int]]:
    """Each node's children, and last the roots."""
    children: list[list[int]] = [[] for _ in range(len(parents) + 1)]
    for child, parent in enumerate(parents):
        children[parent].append(child)
    return children


def edges_of(parents: np.ndarray) -> np.ndarray:
    """(E, 2) each parent beside its child."""
    children = np.flatnonzero(parents >= 0)
    return np.column_stack([parents[children], children])
