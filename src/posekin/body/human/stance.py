"""A human's frame as numbers that do not depend on size, place or heading, and back again.

The numbers are the 15 keypoints about the middle of the hips, for a body of `limbs.LENGTHS` that
faces +z; then the hips' step sideways, their height and their step forward; then the turn.
"""

import numpy as np

from posekin.body.human import limbs
from posekin.poses.names import mirror_order

_N_POSE = 3 * len(limbs.KEYPOINTS)
# What a metre of step, a metre of height and a radian of turn weigh, against a metre of pose.
_WEIGHTS = np.array([8.0, 1.0, 8.0, 4.0])
_LEG = np.isin(limbs.LIMBS, ("thigh", "shin"))
_SMOOTHING = np.hanning(11) / np.hanning(11).sum()
_LOWEST = 0.01  # metres above the floor


def describe(positions: np.ndarray) -> np.ndarray:
    """(n, 49) from one clip (n, 15, 3), in metres with y up."""
    vectors = limbs.FROM_POINTS @ positions
    lengths = np.linalg.norm(vectors, axis=2, keepdims=True)
    across = (vectors[:, 0] + vectors[:, 1] / 2) @ [1, 0, -1j]
    heading = np.unwrap(np.angle(np.convolve(np.pad(across, 5, "edge"), _SMOOTHING, "valid")))
    pose = limbs.TO_POINTS @ (vectors / lengths * limbs.LENGTHS[:, None])
    root = (positions - limbs.TO_POINTS @ vectors)[:, 0] / _stature(lengths[0, :, 0])
    step = _turned(np.gradient(root, axis=0), -heading)
    step[:, 1] = root[:, 1]
    pose = _turned(pose, -heading[:, None]).reshape(-1, _N_POSE)
    return np.c_[pose, np.c_[step, np.gradient(heading)] * _WEIGHTS]


def perform(stances: np.ndarray, lengths: np.ndarray, headings: np.ndarray) -> np.ndarray:
    """Clips (c, n, 15, 3) from stances (c, n, 49), limb lengths (c, 14) and first headings (c,)."""
    travel = stances[..., _N_POSE:] / _WEIGHTS
    heading = headings[:, None] + _integral(travel[..., 3])
    root = _integral(_turned(travel[..., :3], heading))
    root[..., 1] = travel[..., 1]
    pose = stances[..., :_N_POSE].reshape(*heading.shape, -1, 3)
    vectors = limbs.FROM_POINTS @ _turned(pose, heading[..., None])
    vectors *= (lengths[:, None] / np.sqrt(np.einsum("...c,...c", vectors, vectors)))[..., None]
    points = limbs.TO_POINTS @ vectors + (root * _stature(lengths)[:, None, None])[:, :, None]
    points[..., 1] += np.maximum(_LOWEST - points[..., 1].min(axis=2, keepdims=True), 0)
    return points


def mirrored(stances: np.ndarray) -> np.ndarray:
    """The same movement (..., 49) with left and right exchanged."""
    order = (3 * mirror_order(limbs.KEYPOINTS)[:, None] + np.arange(3)).ravel()
    signs = np.r_[np.tile([-1, 1, 1], len(limbs.KEYPOINTS) + 1), -1].astype(stances.dtype)
    return stances[..., np.r_[order, _N_POSE : _N_POSE + len(_WEIGHTS)]] * signs


def _stature(lengths: np.ndarray) -> np.ndarray:
    return lengths[..., _LEG].sum(axis=-1) / limbs.LENGTHS[_LEG].sum()


def _turned(points: np.ndarray, angles: np.ndarray) -> np.ndarray:
    x, y, z = np.moveaxis(points, -1, 0)
    cos, sin = np.cos(angles), np.sin(angles)
    return np.stack([cos * x + sin * z, y, cos * z - sin * x], axis=-1)


def _integral(rates: np.ndarray) -> np.ndarray:
    return np.cumsum(rates, axis=1) - rates / 2
