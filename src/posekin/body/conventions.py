"""Bring one cleaned recording to a library's axes, keypoints, units and rate, with notes."""

import dataclasses

import numpy as np

from posekin.body import axes
from posekin.body.cleaning import FEWEST_POINTS
from posekin.body.skeleton import animal_keypoint
from posekin.errors import InputError
from posekin.numerics.medians import median, quantile
from posekin.poses.names import match
from posekin.poses.poses import Poses
from posekin.wording import counted, listed

_OTHER_BODY = 0.22  # the typical log ratio of distances at which proportions are another species'


def upright(part: Poses, guess: str | None) -> Poses:
    """Right-handed and with y up. `guess` is the up axis, should the recording state none."""
    up = part.up or guess
    if part.up is None:
        verdict = f"Took {up} as up" if up else "Found no sign of which way is up, and kept y"
        part = part.noting(f"{verdict}. If that is wrong, give --up.")
    if up and up != "y":
        rig = part.rig and dataclasses.replace(part.rig, up=up)
        part = _transformed(part, axes.to_y_up(up)).replace(rig=rig)
        part = part.noting(f"Turned from {up} up to y up.")
    if axes.knees_bend_backwards(part):
        part = _mirrored(part, "the knees bend backwards").replace(rig=None)
    return part.replace(up="y")


def matched(part: Poses, like: Poses, usual_up: str) -> Poses:
    """Upright, in the keypoints and units of `like`, whose kind of file has `usual_up`.

    The error, if it shows another body, is the end of a sentence about this recording.
    """
    found = match(part.keypoints, like.keypoints, parents=part.parents, wanted_parents=like.parents)
    shared = found >= 0
    if shared.sum() < max(FEWEST_POINTS, min(len(part.keypoints) / 2, len(found) / 2, 8)):
        raise InputError(
            f"it shares {counted(shared.sum(), 'keypoint')} with the skeleton "
            f"({listed(like.keypoints)}). If only the names differ, give --map."
        )
    ours, theirs = axes.sample(part)[:, found[shared]], axes.sample(like)[:, shared]
    own_scale, their_scale = axes.human_scale(part), axes.human_scale(like)
    if own_scale and their_scale:
        ratio = own_scale / their_scale
    elif (own_scale or their_scale) and animal_keypoint([*part.keypoints, *like.keypoints]):
        raise InputError("one is a person and the other an animal.")
    else:
        ratio = _size_ratio(ours, theirs)

    if tuple(part.keypoints) != tuple(like.keypoints):
        usual_up = axes.guess_up(part) or usual_up
        extra = [name for i, name in enumerate(part.keypoints) if i not in found]
        note = f"Matched {shared.sum()} of the skeleton's {len(found)} keypoints by name"
        part = part.noting(f"{note}; left out {listed(extra, 30)}." if extra else f"{note}.")
    part = upright(part, part.up or axes.up_beside(ours, theirs, usual_up))
    if axes.are_mirror_images(axes.sample(part)[:, found[shared]], theirs):
        part = _mirrored(part, "it is the mirror image of the main skeleton")
    if (scale := axes.unit_factor(ratio, part.units, like.units)) != 1:
        part = part.noting(f"Scaled by {scale:.4g}, to match the skeleton's size and units.")
    positions = np.where(shared[:, None], part.positions[:, found] * scale, np.nan)
    kept = {name: getattr(part, name) for name in ("fps", "clip", "files", "notes")}
    return Poses(positions, like.keypoints, **kept)


def _mirrored(part: Poses, why: str) -> Poses:
    note = f"Mirrored, because {why}: the axes seem left-handed."
    return _transformed(part, np.diag([1, 1, -1])).noting(note)


def _transformed(part: Poses, matrix: np.ndarray) -> Poses:
    moved = part.positions.reshape(-1, 3) @ matrix.astype(part.positions.dtype)
    return part.replace(positions=moved.reshape(part.positions.shape))


def _size_ratio(ours: np.ndarray, theirs: np.ndarray) -> float:
    """How many times larger their body (n, K, 3) is, if its parts agree on that."""
    i, j = np.triu_indices(ours.shape[1], 1)
    i, j = i[:: 1 + len(i) // 1000], j[:: 1 + len(i) // 1000]
    few = (points[:: 1 + len(points) // 200] for points in (ours, theirs))
    distances = [np.linalg.norm(points[:, i] - points[:, j], axis=2) for points in few]
    short, long = (np.array([quantile(d, share) for d in distances]) for share in (0.1, 0.9))
    known = (short > 0).all(axis=0)
    short, long = short[:, known], long[:, known]
    # Only the steadier distances tell of the body; the others tell of what it was doing.
    steadiest = np.argsort(-(short / long).min(axis=0))[: 2 * ours.shape[1]]
    ratios = np.log(long[1] / long[0])[steadiest]
    if not quantile(abs(ratios - median(ratios)), 0.75) < _OTHER_BODY:
        raise InputError("its proportions are those of another kind of body.")
    return float(np.exp(median(ratios)))
