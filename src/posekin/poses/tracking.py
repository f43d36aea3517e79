"""Follow untracked detections from frame to frame, and tell the bodies in a recording apart."""

import re
from dataclasses import dataclass

import numpy as np

from posekin.errors import InputError
from posekin.numerics.medians import median
from posekin.poses.poses import Poses
from posekin.poses.timeline import USUAL_FPS

MAX_PER_FRAME = 1000

# Distances are in body sizes. A sprinter filmed at 30 Hz covers 0.25 from one frame to the next.
_MAX_STEP = 0.5
_USUAL_STEP = 0.2
_MAX_DRIFT = 0.9  # while unseen
_DRIFT_PER_FRAME = 0.04
_MAX_UNSEEN_SECONDS = 0.5
_MAX_POINTS = 33  # the body comes first in every layout; faces and fingers add only time
_PAIRS_AT_ONCE = 20_000
_STEPS_FOR_VELOCITY = 5


@dataclass(frozen=True)
class Followed:
    """Each row's track, numbered by falling prominence, and the share of rows that went on."""

    track: np.ndarray
    continuity: float


def follow(points: np.ndarray, frame: np.ndarray, fps: float | None = None) -> Followed:
    """Link detections (n, K, C; NaN where missing) in frames (n,) into tracks.

    Neighbouring frames are linked first, nearest poses first. The ends that remain are then linked
    across short absences, through which bodies are expected to keep their velocity. A body that
    moves impossibly far starts a new track.
    """
    order = np.argsort(frame, kind="stable")
    numbers, rank, counts = np.unique(frame[order], return_inverse=True, return_counts=True)
    if counts.max(initial=0) > MAX_PER_FRAME:
        raise InputError(
            f"Frame {numbers[counts.argmax()]} has {counts.max():,} detections; "
            f"at most {MAX_PER_FRAME:,} a frame can be followed."
        )
    pace = max(1, int(np.median(np.diff(numbers)))) if len(numbers) > 1 else 1
    links = _Links(points[order, :_MAX_POINTS], frame[order] / pace)
    links.join(within=1)
    could_go_on = np.minimum(counts[:-1], counts[1:]).sum()
    continuity = (links.cost < _USUAL_STEP).sum() / could_go_on if could_go_on else 0.0
    longest_absence = max(2.0, _MAX_UNSEEN_SECONDS * (fps or USUAL_FPS) / pace)
    links.undo_mix_ups(within=longest_absence)
    links.measure_velocities()
    links.join(within=longest_absence)
    first = np.where(links.previous < 0, np.arange(len(rank)), links.previous)
    while not np.array_equal(first, further := first[first]):
        first = further
    track = np.unique(first, return_inverse=True)[1]
    by_prominence = np.argsort(-np.bincount(track, links.size * links.seen), kind="stable")
    result = np.empty_like(track)
    result[order] = np.argsort(by_prominence)[track]
    return Followed(result, float(continuity))


