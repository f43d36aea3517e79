"""A person's rest pose, and how the trunk, head and feet are turned from it.

The rest pose is a T with y up and x to the person's left, so it faces +z.
"""

import numpy as np

from posekin.body.human.anatomy import ADULT, KEYPOINTS, PARENTS
from posekin.body.rig import rotations as rot
from posekin.body.segments import ARM, LEG, SIDES, Points, middle

LIMBS = [[f"{side}_{joint}" for joint in limb] for limb in (LEG, ARM) for side in SIDES]
FACE = ["nose", "left_ear", "right_ear", "left_eye", "right_eye", "head_top"]
SOLE = ("heel", "toe", "big_toe", "small_toe")
T_TRUNK = 510  # mm from the hips to the shoulders of the adult below

# Each joint's parent, and its offset in mm. Legs, face and feet are the built-in human's.
_TRUNK = {
    "lower_back": ("pelvis", 0, 60, 0), "mid_back": ("lower_back", 0, 95, 0),
    "thorax": ("mid_back", 0, 95, 0), "neck": ("thorax", 0, 320, 0),
    "upper_neck": ("neck", 0, 55, 0), "head": ("upper_neck", 0, 55, 0),
    "sacrum": ("pelvis", 0, 81, -99), "chest": ("thorax", 0, 170, 112),
    "left_hip": ("pelvis", 106, 0, 0), "left_eye": ("head", 32, 60, 85),
    "left_collar": ("thorax", 30, 272, 0), "left_shoulder": ("left_collar", 156, 0, 0),
    "left_elbow": ("left_shoulder", 300, 0, 0), "left_wrist": ("left_elbow", 264, 0, 0),
}  # fmt: skip
T_POSE = {
    name.replace("left", side): (parent.replace("left", side), np.array([[sign * x], [y], [z]]))
    for name, (parent, x, y, z) in _TRUNK.items()
    for side, sign in zip(SIDES, (1.0, -1.0), strict=True)
}
for _name, _parent, _offset in zip(KEYPOINTS, PARENTS, ADULT.astype(float), strict=True):
    if _name != "spine":
        T_POSE.setdefault(_name, (KEYPOINTS[_parent], 1000 * _offset[:, None]))

_PRIOR = 0.002  # the weight of the neighbouring segment, for what a segment's points leave open
_ERECT = 0.85  # the cosine of a shank's tilt, above which its foot may be flat on the floor


def trunk_turns(points: Points) -> Points:
    """Rotations (3, 3, n) of pelvis, thorax, collars, neck and head, given hips and shoulders."""
    low, high = middle(points, "hip"), middle(points, "shoulder")
    pelvis = rot.frame_of(points["left_hip"] - low, high - low)
    back = points["neck"] - points["spine"] if {"neck", "spine"} <= points.keys() else high - low
    collars = rot.frame_of(points["left_shoulder"] - high, back)
    thorax = neck = _with_y(collars, back)
    if "head" in points:
        neck = _with_y(thorax, points["head"] - points.get("neck", high))
    pelvis = _fitted(points, ["left_hip", "right_hip", "sacrum"], pelvis)
    head = _fitted(points, FACE, neck, origin="head")
    return {"pelvis": pelvis, "thorax": thorax, "collars": collars, "neck": neck, "head": head}


def foot_turn(points: Points, side: str, pelvis: np.ndarray) -> np.ndarray:
    """The rotation (3, 3, n) of one foot, given its leg in y-up axes."""
    hip, knee, ankle = (points[f"{side}_{part}"].astype(float) for part in LEG)
    hinge = rot.cross(rot.unit(knee - hip), rot.unit(ankle - knee)) + pelvis[:, 0] / 2
    shank = _with_y(rot.frame_of(hinge, knee - ankle), knee - ankle)
    sole = [name for part in SOLE if (name := f"{side}_{part}") in points]
    if len(sole) > 1 and f"{side}_heel" in sole:
        return _fitted(points, sole, shank)
    # Skeletons put the ankle at various heights above the toe. The lowest frames show a flat foot.
    foot = _fitted(points, sole, shank, origin=f"{side}_ankle")
    pitch = np.degrees(np.arcsin(foot[1, 2].clip(-1, 1)))
    flat = pitch[(ankle[1] <= np.quantile(ankle[1], 0.3)) & (shank[1, 1] > _ERECT)]
    return rot.turned(foot, "X", np.array([[np.median(flat) if len(flat) else 0]]))


def _with_y(turn: np.ndarray, direction: np.ndarray) -> np.ndarray:
    return rot.compose(rot.swing(turn[:, 1], rot.unit(direction.astype(float))), turn)


def _fitted(points: Points, names: list[str], prior: np.ndarray, origin: str = "") -> np.ndarray:
    """The rotation that best takes one segment's points from the T pose. `origin` is its joint."""
    found = [name for name in (*names, origin) if name in points]
    if len(found) < 2:
        return prior
    rest = np.array([T_POSE[name][1] * (name != origin) for name in found])
    seen = np.array([points[name] for name in found], float)
    rest, seen = rest - rest.mean(axis=0), seen - seen.mean(axis=0)
    weight = _PRIOR * np.linalg.norm(rest) * np.linalg.norm(seen, axis=(0, 1)) + 1e-30
    starts, ends = (rest, rot.IDENTITY), (seen, weight * rot.inverse(prior))
    return rot.best_rotation(np.concatenate(starts), np.concatenate(ends))
