"""Take out of one 3D recording what is not the body's movement, and say so in its notes.

Each step takes and returns `Poses` whose rows are in track order, with `clip` counting up.
"""

import re
from itertools import compress, pairwise

import numpy as np

from posekin.body import bones
from posekin.body.axes import sample
from posekin.body.camera import body_size
from posekin.body.human.anatomy import KEYPOINTS
from posekin.numerics.medians import median, median_within, quantile
from posekin.poses.names import canonical, mirror_order
from posekin.poses.poses import Poses
from posekin.poses.timeline import interpolated
from posekin.wording import counted, listed

FEWEST_POINTS = 3
LONGEST_GAP = 0.2  # seconds that a straight line can bridge

_JOINTS = (*KEYPOINTS[:15], "pelvis", "neck")
_SAME_RATE, _ROUNDING = 0.005, 0.15  # of a rate, and of a step, that written times may be off
_SCENERY = re.compile("floor|ground|plate|origin|treadmill|calib")
# In body sizes, of which a person has 0.55 m:
_SAME_PLACE, _MOTIONLESS, _LEAP, _SPIKE = 0.002, 0.01, 0.3, 0.35


def cleaned(poses: Poses) -> Poses:
    """All the steps. The result has no rows if there is nothing to learn from."""
    poses = without_empty_rows(resampled(_in_track_order(poses)))
    for step in (_without_scenery, _without_cuts, _without_twins, _without_glitches, _bridged):
        if len(poses) and body_size(sample(poses)) > 0:
            poses = step(poses)
    return without_empty_rows(poses) if len(poses) and body_size(sample(poses)) > 0 else poses[:0]


def resampled(poses: Poses, fps: float | None = None) -> Poses:
    """At even steps of true time: `fps`, or else its own rate. A long gap starts a new clip."""
    tracks = poses.tracks().split(LONGEST_GAP + poses.tracks().period)
    if poses.clip is None or len(tracks) == len(poses):
        return poses.replace(time=None)
    own = 1 / tracks.step[tracks.step < 1.5 * tracks.period].mean()
    own = poses.fps if poses.fps and abs(own / poses.fps - 1) < _SAME_RATE else round(float(own), 3)
    rate = fps if fps and poses.fps and abs(own / fps - 1) > _SAME_RATE else own
    places = []
    for a, b in pairwise(tracks.bounds):
        seconds = tracks.seconds[a:b] - tracks.seconds[a]
        at = np.interp(np.arange(seconds[-1] * rate + 0.25) / rate, seconds, np.arange(a, b))
        is_even = rate == own and abs(np.diff(seconds) * rate - 1).max(initial=0) < _ROUNDING
        places.append(np.arange(a, b) if is_even else at.round(4))
    at = np.concatenate(places)
    rows, is_between = at.astype(int), (at % 1).any()
    positions = interpolated(poses.positions, at) if is_between else poses.positions[rows]
    if rate != own:
        poses = poses.noting(f"Resampled from {own:.4g} to {rate:.4g} Hz.")
    elif is_between:
        poses = poses.noting(f"Resampled to even steps of time, at {rate:.4g} Hz.")
    clip = tracks.track[rows]
    return poses.replace(positions=positions, clip=clip, time=None, fps=poses.fps and rate)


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
    tracks = poses.tracks()
    positions = poses.usable()[tracks.order]
    notes = poses.notes
    zero = ~positions.any(axis=2)
    # A rig's root, or a body that is pinned by one point, really is at the origin.
    lost = zero & ((2 * zero.sum(axis=0) < len(zero)) | (zero.sum(axis=1, keepdims=True) > 1))
    if poses.parents is None and lost.any():
        positions[lost] = np.nan
        notes += (f"Took {counted(lost.sum(), 'point')} at exactly 0, 0, 0 as missing.",)
    kept = ("edges", "pairs", "parents", "units", "up", "rig", "files")
    fields = {name: getattr(poses, name) for name in kept}
    if poses.is_video:
        fps = poses.fps or (None if poses.time is None else 1 / tracks.period)
        fields |= {"clip": tracks.track, "time": tracks.seconds, "fps": fps}
    return Poses(positions, poses.keypoints, notes=notes, **fields)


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
        kept[i] = not (quantile(_lengths(points[:, kept] - points[:, i, None]), 0.9) < near).any()
    kept &= kept[mirror_order(poses.keypoints, poses.pairs)]  # collars that meet: both go
    return without_keypoints(poses, ~kept, "always in the same place as another keypoint")


def _without_glitches(poses: Poses) -> Poses:
    """Blank the points that jump away for one frame, or that break all their bones."""
    points, size = poses.positions, body_size(sample(poses))
    wrong = np.zeros(points.shape[:2], bool)
    if poses.clip is not None and (poses.fps or 0) >= 20:
        away = _lengths(points[1:-1] - (points[2:] + points[:-2]) / 2)
        wrong[1:-1] = away > np.maximum(_SPIKE * size, 2 * _lengths(points[2:] - points[:-2]))
        wrong[1:-1] &= (poses.clip[2:] == poses.clip[:-2])[:, None]

    usual, spreads = bones.distances(poses)
    twin = mirror_order(poses.keypoints, poses.pairs)
    tree, steady = bones.tree_and_bones(usual, spreads, twin)
    pairs = tree[steady[tuple(tree.T)]]
    measured = _lengths(points[:, pairs[:, 0]] - points[:, pairs[:, 1]])
    lengths = _own_lengths(poses, measured, usual[tuple(pairs.T)])
    slack = np.maximum(lengths * np.maximum(0.5, 8 * spreads[tuple(pairs.T)]), _SPIKE * size / 2)
    broken = abs(measured - lengths) > slack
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


def _own_lengths(poses: Poses, measured: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Each row's bones (n, B): as in the rest of its clip, or else the `usual` ones at its size."""
    bounds = poses.tracks().bounds
    is_long = (np.diff(bounds) >= bones.SHORTEST_CLIP).repeat(np.diff(bounds))[:, None]
    sized = usual * median(measured / usual, axis=1)[:, None]
    return np.where(is_long, median_within(measured, bounds), sized)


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
    return quantile(values, 0.95) - quantile(values, 0.05)
