"""From `Observations` in pixels to rays for a model's keypoints, with how far each may be off."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from posekin.body.skeleton import Skeleton
from posekin.errors import InputError
from posekin.lifting.features import Windows
from posekin.lifting.input.lens import Camera, Lens
from posekin.lifting.input.matching import Matching
from posekin.lifting.model import Model
from posekin.lifting.settings import Settings
from posekin.numerics.medians import median, median_within, quantile
from posekin.poses.observations import Observations
from posekin.poses.poses import Poses
from posekin.poses.timeline import Timeline
from posekin.storage.compiled import compiled
from posekin.threads import in_chunks

_BLOCK = 50_000  # rows


@dataclass(frozen=True)
class Rays:
    """The m rows that can be lifted, in time order. Noise is per axis, in body sizes.

    Attributes:
        tracks, runs: The rows by body, and cut at gaps that are too long to lift.
        rays: (m, K, 2) x/z and y/z, NaN where unseen.
        noise, level: (m, K) each point's, and (m,) that of its track.
        bridged: (m,) how far off a row without a pose of its own may be. Zero for the others.
        offset: The usual size of the detector's steady offsets.
    """

    tracks: Timeline
    runs: Timeline
    rays: np.ndarray
    noise: np.ndarray
    level: np.ndarray
    bridged: np.ndarray
    offset: float

    @classmethod
    def of(
        cls,
        rays: np.ndarray,
        doubts: np.ndarray,
        sizes: np.ndarray,
        tracks: Timeline,
        detected: bool,
        settings: Settings,
    ) -> Self:
        """From the input's `rays` (n, K, 2) and their `apparent_sizes`.

        `doubts` (n, K) are the variances that points have beyond their track's noise. Both arrays
        are taken over, to spare a long recording's memory.
        """
        whole = sizes[tracks.order] > 0
        clock, places = _clock(tracks), np.arange(len(whole))
        before = np.maximum.accumulate(np.where(whole, places, 0))
        after = np.minimum.accumulate(np.where(whole, places, places[-1])[::-1])[::-1]
        since, until = clock - clock[before], clock[after] - clock
        kept = whole[before] & whole[after] & (since + until <= settings.longest_gap + 1e-6)
        rows, gaps = tracks.order, np.flatnonzero(kept & ~whole)
        first, last = rays[rows[before[gaps]]], rays[rows[after[gaps]]]
        between = first + (since[gaps] / (since + until)[gaps])[:, None, None] * (last - first)

        tracks = tracks.keeping(kept)
        if len(tracks.order) < len(rays) or (np.diff(tracks.order) < 0).any():
            rays, doubts = rays[tracks.order], doubts[tracks.order]
        bridged = ~whole[kept]
        rays[bridged] = between
        level = _track_noise(rays, np.where(bridged, np.nan, sizes[tracks.order]), tracks)
        level = np.nan_to_num(level, nan=settings.unknown_noise)
        level = np.maximum(level, detected * settings.detector_noise)
        strayed = bridged * level + settings.gap_acceleration * (since * until)[kept]
        doubts[bridged] = 0
        doubts += (level**2 + strayed**2)[:, None]
        noise = np.minimum(np.sqrt(doubts, out=doubts), settings.most_noise, out=doubts)
        runs = tracks.split(settings.longest_gap)
        return cls(tracks, runs, rays, noise, level, strayed, detected * settings.detector_offset)

    def __len__(self) -> int:
        return len(self.rays)

    @cached_property
    def clock(self) -> np.ndarray:
        """(m,) seconds that rise through all runs."""
        return _clock(self.runs)

    def windows(
        self, rows: np.ndarray, offsets: np.ndarray, camera: Camera, up: np.ndarray | None = None
    ) -> Windows:
        """Around `rows` (n,), held at the ends of their runs. `up` is as in `Windows`."""
        clock, bounds, run = self.clock, self.runs.bounds, self.runs.track[rows]
        start, end = clock[bounds[run], None], clock[bounds[run + 1] - 1, None]
        rays = interpolated(self.rays, clock, (clock[rows, None] + offsets).clip(start, end))
        span, n = np.hstack([clock[rows, None] - start, end - clock[rows, None]]), len(rows)
        moving, offset = np.full(n, camera.moving), np.full(n, self.offset)
        up = np.zeros((n, 3)) if up is None else up
        return Windows(rays, self.noise[rows], span, moving, offset, up, roll=camera.roll)


def sight(
    observed: Observations | None, poses: Poses, matching: Matching, camera: Camera, model: Model
) -> tuple[Rays, Lens]:
    """The rays of `poses`, or of what a repair `observed` of them. And their lens."""
    skeleton = model.skeleton
    n, K = len(poses), len(skeleton)
    given = poses.usable() if observed is None else observed.points
    points, doubts = np.empty((n, K, 2), np.float32), np.empty((n, K), np.float32)
    sizes, blocks = np.empty(n, np.float32), [slice(a, a + _BLOCK) for a in range(0, n, _BLOCK)]
    for rows in blocks:
        points[rows], extra = matching.points(given[rows])
        sizes[rows] = apparent_sizes(points[rows], skeleton)
        if observed is not None:
            doubts[rows] = matching.doubts(observed.variances[rows], extra, sizes[rows])
        else:
            confidence = None if poses.confidence is None else poses.confidence[rows]
            doubts[rows] = matching.stated_doubts(confidence, extra)
    if not sizes.any():
        raise InputError(
            f"No frame shows {skeleton.fewest} of the model's keypoints apart, the least that it "
            "can lift. If the detector was unsure of them all, lower --min-confidence."
        )
    shown = np.flatnonzero(sizes)
    lens = camera.lens(points[shown[:: 1 + len(shown) // 2000]])
    rays, detected = points, poses.confidence is not None or matching.has_eyes
    for rows in blocks:
        rays[rows] = lens.rays(points[rows])
        if camera.mirrored:  # the detector took the mirror image's left for the left
            rays[rows], doubts[rows] = skeleton.mirrored(rays[rows]), doubts[rows, skeleton.twin]
    sizes /= lens.focal[0]
    return Rays.of(rays, doubts, sizes, poses.tracks(), detected, model.settings), lens


def main_tracks(seen: Rays, one_view: bool) -> np.ndarray:
    """(T,) the most prominent track of each track's camera. Without `one_view`, each has one."""
    if not one_view:
        return np.arange(len(seen.tracks))
    extent = np.linalg.norm(np.fmax.reduce(seen.rays, 1) - np.fmin.reduce(seen.rays, 1), axis=1)
    return np.full(len(seen.tracks), np.bincount(seen.tracks.track, np.nan_to_num(extent)).argmax())


