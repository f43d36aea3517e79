"""Where the report's cameras look, so that they follow a body without shaking."""

import numpy as np

from posekin.numerics.medians import median, quantile, quantiles_within
from posekin.poses.poses import Poses
from posekin.poses.timeline import Timeline
from posekin.report.figure import verticals

_PAN, _ZOOM = 0.33, 2.0  # seconds to either side that a camera averages over
_FLOOR = 0.2  # the share of a track's frames that reach below its floor


class Framing:
    """In the poses' own coordinates and units.

    Attributes:
        focus: (n, C + 1) the centre and radius of each body.
        up, floor: (n, 3) and (n,), the direction of up and the floor's height along it. 3D only.
        size: The usual radius.
        tallness: The usual height over the diameter: 1 for a person, and less for a mouse.
        bounds: (2, C) opposite corners of where the bodies go, strays aside.
    """

    def __init__(self, poses: Poses) -> None:
        points, tracks = poses.usable().swapaxes(0, 1).copy(), poses.tracks()
        low, high = np.fmin.reduce(points), np.fmax.reduce(points)
        radius = (high - low).max(axis=1, keepdims=True) / 2
        radius[radius == 0] = np.nan
        self.bounds = bounds = np.nan_to_num([quantile(low, 0.005), quantile(high, 0.995)])
        self.size = float(np.nan_to_num(median(radius)[0]) or np.ptp(bounds, axis=0).max() or 1)
        centre = np.nan_to_num(_smooth((low + high) / 2, tracks, _PAN), nan=bounds.mean(axis=0))
        self.focus = np.c_[centre, np.nan_to_num(_smooth(radius, tracks, _ZOOM), nan=self.size)]
        self.up, self.floor, self.tallness = None, None, 1.0
        if poses.n_dims == 3:
            self.up = verticals(poses)
            heights = np.einsum("knc,nc->kn", points, self.up)
            lowest, highest = np.fmin.reduce(heights), np.fmax.reduce(heights)
            floor = quantiles_within(lowest[tracks.order, None], tracks.bounds, [_FLOOR])[0, :, 0]
            self.floor = np.nan_to_num(floor[np.argsort(tracks.order)])
            tallness = quantile(highest - lowest, 0.9) / (2 * self.size)
            self.tallness = float(np.nan_to_num(tallness, nan=1))


def _smooth(values: np.ndarray, tracks: Timeline, reach: float) -> np.ndarray:
    """The mean of each row's track within `reach` seconds of it, skipping NaN."""
    clock = np.minimum(tracks.step, 2 * reach).cumsum()  # on which tracks lie out of reach
    start, stop = np.searchsorted(clock, [clock - reach, clock + reach])
    ordered = values[tracks.order]
    totals = np.zeros((len(values) + 1, values.shape[1] + 1))
    np.nancumsum(np.c_[ordered, ~np.isnan(ordered[:, 0])], axis=0, dtype=float, out=totals[1:])
    window = (totals[stop] - totals[start])[np.argsort(tracks.order)]
    return window[:, :-1] / np.where(window[:, -1:], window[:, -1:], np.nan)
