"""Take a recording of any length through the repair, in overlapping chunks on all cores."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from posekin.poses.poses import Poses
from posekin.poses.timeline import USUAL_FPS, Timeline
from posekin.progress import tracked
from posekin.repair import neighbours
from posekin.repair.changes import UNCHANGED
from posekin.repair.mending import Mender
from posekin.repair.stretch import Stretch, bounds_of, spread_out
from posekin.threads import workers

CHUNK_POINTS = 60_000
MARGIN_SECONDS = 8.0  # that a chunk sees of its neighbours
UNSURE_ODDS = 1.0  # nats towards "stray" for each e-fold by which a confidence is below the usual


@dataclass(frozen=True)
class Recording:
    """`poses`, and the usable positions `given` (n, S, C) of the `columns` to repair."""

    poses: Poses
    columns: np.ndarray
    given: np.ndarray
    tracks: Timeline
    fps: float

    @classmethod
    def of(cls, poses: Poses, columns: np.ndarray) -> Self:
        """A frame rate is assumed if the poses state none."""
        given = poses.usable()[:, columns]
        return cls(poses, columns, given, poses.tracks().split(), poses.fps or USUAL_FPS)

    @property
    def shows_a_body(self) -> bool:
        """Whether there is anything to repair."""
        return not np.isnan(self.given[..., 0]).all()

    def sample(self) -> Stretch:
        """Pieces from all over the recording, among the frames that show something."""
        shown = np.flatnonzero(~np.isnan(self.given[..., 0]).all(axis=1)[self.tracks.order])
        return self._stretch(self.given, shown[spread_out(len(shown), self._chunk // 2)])

    def mend(
        self,
        mender: Mender,
        fillable: np.ndarray,
        max_gap: float,
        smooth: bool,
        positions: np.ndarray,
        reasons: np.ndarray,
        size: np.ndarray,
    ) -> None:
        """Write the changes into `positions` (n, K, C), `reasons` (n, K) and body `size` (n,)."""
        assert mender.critic is not None
        n, given = len(self.poses), self.given
        points = given if self.poses.individual is None else given.copy()
        returned = neighbours.untangle(self.poses, points, mender.critic, self.fps)
        seconds = max(MARGIN_SECONDS, max_gap + 1) if self.poses.is_video else 0
        margin = round(min(seconds * self.fps, n))
        chunk = max(self._chunk, 10 * margin)

        def work(start: int) -> None:
            stop = start + chunk
            places = np.arange(max(0, start - margin), min(n, stop + margin))
            rows, own = self.tracks.order[places], (start <= places) & (places < stop)
            stretch = self._stretch(points, places)
            doubts = self._doubts(rows) * (returned[rows] == UNCHANGED)
            guesses = self.poses.positions[rows][:, self.columns]
            mended, why = mender.mend(stretch, doubts, guesses, fillable, max_gap)
            why = np.where(why == UNCHANGED, returned[rows], why)
            moved = np.nonzero(why != UNCHANGED)
            new, old = mended[moved], given[rows[moved[0]], moved[1]]
            is_same = np.isclose(new, old, rtol=0, atol=0, equal_nan=True).all(axis=1)
            why[moved[0][is_same], moved[1][is_same]] = UNCHANGED
            written = why != UNCHANGED
            if smooth:
                from posekin.repair.smoothing import smoothed  # SciPy is slow to import

                mended = smoothed(stretch.holding(mended))
                written |= np.isfinite(mended[..., 0])
            row, column = np.nonzero(written & own[:, None])
            cells = rows[row], self.columns[column]
            positions[cells], reasons[cells] = mended[row, column], why[row, column]
            size[rows[own]] = stretch.size[own]

        starts = range(0, n, chunk)
        with workers() as pool:
            for _ in tracked(pool.map(work, starts), "Repairing", len(starts)):
                pass

    @property
    def _chunk(self) -> int:
        return CHUNK_POINTS // len(self.columns)

    def _stretch(self, points: np.ndarray, places: np.ndarray) -> Stretch:
        """The rising `places` in the order of the tracks."""
        bounds = bounds_of(places, self.tracks.bounds)
        return Stretch.of(points[self.tracks.order[places]], bounds, self.fps)

    def _doubts(self, rows: np.ndarray) -> np.ndarray:
        """(n, S) log odds that points are stray, from how far their confidence is below usual."""
        if self.poses.confidence is None:
            return np.zeros((len(rows), len(self.columns)))
        confidence = np.nan_to_num(self.poses.confidence[rows][:, self.columns], nan=1.0)
        confidence = np.maximum(confidence, 1e-3)
        return UNSURE_ODDS * np.clip(np.log(np.median(confidence, axis=0) / confidence), 0, 2)
