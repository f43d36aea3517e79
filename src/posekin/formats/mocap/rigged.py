"""Between `Poses` and a rig with its channels, for the formats that store rotations."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from posekin.body.rig.character import Character
from posekin.body.rig.kinematics import positions_of
from posekin.body.rig.posing import Goal, Series, away_from_lock, fit_motion
from posekin.body.rig.retargeting import retarget
from posekin.body.rig.rigging import rig_for
from posekin.errors import InputError
from posekin.formats.mocap.numberlines import MAX_POINTS
from posekin.formats.text import plain_names
from posekin.numerics.medians import median
from posekin.poses.names import match
from posekin.poses.poses import Poses
from posekin.poses.rig import Rig, edges_of
from posekin.wording import counted, listed

_CHECKED = 2_000_000  # channel values; a longer motion's axes and misses are judged on a sample
_NOTICEABLE = 5e-4  # of the body's extent: under 1 mm on a person


def poses_of(rig: Rig, motion: np.ndarray, fps: float | None, up: str = "y") -> Poses:
    """One track, with a keypoint for each joint and the rig in this motion's typical posture."""
    if len(motion) * len(rig.joints) > MAX_POINTS:
        raise InputError(
            f"{len(motion):,} frames of {len(rig.joints):,} joints pass the limit of "
            f"{MAX_POINTS:,} points. Split the recording."
        )
    posture = np.nan_to_num(median(motion[:: 1 + len(motion) // 64]))
    return Poses(
        positions_of(rig, motion),
        rig.joints,
        fps=fps,
        clip=None if fps else np.zeros(len(motion), int),
        frame=np.arange(len(motion)),
        edges=edges_of(rig.parents),
        parents=rig.parents,
        rig=replace(rig, posture=posture, up=up),
    )


def animated(poses: Poses, onto: Character | None) -> tuple[Rig, Iterable[np.ndarray], list[str]]:
    """A rig, blocks of rows (m, C) of its channels, and notes.

    The rig is the character `onto`, or else the poses' own, or else one made for them.
    """
    poses, places, notes = _without_gaps(poses)
    assert poses.fps
    if onto:
        return onto.rig, fit_motion(onto.rig, retarget(poses, places, onto), poses.fps), notes
    if rig := poses.rig:
        names = poses.keypoints
        joints = match(rig.joints, names, parents=rig.parents, wanted_parents=poses.parents)
        if set(names) <= set(rig.joints):  # part of a rig could be interpreted otherwise
            joints = np.array([rig.joints.index(name) for name in names])
        if np.count_nonzero(joints >= 0) < min(3, len(rig.joints)):
            notes.append("Too few keypoints are joints of the rig, so a new rig was made.")
            rig = None
    if rig:
        if lost := np.array(poses.keypoints)[joints < 0].tolist():
            notes.append(f"The rig has no joint for {listed(lost)}.")
        kept = np.flatnonzero(joints >= 0)
        targets = {int(joints[k]): places[k] for k in kept}
        if (scale := _scale_onto(rig, targets)) != 1:
            notes.append(f"The poses were scaled by {scale:.4g} to the size of the rig.")
            places *= scale
    else:
        plain = plain_names(poses.keypoints, r"[\s\x00-\x1f\x7f{}]")
        if renamed := [new for new in plain if new not in poses.keypoints]:
            notes.append(f"Some joints were renamed, to suit BVH: {listed(renamed)}.")
        rig, targets = rig_for(poses.replace(keypoints=plain), places)
        kept, scale = np.arange(len(plain)), 1.0

    goal, step = Goal.at(rig, targets), 1 + len(poses) * len(rig.posture) // _CHECKED
    sample, units = np.concatenate(list(fit_motion(rig, goal[::step], poses.fps / step))), None
    if rig is not poses.rig:
        rig, units = away_from_lock(rig, sample), poses.units
    named = list(targets)[: len(kept)]
    reached, wanted = positions_of(rig, sample)[:, named], scale * poses[::step].usable()[:, kept]
    notes += miss_note(reached, wanted, np.array(rig.joints)[named], units)
    return rig, [sample] if step == 1 else fit_motion(rig, goal, poses.fps), notes


def miss_note(
    reached: np.ndarray, wanted: np.ndarray, names: Sequence[str] | np.ndarray, units: str | None
) -> list[str]:
    """A sentence on how far a rig's joints (n, K, 3) are from where they were wanted, if at all."""
    misses = np.linalg.norm(reached - wanted, axis=2)
    if not np.nanmax(misses, initial=0) > _NOTICEABLE * np.ptp(reached[0], axis=0).max():
        return []
    return [
        f"A rig's bones keep their lengths, so joints are {np.nanmean(misses):.2g} "
        f"{units or 'units'} from their keypoints on average, and at most {np.nanmax(misses):.2g} "
        f"({names[int(np.nanargmax(misses)) % len(names)]})."
    ]


def _without_gaps(poses: Poses) -> tuple[Poses, np.ndarray, list[str]]:
    """The poses of the keypoints that are ever seen, their places (K, 3, n), and notes.

    Gaps are interpolated about the body's path, so that they travel with it.
    """
    never, notes = np.isnan(poses.usable()[..., 0]).all(axis=0), []
    if never.all():
        raise InputError("Every point is missing, and BVH has no gaps. Write .trc or .npz.")
    if never.any():
        notes.append(f"Never seen, and left out: {listed(np.array(poses.keypoints)[never])}.")
        poses = poses.select(np.flatnonzero(~never)).replace(rig=poses.rig)
    places = np.ascontiguousarray(poses.usable().transpose(1, 2, 0))
    missing = np.isnan(places[:, 0])
    if not (n_gaps := int(missing.sum())):
        return poses, places, notes
    notes.append(f"BVH has no gaps; interpolation filled {counted(n_gaps, 'missing point')}.")
    travel = sum(np.nan_to_num(np.diff(place.astype(float))) for place in places)
    n_moving = np.maximum(np.count_nonzero(~missing[:, 1:] & ~missing[:, :-1], axis=0), 1)
    path = np.pad(np.cumsum(travel / n_moving, axis=1), ((0, 0), (1, 0)))
    for keypoint in np.flatnonzero(missing.any(axis=1)):
        gaps, known = np.flatnonzero(missing[keypoint]), np.flatnonzero(~missing[keypoint])
        for series, along in zip(places[keypoint], path, strict=True):
            series[gaps] = along[gaps] + np.interp(gaps, known, series[known] - along[known])
    return poses, places, notes


def _scale_onto(rig: Rig, places: Series) -> float:
    """What to multiply `places` by, so that their bones are as long as the rig's."""
    rest, lengths = positions_of(rig, rig.posture[None])[0], []
    for joint, place in places.items():
        above, weight = rig.parents[joint], 1.0
        while above >= 0 and above not in places:  # a link that can bend hardly counts
            above, weight = rig.parents[above], 1e-6 if rig.offsets[above].any() else weight
        if above >= 0:
            seen = np.median(np.linalg.norm(place - places[above], axis=0))
            lengths.append((np.linalg.norm(rest[joint] - rest[above]), seen, weight))
    own, seen, weights = np.array(lengths, float).reshape(-1, 3).T
    if not (weights @ own > 0 and weights @ seen > 0):
        return 1.0
    scale = float(weights @ own / (weights @ seen))
    return 1.0 if abs(scale - 1) < 1e-5 else scale
