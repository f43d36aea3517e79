"""The table that DeepLabCut and Lightning Pose keep, whether in CSV, in H5 or in a DataFrame."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from posekin.errors import InputError
from posekin.formats.blocks import row_blocks
from posekin.formats.tables.columns import Arrays, Columns, frame_numbers
from posekin.formats.trackers.grid import Grid
from posekin.poses.poses import Poses

_QUANTITIES = {"x": "x", "y": "y", "z": "z", "likelihood": "confidence"}


def columns_of(levels: Mapping[str, Sequence[str]], places: Sequence[int] = ()) -> Columns:
    """From the header's rows, by name: bodyparts, coords and perhaps individuals.

    `places` are where the columns are shown, if they are stored in another order.
    """
    levels = {str(name).lower(): row for name, row in levels.items()}
    if not {"bodyparts", "coords"} <= levels.keys():
        raise InputError(
            "The columns need levels called bodyparts and coords, as DeepLabCut's have."
        )
    individuals = levels.get("individuals", [""] * len(levels["coords"]))
    labels = {
        column: (str(individual), str(bodypart), _QUANTITIES[quantity])
        for column, (individual, bodypart, coord) in enumerate(
            zip(individuals, levels["bodyparts"], levels["coords"], strict=True)
        )
        if (quantity := re.sub(r"\.\d+$", "", str(coord).lower())) in _QUANTITIES
    }
    if not labels:
        raise InputError("No column has x or y for its coords.")
    return Columns.of(
        {j: labels[j] for j in sorted(labels, key=lambda j: places[j] if places else j)}
    )


def poses_of(
    columns: Columns,
    arrays: Arrays,
    index: np.ndarray,
    lines: np.ndarray | None = None,
    name: str = "",
) -> Poses:
    """A row for each individual in each row of the table. `index` is frames or picture names.

    Labels that were refined from predictions keep a likelihood that no longer holds. The file's
    `name` shows them, as do points that lack one.
    """
    positions, confidence = arrays["positions"], arrays.get("confidence")
    n_rows, n_individuals = len(index), len(columns.individuals)
    is_video = index.dtype.kind in "iuf"
    if not is_video and confidence is not None:
        lacks_some = (np.isnan(confidence) > np.isnan(positions[..., 0])).any()
        confidence = None if lacks_some or name.startswith("CollectedData") else confidence
    frame = frame_numbers(index, lines) if is_video else np.arange(n_rows)
    if not (np.diff(frame) > 0).all():
        distinct, counts = np.unique(frame, return_counts=True)
        if counts.max() > 1:
            raise InputError(f"Frame {distinct[counts.argmax()]} is there twice. Remove one.")
    who = np.tile(np.arange(n_individuals), n_rows)
    return Poses(
        positions,
        columns.keypoints,
        confidence=confidence,
        frame=np.repeat(frame, n_individuals),
        clip=who if is_video else None,
        individual=np.array(columns.individuals)[who] if columns.individuals != [""] else None,
        image=None if is_video else np.repeat(index, n_individuals),
        units="px" if columns.axes == "xy" else None,
        labelled=confidence is None and not is_video,
    )


def joined_paths(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Pictures' paths, from an index that has a column for each folder."""
    return np.array(["/".join(map(str, names)) for names in zip(*parts, strict=True)], str)


@dataclass(frozen=True)
class Table:
    """Poses as DeepLabCut lays them out. `index` is frame numbers, or pictures' paths."""

    poses: Poses
    grid: Grid
    levels: dict[str, list[str]]
    index: np.ndarray
    chosen: np.ndarray  # among individuals × keypoints × coords

    @classmethod
    def of(cls, poses: Poses, scorer: str = "posekin") -> "Table":
        """Predictions for a video, which always have a likelihood in 2D; labels for stills."""
        grid = Grid.of(poses).as_table(poses)
        if poses.confidence is None and poses.is_video and poses.n_dims == 2:
            poses = poses.replace(confidence=np.where(np.isnan(poses.positions[..., 0]), np.nan, 1))
        coords = [*"xyz"[: poses.n_dims], *["likelihood"] * (poses.confidence is not None)]
        owned = np.ones((len(grid.individuals), len(poses.keypoints)), bool)
        if "single" in grid.individuals and len(grid.individuals) > 1:  # has body parts of its own
            single = grid.individuals.index("single")
            seen = np.zeros_like(owned)
            np.logical_or.at(seen, grid.column, ~np.isnan(poses.positions[grid.order, :, 0]))
            owned[:] = np.delete(seen, single, axis=0).any(axis=0) | ~seen[single]
            owned[single] = seen[single]
        chosen = np.flatnonzero(np.repeat(owned.ravel(), len(coords)))
        i, k, c = np.unravel_index(chosen, (*owned.shape, len(coords)))
        levels = {
            "scorer": [scorer] * len(chosen),
            "individuals": [grid.individuals[j] for j in i],
            "bodyparts": [poses.keypoints[j] for j in k],
            "coords": [coords[j] for j in c],
        }
        if len(grid.individuals) == 1:  # which tools for one animal expect
            del levels["individuals"]
            if poses.individual is not None:
                grid.notes.append(
                    f"A table of one individual omits its name, {grid.individuals[0]}."
                )
        return cls(
            poses, grid, levels, grid.frames if poses.is_video else grid.pictures(poses), chosen
        )

    def blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """The table's numbers, some rows at a time."""
        for rows in row_blocks(len(self.index), len(self.chosen)):
            values = self.grid.spread(self.poses.positions, rows)
            if self.poses.confidence is not None:
                scores = self.grid.spread(self.poses.confidence, rows)
                values = np.concatenate([values, scores[..., None]], axis=3)
            yield rows, values.reshape(len(values), -1).take(self.chosen, axis=1)
