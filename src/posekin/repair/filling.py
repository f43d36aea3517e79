"""Estimate missing points: a small Gaussian process for each gap, fitted on the frames around it.

Its inputs are the time, the places of the nearest keypoints, and where similar examples would put
the point. So a gap in a stride is filled from the strides before and after it.
"""

import math

import numpy as np

from posekin.repair.gaussians import eliminate, kernel
from posekin.repair.prior import Critic
from posekin.repair.stretch import Stretch

N_NEIGHBOURS = 12
FADE = 0.85  # each further neighbour counts this much less
CONTEXT = 22  # frames on each side, at most; they thin out with distance
CONTEXT_SECONDS = 2.0
TIME_SCALE = 0.15  # seconds
EXAMPLES = 0.3  # the examples' share in the mean
EXAMPLES_INPUT = 0.6  # and their weight as an input
# Standard deviations, in body sizes, of the parts that are constant, smooth in time, smooth in
# pose and linear in pose.
AMPLITUDES = (0.3, 0.035, 0.22, 0.16)
LEAST_NOISE = 0.006
MIN_CONTEXT = 3


def fill(stretch: Stretch, wanted: np.ndarray, critic: Critic, noise: float) -> np.ndarray:
    """The points (n, K, C), with estimates where `wanted` (n, K), or NaN if nothing is known."""
    points, seen = stretch.points, stretch.seen
    if not wanted.any():
        return points
    expected = critic.explain(points).expected
    placed = np.broadcast_to((seen.sum(axis=1) >= 2)[:, None], seen.shape)
    expected = _bridged(stretch, expected, placed, ~placed)
    usable = np.isfinite(expected[..., 0])
    offset = _bridged(stretch, points - expected, seen & usable, ~seen)
    rough = np.where(seen[..., None], points, expected + np.nan_to_num(offset))

    todo = wanted & usable
    follows = np.roll(todo, 1, axis=0) & (stretch.age > 0)[:, None]
    keypoint, start = np.nonzero((todo & ~follows).T)
    stop = np.nonzero((todo & ~np.roll(todo & follows, -1, axis=0)).T)[1] + 1
    first = start - stretch.age[start]
    gaps = np.column_stack([keypoint, start, stop, first, first + stretch.length[start]])

    apart = critic.reach + np.diag(np.full(seen.shape[1], np.inf))
    neighbours = np.argsort(apart, axis=1)[:, : min(N_NEIGHBOURS, len(apart) - 1)].copy()
    widest = max(CONTEXT_SECONDS * stretch.fps - CONTEXT, 0)
    ranks = np.arange(1, CONTEXT + 1)
    reaches = ranks + (widest * (ranks / CONTEXT) ** 2.5).astype(np.intp)
    settings = np.array([*np.square(AMPLITUDES), max(1.25 * noise, LEAST_NOISE) ** 2])
    settings = np.r_[settings, TIME_SCALE * stretch.fps, FADE, EXAMPLES, EXAMPLES_INPUT]
    filled = np.where(todo[..., None], rough, points)
    _regress(
        rough, expected, seen & usable, stretch.size, gaps, neighbours, reaches, settings, filled
    )
    return filled


def _bridged(
    stretch: Stretch, values: np.ndarray, known: np.ndarray, asked: np.ndarray
) -> np.ndarray:
    """`values` (n, K, C), interpolated in time where `asked`; NaN if never `known` in the track."""
    row, keypoint = np.nonzero(asked)
    if not len(row):
        return values
    last, coming = (rows[row, keypoint] for rows in stretch.nearest(known))
    last, coming = np.where(last < 0, coming, last), np.where(coming < 0, last, coming)
    along = np.where(last < 0, np.nan, (row - last) / np.maximum(coming - last, 1))[:, None]
    before, after = values[last, keypoint], values[coming, keypoint]
    values[row, keypoint] = before + along * (after - before)
    return values


@kernel
def _matern(distance: float) -> float:
    return (1 + distance) * math.exp(-distance)


@kernel
def _regress(
    rough: np.ndarray, expected: np.ndarray, known: np.ndarray, size: np.ndarray, gaps: np.ndarray,
    neighbours: np.ndarray, reaches: np.ndarray, settings: np.ndarray, filled: np.ndarray,
) -> None:  # fmt: skip
    """Each of `gaps` is a keypoint, its rows' range and its track's range."""
    n_dims, n_near = rough.shape[2], neighbours.shape[1]
    constant, in_time, in_pose, linear, noise, time_scale, fade, share, weight = settings
    longest = 0
    for gap in gaps:
        longest = max(longest, gap[2] - gap[1])
    most = 2 * len(reaches) + longest
    rows, means = np.zeros(most, np.intp), np.zeros((most, n_dims))
    inputs = np.zeros((most, (n_near + 1) * n_dims))
    for gap in gaps:
        k, start, stop, first, end = gap[0], gap[1], gap[2], gap[3], gap[4]
        n = 0
        for reach in reaches[: 6 + 2 * (stop - start)]:
            for t in (start - reach, stop - 1 + reach):
                if first <= t < end and known[t, k]:
                    rows[n], n = t, n + 1
        if n < MIN_CONTEXT:
            continue
        total, unit, near = n + stop - start, size[start], neighbours[k]
        for i in range(total):
            t = rows[i] = rows[i] if i < n else start + i - n
            for c in range(n_dims):
                anchor, scale = (rough[t, near[0], c] + rough[t, near[1], c]) / 2, 1 / unit
                means[i, c] = anchor + share * (expected[t, k, c] - anchor)
                inputs[i, n_near * n_dims + c] = weight * (expected[t, k, c] - anchor) / unit
                for j in range(n_near):
                    inputs[i, j * n_dims + c] = scale * (rough[t, near[j], c] - anchor)
                    scale *= fade
        for j in range(inputs.shape[1]):
            middle = 0.0
            for i in range(n):
                middle += inputs[i, j] / n
            for i in range(total):
                inputs[i, j] -= middle

        system = np.zeros((total, n + n_dims))
        for i in range(total):
            for j in range(min(i + 1, n)):
                product = distance = 0.0
                for a in range(inputs.shape[1]):
                    product += inputs[i, a] * inputs[j, a]
                    distance += (inputs[i, a] - inputs[j, a]) ** 2
                system[i, j] = constant + linear * product + in_pose * _matern(math.sqrt(distance))
                system[i, j] += in_time * _matern(abs(rows[i] - rows[j]) / time_scale)
                if i < n:
                    system[j, i] = system[i, j] + (noise if i == j else 0.0)
        for c in range(n_dims):
            for i in range(n):
                system[i, n + c] = rough[rows[i], k, c] - means[i, c]
        for i in range(n):  # leaves minus the predictions in the gap's rows
            eliminate(system, i)
        for i in range(n, total):
            for c in range(n_dims):
                filled[rows[i], k, c] = means[i, c] - system[i, n + c]
