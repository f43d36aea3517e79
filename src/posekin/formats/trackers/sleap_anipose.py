"""SLEAP's points3d.h5, as sleap-anipose triangulates it: one array of unnamed points."""

from pathlib import Path

from posekin.formats.containers import hdf
from posekin.formats.detectors.detections import named
from posekin.formats.options import ReadOptions
from posekin.formats.trackers.grid import from_table
from posekin.poses.poses import Poses


def read(path: Path, options: ReadOptions) -> Poses:
    """`tracks` is (frames, individuals, K, 3), and `frames` is their range if it is not all."""
    with hdf.opened(path) as file:
        points = hdf.member(file, "tracks")[()]
        first = int(hdf.member(file, "frames")[0]) if "frames" in file else 0
    poses = from_table(points, None, [f"point{k + 1}" for k in range(points.shape[2])], [])
    return named(poses, options).replace(frame=poses.row_arrays()["frame"] + first)
