"""Keep the feet of a retargeted body still and on the floor. Lengths are in legs, and y is up."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from posekin.body.rig import rotations as rot
from posekin.body.rig.person import SOLE
from posekin.body.segments import SIDES, Points


@dataclass(frozen=True)
class Planting:
    """Round numbers, chosen on recorded walks and runs. A leg is about 0.8 m long."""

    slow: float = 0.4  # legs a second: without `contact`, a foot is down if it is this slow
    low: float = 0.05  # and this near the floor
    pivot: float = 0.005  # of heel, ball and toes, one that is lower by this much bears the foot
    slide: float = 0.15  # a foot that would be moved by more is on a treadmill or on skates
    straight: float = 0.12  # a knee is nearly straight within this of the line from hip to ankle
    slack: float = 0.01  # and then ignores changes of about this much in the leg's length
    seconds: float = 0.1  # a foot's speed is taken over this long, and the hips follow over twice
    ankle: float = 0.1  # the highest that a point of a flat foot is above the floor
    grounded: float = 0.15  # the share of frames in which a body is at least on the floor


PLANTING = Planting()


def footing(points: Points, contact: Points, fps: float) -> tuple[np.ndarray, np.ndarray]:
    """(2, n) the height of each of a person's feet above the floor, and whether it rests on it."""
    parts = [part for part in ("ankle", *SOLE) if all(f"{side}_{part}" in points for side in SIDES)]
    feet = np.array([[points[f"{side}_{part}"] for side in SIDES] for part in parts], float)
    floor = np.quantile(np.min([y for _, y, _ in points.values()], axis=0), PLANTING.grounded)
    levels = np.quantile(feet[:, :, 1].min(axis=1), PLANTING.grounded, axis=1)
    height = (feet[:, :, 1] - levels.clip(max=floor + PLANTING.ankle)[:, None, None]).min(axis=0)
    if contact:
        touches = np.array([[contact[f"{side}_{part}"] for side in SIDES] for part in parts])
        return height, (touches > 0.5).max(axis=0)
    window = max(round(PLANTING.seconds * fps), 2)
    steps = ndimage.uniform_filter1d(np.diff(feet, append=feet[..., -1:]), window // 2 * 2)
    speed = np.linalg.norm(steps, axis=2).min(axis=0) * fps
    return height, (speed < PLANTING.slow) & (height < PLANTING.low)


def planted(
    legs: np.ndarray,
    soles: np.ndarray,
    fronts: np.ndarray,
    heights: np.ndarray,
    down: np.ndarray,
    fps: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The `legs` (2, 3, 3, n), from hip to ankle, bent to plant the feet; and the hips' shift.

    `soles` (2, 3, 3, n) go from the ankles to where heel, ball and toes would touch the floor.
    `fronts` (2, 3, n) are the ways that the feet point, and the rest is from `footing`.
    """
    feet = legs[:, 2:] + soles
    shifts = np.array([_foot_shift(feet[i], heights[i], down[i]) for i in (0, 1)])
    ankles, window = legs[:, 2] + shifts, 1 + 2 * round(PLANTING.seconds * fps)
    # The hips follow the feet that are down.
    follow = np.average(shifts, axis=0, weights=(down + 0.01)[:, None].repeat(3, axis=1))
    shift = ndimage.uniform_filter1d(follow, window)
    each = zip(legs, legs[:, 0] + shift, ankles, fronts, heights.clip(0) * ~down, strict=True)
    return np.array([_moved_leg(*leg) for leg in each]), shift


def _foot_shift(supports: np.ndarray, height: np.ndarray, down: np.ndarray) -> np.ndarray:
    """(3, n) how to move a foot so that its lowest support rests while `down`, never sinking."""
    lowest, frames = supports[:, 1].min(axis=0), np.arange(len(down))
    shift = np.zeros((3, len(down)))
    shift[1] = np.median(height - lowest)
    if down.any():
        loads = np.exp((lowest - supports[:, 1]) / PLANTING.pivot)[:, None, 1:]
        shift[:, 1:] = -np.cumsum((loads * np.diff(supports)).sum(0) / loads.sum(0), axis=1)
        stance = ndimage.label(down)[0]
        each = np.arange(stance.max() + 1)
        for axis in shift:
            axis -= (np.bincount(stance, axis) / np.bincount(stance).clip(1))[stance]
        shift *= (ndimage.maximum(np.hypot(*shift[::2]), stance, each) < PLANTING.slide)[stance]
        shift[1] = -lowest
        shift = np.array([np.interp(frames, frames[down], axis[down]) for axis in shift])
    shift[1] = np.maximum(shift[1], -lowest)
    return shift


def _moved_leg(
    leg: np.ndarray, hip: np.ndarray, ankle: np.ndarray, front: np.ndarray, height: np.ndarray
) -> np.ndarray:
    """`leg` (3, 3, n) from this hip to this ankle. A straight knee bends toward `front`."""
    thigh, shank = np.linalg.norm(np.diff(leg, axis=0), axis=1)
    bend, span = rot.across(leg[1] - leg[0], rot.unit(leg[2] - leg[0])), rot.norm(leg[2] - leg[0])
    straightness = np.maximum(1 - rot.norm(bend) / PLANTING.straight, 0)
    axis, change = rot.unit(ankle - hip), rot.norm(ankle - hip) - span
    # A straight knee would snap by 10° for 3 mm, so it lets the foot be off by that much. For a
    # foot in the air, it need not stretch at all.
    slack = straightness * PLANTING.slack + height * (change > 0)
    span += change**3 / (change**2 + slack**2 + 1e-18)
    along = ((span**2 + thigh**2 - shank**2) / (2 * span + 1e-9)).clip(-thigh, thigh)
    outward = rot.unit(rot.across(bend + PLANTING.straight * straightness * front, axis))
    knee = hip + along * axis + np.sqrt(thigh**2 - along**2) * outward
    return np.array([hip, knee, hip + np.minimum(span, thigh + shank) * axis])
