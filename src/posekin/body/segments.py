"""A person's segments from keypoints, as the coordinates of OpenSim's Rajagopal model.

Its frames have x forward, y up and z to the right, and its ball joints turn about z, x and then y.
Vectors are (3, n) and rotations (3, 3, n), as in `rig.rotations`.
"""

import numpy as np

from posekin.body.axes import to_y_up
from posekin.body.rig import rotations as rot
from posekin.poses.names import canonical
from posekin.poses.poses import Poses

Points = dict[str, np.ndarray]  # (3, n), by standard name
Limb = tuple[str, str, str]

SIDES = {"left": -1, "right": 1}  # along z
LEG, ARM = ("hip", "knee", "ankle"), ("shoulder", "elbow", "wrist")
TRUNK = ("left_hip", "right_hip", "left_shoulder", "right_shoulder")
PELVIS = [f"pelvis_{name}" for name in ("tilt", "list", "rotation", "tx", "ty", "tz")]
TOES = ("big_toe", "small_toe", "toe")  # the last is the ball, which lies above the sole

# With every coordinate at zero: the degrees by which each line, taken upward, leans back. They are
# the model's, but for the sacrum's, which keeps lumbar extension near zero in people who walk.
_LEAN = {"sacrum": 56.5, "trunk": 4.4, "thigh": -1.1, "shank": -0.3, "arm": 2.6, "forearm": -3.6}
_ELBOW_AXIS = 13.0  # degrees forward of z
_ANKLE_TO_TOES = 17.0  # degrees below the sole
_LUMBAR_JOINT = (-0.083, 0.300, 0.0)  # from between the hips, in trunk lengths
_PELVIS_ORIGIN = (0.106, 0.147, 0.0)
_STRAIGHT = 0.1  # the squared sine of the bend (18°) below which a hinge says little of its axis


def points_of(poses: Poses, positions: np.ndarray) -> Points:
    """`positions` (n, K, 3) as (3, n) under the standard names of `poses`' keypoints."""
    names = canonical(poses.keypoints, poses.parents)
    return dict(zip(names, positions.transpose(1, 2, 0), strict=True))


def middle(points: Points, part: str) -> np.ndarray:
    """(3, n) halfway between the left and the right `part`."""
    return np.add(points[f"left_{part}"], points[f"right_{part}"], dtype=float) / 2


