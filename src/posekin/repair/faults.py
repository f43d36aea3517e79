"""Simulated detector faults, for trying a repair where the truth is known."""

from dataclasses import dataclass, replace

import numpy as np

from posekin.poses import names
from posekin.poses.poses import Poses
from posekin.repair.motion import body_sizes
from posekin.simulation.error_model import FAULTS as FAULTS
from posekin.simulation.error_model import ErrorModel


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
