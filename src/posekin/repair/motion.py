"""How unlikely it is that a point in one frame and a point in a later one are the same."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from posekin.numerics.medians import median_across, median_within, quantiles_within
from posekin.repair.gaussians import kernel
from posekin.repair.stretch import Stretch, squares

TAIL = 6.0  # degrees of freedom of a step's Student t
SPEED_ERROR = 0.4  # a fast point is less predictable, by this share of its speed
TURN_ERROR = 0.4  # and so is one that changes its velocity, by this share of the change
WANDER = 0.7  # through a gap, a point strays by this share of its usual speed
MEMORY_SECONDS = 0.3  # how long a velocity says anything
OFTEN = 8.0  # the ninth decile of squared steps is taken to be at most this many medians
COARSE = 0.06  # in body sizes: larger steps than this are faults, however often they come
LEAST_STEP = 0.015  # in body sizes: smaller errors are of no interest, however clean the track
LEAP = 0.8  # in body sizes: more than a camera is jolted in one frame
ANYWHERE = 0.8  # in body sizes: the spread of a point about which nothing is known


@dataclass(frozen=True)
class Motion:
    """What `link` needs to know about each point of a stretch.

    Attributes:
        states: (n, K, 3 C + 2): place, velocity before and after, step variance, speed squared.
        common: (n, C) the displacement of the body as a whole, which the states leave out.
        last, coming: (n, K) as `Stretch.nearest`, for the points that are there.
    """

    stretch: Stretch
    states: np.ndarray
    common: np.ndarray
    last: np.ndarray
    coming: np.ndarray

    @classmethod
    def of(cls, stretch: Stretch, common: np.ndarray) -> Self:
        """Motion is relative to the `common` one, so that a jolted camera is no fault."""
        points, n_dims = stretch.points - common[:, None], stretch.points.shape[2]
        velocity = _velocity(points, stretch)
        states = np.empty((*points.shape[:2], 3 * n_dims + 2))
        _describe(points, velocity, states)
        usual, often = quantiles_within(states[..., -2], stretch.blocks, [0.5, 0.9])
        # Where frames repeat or pixels are coarse, most steps are 0 and the median says nothing.
        often = np.minimum(often / OFTEN, (COARSE * stretch.size[:, None]) ** 2)
        usual = np.fmax(usual, often * (stretch.length[:, None] >= 30)) / stretch.usual_square
        floor = (LEAST_STEP * stretch.size[:, None]) ** 2
        # A keypoint that is seldom seen is at least half as noisy as the others.
        states[..., -2] = np.fmax(np.fmax(usual, median_across(usual)[:, None] / 2), floor)
        lengths = np.diff(stretch.blocks)
        speeds = np.add.reduceat(states[..., -1], stretch.blocks[:-1]) / lengths[:, None]
        states[..., -1] = np.repeat(speeds, lengths, axis=0)
        return cls(stretch, states, common, *stretch.nearest(stretch.seen))

    def link(
        self, rows: np.ndarray, old: np.ndarray, later: np.ndarray, new: np.ndarray
    ) -> np.ndarray:
        """The cost, in nats, of keypoint `old` in `rows` going on as `new` in the `later` rows.

        The arguments broadcast. The cost is 0 for a point that could be anywhere, which a row of -1
        stands for.
        """
        arrays = np.broadcast_arrays(rows, old, later, new)
        links = np.array(arrays, np.intp).reshape(4, -1)
        costs = np.zeros(links.shape[1])
        _link(self.states, self.stretch.size, links, MEMORY_SECONDS * self.stretch.fps, costs)
        return costs.reshape(arrays[0].shape)

    def misses(self, rows: np.ndarray, keypoints: np.ndarray) -> np.ndarray:
        """(m, C) how far seen points are from where their motion since last seen would put them."""
        n_dims = self.stretch.points.shape[2]
        last = np.where(self.stretch.age[rows] > 0, self.last[rows - 1, keypoints], -1)
        old, new = (
            self.states[np.where(last < 0, rows, last), keypoints],
            self.states[rows, keypoints],
        )
        velocity = (old[:, n_dims : 2 * n_dims] + new[:, 2 * n_dims : 3 * n_dims]) / 2
        return new[:, :n_dims] - old[:, :n_dims] - velocity

    def arrivals(self, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        """(n, P) the cost of keypoints `old` (P,) going on as `new` from each row onwards."""
        before = np.roll(self.last[:, old], 1, axis=0)
        before[self.stretch.bounds[:-1]] = -1
        return self.link(before, old, self.coming[:, new], new)


def jitter_of(stretch: Stretch) -> np.ndarray:
    """(n, K) the noise's variance per axis, from third differences, which motion barely has."""
    third = squares(
        np.diff(stretch.points, 3, axis=0, prepend=np.full((3, *stretch.points.shape[1:]), np.nan))
    )
    third[stretch.age < 3] = np.nan
    usual = np.nan_to_num(median_within(third, stretch.blocks))
    return usual / 20 / stretch.usual_square


