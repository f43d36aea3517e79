"""SLEAP's .slp: HDF5 tables of frames, instances and points, with the skeleton in JSON."""

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from posekin.errors import InputError
from posekin.formats.blocks import row_blocks
from posekin.formats.containers import hdf, jsonfile
from posekin.formats.detectors.detections import as_tracks
from posekin.formats.options import ReadOptions
from posekin.formats.trackers.sleap_project import POINTS
from posekin.formats.trackers.sleap_project import write as write
from posekin.poses.poses import Poses
from posekin.poses.source import Source
from posekin.poses.tracking import moves_smoothly
from posekin.wording import counted


@dataclass(frozen=True)
class _Kept:
    """Each row's instance_type, first point and skeleton; what old files add to coordinates.

    `nodes[skeleton, k]` is keypoint k's place among that skeleton's nodes, or -1.
    """

    kind: np.ndarray
    start: np.ndarray
    skeleton: np.ndarray
    nodes: np.ndarray
    offset: float
    videos: list[str]


def _fields(dataset: h5py.Dataset, content: np.ndarray) -> dict[str, np.ndarray]:
    """Views of a table's columns. SLEAP's web tools store a matrix, and its names beside it."""
    if content.dtype.names:
        return {name: content[name] for name in content.dtype.names}
    names = jsonfile.parse(hdf.text(dataset.attrs["field_names"]))
    return dict(zip(names, content.reshape(-1, len(names)).T, strict=True))


def _rows(dataset: h5py.Dataset, start: int = 0, stop: int | None = None) -> dict[str, np.ndarray]:
    """The columns of some of a table's rows."""
    is_flat = dataset.ndim == 1 and not dataset.dtype.names
    step = len(jsonfile.parse(hdf.text(dataset.attrs["field_names"]))) if is_flat else 1
    return _fields(dataset, dataset[start * step : stop and stop * step])


def read(path: Path, options: ReadOptions) -> Poses:
    """The instances that SLEAP would show: a person's label replaces the prediction under it."""
    with hdf.opened(path) as file:
        attributes = hdf.member(file, "metadata").attrs
        metadata = jsonfile.parse(hdf.text(attributes["json"]))
        offset = 0.5 if attributes["format_id"] < 1.1 else 0.0
        names = [str(jsonfile.parse(track)[1]) for track in hdf.texts(file, "tracks_json")]
        videos = hdf.texts(file, "videos_json")
        frames = {n: c.astype(np.int64) for n, c in _rows(hdf.member(file, "frames")).items()}
        instances, notes = _shown(_rows(hdf.member(file, "instances")), frames)
        used, skeleton = np.unique(instances["skeleton"], return_inverse=True)
        keypoints, nodes, edges = _skeletons(metadata, used.tolist())
        kind, start = instances["instance_type"], instances["point_id_start"]
        if (instances["point_id_end"] - start != (nodes >= 0).sum(axis=1)[skeleton]).any():
            raise InputError("An instance does not have a point for each node of its skeleton.")
        kept = _Kept(kind, start, skeleton, nodes, offset, videos)
        positions, confidence = _points(file, kept)
    if len(used) > 1:
        notes += (f"The keypoints are those of {len(used)} skeletons; a row has only its own.",)
    track = instances["track"]
    video, frame = frames["video"][instances["place"]], frames["frame_idx"][instances["place"]]
    poses = Poses(
        positions,
        keypoints,
        confidence=confidence if kind.any() else None,
        frame=frame,
        individual=np.array([*names, ""])[track] if (track >= 0).any() else None,
        edges=edges,
        units="px",
        notes=notes,
        source=Source(kept),
        **_footage(videos, video, frame),
    )
    return _in_time(poses, video, options)


def _points(file: h5py.File, kept: _Kept) -> tuple[np.ndarray, np.ndarray]:
    """Positions and confidence, from a stretch of a table at a time."""
    shape = len(kept.kind), kept.nodes.shape[1]
    positions, confidence = np.full((*shape, 2), np.nan), np.ones(shape)
    for value, name in enumerate(POINTS):
        every = np.flatnonzero(kept.kind == value)
        every = every[np.argsort(kept.start[every], kind="stable")]
        for block in row_blocks(len(every), shape[1]):
            rows = every[block]
            first, nodes = kept.start[rows[0]], kept.nodes[kept.skeleton[rows]]
            table = _rows(hdf.member(file, name), first, kept.start[rows[-1]] + shape[1])
            places = kept.start[rows, None] - first + np.maximum(nodes, 0)
            is_seen = (table["visible"][places] != 0) & (nodes >= 0)
            for axis, column in enumerate("xy"):
                values = table[column][places] - kept.offset
                positions[rows, :, axis] = np.where(is_seen, values, np.nan)
            if "score" in table:
                confidence[rows] = np.where(nodes >= 0, table["score"][places], np.nan)
    return positions, confidence


