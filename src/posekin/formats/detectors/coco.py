"""COCO keypoints: an annotation file, which names its points, or a bare list of results."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from posekin.errors import InputError
from posekin.formats.blocks import row_blocks
from posekin.formats.containers import jsonfile
from posekin.formats.detectors.detections import as_tracks, split_scores, unnamed
from posekin.formats.options import ReadOptions, WriteOptions
from posekin.formats.text import natural_key
from posekin.formats.trackers.grid import Grid
from posekin.poses.joining import merge
from posekin.poses.layouts import LAYOUTS
from posekin.poses.poses import Poses
from posekin.poses.source import Source

_VISIBLE = 2
# COCO-WholeBody's further lists, which follow the body's 17 points, and the points in each.
_PARTS = {"foot_kpts": 6, "face_kpts": 68, "lefthand_kpts": 21, "righthand_kpts": 21}
_WHOLE_BODY = LAYOUTS["wholebody133"]
_N_BODY = 17
_PLACES = [(key, j) for key, n in {"keypoints": _N_BODY, **_PARTS}.items() for j in range(n)]


def _entries(content: Any) -> list[dict[str, Any]]:
    entries = content.get("annotations", []) if isinstance(content, dict) else content
    return [entry for entry in entries if entry.get("keypoints")]


def read(path: Path, options: ReadOptions) -> Poses:
    """A row for each entry that lists keypoints. They are stills unless the file has frames."""
    content = jsonfile.load(path)
    entries = _entries(content)
    if not entries:
        raise InputError(f"{path} has no annotations with keypoints.")
    content = content if isinstance(content, dict) else {}
    poses = _by_category(entries, content.get("categories", []), options)
    images = {image["id"]: image for image in content.get("images", [])}
    ids = [entry["image_id"] for entry in entries]
    if all(re.fullmatch(r"-?\d{1,18}", str(key).removesuffix(".0")) for key in set(ids)):
        frame = np.array(ids, np.int64)  # from 7, 7.0 or "7"
    else:
        ranks = {key: i for i, key in enumerate(sorted(dict.fromkeys(ids), key=natural_key))}
        frame = np.array([ranks[key] for key in ids])
    poses = poses.replace(frame=frame, labelled=bool(content) and poses.confidence is None)
    if all(key in images for key in set(ids)):
        poses = _with_pictures(poses, [images[key] for key in ids], content.get("info"))
    identity = None
    if all(entry.get("track_id") is not None for entry in entries):
        identity = np.array([str(entry.get("track_name", entry["track_id"])) for entry in entries])
    if poses.is_video or options.fps:
        return as_tracks(poses.replace(labelled=False), options, identity, poses.clip)
    return poses.replace(individual=identity)


def _by_category(
    entries: list[dict[str, Any]], categories: list[dict[str, Any]], options: ReadOptions
) -> Poses:
    """The entries' points, over the keypoints of all their categories."""
    names = {category["id"]: tuple(category.get("keypoints") or ()) for category in categories}
    skeletons = {names[category["id"]]: category.get("skeleton") for category in categories}
    groups: dict[tuple[str, ...], list[int]] = {}
    kinds = [names.get(entry.get("category_id"), ()) for entry in entries]
    for i, kind in enumerate(kinds):
        groups.setdefault(kind, []).append(i)
    parts = [
        _points([entries[i] for i in rows], keypoints, skeletons.get(keypoints), options)
        for keypoints, rows in groups.items()
    ]
    poses = merge(parts, alike=False)
    if len(parts) > 1:
        poses = poses[np.argsort(np.concatenate(list(groups.values())))]
    own = {kind: part.keypoints for kind, part in zip(groups, parts, strict=True)}
    return poses.replace(source=Source([own[kind] for kind in kinds]))


def _points(
    entries: list[dict[str, Any]], names: tuple[str, ...], skeleton: Any, options: ReadOptions
) -> Poses:
    def where(i: int) -> str:
        return f"An entry of image {entries[i].get('image_id')}"

    def listed(key: str, absent: Any = None) -> np.ndarray:
        return jsonfile.stacked([entry.get(key) or absent for entry in entries], where)

    values = listed("keypoints")
    if is_whole_body := values.shape[1] == 3 * _N_BODY and any(_PARTS.keys() & e for e in entries):
        values = np.hstack([values, *(listed(key, [0] * 3 * n) for key, n in _PARTS.items())])
    positions, third = split_scores(values)
    if names or third.any():  # results may leave the third number at 0 throughout
        positions[third <= 0] = np.nan
    # The flags of a labelled face or hand may be any positive number.
    flags = third[:, :_N_BODY] if is_whole_body else third
    confidence = None if np.isin(flags, (0, 1, _VISIBLE)).all() else third
    if all("keypoint_scores" in entry for entry in entries) and not is_whole_body:
        confidence = listed("keypoint_scores")
    if not names:
        return unnamed(positions, confidence, options)
    ends = [names.index(x) + 1 if x in names else x for edge in skeleton or [] for x in edge]
    edges = np.array(ends, int).reshape(-1, 2)
    edges = edges - (edges.min(initial=1) > 0)  # from 1, though some tools count from 0
    edges = edges[((edges >= 0) & (edges < len(names))).all(axis=1)]
    if is_whole_body and len(names) == _N_BODY:
        names += _WHOLE_BODY.keypoints[_N_BODY:]
        edges = np.r_[edges, _WHOLE_BODY.edges[_WHOLE_BODY.edges[:, 1] >= _N_BODY]]
    if len(names) != (n_points := positions.shape[1]):
        raise InputError(f"{where(0)} has {n_points} points; its category has {len(names)}.")
    return Poses(positions, names, confidence=confidence, edges=edges, units="px")


