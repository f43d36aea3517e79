"""NWB with ndx-pose: a PoseEstimation for each individual, and in it a series for each point."""

from pathlib import Path

import h5py
import numpy as np

from posekin.errors import InputError
from posekin.formats.containers import hdf
from posekin.formats.mocap.placing import unit_named
from posekin.formats.options import ReadOptions
from posekin.formats.timing import frames_at, with_rate
from posekin.poses.joining import merge
from posekin.poses.poses import Poses


def read(path: Path, options: ReadOptions) -> Poses:
    """A track for each PoseEstimation. Times that are all whole numbers count frames."""
    with hdf.opened(path) as file:
        if not (found := _estimations(file)):
            raise InputError("It has no PoseEstimation, in which ndx-pose keeps tracks.")
        tracks = [_track(group) for group in found]
    time = np.concatenate([times for _, times in tracks])
    poses = merge([track for track, _ in tracks], alike=False)
    if not (time % 1).any():
        return poses.replace(frame=time.astype(int))
    frame = frames_at(time)
    poses = with_rate(poses.replace(frame=frame, time=time), frame, time)
    return poses.replace(frame=frame + round(time.min() * (poses.fps or 0)))


def has_poses(path: Path) -> bool:
    """Whether this session has tracks, and not only other recordings."""
    with hdf.opened(path) as file:
        return bool(_estimations(file))


def _estimations(file: h5py.File) -> list[h5py.Group]:
    names: list[str] = []
    file.visit(names.append)
    return [file[name] for name in names if _is_a(file[name], "PoseEstimation")]


def _is_a(node: h5py.HLObject, kind: str) -> bool:
    return hdf.text(node.attrs.get("neurodata_type")) == kind


def _track(group: h5py.Group) -> tuple[Poses, np.ndarray]:
    """One individual, and the times at which any of its points has a place."""
    members = {name: hdf.member(group, name) for name in group}
    series = {name: one for name, one in members.items() if _is_a(one, "PoseEstimationSeries")}
    skeleton = next((one for one in members.values() if _is_a(one, "Skeleton")), group)
    nodes = hdf.texts(skeleton, "nodes")
    is_whole = sorted(nodes) == sorted(series)
    keypoints = nodes if is_whole else list(series)
    times = [_times(series[name]) for name in keypoints]
    time, data = np.unique(np.concatenate(times)), hdf.member(series[keypoints[0]], "data")
    units = unit_named(hdf.text(data.attrs.get("unit", "")))
    positions = np.full((len(time), len(keypoints), data.shape[1]), np.nan)
    confidence = np.full(positions.shape[:2], np.nan)
    for k, name in enumerate(keypoints):
        rows, data = np.searchsorted(time, times[k]), hdf.member(series[name], "data")
        scale, offset = data.attrs.get("conversion", 1), data.attrs.get("offset", 0)
        positions[rows, k] = data[()] * scale + offset
        if "confidence" in series[name]:
            confidence[rows, k] = hdf.member(series[name], "confidence")[()]
    return Poses(
        positions,
        keypoints,
        confidence=None if np.isnan(confidence).all() else confidence,
        clip=np.zeros(len(time), int),
        individual=np.full(len(time), group.name.rpartition("/")[2].removeprefix("track=")),
        edges=hdf.member(skeleton, "edges")[()] if is_whole and "edges" in skeleton else None,
        units=units,
    ), time


def _times(series: h5py.Group) -> np.ndarray:
    """Rounded, so that those given by a rate meet those that are listed."""
    if "timestamps" in series:
        return hdf.member(series, "timestamps")[()].astype(float).round(6)
    start, n = hdf.member(series, "starting_time"), len(hdf.member(series, "data"))
    return (start[()] + np.arange(n) / float(start.attrs["rate"])).round(6)
