"""OpenSim's motion file, with the coordinates of its Rajagopal model."""

from pathlib import Path

import numpy as np

from posekin.body.axes import METRES
from posekin.body.segments import TRUNK, coordinates, ground_frames, guessed, points_of
from posekin.errors import InputError
from posekin.formats.mocap import numberlines
from posekin.formats.mocap.placing import in_metric_units, turned_up
from posekin.formats.options import ReadOptions, WriteOptions
from posekin.poses.poses import Poses
from posekin.wording import counted, listed

_LEG = 0.804  # metres from the model's hip to its ankle
_REACH = 5.0  # metres from the origin at which the model's pelvis_tx is clamped


def read(path: Path, options: ReadOptions) -> Poses:
    """Refuse, since there are no points without the model."""
    raise InputError(f"{path} holds joint angles, not keypoints. Give the .trc of that motion.")


def write(poses: Poses, path: Path, options: WriteOptions) -> list[str]:
    """Write degrees and metres for every frame from the first whole pose to the last."""
    poses, notes = turned_up(poses, "mot")
    if not poses.up:
        raise InputError("A .mot file needs to know which axis is up. Give --up.")
    poses, more = in_metric_units(poses, "An OpenSim motion")
    poses, turning = along_x(poses)
    points = points_of(poses, poses.usable().astype(float) * METRES[str(poses.units)])
    points = {name: xyz for name, xyz in points.items() if np.isfinite(xyz).any()}
    found = coordinates(points, for_model=True)
    whole = np.isfinite(list(found.values())).all(axis=0)
    if not whole.any() or "knee_angle_r" not in found:
        raise InputError(
            "A .mot file needs a person's shoulders, hips, knees and ankles, seen together. "
            "Rename the keypoints with --map, or write .trc."
        )
    seconds, (first, last) = poses.tracks().seconds, np.flatnonzero(whole)[[0, -1]]
    times = seconds[first : last + 1]
    if gaps := len(times) - int(whole.sum()):
        notes.append(f"{counted(gaps, 'frame')} with missing points had them interpolated.")
    for name, xyz in points.items():
        seen = np.isfinite(xyz[0])
        points[name] = np.array([np.interp(times, seconds[seen], axis[seen]) for axis in xyz])
    found = {k: v for k, v in coordinates(points, for_model=True).items() if "neck" not in k}
    # The kneecap is coupled to the knee, and OpenSim never converts such a coordinate from degrees.
    found |= {f"{name}_beta": np.radians(found[name]) for name in found if "knee" in name}
    header = ["Coordinates", "version=1", f"nRows={len(times)}", f"nColumns={1 + len(found)}",
              "inDegrees=yes", "endheader", "\t".join(["time", *found]), ""]  # fmt: skip
    rows = numberlines.formatted(np.column_stack([times, *found.values()]).round(6), "\t")
    path.write_bytes(b"".join(["\n".join(header).encode(), *rows]))
    hip, knee, ankle = (points[f"right_{joint}"] for joint in ("hip", "knee", "ankle"))
    leg = np.median(np.linalg.norm([hip - knee, knee - ankle], axis=1).sum(axis=0))
    notes.append(f"The legs are {leg / _LEG:.2f} times as long as the unscaled Rajagopal model's.")
    if weak := guessed(points):
        notes.append(f"No keypoint shows {listed(weak)}, so they are guesses.")
    if np.abs(found["pelvis_tx"]).max() > _REACH:
        notes.append(f"The path passes {_REACH:g} m from the origin: unclamp pelvis_tx in OpenSim.")
    return notes + more + turning


def along_x(poses: Poses) -> tuple[Poses, list[str]]:
    """One y-up person, turned to face +x as OpenSim's models do, with the path about the origin."""
    if (ground := ground_frames(poses)) is None:
        return poses, []
    positions = poses.positions @ ground
    hips = np.add(*(points_of(poses, positions)[name] for name in TRUNK[:2])) / 2
    middle = (np.fmin.reduce(hips, axis=1) + np.fmax.reduce(hips, axis=1)) / 2
    turned = poses.replace(positions=positions - np.nan_to_num(middle) * [1, 0, 1])
    return turned, ["The motion was turned to run along +x, with its middle above the origin."]
