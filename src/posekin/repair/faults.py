"""Simulated detector faults, for trying a repair where the truth is known."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from posekin.poses import names
from posekin.poses.poses import Poses
from posekin.repair import limbs
from posekin.repair.stretch import radius

FAULTS = ("sound", "swap", "jump", "gap", "coincident", "identity", "stolen")


@dataclass(frozen=True)
class Faulty:
    """Poses with faults, and each point's `fault` (n, K) as an index into `FAULTS`."""

    poses: Poses
    fault: np.ndarray


def add_faults(
    poses: Poses,
    rng: np.random.Generator,
    *,
    swaps: float = 0.04,
    jumps: float = 0.02,
    gaps: float = 0.025,
    coincident: float = 0.005,
) -> Faulty:
    """Spoil about these shares of the points, in runs from one frame to a second or two.

    A swap exchanges left and right in the whole body, a limb or part of one. A jumped point is
    0.3 to 1.2 body sizes off, and either follows the body or sticks to the background. A
    coincident point sits on its twin of the other side.
    """
    positions, fault = poses.positions.copy(), np.zeros(poses.positions.shape[:2], np.int8)
    n_keypoints, sizes = len(poses.keypoints), radius(positions)
    pairs = names.side_pairs(poses.keypoints, poses.pairs)
    tracks = poses.tracks().split()

    def runs(kind: str, share: float, seconds: float) -> Iterator[np.ndarray]:
        goal, code, done = share * fault.size, FAULTS.index(kind), 0
        for place in rng.permutation(len(poses)):
            if done >= goal:
                return
            track = np.searchsorted(tracks.bounds, place, side="right")
            length = int((1 + seconds * (poses.fps or 30)) ** rng.random())
            rows = tracks.order[place : min(place + length, tracks.bounds[track])]
            before = np.sum(fault[rows] == code)
            yield rows
            done += int(np.sum(fault[rows] == code) - before)

    def jitter(rows: np.ndarray) -> np.ndarray:
        return rng.normal(0, 0.01, (len(rows), poses.n_dims)) * sizes[rows, None]

    if len(pairs):
        groups = limbs.side_groups(limbs.reaches(positions), pairs, names.views(poses.keypoints))
        for rows in runs("swap", swaps, 2.0):
            group = pairs[groups[0 if rng.random() < 0.2 else rng.integers(len(groups))]]
            cells = rows[:, None, None], group
            if not fault[cells].any():
                positions[cells], fault[cells] = positions[cells][:, :, ::-1], FAULTS.index("swap")
        for rows in runs("coincident", coincident, 0.5):
            lost, twin = rng.permutation(pairs[rng.integers(len(pairs))])
            positions[rows, lost] = positions[rows, twin] + jitter(rows)
            fault[rows, lost] = FAULTS.index("coincident")
    for rows in runs("jump", jumps, 0.5):
        k, away = rng.integers(n_keypoints), rng.normal(size=poses.n_dims)
        away *= rng.uniform(0.3, 1.2) * sizes[rows[0]] / np.linalg.norm(away)
        start = poses.positions[rows, k] if rng.random() < 0.5 else poses.positions[rows[0], k]
        positions[rows, k] = start + away + jitter(rows)
        fault[rows, k] = FAULTS.index("jump")
    for rows in runs("gap", gaps, 1.0):
        k = rng.integers(n_keypoints)
        positions[rows, k], fault[rows, k] = np.nan, FAULTS.index("gap")
    return Faulty(poses.replace(positions=positions), fault)


def add_mixups(
    poses: Poses, rng: np.random.Generator, *, identities: float = 0.05, stolen: float = 0.03
) -> Faulty:
    """Mix up about these shares of the points of two individuals, who have a row in every frame.

    Mix-ups begin while the two are near each other. Stolen points are either traded or just taken,
    which leaves a gap.
    """
    positions, fault = poses.positions.copy(), np.zeros(poses.positions.shape[:2], np.int8)
    both = np.array(list(poses.tracks().split()))
    apart = np.linalg.norm(np.subtract(*np.nanmean(positions[both], axis=2)), axis=1)
    close = np.flatnonzero(apart <= np.quantile(apart, 0.4))
    parts = limbs.groups(limbs.reaches(positions))
    parts = parts[parts.mean(axis=1) < 0.5]
    for kind, share, seconds in ("identity", identities, 5.0), ("stolen", stolen, 1.0):
        for start in rng.permutation(close):
            if np.mean(fault == FAULTS.index(kind)) >= share:
                break
            length = int((1 + seconds * (poses.fps or 30)) ** rng.random())
            rows = rng.permutation(both[:, start : start + length])
            part = parts[rng.integers(len(parts))] | (kind == "identity")
            cells = rows[..., None], np.flatnonzero(part)
            if not fault[rows].any():
                traded = positions[cells][::-1]
                if kind == "stolen" and rng.random() < 0.5:
                    traded[0] = np.nan
                positions[cells], fault[cells] = traded, FAULTS.index(kind)
    return Faulty(poses.replace(positions=positions), fault)
