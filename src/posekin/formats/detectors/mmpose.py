"""MMPose: its demo scripts' JSON, which names the points, and its inferencer's, which does not."""

import itertools
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from posekin.errors import InputError
from posekin.formats.containers import jsonfile
from posekin.formats.detectors.detections import as_tracks, identities, unnamed
from posekin.formats.options import ReadOptions
from posekin.poses.poses import Poses
from posekin.poses.source import Source


def _instances(content: Any) -> list[tuple[int | None, dict[str, Any]]]:
    """Each instance with its frame. Those of a single picture are listed bare, and have none."""
    items = content["instance_info"] if isinstance(content, dict) else content
    return [
        (item.get("frame_id"), instance)
        for item in items
        for instance in item.get("instances", [item])
        if instance["keypoints"]
    ]


def read(path: Path, options: ReadOptions) -> Poses:
    """Tracks for a video, and stills for a picture. Three coordinates are x, y and z."""
    content = jsonfile.load(path)
    if not (found := _instances(content)):
        raise InputError(f"MMPose found nobody in {path}.")
    frames, instances = zip(*found, strict=True)

    def where(i: int) -> str:
        return f"An instance in frame {frames[i] or 0}"

    lists = [list(itertools.chain.from_iterable(one["keypoints"])) for one in instances]
    n_points = len(instances[0]["keypoints"])
    positions = jsonfile.stacked(lists, where).reshape(len(lists), n_points, -1)
    confidence = None
    if all("keypoint_scores" in one for one in instances):
        confidence = jsonfile.stacked([one["keypoint_scores"] for one in instances], where)
    meta = content.get("meta_info", {}) if isinstance(content, dict) else {}
    names = meta.get("keypoint_id2name", {})
    if is_named := len(names) == n_points and options.layout is None:
        options = replace(options, layout=[str(names[str(k)]) for k in range(n_points)])
    poses = unnamed(positions, confidence, options)
    if is_named:
        poses = poses.replace(edges=np.array(meta.get("skeleton_links") or [], int))
    if None in frames:
        return poses.replace(frame=np.zeros(len(poses), int))
    identity = identities([one.get("track_id") for one in instances])
    return as_tracks(poses.replace(frame=np.array(frames, np.int64)), options, identity)


def patch(poses: Poses, source: Source, path: Path) -> list[str]:
    """Write the file again, changing only the edited points."""
    with jsonfile.editing(source.path, path) as content:
        instances = _instances(content)
        for row, k in np.argwhere(source.edited(poses)).tolist():
            instance, point = instances[row][1], poses.positions[row, k].astype(float)
            instance["keypoints"][k] = np.nan_to_num(point, nan=jsonfile.NAN).tolist()
            if poses.confidence is not None and "keypoint_scores" in instance:
                instance["keypoint_scores"][k] = float(poses.confidence[row, k])
    return []
