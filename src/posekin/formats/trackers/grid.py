"""Poses as a table of frames by individuals, which is how most trackers store them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from posekin.errors import InputError
from posekin.poses.poses import Poses
from posekin.poses.tracking import frames_of, places_among_equals
from posekin.wording import counted

_MAX_FRAMES = 200_000_000
# A table may be mostly empty or it may be large, but not both.
_MAX_GROWTH = 20  # cells for each row of the poses
_SMALL = 4_000_000  # points, which take about 100 MB


@dataclass(frozen=True)
class Grid:
    """Row `order[j]` is `individuals[column[j]]` in `frames[place[j]]`, by frame and individual."""

    order: np.ndarray
    place: np.ndarray
    column: np.ndarray
    frames: np.ndarray
    individuals: list[str]
    notes: list[str]

    @classmethod
    def of(cls, poses: Poses) -> Self:
        """The grid of the frames or pictures that have somebody in them."""
        frame, notes, who = frames_of(poses), list[str](), poses.individual
        if poses.is_video:
            names, column, frame, notes = _tracks(poses, frame)
        elif who is None or len(set(frame)) == len(set(who)) == len(poses):
            column = places_among_equals(frame)
            names = [f"individual{i + 1}" for i in range(column.max() + 1)]
        else:
            names, column = _in_order_of_appearance(who)
        frames, place = np.unique(frame, return_inverse=True)
        order = np.lexsort([column, place])
        place, column = place[order], column[order]
        for j in np.flatnonzero((np.diff(place) == 0) & (np.diff(column) == 0))[:1]:
            raise InputError(f"Frame {frames[place[j]]} has two rows of {names[column[j]]}.")
        return cls(order, place, column, frames, names, notes)

    def unbroken(self, first: int, most: int = _MAX_FRAMES) -> Self:
        """The grid with every frame from `first` on, of which there may be so many at `most`."""
        if self.frames[0] < first or self.frames[-1] - first >= most:
            raise InputError(
                f"This format cannot hold frames {self.frames[0]} to {self.frames[-1]}. "
                "Choose with --start and --end, or write .npz."
            )
        frames = np.arange(first, self.frames[-1] + 1)
        return replace(self, frames=frames, place=self.frames[self.place] - first)

    def as_table(self, poses: Poses, from_zero: bool = False) -> Self:
        """The grid for a format that keeps a cell for everybody in every frame of a video."""
        first = 0 if from_zero else int(self.frames[0])
        n_frames = int(self.frames[-1]) - first + 1 if poses.is_video else len(self.frames)
        n_cells = n_frames * len(self.individuals)
        n_points = n_cells * len(poses.keypoints)
        is_sparse = n_cells - (self.frames[0] - first) > _MAX_GROWTH * len(poses)
        if is_sparse and n_points > _SMALL:
            raise InputError(
                f"This format keeps room for each of {counted(len(self.individuals), 'track')} in "
                f"each of {n_frames:,} frames: {24e-9 * n_points:,.1f} GB, nearly all empty. Write "
                ".slp, .npz or .csv, or join the tracks first with `posekin repair --individuals`."
            )
        return self.unbroken(first) if poses.is_video else self

    def spread(self, values: np.ndarray, frames: slice = slice(None)) -> np.ndarray:
        """An array with an entry per row, as (frames, individuals, ...), NaN in empty cells."""
        first, stop, _ = frames.indices(len(self.frames))
        some = slice(*np.searchsorted(self.place, [first, stop]))
        table = np.full((stop - first, len(self.individuals), *values.shape[1:]), np.nan)
        table[self.place[some] - first, self.column[some]] = values[self.order[some]]
        return table

    def pictures(self, poses: Poses) -> np.ndarray:
        """A picture's name for each frame: its own, or else one made from its number."""
        if poses.image is not None:
            firsts = np.searchsorted(self.place, np.arange(len(self.frames)))
            return poses.image[self.order[firsts]].astype(str)
        return np.array([f"img{frame:06d}.png" for frame in self.frames.tolist()])


def from_table(
    points: np.ndarray, scores: np.ndarray | None, keypoints: Sequence[str], names: Sequence[str]
) -> Poses:
    """From (frames, individuals, K, C): each of several from its first frame to its last."""
    keep = np.ones(points.shape[:2], bool)
    if points.shape[1] > 1:
        seen = ~np.isnan(points[..., 0]).all(axis=2)
        keep = np.maximum.accumulate(seen) & np.maximum.accumulate(seen[::-1])[::-1]
    frame, track = np.nonzero(keep)
    if len(names) != points.shape[1]:
        names = [f"individual{i + 1}" for i in range(points.shape[1])] * (points.shape[1] > 1)
    return Poses(
        points[frame, track],
        keypoints,
        confidence=None if scores is None or np.isnan(scores).all() else scores[frame, track],
        frame=frame,
        clip=track,
        individual=np.array(names)[track] if names else None,
        units="px" if points.shape[3] == 2 else None,
    )


def _in_order_of_appearance(labels: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The distinct labels, and each entry's index among them."""
    names, first, codes = np.unique(labels, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return [str(name) for name in names[order]], np.argsort(order)[codes]


def _tracks(poses: Poses, frame: np.ndarray) -> tuple[list[str], np.ndarray, np.ndarray, list[str]]:
    """A column for each individual. Clips that would collide there follow one another."""
    who = np.full(len(poses), "") if poses.individual is None else poses.individual
    names, column = _in_order_of_appearance(who)
    names = [name or f"individual{i + 1}" for i, name in enumerate(names)]
    found = list(poses.tracks())
    if len(found) == len(names):
        return names, column, frame, []
    if len(np.unique(frame * len(names) + column)) == len(poses) and poses.frame is not None:
        return names, column, frame, ["Where one clip ends and the next begins is not kept."]
    frame, start = frame.copy(), 0
    for rows in sorted(found, key=np.min):
        frame[rows] += start - frame[rows[0]]
        start = frame[rows[-1]] + 2
    note = "The clips follow one another, renumbered, with an empty frame between them."
    return names, column, frame, [note]
