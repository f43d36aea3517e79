"""Where the report's cameras look, so that they follow a body without shaking."""

from dataclasses import dataclass

import numpy as np

from posekin.body.bones import median
from posekin.poses.poses import Poses
from posekin.poses.timeline import Timeline
from posekin.report.figure import verticals
from posekin.threads import in_chunks

_PAN, _ZOOM = 10, 60  # frames to either side that a camera averages over


@dataclass(frozen=True)
class Framing:
    """In the poses' own coordinates and units.

    Attributes:
        focus: (n, C + 1) the centre and radius of each body. In 3D, four more columns hold the
            direction of up and the height of the floor along it.
        size: The usual radius.
        tallness: The usual height over the diameter: 1 for a person, and less for a mouse.
        bounds: (2, C) opposite corners of where the bodies go, strays aside.
    """

    focus: np.ndarray
    size: float
    tallness: float
    bounds: np.ndarray


def framing_of(poses: Poses) -> Framing:
    """Measure every row."""
    up = verticals(poses) if poses.n_dims == 3 else None

    def extents(start: int, stop: int) -> np.ndarray:
        points = np.ascontiguousarray(poses[start:stop].usable().T)
        if up is not None:
            height = np.einsum("ckn,nc->kn", points, up[start:stop])
            points = np.concatenate([points, height[None]])
        return np.array([np.fmin.reduce(points, axis=1), np.fmax.reduce(points, axis=1)])

    low, high = np.concatenate(in_chunks(extents, len(poses), 2048), axis=2).transpose(0, 2, 1)
    lowest, highest = low[:, -1], high[:, -1]
    low, high = low[:, : poses.n_dims], high[:, : poses.n_dims]
    radius = (high - low).max(axis=1, keepdims=True) / 2
    radius[radius == 0] = np.nan
    some = slice(None, None, 1 + len(poses) // 20_000)
    bounds = np.nan_to_num([median(low[some], 0.005), median(high[some], 0.995)])
    size = float(np.nan_to_num(median(radius[some])[0])) or float(np.ptp(bounds, axis=0).max()) or 1

    tracks = poses.tracks().split()
    centre = np.nan_to_num(_smooth((low + high) / 2, tracks, _PAN), nan=bounds.mean(axis=0))
    columns = [centre, np.nan_to_num(_smooth(radius, tracks, _ZOOM), nan=size)]
    if up is not None:
        columns += [up, _floors(lowest, tracks)[:, None]]
    tallness = np.nan_to_num(median((highest - lowest)[some], 0.9) / (2 * size), nan=1)
    return Framing(np.hstack(columns), size, float(tallness), bounds)


def _smooth(values: np.ndarray, tracks: Timeline, reach: int) -> np.ndarray:
    """A moving mean within each track, skipping NaN."""
    place, lengths = np.arange(len(values)), np.diff(tracks.bounds)
    start = np.maximum(place - reach, np.repeat(tracks.bounds[:-1], lengths))
    stop = np.minimum(place + reach + 1, np.repeat(tracks.bounds[1:], lengths))
    ordered = values[tracks.order]
    known = ~np.isnan(ordered[:, :1])
    totals = np.zeros((len(values) + 1, values.shape[1] + 1))
    np.cumsum(np.hstack([np.where(known, ordered, 0), known]), axis=0, out=totals[1:])
    window = totals[stop] - totals[start]
    smooth = np.empty(values.shape)
    smooth[tracks.order] = window[:, :-1] / np.where(window[:, -1:], window[:, -1:], np.nan)
    return smooth


def _floors(lowest: np.ndarray, tracks: Timeline) -> np.ndarray:
    """For each row, the height that its track's lowest point is under a fifth of the time."""
    lengths, heights = np.diff(tracks.bounds), lowest[tracks.order]
    track = np.repeat(np.arange(len(tracks)), lengths)
    n_known = np.bincount(track, ~np.isnan(heights)).astype(int)
    rising = heights[np.lexsort([heights, track])]
    floors = np.empty(len(lowest))
    floors[tracks.order] = rising[tracks.bounds[:-1] + n_known // 5][track]
    return np.nan_to_num(floors)
