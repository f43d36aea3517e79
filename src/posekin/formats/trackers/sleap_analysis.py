"""SLEAP's analysis H5: one dense array of tracks, nodes and frames."""

from pathlib import Path

import h5py
import numpy as np

from posekin.errors import InputError
from posekin.formats.blocks import row_blocks
from posekin.formats.containers import hdf, jsonfile
from posekin.formats.options import ReadOptions, WriteOptions
from posekin.formats.trackers.grid import Grid, from_table
from posekin.formats.trackers.sleap_project import video_beside
from posekin.poses.poses import Poses
from posekin.poses.source import Source

_AXES = ("frame", "track", "node", "xy")
_TRANSPOSED = {  # the datasets' axes, as SLEAP usually stores them
    "tracks": ["track", "xy", "node", "frame"],
    "point_scores": ["track", "node", "frame"],
    "track_occupancy": ["frame", "track"],
}


def _arranged(dataset: h5py.Dataset, content: np.ndarray) -> np.ndarray:
    """A view of a dataset's content, with those of `_AXES` that it has in their order."""
    stored = _TRANSPOSED[dataset.name.strip("/")]
    if "dims" in dataset.attrs:
        stored = jsonfile.parse(hdf.text(dataset.attrs["dims"]))
    elif not dataset.file.attrs.get("transpose", True):
        stored = stored[::-1]
    return content.transpose([stored.index(axis) for axis in _AXES if axis in stored])


def read(path: Path, options: ReadOptions) -> Poses:
    """Each of several tracks from its first frame to its last; a lone one in every frame."""
    with hdf.opened(path) as file:
        keypoints, names = hdf.texts(file, "node_names"), hdf.texts(file, "track_names")
        edges = hdf.member(file, "edge_inds")[()] if "edge_inds" in file else None
        points = _arranged(tracks := hdf.member(file, "tracks"), tracks[()])
        scores = None
        if "point_scores" in file:
            scores = _arranged(stored := hdf.member(file, "point_scores"), stored[()])
    if points.shape[2:] != (len(keypoints), 2):
        raise InputError(f"`tracks` has shape {points.shape}, for {len(keypoints)} nodes.")
    poses = from_table(points, scores, keypoints, names)
    return poses.replace(edges=edges, source=Source((poses.frame, poses.clip)))


def patch(poses: Poses, source: Source, path: Path) -> list[str]:
    """Copy the file, changing only the edited points."""
    rows, nodes = np.nonzero(source.edited(poses))
    places = (*(cells[rows] for cells in source.kept), nodes)
    edits = {"tracks": poses.positions[rows, nodes]}
    edits["track_occupancy"] = ~np.isnan(poses.positions[rows]).all(axis=(1, 2))
    if poses.confidence is not None:
        edits["point_scores"] = poses.confidence[rows, nodes]
    with hdf.writing(path, source.path) as file:
        for name in edits.keys() & file.keys():
            content = (dataset := hdf.member(file, name))[()]
            _arranged(dataset, content)[places[: content.ndim]] = edits[name]
            dataset[...] = content
    return []


def write(poses: Poses, path: Path, options: WriteOptions) -> list[str]:
    """A new file in SLEAP's own axis order, whose frames count from 0."""
    grid = Grid.of(poses).as_table(poses, from_zero=True)
    size = len(grid.frames), len(grid.individuals)
    edges = np.empty((0, 2), int) if poses.edges is None else poses.edges
    nodes = hdf.encoded(list(poses.keypoints))
    # Coordinates hardly compress, and slowly; the room that absent tracks take does.
    gzip = 1 if len(poses) < 0.7 * np.prod(size) else None
    with hdf.writing(path) as file:
        occupied = np.empty(size, np.uint8)
        for frames in row_blocks(size[0], len(grid.individuals) * len(nodes)):
            arrays = _arrays(poses, grid, frames)
            for name, array in arrays.items():
                if name not in file:
                    shape = (*array.shape[:-1], size[0])
                    file.create_dataset(name, shape, float, chunks=array.shape, compression=gzip)
                file[name][..., frames] = array
            occupied[frames] = ~np.isnan(arrays["instance_scores"].T)
        file.create_dataset("track_occupancy", data=occupied, compression=gzip)
        file.update(node_names=nodes, edge_inds=edges, edge_names=nodes[edges])
        file.update(track_names=hdf.encoded(grid.individuals), provenance="{}")
        file.update(labels_path="", video_path=video_beside(path), video_ind=0)
    stills = [] if poses.is_video else ["An analysis file is a video, so the stills became frames."]
    return grid.notes + stills


def _arrays(poses: Poses, grid: Grid, frames: slice) -> dict[str, np.ndarray]:
    """Some frames of the datasets whose last axis is the frame."""
    points = grid.spread(poses.positions, frames)
    occupied = ~np.isnan(points).all(axis=(2, 3))
    scores = np.full(points.shape[:3], np.nan)
    if poses.confidence is not None:
        scores = grid.spread(poses.confidence, frames)
    return {
        "tracks": points.transpose(1, 3, 2, 0),
        "point_scores": scores.transpose(1, 2, 0),
        "instance_scores": np.where(occupied, np.nan_to_num(scores).mean(axis=2), np.nan).T,
        "tracking_scores": np.full(occupied.T.shape, np.nan),
    }
