"""Knee, hip, elbow and shoulder angles, with error bars."""

from dataclasses import dataclass

import numpy as np

from posekin.body.rig.rotations import cross, dot, frame_of, inverse, norm, rotate
from posekin.poses.names import canonical
from posekin.poses.poses import Z_90, Poses
from posekin.threads import in_chunks

SIDES = {"left": 1, "right": -1}
LIMBS = (("hip", "knee", "ankle"), ("shoulder", "elbow", "wrist"))
_TRUNK = ("left_hip", "right_hip", "left_shoulder", "right_shoulder")
_JOINTS = [f"{side}_{part}" for side in SIDES for limb in LIMBS for part in limb]
_FLEXION = (-110, 250)  # so that overhead is not a seam
_RANGES = {
    **dict.fromkeys(("knee_flexion", "elbow_flexion", "shoulder_elevation"), (0, 180)),
    **dict.fromkeys(("hip_abduction", "shoulder_abduction"), (-90, 90)),
}
# The correlation of each keypoint's error with another's, about the middle of the hips. Measured on
# held-out clips of CMU's motion.
_FOLLOWS = {"right_hip": ("left_hip", -1.0), "right_shoulder": ("left_shoulder", 0.5)} | {
    f"{side}_{part}": (f"{side}_{leader}", share)
    for side in SIDES
    for part, leader, share in [("knee", "hip", 0.2), ("ankle", "knee", 0.65),
                                ("elbow", "shoulder", 0.6), ("wrist", "elbow", 0.65)]
}  # fmt: skip
_CHUNK = 512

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
    index = {name: joints.index(name) for name in _JOINTS if name in joints}
    names = tuple(_measure(dict.fromkeys(index, np.zeros((3, 0)))))
    if not names:
        return Angles((), np.empty((len(poses), 0)))

    chosen, draws = list(index.values()), _draws(list(index))

    def measure(positions: np.ndarray) -> np.ndarray:
        """(..., A) from the chosen keypoints (..., k, 3)."""
        points = np.ascontiguousarray(positions.T, np.float32).swapaxes(0, 1)
        return np.array(list(_measure(dict(zip(index, points, strict=True))).values())).T

    def work(start: int, stop: int) -> np.ndarray:
        part = poses[start:stop]
        pose = part.usable()[:, chosen]
        centre = np.nan_to_num(pose[:, :1])  # far from the origin, single precision is too coarse
        pose = (pose - centre).astype(np.float32)[:, None]
        degrees = measure(pose)
        if part.std is None:
            return degrees.swapaxes(0, 1)

        def squared_errors(others: np.ndarray) -> np.ndarray:
            errors = np.abs(measure(others) - degrees)
            return np.minimum(errors, 360 - errors) ** 2

        # Hypotheses know which points move together. Draws stand for the rest of `std`.
        left, variance = part.std[:, chosen] ** 2, 0.0
        if part.hypotheses is not None and part.weights is not None:
            hypotheses = part.hypotheses[:, :, chosen] - centre[:, None]
            variance = np.einsum("nt,nta->na", part.weights, squared_errors(hypotheses))
            left = left - np.einsum("nt,ntkc->nkc", part.weights, (hypotheses - pose) ** 2)
        spread = np.sqrt(np.maximum(left, 0)).astype(np.float32)[:, None]
        std = np.sqrt(variance + squared_errors(pose + spread * draws).mean(axis=1))
        low, high = degrees[:, 0] - Z_90 * std, degrees[:, 0] + Z_90 * std
        return np.array([degrees[:, 0], std, np.maximum(low, least), np.minimum(high, most)])

    least, most = np.array([_RANGES.get(name.split("_", 1)[1], _FLEXION) for name in names]).T
    parts = in_chunks(work, len(poses), _CHUNK)
    return Angles(names, *np.concatenate(parts, axis=1, dtype=float))


def _draws(names: list[str]) -> np.ndarray:
    """(draws, k, 3) errors of unit variance, correlated between keypoints as a lifter's are."""
    loadings = dict(zip(_JOINTS, np.eye(len(_JOINTS)), strict=True))
    for name, (leader, share) in _FOLLOWS.items():
        loadings[name] = share * loadings[leader] + np.sqrt(1 - share**2) * loadings[name]
    # Orthogonal columns have exactly the right second moments, which random ones would not.
    n = 3 * len(_JOINTS)
    white = np.linalg.qr(np.random.default_rng(0).normal(size=(n, n)))[0] * np.sqrt(n)
    mixing = np.array([loadings[name] for name in names])
    return (mixing @ white.reshape(n, -1, 3)).astype(np.float32)


def _measure(points: Points) -> Points:
    """Every angle that the points at hand define."""
    radians = {}
    has_trunk = all(name in points for name in _TRUNK)
    if has_trunk:
        left_hip, right_hip, left_shoulder, right_shoulder = (points[name] for name in _TRUNK)
        up = left_shoulder + right_shoulder - left_hip - right_hip
    for top, hinge, end in LIMBS:
        if has_trunk:
            to_trunk = inverse(frame_of(points[f"left_{top}"] - points[f"right_{top}"], up))
        for side, outward in SIDES.items():
            a, b, c = (points.get(f"{side}_{part}") for part in (top, hinge, end))
            if a is None or b is None:
                continue
            if c is not None:
                bend = np.arctan2(norm(cross(b - a, c - b)), dot(b - a, c - b))
                radians[f"{side}_{hinge}_flexion"] = bend
            if has_trunk:
                left, rise, forward = rotate(to_trunk, b - a)
                flexion = np.arctan2(forward, -rise)
                flexion += 2 * np.pi * (flexion < np.radians(_FLEXION[0]))
                radians[f"{side}_{top}_flexion"] = flexion
                abduction = np.arctan2(outward * left, np.hypot(rise, forward))
                radians[f"{side}_{top}_abduction"] = abduction
                if top == "shoulder":
                    radians[f"{side}_{top}_elevation"] = np.arctan2(np.hypot(left, forward), -rise)
    return {name: np.degrees(angle) for name, angle in radians.items()}
