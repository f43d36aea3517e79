"""Put rows on a timeline. A moment is one frame or picture, with everybody who is in it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from posekin.poses.poses import Poses


@dataclass(frozen=True)
class Moments:
    """The m moments of n rows. Moment `i` holds the rows `order[bounds[i]:bounds[i + 1]]`.

    Attributes:
        frame: (n,) each row's frame number, or for stills without one, its picture's rank.
        clip: (n,) numbers that change where one recording ends and the next begins.
    """

    order: np.ndarray
    bounds: np.ndarray
    frame: np.ndarray
    clip: np.ndarray

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @property
    def first_rows(self) -> np.ndarray:
        """(m,) one row of each moment."""
        return self.order[self.bounds[:-1]]

    def of_rows(self) -> np.ndarray:
        """(n,) each row's moment, or -1 if it is left out."""
        moment = np.full(len(self.frame), -1)
        moment[self.order] = np.arange(len(self)).repeat(np.diff(self.bounds))
        return moment

    def every(self, stride: int) -> "Moments":
        """One moment in `stride`."""
        kept = self.order[self.of_rows()[self.order] % stride == 0]
        return replace(self, order=kept, bounds=np.r_[0, np.diff(self.bounds)[::stride].cumsum()])


def moments_of(poses: Poses) -> Moments:
    """Clips play together if they follow different individuals, and else one after another."""
    n = len(poses)
    who, clip, frame = numbered(poses.individual, n), numbered(poses.clip, n), np.arange(n)
    if poses.image is not None and not poses.is_video:
        frame = numbered(poses.image, n)
    elif poses.frame is not None:
        frame = poses.frame.astype(np.int64)
    elif poses.is_video:
        tracks = poses.tracks()
        frame[tracks.order] = tracks.age
    order = np.lexsort([frame, who])
    if (np.diff(who[order]) | np.diff(frame[order])).all():
        clip = np.zeros(n, int)
    order = np.lexsort([frame, clip])
    is_new = np.diff(frame[order]) | np.diff(clip[order])
    return Moments(order, np.flatnonzero(np.r_[1, is_new, 1]), frame, clip)


def numbered(labels: np.ndarray | None, n: int) -> np.ndarray:
    """(n,) a number for each distinct label, in order of first appearance."""
    return np.zeros(n, np.int64) if labels is None else pd.factorize(labels)[0]
