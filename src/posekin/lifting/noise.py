"""How far a detector's points may be off, per axis, in body sizes."""

import numpy as np

from posekin.body.bones import median
from posekin.body.skeleton import Skeleton
from posekin.lifting.timeline import Timeline
from posekin.numerics.medians import median_across, median_within

UNKNOWN_NOISE = 0.036  # where there is no track to measure it on
# The least for points with a confidence, since a steady detector is still off. It is the robust
# spread of OpenPose about a triangulated pose, in Pose2Sim's demonstration recording.
DETECTOR_NOISE = 0.033
REPAIRED_NOISE = 0.05
MOST_NOISE = 0.15


def apparent_sizes(rays: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """The angle (n,) that one body size covers. Zero if too few distinct keypoints are seen.

    The least foreshortened links show it best. With no link in view, the extent must do.
    """
    spans = rays[:, skeleton.links[:, 0]] - rays[:, skeleton.links[:, 1]]
    sizes = median((np.hypot(spans[..., 0], spans[..., 1]) / (skeleton.lengths + 1e-9)).T, 0.7)
    x, y = rays.transpose(2, 1, 0)
    extent = np.fmax(*(np.fmax.reduce(axis) - np.fmin.reduce(axis) for axis in (x, y)))
    enough = (np.isfinite(x).sum(axis=0) >= skeleton.fewest) & (extent > 1e-5)
    return np.where(enough, np.fmax(sizes, extent / skeleton.apart.max() / 2), 0)


def jitters(rays: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """(n - 4,) the noise that each five frames in a row show, in body sizes.

    A fourth difference removes real movement. It sees only the part of the noise that changes from
    frame to frame, and as much again is taken to drift.
    """
    fourth = np.abs(np.diff(rays, 4, axis=0))
    usual = median_across(fourth.reshape(len(fourth), 2 * rays.shape[1])) / sizes[2:-2]
    return usual * np.sqrt(2 / 70) / 0.6745


def track_noise(rays: np.ndarray, sizes: np.ndarray, timeline: Timeline) -> np.ndarray:
    """For each row of the timeline, the noise of its track, in body sizes."""
    found = np.full(len(timeline), np.nan)
    if len(timeline) > 4:
        steps = np.lib.stride_tricks.sliding_window_view(timeline.step[1:], 4)
        even = steps.max(axis=1) < 1.5 * steps.min(axis=1)
        found[2:-2] = np.where(even, jitters(rays, sizes), np.nan)
    return np.nan_to_num(median_within(found[:, None], timeline.bounds)[:, 0], nan=UNKNOWN_NOISE)


def point_noise(level: np.ndarray, confidence: np.ndarray | None, extra: np.ndarray) -> np.ndarray:
    """Noise (n, K) from its `level` (n,), each point's `confidence` and any `extra` error."""
    noise = level[:, None]
    if confidence is not None:
        # Detectors differ in their scale of confidence, so it is judged against the frame's best.
        known = np.maximum(np.nan_to_num(confidence), 1e-3)
        best = np.sort(known, axis=1)[:, -2, None]
        doubt = np.where(np.isnan(confidence), 1, (0.85 * best / known) ** 0.7)
        noise = np.maximum(noise, DETECTOR_NOISE) * doubt.clip(0.9, 3)
    return np.minimum(np.hypot(noise, extra), MOST_NOISE).astype(np.float32)
