"""Take out of one 3D recording what is not the body's movement, and say so in its notes.

Each step takes and returns `Poses` whose rows are in track order, with `clip` counting up.
"""

import re
from itertools import compress

import numpy as np

from posekin.body.axes import sample
from posekin.body.bones import find_bones, median
from posekin.body.camera import body_size
from posekin.body.human import limbs
from posekin.poses.names import canonical, mirror_order
from posekin.poses.poses import Poses
from posekin.wording import counted, listed

FEWEST_POINTS = 3
LONGEST_GAP = 0.2  # seconds that a straight line can bridge

_JOINTS = (*limbs.KEYPOINTS, "pelvis", "neck")
_SCENERY = re.compile("floor|ground|plate|origin|treadmill|calib")
# In body sizes, of which a person has 0.55 m:
_SAME_PLACE, _MOTIONLESS, _LEAP, _SPIKE = 0.002, 0.01, 0.3, 0.35


def cleaned(poses: Poses) -> Poses:
    """All the steps. The result has no rows if there is nothing to learn from."""
    poses = without_empty_rows(_in_track_order(poses))
    for step in (_without_scenery, _without_cuts, _without_twins, _without_glitches, _bridged):
        if len(poses) and body_size(sample(poses)) > 0:
            poses = step(poses)
    return without_empty_rows(poses) if len(poses) and body_size(sample(poses)) > 0 else poses[:0]


def without_keypoints(poses: Poses, unwanted: np.ndarray, why: str) -> Poses:
    """Leave out the keypoints in a mask (K,), and keep the rig."""
    if not unwanted.any():
        return poses
    names = listed(list(compress(poses.keypoints, unwanted)), 30)
    kept = poses.select(np.flatnonzero(~unwanted)).replace(rig=poses.rig)
    return kept.noting(f"Left out {names}: {why}.")


def without_empty_rows(poses: Poses) -> Poses:
    """Leave out frames that show too little, which splits their clips."""
    seen = np.isfinite(poses.positions[..., 0]).sum(axis=1)
    empty = seen < max(FEWEST_POINTS, seen.max(initial=0) / 3)
    note = f"Left out {counted(empty.sum(), 'frame')} with too few points."
    return _without_rows(poses, empty, empty).noting(note) if empty.any() else poses


def _without_rows(poses: Poses, unwanted: np.ndarray, breaks: np.ndarray) -> Poses:
    """Leave out rows, and start a new clip at each of `breaks`."""
    if poses.clip is None:
        return poses[~unwanted]
    clip = (poses.clip + np.cumsum(breaks))[~unwanted]
    return poses[~unwanted].replace(clip=np.unique(clip, return_inverse=True)[1])


def _in_track_order(poses: Poses) -> Poses:
    """Only what a library needs, with NaN for every missing point."""
    tracks = poses.tracks().split()
    positions = poses.usable()[tracks.order]
    clip = np.repeat(np.arange(len(tracks)), np.diff(tracks.bounds)) if poses.is_video else None
    notes = poses.notes
    zero = ~positions.any(axis=2)
    # A rig's root, or a body that is pinned by one point, really is at the origin.
    lost = zero & ((2 * zero.sum(axis=0) < len(zero)) | (zero.sum(axis=1, keepdims=True) > 1))
    if poses.parents is None and lost.any():
        positions[lost] = np.nan
        notes += (f"Took {counted(lost.sum(), 'point')} at exactly 0, 0, 0 as missing.",)
    kept = ("fps", "edges", "pairs", "parents", "units", "up", "rig", "files")
    fields = {name: getattr(poses, name) for name in kept}
    return Poses(positions, poses.keypoints, clip=clip, notes=notes, **fields)


def _without_scenery(poses: Poses) -> Poses:
    """Markers that stay in the room while the body, to which nothing ties them, moves on."""
    points, names = sample(poses), canonical(poses.keypoints, poses.parents)
    wander = _range(points).max(axis=1)
    still = wander < _MOTIONLESS * body_size(points)
    moving = points[:, ~still & (wander > 0)]
    if moving.shape[1] < FEWEST_POINTS or not np.isfinite(moving).any():
        return poses
    travels = median(wander[~still]) > body_size(moving)
    for i in np.flatnonzero(still):
        distances = np.linalg.norm(moving - points[:, i, None], axis=2)
        is_loose = travels and not (_range(distances) < 0.2 * median(distances)).any()
        still[i] = bool(_SCENERY.search(names[i])) or (is_loose and names[i] not in _JOINTS)
    return without_keypoints(poses, still, "fixed in the room, not on the body")


