"""Steps, jumps and ranges of motion, with error bars.

Each quantity is an array: its value on the poses, and then on each of their hypotheses.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.ndimage import minimum_filter1d

from posekin.body.angles import T_90, Angles, has_draws, joint_angles
from posekin.body.axes import guess_up, human_scale, metres_per_unit
from posekin.body.footfalls import SETTINGS, Feet, runs
from posekin.body.segments import LEG, SIDES, TOES, TRUNK, between, ground_frames
from posekin.numerics.procrustes import best_rotation
from posekin.poses.names import canonical
from posekin.poses.poses import Poses
from posekin.poses.timeline import interpolated

GRAVITY = 9.81
MEASURES = {"time": "s", "stride_length": "m", "stride_time": "s", "stance_share": "",
            "flight_time": "s", "jump_height": "m"}  # fmt: skip
_UNITS = MEASURES | {"cadence": "steps/min", "speed": "m/s"}
_LEGS = [f"{side}_{joint}" for joint in LEG for side in SIDES]

Values = dict[str, np.ndarray]  # (1 + T,) by name


@dataclass(frozen=True)
class Measure:
    """A value, with its expected error and 90 % interval if the poses have hypotheses."""

    value: float
    unit: str
    std: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Event:
    """A `foot_strike`, `foot_off`, `take_off` or `landing`, of the left or right foot or both.

    `row` is the row of the poses that is nearest to `time`. A strike measures the stride that it
    starts, and a runner's foot off the flight that follows.
    """

    kind: str
    side: str
    row: int
    time: float
    measures: dict[str, Measure]


@dataclass(frozen=True)
class Analysis:
    """One track's `rows` in the poses, its events in time order, and their summary."""

    rows: np.ndarray
    events: list[Event]
    summary: dict[str, Measure]


def analyse(poses: Poses, angles: Angles | None = None) -> list[Analysis]:
    """An analysis of each track, unless these are stills, 2D, or not of a person.

    The summary has the means of the events' measures, `cadence` and `speed` where there are
    strides, and for each joint angle its `_range`, from least to most. `angles` are
    `joint_angles(poses)`, if those are at hand.
    """
    joints = canonical(poses.keypoints, poses.parents)
    is_person = poses.n_dims == 3 and {*_LEGS, *TRUNK} <= set(joints) and human_scale(poses)
    if not is_person or (poses.fps is None and poses.time is None) or not poses.is_video:
        return []
    if poses.vertical is None and not poses.up:
        poses = poses.replace(up=guess_up(poses) or "y")
    metres, angles = metres_per_unit(poses) or 1.0, angles or joint_angles(poses)
    tracks, analyses = poses.tracks(), []
    for a, b in pairwise(tracks.bounds):
        rows, seconds, events = tracks.order[a:b], tracks.seconds[a:b], []
        body = poses[rows[0] : rows[-1] + 1] if (np.diff(rows) == 1).all() else poses[rows]
        found = [event for legs in _stretches(body, seconds, metres) for event in legs.events()]
        found.sort(key=lambda event: event[2]["time"][0])
        nearest = np.interp([event[2]["time"][0] for event in found], seconds, np.arange(b - a))
        for (kind, side, values), row in zip(found, rows[nearest.round().astype(int)], strict=True):
            events.append(Event(kind, side, int(row), float(values["time"][0]), _measures(values)))
        summary = _means([values for _, _, values in found]) | _ranges(angles, rows)
        analyses.append(Analysis(rows, events, _measures(summary)))
    return analyses


