"""How to draw any skeleton: which points to join, which are left and right, and which way is up."""

import numpy as np

from posekin.body.axes import guess_up, to_y_up
from posekin.body.skeleton import Skeleton
from posekin.body.upright import is_lifted
from posekin.numerics.medians import median_within
from posekin.poses.layouts import FACE, Layout
from posekin.poses.names import canonical, side_pairs, views
from posekin.poses.poses import Poses

MIDDLE, LEFT, RIGHT = range(3)
N_HYPOTHESES = 5  # that are drawn

_MOST_TO_MEASURE = 200  # keypoints; measuring their distances takes the square of this
_TRUNK = ("left_shoulder", "right_shoulder", "right_hip", "left_hip")


def edges(poses: Poses) -> np.ndarray:
    """(E, 2) lines to draw: those stated, or a known body's, or else the steadiest links."""
    if poses.edges is not None and len(poses.edges):
        return poses.edges
    if poses.parents is not None:
        children = np.flatnonzero(poses.parents >= 0)
        return np.c_[poses.parents[children], children]
    names = canonical(poses.keypoints)
    known = Layout("known", names).edges
    is_loose = ~np.isin(np.arange(len(names)), known) & ~np.isin(poses.keypoints, FACE)
    if not is_loose.any():
        return known
    measured = _steadiest_links(poses)
    if is_loose.mean() > 0.3:
        return measured
    return np.concatenate([known, measured[is_loose[measured].any(axis=1)]])


def _steadiest_links(poses: Poses) -> np.ndarray:
    """A tree through the keypoints of each view."""
    sample = poses[:: 1 + len(poses) // 1000].replace(fps=None, clip=None)
    is_seen, view = (~np.isnan(sample.usable()[..., 0])).any(axis=0), views(poses.keypoints)
    groups = [np.flatnonzero(is_seen & (view == number)) for number in np.unique(view)]
    groups = [group for group in groups if 2 < len(group) <= _MOST_TO_MEASURE]
    trees = [group[Skeleton.of(sample.select(group)).tree] for group in groups]
    return np.concatenate([np.empty((0, 2), int), *trees])


def sides(poses: Poses) -> np.ndarray:
    """(K,) `MIDDLE`, `LEFT` or `RIGHT`."""
    side = np.full(len(poses.keypoints), MIDDLE)
    side[side_pairs(poses.keypoints, poses.pairs)] = LEFT, RIGHT
    return side


def edge_sides(poses: Poses, lines: np.ndarray) -> np.ndarray:
    """(E,) the side that both ends are on. The trunk counts as `MIDDLE`, so limbs stand out."""
    ends = sides(poses)[lines]
    is_limb = (ends[:, 0] == ends[:, 1]) & ~np.isin(lines, trunk(poses)).all(axis=1)
    return np.where(is_limb, ends[:, 0], MIDDLE)


def trunk(poses: Poses) -> list[int]:
    """The shoulders and hips, in order around the trunk, if there are all four."""
    names = canonical(poses.keypoints, poses.parents)
    return [names.index(name) for name in _TRUNK] if set(_TRUNK) <= set(names) else []


def hypotheses(poses: Poses) -> np.ndarray:
    """(n, T, K, C) the first few, moved onto the pose, since each has a distance of its own."""
    offsets = np.asarray(poses.hypotheses)[:, :N_HYPOTHESES] - poses.positions[:, None]
    return poses.positions[:, None] + offsets - np.nan_to_num(offsets).mean(axis=2, keepdims=True)


def verticals(poses: Poses) -> np.ndarray:
    """(n, 3) unit vectors that point up, one for each whole track of 3D poses."""
    if poses.up is None and poses.vertical is not None:
        tracks = poses.tracks()
        up = median_within(poses.vertical[tracks.order], tracks.bounds)[np.argsort(tracks.order)]
        up[~np.nan_to_num(up).any(axis=1)] = 0, -1, 0
        return up / np.linalg.norm(up, axis=1, keepdims=True)
    axis = poses.up or ("-y" if is_lifted(poses) else guess_up(poses)) or "z"
    return np.broadcast_to(np.array([0, 1, 0]) @ to_y_up(axis).T, (len(poses), 3))
