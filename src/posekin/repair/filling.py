"""Estimate missing points: a small Gaussian process for each gap, fitted on the frames around it.

Its inputs are the time, and the places of the nearest keypoints then and a moment before and
after. So a gap in a stride is filled from the strides around it. The less sure the process is, the
more the estimate leans on where similar examples put the point.
"""

import math

import numpy as np

from posekin.repair.gaussians import kernel
from posekin.repair.prior import Critic
from posekin.repair.stretch import Stretch

N_NEIGHBOURS = 12
FADE = 0.85  # each further neighbour counts this much less
LAG_SECONDS, LAG_WEIGHT = 0.2, 0.5
BLUR_SECONDS = 0.04  # half the width of the filter on the inputs, for a noisy detector
NOISY = 0.015  # in body sizes
CONTEXT, CONTEXT_SECONDS = 28, 2.0  # frames on each side, at most; they thin out with distance
MIN_CONTEXT = 2
PRIOR_FRAMES = 6  # what the amplitudes below are worth, against a gap's own context
TIME_SCALE = 0.2  # seconds
# Standard deviations in body sizes: of the parts that are constant, smooth in time, smooth in pose
# and linear in pose, and of the examples' estimate.
CONSTANT, IN_TIME, IN_POSE, LINEAR, EXAMPLES = 0.3, 0.06, 0.3, 0.2, 0.25
LEAST_NOISE = 0.006


def fill(
    stretch: Stretch, wanted: np.ndarray, critic: Critic, noise: float
) -> tuple[np.ndarray, np.ndarray]:
    """The points (n, K, C), with estimates where `wanted` (n, K), or NaN if nothing is known.

    Also the estimates' variances (n, K) in body sizes, which are 0 where there is no context.
    """
    points, seen = stretch.points, stretch.seen
    variances = np.zeros(seen.shape)
    if not wanted.any():
        return points, variances
    expected = _expected(stretch, critic)
    offset = _bridged(stretch, points - expected, seen, ~seen)
    rough = np.where(seen[..., None], points, expected + np.nan_to_num(offset))

    todo = wanted & np.isfinite(rough[..., 0])
    follows = todo & np.roll(todo, 1, axis=0) & (stretch.age > 0)[:, None]
    keypoint, start = np.nonzero((todo & ~follows).T)
    stop = np.nonzero((todo & ~np.roll(follows, -1, axis=0)).T)[1] + 1
    first = start - stretch.age[start]
    gaps = np.column_stack([keypoint, start, stop, first, first + stretch.length[start]])

    fps, size = float(stretch.fps), stretch.size
    apart = critic.reach + np.diag(np.full(seen.shape[1], np.inf))
    neighbours = np.argsort(apart, axis=1)[:, : min(N_NEIGHBOURS, len(apart) - 1)].copy()
    ranks = np.arange(1, CONTEXT + 1)
    stretched = max(CONTEXT_SECONDS * fps - CONTEXT, 0) * (ranks / CONTEXT) ** 2.5
    reaches, jitter = ranks + stretched.astype(int), max(1.2 * noise, LEAST_NOISE) ** 2
    blur = round(BLUR_SECONDS * fps * min(1, noise / NOISY))
    blurred = _blurred(stretch, np.nan_to_num(rough), blur)
    filled = np.where(todo[..., None], expected, points)
    _regress(points, blurred, size, gaps, neighbours, reaches, fps, jitter, filled, variances)
    return filled, variances


def _expected(stretch: Stretch, critic: Critic) -> np.ndarray:
    """(n, K, C) where the examples put each point, in the rows in and next to gaps."""
    seen = stretch.seen
    needed = ~seen.all(axis=1)
    rows = np.flatnonzero(needed | np.roll(needed, 1) | np.roll(needed, -1))
    expected = stretch.points.copy()
    expected[rows] = critic.explain(stretch.points[rows]).expected
    placed = np.broadcast_to((seen.sum(axis=1) >= 2)[:, None], seen.shape)
    return _bridged(stretch, expected, placed, ~placed)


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


def _blurred(stretch: Stretch, values: np.ndarray, reach: int) -> np.ndarray:
    """Three moving averages, which narrow towards the ends of a track so as to stay centred."""
    rows = np.arange(len(values))
    half = np.minimum(np.minimum(stretch.age, stretch.length - 1 - stretch.age), reach)
    sums = np.zeros((len(rows) + 1, *values.shape[1:]))
    for _ in range(3 if reach else 0):
        np.cumsum(values, axis=0, out=sums[1:])
        values = (sums[rows + half + 1] - sums[rows - half]) / (2 * half + 1)[:, None, None]
    return values


