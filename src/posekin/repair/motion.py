"""How points move: how likely it is that a point in one row and a point in a later one are one."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from posekin.numerics.medians import median, quantile, quantiles_within
from posekin.poses.timeline import Timeline
from posekin.repair.gaussians import inlined, kernel
from posekin.repair.settings import Settings

MEDIAN_SQUARE = {2: 1.386, 3: 2.366}  # of a standard normal point's length, by dimensions
_LAGS = (4, 6, 8, 12, 16)  # the time scales that are tried, in rows
_STILL_NOISE = 0.02  # in body sizes: assumed where there is no motion to measure it by
_STEADY = 150  # rows for which a body's size and a detector's noise are taken to be steady


@dataclass(frozen=True)
class Motion:
    """Tracks laid end to end, with what was measured on them. A still is a track of one row.

    Attributes:
        points: (n, K, C) in the order of the `timeline`, NaN where missing.
        twin: (K,) each keypoint's partner on the other side, or itself.
        clock: (n,) the time, counted in usual steps between rows.
        scale: The steps that the subject takes to change its pose.
        size: (n,) the body's size around each row.
        path: (n, C) the displacement of the body as a whole, without its leaps.
        spreads: (n, K, 2) the variance of a step, and the mean squared speed, along the path.
    """

    points: np.ndarray
    timeline: Timeline
    twin: np.ndarray
    clock: np.ndarray
    scale: float
    size: np.ndarray
    path: np.ndarray
    spreads: np.ndarray
    settings: Settings

    @classmethod
    def of(
        cls,
        points: np.ndarray,
        timeline: Timeline,
        twin: np.ndarray | None,
        scale: float,
        settings: Settings,
        size: float | np.ndarray | None = None,
    ) -> Self:
        """Measure `points`. Without `twin` (K,) they are not one body, and have no path."""
        points, n = np.ascontiguousarray(points, float), len(points)
        clock = timeline.seconds / timeline.period
        sizes = body_sizes(points, timeline) if size is None else np.full(n, size)
        if twin is None:
            twin, path = np.arange(points.shape[1]), np.zeros_like(points[:, 0])
        else:
            path = _path(points, twin, timeline, settings.jolt * sizes)
        self = cls(points, timeline, twin, clock, scale, sizes, path, np.empty(0), settings)

        velocity, before, after = _velocity(self.states[0], timeline), *self.states[1:]
        misses = squares(velocity - (np.roll(before, 1, axis=0) + after) / 2) / sizes[:, None] ** 2
        blocks = _blocks(timeline)
        lengths = np.diff(blocks)
        usual, often = quantiles_within(misses, blocks, [0.5, 0.9])[:, blocks[:-1]]
        # Where frames repeat or pixels are coarse, most steps are 0 and the median says nothing.
        often = np.minimum(often / 8, (4 * settings.least_step) ** 2) * (lengths[:, None] >= 30)
        usual = np.fmax(usual, often) / MEDIAN_SQUARE[points.shape[2]]
        usual = np.fmax(usual, settings.least_step**2)
        speeds = np.add.reduceat(squares(before) / sizes[:, None] ** 2, blocks[:-1])
        spreads = np.stack([usual, speeds / lengths[:, None]], axis=2).repeat(lengths, axis=0)
        return replace(self, spreads=spreads * sizes[:, None, None] ** 2)

    def holding(self, points: np.ndarray) -> Self:
        """The same tracks and statistics, with other points."""
        return replace(self, points=np.ascontiguousarray(points))

    @cached_property
    def seen(self) -> np.ndarray:
        """(n, K) which points are there."""
        return ~np.isnan(self.points[..., 0])

    @cached_property
    def states(self) -> np.ndarray:
        """(3, n, K, C) each point's place along the path, and its velocity before and after."""
        states = np.empty((3, *self.points.shape))
        _describe(self.points, self.path, _steps(self.timeline), states)
        return states

    @cached_property
    def links(self) -> tuple:
        """What `link` takes."""
        s = self.settings
        numbers = np.array([s.memory * self.scale, s.speed_error, s.wander])
        return self.states, self.spreads, self.clock, s.anywhere * self.size, numbers


