"""Training examples: varied movements as a real camera and detector would report them."""

from dataclasses import dataclass, replace

import numpy as np

from posekin.body.camera import random_distances, random_views, unit
from posekin.body.skeleton import Skeleton
from posekin.lifting.features import Windows, hint
from posekin.poses.layouts import LAYOUTS
from posekin.poses.names import match
from posekin.poses.poses import Poses
from posekin.simulation.error_model import JUMP, ErrorModel
from posekin.simulation.variation import Variations, Variety
from posekin.storage.compiled import compiled

_DETECTORS, _WINDOWS = 24, 256  # errors are drawn once for so many of each, and dealt out at random
_LEVEL = 0.03  # body sizes: the noise of those errors, which each example scales
# How much further than a limb's joints detectors put these from where a library has them.
_LOOSE = {"hip": 1.6, "neck": 2.0, "head_top": 1.5, "head": 1.5, "spine": 2.5, "chest": 2.5,
          "ear": 1.3}  # fmt: skip


@dataclass(frozen=True)
class Filming:
    """How examples are filmed. Lengths are in body sizes."""

    most_noise: float = 0.065  # 35 mm on a person
    detected: float = 0.25  # the share of examples that have a detector's offsets and faults
    most_offset: float = 0.045  # real detectors' steady offsets are 0.02 to 0.04
    wobble: float = 1.5  # times an offset's size, by which it changes as a limb moves by a size
    focal_spread: float = 0.25  # of the log of the assumed focal length over the true one
    told_up: float = 0.6  # the share of examples that come with an estimate of the vertical
    variety: Variety = Variety()  # noqa: RUF009


@dataclass(frozen=True)
class Batch:
    """`windows` with the truth: `poses` (n, K, 3) about the root, and the rest as in `Guess`."""

    windows: Windows
    poses: np.ndarray
    up: np.ndarray
    contact: np.ndarray
    pace: np.ndarray


