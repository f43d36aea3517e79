"""Tables whose columns each hold one coordinate of one keypoint."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from posekin.errors import InputError
from posekin.formats.blocks import row_blocks
from posekin.poses.poses import Poses
from posekin.poses.source import Source

MARKS = ("changed", "suspicion", "contact")  # what `repair` and `lift` say of each point

Arrays = dict[str, np.ndarray]
Label = tuple[str, str, str]  # individual, keypoint, and x, y, z, confidence or another quantity


@dataclass(frozen=True)
class Columns:
    """`where[quantity][i, k]` is the column for individual i's keypoint k, or -1."""

    individuals: list[str]
    keypoints: list[str]
    where: dict[str, np.ndarray]

    @classmethod
    def of(cls, labels: Mapping[int, Label]) -> Self:
        """From each column's label. Names are in order of appearance."""
        points = [label for label in labels.values() if label[2] in ("x", "y")]
        individuals = {name: i for i, name in enumerate(dict.fromkeys(p[0] for p in points))}
        keypoints = {name: k for k, name in enumerate(dict.fromkeys(p[1] for p in points))}
        shape = (len(individuals), len(keypoints))
        where = {quantity: np.full(shape, -1) for quantity in ("x", "y")}
        for column, (individual, keypoint, quantity) in labels.items():
            if individual in individuals and keypoint in keypoints:
                place = individuals[individual], keypoints[keypoint]
                if quantity not in where:
                    where[quantity] = np.full(shape, -1)
                if where[quantity][place] >= 0:
                    raise InputError(f"Two columns hold the {quantity} of {keypoint}. Remove one.")
                where[quantity][place] = column
        found = cls(list(individuals), list(keypoints), where)
        present = np.stack([where[axis] >= 0 for axis in found.axes])
        for axis, _, k in np.argwhere(present.any(axis=0) & ~present)[:1]:
            raise InputError(f"{found.keypoints[k]} has no {found.axes[axis]} column.")
        return found

    @property
    def axes(self) -> str:
        """Either "xy" or "xyz"."""
        return "xyz" if "z" in self.where else "xy"

    @property
    def used(self) -> list[int]:
        """The columns that hold anything."""
        return sorted(set(np.ravel(list(self.where.values())).tolist()) - {-1})

    @property
    def ends(self) -> set[int]:
        """The numbers of cells at which a row may stop without cutting a point in two."""
        return {*self.where["x"].ravel().tolist(), self.used[-1] + 1}

    def gather(self, numbers: np.ndarray) -> Arrays:
        """The fields of `Poses` that a table's numbers hold, each (rows × individuals, K, ...)."""

        def take(*quantities: str) -> np.ndarray:
            columns = np.stack([self.where[quantity].ravel() for quantity in quantities], axis=1)
            values = np.empty((len(numbers), *columns.shape), numbers.dtype)
            for rows in row_blocks(*numbers.shape):
                numbers[rows].take(columns, axis=1, out=values[rows], mode="wrap")
            values[:, columns < 0] = np.nan
            return values.reshape(-1, len(self.keypoints), len(quantities))

        arrays = {name: take(name)[..., 0] for name in {"confidence", *MARKS} & self.where.keys()}
        if set(deviations := [f"std_{axis}" for axis in self.axes]) <= self.where.keys():
            arrays["std"] = take(*deviations)
        return arrays | {"positions": take(*self.axes)}

    def edits(self, poses: Poses, source: Source, places: np.ndarray) -> tuple[np.ndarray, ...]:
        """The place, column and new value of each cell of an edited point.

        `places` (n, K or 1) say where in the table each point's row is.
        """
        rows, keypoints = np.nonzero(edited := source.edited(poses))
        quantities, values = list(self.axes[: poses.n_dims]), poses.positions[edited]
        if "confidence" in self.where and poses.confidence is not None:
            quantities.append("confidence")
            values = np.c_[values, poses.confidence[edited]]
        whose = rows % len(self.individuals), keypoints % len(self.keypoints)
        columns = np.stack([self.where[name][whose] for name in quantities], axis=1)
        exists, places = columns >= 0, np.broadcast_to(places, edited.shape)[edited]
        return places[np.nonzero(exists)[0]], columns[exists], values[exists]


def place_of(row: int, lines: np.ndarray | None) -> str:
    """A row of a table, as a message names it."""
    return f"row {row}" if lines is None else f"line {lines[row]}"


def frame_numbers(values: np.ndarray, lines: np.ndarray | None = None) -> np.ndarray:
    """A column of frame numbers as integers. `lines` name the rows in a message."""
    for row in np.flatnonzero(~(np.abs(values) < 2**53) | (values != np.round(values)))[:1]:
        what = "missing" if np.isnan(values[row]) else f"{values[row]:g}, not a whole number"
        raise InputError(f"The frame number on {place_of(row, lines)} is {what}.")
    return values.astype(np.int64)