@inlined
def link(links: tuple, t: int, a: int, u: int, b: int) -> float:
    """How much likelier keypoint `b`'s place in row `u` is, given `a`'s in `t`, than anywhere.

    The step is a Student t with 6 degrees of freedom about the mean of the two velocities.
    """
    states, spreads, clock, anywhere, numbers = links
    n_dims, span = states.shape[3], clock[u] - clock[t]
    if span > 1:
        span = 1 + (span - 1) / (1 + (span - 1) / numbers[0])
    miss = loose = 0.0
    for c in range(n_dims):
        before, after = states[1, t, a, c], states[2, u, b, c]
        miss += (states[0, u, b, c] - states[0, t, a, c] - span * (before + after) / 2) ** 2
        loose += (before**2 + after**2) / 2 + (before - after) ** 2
    variance = (spreads[t, a, 0] + spreads[u, b, 0]) / 2 + (span * numbers[1]) ** 2 * loose
    variance += max(span**2 - 1, 0) * numbers[2] ** 2 * (spreads[t, a, 1] + spreads[u, b, 1]) / 2
    peak, tail = anywhere[u] ** 2 / variance, 6 * variance / (6 * variance + miss)
    return peak * tail**4 * (math.sqrt(peak * tail) if n_dims == 3 else 1.0)


