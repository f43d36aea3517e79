"""Several individuals at once: undo identity swaps, and return points taken from a neighbour."""

from collections.abc import Iterator

import numpy as np

from posekin.poses.poses import Poses
from posekin.poses.timeline import Timeline
from posekin.repair import limbs
from posekin.repair.exchanges import REACH, Exchanges
from posekin.repair.fit import TrackModel
from posekin.repair.motion import Motion, radius, squares

MAX_WINDOW = 20_000  # frames
N_PASSES = 8
FAR_COST = 12.0  # nats for each body size, up to one, by which a point is out of its body's reach


def owners(poses: Poses, points: np.ndarray, model: TrackModel) -> np.ndarray:
    """(n, K) the row in which each of `points` (n, K, C) was given: its own, or a neighbour's."""
    assert model.prior is not None
    points, source = points.copy(), np.indices(points.shape[:2])[0]
    singles = np.eye(points.shape[1], dtype=bool)
    groups = np.unique(np.vstack([limbs.groups(model.prior.reach), singles]), axis=0)[::-1]
    for rows in _side_by_side(poses):
        for window, order in _exchanges(points, rows, groups, model):
            one, other = rows[:, window]
            row, keypoint = np.nonzero(order & ((one >= 0) & (other >= 0))[:, None])
            here, there = (one[row], keypoint), (other[row], keypoint)
            for array in points, source:
                array[here], array[there] = array[there], array[here]
    return source


def _side_by_side(poses: Poses) -> Iterator[np.ndarray]:
    """For two individuals at a time, their rows (2, frames) while both are about, or -1."""
    assert poses.individual is not None
    who = np.unique(poses.individual, return_inverse=True)[1]
    scene = np.zeros(len(who), np.intp)
    frame = poses.frame
    if poses.clip is not None:
        clip = np.unique(poses.clip, return_inverse=True)[1]
        # Clips are separate recordings if they hold several individuals, or repeat a frame.
        shared = len(np.unique(clip * len(who) + who)) > clip.max() + 1
        repeats = frame is not None and len(np.unique(frame * len(who) + who)) < len(who)
        scene = clip if shared or repeats else scene
    order = np.lexsort([np.arange(len(who)) if frame is None else frame, who, scene])
    bodies = np.split(order, np.flatnonzero(np.diff(who[order]) | np.diff(scene[order])) + 1)
    times = [np.arange(len(r)) if frame is None else frame[r].astype(np.intp) for r in bodies]
    pace = max(1, int(np.median(np.concatenate([[1], *map(np.diff, times)]))))
    spans = np.array([(scene[rows[0]], t[0], t[-1]) for rows, t in zip(bodies, times, strict=True)])
    for i, (place, first, last) in enumerate(spans):
        start, stop = np.maximum(spans[:, 1], first), np.minimum(spans[:, 2], last)
        meet = (spans[:, 0] == place) & (start < stop) & (np.arange(len(spans)) > i)
        for j in np.flatnonzero(meet).tolist():
            moments = np.union1d(times[i], times[j])
            moments = moments[(start[j] <= moments) & (moments <= stop[j])]
            # A long absence of both is shortened, so that memory follows the number of rows.
            slots = np.append(0, np.cumsum(np.clip(np.diff(moments) // pace, 1, 100)))
            rows = np.full((2, slots[-1] + 1), -1)
            for line, body in zip(rows, (i, j), strict=True):
                at = np.searchsorted(times[body], moments).clip(max=len(times[body]) - 1)
                line[slots] = np.where(times[body][at] == moments, bodies[body][at], -1)
            yield rows


def _exchanges(
    points: np.ndarray, rows: np.ndarray, groups: np.ndarray, model: TrackModel
) -> Iterator[tuple[slice, np.ndarray]]:
    """Ranges of frames, each with which keypoints (frames, K) the two are to exchange."""
    n_frames, n_keypoints = rows.shape[1], points.shape[1]
    pairs = np.arange(2 * n_keypoints).reshape(2, -1).T
    prior, s = model.prior, model.settings
    assert prior is not None
    doubt = np.r_[s.identity_doubt, np.full(len(groups) - 1, s.swap_doubt)]

    def both(window: slice) -> np.ndarray:
        return np.hstack(
            [np.where(r[:, None, None] < 0, np.nan, points[r]) for r in rows[:, window]]
        )

    sizes = radius(points[rows[rows >= 0][:: 1 + n_frames // 500]])
    if not (sizes > 0).any():
        return
    size = float(np.median(sizes[sizes > 0]))

    def cost(couples: np.ndarray, _: np.ndarray | float) -> np.ndarray:
        bodies = couples.reshape(-1, *points.shape[1:])
        # Gaussians stop counting once a few points are far off, and tangled tracks have many.
        far = np.minimum(limbs.beyond(bodies / size, prior.reach), 1).sum(axis=1)
        costs = prior.cost(bodies, order_weight=s.order_weight) + FAR_COST * far
        return np.asarray(costs[::2] + costs[1::2])

    def is_odd(couples: np.ndarray) -> np.ndarray:
        odd = model.is_odd(couples.reshape(-1, *points.shape[1:]))
        return odd[::2] | odd[1::2]

    trades = Exchanges(pairs, groups, doubt, cost, is_odd)
    pieces = range(0, n_frames, MAX_WINDOW)
    leaps = [
        start + _leaps(both(slice(start, start + MAX_WINDOW + 1)), size, s.least_leap)
        for start in pieces
    ]
    windows = _windows(np.concatenate(leaps), round(REACH * model.scale), n_frames)
    crossed, done = False, 0
    for start, stop in windows:
        if crossed:
            yield slice(done, start), np.ones((start - done, n_keypoints), bool)
        two = both(slice(start, stop))
        timeline = Timeline(np.arange(len(two)), np.array([0, len(two)]), np.arange(len(two)) * 1.0)
        origin = trades.undo(Motion.of(two, timeline, None, model.scale, s, size), N_PASSES)[1]
        order = origin[:, :n_keypoints] >= n_keypoints
        # Identities are those of the frames before, and an unfinished swap goes on after.
        crossed ^= bool(start > 0 and order[0].mean() > 0.5)
        yield slice(start, stop), order ^ crossed
        crossed, done = crossed ^ bool(order[-1].mean() > 0.5), stop
    if crossed:
        yield slice(done, n_frames), np.ones((n_frames - done, n_keypoints), bool)


def _leaps(two: np.ndarray, size: float, least: float) -> np.ndarray:
    """The frames in which a point leaves its own last place for the other individual's."""
    rows = np.arange(len(two))[:, None]
    last = np.maximum.accumulate(np.where(np.isnan(two[..., 0]), 0, rows))[:-1]
    before = np.take_along_axis(two, last[..., None], 0)
    own = squares(two[1:] - before)
    other = squares(two[1:] - np.roll(before, two.shape[1] // 2, axis=1))
    leaps = (own > (least * size) ** 2) & (other < np.minimum(own / 3, size**2))
    return 1 + np.flatnonzero(leaps.any(axis=1))


def _windows(frames: np.ndarray, margin: int, n_frames: int) -> list[tuple[int, int]]:
    """Ranges that hold the sorted `frames` with a `margin`, and do not overlap."""
    windows: list[tuple[int, int]] = []
    for frame in frames:
        start, stop = max(0, frame - margin), min(n_frames, frame + margin)
        if windows and start <= windows[-1][1]:
            start = windows[-1][1] if stop - windows[-1][0] > MAX_WINDOW else windows.pop()[0]
        if start < stop:
            windows.append((start, stop))
    return windows
