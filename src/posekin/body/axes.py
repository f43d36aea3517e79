"""What a 3D file may not say about itself: its scale, its up axis and its handedness."""

import re

import numpy as np

from posekin.body.camera import body_size
from posekin.body.skeleton import animal_keypoint
from posekin.numerics.medians import median, quantile
from posekin.poses.names import canonical
from posekin.poses.poses import Poses

METRES = {"m": 1.0, "dm": 0.1, "cm": 0.01, "mm": 0.001, "um": 1e-6, "in": 0.0254, "ft": 0.3048}

# Distances that a person keeps in most postures, in metres.
_SPANS = {("shoulder", "elbow"): 0.28, ("elbow", "wrist"): 0.245, ("shoulder", "hip"): 0.48,
          ("hip", "knee"): 0.415, ("knee", "ankle"): 0.405}  # fmt: skip
_SHOULDERS = 0.345
_FOOT = re.compile("toe|ankle|heel|foot|paw|hoof|tars")
_N_ROWS = 1000
_SAME_UNITS = 1.6  # bodies of one kind differ in size by less than this factor
_WRONG_UNITS = 5.0  # stated units are not believed if they make a body this much too large or small


def sample(poses: Poses) -> np.ndarray:
    """Usable positions of enough rows, evenly spread, to judge the whole by."""
    return poses[:: 1 + len(poses) // _N_ROWS].usable().astype(float)


def metres_per_unit(poses: Poses) -> float | None:
    """By the stated units, or else by a human's limbs. None if neither tells."""
    return METRES.get(str(poses.units).lower()) or human_scale(poses)


def unit_factor(ratio: float, units: str | None, wanted: str | None) -> float:
    """From `units` to `wanted`: by their names if credible, else by the `ratio` of body sizes."""
    given, needed = (METRES.get(str(name).lower()) for name in (units, wanted))
    if given and needed and 1 / _WRONG_UNITS < given / needed / ratio < _WRONG_UNITS:
        return given / needed
    return 1.0 if 1 / _SAME_UNITS < ratio < _SAME_UNITS else ratio


def human_scale(poses: Poses) -> float | None:
    """Metres per unit if this is an average adult; None if names or proportions are no human's."""
    joints = _joints(poses)
    spans = [(f"{s}_{a}", f"{s}_{b}", m) for (a, b), m in _SPANS.items() for s in ("left", "right")]
    spans.append(("left_shoulder", "right_shoulder", _SHOULDERS))
    ratios = np.array([median(np.linalg.norm(joints[a] - joints[b], axis=1)) / metres
                       for a, b, metres in spans if a in joints and b in joints])  # fmt: skip
    ratios = ratios[ratios > 0]
    has_leg = any({f"{s}_knee", f"{s}_ankle"} <= joints.keys() for s in ("left", "right"))
    if (
        len(ratios) < 4
        or not has_leg
        or animal_keypoint(poses.keypoints)
        or ratios.max() > 2.4 * ratios.min()
    ):
        return None
    return float(1 / ratios.mean())


def feet_of(poses: Poses) -> np.ndarray:
    """(K,) which keypoints are named as parts of a foot or paw."""
    return np.array([bool(_FOOT.search(n)) for n in canonical(poses.keypoints, poses.parents)])


def guess_up(poses: Poses) -> str | None:
    """The axis along which a person stands, or across which an animal keeps to a floor."""
    points = sample(poses)
    points = points[np.isfinite(points[..., 0]).sum(axis=1) > points.shape[1] / 2]
    feet = feet_of(poses)
    if len(points) == 0:
        return None
    places = median(_centred(points))
    rise = np.nan_to_num(median(places[~feet]) - median(places[feet]))
    if human_scale(poses):
        axis = int(abs(rise).argmax())
        return _axis_name(axis, rise[axis]) if rise.any() else None
    ends = np.stack([np.nanmin(points, axis=1), np.nanmax(points, axis=1)], axis=1)
    wander = quantile(ends, 0.75) - quantile(ends, 0.25)
    axis, second = np.argsort(wander.min(axis=0))[:2]
    if not 3 * wander[:, axis].min() < wander[:, second].min():
        return None
    hangs = _has_floor(points, _axis_name(axis, -1)) or wander[0, axis] > 3 * wander[1, axis]
    is_plain = _has_floor(points, _axis_name(axis, 1)) or not hangs
    return _axis_name(axis, rise[axis] or (1 if is_plain else -1))


def up_beside(points: np.ndarray, upright: np.ndarray, usual: str) -> str:
    """The up axis of `points` (n, K, 3), given y-up poses of the same keypoints.

    It is `usual`, unless the body plainly has its posture along another. A body that lies on a
    floor at zero is not stood on end.
    """
    heights = _centred(upright)[..., 1]
    profile, places = np.nan_to_num(median(heights)), np.nan_to_num(median(_centred(points)))
    fits = profile @ places / (np.linalg.norm(profile) * np.linalg.norm(places, axis=0) + 1e-300)
    axis = int(abs(fits).argmax())
    other = _axis_name(axis, fits[axis])
    has_posture = (profile**2).mean() > 0.5 * np.nanmean(heights**2)
    is_plain = abs(fits[axis]) > max(0.8, 0.3 + fits @ to_y_up(usual)[:, 1])
    lies = _has_floor(points, usual) and not _has_floor(points, other)
    return other if has_posture and is_plain and not lies else usual


def to_y_up(up: str) -> np.ndarray:
    """The rotation (3, 3) of row vectors that makes the axis `up` the y axis."""
    y = np.eye(3)["xyz".index(up[-1])] * (-1 if up[0] == "-" else 1)
    x = np.array([1.0, 0, 0]) if y[0] == 0 else np.cross(y, [0, 0, 1])
    return np.column_stack([x, y, np.cross(x, y)])


def knees_bend_backwards(poses: Poses) -> bool:
    """Whether a person's knees mostly do, as they seem to in left-handed coordinates."""
    joints = _joints(poses)
    legs = [[joints.get(f"{s}_{j}") for j in ("hip", "knee", "ankle")] for s in ("left", "right")]
    if any(joint is None for leg in legs for joint in leg) or not human_scale(poses):
        return False
    hip, knee, ankle = np.array(legs).swapaxes(0, 1)
    vectors = np.stack(np.broadcast_arrays(knee - hip, ankle - knee, hip[0] - hip[1]), axis=-2)
    bend = np.nan_to_num(_signed_volumes(vectors))
    return bool((bend < -0.2).mean() > 0.05 + 3 * (bend > 0.2).mean())


def are_mirror_images(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether quadruples of the same keypoints (n, K, 3) mostly wind opposite ways in two sets."""
    order = np.random.default_rng(0).random((200, first.shape[1])).argsort(axis=1)
    if order.shape[1] < 4:
        return False
    a, b = (
        np.nan_to_num(median(_signed_volumes(some[:, order[:, 1:4]] - some[:, order[:, :1]])))
        for some in (first[:: 1 + len(first) // 100], second[:: 1 + len(second) // 100])
    )
    return bool(a @ b < -0.6 * np.maximum(np.linalg.norm(a) * np.linalg.norm(b), 1))


def _has_floor(points: np.ndarray, up: str) -> bool:
    """Whether the lowest point along this axis is usually at about zero."""
    lowest = np.fmin.reduce(points @ to_y_up(up)[:, 1], axis=1) / body_size(points)
    return bool(quantile(lowest, 0.25) > -0.1 and median(lowest) < 0.25)


def _centred(points: np.ndarray) -> np.ndarray:
    n_seen = np.maximum(np.isfinite(points).sum(axis=1, keepdims=True), 1)
    return points - np.nansum(points, axis=1, keepdims=True) / n_seen


def _signed_volumes(vectors: np.ndarray) -> np.ndarray:
    """Between -1 and 1, for triples of vectors (..., 3, 3)."""
    a, b, c = np.moveaxis(vectors, -2, 0)
    return (np.cross(a, b) * c).sum(axis=-1) / (np.linalg.norm(vectors, axis=-1).prod(-1) + 1e-300)


def _joints(poses: Poses) -> dict[str, np.ndarray]:
    names = canonical(poses.keypoints, poses.parents)
    return dict(zip(names, sample(poses).swapaxes(0, 1), strict=True))


def _axis_name(axis: int, sign: float) -> str:
    return "-" * bool(sign < 0) + "xyz"[axis]