class Examples:
    """Draws batches from a library that has no gaps. `emphasis` (n,) weighs its rows."""

    def __init__(
        self,
        library: Poses,
        skeleton: Skeleton,
        offsets: np.ndarray,
        emphasis: np.ndarray,
        filming: Filming,
        detector: ErrorModel,
        rng: np.random.Generator,
    ) -> None:
        self.variations = Variations(library, skeleton, emphasis, filming.variety)
        self.skeleton, self.offsets, self.filming = skeleton, offsets, filming
        self.views = random_views(rng, 2**17, upright=skeleton.upright).astype(np.float32)
        tables = [self._errors(detector, 2 * i >= _DETECTORS, rng) for i in range(_DETECTORS)]
        self.errors, self.noise = (
            np.concatenate(part, dtype=np.float32) for part in zip(*tables, strict=True)
        )
        self.layouts = _layouts(skeleton)
        parts = (name.removeprefix("left_").removeprefix("right_") for name in skeleton.names)
        self.loose = np.array([_LOOSE.get(part, 1) if skeleton.is_human else 1 for part in parts])

    def draw(self, rng: np.random.Generator, n: int) -> Batch:
        """Mostly whole tracks, but also their ends, streams and stills."""
        filming, reach, kind = self.filming, self.offsets.max(), rng.random(n)
        span = np.where(rng.random((n, 2)) < 0.1, rng.uniform(0, reach, (n, 2)), reach)
        span[kind < 0.12, 1] = 0
        span[kind < 0.06, 0] = 0
        views = self.views[rng.integers(len(self.views), size=n)]
        motion = self.variations.draw(rng, self.offsets, span, views)
        poses, span = self.skeleton.centred(motion.points[:, 0]), motion.span

        detected = rng.random(n) < filming.detected
        level = (rng.random(n) < 0.6) * rng.uniform(0, filming.most_noise, n)
        level[detected] = rng.uniform(0.15, 0.75, detected.sum()) * filming.most_noise
        offset = detected * rng.uniform(0.3, 1, n) * filming.most_offset
        half = len(self.errors) // 2
        table = rng.integers(half, size=n) + half * (rng.random(n) < np.where(detected, 0.7, 0.1))
        gain = level / _LEVEL * np.exp(2j * np.pi * rng.random(n))  # which also turns the errors
        # A held frame repeats its errors too.
        held = np.minimum(np.arange(len(self.offsets)), np.where(span[:, :1] > 0, 99, 0))
        held[:, 2::2] = np.where(span[:, 1:] > 0, np.arange(2, len(self.offsets), 2), 0)
        steady = self._steady(rng, poses, offset)
        steady[~self._seen(rng, poses)] = np.nan
        rays = np.empty((*motion.points.shape[:3], 2), np.float32)
        distances = random_distances(rng, n).astype(np.float32)
        wobble = rng.standard_normal((*steady.shape, 3), np.float32)
        wobble *= (filming.wobble * offset).astype(np.float32)[:, None, None, None]
        others = rng.integers(len(self.skeleton), size=steady.shape[:2])
        _film(
            motion.points, distances, steady, wobble, others, self.errors, table, held, gain, rays
        )

        noise = self.noise[table] * (level / _LEVEL * rng.lognormal(0, 0.2, n))[:, None]
        up, error = views[:, :, 1], np.radians(rng.uniform(0.5, 6, n))
        told = unit(up + error[:, None] * rng.normal(size=(n, 3)))
        told = hint(told, error) * (rng.random((n, 1)) < filming.told_up)
        moving, zoom = rng.random(n) < 0.05, rng.lognormal(0, filming.focal_spread, n)
        offset *= rng.lognormal(0, 0.25, n)
        windows = Windows(rays, noise, span, moving, offset, told, zoom)
        return Batch(windows, poses, up, motion.contact, motion.pace)

    def _errors(
        self, typical: ErrorModel, faulty: bool, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """One detector's errors (n, W, K, 2), and the noise (n, K) that the lifter is told of."""
        white, order, K = rng.uniform(0.05, 0.8), np.argsort(self.offsets), len(self.skeleton)
        detector = replace(
            typical,
            jitter=_LEVEL * white**0.5,
            drift=_LEVEL * (1 - white) ** 0.5,
            drift_seconds=0.3 * rng.lognormal(0, 0.5),
            shares=typical.shares * faulty * rng.uniform(0, 1) * [0.2, 1, 1, 1],
        )
        span, views = np.zeros((_WINDOWS, 2)), rng.choice(self.views, _WINDOWS)
        truth = self.variations.draw(rng, self.offsets, span, views).points[..., :2]
        step = np.tile(np.diff(self.offsets[order], prepend=-np.inf), _WINDOWS)
        found = detector.sample(truth.reshape(-1, K, 2), 1.0, step, self.skeleton.twin, rng)
        errors = (found.points.reshape(truth.shape) - truth)[:, np.argsort(order)]
        errors[:, 0] = np.nan_to_num(errors[:, 0])
        if not faulty:
            return errors, np.full((_WINDOWS, K), _LEVEL)
        # Some keypoints are noisier than others, and a repair shortens faults and notices most.
        spread = rng.lognormal(0, 0.35, (_WINDOWS, K))
        errors *= spread[:, None, :, None]
        errors /= np.sqrt(1 + np.sum(errors**2, axis=3, keepdims=True) / rng.uniform(0.2, 1) ** 2)
        now = order.argmin()
        confidence, fault = (a[now :: len(order)] for a in (found.confidence, found.fault))
        noticed = (fault == JUMP) * (rng.random(fault.shape) < 0.5) * np.sum(errors[:, 0] ** 2, 2)
        doubt = typical.variances(confidence)
        doubt = (doubt - np.median(doubt)).clip(0) * rng.random((_WINDOWS, 1)) ** 2
        return errors, np.sqrt(_LEVEL**2 * spread + doubt + noticed / 2)

    def _steady(self, rng: np.random.Generator, poses: np.ndarray, size: np.ndarray) -> np.ndarray:
        """Offsets (n, K, 2): a detector sees another build, and errs with the viewpoint."""
        (n, K, _), skeleton, flat = poses.shape, self.skeleton, poses[..., :2]
        chance = rng.standard_normal((4, n, K, 1), np.float32)
        shared = chance[:2, :, np.minimum(np.arange(K), skeleton.twin)]
        steady = 0.75 * np.concatenate(chance[2:], axis=2)
        for amount, other in zip(shared, (skeleton.twin, skeleton.parents), strict=True):
            apart = skeleton.apart[np.arange(K), other] + 1e-6
            steady += amount * (flat - flat[:, other]) * (0.7 / apart[:, None])
        return (steady * (size[:, None] * self.loose)[..., None]).astype(np.float32)

    def _seen(self, rng: np.random.Generator, poses: np.ndarray) -> np.ndarray:
        """Which keypoints (n, K) are reported: a detector's set, fewer, or half a body."""
        n, K, _ = poses.shape
        paired = rng.random((n, K))[:, np.minimum(np.arange(K), self.skeleton.twin)]
        kind, loss = rng.random((n, 1)), 0.6 * rng.random((n, 1)) ** 2
        often = 1 if self.skeleton.is_human else 2.5
        seen = paired < self.layouts[rng.integers(len(self.layouts), size=n)]
        seen &= paired >= loss * (kind < 0.04 * often)
        seen &= rng.random((n, K)) >= loss * (np.abs(kind - 0.5) < 0.07 * often)
        angle = np.where(rng.random(n) < 0.6, np.pi / 2, rng.uniform(0, 2 * np.pi, n))[:, None]
        beyond = np.cos(angle) * poses[..., 0] + np.sin(angle) * poses[..., 1]
        edge = rng.uniform(-0.2, 1, (n, 1)) * beyond.max(axis=1, keepdims=True)
        seen &= (kind < 0.94) | (beyond < edge)
        seen[seen.sum(axis=1) < self.skeleton.fewest] = True
        return seen


def _layouts(skeleton: Skeleton) -> np.ndarray:
    """(L, K) the chance that each of L kinds of detector reports each keypoint."""
    every = np.ones(len(skeleton))
    if not skeleton.is_human:
        return every[None]
    names = ("coco17", "mediapipe", "mediapipe", "body25", "body25b", "halpe26", "wholebody133",
             "h36m", "mpii")  # fmt: skip
    known = np.array([match(LAYOUTS[name].keypoints, skeleton.names) >= 0 for name in names])
    limbs = known.all(axis=0)
    # The head and the balls of the feet can be placed from other points, if the model lacks those.
    head, toes = (np.char.endswith(skeleton.names, end) for end in ("head", "_toe"))
    others = [np.maximum(limbs | head, 0.5 * (toes & ~known.any(axis=0))), np.maximum(limbs, 0.5)]
    if "left_ear" not in skeleton.names:
        return np.array([every, others[0], others[0], others[0], others[1]])
    return np.vstack([np.maximum(limbs, 0.95 * known), every, *others])


@compiled(error_model="numpy")
def _film(
    points: np.ndarray,
    distances: np.ndarray,
    steady: np.ndarray,
    wobble: np.ndarray,
    others: np.ndarray,
    errors: np.ndarray,
    table: np.ndarray,
    held: np.ndarray,
    gain: np.ndarray,
    rays: np.ndarray,
) -> None:
    """An offset is `steady`, but for a `wobble` with the movement of one of the `others`."""
    n, width, K, _ = rays.shape
    for i in range(n):
        a, b = np.float32(gain[i].real), np.float32(gain[i].imag)
        for w in range(width):
            error = errors[table[i], held[i, w]]
            for k in range(K):
                near = np.float32(1) / max(distances[i] + points[i, w, k, 2], np.float32(1))
                x, y = a * error[k, 0] - b * error[k, 1], b * error[k, 0] + a * error[k, 1]
                for c in range(3):
                    moved = points[i, w, others[i, k], c] - points[i, w, k, c]
                    moved -= points[i, 0, others[i, k], c] - points[i, 0, k, c]
                    x, y = x + wobble[i, k, 0, c] * moved, y + wobble[i, k, 1, c] * moved
                rays[i, w, k, 0] = (points[i, w, k, 0] + steady[i, k, 0] + x) * near
                rays[i, w, k, 1] = (points[i, w, k, 1] + steady[i, k, 1] + y) * near
