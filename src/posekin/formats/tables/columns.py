"""Tables whose columns each hold one coordinate of one keypoint."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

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
        return sorted(
            {j for columns in self.where.values() for j in columns.ravel().tolist()} - {-1}
        )

    @property
    def ends(self) -> set[int]:
        """The numbers of cells at which a row may stop without cutting a point in two."""
        return {*self.where["x"].ravel().tolist(), self.used[-1] + 1}

    def gather(self, numbers: np.ndarray) -> Arrays:
        """The fields of `Poses` that a table's numbers hold, each (rows × individuals, K, ...)."""
        groups = {"positions": list(self.axes), "std": [f"std_{axis}" for axis in self.axes]}
        arrays = {
            name: self._gather(numbers, quantities)
            for name, quantities in groups.items()
            if set(quantities) <= self.where.keys()
        }
        for name in {"confidence", *MARKS} & self.where.keys():
            arrays[name] = self._gather(numbers, [name])[..., 0]
        return arrays

    def _gather(self, numbers: np.ndarray, quantities: list[str]) -> np.ndarray:
        values = np.empty((len(numbers), self.where["x"].size, len(quantities)), numbers.dtype)
        for q, quantity in enumerate(quantities):
            columns = self.where[quantity].ravel()
            chosen = _as_slice(columns)
            for rows in row_blocks(*numbers.shape):
                values[rows, :, q] = numbers[rows, chosen]
            values[:, columns < 0, q] = np.nan
        return values.reshape(-1, len(self.keypoints), len(quantities))

    def edits(self, poses: Poses, source: Source) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The table's row, its column and the new value, for each cell of an edited point."""
        rows, keypoints = np.nonzero(source.edited(poses))
        table_rows, individuals = np.divmod(rows, len(self.individuals))
        return self.cells(poses, (rows, keypoints), table_rows, (individuals, keypoints))

    def cells(
        self, poses: Poses, points: tuple[Any, Any], table_rows: np.ndarray, places: tuple[Any, Any]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As `edits`, for `points` that belong in `table_rows`, at `places` in `where`."""
        quantities = list(self.axes[: poses.n_dims])
        values = poses.positions[points]
        if "confidence" in self.where and poses.confidence is not None:
            quantities.append("confidence")
            values = np.c_[values, poses.confidence[points]]
        columns = np.stack([self.where[name][places] for name in quantities], axis=1)
        exists = columns >= 0
        return table_rows[np.nonzero(exists)[0]], columns[exists], values[exists]


def _as_slice(columns: np.ndarray) -> slice | np.ndarray:
    """Evenly spaced columns as a slice, which copies several times faster."""
    steps = set(np.diff(columns).tolist())
    is_even = len(steps) == 1 and min(steps) > 0 and columns[0] >= 0
    return slice(columns[0], columns[-1] + 1, steps.pop()) if is_even else columns


def frame_numbers(values: np.ndarray, lines: np.ndarray | None = None) -> np.ndarray:
    """A column of frame numbers as integers. `lines` name the rows in a message."""
    if values.dtype.kind == "f":
        for row in np.flatnonzero(~(np.abs(values) < 2**53) | (values != np.round(values)))[:1]:
            place = f"row {row}" if lines is None else f"line {lines[row]}"
            what = "missing" if np.isnan(values[row]) else f"{values[row]:g}, not a whole number"
            raise InputError(f"The frame number on {place} is {what}.")
    return values.astype(np.int64)
