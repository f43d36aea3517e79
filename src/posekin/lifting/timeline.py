"""The rows that can be lifted, in time order."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from posekin.poses.poses import Poses

LONGEST_BRIDGE = 0.3  # seconds without a pose, across which a movement still counts as one


@dataclass(frozen=True)
class Timeline:
    """Each array has an entry for each of the m rows that can be lifted.

    Attributes:
        rows: The row's place in the input.
        track: A number for its track. One track is one body.
        time: Seconds, rising through all tracks.
        step: Seconds since the row before; infinite at the start of a track or after a long gap.
        past, future: Seconds to the ends of its unbroken run of rows.
    """

    rows: np.ndarray
    track: np.ndarray
    time: np.ndarray
    step: np.ndarray
    past: np.ndarray
    future: np.ndarray

    @classmethod
    def of(cls, poses: Poses, usable: np.ndarray, fps: float) -> Self:
        """The timeline of the `usable` (n,) rows of `poses`."""
        tracks = poses.tracks().split()
        places = np.flatnonzero(usable[tracks.order])
        track = np.searchsorted(tracks.bounds, places, side="right") - 1
        time = places / fps
        step = np.diff(time, prepend=-np.inf)
        step[(np.diff(track, prepend=-1) > 0) | (step > max(LONGEST_BRIDGE, 1.5 / fps))] = np.inf
        starts = np.isinf(step)
        run = np.cumsum(starts) - 1
        past, future = time - time[starts][run], time[np.roll(starts, -1)][run] - time
        return cls(
            tracks.order[places], np.unique(track, return_inverse=True)[1], time, step, past, future
        )

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, some: slice) -> Self:
        """A stretch of the rows. Its first is a start, whatever came before."""
        part = type(self)(*(array[some].copy() for array in vars(self).values()))
        part.step[:1] = np.inf
        return part

    @property
    def bounds(self) -> np.ndarray:
        """Where each track starts, and where the last one ends."""
        return np.flatnonzero(np.diff(self.track, prepend=-1, append=-1))

    def around(
        self, values: np.ndarray, some: slice | np.ndarray, offsets: np.ndarray
    ) -> np.ndarray:
        """`values` (m, ...) at `offsets` (W,) seconds from `some` rows, held at a run's ends."""
        times = self.time[some, None] + offsets.clip(
            -self.past[some, None], self.future[some, None]
        )
        before = np.searchsorted(self.time, times + 1e-6) - 1
        late = times - self.time[before]
        near = values[before]
        if (between := late > 1e-6).any():
            after = before[between] + 1
            share = (late[between] / self.step[after]).astype(values.dtype)
            near[between] += share.reshape(-1, *[1] * (values.ndim - 1)) * (
                values[after] - near[between]
            )
        return near
