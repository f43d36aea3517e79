"""OpenPose: a folder with a JSON file for each frame, which lists unnamed people in any order."""

import itertools
import os
from pathlib import Path
from typing import Any

import numpy as np

from posekin.errors import InputError
from posekin.formats.containers import jsonfile
from posekin.formats.detect import copied_frames, frame_files
from posekin.formats.detectors.detections import identities, in_sequence, split_scores, unnamed
from posekin.formats.interpretation import in_pixels
from posekin.formats.options import ReadOptions, WriteOptions
from posekin.formats.trackers.grid import Grid
from posekin.poses import layouts
from posekin.poses.names import match
from posekin.poses.poses import Poses
from posekin.poses.source import Source
from posekin.progress import tracked
from posekin.wording import listed

MAX_FILES = 2_000_000

_PARTS = {
    "pose": (),
    "hand_left": layouts.LEFT_HAND,
    "hand_right": layouts.RIGHT_HAND,
    "face": layouts.FACE,
}


def read(path: Path, options: ReadOptions) -> Poses:
    """Everybody in a folder of frames, or in one frame, in the order of the files."""
    folder, files = frame_files(path, ".json")
    people: list[dict[str, Any]] = []
    rows: list[tuple[int, int]] = []  # each person's file, and place among its people
    prefix = f"{folder}{os.sep}"
    for i, name in enumerate(tracked(files, "Reading", len(files))):
        if (found := _people(jsonfile.load(prefix + name))) is None:
            raise InputError(f"{prefix}{name} has no list of people. Move it out of the folder.")
        people += [{k: v for k, v in person.items() if v != []} for person in found]
        rows += [(i, j) for j in range(len(found))]
    keys, n_dims = _lists_in_use(people)
    if not keys:
        raise InputError(f"OpenPose found nobody in {path}.")

    parts, names, columns = [], list[str](), list[tuple[str, int]]()
    notes: tuple[str, ...] = ()
    for part, key in keys.items():
        absent = [0] * len(next(person[key] for person in people if person.get(key)))
        lists = [person.get(key) or absent for person in people]
        values = jsonfile.stacked(lists, lambda row: prefix + files[rows[row][0]])
        positions, confidence = split_scores(values, n_dims)
        parts.append((positions, confidence))
        columns += [(key, k) for k in range(positions.shape[1])]  # where each keypoint is
        names += _PARTS[part][: positions.shape[1]]
    positions, confidence = (np.concatenate(arrays, axis=1) for arrays in zip(*parts, strict=True))
    if n_dims == 2 and np.nanmax(np.abs(positions), initial=0) <= 1.5:
        _check_fractions(positions, options)
    if "pose" in keys:
        body = unnamed(*parts[0], options)
        names, notes = [*body.keypoints, *names], body.notes
    poses = Poses(
        positions,
        names,
        confidence=confidence,
        edges=layouts.Layout("openpose", tuple(names)).edges,
        units="px" if n_dims == 2 else None,
        notes=notes,
    )
    picture = np.array([i for i, _ in rows])
    somebody = np.flatnonzero(~np.isnan(positions[..., 0]).all(axis=1))  # others hold a place
    if len(somebody) < len(people):
        poses, picture = poses[somebody], picture[somebody]
        people, rows = [people[i] for i in somebody], [rows[i] for i in somebody]
    poses = in_sequence(poses, files, picture, options, _identities(people))
    return poses.replace(image=None, source=Source((files, rows, columns)))


def _people(content: Any) -> list[dict[str, Any]] | None:
    """A frame's people. AlphaPose's `--format cmu` calls them bodies, with joints."""
    found = content.get("people", content.get("bodies")) if isinstance(content, dict) else None
    return found if isinstance(found, list) else None


def _lists_in_use(people: list[dict[str, Any]]) -> tuple[dict[str, str], int]:
    """The key of each part of the body that has points, and their dimensions. 3D comes first."""
    used = {key for person in people for key, value in person.items() if value}
    for ending, n_dims in (("_3d", 3), ("_2d", 2), ("", 2)):
        keys = {part: f"{part}_keypoints{ending}" for part in _PARTS}
        if f"body_keypoints{ending}" in used:
            keys["pose"] = f"body_keypoints{ending}"
        if found := {part: key for part, key in keys.items() if key in used}:
            return found, n_dims
    return {"pose": "joints"} if "joints" in used else {}, 2


