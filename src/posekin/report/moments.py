"""Put rows on a timeline. A moment is one frame or picture, with everybody who is in it."""

from dataclasses import dataclass

import numpy as np

from posekin.poses.poses import Poses


@dataclass(frozen=True)
class Moments:
    """Moment `i` holds the rows `order[bounds[i]:bounds[i + 1]]`.

    Attributes:
        frame: (m,) each moment's frame number, or for stills without one, its rank.
        clip: (m,) numbers that change where one recording ends and the next begins.
    """

    order: np.ndarray
    bounds: np.ndarray
    frame: np.ndarray
    clip: np.ndarray

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def first_rows(self) -> np.ndarray:
        """(m,) one row of each moment."""
        return self.order[self.bounds[:-1]]

    def rows(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows of a range of moments, and each one's moment, counted from `start`."""
        bounds = self.bounds[start : stop + 1]
        moment = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
        return self.order[bounds[0] : bounds[-1]], moment

    def every(self, stride: int) -> "Moments":
        """One moment in `stride`."""
        sizes = np.diff(self.bounds)
        kept = np.repeat(np.arange(len(self)) % stride == 0, sizes)
        bounds = np.r_[0, np.cumsum(sizes[::stride])]
        return Moments(self.order[kept], bounds, self.frame[::stride], self.clip[::stride])


def moments_of(poses: Poses) -> Moments:
    """Clips play together if they follow different individuals, and else one after another."""
    n = len(poses)
    who, clip = numbered(poses.individual, n), numbered(poses.clip, n)
    if poses.image is not None and not poses.is_video:
        frame = numbered(poses.image, n)
    elif poses.frame is not None:
        frame = poses.frame.astype(np.int64)
    elif poses.is_video:
        frame = _rank_within(who * n + clip)
    else:
        frame = np.arange(n)
    if clip.any():
        order = np.lexsort([frame, who])
        if not ((np.diff(who[order]) == 0) & (np.diff(frame[order]) == 0)).any():
            clip = np.zeros(n, int)
    order = np.lexsort([frame, clip])
    is_new = (np.diff(frame[order]) != 0) | (np.diff(clip[order]) != 0)
    bounds = np.flatnonzero(np.r_[True, is_new, True])
    firsts = order[bounds[:-1]]
    return Moments(order, bounds, frame[firsts], clip[firsts])


def numbered(labels: np.ndarray | None, n: int) -> np.ndarray:
    """(n,) a number for each distinct label, in order of first appearance."""
    if labels is None:
        return np.zeros(n, np.int64)
    _, first, codes = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[codes]


def _rank_within(group: np.ndarray) -> np.ndarray:
    order = np.argsort(group, kind="stable")
    rank = np.empty(len(group), np.int64)
    rank[order] = np.arange(len(group)) - np.searchsorted(group[order], group[order])
    return rank
