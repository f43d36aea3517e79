"""The marker names of Pose2Sim's OpenSim models."""

import numpy as np

from posekin.errors import InputError
from posekin.formats.text import listed, plain_names
from posekin.poses.names import canonical
from posekin.poses.poses import Poses

_PARTS = ("shoulder", "elbow", "wrist", "hip", "knee", "ankle", "heel", "big_toe", "small_toe")
_MARKERS = {"nose": "Nose", "neck": "Neck", "head_top": "Head", "pelvis": "Hip"} | {
    f"{side}_{part}": side[0].upper() + part.title().replace("_", "")
    for side in ("left", "right")
    for part in _PARTS
}
_MIDDLES = {"Neck": ("LShoulder", "RShoulder"), "Hip": ("LHip", "RHip")}


def as_pose2sim(poses: Poses, scheme: str) -> tuple[Poses, list[str]]:
    """`poses` under Pose2Sim's names, with the Neck and Hip that it too puts between the sides."""
    if scheme.lower() != "pose2sim":
        raise InputError(f"--marker-names is {scheme!r}; the one choice is pose2sim.")
    joints = canonical(poses.keypoints, poses.parents)
    # A keypoint that only shares a marker's name, such as a rig's Head, must not pass for it.
    others = [f"{name}_" if name in _MARKERS.values() else name for name in poses.keypoints]
    names = [_MARKERS.get(joint, other) for joint, other in zip(joints, others, strict=True)]
    unknown = [name for name in names if name not in _MARKERS.values()]
    if len(unknown) == len(names):
        raise InputError("Pose2Sim's markers are a person's, and none of these keypoints is one.")
    positions = poses.usable()
    for middle, sides in _MIDDLES.items():
        if middle not in names and set(sides) <= set(names):
            between = positions[:, [names.index(side) for side in sides]].mean(
                axis=1, keepdims=True
            )
            positions = np.concatenate([positions, between], axis=1)
            names.append(middle)
    kept = {name: getattr(poses, name) for name in ("fps", "frame", "time", "units")}
    notes = [f"Pose2Sim has no marker for {listed(unknown)}."] if unknown else []
    return Poses(positions, plain_names(names), **kept), notes
