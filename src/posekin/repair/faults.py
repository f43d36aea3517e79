"""Simulated detector faults, for trying a repair where the truth is known."""

from dataclasses import dataclass, replace

import numpy as np

from posekin.poses import names
from posekin.poses.poses import Poses
from posekin.repair import limbs
from posekin.repair.motion import body_sizes
from posekin.simulation import error_model
from posekin.simulation.error_model import ErrorModel

FAULTS = (*error_model.FAULTS, "identity", "stolen")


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
    """Spoil about these shares of the points, in runs like those of real detectors.

    A swap exchanges left and right in a limb or the whole body. A jumped point leaps or slides
    away, and a coincident one sits on its twin. Sound points keep their places, and all get the
    informative but imperfect confidence of a real detector.
    """
    shares, timeline = np.array([swaps, jumps, gaps, coincident]), poses.tracks()
    model = replace(ErrorModel.typical(), shares=shares, jitter=0.0, drift=0.0)
    points, twin = poses.positions[timeline.order], names.mirror_order(poses.keypoints, poses.pairs)
    found = model.sample(points, body_sizes(points, timeline), timeline.step, twin, rng)
    back = np.argsort(timeline.order)
    confidence = np.maximum(found.confidence[back], poses.min_confidence)
    if poses.confidence is not None:
        confidence = np.minimum(confidence, poses.confidence)
    spoiled = poses.replace(
        positions=found.points[back], confidence=None if poses.labelled else confidence
    )
    return Faulty(spoiled, found.fault[back])


def add_mixups(
    poses: Poses, rng: np.random.Generator, *, identities: float = 0.05, stolen: float = 0.03
) -> Faulty:
    """Mix up about these shares of the points of two individuals, who have a row in every frame.

    Mix-ups begin while the two are near each other. Stolen points are either traded or just taken,
    which leaves a gap.
    """
    positions, fault = poses.positions.copy(), np.zeros(poses.positions.shape[:2], np.int8)
    both = np.array(list(poses.tracks()))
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