def _shown(
    table: dict[str, np.ndarray], frames: dict[str, np.ndarray]
) -> tuple[dict[str, np.ndarray], tuple[str, ...]]:
    """The instances to use, with the `place` of each among the frames, and notes on the rest."""
    counts = frames["instance_id_end"] - frames["instance_id_start"]
    if not counts.sum():
        raise InputError("It holds no instances. Label some frames or run inference first.")
    if counts.min() < 0 or counts.sum() > len(table["track"]):
        raise InputError("Its frames claim more instances than it holds.")
    place = np.repeat(np.arange(len(counts)), counts)
    rows = np.arange(len(place)) + (frames["instance_id_start"] - np.cumsum(counts) + counts)[place]
    instances = {name: table[name][rows].astype(np.int64) for name in table if "score" not in name}
    instances["place"] = place
    by_person, track = instances["instance_type"] == 0, instances["track"]
    slot = place * (track.max() + 2) + track + 1
    is_origin = np.isin(instances["instance_id"], instances["from_predicted"][by_person])
    is_known = (track >= 0) | (counts[place] == 2) & (counts.max() == 2)  # or there is one animal
    replaced = ~by_person & (is_origin | (is_known & np.isin(slot, slot[by_person])))
    note = f"Left out: {counted(int(replaced.sum()), 'instance')} predicted under a label."
    shown = {name: column[~replaced] for name, column in instances.items()}
    return shown, (note,) if replaced.any() else ()


def _skeletons(
    metadata: dict[str, Any], used: list[int]
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The `used` skeletons' keypoints, each one's place in each skeleton or -1, and the edges."""
    graphs = [metadata["skeletons"][i].get("nx_graph", metadata["skeletons"][i]) for i in used]
    names = [node["name"] for node in metadata["nodes"]]
    owned = [[names[node["id"]] for node in graph["nodes"]] for graph in graphs]
    index = {name: k for k, name in enumerate(dict.fromkeys(itertools.chain(*owned)))}
    nodes = np.full((len(used), len(index)), -1)
    for places, own in zip(nodes, owned, strict=True):
        places[[index[name] for name in own]] = np.arange(len(own))
    # Only a bone has a place in the order of insertion; the other links pair left with right.
    bones = [link for graph in graphs for link in graph["links"] if "edge_insert_idx" in link]
    edges = [(index[names[link["source"]]], index[names[link["target"]]]) for link in bones]
    return list(index), nodes, np.array(list(dict.fromkeys(edges)), int).reshape(-1, 2)


def _footage(videos: list[str], video: np.ndarray, frame: np.ndarray) -> dict[str, Any]:
    """The size and frame rate, where all videos agree; each row's picture, if they are lists."""
    backends = [jsonfile.parse(entry).get("backend") or {} for entry in videos]
    sizes = {tuple((backend.get("shape") or ())[2:0:-1]) or None for backend in backends}
    rates = {backend.get("fps") or None for backend in backends}
    stated: dict[str, set[Any]] = {"image_size": sizes, "fps": rates}
    fields = {name: values.pop() for name, values in stated.items() if len(values) == 1}
    if all(lists := [backend.get("filenames") for backend in backends]):
        fields["image"] = np.array([str(lists[v][f]) for v, f in zip(video, frame, strict=True)])
    return fields


def _in_time(poses: Poses, video: np.ndarray, options: ReadOptions) -> Poses:
    """Tracks if the frames follow each other. The scattered frames of a project are stills."""
    assert poses.frame is not None
    key = video * (int(poses.frame.max()) + 2) + poses.frame
    moments, picture = np.unique(key, return_inverse=True)
    by_people = poses.confidence is None
    frame = picture if video.any() else poses.frame
    stills = poses.replace(frame=frame, fps=None, labelled=by_people)
    is_dense = len(moments) > 1 and np.median(np.diff(moments)) == 1
    if by_people and (poses.image is not None or not is_dense):
        return stills
    is_footage = bool(options.fps) or (is_dense and poses.image is None)
    if not (is_footage or is_dense or poses.individual is not None):
        return stills
    if poses.individual is not None:
        identity, stray = poses.individual.astype(object), poses.individual == ""
        if stray.any():
            clips = as_tracks(poses[stray], options, video=video[stray]).clip
            identity[stray] = [f"untracked{clip + 1}" for clip in np.ravel(np.asarray(clips))]
        return as_tracks(poses, options, identity.astype(str), video)
    is_certain = is_footage and not by_people
    if len(moments) == len(poses):  # a single-animal model has no tracks
        is_track = is_certain or moves_smoothly(poses.positions)
        return poses.replace(clip=video) if is_track else stills
    followed = as_tracks(poses, options, video=video, certain=is_certain)
    return stills if followed.clip is None else followed


def patch(poses: Poses, source: Source, path: Path) -> list[str]:
    """Copy the file, changing only the edited points."""
    kept: _Kept = source.kept
    edited = source.edited(poses) & (kept.nodes >= 0)[kept.skeleton]
    with hdf.writing(path, source.path) as file:
        for value, name in enumerate(POINTS):
            rows, keypoints = np.nonzero(edited & (kept.kind == value)[:, None])
            if len(rows):
                content, points = file[name][()], poses.positions[rows, keypoints]
                table = _fields(file[name], content)
                places = kept.start[rows] + kept.nodes[kept.skeleton[rows], keypoints]
                table["x"][places], table["y"][places] = points.T + kept.offset
                table["visible"][places] = ~np.isnan(points).any(axis=1)
                if "score" in table and poses.confidence is not None:
                    table["score"][places] = poses.confidence[rows, keypoints]
                file[name][...] = content
    return []
