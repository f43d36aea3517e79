"""The marker names of Pose2Sim's OpenSim models."""

import numpy as np

from posekin.body.rig.rotations import across, cross, norm, unit
from posekin.body.segments import SIDES
from posekin.errors import InputError
from posekin.formats.mocap.mot import along_x
from posekin.formats.text import plain_names
from posekin.poses.names import canonical
from posekin.poses.poses import Poses
from posekin.wording import listed

_PARTS = ("shoulder", "elbow", "wrist", "hip", "knee", "ankle", "heel", "big_toe", "small_toe")
_MARKERS = {"nose": "Nose", "neck": "Neck", "head_top": "Head", "pelvis": "Hip"} | {
    f"{side}_{part}": side[0].upper() + part.title().replace("_", "")
    for side in SIDES
    for part in _PARTS
}
# Pose2Sim's heel is above its toes, and its knee behind the line from hip to ankle. The built-in
# human's are moved there, so that its inverse kinematics reads a flat foot and a straight leg so.
_HEEL_RISE = 0.09  # foot lengths
_KNEE_SETBACK = 0.008  # lengths from hip to ankle
_BUILT_IN = {"sacrum", "chest"} | {f"{s}_{p}" for s in SIDES for p in _PARTS}
_TIP_OVER_BALL = 1.4  # distances from the ankle, of its BigToe and of the ball of the foot


def as_pose2sim(poses: Poses, scheme: str) -> tuple[Poses, list[str]]:
    """Y-up `poses` along +x under Pose2Sim's names, with `Hip` and `BigToe` made if need be."""
    if scheme.lower() != "pose2sim":
        raise InputError(f"--marker-names is {scheme!r}; the one choice is pose2sim.")
    joints = canonical(poses.keypoints, poses.parents)
    # A keypoint that only shares a marker's name, such as a rig's Head, must not pass for it.
    others = [f"{name}_" if name in _MARKERS.values() else name for name in poses.keypoints]
    names = [_MARKERS.get(joint, other) for joint, other in zip(joints, others, strict=True)]
    poses, notes = along_x(poses)
    positions = poses.usable()
    if "Hip" not in names and {"LHip", "RHip"} <= set(names):
        middle = positions[:, [names.index("LHip"), names.index("RHip")]].mean(1, keepdims=True)
        positions, names = np.concatenate([positions, middle], axis=1), [*names, "Hip"]
    for side in SIDES:
        if set(joints) >= _BUILT_IN:
            ankle, heel, toe = (joints.index(f"{side}_{p}") for p in ("ankle", "heel", "big_toe"))
            sole, lift = (positions[:, [toe, ankle]] - positions[:, [heel]]).transpose(1, 2, 0)
            positions[:, heel] += (_HEEL_RISE * norm(sole) * unit(across(lift, unit(sole)))).T
            hip, left, right = (positions[:, joints.index(f"{s}_hip")].T for s in (side, *SIDES))
            back = cross(positions[:, ankle].T - hip, unit(right - left))
            positions[:, joints.index(f"{side}_knee")] += _KNEE_SETBACK * back.T
            notes.append("The heels and knees were moved slightly, to suit Pose2Sim's markers.")
        tip = _MARKERS[f"{side}_big_toe"]
        if tip not in names and {f"{side}_ankle", f"{side}_toe"} <= set(joints):
            ankle, ball = joints.index(f"{side}_ankle"), joints.index(f"{side}_toe")
            positions[:, ball] += (_TIP_OVER_BALL - 1) * (positions[:, ball] - positions[:, ankle])
            names[ball] = tip
            notes.append("The ball of each foot was moved forward, to stand for the BigToe marker.")
    unknown = [name for name in names if name not in _MARKERS.values()]
    if len(unknown) == len(names):
        raise InputError("Pose2Sim's markers are a person's, and none of these keypoints is one.")
    if unknown:
        notes.append(f"Pose2Sim has no marker for {listed(unknown)}, which OpenSim will ignore.")
    kept = {name: getattr(poses, name) for name in ("fps", "frame", "time", "units")}
    return Poses(positions, plain_names(names), **kept), notes