def time_scale(points: np.ndarray, timeline: Timeline, settings: Settings) -> float:
    """The rows in which the livelier of `points` (n, K, C) move by about `scale_distance`."""
    size, track = body_sizes(points, timeline), timeline.track

    def moved(lag: int) -> float:
        rows = np.flatnonzero(track[lag:] == track[:-lag])
        rows = rows[:: 1 + len(rows) // 400]
        steps = (points[rows + lag] - points[rows]) / size[rows, None, None]
        # The median over time skips faults, and the quantile over keypoints skips the trunk.
        return float(quantile(median(squares(steps - median(steps, 1)[:, None])), 0.75))

    enough = moved(1) + settings.scale_distance**2 / 4
    return next((lag for lag in _LAGS if not moved(lag) < enough), _LAGS[-1])


def jitter_of(points: np.ndarray, timeline: Timeline) -> np.ndarray:
    """(n, K) the noise's variance per axis, from third differences, which motion barely has."""
    third = _velocity(_velocity(_velocity(points, timeline), timeline), timeline)
    usual = np.nan_to_num(quantiles_within(squares(third), _blocks(timeline), [0.5])[0])
    return usual / 20 / MEDIAN_SQUARE[points.shape[2]]


def noise_of(points: np.ndarray, timeline: Timeline) -> float:
    """The usual jitter per axis, in body sizes."""
    jitter = np.sqrt(jitter_of(points, timeline)) / body_sizes(points, timeline)[:, None]
    return float(np.median(jitter[jitter > 0])) if (jitter > 0).any() else _STILL_NOISE


def body_sizes(points: np.ndarray, timeline: Timeline) -> np.ndarray:
    """(n,) the running median of `radius`, which follows a cut to a closer view."""
    radii, rows = radius(points), np.arange(len(points))
    first, end = timeline.bounds[timeline.track], timeline.bounds[timeline.track + 1]
    asked = timeline.age % 8 == 0
    around = rows[asked, None] + np.arange(-_STEADY // 2, _STEADY // 2, 5)
    inside = (first[asked, None] <= around) & (around < end[asked, None])
    sizes = median(np.where(inside, radii.take(around, mode="clip"), np.nan), 1)
    usual = np.median(radii[radii > 0]) if (radii > 0).any() else 1.0
    return np.where(sizes > 0, sizes, usual)[np.cumsum(asked) - 1]


def nearest(known: np.ndarray, timeline: Timeline) -> tuple[np.ndarray, np.ndarray]:
    """The last and the next row of its track, itself included, where each point is `known`.

    All three are (n, K). Where there is no such row, it is -1.
    """
    rows, track = np.arange(len(known), dtype=np.int32)[:, None], timeline.track[:, None]
    last = np.maximum.accumulate(np.where(known, rows, -1))
    coming = np.minimum.accumulate(np.where(known, rows, len(known))[::-1])[::-1]
    first, end = timeline.bounds[track], timeline.bounds[track + 1]
    return np.where(last >= first, last, -1), np.where(coming < end, coming, -1)


def runs(marked: np.ndarray, timeline: Timeline) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row and keypoint of each `marked` (n, K) point, and the number of its run in time."""
    keypoint, row = np.nonzero(marked.T)
    return row, keypoint, np.cumsum(~marked[row - 1, keypoint] | np.isinf(timeline.step[row])) - 1


def midline(points: np.ndarray, twin: np.ndarray) -> np.ndarray:
    """The unpaired of `points` (n, K, C) and the middle of each pair, which no swap disturbs."""
    half = np.flatnonzero(twin >= np.arange(len(twin)))
    return np.asarray(points[:, half] + points[:, twin[half]]) / 2


def lately(steps: np.ndarray) -> np.ndarray:
    """The running median of five `steps` (n, C)."""
    return median(np.stack([np.roll(steps, shift, 0) for shift in range(-2, 3)], -1), -1)


def is_shown(seen: np.ndarray) -> np.ndarray:
    """(n, 1) whether the points `seen` (n, K) make a body."""
    return np.asarray(seen.sum(axis=1, keepdims=True) >= max(2, seen.shape[1] / 3))


def sampled(timeline: Timeline, most: int, among: np.ndarray | None = None) -> Timeline:
    """About `most` of the places `among`, in pieces that are long enough to show motion."""
    places = np.arange(len(timeline.order)) if among is None else among
    every = max(-(-len(places) // most), 1)
    return piece(timeline, places[np.arange(len(places)) // 200 % every == 0])


def piece(timeline: Timeline, places: np.ndarray | slice) -> Timeline:
    """Some `places` of the timeline, cut where rows are absent for too long to link anything."""
    return timeline.keeping(places).split(60 * timeline.period)


def squares(vectors: np.ndarray) -> np.ndarray:
    """Squared lengths along the last axis."""
    return np.asarray(sum(vectors[..., c] ** 2 for c in range(vectors.shape[-1])))


def radius(points: np.ndarray) -> np.ndarray:
    """(n,) the RMS distance of each pose's points from their centre, or NaN without two points."""
    count = np.sum(~np.isnan(points[..., 0]), axis=1)
    count, known = np.where(count > 1, count, np.nan), np.where(np.isnan(points), 0.0, points)
    centre = np.einsum("nkc->nc", known) / count[:, None]
    return np.sqrt(np.maximum(np.einsum("nkc,nkc->n", known, known) / count - squares(centre), 0))


def _blocks(timeline: Timeline) -> np.ndarray:
    """The bounds of equal pieces of each track, of about `_STEADY` rows."""
    length, age = timeline.length, timeline.age
    pieces = np.maximum(1, length // _STEADY)
    return np.flatnonzero(np.r_[age * pieces // length != (age - 1) * pieces // length, True])


def _steps(timeline: Timeline) -> np.ndarray:
    """(n,) the usual steps since the row before. NaN if that is too long ago for a velocity."""
    return np.where(timeline.step < 3.5 * timeline.period, timeline.step / timeline.period, np.nan)


def _velocity(points: np.ndarray, timeline: Timeline) -> np.ndarray:
    return (points - np.roll(points, 1, axis=0)) / _steps(timeline)[:, None, None]


def _path(points: np.ndarray, twin: np.ndarray, timeline: Timeline, leap: np.ndarray) -> np.ndarray:
    """(n, C) by the median velocity of the midline."""
    votes = _velocity(midline(points, twin), timeline)
    common = np.where(np.isfinite(votes).sum(axis=1) >= 3, median(votes, 1), np.nan)
    usual = lately(common)
    common = np.where((squares(common - usual) < leap**2)[:, None], common, usual)
    return np.nan_to_num(common * _steps(timeline)[:, None]).cumsum(axis=0)


@kernel
def _describe(points: np.ndarray, path: np.ndarray, steps: np.ndarray, states: np.ndarray) -> None:
    """A velocity is the smaller of two steps if they agree in sign, so a leap is ignored."""
    n, n_keypoints, n_dims = points.shape
    flat = states.reshape(3, n, n_keypoints * n_dims)
    place, before, after, last = flat[0], flat[1], flat[2], np.zeros(flat.shape[2])
    before[:1] = after[-2:] = 0
    for t in range(n):
        for k in range(n_keypoints):
            for c in range(n_dims):
                states[0, t, k, c] = points[t, k, c] - path[t, c]
        for j in range(len(last) if t else 0):
            step = (place[t, j] - place[t - 1, j]) / steps[t]
            step = step if step == step else 0.0
            before[t, j] = max(min(step, last[j]), 0.0) + min(max(step, last[j]), 0.0)
            after[max(t - 2, 0), j], last[j] = before[t, j], step
