"""A new SLEAP project."""

import json
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from posekin.errors import InputError
from posekin.formats.blocks import row_blocks
from posekin.formats.containers import hdf
from posekin.formats.options import WriteOptions
from posekin.formats.trackers.grid import Grid
from posekin.poses.poses import Poses

POINTS = ("points", "pred_points")  # by instance_type: placed by a person, or predicted
_POINT = [("x", "<f8"), ("y", "<f8"), ("visible", "?"), ("complete", "?")]
_TABLES = {
    "points": _POINT,
    "pred_points": [*_POINT, ("score", "<f8")],
    "frames": [("frame_id", "<u8"), ("video", "<u4"), ("frame_idx", "<u8"),
               ("instance_id_start", "<u8"), ("instance_id_end", "<u8")],
    "instances": [("instance_id", "<i8"), ("instance_type", "u1"), ("frame_id", "<u8"),
                  ("skeleton", "<u4"), ("track", "<i4"), ("from_predicted", "<i8"),
                  ("score", "<f4"), ("point_id_start", "<u8"), ("point_id_end", "<u8"),
                  ("tracking_score", "<f4")],
}  # fmt: skip


def write(poses: Poses, path: Path, options: WriteOptions) -> list[str]:
    """A new project with one video: labels if people placed the points, or else predictions."""
    grid = Grid.of(poses)
    if poses.is_video and grid.frames[0] < 0:
        raise InputError(f"SLEAP counts frames from 0, not from {grid.frames[0]}. Give --start 0.")
    present = ~np.isnan(poses.positions).all(axis=(1, 2))[grid.order]
    rows, place, track = grid.order[present], grid.place[present], grid.column[present]
    used, frame_id, counts = np.unique(place, return_inverse=True, return_counts=True)
    kind, n_nodes = int(not poses.labelled), len(poses.keypoints)
    has_tracks = poses.is_video or (poses.individual is not None and poses.labelled)
    starts, ends = np.arange(len(rows)) * n_nodes, np.cumsum(counts)
    frames, notes = grid.frames[used], []
    if poses.source and len(poses.source.kept.videos) == 1:
        videos = poses.source.kept.videos[0]
    elif poses.is_video:
        videos = _video(poses, name := video_beside(path))
        notes.append(f"The project names its video {name}; SLEAP will ask where it is.")
    else:
        frames, videos = np.arange(len(used)), _video(poses, grid.pictures(poses)[used].tolist())
    with hdf.writing(path) as file:
        for name, length in ((POINTS[kind], len(rows) * n_nodes), (POINTS[1 - kind], 0)):
            file.create_dataset(name, (length,), _TABLES[name], maxshape=(None,))
        scores = _write_points(poses, rows, file[POINTS[kind]])
        tables: dict[str, list[Any]] = {
            "frames": [np.arange(len(used)), 0, frames, ends - counts, ends],
            "instances": [np.arange(len(rows)), kind, frame_id, 0, track if has_tracks else -1, -1,
                          scores, starts, starts + n_nodes, 0],
        }  # fmt: skip
        for name, columns in tables.items():
            file.create_dataset(name, data=_records(columns, _TABLES[name]), maxshape=(None,))
        tracks = [json.dumps([0, name]) for name in grid.individuals if has_tracks]
        file.update(videos_json=hdf.encoded([videos]), tracks_json=hdf.encoded(tracks))
        file["suggestions_json"] = np.empty(0)
        metadata = np.bytes_(json.dumps(_metadata(poses), separators=(",", ":")))
        file.create_group("metadata", track_order=True).attrs.update(format_id=1.2, json=metadata)
    return grid.notes + notes


def _write_points(poses: Poses, rows: np.ndarray, dataset: h5py.Dataset) -> np.ndarray:
    """Store the points of `rows`, and return each row's mean score."""
    means, n_nodes = np.empty(len(rows)), len(poses.keypoints)
    for block in row_blocks(len(rows), n_nodes):
        points = poses.positions[rows[block]]
        scores = np.ones(points.shape[:2])
        if poses.confidence is not None:
            scores = poses.confidence[rows[block]]
        x, y = points.reshape(-1, 2).T
        records = _records([x, y, ~np.isnan(x + y), False, scores.ravel()], dataset.dtype)
        dataset[block.start * n_nodes : block.stop * n_nodes] = records
        means[block] = np.nan_to_num(scores).mean(axis=1)
    return means


def _records(columns: list[Any], dtype: Any) -> np.ndarray:
    """A table, from as many of `columns` as it has fields."""
    table = np.zeros(len(columns[0]), dtype)
    for field, column in zip(table.dtype.names or (), columns, strict=False):
        table[field] = column
    return table


def video_beside(path: Path) -> str:
    """The likely name of the video that a file's tracks belong to."""
    return f"{path.stem.removesuffix('.analysis')}.mp4".encode(errors="replace").decode()


def _video(poses: Poses, filename: str | list[str]) -> str:
    backend: dict[str, Any] = {"filename": filename, "dataset": "", "input_format": ""}
    if isinstance(filename, list):
        backend = {"filename": filename[0], "filenames": filename}
    if poses.image_size and poses.frame is not None:
        backend["shape"] = [int(poses.frame.max()) + 1, *poses.image_size[::-1], 3]
    if poses.fps:
        backend["fps"] = float(poses.fps)
    return json.dumps({"filename": filename, "backend": backend})


def _metadata(poses: Poses) -> dict[str, Any]:
    edges = [] if poses.edges is None else poses.edges.tolist()
    bone = {"py/reduce": [{"py/type": "sleap.skeleton.EdgeType"}, {"py/tuple": [1]}]}
    kinds = [bone, *[{"py/id": 1}] * len(edges)]  # the others refer to the first
    links = [
        {"edge_insert_idx": i, "key": 0, "source": a, "target": b, "type": kinds[i]}
        for i, (a, b) in enumerate(edges)
    ]
    skeleton = {
        "directed": True,
        "graph": {"name": "Skeleton-0", "num_edges_inserted": len(links)},
        "links": links,
        "multigraph": True,
        "nodes": [{"id": k} for k in range(len(poses.keypoints))],
    }
    nodes = [{"name": name, "weight": 1.0} for name in poses.keypoints]
    content: dict[str, Any] = {"version": "2.0.0", "skeletons": [skeleton], "nodes": nodes}
    content |= {name: [] for name in ("videos", "tracks", "suggestions")}
    return content | {"negative_anchors": {}, "provenance": {}}
