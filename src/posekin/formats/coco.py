"""COCO keypoints: an annotation file, which names its points, or a bare list of results."""

from pathlib import Path
from typing import Any

import numpy as np

from posekin.errors import InputError
from posekin.formats import jsonfile
from posekin.formats.detections import as_tracks, split_scores, unnamed
from posekin.formats.grid import Grid
from posekin.formats.options import ReadOptions, WriteOptions
from posekin.poses.joining import merge
from posekin.poses.poses import Poses
from posekin.poses.source import Source

_FLOOR = 0.1  # where the third number is a detector's confidence
_VISIBLE = 2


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
    frame = np.array(ids)
    frame = frame if frame.dtype.kind == "i" else np.unique(frame, return_inverse=True)[1]
    poses = poses.replace(frame=frame, labelled=bool(content) and poses.confidence is None)
    if all(key in images for key in set(ids)):
        poses = _with_pictures(poses, [images[key] for key in ids], content.get("info"))
    if "lefthand_kpts" in entries[0]:
        poses = poses.noting("Of COCO-WholeBody's points, the feet, face and hands were not read.")
    identity = None
    if all("track_id" in entry for entry in entries):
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
    for i, entry in enumerate(entries):
        groups.setdefault(names.get(entry.get("category_id"), ()), []).append(i)
    parts = [
        _points([entries[i] for i in rows], keypoints, skeletons.get(keypoints), options)
        for keypoints, rows in groups.items()
    ]
    poses = merge(parts, alike=False)
    if len(parts) > 1:
        poses = poses[np.argsort(np.concatenate(list(groups.values())))]
    index = {name: k for k, name in enumerate(poses.keypoints)}
    places = [{index[name]: j for j, name in enumerate(part.keypoints)} for part in parts]
    by_row = {i: own for own, rows in zip(places, groups.values(), strict=True) for i in rows}
    return poses.replace(source=Source(by_row))


def _points(
    entries: list[dict[str, Any]], names: tuple[str, ...], skeleton: Any, options: ReadOptions
) -> Poses:
    def where(i: int) -> str:
        return f"An entry of image {entries[i].get('image_id')}"

    positions, third = split_scores(jsonfile.stacked([e["keypoints"] for e in entries], where))
    if names or third.any():  # results may leave the third number at 0 throughout
        positions[third <= 0] = np.nan
    confidence = None if np.isin(third, (0, 1, _VISIBLE)).all() else third
    if all("keypoint_scores" in entry for entry in entries):
        confidence = jsonfile.stacked([entry["keypoint_scores"] for entry in entries], where)
    floor = 0.0 if confidence is None else _FLOOR
    if not names:
        return unnamed(positions, confidence, options, floor)
    if len(names) != positions.shape[1]:
        raise InputError(
            f"{where(0)} has {positions.shape[1]} points; its category has {len(names)}."
        )
    edges = np.array(skeleton or [], int).reshape(-1, 2)
    edges = edges - (edges.min(initial=1) > 0)  # from 1, though some tools count from 0
    edges = edges[((edges >= 0) & (edges < len(names))).all(axis=1)]
    return Poses(
        positions, names, confidence=confidence, min_confidence=floor, edges=edges, units="px"
    )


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
    content = jsonfile.load(source.path)
    entries = _entries(content)
    for row, k in np.argwhere(source.edited(poses)).tolist():
        entry, j = entries[row], source.kept[row].get(k)
        if j is None:  # the entry's category has no such keypoint
            continue
        third = entry["keypoints"][3 * j + 2] or _VISIBLE
        if poses.confidence is not None and "keypoint_scores" in entry:
            entry["keypoint_scores"][j] = float(poses.confidence[row, k])
        elif poses.confidence is not None:
            third = float(poses.confidence[row, k])
        elif not any(entry["keypoints"][2::3]) and any(entry["keypoints"]):
            third = 0
        point = poses.positions[row, k]
        is_missing = np.isnan(point).any()
        entry["keypoints"][3 * j : 3 * j + 3] = (
            [0, 0, 0] if is_missing else [*point.tolist(), third]
        )
        if "num_keypoints" in entry:
            entry["num_keypoints"] = sum(flag > 0 for flag in entry["keypoints"][2::3])
    jsonfile.dump_as_loaded(content, path)
    return []


def write(poses: Poses, path: Path, options: WriteOptions) -> list[str]:
    """A new annotation file. A video's images get a frame_id, and its people a track_id."""
    grid = Grid.of(poses)
    place, track = np.nonzero(grid.rows >= 0)
    rows, used = grid.rows[place, track], np.unique(place)
    positions = poses.positions[rows].astype(float)
    seen = ~np.isnan(positions).any(axis=2, keepdims=True)
    points = np.where(seen, np.concatenate([positions, _VISIBLE * seen], axis=2), 0)
    low = np.nan_to_num(np.fmin.reduce(positions, axis=1))
    extent = np.nan_to_num(np.fmax.reduce(positions, axis=1)) - low
    columns = {
        "id": range(1, len(rows) + 1),
        "image_id": grid.frames[place].tolist(),
        "keypoints": points.reshape(len(rows), -1),
        "num_keypoints": seen.sum(axis=(1, 2)).tolist(),
        "bbox": np.c_[low, extent],
        "area": extent.prod(axis=1).tolist(),
    }
    if poses.confidence is not None:
        columns["keypoint_scores"] = np.ascontiguousarray(poses.confidence[rows], float)
    if poses.is_video or poses.individual is not None:
        columns |= {"track_id": track.tolist(), "track_name": [grid.individuals[i] for i in track]}
    annotations = [
        dict(zip(columns, values, strict=True), category_id=1, iscrowd=0)
        for values in zip(*columns.values(), strict=True)
    ]
    size = dict(zip(("width", "height"), map(int, poses.image_size or ()), strict=False))
    images = [
        {"id": frame, "file_name": name, **size, **({"frame_id": frame} if poses.is_video else {})}
        for frame, name in zip(
            grid.frames[used].tolist(), grid.pictures(poses)[used].tolist(), strict=True
        )
    ]
    edges = [] if poses.edges is None else (poses.edges + 1).tolist()
    category = {"id": 1, "name": "subject", "keypoints": poses.keypoints, "skeleton": edges}
    info = {"fps": float(poses.fps)} if poses.fps else {}
    content = {"info": info, "categories": [category], "images": images, "annotations": annotations}
    jsonfile.dump(content, path)
    unsized = [] if size else ["The images have no width and height; --image-size adds them."]
    return grid.notes + unsized
