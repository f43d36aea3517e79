"""DANNCE's predictions: a MATLAB file whose `pred` is (frames, perhaps animals, 3, K)."""

from contextlib import suppress
from pathlib import Path

from scipy.io import loadmat, whosmat
from scipy.io.matlab import MatReadError

from posekin.errors import InputError
from posekin.formats.detectors.detections import named
from posekin.formats.options import ReadOptions
from posekin.formats.trackers.grid import from_table
from posekin.poses.poses import Poses


def has_poses(path: Path) -> bool:
    """Whether this is DANNCE's file, among all that MATLAB saves."""
    with suppress(MatReadError, ValueError, NotImplementedError, OSError):
        return any(name == "pred" and 3 in shape for name, shape, _ in whosmat(path))
    return False


def read(path: Path, options: ReadOptions) -> Poses:
    """Consecutive frames of unnamed points."""
    try:
        points = loadmat(path, variable_names=["pred"]).get("pred")
    except MatReadError as error:
        raise ValueError(error) from error
    if points is None or points.ndim not in (3, 4) or points.shape[-2] != 3:
        raise InputError("It has no `pred` of frames by 3 by keypoints, as DANNCE saves.")
    points = points.reshape(len(points), -1, *points.shape[-2:]).swapaxes(2, 3)
    numbered = [f"point{k + 1}" for k in range(points.shape[2])]
    return named(from_table(points, None, numbered, []), options)