class _Stretch:
    """Legs without a gap. Events are found on the poses, and measured on each hypothesis too."""

    def __init__(self, seconds: np.ndarray, points: np.ndarray) -> None:
        """At even times: (1 + T, m, k, 3) `_LEGS`, the left foot and the right, in level metres."""
        legs = points[0, :, :6].reshape(-1, 3, 2, 3)
        self.leg = np.median(np.linalg.norm(np.diff(legs, axis=1), axis=3).sum(axis=1))
        self.seconds, self.period = seconds, seconds[1] - seconds[0]
        self.rng = np.random.default_rng(0)
        hips, feet = points[:, :, :2].mean(axis=2), np.stack(np.split(points[:, :, 6:], 2, 2), 2)
        self.feet = [
            Feet.of(seconds, *some) for some in zip(feet / self.leg, hips / self.leg, strict=True)
        ]
        self.hips, (self.air, steps) = hips[0, :, 1], self.feet[0].swings()
        slope = between((legs[:, 0] - legs[:, 1]).T, np.array([0, 1, 0])).mean(axis=0)
        is_up = minimum_filter1d(slope, 1 + round(1 / self.period))[1:, None] < SETTINGS.seated
        # (m - 1, 2): 1 where a foot leaves the ground, and -1 where it comes back.
        self.changes, self.steps = (
            np.diff(flags.astype(int), axis=0, prepend=flags[:1]) * is_up
            for flags in (self.air, steps)
        )

    def events(self) -> list[tuple[str, str, Values]]:
        """Each event's kind, side and measures."""
        found, flights, near = [], {}, round(SETTINGS.together / self.period)
        for a, b in runs(np.logical_and(*self.air.T)):
            if b == len(self.air) or not self.changes[[a, b]].any(axis=1).all():
                continue
            before, after = slice(max(a - near, 0), a + 1), slice(b, b + near + 1)
            ends = (self.changes[before] > 0).any(axis=0), (self.changes[after] < 0).any(axis=0)
            if (b - a) * self.period < SETTINGS.leap and not np.logical_and(*ends).any():
                flights[a] = b  # a runner's, from one foot to the other
            elif jump := self._jump(a, b):
                for kind, used, values in zip(("take_off", "landing"), ends, jump, strict=True):
                    side = "both" if used.all() else list(SIDES)[used.argmax()]
                    found.append((kind, side, values))
                self.steps[before.start : after.stop] = 2  # no step, and it ends a stride
        for foot, side in enumerate(SIDES):
            found += [(kind, side, values) for kind, values in self._steps(foot, flights)]
        return found

    def _jump(self, a: int, b: int) -> tuple[Values, Values] | None:
        """A flight's two ends, if the hips rose and fell in it."""
        span, rise = (b - a) * self.period, self.hips[(a + b) // 2] - self.hips[[a, b]].mean()
        last, first = self.changes[a].argmax(), self.changes[b].argmin()
        start, end = self._times(a, last, is_jump=True), self._times(b, first, is_jump=True)
        (shortest, longest), flight = SETTINGS.flight, end - start
        if rise < GRAVITY * span**2 / 24 or not shortest < flight[0] < longest:
            return None
        climb = self._moved(last, start[0] - 0.05, first, end[0] + 0.02)[:, -1, 1]
        climb *= abs(climb[0]) > 2 * SETTINGS.bearing * self.leg  # onto a box, or off one
        launch = np.maximum(GRAVITY * flight / 2 + climb / np.maximum(flight, 0.01), 0)
        jump = {"flight_time": flight, "jump_height": launch**2 / (2 * GRAVITY)}
        return {"time": start} | jump, {"time": end} | jump

    def _steps(self, foot: int, flights: dict[int, int]) -> Iterator[tuple[str, Values]]:
        own, other = self.steps[:, foot], self.steps[:, 1 - foot]
        at = np.flatnonzero(own).tolist()
        times = [self._times(i, foot) for i in at]
        for j, i in enumerate(at):
            values, cycle = {"time": times[j]}, at[j : j + 3]
            if own[cycle].tolist() == [-1, 1, -1] and (other[i : cycle[2]] == -1).sum() == 1:
                start, off, end = times[j : j + 3]
                x, _, z = self._moved(foot, start[0] + 0.03, foot, end[0] + 0.03)[:, 0].T
                length, time, share = np.hypot(x, z), end - start, (off - start) / (end - start)
                if time[0] < SETTINGS.stride and share[0] < SETTINGS.pause:
                    values.update(stride_length=length, stride_time=time, stance_share=share)
            elif i in flights and own[i] == 1:
                values["flight_time"] = np.maximum(self._times(flights[i], 1 - foot) - times[j], 0)
            if own[i] != 2:
                yield "foot_off" if own[i] == 1 else "foot_strike", values

    def _times(self, i: int, foot: int, is_jump: bool = False) -> np.ndarray:
        near, leaving = self.seconds[i], self.air[i, foot]
        times = [feet.crossing(foot, near, leaving, is_jump) for feet in self.feet]
        return np.array(times) + np.r_[0, self.rng.normal(0, SETTINGS.timing, len(times) - 1)]

    def _moved(self, first: int, start: float, second: int, end: float) -> np.ndarray:
        """(1 + T, k, 3) metres from one foot's place at a time to another's."""
        moves = [feet.place(second, end) - feet.place(first, start) for feet in self.feet]
        return self.leg * np.array(moves)


def _stretches(body: Poses, seconds: np.ndarray, metres: float) -> Iterator[_Stretch]:
    joints, points = canonical(body.keypoints, body.parents), body.usable()
    usual = {joints[k] for k in np.flatnonzero(np.isfinite(points[..., 0]).mean(axis=0) > 0.5)}
    parts = [p for p in ("heel", "ankle", *TOES) if {f"{side}_{p}" for side in SIDES} <= usual]
    names = _LEGS + [f"{side}_{part}" for side in SIDES for part in parts or ["ankle"]]
    chosen, ground = [joints.index(name) for name in names], ground_frames(body)
    points = points[:, None, chosen]
    if body.hypotheses is not None and has_draws(body):
        points = np.concatenate([points, body.hypotheses[:, :, chosen]], axis=1)
    assert ground is not None
    # One frame for the track: one that wavered would swing the whole body about the camera.
    points = points @ (metres * best_rotation(np.nansum(ground, axis=0))).astype(points.dtype)
    seen = body.tracks().keeping(np.flatnonzero(np.isfinite(points).all(axis=(1, 2, 3))))
    for rows in (rows for rows in seen.split(SETTINGS.gap) if len(rows) > 4):
        start, end = seconds[rows[[0, -1]]]
        even = np.linspace(start, end, max(1 + round((end - start) / seen.period), 3))
        places = np.interp(even, seconds[rows], np.arange(len(rows)))
        yield _Stretch(even, interpolated(points[rows], places).swapaxes(0, 1))


def _means(events: list[Values]) -> Values:
    columns = {name: [e[name] for e in events if name in e] for name in list(MEASURES)[1:]}
    means = {name: np.mean(values, axis=0) for name, values in columns.items() if values}
    if (time := means.get("stride_time")) is None:
        return means
    return {"cadence": 120 / time, "speed": means["stride_length"] / time} | means


def _ranges(angles: Angles, rows: np.ndarray) -> Values:
    degrees, ranges = angles.degrees[rows, None], {}
    if angles.hypotheses is not None:
        degrees = np.concatenate([degrees, angles.hypotheses[rows]], axis=1)
    for name, values in zip(angles.names, degrees.transpose(2, 0, 1), strict=True):
        if len(known := values[np.isfinite(values).all(axis=1)]):
            ranges[f"{name}_range"] = np.ptp(np.unwrap(known, period=360, axis=0), axis=0)
    return ranges


def _measures(values: Values) -> dict[str, Measure]:
    found = {}
    for name, (value, *others) in ((name, array.tolist()) for name, array in values.items()):
        bars = []
        if others:
            std = (sum((other - value) ** 2 for other in others) / len(others)) ** 0.5
            bars = [std, max(value - T_90 * std, min(value, 0)), value + T_90 * std]
        found[name] = Measure(value, _UNITS.get(name, "°"), *bars)
    return found
