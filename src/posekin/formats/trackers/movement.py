"""The netCDF file of movement's poses, which is HDF5 with a name for each axis."""

from pathlib import Path

import h5py
import numpy as np

from posekin.errors import InputError
from posekin.formats.containers import hdf
from posekin.formats.options import ReadOptions
from posekin.formats.trackers.grid import from_table
from posekin.poses.poses import Poses

_AXES = ("time", "individual", "keypoint", "space")  # some versions name them in the plural


def read(path: Path, options: ReadOptions) -> Poses:
    """Each individual's track. `time` counts seconds if there is a frame rate, and else frames."""
    with hdf.opened(path) as file:
        keypoints = hdf.texts(file, "keypoint") or hdf.texts(file, "keypoints")
        names = hdf.texts(file, "individual") or hdf.texts(file, "individuals")
        if "position" not in file or not keypoints:
            raise InputError("It has no `position` of keypoints, as movement's poses have.")
        points = _arranged(file, "position")
        scores = _arranged(file, "confidence")[..., 0] if "confidence" in file else None
        time = hdf.member(file, "time")[()].astype(float)
        fps = float(np.ravel(file.attrs.get("fps", 0))[0]) or None
        units = hdf.text(hdf.member(file, "position").attrs.get("space_unit", ""))
    if scores is not None:
        scores = np.broadcast_to(scores, points.shape[:3])
    poses = from_table(points, scores, keypoints, names)
    time = time[poses.frame]
    frame = np.round(time * (fps or 1)).astype(int)
    return poses.replace(frame=frame, time=fps and time, fps=fps, units=units or poses.units)


def has_poses(path: Path) -> bool:
    """Whether this is movement's file, among all that netCDF is used for."""
    if not h5py.is_hdf5(path):
        return False
    with hdf.opened(path) as file:
        return "position" in file and ("keypoint" in file or "keypoints" in file)


def _arranged(file: h5py.File, name: str) -> np.ndarray:
    """A variable with all of `_AXES`, in their order."""
    dataset = hdf.member(file, name)
    stored = [axis[0].name.strip("/").removesuffix("s") for axis in dataset.dims]
    stored += [axis for axis in _AXES if axis not in stored]
    values = dataset[()].reshape(dataset.shape + (1,) * (len(stored) - dataset.ndim))
    return values.transpose([stored.index(axis) for axis in _AXES])
