"""Which of a library's points rest on its floor. Lengths are in body sizes."""

import numpy as np

from posekin.numerics.medians import quantile, quantiles_within
from posekin.poses.timeline import Timeline

_STILL = 0.55  # body sizes a second: 0.3 m/s on a person
_LOW = 0.2  # the highest that a resting keypoint lies, as an ankle or the hip of someone lying
_RAISED = 0.04  # above its own usual rest, a point has left the floor


def contacts(points: np.ndarray, runs: Timeline) -> tuple[np.ndarray, np.ndarray]:
    """Whether each of the y-up `points` (n, K, 3) rests on the floor, and its clearance (K,) there.

    `points` are in the order of `runs`, whose lowest points give each its floor. Stills have none.
    """
    lowest = points[..., 1].min(axis=1, keepdims=True)
    heights = points[..., 1] - quantiles_within(lowest, runs.bounds, [0.3])[0]
    moves = np.linalg.norm(np.diff(points, axis=0, prepend=points[:1]), axis=2)
    arriving = np.where(np.isinf(runs.step)[:, None], np.nan, moves / runs.step[:, None])
    resting = (np.fmin(arriving, np.roll(arriving, -1, axis=0)) < _STILL) & (heights < _LOW)
    clearance = np.nan_to_num(quantile(np.where(resting, heights, np.nan), 0.4)).clip(0)
    return resting & (heights < clearance + _RAISED), clearance
