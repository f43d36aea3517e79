"""Line up files of one recording that went through formats with other rows or names."""

import numpy as np
import pandas as pd

from posekin.errors import InputError
from posekin.poses.names import match
from posekin.poses.poses import ROW_FIELDS, Poses
from posekin.poses.tracking import bodies


def with_rows(poses: Poses, like: Poses) -> Poses:
    """`poses` with a row for each of `like`'s, of the same individual and frame, or else empty."""
    rows = _rows(_renumbered(poses, like), like)
    if np.array_equal(rows, np.arange(len(poses))):
        return poses
    if not (rows >= 0).any():
        raise InputError(
            f"The files have {len(like):,} and {len(poses):,} rows, and no frame of an individual "
            "in common. Give files of one recording."
        )
    arrays = poses[rows].row_arrays()
    for name, array in arrays.items():
        if ROW_FIELDS.get(name) != "n" or name == "unfamiliar":
            array[rows < 0] = np.nan if array.dtype.kind == "f" else 0
    labels = {name: getattr(like, name) for name in ("clip", "frame", "time", "individual")}
    return poses.replace(**arrays | labels, source=None)


def with_keypoints(poses: Poses, like: Poses) -> Poses:
    """`poses` with `like`'s keypoints, for comparing the two point by point."""
    if poses.keypoints == like.keypoints and poses.n_dims == like.n_dims:
        return poses
    index = match(poses.keypoints, like.keypoints)
    if (index < 0).any() or poses.n_dims != like.n_dims:
        raise InputError(
            "Poses before and after a repair need the same keypoints, both in 2D or both in 3D. "
            "View these files one at a time."
        )
    return poses.select(index)


def _renumbered(poses: Poses, like: Poses) -> Poses:
    """BVH counts frames from 0 and C3D from 1. One as long as the main track starts with it."""
    counts_anew = poses.source and poses.source.format in ("bvh", "c3d")
    if not counts_anew or poses.frame is None or like.frame is None:
        return poses
    frames = like.frame[bodies(like)[0][1]]
    if np.ptp(frames) != np.ptp(poses.frame):
        return poses
    return poses.replace(frame=poses.frame - poses.frame.min() + frames.min())


def _rows(poses: Poses, like: Poses) -> np.ndarray:
    """For each row of `like`, its row in `poses`, or -1."""
    names = sorted({"frame", "individual"} & poses.row_arrays().keys() & like.row_arrays().keys())
    own, wanted = (pd.DataFrame({name: getattr(p, name) for name in names}) for p in (poses, like))
    if len(poses) == len(like) and (len(names) < 2 or own.equals(wanted)):
        return np.arange(len(like))
    rows = np.full(len(like), -1)
    if "frame" in names:
        found = wanted.merge(own.drop_duplicates().reset_index(), how="left", on=names)["index"]
        # A one-body file, such as a TRC, holds the most prominent individual.
        is_one_body = poses.individual is None and like.individual is not None
        allowed = bodies(like)[0][1] if is_one_body else slice(None)
        rows[allowed] = found.fillna(-1).to_numpy(int)[allowed]
    return rows
