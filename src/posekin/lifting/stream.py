"""Lift one frame at a time, with no look-ahead."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from posekin.body.camera import unit
from posekin.errors import InputError
from posekin.lifting.adaptation.correction import Corrector
from posekin.lifting.answer import Answer, Lifted, deviations
from posekin.lifting.features import Windows, hint
from posekin.lifting.fit.bones import revised
from posekin.lifting.fit.scene import MOST_SAMPLES
from posekin.lifting.input.lens import Camera, pixels_per_unit
from posekin.lifting.input.matching import Matching
from posekin.lifting.input.observations import apparent_sizes, interpolated, jitters
from posekin.lifting.input.reading import N_SAMPLES, costs, likeliest, readings
from posekin.lifting.model import Model
from posekin.poses.placeholders import placeholders
from posekin.poses.poses import Poses

_MOST_PLACES = 200  # frames from which a lens is assumed, where the picture's size is unknown


class Stream:
    """One body, seen by one camera at a steady rate. `Lifter.stream` makes one."""

    def __init__(
        self,
        model: Model,
        answer: Answer,
        corrector: Corrector | None,
        keypoints: Sequence[str],
        fps: float,
        camera: Camera,
        up: str | None,
    ) -> None:
        if not 0 < fps < np.inf:
            raise InputError(f"fps is {fps}; it must be a positive number.")
        self._model, self._answer, self._n_keypoints = model, answer, len(keypoints)
        self._corrector = corrector
        self._matching = Matching.of(model.skeleton, list(keypoints), None, camera.mirrored)
        self._fps, self._lens, self._camera = fps, camera.calibrated, camera
        self._offsets = np.minimum(model.offsets, 0)
        reach = max(int(-self._offsets.min() * fps) + 2, 5)
        self._times, self._points = deque[float](maxlen=reach), deque[np.ndarray](maxlen=reach)
        self._jitters, self._places = deque[float](maxlen=25), list[np.ndarray]()
        self._readings, self._costs = readings(model, up), list[np.ndarray]()
        self._reading = self._readings[0]
        self._count, self._next_sample = 0, 0.0
        self._lengths = model.skeleton.lengths[None]
        self._stiffness, self._up = np.zeros_like(self._lengths), np.zeros((1, 3))

    def push(self, points: np.ndarray, confidence: np.ndarray | None = None) -> Poses:
        """Lift the next frame: `points` (K, 2) in pixels, NaN where missing, and `confidence` (K,).

        Returns one row, as `Lifter.lift` would. It is NaN if too few keypoints were seen.
        """
        model, answer, settings = self._model, self._answer, self._model.settings
        confidence = None if confidence is None else np.asarray(confidence, float)[None]
        found, extra = self._matching.points(self._checked(points, confidence))
        size, arrays = apparent_sizes(found, model.skeleton), answer.blank(1)
        now = self._count / self._fps
        self._count += 1
        if not size[0]:
            return answer.like.replace(**arrays)
        if is_sample := now >= self._next_sample:
            self._next_sample = now + settings.sample_seconds
            self._look_around(found)
        detected = confidence is not None or self._matching.has_eyes
        level = np.maximum([self._remember(now, found, size)], detected * settings.detector_noise)
        doubts = self._matching.stated_doubts(confidence, extra)
        noise = np.minimum(np.sqrt(level**2 + doubts), settings.most_noise)
        offset = detected * settings.detector_offset

        windows = self._windows(noise, offset)
        if is_sample and len(self._readings) > 1 and len(self._costs) < N_SAMPLES:
            self._costs.append(costs(model, windows, self._readings))
            self._reading = likeliest(model, np.hstack(self._costs), self._readings, force=False)
        guess = model.guess(self._reading.of_windows(windows, model.skeleton.twin))
        mixture = model.proposer.propose(guess.hidden)
        errors = model.proposer.errors(mixture, np.array([now]), settings)
        fitted = model.fit(guess, self._lengths, errors)
        variances, unfamiliar = model.doubts(fitted, level, offset)
        unfamiliar |= model.proposer.engine.trust(mixture) < settings.least_trust
        poses = deviations(fitted, variances, model.skeleton) * variances**0.5
        poses += fitted.points[:, :1]
        model.make_real(poses, variances, self._lengths, np.zeros((1, 4)))
        if is_sample:
            self._measure_body(fitted.pull, fitted.stiffness)
        kept = np.exp(-1 / self._fps / (1 if self._camera.moving else 30))  # seconds of memory
        self._up = kept * self._up + guess.up / guess.up_error**2
        up = self._camera.vertical(unit(self._up), guess.up_error)[0]
        rest = guess.contact, fitted.misfit, unfamiliar, np.ones(1), np.zeros(1)
        answer.fill(arrays, np.zeros(1, int), Lifted(poses, variances, up, *rest))
        lifted = answer.like.replace(**arrays)
        return self._corrector.frame(lifted) if self._corrector else lifted

    def _checked(self, points: np.ndarray, confidence: np.ndarray | None) -> np.ndarray:
        points, K, size = np.array(points, float)[None], self._n_keypoints, self._camera.size
        if points.shape != (1, K, 2) or (confidence is not None and confidence.shape != (1, K)):
            got = [given.shape[1:] for given in (points, confidence) if given is not None]
            raise InputError(
                f"This stream takes points ({K}, 2) and confidence ({K},); got {got}. Name your "
                "keypoints with stream(keypoints)."
            )
        if np.isinf(points).any():
            raise InputError("points holds infinite values. Mark a missing point with NaN.")
        if (pixels := pixels_per_unit(points, size)) is not None:
            points *= pixels
        points[np.isnan(points).any(axis=2) | placeholders(points, confidence, size)] = np.nan
        if confidence is not None:
            points[confidence <= 0] = np.nan
        return points

    def _look_around(self, points: np.ndarray) -> None:
        """Assume a lens. Where the picture's size is unknown, each place seen tells more of it."""
        if (self._lens is None or self._lens.size is None) and len(self._places) < _MOST_PLACES:
            self._places.append(points[0])
            self._lens = self._camera.lens(np.array(self._places))

    def _remember(self, now: float, points: np.ndarray, size: np.ndarray) -> float:
        """Add a frame to the past, and return the noise that the past shows."""
        times, settings = self._times, self._model.settings
        if times and now - times[-1] > max(settings.longest_gap, 1.5 / self._fps):
            times.clear()
            self._points.clear()
        times.append(now)
        self._points.append(points[0])
        if len(times) >= 5 and now - times[-5] < 4.5 / self._fps:
            latest = np.array([self._points[i] for i in range(-5, 0)])
            if np.isfinite(jitter := jitters(latest)[0] / size[0]):
                self._jitters.append(jitter)
        ordered = sorted(self._jitters)
        return ordered[len(ordered) // 2] if ordered else settings.unknown_noise

    def _windows(self, noise: np.ndarray, offset: float) -> Windows:
        assert self._lens
        times, skeleton = np.array(self._times), self._model.skeleton
        wanted = np.maximum(times[-1] + self._offsets, times[0])[None]
        rays = self._lens.rays(interpolated(np.array(self._points), times, wanted))
        if self._camera.mirrored:
            rays, noise = skeleton.mirrored(rays), noise[:, skeleton.twin]
        told = hint(*self._camera.vertical(unit(self._up), np.full(1, np.inf))) * self._up.any()
        span, moving = np.array([[np.ptp(times), 0]]), np.array([self._camera.moving])
        return Windows(rays, noise, span, moving, np.array([offset]), told)

    def _measure_body(self, pull: np.ndarray, stiffness: np.ndarray) -> None:
        """Revise the bones. Earlier samples and the prior hold them in place."""
        skeleton, settings, lengths = self._model.skeleton, self._model.settings, self._lengths
        self._stiffness += settings.sample_weight * stiffness - self._stiffness / MOST_SAMPLES
        pull = settings.sample_weight * pull
        self._lengths = revised(skeleton, lengths, pull, self._stiffness, lengths, settings)
