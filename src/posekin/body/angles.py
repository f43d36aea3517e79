"""Joint angles, with error bars."""

from dataclasses import dataclass

import numpy as np

from posekin.body import segments
from posekin.body.rig.rotations import frame_of, inverse, rotate
from posekin.body.segments import ARM, LEG, PELVIS, SIDES, TOES, TRUNK, Points, between
from posekin.poses.names import canonical
from posekin.poses.poses import Z_90, Poses
from posekin.threads import in_chunks

# The columns that are coordinates of OpenSim's model, and its names for them.
_SPINE = [f"{a}_{b}" for a in ("lumbar", "neck") for b in ("extension", "bending", "rotation")]
_LEG = {"hip_flexion_pelvis": "hip_flexion", "hip_adduction": "hip_adduction",
        "hip_rotation": "hip_rotation", "ankle_dorsiflexion": "ankle_angle"}  # fmt: skip
_COORDINATES = {f"{side}_{a}": f"{b}_{side[0]}" for side in SIDES for a, b in _LEG.items()}
_COORDINATES |= {name: name for name in PELVIS[:3] + _SPINE}
_FLEXION = (-110, 250)  # so that overhead is not a seam
_RANGES = {
    **dict.fromkeys(("knee_flexion", "elbow_flexion", "shoulder_elevation"), (0, 180)),
    **dict.fromkeys(("hip_abduction", "shoulder_abduction"), (-90, 90)),
    **dict.fromkeys(("hip_flexion", "shoulder_flexion"), _FLEXION),
}
# The keypoints that angles need, each with the correlation of its error with an earlier one's,
# about the middle of the hips. The limbs' were measured on held-out clips of CMU's motion.
_FOLLOWS = {"left_hip": ("", 0.0), "right_hip": ("left_hip", -1.0), "sacrum": ("", 0.0),
            "left_shoulder": ("", 0.0), "right_shoulder": ("left_shoulder", 0.5),
            "nose": ("left_shoulder", 0.7)} | {
    f"{side}_{part}": (leader if leader == "nose" else f"{side}_{leader}", share)
    for side in SIDES
    for part, leader, share in [("knee", "hip", 0.2), ("ankle", "knee", 0.65),
                                ("elbow", "shoulder", 0.6), ("wrist", "elbow", 0.65),
                                ("heel", "ankle", 0.98), ("ear", "nose", 0.9),
                                *((toe, "ankle", 0.85) for toe in TOES)]
}  # fmt: skip
_CHUNK = 256
T_90 = 1.81  # `Z_90` for a spread that was measured on ten draws (Student's t)


@dataclass(frozen=True)
class Angles:
    """Joint angles in degrees: one row for each row of the poses, one column for each name.

    `std`, and the 90 % interval from `low` to `high`, are None unless the poses have `std`.
    `hypotheses` (n, T, A) are the angles of the poses' own, where those are whole tracks.
    """

    names: tuple[str, ...]
    degrees: np.ndarray
    std: np.ndarray | None = None
    low: np.ndarray | None = None
    high: np.ndarray | None = None
    hypotheses: np.ndarray | None = None


