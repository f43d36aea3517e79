"""Steps, jumps and ranges of motion, with error bars.

Each quantity is an array: its value on the poses, and then on each of their hypotheses.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.ndimage import minimum_filter1d

from posekin.body.angles import T_90, has_draws, joint_angles
from posekin.body.axes import guess_up, human_scale, metres_per_unit
from posekin.body.footfalls import SETTINGS, Feet, runs
from posekin.body.segments import SIDES, TOES, TRUNK, between, ground_frames
from posekin.poses.names import canonical
from posekin.poses.poses import Poses

GRAVITY = 9.81
MEASURES = {"time": "s", "stride_length": "m", "stride_time": "s", "stance_share": "",
            "flight_time": "s", "jump_height": "m"}  # fmt: skip
_UNITS = MEASURES | {"cadence": "steps/min", "speed": "m/s"}
_LEGS = [f"{side}_{joint}" for joint in ("hip", "knee", "ankle") for side in SIDES]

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


def analyse(poses: Poses) -> list[Analysis]:
    """An analysis of each track. None for stills, 2D, or keypoints that are not a person's.

    The summary has the means of the events' measures, `cadence` and `speed` where there are
    strides, and for each joint angle its `_range`, from least to most.
    """
    joints = canonical(poses.keypoints, poses.parents)
    is_person = poses.n_dims == 3 and {*_LEGS, *TRUNK} <= set(joints) and human_scale(poses)
    if not is_person or (poses.fps is None and poses.time is None) or not poses.is_video:
        return []
    if poses.vertical is None and not poses.up:
        poses = poses.replace(up=guess_up(poses) or "y")
    metres, tracks, analyses = metres_per_unit(poses) or 1.0, poses.tracks(), []
    for a, b in pairwise(tracks.bounds):
        rows, seconds = tracks.order[a:b], tracks.seconds[a:b]
        body, events = poses[rows], []
        found = [event for run in _stretches(body, seconds, metres) for event in _events(*run)]
        found.sort(key=lambda event: event[2]["time"][0])
        nearest = np.interp([event[2]["time"][0] for event in found], seconds, np.arange(b - a))
        for (kind, side, values), row in zip(found, rows[nearest.round().astype(int)], strict=True):
            events.append(Event(kind, side, int(row), float(values["time"][0]), _measures(values)))
        summary = _means([values for _, _, values in found]) | _ranges(body)
        analyses.append(Analysis(rows, events, _measures(summary)))
    return analyses


def _stretches(
    body: Poses, seconds: np.ndarray, metres: float
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Between gaps: even times (m,), and level legs (1 + T, m, 3, 2, 3) and feet, in metres."""
    joints, points = canonical(body.keypoints, body.parents), body.usable()
    usual = {joints[k] for k in np.flatnonzero(np.isfinite(points[..., 0]).mean(axis=0) > 0.5)}
    parts = [p for p in ("heel", "ankle", *TOES) if {f"{side}_{p}" for side in SIDES} <= usual]
    names = _LEGS + [f"{side}_{part}" for side in SIDES for part in parts or ["ankle"]]
    chosen = [joints.index(name) for name in names]
    points = points[:, None, chosen]
    if body.hypotheses is not None and has_draws(body):
        points = np.concatenate([points, body.hypotheses[:, :, chosen]], axis=1)
    ground = ground_frames(body)
    assert ground is not None
    points = metres * points @ ground[:, None]
    seen = body.tracks().keeping(np.flatnonzero(np.isfinite(points).all(axis=(1, 2, 3))))
    for rows in seen.split(SETTINGS.gap):
        if len(rows) > 4:
            start, end = seconds[rows[[0, -1]]]
            even = np.linspace(start, end, max(1 + round((end - start) / seen.period), 3))
            some = make_interp_spline(seconds[rows], points[rows], k=1)(even).swapaxes(0, 1)
            shape = (*some.shape[:2], -1, 2, 3), (*some.shape[:2], 2, -1, 3)
            yield even, some[:, :, :6].reshape(shape[0]), some[:, :, 6:].reshape(shape[1])