@kernel
def _matern(distance: float) -> float:
    return (1 + distance) * math.exp(-distance)


@kernel
def _dot(matrix: np.ndarray, i: int, j: int, n: int) -> float:
    total = 0.0
    for a in range(n):
        total += matrix[i, a] * matrix[j, a]
    return total


@kernel
def _regress(
    points: np.ndarray, blurred: np.ndarray, size: np.ndarray, gaps: np.ndarray,
    neighbours: np.ndarray, reaches: np.ndarray, fps: float, noise: float, filled: np.ndarray,
    variances: np.ndarray,
) -> None:  # fmt: skip
    """Improve the examples' estimates in `filled`.

    Each of `gaps` is a keypoint, the range of its rows, and the range of its track.
    """
    n_dims, n_near = points.shape[2], neighbours.shape[1]
    constant, in_time, in_pose, linear = CONSTANT**2, IN_TIME**2, IN_POSE**2, LINEAR**2
    time_scale, lag = TIME_SCALE * fps, LAG_SECONDS * fps
    longest = 0
    for gap in gaps:
        longest = max(longest, gap[2] - gap[1])
    most, width = 2 * len(reaches) + longest, 3 * n_near * n_dims
    rows, anchors, norms = np.zeros(most, np.intp), np.zeros((most, n_dims)), np.zeros(most)
    inputs, factor = np.zeros((most, width)), np.zeros((most + n_dims, 2 * len(reaches)))
    for gap in gaps:
        k, start, stop, first, end = gap[0], gap[1], gap[2], gap[3], gap[4]
        n = 0
        for reach in reaches[: 6 + 2 * (stop - start)]:
            for t in (start - reach, stop - 1 + reach):
                if first <= t < end and points[t, k, 0] == points[t, k, 0]:
                    rows[n], n = t, n + 1
        if n < MIN_CONTEXT:
            continue
        total, near = n + stop - start, neighbours[k]
        for i in range(total):
            rows[i] = rows[i] if i < n else start + i - n
            for shift in range(3):  # before, after, now
                t = min(max(rows[i] + round(lag) * (-1, 1, 0)[shift], first), end - 1)
                for c in range(n_dims):
                    anchors[i, c] = 0.6 * blurred[t, near[0], c] + 0.4 * blurred[t, near[1], c]
                    scale = (LAG_WEIGHT if shift < 2 else 1.0) / size[start]
                    for j in range(n_near):
                        place = (shift * n_dims + c) * n_near + j
                        inputs[i, place] = scale * (blurred[t, near[j], c] - anchors[i, c])
                        scale *= FADE
        for a in range(width):
            middle = 0.0
            for i in range(n):
                middle += inputs[i, a] / n
            for i in range(total):
                inputs[i, a] -= middle

        # Cholesky's method, continued through the gap's rows and a row of targets for each axis.
        for i in range(total + n_dims):
            if i < total:
                norms[i] = _dot(inputs, i, i, width)
            for j in range(min(i + 1, n)):
                if i < total:
                    product = _dot(inputs, i, j, width)
                    apart = math.sqrt(max(norms[i] + norms[j] - 2 * product, 0.0))
                    entry = constant + linear * product + in_pose * _matern(apart)
                    entry += in_time * _matern(abs(rows[i] - rows[j]) / time_scale)
                else:
                    entry = points[rows[j], k, i - total] - anchors[j, i - total]
                entry -= _dot(factor, i, j, j)
                factor[i, j] = math.sqrt(entry + noise) if i == j else entry / factor[j, j]
        # How well the context fits says how far to trust the process with this keypoint, here.
        strain = (PRIOR_FRAMES * n_dims) * size[start] ** 2
        for c in range(n_dims):
            strain += _dot(factor, total + c, total + c, n)
        strain /= (PRIOR_FRAMES + n) * n_dims * size[start] ** 2
        for i in range(n, total):
            variance = constant + linear * norms[i] + in_pose + in_time - _dot(factor, i, i, n)
            variances[rows[i], k] = variance = strain * (variance + noise)
            for c in range(n_dims):
                estimate = anchors[i, c] + _dot(factor, i, total + c, n)
                filled[rows[i], k, c] += (
                    EXAMPLES**2 / (EXAMPLES**2 + variance) * (estimate - filled[rows[i], k, c])
                )
