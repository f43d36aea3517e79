"""Estimate points from the sound ones: a small Gaussian process for each gap.

Its inputs are the time, and the places of the nearest keypoints then and a moment before and
after. So a gap in a stride is filled from the strides around it. The less sure the process is, the
more the estimate leans on where similar examples put the point.
"""

import math

import numpy as np

from posekin.repair.gaussians import kernel
from posekin.repair.motion import Motion, jitter_of, nearest, runs, squares
from posekin.repair.shapes import Explanation

N_NEIGHBOURS = 12
FADE = 0.85  # each further neighbour counts this much less
LAG_WEIGHT = 0.5  # and so do the neighbours' places one time scale before and after
CONTEXT, CONTEXT_SCALES = 28, 20  # rows on each side, which thin out over these time scales
MIN_CONTEXT = 2
PRIOR_FRAMES = 6  # what the amplitudes below are worth, against a gap's own context
# Standard deviations in body sizes: of the parts that are constant, smooth in time, smooth in pose
# and linear in pose, and of the examples' estimate.
CONSTANT, IN_TIME, IN_POSE, LINEAR, EXAMPLES = 0.3, 0.06, 0.3, 0.2, 0.25
LEAST_NOISE = 0.006


def estimate(
    motion: Motion,
    sound: np.ndarray,
    wanted: np.ndarray,
    shape: Explanation,
    reach: np.ndarray,
    noise: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Estimates (n, K, C) of the `wanted` points from the `sound` ones, or NaN if nothing is known.

    Also their variances (n, K) in body sizes squared. Elsewhere both are those of `shape`.
    """
    timeline, n_keypoints = motion.timeline, sound.shape[1]
    points = np.where(sound[..., None], motion.points, np.nan)
    placed = sound.sum(axis=1, keepdims=True) >= max(2, n_keypoints / 4)
    expected = bridged(motion, shape.expected.copy(), placed & np.ones_like(sound))
    offset = bridged(motion, points - expected, sound)
    rough = expected + np.nan_to_num(offset)

    wanted = wanted & np.isfinite(rough[..., 0])
    row, keypoint, run = runs(wanted, timeline)
    starts = np.flatnonzero(np.diff(run, prepend=-1))
    start, track = row[starts], timeline.track[row[starts]]
    limits = start, start + np.bincount(run), timeline.bounds[track], timeline.bounds[track + 1]
    apart = reach + np.diag(np.full(n_keypoints, np.inf))
    neighbours = np.argsort(apart, axis=1)[:, : min(N_NEIGHBOURS, n_keypoints - 1)].copy()
    ranks = np.arange(1, CONTEXT + 1)
    further = max(CONTEXT_SCALES * motion.scale - CONTEXT, 0) * (ranks / CONTEXT) ** 2.5
    blur = round(motion.scale / 5 * min(1, noise / motion.settings.least_step))
    variances = np.where(placed, shape.variance, 1.0)
    _regress(
        points, blurred(motion, np.nan_to_num(rough), blur), motion.size,
        np.column_stack([keypoint[starts], *limits]), neighbours, ranks + further.astype(int),
        motion.clock, float(motion.scale), max(1.2 * noise, LEAST_NOISE) ** 2, expected, variances,
    )  # fmt: skip
    return expected, variances


def bridged(motion: Motion, values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """`values` (n, K, C), interpolated in place where not `known`; NaN if a track has none."""
    cells = np.nonzero(~known)
    last, coming = (rows[cells] for rows in nearest(known, motion.timeline))
    now = motion.clock[cells[0]]
    back = np.where(last < 0, 0, 1 / np.where(last < 0, 1, now - motion.clock[last]))
    forth = np.where(coming < 0, 0, 1 / np.where(coming < 0, 1, motion.clock[coming] - now))
    total = np.where(back + forth > 0, back + forth, np.nan)
    before, after = (np.nan_to_num(values[rows, cells[1]]) for rows in (last, coming))
    values[cells] = (back[:, None] * before + forth[:, None] * after) / total[:, None]
    return values


def smoothed(motion: Motion) -> np.ndarray:
    """The points (n, K, C) without jitter, as a blend of five smoothers from gentle to stiff.

    Each point favours those with the least error nearby, by Stein's unbiased estimate, given the
    jitter measured on its keypoint. Missing points stay missing.
    """
    from scipy.ndimage import uniform_filter1d  # slow to import

    from posekin.numerics.sequences import smooth

    seen, timeline = motion.seen.T, motion.timeline  # keypoints follow each other in one long line
    given = np.nan_to_num(motion.points.transpose(1, 0, 2))
    step = np.where(seen & np.roll(seen, 1, axis=1), timeline.step / timeline.period, np.inf)
    variance = jitter_of(motion.points, timeline).T + (1e-6 * motion.size) ** 2
    window = round(4 * motion.scale)
    roughness = (2 - 2 * np.cos(np.linspace(0, np.pi, 2000))) ** 2  # of each frequency

    blend, total, least = np.zeros(given.shape), np.zeros(seen.shape), np.full(seen.shape, np.inf)
    for steps in np.geomspace(0.4, max(3, 0.6 * motion.scale), 5):
        fit = smooth(given.reshape(step.size, -1), step.ravel(), steps).reshape(given.shape)
        leverage = np.mean(1 / (1 + steps**4 * roughness))
        risk = squares(fit - given) / variance + 2 * given.shape[2] * leverage * seen
        risk = 0.3 * window * uniform_filter1d(np.minimum(risk, 1e4), window, axis=1)  # tempered
        lower = np.minimum(least, risk)
        kept, weight = np.exp(lower - least), np.exp(lower - risk)
        blend = kept[..., None] * blend + weight[..., None] * (fit - given)
        total, least = kept * total + weight, lower
    return motion.points + (blend / total[..., None]).transpose(1, 0, 2)


def blurred(motion: Motion, values: np.ndarray, reach: int) -> np.ndarray:
    """Three moving averages, which narrow towards the ends of a track so as to stay centred."""
    rows, age = np.arange(len(values)), motion.timeline.age
    half = np.minimum(np.minimum(age, motion.timeline.length - 1 - age), reach)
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
    points: np.ndarray, places: np.ndarray, size: np.ndarray, gaps: np.ndarray,
    neighbours: np.ndarray, reaches: np.ndarray, clock: np.ndarray, time_scale: float,
    noise: float, filled: np.ndarray, variances: np.ndarray,
) -> None:  # fmt: skip
    """Improve the examples' estimates in `filled`.

    Each of `gaps` is a keypoint, the range of its rows, and the range of its track.
    """
    n_dims, n_near = points.shape[2], neighbours.shape[1]
    constant, in_time, in_pose, linear = CONSTANT**2, IN_TIME**2, IN_POSE**2, LINEAR**2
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
                t = min(max(rows[i] + round(time_scale) * (-1, 1, 0)[shift], first), end - 1)
                for c in range(n_dims):
                    anchors[i, c] = 0.6 * places[t, near[0], c] + 0.4 * places[t, near[1], c]
                    scale = (LAG_WEIGHT if shift < 2 else 1.0) / size[start]
                    for j in range(n_near):
                        place = (shift * n_dims + c) * n_near + j
                        inputs[i, place] = scale * (places[t, near[j], c] - anchors[i, c])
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
                    entry += in_time * _matern(abs(clock[rows[i]] - clock[rows[j]]) / time_scale)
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
            variance = strain * (variance + noise)
            share = EXAMPLES**2 / (EXAMPLES**2 + variance)
            variances[rows[i], k] = share * variance
            for c in range(n_dims):
                estimate = anchors[i, c] + _dot(factor, i, total + c, n)
                filled[rows[i], k, c] += share * (estimate - filled[rows[i], k, c])