def _without_cuts(poses: Poses) -> Poses:
    """Split clips where the whole body leaps, and drop the rest poses that this cuts off."""
    if poses.clip is None or len(poses) < 4:
        return poses
    moves = _lengths(np.diff(poses.positions, axis=0)) / body_size(sample(poses))
    step = np.nansum(moves, axis=1) / np.maximum(np.isfinite(moves).sum(axis=1), 1)
    step[np.diff(poses.clip) != 0] = np.nan
    step = np.r_[np.nan, step]
    leaps = np.flatnonzero(step > _LEAP)
    around = np.pad(step, 3, constant_values=np.nan)[leaps + np.array([[0, 1, 2, 4, 5, 6]]).T]
    cuts = np.zeros(len(poses), bool)
    cuts[leaps[step[leaps] > 4 * median(around)]] = True
    if not cuts.any():
        return poses
    starts = cuts | np.isnan(step)
    piece = np.cumsum(starts) - 1
    is_frozen = np.bincount(piece, np.where(starts, 0, step)) < _SAME_PLACE
    was_cut = cuts[starts] | np.r_[cuts[starts][1:], False]
    dropped = (is_frozen & was_cut)[piece]
    notes = []
    if dropped.any():
        notes.append(f"Left out {counted(dropped.sum(), 'frame')} apart from the movement, "
                     "such as a T-pose at the start.")  # fmt: skip
    if n_splits := (cuts[1:] & ~dropped[1:] & ~dropped[:-1]).sum():
        notes.append(f"Split clips at {counted(n_splits, 'jump')} of the whole body.")
    return _without_rows(poses, dropped, cuts).noting(*notes)


def _without_twins(poses: Poses) -> Poses:
    """Of the points that zero-length bones join, keep the one with the most useful name."""
    points, names = sample(poses), canonical(poses.keypoints, poses.parents)
    near = _SAME_PLACE * body_size(points)
    points = points[:: 1 + len(points) // 50]
    rank = [(name not in _JOINTS, name.startswith(("left_", "right_"))) for name in names]
    kept = np.zeros(len(names), bool)
    for i in sorted(range(len(names)), key=rank.__getitem__):
        kept[i] = not (median(_lengths(points[:, kept] - points[:, i, None]), 0.9) < near).any()
    kept &= kept[mirror_order(poses.keypoints, poses.pairs)]  # collars that meet: both go
    return without_keypoints(poses, ~kept, "always in the same place as another keypoint")


def _without_glitches(poses: Poses) -> Poses:
    """Blank the points that jump away for one frame, or that break all their bones."""
    points, size, bones = poses.positions, body_size(sample(poses)), find_bones(poses)
    wrong = np.zeros(points.shape[:2], bool)
    if poses.clip is not None and (poses.fps or 0) >= 20:
        away = _lengths(points[1:-1] - (points[2:] + points[:-2]) / 2)
        wrong[1:-1] = away > np.maximum(_SPIKE * size, 2 * _lengths(points[2:] - points[:-2]))
        wrong[1:-1] &= (poses.clip[2:] == poses.clip[:-2])[:, None]

    in_tree = (bones.parents[bones.pairs] == bones.pairs[:, ::-1]).any(axis=1)
    pairs, lengths = bones.pairs[in_tree], bones.lengths[in_tree]
    slack = np.maximum(lengths * np.maximum(0.5, 8 * bones.spreads[in_tree]), _SPIKE * size / 2)
    broken = abs(_lengths(points[:, pairs[:, 0]] - points[:, pairs[:, 1]]) - lengths) > slack
    rows = np.flatnonzero(broken.any(axis=1))
    ends = np.eye(points.shape[1])[pairs].sum(axis=1)
    n_broken = broken[rows] @ ends
    wrong[rows] |= (n_broken == ends.sum(axis=0)) & (n_broken > 1)
    unexplained = broken[rows] & (wrong[rows] @ ends.T == 0)
    wrong[rows] |= unexplained @ (ends * (ends.sum(axis=0) == 1)) > 0  # the end of a limb
    if not wrong.any():
        return poses
    note = f"Took {counted(wrong.sum(), 'point')} that jumped or broke a bone as missing."
    return poses.replace(positions=np.where(wrong[..., None], np.nan, points)).noting(note)


def _bridged(poses: Poses) -> Poses:
    """Fill short gaps along a straight line."""
    seen = np.isfinite(poses.positions[..., 0])
    if poses.clip is None or poses.fps is None or seen.all():
        return poses
    index = np.arange(len(poses))[:, None]
    last = np.maximum.accumulate(np.where(seen, index, 0))
    next_ = np.minimum.accumulate(np.where(seen, index, len(poses) - 1)[::-1])[::-1]
    row, k = np.nonzero(~seen & (next_ - last - 1 <= LONGEST_GAP * poses.fps))
    a, b = last[row, k], next_[row, k]
    inside = seen[a, k] & seen[b, k] & (poses.clip[a] == poses.clip[b])
    if not inside.any():
        return poses
    row, k, a, b = row[inside], k[inside], a[inside], b[inside]
    points = poses.positions.copy()
    points[row, k] = points[a, k] + ((row - a) / (b - a))[:, None] * (points[b, k] - points[a, k])
    note = f"Filled {counted(len(row), 'point')} in gaps of up to {LONGEST_GAP} s."
    return poses.replace(positions=points).noting(note)


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...c,...c", vectors, vectors))


def _range(values: np.ndarray) -> np.ndarray:
    return median(values, 0.95) - median(values, 0.05)
