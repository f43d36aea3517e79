"""The table of joint angles that `posekin lift --angles` writes."""

import numpy as np

from posekin.body.angles import joint_angles
from posekin.errors import InputError
from posekin.formats.blocks import row_blocks
from posekin.formats.output import protect
from posekin.formats.tables.cells import csv_lines
from posekin.poses.poses import Poses
from posekin.storage.archive import FilePath
from posekin.storage.atomic import staged

Columns = dict[str, np.ndarray]

ENDINGS = ("", "_std", "_low", "_high")


def write_angles(poses: Poses, path: FilePath) -> None:
    """Write a CSV with a row for each row of `poses`, and each joint angle in degrees.

    Lifted poses give each angle three more columns: `_std`, and its 90 % interval's `_low` and
    `_high`. Time is in seconds. A cell is empty where a keypoint is missing.
    """
    angles = joint_angles(poses)
    if not angles.names:
        raise InputError(
            "Joint angles need 3D keypoints named as hip, knee and ankle, or as shoulder, elbow "
            "and wrist, with their side. Rename them with --map, or leave out --angles."
        )
    parts = dict(zip(ENDINGS, (angles.degrees, angles.std, angles.low, angles.high), strict=True))
    numbers = {
        name + ending: part[:, i]
        for i, name in enumerate(angles.names)
        for ending, part in parts.items()
        if part is not None
    }
    protect([path], poses.files)
    write_table(path, labels_of(poses), numbers, decimals=2)


def labels_of(poses: Poses) -> Columns:
    """The columns that say when each row is, and whose."""
    labels = {"frame": np.arange(len(poses)) if poses.frame is None else poses.frame}
    if poses.time is not None or poses.fps:
        tracks = poses.tracks()
        seconds = tracks.seconds[np.argsort(tracks.order)] if poses.time is None else poses.time
        labels["time"] = seconds.astype(float).round(6)
    for name in ("individual", "clip", "image", "unfamiliar"):
        values = getattr(poses, name)
        if values is not None and (name != "clip" or len(set(values)) > 1):
            labels[name] = values.astype(int) if values.dtype == bool else values
    return labels


def write_table(path: FilePath, labels: Columns, numbers: Columns, decimals: int) -> None:
    """Write labels as text, and then numbers, with an empty cell for NaN."""
    with staged(path) as place, place.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join([*labels, *numbers]) + "\n")
        for rows in row_blocks(len(labels["frame"]), len(numbers)):
            table = np.column_stack([column[rows] for column in numbers.values()]).round(decimals)
            file.write(csv_lines((label[rows] for label in labels.values()), table + 0.0))