def _check_fractions(positions: np.ndarray, options: ReadOptions) -> None:
    if np.isnan(positions).all():
        raise InputError("OpenPose found nobody: every point is missing.")
    if np.nanmin(positions) < -0.1:
        raise InputError(
            "The points run from -1 to 1 (OpenPose's --keypoint_scale 4). Run it with "
            "--keypoint_scale 0, for pixels."
        )
    in_pixels(np.ones(2), options.image_size, "The points")


def _identities(people: list[dict[str, Any]]) -> np.ndarray | None:
    """OpenPose's own tracking, which is -1 unless it was switched on."""
    given = (person.get("person_id") for person in people)
    return identities([value[0] if isinstance(value, list) and value else value for value in given])


def patch(poses: Poses, source: Source, path: Path) -> list[str]:
    """Copy the frames, and rewrite those that have an edited point."""
    files, rows, columns = source.kept
    copies, points = copied_frames(source.path, path, ".json"), jsonfile.scored_points(poses)
    width, edited = points.shape[2], np.argwhere(source.edited(poses)).tolist()
    for i, edits in itertools.groupby(edited, lambda edit: rows[edit[0]][0]):
        with jsonfile.editing(copies[files[i]], copies[files[i]]) as content:
            for row, k in edits:
                person, (key, place) = (_people(content) or [])[rows[row][1]], columns[k]
                if not person.get(key):
                    person[key] = [0] * width * sum(other == key for other, _ in columns)
                person[key][place * width : (place + 1) * width] = points[row, k].tolist()
    return []


def write(poses: Poses, path: Path, options: WriteOptions) -> list[str]:
    """A file for each frame from the first to the last, with people numbered by track."""
    grid = Grid.of(poses)
    grid = grid.unbroken(grid.frames[0], MAX_FILES) if poses.is_video else grid
    columns, notes = _arranged(poses)
    points = np.pad(jsonfile.scored_points(poses), ((0, 0), (0, 1), (0, 0)))  # -1 picks zeros
    lists = {
        f"{part}_keypoints_{poses.n_dims}d": points.take(chosen, axis=1).reshape(len(poses), -1)
        for part, chosen in columns.items()
    }
    empty = {f"{part}_keypoints_{d}d": list[float]() for d in (2, 3) for part in _PARTS}
    path.mkdir()
    present = list(zip(grid.column.tolist(), grid.order.tolist(), strict=True))
    starts = np.searchsorted(grid.place, np.arange(len(grid.frames) + 1))
    for i, frame in tracked(enumerate(grid.frames), "Writing", len(grid.frames)):
        people = [
            {"person_id": [who if poses.is_video else -1]}
            | empty
            | {key: values[row] for key, values in lists.items()}
            for who, row in present[starts[i] : starts[i + 1]]
            if points[row].any()
        ]
        name = f"{path.name}_{frame:012d}_keypoints.json"
        jsonfile.dump({"version": 1.3, "people": people}, f"{path}{os.sep}{name}")
    return notes + grid.notes


def _arranged(poses: Poses) -> tuple[dict[str, np.ndarray], list[str]]:
    """For each part of the body, which keypoint goes in each of its places, or -1."""
    index = {name: k for k, name in enumerate(poses.keypoints)}
    columns = {
        part: np.array([index.get(name, -1) for name in names])
        for part, names in _PARTS.items()
        if index.keys() & names
    }
    choices = {
        name: np.asarray(match(poses.keypoints, layouts.LAYOUTS[name].keypoints))
        for name in ("body25", "body25b", "coco18")
    }
    best = max(choices, key=lambda name: ((choices[name] >= 0).sum(), (choices[name] >= 0).all()))
    if (choices[best] >= 0).sum() >= 8:
        columns = {"pose": choices[best], **columns}
        notes = [f"The points are in the {best} layout."]
    elif columns:
        notes = []
    else:
        note = f"OpenPose files hold no names. The order is {','.join(poses.keypoints)}."
        return {"pose": np.arange(len(index))}, [note]
    placed = set(np.concatenate(list(columns.values())).tolist())
    if left_out := [name for name, k in index.items() if k not in placed]:
        notes.append(f"OpenPose has no place for {listed(left_out)}.")
    return columns, notes
