"""The table that DeepLabCut and Lightning Pose keep, whether in CSV, in H5 or in a DataFrame."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from posekin.errors import InputError
from posekin.formats.blocks import row_blocks
from posekin.formats.tables.columns import Columns, frame_numbers
from posekin.formats.trackers.grid import Grid
from posekin.poses.poses import Poses

_QUANTITIES = {"x": "x", "y": "y", "z": "z", "likelihood": "confidence"}


def columns_of(levels: Mapping[str, Sequence[str]], order: Sequence[int] = ()) -> Columns:
    """From the header's rows, by name: bodyparts, coords and perhaps individuals.

    `order` lists the columns as they are shown, if they are stored otherwise.
    """
    levels = {str(name).lower(): row for name, row in levels.items()}
    if not {"bodyparts", "coords"} <= levels.keys():
        raise InputError("The table lacks DeepLabCut's column levels, bodyparts and coords.")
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
    return Columns.of({j: labels[j] for j in order or labels if j in labels})


def poses_of(
    columns: Columns, numbers: np.ndarray, index: np.ndarray, name: str = "", lines: Any = None
) -> Poses:
    """A row for each individual in each row of the table. `index` is frames or picture names.

    Labels that were refined from predictions keep a likelihood that no longer holds. The file's
    `name` shows them, as do points that lack one.
    """
    arrays = columns.gather(numbers)
    positions, confidence = arrays["positions"], arrays.get("confidence")
    n_rows, n_individuals = len(index), len(columns.individuals)
    is_video = index.dtype.kind in "iuf"
    if not is_video and confidence is not None:
        lacks_some = (np.isnan(confidence) > np.isnan(positions[..., 0])).any()
        confidence = None if lacks_some or name.startswith("CollectedData") else confidence
    frame = frame_numbers(index, lines) if is_video else np.arange(n_rows)
    ordered = np.sort(frame, kind="stable")
    for twice in ordered[1:][np.diff(ordered) == 0][:1]:
        raise InputError(f"Frame {twice} is there twice. Remove one.")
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


class Table:
    """Poses as DeepLabCut lays them out: predictions for a video, and labels for stills.

    `levels` are the header's rows, and `index` is frame numbers or pictures' paths.
    """

    def __init__(self, poses: Poses) -> None:
        scorer = poses.source.kept[0] if poses.source else "posekin"
        grid = Grid.of(poses).as_table(poses)
        names = grid.individuals
        if poses.confidence is None and poses.is_video and poses.n_dims == 2:
            poses = poses.replace(confidence=np.where(np.isnan(poses.positions[..., 0]), np.nan, 1))
        coords = [*"xyz"[: poses.n_dims], *["likelihood"] * (poses.confidence is not None)]
        owned = np.ones((len(names), len(poses.keypoints)), bool)
        if "single" in names and len(names) > 1:  # has body parts of its own
            single = names.index("single")
            seen = np.zeros_like(owned)
            np.logical_or.at(seen, grid.column, ~np.isnan(poses.positions[grid.order, :, 0]))
            owned[:] = np.delete(seen, single, axis=0).any(axis=0) | ~seen[single]
            owned[single] = seen[single]
        chosen = np.flatnonzero(np.repeat(owned.ravel(), len(coords)))
        i, k, c = np.unravel_index(chosen, (*owned.shape, len(coords)))
        levels = {
            "scorer": [scorer] * len(chosen),
            "individuals": [names[j] for j in i],
            "bodyparts": [poses.keypoints[j] for j in k],
            "coords": [coords[j] for j in c],
        }
        if len(names) == 1:  # which tools for one animal expect
            del levels["individuals"]
            if poses.individual is not None:
                grid.notes.append(f"A table of one individual omits its name, {names[0]}.")
        self.poses, self.grid, self.levels, self.chosen = poses, grid, levels, chosen
        self.index = grid.frames if poses.is_video else grid.pictures(poses)

    def blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """The table's numbers, some rows at a time."""
        for rows in row_blocks(len(self.index), len(self.chosen)):
            values = self.grid.spread(self.poses.positions, rows)
            if self.poses.confidence is not None:
                scores = self.grid.spread(self.poses.confidence, rows)
                values = np.concatenate([values, scores[..., None]], axis=3)
            yield rows, values.reshape(len(values), -1).take(self.chosen, axis=1)
