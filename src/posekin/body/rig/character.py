"""`Character`: a user's rig, understood as a person from its names and its rest pose."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from posekin.body.rig import rotations as rot
from posekin.body.rig.kinematics import mover_of, pose
from posekin.body.rig.person import LIMBS
from posekin.body.segments import LEG, middle
from posekin.errors import InputError
from posekin.poses.names import canonical
from posekin.poses.rig import Rig
from posekin.wording import listed

TOE_BEND = 20  # degrees, past which a foot rolls from its ball onto its toes
_STANDS = 0.7  # legs: the least by which a standing body's ankles are below its hips
_SPLAYED = 0.2  # legs: a foot this far to the side of its hip is tilted with its leg, as CMU's are
_AHEAD = 0.05  # legs: the least by which a ball is ahead of its ankle, and a heel is behind it
_SOLE = 0.12  # legs: the most by which the lowest joint of a standing foot is above the floor


@dataclass(frozen=True)
class Foot:
    """A character's foot at rest.

    Attributes:
        turn: (3, 3, 1) from a foot that is flat and points to the front.
        supports: (3, 3, 1) its heel, ball and fully bent toes, from the ankle, in its own axes.
        heights: (3, 1) of each above the floor when the foot rests on it.
        ball: The joint at the ball.
    """

    turn: np.ndarray
    supports: np.ndarray
    heights: np.ndarray
    ball: int


@dataclass(frozen=True)
class Character:
    """A rig whose posture is a standing one.

    Attributes:
        joints: Index by standard name.
        axes: (3, 3, 1) the character's left, up and front, as columns, in the rig's axes.
        rest: (J, 3, 1) the joints' places along `axes`, in legs.
        leg: The length of thigh and shank, in the rig's units.
    """

    rig: Rig
    joints: dict[str, int]
    axes: np.ndarray
    rest: np.ndarray
    leg: float

    @classmethod
    def of(cls, rig: Rig) -> Self:
        """Standing as its offsets have it, or if they make no body, as in its posture."""
        joints = {name: i for i, name in enumerate(canonical(rig.joints, rig.parents))}
        for limb in LIMBS:
            if not all(name in joints for name in limb) or not all(
                joints[limb[i]] in rig.chain(joints[limb[i + 1]]) for i in (0, 1)
            ):
                raise InputError(
                    f"No chain of joints is named as {listed(limb)}. Use names such as Mixamo's, "
                    "CMU's, or those of Rigify's metarig."
                )
        if len(rig.position_channels[mover_of(rig)][0]) < 3:
            raise InputError("Its root needs three position channels.")
        unturned = np.zeros(len(rig.posture))
        for offset, (letters, columns) in zip(rig.offsets, rig.position_channels, strict=True):
            unturned[columns] = offset[["xyz".index(letter) for letter in letters]]
        for posture in (unturned, rig.posture):
            places = pose(rig, posture[:, None])[0][:-1]
            limbs = np.array([[places[joints[name]] for name in limb] for limb in LIMBS])
            at = {name: places[joint] for name, joint in joints.items()}
            trunk = rot.unit(middle(at, "shoulder") - middle(at, "hip"))[:, 0]
            axis = int(np.abs(trunk).argmax())
            up = rot.IDENTITY[axis] * np.sign(trunk[axis])
            left = rot.unit(rot.across(at["left_hip"] - at["right_hip"], up))
            bones = np.linalg.norm(np.diff(limbs, axis=1), axis=2)
            drops = ((limbs[:2, 0] - limbs[:2, 2]) * up).sum(axis=1)
            if left.any() and bones.all() and (drops > _STANDS * bones[:2].sum(axis=1)).all():
                axes, leg = rot.frame_of(left, up), float(bones[:2].sum() / 2)
                name = "-" * bool(trunk[axis] < 0) + "xyz"[axis]
                rest = axes[..., 0].T @ places / leg
                toe = joints.get("left_toe", ankle := joints["left_ankle"])
                if rest[toe, 2] < rest[ankle, 2] - _AHEAD:
                    raise InputError("Its toes point backward: left and right seem exchanged.")
                return cls(replace(rig, posture=posture, up=name), joints, axes, rest, leg)
        raise InputError("It stands neither at rest nor in its first frame. Export it in a T pose.")

    def fork(self, *names: str) -> int:
        """The last joint that carries all of these."""
        return max(set.intersection(*(set(self.rig.chain(self.joints[name])) for name in names)))

    @property
    def pelvis(self) -> int:
        """The joint that carries the legs and the spine."""
        return self.fork("left_hip", "right_hip", "left_shoulder")

    def foot(self, side: str) -> Foot:
        """Its ball is the toe's joint, or its tip where that is not ahead of the ankle."""
        hip, _, ankle = (self.joints[f"{side}_{part}"] for part in LEG)
        below = [joint for joint in range(len(self.rest)) if ankle in self.rig.chain(joint)]
        offsets, lean = self.rest[below] - self.rest[ankle], self.rest[hip] - self.rest[ankle]
        up = rot.unit(lean * [[abs(lean[0, 0]) > _SPLAYED], [1], [0]])
        end = int(offsets[:, 2].argmax())
        front = offsets[end] if offsets[end, 2] > _AHEAD else rot.IDENTITY[2]
        turn = rot.frame_of(rot.cross(up, front), up)
        parts = dict(zip(below, turn[..., 0].T @ offsets, strict=True))
        ball, end = self.joints.get(f"{side}_toe", ankle), below[end]
        ball = ball if ball in parts and parts[ball][2] > _AHEAD else end
        sole = min(part[1, 0] for part in parts.values())
        if 0 < self.rest[ankle, 1, 0] + sole < _SOLE:  # it stands on zero
            sole = -self.rest[ankle, 1, 0]
        bend = rot.turned(rot.IDENTITY, "X", np.array([[-TOE_BEND]]))
        toes = parts[ball] + bend[:, 2] * (parts[end] - parts[ball])[2]
        heights = np.array([[0], parts[ball][1] - sole, parts[ball][1] - sole])
        return Foot(turn, np.array([[[0], [sole], [-_AHEAD]], parts[ball], toes]), heights, ball)