class _Links:
    """The rows before and after each detection, in time order, and the cost of arriving at it."""

    def __init__(self, points: np.ndarray, time: np.ndarray) -> None:
        self.points = np.ascontiguousarray(points.transpose(2, 1, 0), np.float32)  # (C, K, n)
        self.time = time
        n_seen = (~np.isnan(self.points[0])).sum(axis=0)
        self.seen = n_seen / points.shape[1]
        ranked, rows = np.sort(self.points, axis=1), np.arange(len(time))
        spared = (n_seen >= 8).astype(int)  # one wild point must not swell a body's box
        self.low, self.high = ranked[:, spared, rows], ranked[:, n_seen - 1 - spared, rows]
        self.size = np.nan_to_num(np.linalg.norm(self.high - self.low, axis=0))
        self.previous, self.following = np.full((2, len(time)), -1)
        self.cost = np.full(len(time), np.inf)
        self.arriving, self.leaving = np.zeros((2, *self.low.shape), np.float32)  # velocities

    def join(self, within: float) -> None:
        """Link loose ends to loose starts at most `within` steps later, cheapest first."""
        before, after, cost = self._candidates(*self._loose(), within)
        left, n = np.argsort(cost, kind="stable"), len(self.time)
        while len(left):  # each round takes the pairs that are first choice on both sides
            agreed = left[_is_first(before[left], n) & _is_first(after[left], n)]
            a, b = before[agreed], after[agreed]
            self.following[a], self.previous[b], self.cost[b] = b, a, cost[agreed]
            left = left[(self.following[before[left]] < 0) & (self.previous[after[left]] < 0)]

    def undo_mix_ups(self, within: float) -> None:
        """Cut the links made when one body vanished just as another, nearby, came back.

        One of such a link's rows fits something loose much better than it fits the other.
        """
        ends, starts = self._loose()
        after = np.flatnonzero((self.previous >= 0) & (self.cost > _USUAL_STEP / 2))
        before = self.previous[after]
        onward, backward = np.full((2, len(self.time)), np.inf)
        rows, _, cost = self._candidates(before, starts, within)
        np.minimum.at(onward, rows, cost)
        _, rows, cost = self._candidates(ends, after, within)
        np.minimum.at(backward, rows, cost)
        mixed_up = after[np.minimum(onward[before], backward[after]) < 0.6 * self.cost[after]]
        self.following[self.previous[mixed_up]] = -1
        self.previous[mixed_up], self.cost[mixed_up] = -1, np.inf

    def measure_velocities(self) -> None:
        """Find how bodies were moving where their tracks end, and where they start."""
        for velocity, links, other in (
            (self.arriving, self.previous, self.following),
            (self.leaving, self.following, self.previous),
        ):
            far = rows = np.flatnonzero((other < 0) & (links >= 0))
            for _ in range(_STEPS_FOR_VELOCITY):
                far = np.where(links[far] >= 0, links[far], far)
            moved = median(self.points.take(rows, axis=2) - self.points.take(far, axis=2), axis=1)
            span = self.time[rows] - self.time[far]
            # Half a step more: what is measured over few steps is largely jitter.
            velocity[:, rows] = np.nan_to_num(moved) / (span + np.sign(span) / 2)

    def _loose(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows that end a track, and those that start one."""
        return np.flatnonzero(self.following < 0), np.flatnonzero(self.previous < 0)

    def _candidates(self, ends: np.ndarray, starts: np.ndarray, within: float) -> list[np.ndarray]:
        """`_plausible` of each end with each of the `starts` up to `within` steps after it."""
        first = np.searchsorted(self.time[starts], self.time[ends], "right")
        count = np.searchsorted(self.time[starts], self.time[ends] + within + 1e-6, "right") - first
        cuts = np.flatnonzero(np.diff(np.cumsum(count) // _PAIRS_AT_ONCE)) + 1
        found = []
        for part in np.split(np.arange(len(ends)), cuts):
            n = count[part]
            later = np.arange(n.sum()) + np.repeat(first[part] - (np.cumsum(n) - n), n)
            found.append(self._plausible(np.repeat(ends[part], n), starts[later]))
        return [np.concatenate(arrays) for arrays in zip(*found, strict=True)]

    def _plausible(self, a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, ...]:
        """The pairs of rows that could be one body, and the cost of saying so."""
        size = np.maximum(self.size[a], self.size[b])
        elapsed = (self.time[b] - self.time[a]).astype(np.float32)
        drift = _DRIFT_PER_FRAME * (elapsed - 1)
        reach = size * np.minimum(_MAX_STEP + drift, _MAX_DRIFT)
        before, after = (v * elapsed / 2 for v in (self.arriving[:, a], self.leaving[:, b]))
        shift = before + after
        apart = np.maximum(
            self.low[:, a] + shift - self.high[:, b], self.low[:, b] - shift - self.high[:, a]
        )
        near = np.flatnonzero(apart.max(axis=0) <= reach)
        a, b, size, drift, reach = a[near], b[near], size[near], drift[near], reach[near]
        step = self.points.take(a, axis=2) - self.points.take(b, axis=2) + shift[:, None, near]
        distance = np.sqrt(np.square(step, out=step).sum(axis=0))
        shared = (distance >= 0).sum(axis=0)
        # Of two who pass unseen, each comes back where the other left, but going the other way.
        turn = np.linalg.norm((before - after)[:, near], axis=0)
        typical = median(distance) + turn / 2  # so that wild points do not count
        keep = typical <= reach
        # A fragment that happens to lie on a body must not take that body's track.
        unshared = 1 - shared / (len(distance) * np.maximum(self.seen[a], self.seen[b]))
        scale = np.minimum(size, 2 * np.minimum(self.size[a], self.size[b]))
        cost = typical / np.maximum(scale, 1e-9) + 0.25 * drift + 0.2 * unshared
        return a[keep], b[keep], cost[keep]


def _is_first(values: np.ndarray, limit: int) -> np.ndarray:
    """Whether each value, a number below `limit`, appears here for the first time."""
    first = np.full(limit, len(values))
    np.minimum.at(first, values, np.arange(len(values)))
    return first[values] == np.arange(len(values))


def extent(points: np.ndarray) -> np.ndarray:
    """The diagonal of the box around each row of (n, K, C); 0 if it has no points."""
    sides = np.fmax.reduce(points, axis=1) - np.fmin.reduce(points, axis=1)
    return np.nan_to_num(np.linalg.norm(sides, axis=1))


def moves_smoothly(points: np.ndarray) -> bool:
    """Whether rows (n, K, C) are much nearer their neighbours than other rows, as frames are."""
    n = len(points)
    rows = np.arange(0, n - 1, max(1, n // 500))
    steps = [np.abs(points[rows] - points[(rows + lag) % n]) for lag in (1, n // 2)]
    near, far = (step[~np.isnan(step)] for step in steps)
    return bool(n > 3 and near.size and far.size and np.median(near) <= 0.6 * np.median(far))


def person_names(track: np.ndarray) -> np.ndarray:
    """The `individual` of rows that `follow` gave these tracks."""
    return np.array([f"person{i + 1}" for i in range(track.max(initial=0) + 1)])[track]


def frames_of(poses: Poses) -> np.ndarray:
    """Each row's frame number. Without any, each individual's rows in a video count from 0."""
    if poses.frame is not None:
        return poses.frame
    if poses.individual is None or not poses.is_video:
        return np.arange(len(poses))
    return places_among_equals(_codes(poses.individual))


def places_among_equals(codes: np.ndarray) -> np.ndarray:
    """For each entry, how many before it have the same value."""
    order = np.argsort(codes, kind="stable")
    places = np.empty(len(codes), int)
    places[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return places


def bodies(poses: Poses) -> list[tuple[str, np.ndarray]]:
    """The name and the rows, in time order, of each individual in each clip.

    The most prominent comes first: the one seen largest, most completely and for longest.
    """
    n = len(poses)
    individual = np.zeros(n, "U1") if poses.individual is None else poses.individual
    clip = np.zeros(n, int) if poses.clip is None else poses.clip
    order = np.lexsort([frames_of(poses), clip, individual])
    starts = (individual[order[1:]] != individual[order[:-1]]) | (np.diff(_codes(clip)[order]) != 0)
    groups = np.split(order, np.flatnonzero(starts) + 1) if n else []
    names = [str(individual[rows[0]]) for rows in groups]
    if len(groups) < 2:
        return list(zip(names, groups, strict=True))
    points = poses.usable()
    weight = extent(points) * (~np.isnan(points[..., 0])).sum(axis=1)
    rank = [-weight[rows].sum() for rows in groups]
    if len(set(names)) < len(names):
        names = [
            f"{a}_clip{clip[rows[0]]}".lstrip("_") for a, rows in zip(names, groups, strict=True)
        ]
    elif all(re.fullmatch(r"person\d+", name) for name in names):
        # Ranked when they were followed in the picture. In 3D everybody is about the same size.
        rank = [int(name.removeprefix("person")) for name in names]
    return [(names[i], groups[i]) for i in np.argsort(rank, kind="stable")]


def _codes(labels: np.ndarray) -> np.ndarray:
    return np.unique(labels, return_inverse=True)[1]
