"""A stretch of consecutive frames, which is what every stage of the repair works on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from posekin.numerics.medians import median_within

BLOCK_SECONDS = 5.0  # a subject's size, and a detector's noise, are steady for this long


@dataclass(frozen=True)
class Stretch:
    """Tracks laid end to end. A still is a track of one frame.

    Attributes:
        points: (n, K, C), NaN where missing.
        bounds: Track `i` is `points[bounds[i]:bounds[i + 1]]`.
        blocks: Bounds of the pieces of track over which statistics are taken.
        size: (n,) the usual RMS distance of the points from their centre.
    """

    points: np.ndarray
    bounds: np.ndarray
    fps: float
    blocks: np.ndarray
    size: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, bounds: np.ndarray, fps: float) -> Self:
        """Measure the blocks and the size of `points`."""
        points = np.ascontiguousarray(points, dtype=float)
        age, length = _age_and_length(bounds)
        pieces = np.maximum(1, length // max(BLOCK_SECONDS * fps, 50))
        starts = (age == 0) | (age * pieces // length != (age - 1) * pieces // length)
        blocks = np.append(np.flatnonzero(starts), len(points))
        size = median_within(radius(points)[:, None], blocks)[:, 0]
        usual = np.median(size[size > 0]) if (size > 0).any() else 1.0
        return cls(points, bounds, fps, blocks, np.where(size > 0, size, usual))

    @cached_property
    def seen(self) -> np.ndarray:
        """(n, K) which points are there."""
        return ~np.isnan(self.points[..., 0])

    @cached_property
    def age(self) -> np.ndarray:
        """(n,) frames since the track began."""
        return _age_and_length(self.bounds)[0]

    @cached_property
    def length(self) -> np.ndarray:
        """(n,) frames in each row's track."""
        return _age_and_length(self.bounds)[1]

    @property
    def usual_square(self) -> float:
        """The median squared length of a standard normal point."""
        return {2: 1.386, 3: 2.366}[self.points.shape[2]]

    def holding(self, points: np.ndarray) -> Self:
        """The same tracks with other points."""
        return replace(self, points=np.ascontiguousarray(points))

    def sized(self, size: float) -> Self:
        """The same tracks, of a body whose size is known."""
        return replace(self, size=np.full(len(self.points), size))

    def without(self, hidden: np.ndarray) -> Self:
        """The same tracks with the `hidden` (n, K) points missing."""
        points = self.points.copy()
        points[hidden] = np.nan
        return self.holding(points)

    def nearest(self, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The last and the next row of its track, itself included, where each point is `known`.

        Both are (n, K), and -1 where there is none.
        """
        age, length = self.age, self.length
        rows = np.arange(len(known))[:, None]
        first = rows - age[:, None]
        last = np.maximum.accumulate(np.where(known, rows, -1))
        coming = np.minimum.accumulate(np.where(known, rows, len(known))[::-1])[::-1]
        coming = np.where(coming < first + length[:, None], coming, -1)
        return np.where(last >= first, last, -1), coming

    def around(self, marked: np.ndarray, seconds: float, rows: np.ndarray) -> np.ndarray:
        """Whether each of `rows` is within `seconds` of a `marked` (n, ...) row of its track."""
        first, reach = rows - self.age[rows], int(seconds * self.fps)
        counts = np.zeros((len(marked) + 1, *marked.shape[1:]), np.int32)
        np.cumsum(marked, axis=0, out=counts[1:])
        stop = np.minimum(rows + reach + 1, first + self.length[rows])
        return counts[stop] > counts[np.maximum(rows - reach, first)]

    def share(self, seconds: float) -> np.ndarray:
        """(n,) what one frame counts for, if frames within `seconds` say the same thing."""
        return 1 / np.clip(seconds * self.fps, 1, self.length)


def bounds_of(rows: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The tracks' bounds among some rising `rows`. A track also ends where rows are skipped."""
    track = np.searchsorted(bounds, rows, side="right")
    return np.r_[0, np.flatnonzero((np.diff(rows) > 1) | (np.diff(track) > 0)) + 1, len(rows)]


def spread_out(n_rows: int, most: int) -> np.ndarray:
    """About `most` of `n_rows` rows, in runs that are long enough to show motion."""
    rows = np.arange(n_rows)
    return rows[rows // 200 % -(-n_rows // most) == 0]


def squares(vectors: np.ndarray) -> np.ndarray:
    """Squared lengths along the last axis."""
    return np.einsum("...c,...c->...", vectors, vectors)


def radius(points: np.ndarray) -> np.ndarray:
    """(n,) the RMS distance of each pose's points from their centre, or NaN without two points."""
    seen = ~np.isnan(points[..., 0])
    count = np.where(seen.sum(axis=1) > 1, seen.sum(axis=1), np.nan)
    known = np.where(np.isnan(points), 0, points)
    centre = np.einsum("nkc->nc", known) / count[:, None]
    return np.sqrt(np.maximum(np.einsum("nkc,nkc->n", known, known) / count - squares(centre), 0))


def _age_and_length(bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    lengths = np.diff(bounds)
    return np.arange(bounds[-1]) - np.repeat(bounds[:-1], lengths), np.repeat(lengths, lengths)
