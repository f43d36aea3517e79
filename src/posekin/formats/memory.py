"""Poses from what a Python program holds: arrays, DataFrames and detectors' results.

Each is known by its attributes, so pandas, MediaPipe and Ultralytics are never imported.
"""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np

from posekin.errors import InputError
from posekin.formats.catalogue import FORMATS
from posekin.formats.detectors.detections import as_tracks, in_sequence, unnamed
from posekin.formats.interpretation import in_pixels
from posekin.formats.options import ReadOptions
from posekin.formats.tables import named_columns
from posekin.formats.tables.column_names import Header
from posekin.formats.tables.sheet import Body
from posekin.formats.text import natural_key
from posekin.formats.trackers import deeplabcut
from posekin.poses.layouts import LAYOUTS
from posekin.poses.poses import Poses
from posekin.poses.tracking import moves_smoothly

_MEDIAPIPE_FLOOR = 0.5  # under which MediaPipe does not draw a landmark
_NOTHING = object()


def adapt(source: Any, options: ReadOptions) -> Poses:
    """Poses from `source`, or from a sequence or stream of results, one for each frame."""
    if isinstance(source, Poses):
        return source
    if hasattr(source, "columns"):
        return _from_data_frame(source, options)
    if hasattr(source, "shape"):
        return from_array(_array(source), options)
    is_result = _is_mediapipe(source) or hasattr(source, "keypoints")
    if not is_result and (isinstance(source, Mapping) or not isinstance(source, Iterable)):
        raise InputError(
            "read takes a path, an array, a DataFrame, or MediaPipe's or Ultralytics' results; "
            f"it got a {type(source).__name__}."
        )
    ahead, every = itertools.tee([source] if is_result else source)
    if (first := next((item for item in ahead if item is not None), None)) is None:
        raise InputError("There is nothing to read: the sequence is empty.")
    del ahead  # or it would hold a stream's every result
    if _is_mediapipe(first):
        return _from_mediapipe(every, options)
    if hasattr(first, "keypoints"):
        return _from_ultralytics(every, options)
    return from_array(_array(list(every)), options)


def _array(values: Any) -> np.ndarray:
    """A copy as floats, from a tensor on any device too."""
    values = values.detach().cpu().numpy() if hasattr(values, "detach") else values
    try:
        return np.ma.array(values, float, copy=True).filled(np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"The poses must be a rectangular array of numbers ({error}).") from error


def coordinates_last(points: np.ndarray) -> np.ndarray:
    """A view of an array of (..., K, C), or of (..., C, K) as DANNCE has it, as the former."""
    is_turned = points.ndim > 2 and points.shape[-1] > 4 and points.shape[-2] in (2, 3)
    return points.swapaxes(-1, -2) if is_turned else points


def from_array(points: np.ndarray, options: ReadOptions) -> Poses:
    """From (K, C), (frames, K, C) or (frames, individuals, K, C). C may end with a confidence."""
    points = coordinates_last(points)
    if points.ndim not in (2, 3, 4) or points.shape[-1] not in (2, 3, 4) or not points.size:
        raise InputError(f"The array has shape {points.shape}, not (frames, keypoints, 2 or 3).")
    n_individuals = points.shape[1] if points.ndim == 4 else 1
    rows = points.reshape(-1, *points.shape[-2:])
    last = np.nan_to_num(rows[..., -1])
    is_scored = rows.shape[2] == 4 or (
        rows.shape[2] == 3
        and options.units in (None, "px")
        and 0 <= last.min() < last.max() <= 1.5
        and (np.nanmax(np.abs(rows[..., :2])) > 20 or options.image_size)
    )
    if is_scored:
        poses = unnamed(rows[..., :-1].copy(), rows[..., -1], options)
        poses = poses.noting("The last of each point's numbers was taken for its confidence.")
    else:
        poses = unnamed(rows, None, options)
    frame, who = np.divmod(np.arange(len(rows)), n_individuals)
    if points.ndim == 4:
        names = np.char.add("individual", (who + 1).astype(str))
        poses = poses.replace(frame=frame, individual=names)
    if options.fps or moves_smoothly(poses.positions[::n_individuals]):
        return poses.replace(clip=who)
    if not frame.any():
        return poses
    return poses.noting("The rows were taken for separate stills. For a video, give fps.")