def common_motion(stretch: Stretch, pairs: np.ndarray) -> np.ndarray:
    """(n, C) the body's path, by the median velocity of its midline, which no swap disturbs.

    A leap of the whole body is left out of the path, so that it shows as a jump of every point.
    """
    velocity = _velocity(stretch.points, stretch)
    alone = np.setdiff1d(np.arange(velocity.shape[1]), pairs)
    middles = (velocity[:, pairs[:, 0]] + velocity[:, pairs[:, 1]]) / 2
    midline = np.concatenate([middles, velocity[:, alone]], axis=1).transpose(0, 2, 1)
    common = np.where(np.isfinite(midline).sum(axis=2) >= 3, median_across(midline), np.nan)
    lately = median_across(np.stack([np.roll(common, shift, 0) for shift in range(-2, 3)], -1))
    doubtful = ~(squares(common - lately) < (LEAP * stretch.size) ** 2)
    return np.nan_to_num(np.where(doubtful[:, None], lately, common)).cumsum(axis=0)


def _velocity(points: np.ndarray, stretch: Stretch) -> np.ndarray:
    velocity = np.empty_like(points)
    np.subtract(points[1:], points[:-1], out=velocity[1:])
    velocity[stretch.bounds[:-1]] = np.nan
    return velocity


@kernel
def _steady(near: float, far: float) -> float:
    """The smaller of two velocities if they agree in sign (minmod): one wrong step is ignored."""
    if near * far > 0:
        return near if abs(near) < abs(far) else far
    return 0.0


@kernel
def _describe(points: np.ndarray, velocity: np.ndarray, states: np.ndarray) -> None:
    n, n_keypoints, n_dims = points.shape
    for t in range(n):
        for k in range(n_keypoints):
            miss = speed = 0.0
            for c in range(n_dims):
                before = _steady(velocity[t, k, c], velocity[t - 1, k, c]) if t else 0.0
                after = _steady(velocity[t + 1, k, c], velocity[t + 2, k, c]) if t + 2 < n else 0.0
                states[t, k, c] = points[t, k, c]
                states[t, k, n_dims + c], states[t, k, 2 * n_dims + c] = before, after
                earlier = states[t - 1, k, n_dims + c] if t else 0.0
                miss += (velocity[t, k, c] - (earlier + after) / 2) ** 2
                speed += before**2
            states[t, k, 3 * n_dims], states[t, k, 3 * n_dims + 1] = miss, speed


@kernel
def _link(
    states: np.ndarray, size: np.ndarray, links: np.ndarray, memory: float, costs: np.ndarray
) -> None:
    n_dims = states.shape[2] // 3
    for i in range(len(costs)):
        t, a, u, b = links[0, i], links[1, i], links[2, i], links[3, i]
        if t < 0 or u < 0:
            continue
        span = 1 + (u - t - 1) / (1 + (u - t - 1) / memory)
        miss = loose = 0.0
        for c in range(n_dims):
            before, after = states[t, a, n_dims + c], states[u, b, 2 * n_dims + c]
            miss += (states[u, b, c] - states[t, a, c] - span * (before + after) / 2) ** 2
            loose += SPEED_ERROR**2 * (before**2 + after**2) / 2
            loose += (TURN_ERROR * (before - after)) ** 2
        step = (states[t, a, 3 * n_dims] + states[u, b, 3 * n_dims]) / 2
        speed = (states[t, a, 3 * n_dims + 1] + states[u, b, 3 * n_dims + 1]) / 2
        variance = step + span**2 * loose + (span**2 - 1) * WANDER**2 * speed
        costs[i] = 0.5 * n_dims * math.log(variance / (ANYWHERE * size[u]) ** 2)
        costs[i] += 0.5 * (TAIL + n_dims) * math.log(1 + miss / (TAIL * variance))
