"""Tell people apart where a detector reports one body a frame, and may switch to a passer-by."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from posekin.numerics.medians import median
from posekin.poses.poses import Poses
from posekin.poses.tracking import extent
from posekin.wording import counted


@dataclass(frozen=True)
class Settings:
    """Distances are in body heights. Checked on MediaPipe's tracks of partly hidden people."""

    stray: float = 0.3  # from its course in one step: half a metre, far beyond jitter
    stray_per_second: float = 0.7  # while unseen: walking pace
    most_stray: float = 0.9
    growth: float = 0.45  # of the logarithm of its size in one step
    brief: float = 0.3  # seconds; the nonsense seen as something covers a body lasts less
    steps_for_velocity: int = 5
    bodies_remembered: int = 8


SETTINGS = Settings()


def split_takeovers(poses: Poses) -> Poses:
    """A video's `poses` with a clip for each body, the most prominent first, if there are several.

    A body that leaves its course or changes size at once is another, and one that turns up where
    an earlier one was heading is that one again. A brief sighting that fits neither neighbour gets
    a confidence of 0. A row with nobody in it stays with the body before.
    """
    points, timeline = poses.usable(), poses.tracks()
    is_seen = (~np.isnan(points[..., 0])).sum(axis=1) >= max(3, min(5, points.shape[1] / 3))
    body, is_stray = np.zeros(len(poses), int), np.zeros(len(poses), bool)
    prominence: list[float] = []
    times = np.split(timeline.seconds, timeline.bounds[1:-1])
    for rows, seconds in zip(timeline, times, strict=False):
        seen = is_seen[rows]
        body[rows] = len(prominence)
        if seen.sum() < 2:
            prominence.append(0)
            continue
        course = _Course(points[rows[seen]], seconds[seen])
        found, is_stray[rows[seen]] = course.bodies()
        body[rows] += found[np.maximum(np.cumsum(seen) - 1, 0)]
        prominence += np.bincount(found, course.size).tolist()
    if is_stray.any() and poses.confidence is not None:
        confidence = np.where(is_stray[:, None], 0, poses.confidence)
        poses = poses.replace(confidence=confidence).noting(
            f"In {counted(int(is_stray.sum()), 'frame')} the detector strayed from the body, so "
            "they have a confidence of 0."
        )
    if len(prominence) == len(timeline):
        return poses
    rank = np.argsort(np.argsort(np.negative(prominence), kind="stable"))
    return poses.replace(clip=rank[body]).noting(
        f"The detector switches between bodies, so they were split into {len(rank)} tracks."
    )


class _Course:
    """One detection (m, K, C) after another, and how fast each arrives and leaves."""

    def __init__(self, points: np.ndarray, seconds: np.ndarray) -> None:
        self.points, self.seconds, self.size = points, seconds, extent(points)
        n = SETTINGS.steps_for_velocity
        steps = np.nan_to_num(median(np.diff(points, axis=0), axis=1)) / np.diff(seconds)[:, None]
        windows = sliding_window_view(np.pad(steps, [(n, n), (0, 0)], "symmetric"), n, axis=0)
        usual = np.median(windows, axis=-1)
        self.arriving, self.leaving = usual[: len(points)], usual[-len(points) :]

    def bodies(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's body, and whether it only strayed there."""
        rows = np.arange(len(self.points))
        is_cut = self.mismatch(rows[:-1], rows[1:]) > 1
        first, last = np.flatnonzero(np.r_[True, is_cut]), np.flatnonzero(np.r_[is_cut, True])
        duration = (last - first + 1) * np.median(np.diff(self.seconds))
        lasting = np.flatnonzero(duration >= min(SETTINGS.brief, duration.max()))
        body = self._linked(first[lasting], last[lasting])
        # Each run goes with the lasting one before or after it, and a lasting run with itself.
        runs = np.arange(len(first))
        before = np.maximum(np.searchsorted(lasting, runs, "right") - 1, 0)
        after = np.minimum(np.searchsorted(lasting, runs), len(lasting) - 1)
        onward = self.mismatch(last[lasting[before]], first)
        backward = self.mismatch(last, first[lasting[after]])
        is_stray = np.minimum(onward, backward) > 1
        is_stray[lasting] = False
        run = np.cumsum(np.r_[False, is_cut])
        return body[np.where(onward <= backward, before, after)][run], is_stray[run]

    def _linked(self, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """The body of each run of rows."""
        body, n_bodies = np.zeros(len(first), int), 1
        latest = [0]  # each body's last run so far
        # A run's very ends are often the half-hidden frames that broke it.
        inner_first = np.searchsorted(self.seconds, self.seconds[first] + SETTINGS.brief)
        inner_last = np.searchsorted(self.seconds, self.seconds[last] - SETTINGS.brief)
        starts, ends = np.c_[first, inner_first.clip(max=last)], np.c_[last, inner_last.clip(first)]
        for run in range(1, len(first)):
            a, b = ends[latest].repeat(2), np.tile(starts[run], 2 * len(latest))
            unseen = (self.seconds[first[run]] - self.seconds[last[latest]]).repeat(4)
            mismatch = self.mismatch(a, b, unseen).reshape(-1, 4).min(axis=1)
            if mismatch.min() <= 1:
                body[run] = body[latest.pop(int(mismatch.argmin()))]
            else:
                body[run], n_bodies = n_bodies, n_bodies + 1
            latest = [*latest, run][-SETTINGS.bodies_remembered :]
        return body

    def mismatch(
        self, a: np.ndarray, b: np.ndarray, unseen: np.ndarray | None = None
    ) -> np.ndarray:
        """Above 1 where rows `b` cannot show what became of the bodies in rows `a`."""
        step = self.points[b] - self.points[a]
        elapsed = self.seconds[b] - self.seconds[a]
        size = np.maximum(self.size[a], self.size[b]) + 1e-9
        # A median shift, and sizes from the points in both, ignore swapped sides and lost limbs.
        shift = np.nan_to_num(median(step, axis=1))
        before, after = (extent(self.points[rows] + 0 * step) + 1e-9 for rows in (a, b))
        growth = np.abs(np.log(after / before)) * np.maximum(before, after) / size
        agreed = np.median([self.arriving[a], self.leaving[b], 0 * shift], axis=0)  # the slower
        travel = agreed * elapsed[:, None]
        along = (shift * travel).sum(axis=1) / (np.square(travel).sum(axis=1) + 1e-18)
        stray = np.linalg.norm(shift - np.clip(along, 0, 1.5)[:, None] * travel, axis=1) / size
        unseen = np.abs(elapsed) if unseen is None else unseen
        reach = SETTINGS.stray + SETTINGS.stray_per_second * unseen
        mismatch = np.hypot(stray, growth * SETTINGS.stray / SETTINGS.growth)
        return np.where(elapsed > 0, mismatch / np.minimum(reach, SETTINGS.most_stray), np.inf)