def _from_data_frame(table: Any, options: ReadOptions) -> Poses:
    if not len(table):
        raise InputError("The DataFrame has no rows.")
    if table.columns.nlevels > 1:
        levels = dict(zip(table.columns.names, zip(*table.columns, strict=True), strict=True))
        columns = deeplabcut.columns_of(levels)
        parts = [table.index.get_level_values(i).to_numpy() for i in range(table.index.nlevels)]
        is_video = len(parts) == 1 and parts[0].dtype.kind in "iuf"
        index = parts[0] if is_video else deeplabcut.joined_paths(parts)
        poses = deeplabcut.poses_of(columns, Body.of(table, columns.used, []).numbers, index)
        return poses.replace(min_confidence=FORMATS["dlc-csv"].min_confidence)
    if any(table.index.names):
        table = table.reset_index()
    header = Header.of([str(name) for name in table.columns])
    if header is None:
        raise InputError(
            "The DataFrame's columns should be called nose_x, nose_y and so on, or frame, "
            "keypoint, x, y."
        )
    body = Body.of(table, header.numeric, header.textual)
    return named_columns.poses_of(header, body, options)[0]


def _field(item: Any, name: str, default: Any = None) -> Any:
    return item.get(name, default) if isinstance(item, Mapping) else getattr(item, name, default)


def _is_mediapipe(item: Any) -> bool:
    return _field(item, "pose_landmarks", _NOTHING) is not _NOTHING


def _people(landmarks: Any) -> list[list[Any]]:
    """Each person's rows of x, y, z and visibility, from the legacy API or from Tasks."""
    found = list(_field(landmarks, "landmark", [] if landmarks is None else landmarks))
    people = [found] if len(found) == len(LAYOUTS["mediapipe"].keypoints) else found
    return [[_landmark(point) for point in person] for person in people]


def _landmark(point: Any) -> Any:
    names = ("x", "y", "z", "visibility")
    return point if _field(point, "x") is None else [_field(point, name) for name in names]


def _from_mediapipe(results: Iterable[Any], options: ReadOptions) -> Poses:
    """A frame with nobody in it is a row of missing points, if there is never more than one."""
    key = "pose_world_landmarks" if options.world else "pose_landmarks"
    frames = [_people(_field(result, key)) for result in results]
    counts = np.array([len(people) for people in frames])
    layout = LAYOUTS["mediapipe"]
    points = _array([person for people in frames for person in people])
    if points.shape[1:] != (len(layout.keypoints), 4):
        what = "33 landmarks of x, y, z and visibility were needed" if counts.any() else "nobody"
        raise InputError(f"In MediaPipe's {key}, {what}{'' if counts.any() else ' was found'}.")
    frame = np.repeat(np.arange(len(frames)), counts)
    if counts.max() == 1:
        points = np.where(counts[:, None, None], points[np.cumsum(counts) - 1], np.nan)
        frame = np.arange(len(frames))
    positions = points[..., :3]
    if not options.world:
        positions = in_pixels(points[..., :2], options.image_size, "MediaPipe's landmarks")
    poses = Poses(
        positions,
        layout.keypoints,
        confidence=points[..., 3],
        min_confidence=_MEDIAPIPE_FLOOR,
        frame=frame,
        edges=layout.edges,
        units="m" if options.world else "px",
        up="-y" if options.world else None,
    )
    if len(frames) == 1:
        return poses
    if counts.max() > 1:
        return as_tracks(poses, options)
    return poses.replace(clip=np.zeros(len(poses), int))


def _from_ultralytics(results: Iterable[Any], options: ReadOptions) -> Poses:
    arrays, tracks, paths, sizes, places = [], [], [], set(), []
    for i, result in enumerate(results):
        if result.keypoints is None:
            raise InputError("These results have no keypoints. Run a pose model.")
        paths.append(PurePath(str(getattr(result, "path", ""))).name)
        sizes.add(tuple(map(int, result.orig_shape[1::-1])))
        if (points := _array(result.keypoints.data)).size:
            numbers = getattr(result.boxes, "id", None)
            arrays.append(points)
            tracks.append(np.full(len(points), -1) if numbers is None else _array(numbers))
            places.append(np.full(len(points), i))
    if not arrays:
        raise InputError("Ultralytics found nobody in these results.")
    points, track, place = map(np.concatenate, (arrays, tracks, places))
    positions = points[..., :2].copy()
    confidence = points[..., 2] if points.shape[2] == 3 else None
    poses = unnamed(positions, confidence, replace(options, format="ultralytics"))
    poses = poses.replace(frame=place, image_size=sizes.pop() if len(sizes) == 1 else None)
    identity = track.astype(int) if track.min() >= 0 else None
    if len(set(paths)) < len(paths):  # the frames of a video share its name
        video = np.unique(paths, return_inverse=True)[1][place]
        return as_tracks(poses, options, identity, video, certain=paths[0] != "image0.jpg")
    pictures = sorted(paths, key=natural_key)
    rank = {name: i for i, name in enumerate(pictures)}
    picture = np.array([rank[name] for name in paths])[place]
    return in_sequence(poses, pictures, picture, options, identity)
