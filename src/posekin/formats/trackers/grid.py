"""Poses as a table of frames by individuals, which is how most trackers store them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from posekin.errors import InputError
from posekin.poses.poses import Poses
from posekin.poses.tracking import bodies, frames_of, places_among_equals

MAX_CELLS = 200_000_000


@dataclass(frozen=True)
class Grid:
    """`rows[f, i]` is the row of `individuals[i]` in `frames[f]`, or -1."""

    rows: np.ndarray
    frames: np.ndarray
    individuals: list[str]
    notes: list[str]

    @classmethod
    def of(cls, poses: Poses, max_frames: int = MAX_CELLS, from_zero: bool = False) -> Self:
        """A video's grid has every frame from its first, and that of stills has each picture."""
        n, notes = len(poses), list[str]()
        frame = frames_of(poses)
        if poses.is_video:
            names, column, frame, notes = _tracks(poses, frame)
            first = 0 if from_zero else int(frame.min())
            n_frames = int(frame.max()) - first + 1
            if frame.min() < first or n_frames > min(max_frames, MAX_CELLS // len(names)):
                raise InputError(
                    f"This format cannot hold frames {frame.min()} to {frame.max()} of "
                    f"{len(names)} tracks. Choose with --person, --start and --end, or write .npz."
                )
            frames, place = np.arange(first, first + n_frames), frame - first
        else:
            frames, place = np.unique(frame, return_inverse=True)
            if poses.individual is None or len(frames) == len(set(poses.individual)) == n:
                column = places_among_equals(place)
                names = [f"individual{i + 1}" for i in range(column.max() + 1)]
            else:
                names, column = in_order_of_appearance(poses.individual)
        rows = np.full((len(frames), len(names)), -1)
        rows[place, column] = np.arange(n)
        if (lost := np.flatnonzero(rows[place, column] != np.arange(n))).size:
            raise InputError(f"Frame {frame[lost[0]]} has two rows of {names[column[lost[0]]]}.")
        return cls(rows, frames, names, notes)

    def spread(self, values: np.ndarray, frames: slice = slice(None)) -> np.ndarray:
        """An array with an entry per row, as (frames, individuals, ...), NaN in empty cells."""
        table = values[self.rows[frames]].astype(float, copy=False)
        table[self.rows[frames] < 0] = np.nan
        return table

    def pictures(self, poses: Poses) -> np.ndarray:
        """A picture's name for each frame: its own, or else one made from its number."""
        if poses.image is not None:
            return poses.image[self.rows.max(axis=1)].astype(str)
        return np.array([f"img{frame:06d}.png" for frame in self.frames.tolist()])


def in_order_of_appearance(labels: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The distinct labels, and each entry's index among them."""
    names, first, codes = np.unique(labels, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return [str(name) for name in names[order]], np.argsort(order)[codes]


def _tracks(poses: Poses, frame: np.ndarray) -> tuple[list[str], np.ndarray, np.ndarray, list[str]]:
    """A column for each individual. Clips that would collide there follow one another."""
    if poses.individual is None:
        names, column = ["individual1"], np.zeros(len(poses), int)
    else:
        names, column = in_order_of_appearance(poses.individual)
    names = [name or f"individual{i + 1}" for i, name in enumerate(names)]
    found = [rows for _, rows in bodies(poses)]
    if len(found) == len(names):
        return names, column, frame, []
    if len(np.unique(frame * len(names) + column)) == len(poses) and poses.frame is not None:
        return names, column, frame, ["Where one clip ends and the next begins is not kept."]
    frame, start = frame.copy(), 0
    for rows in sorted(found, key=min):
        frame[rows] += start - frame[rows[0]]
        start = frame[rows[-1]] + 2
    note = "The clips follow one another, renumbered, with an empty frame between them."
    return names, column, frame, [note]
