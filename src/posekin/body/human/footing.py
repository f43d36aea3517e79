"""Feet that stay where they are put, on a floor at y = 0.

Points are (..., n, 29, 3) in metres. `planted` is (..., n, 2): from 0 to 1, left and right.
"""

import numpy as np
from scipy.special import softmax

from posekin.body.camera import unit
from posekin.body.human.anatomy import index

_SOLES = index("heel", "big_toe", "small_toe").reshape(-1, 2).T
_FEET = index("ankle", "toe", "heel", "big_toe", "small_toe").reshape(-1, 2).T
_LOW, _SLOW = (0.025, 0.045), (0.25, 0.6)  # m and m/s, from surely planted to surely not
_GIVE = 0.006  # metres: a sole's points this near its lowest share the load
_STRAIGHT = 0.005  # metres by which a leg is short of its full length, at a knee of 12 degrees
_RELEASE = 0.08  # seconds in which a lifted foot returns to its own path


def sole_motion(points: np.ndarray) -> np.ndarray:
    """(..., n, 2, 3): each sole's slip along x and z since the last frame, and its height."""
    soles = points[..., _SOLES, :]
    load = softmax(-soles[..., 1] / _GIVE, axis=-1)
    steps = np.diff(soles, axis=-4, prepend=soles[..., :1, :, :, :])
    motion = np.einsum("...p,...pc->...c", load, steps)
    motion[..., 1] = soles[..., 1].min(axis=-1)
    return motion


def planted(points: np.ndarray, fps: float) -> np.ndarray:
    """How surely each foot of an adult is both low and slow."""
    motion = sole_motion(points)
    speed = np.linalg.norm(motion[..., ::2], axis=-1) * fps
    speed[..., :1, :] = speed[..., 1:2, :]
    low = np.interp(motion[..., 1], _LOW, (1, 0))
    return (low * np.interp(speed, _SLOW, (1, 0))).astype(points.dtype)


def carry(points: np.ndarray, planted: np.ndarray) -> np.ndarray:
    """The whole body, moved so that its planted feet are still and on the floor on average."""
    share = planted / np.maximum(planted.sum(axis=-1, keepdims=True), 1)
    error = np.einsum("...f,...fc->...c", share, sole_motion(points))
    error[..., ::2] = error[..., ::2].cumsum(axis=-2)
    return points - error[..., None, :]


def pin(points: np.ndarray, planted: np.ndarray, fps: float) -> np.ndarray:
    """The legs, bent so that each planted foot is still and on the floor, with nothing below."""
    motion = sole_motion(points)
    shift = -planted[..., None] * motion
    kept = (planted + (1 - planted) * np.exp(-1 / (_RELEASE * fps)))[..., None]
    for t in range(1, shift.shape[-3]):
        shift[..., t, :, ::2] += kept[..., t, :, :] * shift[..., t - 1, :, ::2]
    shift[..., 1] = np.maximum(shift[..., 1], -motion[..., 1])
    points = _reach(points, shift)
    points[..., 1] -= np.minimum(points[..., 1].min(axis=-1, keepdims=True), 0)
    return points


def _reach(points: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """A copy with each foot moved by `shift` (..., n, 2, 3), as far as its leg allows."""
    hip, knee, ankle = (points[..., index(name), :] for name in ("hip", "knee", "ankle"))
    thigh, shin, old, new = (
        np.linalg.norm(line, axis=-1, keepdims=True)
        for line in (knee - hip, ankle - knee, ankle - hip, ankle + shift - hip)
    )
    # A millimetre would bend a straight knee by degrees, so a leg gives in proportion to its bend.
    slack = (thigh + shin - old) ** 2 / (thigh + shin - old + _STRAIGHT)
    span = np.clip(new, old - np.minimum(2 * slack, old / 3), old + 0.8 * slack)
    along = unit(ankle + shift - hip)
    forward = unit(np.cross(along, np.cross(knee - hip, ankle - hip)))
    down = (thigh**2 - shin**2 + span**2) / (2 * span)
    points = points.copy()
    out = np.sqrt(np.maximum(thigh**2 - down**2, 0))
    points[..., index("knee"), :] = hip + down * along + out * forward
    points[..., _FEET, :] += (hip + span * along - ankle)[..., None, :]
    return points