def interpolated(values: np.ndarray, clock: np.ndarray, times: np.ndarray) -> np.ndarray:
    """`values` (m, ...) at any `times` within their rising `clock` (m,), as float32."""
    found = np.empty((times.size, values[0].size), np.float32)
    values32 = np.ascontiguousarray(values, np.float32).reshape(len(values), -1)
    before = np.searchsorted(clock, times.ravel() + 1e-6) - 1
    _interpolate(values32, clock, times.ravel(), before, found)
    return found.reshape(*times.shape, *values.shape[1:])


@compiled
def _interpolate(
    values: np.ndarray, clock: np.ndarray, times: np.ndarray, before: np.ndarray, found: np.ndarray
) -> None:
    for i, row in enumerate(before):
        after = row + (times[i] - clock[row] > 1e-6)  # a NaN in the next row spares this one
        since, between = times[i] - clock[row], clock[after] - clock[row]
        share = np.float32(since / between if after > row else 0)
        for d in range(found.shape[1]):
            found[i, d] = values[row, d] + share * (values[after, d] - values[row, d])


def apparent_sizes(points: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """How large (n,) one body size appears. Zero if too few distinct keypoints are seen.

    The least foreshortened links show it best. With no link in view, the extent must do.
    """
    (a, b), lengths = skeleton.links.T, skeleton.lengths.astype(np.float32) + 1e-9
    long = lengths >= np.median(lengths) / 2

    def some(start: int, stop: int) -> np.ndarray:
        x, y = np.ascontiguousarray(points[start:stop].T, np.float32)
        sizes = np.sqrt((x[a] - x[b]) ** 2 + (y[a] - y[b]) ** 2) / lengths[:, None]
        extent = np.fmax(*(np.fmax.reduce(axis) - np.fmin.reduce(axis) for axis in (x, y)))
        enough = (np.isfinite(x).sum(axis=0) >= skeleton.fewest) & (extent > 1e-5)
        return enough * np.fmax(np.nan_to_num(quantile(sizes[long], 0.7)), extent / reach)

    reach = np.float32(2 * skeleton.apart.max())
    return np.nan_to_num(np.concatenate(in_chunks(some, len(points), 8192)))


def jitters(points: np.ndarray) -> np.ndarray:
    """(n - 4,) the noise that each five of `points` (n, K, 2) in a row show.

    A fourth difference removes real movement. It sees only the part of the noise that changes from
    frame to frame, and as much again is taken to drift.
    """
    fourth = np.abs(np.diff(points, 4, axis=0))
    return median(fourth.reshape(len(fourth), -1), 1) * np.sqrt(2 / 70) / 0.6745


def _track_noise(rays: np.ndarray, sizes: np.ndarray, tracks: Timeline) -> np.ndarray:
    """For each row, its track's noise in body sizes, or NaN if that is too short to show it."""
    found = np.full(len(rays), np.nan)
    if len(rays) > 4:
        steps = [tracks.step[i : len(rays) - 4 + i] for i in range(1, 5)]
        even = np.maximum.reduce(steps) < 1.5 * np.minimum.reduce(steps)
        usual = np.concatenate(in_chunks(lambda a, b: jitters(rays[a : b + 4]), len(even), 8192))
        found[2:-2] = np.where(even, usual / sizes[2:-2], np.nan)
    return median_within(found[:, None], tracks.bounds)[:, 0]


def _clock(tracks: Timeline) -> np.ndarray:
    return np.cumsum(np.minimum(tracks.step, 10))
