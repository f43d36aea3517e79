"""The table of joint angles that `posekin lift --angles` writes."""

import numpy as np

from posekin.body.angles import joint_angles
from posekin.errors import InputError
from posekin.formats.mocap.placing import seconds_of
from posekin.formats.output import protect
from posekin.formats.tables.cells import as_cells
from posekin.formats.tables.numerals import format_rows
from posekin.poses.poses import Poses
from posekin.storage.archive import FilePath
from posekin.storage.atomic import staged

_CHUNK = 4096  # rows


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
    labels = {"frame": np.arange(len(poses)) if poses.frame is None else poses.frame}
    if poses.time is not None or poses.fps:
        labels["time"] = seconds_of(poses).round(6)
    for name in ("individual", "clip", "image", "unfamiliar"):
        if (values := getattr(poses, name)) is not None and (
            name != "clip" or len(set(values)) > 1
        ):
            labels[name] = values.astype(int) if values.dtype == bool else values
    parts = {"": angles.degrees, "_std": angles.std, "_low": angles.low, "_high": angles.high}
    columns = {ending: part for ending, part in parts.items() if part is not None}
    protect([path], poses.files)
    with staged(path) as place, place.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join([*labels, *(a + b for a in angles.names for b in columns)]) + "\n")
        for start in range(0, len(poses), _CHUNK):
            rows = slice(start, start + _CHUNK)
            table = np.stack([part[rows] for part in columns.values()], axis=2).round(2) + 0.0
            cells = [as_cells(label[rows]) for label in labels.values()]
            numbers = format_rows(table.reshape(len(table), -1))
            file.writelines(",".join(row) + "\n" for row in zip(*cells, numbers, strict=True))
