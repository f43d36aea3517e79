"""Several individuals at once: undo identity swaps, and return points taken from a neighbour."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from posekin.poses.poses import Poses
from posekin.repair import changes, exchanges, limbs
from posekin.repair.motion import Motion
from posekin.repair.prior import Critic
from posekin.repair.stretch import Stretch, radius, squares

WINDOW_SECONDS = 3.0  # looked at on each side of a point that lands on a neighbour
MAX_WINDOW = 20_000  # frames
LEAP = 0.3  # in body sizes
IDENTITY_DOUBT = 0.3  # nats against each sample; a swapped identity may last for good
N_PASSES = 8
FAR_COST = 12.0  # nats for each body size, up to one, by which a point is out of its body's reach


def untangle(poses: Poses, points: np.ndarray, critic: Critic, fps: float) -> np.ndarray:
    """Give each of `points` (n, K, C) back to its owner, in place. Returns reasons (n, K)."""
    reasons = np.full(points.shape[:2], changes.UNCHANGED, np.int8)
    if poses.individual is None or not poses.is_video:
        return reasons
    singles = np.eye(points.shape[1], dtype=bool)
    groups = np.unique(np.vstack([limbs.groups(critic.reach), singles]), axis=0)[::-1]
    for rows in _side_by_side(poses):
        for window, order in _exchanges(points, rows, groups, critic, fps):
            one, other = rows[:, window]
            both = (one >= 0) & (other >= 0)
            row, keypoint = np.nonzero(order & both[:, None])
            here, there = (one[row], keypoint), (other[row], keypoint)
            points[here], points[there] = points[there], points[here]
            whole = (order.mean(axis=1) > 0.5)[row]
            reasons[here] = reasons[there] = np.where(whole, changes.IDENTITY_SWAP, changes.STOLEN)
    return reasons


@dataclass(frozen=True)
class _Couple:
    """The examples' view of two individuals in one row."""

    critic: Critic
    size: float

    def cost(self, points: np.ndarray) -> np.ndarray:
        bodies = points.reshape(-1, points.shape[1] // 2, points.shape[2])
        # Gaussians stop counting once a few points are far off, and tangled tracks have many.
        far = np.minimum(limbs.beyond(bodies / self.size, self.critic.reach), 1).sum(axis=1)
        return (self.critic.cost(bodies) + FAR_COST * far).reshape(-1, 2).sum(axis=1)

    def objects_to(self, points: np.ndarray) -> np.ndarray:
        bodies = points.reshape(-1, points.shape[1] // 2, points.shape[2])
        objects = self.critic.objects_to(bodies)
        return objects[::2] | objects[1::2]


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
    times = [
        np.arange(len(rows)) if frame is None else frame[rows].astype(np.intp) for rows in bodies
    ]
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
    points: np.ndarray, rows: np.ndarray, groups: np.ndarray, critic: Critic, fps: float
) -> Iterator[tuple[slice, np.ndarray]]:
    """Ranges of frames, each with which keypoints (frames, K) the two are to exchange."""
    n_frames, n_keypoints = rows.shape[1], points.shape[1]
    pairs = np.arange(2 * n_keypoints).reshape(2, -1).T
    doubt = np.r_[IDENTITY_DOUBT, np.full(len(groups) - 1, exchanges.DOUBT)]

    def both(window: slice) -> np.ndarray:
        return np.concatenate(
            [np.where(r[:, None, None] < 0, np.nan, points[r]) for r in rows[:, window]], axis=1
        )

    sizes = radius(points[rows[rows >= 0][:: 1 + n_frames // 500]])
    if not (sizes > 0).any():
        return
    size = float(np.median(sizes[sizes > 0]))
    trades = exchanges.Exchanges(pairs, groups, doubt, _Couple(critic, size))
    pieces = range(0, n_frames, MAX_WINDOW)
    leaps = [start + _leaps(both(slice(start, start + MAX_WINDOW + 1)), size) for start in pieces]
    windows = _windows(np.concatenate(leaps), round(WINDOW_SECONDS * fps), n_frames)
    crossed, done = False, 0
    for start, stop in windows:
        if crossed:
            yield slice(done, start), np.ones((start - done, n_keypoints), bool)
        two = both(slice(start, stop))
        stretch = Stretch.of(two, np.array([0, len(two)]), fps).sized(size)
        _, origin = trades.undo(Motion.of(stretch, np.zeros_like(two[:, 0])), N_PASSES)
        order = origin[:, :n_keypoints] >= n_keypoints
        # Identities are those of the frames before, and an unfinished swap goes on after.
        crossed ^= bool(start > 0 and order[0].mean() > 0.5)
        yield slice(start, stop), order ^ crossed
        crossed, done = crossed ^ bool(order[-1].mean() > 0.5), stop
    if crossed:
        yield slice(done, n_frames), np.ones((n_frames - done, n_keypoints), bool)


def _leaps(two: np.ndarray, size: float) -> np.ndarray:
    """The frames in which a point leaves its own last place for the other individual's."""
    rows = np.arange(len(two))[:, None]
    last = np.maximum.accumulate(np.where(np.isnan(two[..., 0]), 0, rows))[:-1]
    before = np.take_along_axis(two, last[..., None], 0)
    own = squares(two[1:] - before)
    other = squares(two[1:] - np.roll(before, two.shape[1] // 2, axis=1))
    leaps = (own > (LEAP * size) ** 2) & (other < np.minimum(own / 3, size**2))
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
