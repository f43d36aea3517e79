"""AlphaPose: one JSON file of unnamed people, as a list or under each picture's name."""

from pathlib import Path
from typing import Any

import numpy as np

from posekin.errors import InputError
from posekin.formats.containers import jsonfile
from posekin.formats.detectors.detections import identities, in_sequence, split_scores, unnamed
from posekin.formats.options import ReadOptions
from posekin.formats.text import natural_key
from posekin.poses.poses import Poses
from posekin.poses.source import Source

_LISTS = {"people": "pose_keypoints_2d", "bodies": "joints"}


def _people(content: Any) -> list[tuple[str, list[float], Any]]:
    """Each person's picture, points and track, with the pictures in natural order."""
    if isinstance(content, list):
        people = [(str(one["image_id"]), one["keypoints"], one.get("idx")) for one in content]
    else:  # --format open or cmu
        people = [
            (name, one[key], None)
            for name, picture in content.items()
            for group, key in _LISTS.items()
            for one in picture.get(group, [])
        ]
    keys = {name: natural_key(name) for name in {person[0] for person in people}}
    return sorted(people, key=lambda person: (keys[person[0]], person[0]))


def read(path: Path, options: ReadOptions) -> Poses:
    """Tracks if the pictures are a video's frames, and otherwise stills."""
    people = _people(jsonfile.load(path))
    if not people:
        raise InputError(f"AlphaPose found nobody in {path}.")
    names, lists, tracks = zip(*people, strict=True)
    values = jsonfile.stacked(lists, lambda i: f"A person in {names[i]}")
    poses = unnamed(*split_scores(values), options)
    index = {name: i for i, name in enumerate(dict.fromkeys(names))}
    picture = np.array([index[name] for name in names])
    return in_sequence(poses, list(index), picture, options, identities(tracks))


def patch(poses: Poses, source: Source, path: Path) -> list[str]:
    """Write the file again, changing only the edited points."""
    points = jsonfile.scored_points(poses)
    with jsonfile.editing(source.path, path) as content:
        people = _people(content)
        for row, k in np.argwhere(source.edited(poses)).tolist():
            people[row][1][3 * k : 3 * k + 3] = points[row, k].tolist()
    return []
