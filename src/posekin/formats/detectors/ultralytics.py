"""Ultralytics' `to_json`: the bodies in a picture, a list of such lists, or a file for each."""

from pathlib import Path

import numpy as np

from posekin.errors import InputError
from posekin.formats.containers import jsonfile
from posekin.formats.detect import frame_files
from posekin.formats.detectors.detections import identities, in_sequence, unnamed
from posekin.formats.options import ReadOptions
from posekin.poses.poses import Poses


def read(path: Path, options: ReadOptions) -> Poses:
    """Tracks if the pictures are a video's frames, and otherwise stills."""
    folder, names = frame_files(path, ".json")
    pictures = [jsonfile.load(folder / name) for name in names]
    if len(names) == 1 and all(isinstance(item, list) for item in pictures[0]):
        pictures, names = pictures[0], [str(i) for i in range(len(pictures[0]))]
    picture = np.repeat(np.arange(len(names)), [len(bodies) for bodies in pictures])
    if not (bodies := [body for bodies in pictures for body in bodies]):
        raise InputError(f"Ultralytics found nobody in {path}.")
    x, y, *scores = (
        jsonfile.stacked([body["keypoints"][key] for body in bodies], lambda i: names[picture[i]])
        for key in ("x", "y", "visible")
        if key in bodies[0]["keypoints"]
    )
    poses = unnamed(np.dstack([x, y]), scores[0] if scores else None, options)
    identity = identities([body.get("track_id") for body in bodies])
    return in_sequence(poses, names, picture, options, identity).replace(image=None)
