"""Lift one frame at a time, with no look-ahead."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from posekin.errors import InputError
from posekin.lifting.answer import Answer
from posekin.lifting.bones import revised
from posekin.lifting.features import Windows
from posekin.lifting.matching import Matching
from posekin.lifting.model import Model
from posekin.lifting.noise import UNKNOWN_NOISE, apparent_sizes, jitters, point_noise
from posekin.lifting.sightings import Lens, check_camera
from posekin.lifting.timeline import LONGEST_BRIDGE
from posekin.lifting.tracks import EVIDENCE, GLANCE, MOST_GLANCES, Lifted
from posekin.poses.poses import Poses

MEMORY = 0.2  # the share of the last answer's lean from its mean that the next one starts with


class Stream:
    """One body, seen by one camera at a steady rate. `Lifter.stream` makes one."""

    def __init__(
        self,
        model: Model,
        answer: Answer,
        keypoints: Sequence[str],
        fps: float,
        image_size: tuple[int, int] | None,
        focal_length: float | None,
        mirrored: bool,
        moving: bool,
    ) -> None:
        if not 0 < fps < np.inf:
            raise InputError(f"fps is {fps}; it must be a positive number.")
        check_camera(image_size, focal_length)
        self._model, self._answer, self._n_keypoints = model, answer, len(keypoints)
        self._matching = Matching.of(model.skeleton, list(keypoints), None, mirrored)
        self._fps, self._camera = fps, (image_size, focal_length)
        self._mirrored, self._moving = mirrored, np.array([moving])
        self._lens: Lens | None = None
        self._lags = np.maximum(-model.trend.offsets, 0) * fps
        self._rays = np.empty(
            (max(int(self._lags.max()) + 2, 5), len(model.skeleton), 2), np.float32
        )
        self._count = self._lost = 0  # frames in `_rays`, newest first, and since the last pose
        self._level, self._jitters = UNKNOWN_NOISE, deque[float](maxlen=25)
        self._lengths = model.skeleton.lengths[None]
        self._stiffness, self._until_glance = np.zeros_like(self._lengths), 0.0
        self._lean = np.zeros((1, len(model.skeleton), 3), np.float32)

    def push(self, points: np.ndarray, confidence: np.ndarray | None = None) -> Poses:
        """Lift the next frame: `points` (K, 2) in pixels, NaN where missing, and `confidence` (K,).

        Returns one row, as `Lifter.lift` would. It is NaN if too few keypoints were seen.
        """
        model, skeleton = self._model, self._model.skeleton
        found, extra = self._matching.points(self._checked(points, confidence))
        if self._lens is None and apparent_sizes(found, skeleton)[0]:
            self._lens = Lens.of(found, *self._camera)
        rays = self._lens.rays(found) if self._lens else found
        size = apparent_sizes(rays, skeleton)
        if not size[0]:
            self._lost += 1
            return self._answer.poses(self._answer.blank(1))
        self._remember(skeleton.mirrored(rays) if self._mirrored else rays, size)
        if confidence is not None:
            confidence = self._matching.values(np.asarray(confidence)[None], np.nan)
        noise = point_noise(np.array([self._level]), confidence, extra)
        candidates = model.propose(
            self._windows(noise[:, skeleton.twin] if self._mirrored else noise)
        )
        fitted = model.fit(candidates, self._lengths)
        frames = model.frames(candidates, fitted)
        variances, unfamiliar = model.doubts(frames, np.array([self._level]))
        pose = model.real(frames.mean + self._lean, variances, self._lengths)
        self._lean = MEMORY * (pose - frames.mean)
        self._measure(fitted.pull, fitted.stiffness)
        rest = frames.hypotheses, frames.weights, frames.root, frames.up, frames.misfit, unfamiliar
        arrays = self._answer.arrays(Lifted(pose, variances, *rest), confidence is not None)
        return self._answer.poses(arrays)

    def _checked(self, points: np.ndarray, confidence: np.ndarray | None) -> np.ndarray:
        points, K = np.array(points, float), self._n_keypoints
        if points.shape != (K, 2) or (confidence is not None and np.shape(confidence) != (K,)):
            got = [np.shape(given) for given in (points, confidence) if given is not None]
            raise InputError(
                f"This stream takes points ({K}, 2) and confidence ({K},); got {got}. Name your "
                "keypoints with stream(keypoints)."
            )
        if np.isinf(points).any():
            raise InputError("points holds infinite values. Mark a missing point with NaN.")
        points[np.isnan(points).any(axis=1)] = np.nan
        if confidence is not None:
            points[np.less_equal(confidence, 0)] = np.nan
        return points[None]

    def _remember(self, rays: np.ndarray, size: np.ndarray) -> None:
        """Add a frame to the past, drawing a straight line over any short gap before it."""
        history, gap = self._rays, min(self._lost + 1, len(self._rays))
        if self._lost / self._fps > LONGEST_BRIDGE or not self._count:
            self._count, history[:], gap = 0, rays, 1
        bridge = rays + (np.arange(gap) / gap)[:, None, None] * (history[0] - rays)
        history[gap:], history[:gap], history[0] = history[:-gap].copy(), bridge, rays
        self._count, self._lost = min(self._count + gap, len(history)), 0
        if self._count >= 5 and np.isfinite(jitter := jitters(history[:5], size.repeat(5))[0]):
            self._jitters.append(jitter)
            self._level = sorted(self._jitters)[len(self._jitters) // 2]

    def _windows(self, noise: np.ndarray) -> Windows:
        lags = np.minimum(self._lags, self._count - 1)
        newer, older = (self._rays[f(lags.round(3)).astype(int)] for f in (np.floor, np.ceil))
        rays = newer + (lags % 1).astype(np.float32)[:, None, None] * (older - newer)
        return Windows(
            rays[None], noise, np.array([[(self._count - 1) / self._fps, 0]]), self._moving
        )

    def _measure(self, pull: np.ndarray, stiffness: np.ndarray) -> None:
        """Revise the bones now and then. Earlier glances and the prior hold them in place."""
        self._until_glance -= 1 / self._fps
        if self._until_glance <= 0:
            self._until_glance = GLANCE
            self._stiffness += EVIDENCE * stiffness - self._stiffness / MOST_GLANCES
            skeleton = self._model.skeleton
            self._lengths = revised(
                skeleton, self._lengths, EVIDENCE * pull, self._stiffness, self._lengths
            )
