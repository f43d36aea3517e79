"""What an `ImageLifter` knows of its subject, and how it writes down the subject's pose."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from posekin.body.camera import body_size
from posekin.body.skeleton import Skeleton
from posekin.lifting.images.codes import Code, JointAngles, Positions
from posekin.poses.poses import Poses
from posekin.poses.rig import Rig
from posekin.storage.archive import State
from posekin.vision.figure import Figure

CODE_SCALE = 0.45  # body sizes in a unit of a code
_FIELDS = ("keypoints", "edges", "pairs", "parents", "units", "up")


@dataclass(frozen=True)
class Subject:
    """A skeleton.

    Attributes:
        like: Poses with no rows, which hold the names, edges, units and rig.
        size: The body size, in the poses' units or, in 2D, in sides of the cut-out.
        figure: Its usual shape, if poses can be placed before the camera.
    """

    like: Poses
    size: float
    code: Code
    figure: Figure | None

    @classmethod
    def of(cls, library: Poses, examples: np.ndarray, pose: str, *, placed: bool) -> Self:
        """For a complete library, and poses (n, K, C) as they will be learned."""
        size = body_size(examples)
        like = Poses(examples[:0], **{name: getattr(library, name) for name in _FIELDS})
        code: Code = Positions(CODE_SCALE * size)
        if pose == "2d":
            return cls(like.replace(units="px", up=None), size, code, None)
        bones = Skeleton.of(library)
        if pose == "angles":
            code = JointAngles.of(examples, bones)
        like = like.replace(up=None if placed else like.up, rig=library.rig)
        return cls(like, size, code, Figure.of(library, bones.tree) if placed else None)

    def decoded(self, codes: np.ndarray) -> np.ndarray:
        """Poses (n, T, K, C) for codes (n, T, G, C)."""
        poses = self.code.decode(codes.reshape(-1, *codes.shape[2:]))
        return poses.reshape(*codes.shape[:2], *poses.shape[1:])

    def real(self, poses: np.ndarray) -> np.ndarray:
        """The like of poses (n, K, C) that the code can hold. A mean of poses has short bones."""
        return self.code.decode(self.code.encode(poses))

    def state(self) -> State:
        """The parts, for a model file."""
        return {
            "like": {name: getattr(self.like, name) for name in ("positions", *_FIELDS)},
            "rig": self.like.rig and self.like.rig.state(),
            "size": self.size,
            "code": vars(self.code),
            "figure": self.figure and vars(self.figure),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """The subject again."""
        like = Poses(**state["like"], rig=state["rig"] and Rig.from_state(state["rig"]))
        code = (JointAngles if "tree" in state["code"] else Positions)(**state["code"])
        figure = state["figure"] and Figure.from_state(state["figure"], len(like.keypoints))
        return cls(like, float(state["size"]), code, figure)
