"""Join the fragments that a tracker leaves into a known number of individuals."""

from collections import defaultdict

import numpy as np

from posekin.errors import InputError
from posekin.numerics.medians import median
from posekin.poses.poses import Poses
from posekin.poses.timeline import Timeline
from posekin.poses.tracking import frames_of
from posekin.repair.motion import radius, squares
from posekin.wording import counted, listed

LEAST_SPREAD = 0.3  # body sizes between two sightings of one animal, however close in time
SIZE_SPREAD = 0.08  # of the log of its size
UNSURE = 2.0  # nats by which a choice must beat the next


def join_tracks(poses: Poses, n_individuals: int) -> Poses:
    """The same recording with at most `n_individuals` names, by motion, size and who is in view.

    A name is that of the individual's longest track. Where a frame has more tracks than there are
    individuals, the least complete are dropped. The notes say so, and say where a join is unsure.
    """
    if n_individuals < 1 or poses.individual is None or not poses.is_video:
        raise InputError(
            "Joining needs 1 or more individuals, and a video whose rows name their tracks."
        )
    timeline, frame = poses.tracks().split(), frames_of(poses)
    points = poses.usable()[timeline.order]
    shown = np.flatnonzero(np.isfinite(points[..., 0]).any(axis=1))
    timeline, points = timeline.keeping(shown).split(), points[shown]
    frames, names = frame[timeline.order], poses.individual[timeline.order]
    if len(np.unique(np.rec.fromarrays([frames, names]))) < len(frames):
        raise InputError("These poses hold several recordings. Join the tracks of one at a time.")

    # In a crowded frame the tracks with the most points in all are the animals.
    weight = np.bincount(timeline.track, np.isfinite(points[..., 0]).sum(axis=1))[timeline.track]
    order = np.lexsort([-weight, frames])
    rank = np.arange(len(order)) - np.searchsorted(frames[order], frames[order])
    kept = np.sort(order[rank < n_individuals])
    timeline = timeline.keeping(kept).split()
    points, frames, names = points[kept], frames[kept], names[kept]

    owner, unsure = _owners(points, timeline, frames, names, n_individuals)
    who = owner[timeline.track]
    labels: dict[int, str] = {}
    for i in np.unique(who).tolist():
        found, counts = np.unique(names[who == i].astype(str), return_counts=True)
        free = (name for name in found[np.argsort(-counts)] if name not in labels.values())
        labels[i] = next(free, f"individual{i + 1}")
    rows = np.argsort(timeline.order)
    joined = poses[timeline.order[rows]].replace(
        individual=np.array([labels[i] for i in who[rows]], str),
        clip=who[rows],
        frame=frames[rows],
        source=None,
    )
    notes = [
        f"Joined {counted(len(np.unique(poses.individual)), 'track')} into {len(labels)}: "
        f"{listed(list(labels.values()))}."
    ]
    if dropped := len(shown) - len(kept):
        notes.append(f"Dropped {counted(dropped, 'row')} from frames that had too many tracks.")
    if unsure:
        notes.append(f"Unsure who is who from these frames on: {listed(list(map(str, unsure)))}.")
    return joined.noting(*notes)


def _owners(
    points: np.ndarray, timeline: Timeline, frames: np.ndarray, names: np.ndarray, n: int
) -> tuple[np.ndarray, list[int]]:
    """Each track's individual, and the frames at which the choice was close.

    Tracks that begin together are matched to the individuals that are out of view.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import

    first, last = timeline.bounds[:-1], timeline.bounds[1:] - 1
    size, centre = radius(points), median(points, 1)
    usual = float(np.nan_to_num(median(size), nan=1.0)) or 1.0
    steps = squares(np.diff(centre, axis=0))[np.isfinite(timeline.step[1:])] / usual**2
    speed = np.quantile(steps, 0.9) if len(steps) else 0.0
    count = np.isfinite(points[..., 0]).sum(axis=1)
    size = np.where(count >= 0.8 * median(count * 1.0), np.log(size / usual + 1e-9), np.nan)
    sizes = np.array([median(size[a : b + 1]) for a, b in zip(first, last, strict=True)])

    starting = defaultdict(list)
    for track in np.argsort(frames[first], kind="stable"):
        starting[int(frames[first[track]])].append(track)
    owner, unsure = np.zeros(len(first), np.intp), []
    latest, own_size = np.full(n, -1), np.zeros((n, 2))  # the last row; a sum and its weight
    for frame, tracks in starting.items():
        free = np.flatnonzero((latest < 0) | (frames[latest] < frame))
        new, old = first[tracks][:, None], latest[free]
        gap = np.maximum(frame - frames[old], 1)
        variance = LEAST_SPREAD**2 + speed * gap * np.minimum(gap, 10)  # straight, then wandering
        apart = median(squares(points[new] - points[old]), 2)
        apart = np.where(np.isnan(apart), squares(centre[new] - centre[old]), apart) / usual**2
        costs = np.log(variance) + 3 * np.log1p(apart / (4 * variance))
        unlike = sizes[tracks][:, None] - own_size[free, 0] / np.maximum(own_size[free, 1], 1)
        costs += 2.5 * np.log1p(np.nan_to_num(unlike / SIZE_SPREAD) ** 2 / 4)
        costs -= UNSURE * (names[new] == names[old])
        costs = np.where(old < 0, np.log(30.0**2), costs)  # a newcomer may be anywhere
        chosen, places = linear_sum_assignment(costs)
        for i, j in zip(chosen, places, strict=True):
            barred = costs.copy()
            barred[i, j if old[j] >= 0 else old < 0] = 1e9
            if barred[linear_sum_assignment(barred)].sum() < costs[chosen, places].sum() + UNSURE:
                unsure.append(frame)
            track = tracks[i]
            owner[track], latest[free[j]] = free[j], last[track]
            if np.isfinite(sizes[track]):
                own_size[free[j]] += (last[track] + 1 - first[track]) * np.array([sizes[track], 1])
    return owner, sorted(set(unsure))
