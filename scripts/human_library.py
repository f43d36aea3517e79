"""The built-in human's library: python scripts/human_library.py body_train.npz library.npz

Recorded movement is put on people of many builds, and made-up exercises fill its gaps. Each clip's
kind is written beside the library, as `library_kinds.json`. The recordings are the CMU Graphics
Lab's, ACCAD's and OpenCap's; the README gives their credit.
"""

import json
import sys
from functools import partial
from pathlib import Path

import exercises
import numpy as np
from scipy.interpolate import CubicSpline

import posekin
from posekin.body.camera import turn
from posekin.body.human import anatomy, footing
from posekin.poses.names import mirror_order

LONGEST = 300  # frames of a recording that one build performs
SECONDS = {  # of each made-up kind
    "standing": 300, "one_leg": 60, "squat": 150, "sit_to_stand": 130, "sitting": 110, "lunge": 130,
    "jump": 170, "running": 150, "cycling": 90, "throwing": 100, "supine": 140, "prone": 110,
    "side": 60,
}  # fmt: skip


def resized(points, build):
    """A clip on another build. Time goes with the root of size, so that things still fall at g."""
    legs = anatomy.index("knee", "ankle")
    size = np.linalg.norm(points[0, legs] - points[0, anatomy.PARENTS[legs]], axis=1).sum()
    size /= np.linalg.norm(anatomy.ADULT[legs], axis=1).sum()
    scale = anatomy.leg_length(build) / size
    points = CubicSpline(np.arange(len(points)), points)(np.arange(0, len(points) - 1, scale**-0.5))
    feet = footing.planted(points / size, anatomy.FPS)
    hips = points[:, anatomy.index("hip")].mean(axis=1, keepdims=True)
    moved = footing.carry(anatomy.retarget(points, build) + scale * hips, feet)
    return footing.pin(moved, feet, anatomy.FPS)


def recorded(path, rng):
    with np.load(path) as data:
        names, positions = list(data["keypoints"]), data["positions"]
        starts, activities = np.flatnonzero(np.diff(data["clip"])) + 1, data["clip_activity"]
    # The balls of the feet are not recorded. Retargeting places them, whatever stands in for them.
    columns = [names.index(name if name in names else "head") for name in anatomy.KEYPOINTS]
    for take, activity in zip(np.split(positions[:, columns], starts), activities, strict=True):
        for piece in np.array_split(take, -(-len(take) // LONGEST)):
            yield str(activity), resized(piece, anatomy.random_builds(rng, 1)[0])


def made_up(rng, seconds=SECONDS):
    for kind, left in seconds.items():
        perform = getattr(exercises, kind, partial(exercises.lying, kind))
        while left > 0:
            clip = perform(anatomy.random_builds(rng, 1)[0], rng)[:: exercises.RATE // anatomy.FPS]
            if rng.random() < 0.5:
                clip = clip[:, mirror_order(anatomy.KEYPOINTS)] * [-1, 1, 1]
            yield f"made_up_{kind}", clip @ turn(1, rng.uniform(0, 2 * np.pi, 1))[0]
            left -= len(clip) / anatomy.FPS


def widened_library(path, random_state=0):
    """`Poses` of the built-in human at 30 Hz, on a floor at y = 0, and each clip's kind."""
    rng = np.random.default_rng(random_state)
    kinds, clips = zip(*recorded(path, rng), *made_up(rng), strict=True)
    clip = np.repeat(np.arange(len(clips)), [len(clip) for clip in clips])
    return anatomy.as_poses(np.concatenate(clips, dtype=np.float32), clip), list(kinds)


if __name__ == "__main__":
    library, kinds = widened_library(sys.argv[1])
    target = Path(sys.argv[2])
    posekin.write(library, target)
    target.with_name(f"{target.stem}_kinds.json").write_text(json.dumps(kinds))
    print(f"Wrote {target}: {len(library):,} frames in {len(kinds)} clips")