def ground_frames(poses: Poses) -> np.ndarray | None:
    """(n, 3, 3) with columns forward, up and right; None without hips, or if up is not known.

    Forward is the line that each track travels along, in the direction that it mostly faces. For
    one that stays in place or steps sideways, it is the line that it faces along.
    """
    points = points_of(poses, poses.usable())
    up = to_y_up(poses.up)[:, 1] if poses.up else poses.vertical
    if up is None or not points.keys() >= set(TRUNK) or not len(poses):
        return None
    up = rot.unit(np.broadcast_to(up, (len(poses), 3)).T)
    level = rot.perpendicular(rot.unit(np.nansum(up, axis=1, keepdims=True)))
    east = rot.unit(rot.across(level, up))
    north, tracks = rot.cross(up, east), poses.tracks()

    def bearing(vectors: np.ndarray) -> np.ndarray:
        return (rot.dot(vectors, east) + 1j * rot.dot(vectors, north))[tracks.order]

    def total(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(np.nan_to_num(values), tracks.bounds[:-1])

    left, right, shoulder = (points[name] for name in TRUNK[:3])
    facing = 1j * bearing(rot.unit(right - left))
    steps = np.diff(bearing(left + right) / 2, prepend=np.nan)
    travel = total(np.where(np.isinf(tracks.step), 0, steps))
    line = np.sqrt(total(facing**2))  # squared, so that the way there and the way back agree
    trunk = total(rot.norm(shoulder - left)[tracks.order]) / np.diff(tracks.bounds)
    travels = (abs(travel) > 2 * trunk) & ((travel**2 * line.conj() ** 2).real > 0)
    line = np.where(travels, travel, line)
    line *= np.copysign(1, (total(facing) * line.conj()).real)
    heading = np.empty(len(poses))
    heading[tracks.order] = np.angle(line)[tracks.track]
    forward = np.cos(heading) * east + np.sin(heading) * north
    return np.array([forward, up, rot.cross(forward, up)]).T


def coordinates(points: Points, *, for_model: bool = False) -> Points:
    """Degrees by the model's names, for those that the points allow; `guessed` lists the weak ones.

    The pelvis's assume that y is up, and take its rotation first, so that tilt and list keep their
    meaning when a person turns. `for_model` takes the model's order, and adds the arms.
    """
    found = {}
    for side in SIDES:
        if (foot := _foot(points, side)) and {f"{side}_knee", f"{side}_ankle"} <= points.keys():
            shank = points[f"{side}_knee"] - points[f"{side}_ankle"]
            found[f"ankle_angle_{side[0]}"] = 90 + foot[1] - between(foot[0], shank)
    if not points.keys() >= set(TRUNK):
        return found

    def joint(names: str, parent: np.ndarray, child: np.ndarray, side: str = "") -> None:
        angles = _euler(rot.compose(rot.inverse(parent), child), "ZXY")
        angles[1:] *= SIDES.get(side, 1)
        found.update(zip(names.replace("?", side[:1]).split(), angles, strict=True))

    left, right, left_shoulder, right_shoulder = (points[name] for name in TRUNK)
    hips, shoulders = (left + right) / 2, (left_shoulder + right_shoulder) / 2
    line, top = ("sacrum", points["sacrum"]) if "sacrum" in points else ("trunk", shoulders)
    pelvis = _frame(rot.across(top - hips, rot.unit(right - left)), right - left, _LEAN[line])
    lumbar, origin = (
        hips + rot.norm(shoulders - hips) * rot.rotate(pelvis, np.array(offset))
        for offset in (_LUMBAR_JOINT, _PELVIS_ORIGIN)
    )
    torso = _frame(shoulders - lumbar, right_shoulder - left_shoulder)
    turns = _euler(pelvis, "ZXY") if for_model else _euler(pelvis, "YXZ")[::-1]
    found.update(zip(PELVIS, [*turns, *origin], strict=True))
    joint("lumbar_extension lumbar_bending lumbar_rotation", pelvis, torso)
    if points.keys() >= {"nose", "left_ear", "right_ear"}:
        ears = points["right_ear"] - points["left_ear"]
        head = _frame(rot.cross(ears, points["nose"] - points["left_ear"]), ears)
        joint("neck_extension neck_bending neck_rotation", torso, head)
    for side, sign in SIDES.items():
        if leg := _limb(points, side, LEG):
            foot = _foot(points, side)
            hint = rot.cross(foot[0], leg[1]) if foot else _untwisted(pelvis, leg[0])
            femur, bend = _hinged(*leg, rot.cross(leg[1], leg[0]), hint, _LEAN["thigh"])
            joint("hip_flexion_? hip_adduction_? hip_rotation_?", pelvis, femur, side)
            found[f"knee_angle_{side[0]}"] = np.maximum(_LEAN["shank"] - bend, 0)
        if for_model and (arm := _limb(points, side, ARM)):
            humerus, bend = _hinged(*arm, rot.cross(*arm), _untwisted(torso, arm[0]), _LEAN["arm"])
            humerus = rot.turned(humerus, "Y", np.array([[-sign * _ELBOW_AXIS]]))
            joint("arm_flex_? arm_add_? arm_rot_?", torso, humerus, side)
            found[f"elbow_flex_{side[0]}"] = np.maximum(bend - _LEAN["forearm"], 0)
    return found


def guessed(points: Points) -> dict[str, float]:
    """The coordinates that no keypoint shows, with their RMS error on recorded motion in degrees.

    Without a sacrum the pelvis follows the trunk. Without toes a straight leg is not twisted.
    """
    errors = {f"hip_rotation_{side[0]}": 9.0 for side in SIDES if not _foot(points, side)}
    tilted = {"pelvis_tilt": 9, "lumbar_extension": 12, "hip_flexion_l": 9, "hip_flexion_r": 9}
    return errors if "sacrum" in points else tilted | errors


def between(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The degrees between vectors."""
    return np.degrees(np.arctan2(rot.norm(rot.cross(a, b)), rot.dot(a, b)))


def _euler(rotation: np.ndarray, order: str) -> np.ndarray:
    """Degrees (3, n), NaN where points were missing or did not span a frame."""
    known = rot.dot(rot.cross(rotation[0], rotation[1]), rotation[2]) > 0.5
    return np.where(known, rot.euler_angles(np.where(known, rotation, rot.IDENTITY), order), np.nan)


def _frame(up: np.ndarray, right: np.ndarray, lean: float = 0.0) -> np.ndarray:
    """The frame whose z is nearest to `right`, and in which `up` leans back by `lean`."""
    return rot.turned(rot.frame_of(up, right)[:, [2, 0, 1]], "Z", np.array([[-lean]]))


def _limb(points: Points, side: str, joints: Limb) -> tuple[np.ndarray, np.ndarray] | None:
    """The upward directions of a limb's upper and lower bone."""
    at = [points[name] for joint in joints if (name := f"{side}_{joint}") in points]
    return (rot.unit(at[0] - at[1]), rot.unit(at[1] - at[2])) if len(at) == 3 else None


def _foot(points: Points, side: str) -> tuple[np.ndarray, float] | None:
    """The direction toward the toes, and the degrees by which it points below the sole."""
    toes = [points[name] for toe in TOES if (name := f"{side}_{toe}") in points][:2]
    for part, slope in (("heel", 0.0), ("ankle", _ANKLE_TO_TOES)):
        if toes and f"{side}_{part}" in points:
            return rot.unit(np.mean(toes, axis=0) - points[f"{side}_{part}"]), slope
    return None


def _untwisted(parent: np.ndarray, bone: np.ndarray) -> np.ndarray:
    """The parent's z, carried along by the least turn of its y onto `bone`."""
    return rot.rotate(rot.swing(parent[:, 1], bone), parent[:, 2])


def _hinged(
    upper: np.ndarray, lower: np.ndarray, normal: np.ndarray, hint: np.ndarray, lean: float
) -> tuple[np.ndarray, np.ndarray]:
    """The upper bone's frame, and the degrees by which the lower leans back in it.

    The hinge's axis is the `normal` of the two bones, and `hint` as they straighten.
    """
    frame = _frame(upper, normal * rot.norm(normal) + _STRAIGHT * hint, lean)
    forward, up, _ = rot.rotate(rot.inverse(frame), lower)
    return frame, np.degrees(np.arctan2(-forward, up))