def _with_pictures(poses: Poses, images: list[dict[str, Any]], info: Any) -> Poses:
    """Add what each row's image says: its name, its size and, in a video, its frame."""
    sizes = {(image.get("width"), image.get("height")) for image in images}
    fields: dict[str, Any] = {"image": np.array([str(i.get("file_name", "")) for i in images])}
    if len(sizes) == 1 and all(size := sizes.pop()):
        fields["image_size"] = (int(size[0] or 0), int(size[1] or 0))
    if all("frame_id" in image for image in images):
        videos = [str(image.get("video_id", image.get("vid_id"))) for image in images]
        fields["clip"] = np.unique(videos, return_inverse=True)[1]
        fields["frame"] = np.array([image["frame_id"] for image in images], np.int64)
        fields["fps"] = info.get("fps") if isinstance(info, dict) else None
    return poses.replace(**fields)


def patch(poses: Poses, source: Source, path: Path) -> list[str]:
    """Write the file again, changing only the edited points and their count."""
    with jsonfile.editing(source.path, path) as content:
        entries = _entries(content)
        for row, k in np.argwhere(source.edited(poses)).tolist():
            if source.keypoints[k] in (own := source.kept[row]):  # the entry's category has it
                score = None if poses.confidence is None else float(poses.confidence[row, k])
                _edit(entries[row], own.index(source.keypoints[k]), poses.positions[row, k], score)
    return []


def _edit(entry: dict[str, Any], k: int, point: np.ndarray, score: float | None) -> None:
    key, j = ("keypoints", k) if 3 * k < len(entry["keypoints"]) else _PLACES[k]
    numbers = entry[key] = entry.get(key) or [0] * 3 * _PARTS[key]
    third = numbers[3 * j + 2] or _VISIBLE
    if score is not None and "keypoint_scores" in entry and key not in _PARTS:
        entry["keypoint_scores"][j] = score
    elif score is not None:
        third = score
    elif not any(entry["keypoints"][2::3]) and any(entry["keypoints"]):
        third = 0
    numbers[3 * j : 3 * j + 3] = [0, 0, 0] if np.isnan(point).any() else [*point.tolist(), third]
    if (valid := key.replace("_kpts", "_valid")) != key and valid in entry:
        entry[valid] = any(numbers[2::3])
    if "num_keypoints" in entry:
        entry["num_keypoints"] = sum(flag > 0 for flag in entry["keypoints"][2::3])


def write(poses: Poses, path: Path, options: WriteOptions) -> list[str]:
    """A new annotation file. A video's images get a frame_id, and its people a track_id."""
    grid = Grid.of(poses)
    size = dict(zip(("width", "height"), map(int, poses.image_size or ()), strict=False))
    images = [
        {"id": frame, "file_name": name, **size, **({"frame_id": frame} if poses.is_video else {})}
        for frame, name in zip(grid.frames.tolist(), grid.pictures(poses).tolist(), strict=True)
    ]
    edges = [] if poses.edges is None else (poses.edges + 1).tolist()
    category = {"id": 1, "name": "subject", "keypoints": poses.keypoints, "skeleton": edges}
    info = {"fps": float(poses.fps)} if poses.fps else {}
    content = {"info": info, "categories": [category], "images": images}
    jsonfile.dump_in_parts(content, "annotations", _annotations(poses, grid), path)
    unsized = [] if size else ["The images have no width and height; --image-size adds them."]
    return grid.notes + unsized


def _annotations(poses: Poses, grid: Grid) -> Iterator[list[dict[str, Any]]]:
    """An entry for each row, in order of frames, some at a time."""
    for block in row_blocks(len(poses), len(poses.keypoints)):
        rows, place, track = grid.order[block], grid.place[block], grid.column[block]
        positions = poses.positions[rows].astype(float)
        seen = ~np.isnan(positions[..., :1] + positions[..., 1:])
        points = np.where(seen, np.concatenate([positions, _VISIBLE * seen], axis=2), 0)
        axes = np.ascontiguousarray(positions.swapaxes(1, 2))
        low = np.nan_to_num(np.fmin.reduce(axes, axis=2))
        extent = np.nan_to_num(np.fmax.reduce(axes, axis=2)) - low
        columns = {
            "id": range(block.start + 1, block.stop + 1),
            "image_id": grid.frames[place].tolist(),
            "keypoints": points.reshape(len(rows), -1),
            "num_keypoints": seen.sum(axis=(1, 2)).tolist(),
            "bbox": np.c_[low, extent],
            "area": extent.prod(axis=1).tolist(),
        }
        if poses.confidence is not None:
            columns["keypoint_scores"] = np.ascontiguousarray(poses.confidence[rows], float)
        if poses.is_video or poses.individual is not None:
            columns["track_id"] = track.tolist()
            columns["track_name"] = [grid.individuals[i] for i in track]
        yield [
            dict(zip(columns, values, strict=True), category_id=1, iscrowd=0)
            for values in zip(*columns.values(), strict=True)
        ]