def _events(
    seconds: np.ndarray, legs: np.ndarray, points: np.ndarray
) -> list[tuple[str, str, Values]]:
    """Events are found on the poses, and then timed and measured on each hypothesis too."""
    leg = np.median(np.linalg.norm(np.diff(legs[0], axis=1), axis=3).sum(axis=1))
    feet = [Feet.of(seconds, some / leg) for some in points]
    air, pelvis = feet[0].in_the_air(), legs[0, :, 0, :, 1].mean(axis=1)
    thighs = (legs[0, :, 0] - legs[0, :, 1]).T
    period, slope = seconds[1] - seconds[0], between(thighs, np.array([0, 1, 0])).mean(axis=0)
    is_up = minimum_filter1d(slope, 1 + round(1 / period)) < SETTINGS.seated
    changes = np.diff(air.astype(int), axis=0, prepend=air[:1]) * is_up[:-1, None]
    rng, sides, found = np.random.default_rng(0), list(SIDES), []

    def timed(i: int, foot: int, is_jump: bool = False) -> np.ndarray:
        times = np.array([f.crossing(foot, seconds[i], air[i, foot], is_jump) for f in feet])
        return times + np.r_[0, rng.normal(0, SETTINGS.timing, len(feet) - 1)]

    def moved(first: int, start: np.ndarray, second: int, end: np.ndarray) -> np.ndarray:
        """(1 + T, k, 3) metres from one foot's place at a time to another's."""
        return leg * np.array([f.place(second, end[0]) - f.place(first, start[0]) for f in feet])

    flights, near = {}, round(SETTINGS.together / period)
    for a, b in runs(air.all(axis=1)):
        if b == len(air) or not changes[a].any() or not changes[b].any():
            continue
        ends = [changes[max(a - near, 0) : a + 1], changes[b : b + near + 1]]
        leaving, arriving = (ends[0] > 0).any(axis=0), (ends[1] < 0).any(axis=0)
        last, first, span = changes[a].argmax(), changes[b].argmin(), seconds[b] - seconds[a]
        rise = pelvis[(a + b) // 2] - (pelvis[a] + pelvis[b]) / 2
        if span < SETTINGS.leap and not (leaving & arriving).any():
            flights[a] = b, first
        elif SETTINGS.flight[0] < span < SETTINGS.flight[1] and rise > GRAVITY * span**2 / 24:
            start, end = timed(a, last, is_jump=True), timed(b, first, is_jump=True)
            flight, climb = end - start, moved(last, start - 0.05, first, end + 0.02)[:, -1, 1]
            climb *= abs(climb[0]) > 2 * SETTINGS.level * leg  # onto a box, or off one
            launch = np.maximum(GRAVITY * flight / 2 + climb / np.maximum(flight, 0.01), 0)
            jump = {"flight_time": flight, "jump_height": launch**2 / (2 * GRAVITY)}
            for kind, used, time in (("take_off", leaving, start), ("landing", arriving, end)):
                side = "both" if used.all() else sides[used.argmax()]
                found.append((kind, side, {"time": time, **jump}))
            changes[max(a - near, 0) : b + near + 1] *= 2  # these are no steps

    for foot, side in enumerate(sides):
        at = np.flatnonzero(changes[:, foot]).tolist()
        times = [timed(i, foot) for i in at]
        for j, i in enumerate(at):
            values, cycle = {"time": times[j]}, at[j : j + 3]
            others = changes[i : cycle[-1], 1 - foot]
            if changes[cycle, foot].tolist() == [-1, 1, -1] and (others == -1).sum() == 1:
                start, off, end = times[j : j + 3]
                step = moved(foot, start + 0.03, foot, end + 0.03)[:, 0]
                stride = {"stride_length": np.hypot(step[:, 0], step[:, 2]),
                          "stride_time": end - start,
                          "stance_share": (off - start) / (end - start)}  # fmt: skip
                if (
                    end[0] - start[0] < SETTINGS.stride
                    and stride["stance_share"][0] < SETTINGS.pause
                ):
                    values |= stride
            elif i in flights and changes[i, foot] == 1:
                values["flight_time"] = np.maximum(timed(*flights[i]) - times[j], 0)
            if abs(changes[i, foot]) == 1:
                found.append(("foot_off" if air[i, foot] else "foot_strike", side, values))
    return found


def _means(events: list[Values]) -> Values:
    columns = {name: [e[name] for e in events if name in e] for name in list(MEASURES)[1:]}
    means = {name: np.mean(values, axis=0) for name, values in columns.items() if values}
    if (time := means.get("stride_time")) is None:
        return means
    return {"cadence": 120 / time, "speed": means["stride_length"] / time} | means


def _ranges(body: Poses) -> Values:
    angles = joint_angles(body)
    degrees, ranges = angles.degrees[:, None], {}
    if angles.hypotheses is not None:
        degrees = np.concatenate([degrees, angles.hypotheses], axis=1)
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
