"""Stand lifted poses upright, on a floor at zero."""

import numpy as np

from posekin.body.axes import feet_of, human_scale, to_y_up
from posekin.body.camera import body_size
from posekin.body.rig import rotations as rot
from posekin.poses.names import canonical
from posekin.poses.poses import Poses
from posekin.poses.tracking import bodies

# The usual height above the floor of a person's lowest keypoint, in metres, by the first of these
# that the skeleton has.
_CLEARANCES = {"heel": 0.003, "big_toe": 0.003, "toe": 0.03, "ankle": 0.08}
_STANDING = 0.25  # the quantile of a body's lowest point that is on the floor
_N_FRAMES = 120  # of a body, from which its vertical is found
_GUESS = np.radians(4)  # the usual error of a first guess at it
_LYING = 0.5  # the cosine with the picture's up, below which a person is not standing
_FOOTING = 0.04  # body sizes by which the lowest point of a standing body wanders
_LOOKS = 8  # independent ones at the floor, in a track


def is_lifted(poses: Poses) -> bool:
    """Whether these poses are in a camera's frame, and not one whose up is merely unstated."""
    return poses.up is None and (poses.std is not None or poses.vertical is not None)


def stand_upright(poses: Poses, up: str = "y") -> Poses:
    """Poses from a camera's frame, turned so that `up` is against gravity and stood on zero.

    With y up, x runs to the camera's right and z toward it, and the most prominent body starts
    above the origin. Individuals of one recording share the turn and the origin; other clips are
    each taken to have their own camera. Hypotheses are dropped, and `std` stays along the
    camera's axes.
    """
    poses = poses.replace(hypotheses=None, weights=None)  # before a slice reads them from disk
    positions = poses.positions.copy()
    seen = ~np.isnan(positions[..., 0]).all(axis=1)
    found = [rows[seen[rows]] for _, rows in bodies(poses) if seen[rows].any()]
    clearance, tilts = _clearance(poses), []
    for group in [found] if found and is_one_view(poses) else [[rows] for rows in found]:
        if poses.vertical is None:
            vertical = _find_up(poses[group[0][:: 1 + len(group[0]) // _N_FRAMES]])
        else:
            vertical = rot.unit(np.nansum(poses.vertical[np.hstack(group)], axis=0, dtype=float))
        tilts.append(np.degrees([np.arcsin(-vertical[2]), np.arctan2(vertical[0], -vertical[1])]))
        turn = _levelling(vertical).astype(positions.dtype)
        origin = np.nanmean(positions[group[0][0]], axis=0) @ turn
        for rows in group:
            turned = positions[rows] @ turn
            # One camera knows a body's height in the room only as well as it knows its size.
            lowest = np.fmin.reduce(turned[..., 1], axis=1)
            rests = np.zeros(0) if poses.contact is None else poses.contact[rows].max(axis=1) > 0.5
            origin[1] = np.quantile(lowest[rests] if rests.any() else lowest, _STANDING) - clearance
            positions[rows] = turned - origin
    notes = [_tilt_note(tilts)] if tilts else []
    standing = poses.replace(positions=positions, up="y", vertical=None)
    return with_up(standing, up).noting(*notes)


def with_up(poses: Poses, up: str) -> Poses:
    """Poses whose up axis is known, turned by quarters so that it is `up`."""
    assert poses.up
    if poses.up == up:
        return poses
    return poses.replace(positions=poses.positions @ (to_y_up(poses.up) @ to_y_up(up).T), up=up)


def is_one_view(poses: Poses) -> bool:
    """Whether the rows are individuals of one recording, in which none is twice in a frame."""
    if poses.individual is None or poses.frame is None or len(poses.files) > 1:
        return False
    who = np.unique(poses.individual, return_inverse=True)[1]
    return poses.is_video and len(np.unique(poses.frame * (who.max() + 1) + who)) == len(poses)


def _find_up(body: Poses) -> np.ndarray:
    """The unit vector (3,) against gravity, where no lifter gave it, as for poses from masks.

    A first guess is tilted until the body's lowest point keeps one height. That says much about a
    body that travels, and nothing about one that stays.
    """
    points = body.positions.astype(float)
    up = guess = _first_guess(body, points)
    wander = _FOOTING * body_size(points) + 1e-30
    for _ in range(8):  # least squares, reweighted so that jumps hardly count
        lowest = points[np.arange(len(points)), np.nanargmin(points @ up, axis=1)] / wander
        weights = 1 / (1 + (lowest @ up - np.median(lowest @ up)) ** 2)
        lowest -= np.average(lowest, axis=0, weights=weights)
        scatter = _LOOKS * (lowest.T * weights) @ lowest / len(lowest)
        up = rot.unit(np.linalg.solve(np.eye(3) + _GUESS**2 * scatter, guess))
    return up


def _first_guess(body: Poses, points: np.ndarray) -> np.ndarray:
    """A person's trunk is over their feet, and paws lie in a plane. Else the camera is level."""
    whole, is_foot = points[~np.isnan(points).any(axis=(1, 2))], feet_of(body)
    level = np.array([0.0, -1.0, 0.0])
    if len(whole) and is_foot.any():
        about = whole - whole[:, is_foot].mean(axis=1, keepdims=True)
        if human_scale(body):
            joints = canonical(body.keypoints, body.parents)
            is_trunk = [joint.endswith(("_hip", "_shoulder")) for joint in joints]
            if (up := rot.unit(about[:, is_trunk].sum(axis=(0, 1)))) @ level > _LYING:
                return up
        elif is_foot.sum() >= 4:
            paws = about[:, is_foot].reshape(-1, 3)
            normal = np.linalg.eigh(paws.T @ paws)[1][:, 0]
            return np.copysign(1, normal @ about.mean(axis=(0, 1))) * normal
    return level


def _levelling(vertical: np.ndarray) -> np.ndarray:
    """The rotation (3, 3) of row vectors that makes `vertical` y, and keeps x nearest to x."""
    right = np.eye(3)[0 if abs(vertical[0]) < 0.9 else 1]
    right = rot.unit(rot.across(right, vertical))
    return np.column_stack([right, vertical, np.cross(right, vertical)])


def _clearance(poses: Poses) -> float:
    """How far above the floor the lowest keypoint of a standing body is."""
    joints, metres = canonical(poses.keypoints, poses.parents), human_scale(poses)
    if not metres or any(joint.endswith("_end") for joint in joints):
        return 0.0
    return next((h for name, h in _CLEARANCES.items() if f"left_{name}" in joints), 0.0) / metres


def _tilt_note(tilts: list[np.ndarray]) -> str:
    if len(tilts) > 1:
        return f"Each of {len(tilts):,} clips was stood upright on a floor at zero."
    pitch, roll = tilts[0]
    return (
        f"Stood upright on a floor at zero: the camera seems to look {abs(pitch):.0f}° "
        f"{'down' if pitch > 0 else 'up'}, and to be {abs(roll):.0f}° askew."
    )
