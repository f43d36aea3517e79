"""`Timeline`: which rows are one body's track, and when each was seen."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

if TYPE_CHECKING:
    from posekin.poses.poses import Poses

USUAL_FPS = 30.0  # assumed where a track states no rate


@dataclass(frozen=True)
class Timeline:
    """m rows, grouped into tracks. Iterating gives each track's rows in time order.

    A track is one individual in one clip, and a row that it lacks is a gap in it. A still is a
    track of one row.

    Attributes:
        order: (m,) rows. Track `i` is `order[bounds[i]:bounds[i + 1]]`.
        bounds: Where each track starts, and where the last one ends.
        seconds: (m,) the time of each row in `order`. It rises within a track.
    """

    order: np.ndarray
    bounds: np.ndarray
    seconds: np.ndarray

    @classmethod
    def of(cls, poses: "Poses") -> Self:
        """Timed by `time` where that rises with the frames, and else by `frame` and `fps`."""
        n = len(poses)
        if not poses.is_video or n == 0:
            return cls(np.arange(n), np.arange(n + 1), np.zeros(n))
        labels = [label for label in (poses.individual, poses.clip) if label is not None]
        order = np.lexsort([np.arange(n) if poses.frame is None else poses.frame, *labels])
        starts = np.arange(n) == 0
        for label in labels:
            starts[1:] |= label[order[1:]] != label[order[:-1]]
        if poses.frame is None:
            frame = np.arange(n) - np.flatnonzero(starts)[np.cumsum(starts) - 1]
        else:
            frame = poses.frame[order]
            starts[1:] |= frame[1:] == frame[:-1]  # no body is twice in one frame
        seconds = frame / (poses.fps or USUAL_FPS)
        if poses.time is not None:
            stated = poses.time[order].astype(float)
            if np.isfinite(stated).all() and (starts[1:] | (np.diff(stated) > 0)).all():
                seconds = stated
        return cls(order, np.flatnonzero(np.r_[starts, True]), seconds)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self.order[a:b] for a, b in zip(self.bounds[:-1], self.bounds[1:], strict=True))

    @cached_property
    def track(self) -> np.ndarray:
        """(m,) the number of each row's track."""
        return np.arange(len(self)).repeat(np.diff(self.bounds))

    @cached_property
    def age(self) -> np.ndarray:
        """(m,) the number of rows before each in its track."""
        return np.arange(len(self.order)) - self.bounds[self.track]

    @cached_property
    def length(self) -> np.ndarray:
        """(m,) the number of rows in each row's track."""
        return np.diff(self.bounds)[self.track]

    @cached_property
    def step(self) -> np.ndarray:
        """(m,) seconds since the row before. Infinite where a track starts."""
        step = np.diff(self.seconds, prepend=0.0)
        step[self.bounds[:-1]] = np.inf
        return step

    @cached_property
    def period(self) -> float:
        """The usual seconds from one row to the next."""
        steps = np.sort(self.step[np.isfinite(self.step)])
        return float(steps[(len(steps) - 1) // 2]) if len(steps) else 1 / USUAL_FPS

    def split(self, longest: float = 0.0) -> Self:
        """The runs of rows, cut wherever a row is absent and the step exceeds `longest` seconds."""
        cuts = self.step > max(longest, 1.5 * self.period)
        return type(self)(self.order, np.flatnonzero(np.r_[cuts, True]), self.seconds)

    def keeping(self, places: np.ndarray | slice) -> Self:
        """Only these `places` of `order`, which must rise. Tracks that are left empty go."""
        bounds = np.flatnonzero(np.diff(self.track[places], prepend=-1, append=-2))
        return type(self)(self.order[places], bounds, self.seconds[places])


def interpolated(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The rows of `values` (n, ...) at `places` (m,), which may lie between two rows."""
    before = values[places.astype(int)]
    step = values[np.ceil(places).astype(int)] - before
    step *= (places % 1).astype(values.dtype).reshape(-1, *[1] * (values.ndim - 1))
    return before + step