def joint_angles(poses: Poses) -> Angles:
    """The angles that these keypoints define, which is none in 2D. NaN where a point is missing.

    Knee and elbow flexion is 0 for a straight limb. Hip and shoulder flexion and abduction are 0
    for a limb that hangs along the trunk, and positive forward and outward. The others follow
    OpenSim; the pelvis's need `up` or `vertical`. One that the keypoints do not show is given only
    with an interval, which is then wide.
    """
    joints = canonical(poses.keypoints, poses.parents) if poses.n_dims == 3 else ()
    if not (used := [name for name in _FOLLOWS if name in joints]):
        return Angles((), np.empty((len(poses), 0)))
    chosen, ground = [joints.index(name) for name in used], segments.ground_frames(poses)
    template = dict.fromkeys(used, np.zeros((3, 0)))
    guessed = segments.guessed(template)
    unseen = {ours: guessed[name] for ours, name in _COORDINATES.items() if name in guessed}
    omitted = set(unseen if poses.std is None else ())
    omitted |= set(PELVIS if ground is None else () if poses.is_video else ["pelvis_rotation"])
    names = tuple(name for name in _measure(template) if name not in omitted)
    if not names or not len(poses):
        return Angles(names, np.empty((len(poses), len(names))))
    are_draws, errors = has_draws(poses), _unit_errors(used)

    def work(start: int, stop: int) -> np.ndarray:
        """(1 + 1 + T, rows, A): the angles, their variance, and the hypotheses' differences."""
        part = poses[start:stop]

        def measure(positions: np.ndarray) -> np.ndarray:
            level = positions if ground is None else positions @ ground[start:stop, None]
            points = level.transpose(2, 3, 1, 0).astype(float, "C").reshape(len(used), 3, -1)
            found = _measure(dict(zip(used, points, strict=True)))
            return np.transpose([found[name] for name in names]).reshape(-1, len(part), len(names))

        def differences(others: np.ndarray) -> np.ndarray:
            return (measure(others) - degrees + 180) % 360 - 180

        pose = part.usable()[:, None, chosen]
        degrees = measure(pose)
        if part.std is None:
            return degrees
        left, variance = part.std[:, chosen] ** 2, np.zeros_like(degrees)
        if part.hypotheses is not None and part.weights is not None:
            others = differences(hypotheses := part.hypotheses[:, :, chosen])
            variance += np.einsum("nt,tna->na", part.weights, others**2)
            if are_draws:
                return np.concatenate([degrees, variance, degrees + others], dtype=np.float32)
            left = left - np.einsum("nt,ntkc->nkc", part.weights, (hypotheses - pose) ** 2)
        spread = np.sqrt(np.maximum(left, 0))[:, None]  # of `std`, what no hypothesis stands for
        variance += (differences(pose + spread * errors) ** 2).mean(axis=0)
        return np.concatenate([degrees, variance])

    found = np.concatenate(in_chunks(work, len(poses), _CHUNK), axis=1)
    if poses.std is None:
        return Angles(names, found[0])
    std = np.sqrt(found[1] + [unseen.get(name, 0) ** 2 for name in names])
    least, most = np.array([_RANGES.get(n.split("_", 1)[1], (-np.inf, np.inf)) for n in names]).T
    reach = (T_90 if are_draws else Z_90) * std
    low, high = np.maximum(found[0] - reach, least), np.minimum(found[0] + reach, most)
    return Angles(names, found[0], std, low, high, found[2:].swapaxes(0, 1) if are_draws else None)


def has_draws(poses: Poses) -> bool:
    """Whether the hypotheses are equally likely whole tracks, and not each frame's best few."""
    if poses.hypotheses is None or poses.weights is None or poses.weights.shape[1] < 2:
        return False
    return not (np.ptp(poses.weights, axis=1) > 1e-6).any()


def _unit_errors(names: list[str]) -> np.ndarray:
    """(draws, k, 3) errors of unit variance, correlated between keypoints as a lifter's are."""
    loadings = dict(zip(names, np.eye(len(names)), strict=True))
    for name in names:
        leader, share = _FOLLOWS[name]
        if leader in loadings:
            loadings[name] = share * loadings[leader] + np.sqrt(1 - share**2) * loadings[name]
    # Orthogonal columns have exactly the right second moments, which random ones would not.
    n = 3 * len(names)
    white = np.linalg.qr(np.random.default_rng(0).normal(size=(n, n)))[0] * np.sqrt(n)
    return np.array(list(loadings.values())) @ white.reshape(n, -1, 3)


def _measure(points: Points) -> Points:
    """Every angle that the points at hand define."""
    degrees = {}
    if has_trunk := points.keys() >= set(TRUNK):
        left_hip, right_hip, left_shoulder, right_shoulder = (points[name] for name in TRUNK)
        up = left_shoulder + right_shoulder - left_hip - right_hip
    for top, hinge, end in LEG, ARM:
        if has_trunk:
            to_trunk = inverse(frame_of(points[f"left_{top}"] - points[f"right_{top}"], up))
        for side, sign in SIDES.items():
            a, b, c = (points.get(f"{side}_{part}") for part in (top, hinge, end))
            if a is None or b is None:
                continue
            if c is not None:
                degrees[f"{side}_{hinge}_flexion"] = between(b - a, c - b)
            if has_trunk:
                left, rise, forward = rotate(to_trunk, b - a)
                flexion = np.degrees(np.arctan2(forward, -rise))
                degrees[f"{side}_{top}_flexion"] = flexion + 360 * (flexion < _FLEXION[0])
                abduction = np.arctan2(-sign * left, np.hypot(rise, forward))
                degrees[f"{side}_{top}_abduction"] = np.degrees(abduction)
                if top == "shoulder":
                    elevation = np.arctan2(np.hypot(left, forward), -rise)
                    degrees[f"{side}_{top}_elevation"] = np.degrees(elevation)
    found = segments.coordinates(points)
    return degrees | {ours: found[name] for ours, name in _COORDINATES.items() if name in found}
