"""Knee, hip, elbow and shoulder angles, with error bars."""

from dataclasses import dataclass

import numpy as np

from posekin.body.rotations import cross, dot, frame_of, inverse, norm, rotate
from posekin.poses.names import canonical
from posekin.poses.poses import Poses
from posekin.threads import in_chunks

_SIDES = {"left": 1, "right": -1}
_LIMBS = (("hip", "knee", "ankle"), ("shoulder", "elbow", "wrist"))
_TRUNK = ("left_hip", "right_hip", "left_shoulder", "right_shoulder")
_LEAST_FLEXION = -110  # degrees; flexion runs from here to 250, so that overhead is not a seam
_Z90 = 1.645
_CHUNK = 4096

Points = dict[str, np.ndarray]  # (3, ...) by standard name


@dataclass(frozen=True)
class Angles:
    """Joint angles in degrees: one row for each row of the poses, one column for each name.

    `std`, and the 90 % interval from `low` to `high`, are None unless the poses have `std`.
    """

    names: tuple[str, ...]
    degrees: np.ndarray
    std: np.ndarray | None = None
    low: np.ndarray | None = None
    high: np.ndarray | None = None


def joint_angles(poses: Poses) -> Angles:
    """The angles that these keypoints define, which is none in 2D. NaN where a point is missing.

    Knee and elbow flexion is 0 for a straight limb. Hip and shoulder angles are 0 for a limb that
    hangs along the trunk; flexion is positive forward, and abduction outward.
    """
    joints = canonical(poses.keypoints, poses.parents) if poses.n_dims == 3 else ()
    limbs = [f"{side}_{part}" for side in _SIDES for limb in _LIMBS for part in limb]
    index = {name: joints.index(name) for name in limbs if name in joints}
    names = tuple(_measure(dict.fromkeys(index, np.zeros((3, 0)))))
    if not names:
        return Angles((), np.empty((len(poses), 0)))

    def measure(positions: np.ndarray) -> np.ndarray:
        """(..., A) from (..., K, 3)."""
        points = np.ascontiguousarray(positions[..., list(index.values()), :].T, float)
        return np.array(
            list(_measure(dict(zip(index, points.swapaxes(0, 1), strict=True))).values())
        ).T

    def work(start: int, stop: int) -> np.ndarray:
        part = poses[start:stop]
        degrees = measure(part.usable())
        if part.std is None:
            return degrees[None]
        draws = np.random.default_rng(0).normal(size=(32, *part.positions.shape[1:]))
        errors = measure(part.positions[:, None] + part.std[:, None] * draws) - degrees[:, None]
        std = np.sqrt(np.mean(errors**2, axis=1))
        return np.array([degrees, std, degrees - _Z90 * std, degrees + _Z90 * std])

    return Angles(names, *np.concatenate(in_chunks(work, len(poses), _CHUNK), axis=1))


def _measure(points: Points) -> Points:
    """Every angle that the points at hand define."""
    radians = {}
    has_trunk = all(name in points for name in _TRUNK)
    if has_trunk:
        left_hip, right_hip, left_shoulder, right_shoulder = (points[name] for name in _TRUNK)
        up = left_shoulder + right_shoulder - left_hip - right_hip
    for top, hinge, end in _LIMBS:
        if has_trunk:
            to_trunk = inverse(frame_of(points[f"left_{top}"] - points[f"right_{top}"], up))
        for side, outward in _SIDES.items():
            a, b, c = (points.get(f"{side}_{part}") for part in (top, hinge, end))
            if a is None or b is None:
                continue
            if c is not None:
                bend = np.arctan2(norm(cross(b - a, c - b)), dot(b - a, c - b))
                radians[f"{side}_{hinge}_flexion"] = bend
            if has_trunk:
                left, rise, forward = rotate(to_trunk, b - a)
                flexion = np.arctan2(forward, -rise)
                flexion += 2 * np.pi * (flexion < np.radians(_LEAST_FLEXION))
                radians[f"{side}_{top}_flexion"] = flexion
                abduction = np.arctan2(outward * left, np.hypot(rise, forward))
                radians[f"{side}_{top}_abduction"] = abduction
                if top == "shoulder":
                    radians[f"{side}_{top}_elevation"] = np.arctan2(np.hypot(left, forward), -rise)
    return {name: np.degrees(angle) for name, angle in radians.items()}
