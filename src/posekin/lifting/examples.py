"""Training examples: varied movements as a real camera and detector would report them."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from posekin.body.camera import DRIFT_SECONDS, random_distances, random_views
from posekin.body.skeleton import Skeleton
from posekin.lifting.features import Windows
from posekin.poses.poses import Poses
from posekin.simulation.variation import Variations

MOST_NOISE = 0.065  # body sizes: 35 mm on a person
_OFTEN_ABSENT = {"head": 0.2, "left_toe": 0.6, "right_toe": 0.6}  # from what detectors report
_TABLE = 2**14  # noise tracks and camera views are drawn once, and dealt out at random


@dataclass(frozen=True)
class Batch:
    """`windows` with their true `poses` (n, K, 3) about the root, and `up` (n, 3)."""

    windows: Windows
    poses: np.ndarray
    up: np.ndarray


class Examples:
    """Draws batches from a library that has no gaps."""

    def __init__(
        self,
        library: Poses,
        skeleton: Skeleton,
        offsets: np.ndarray,
        rng: np.random.Generator,
        emphasis: np.ndarray | None = None,
    ) -> None:
        emphasis = np.ones(len(library)) if emphasis is None else emphasis
        self.variations = Variations(library, skeleton, emphasis)
        self.skeleton, self.offsets = skeleton, offsets
        self.views = random_views(rng, 8 * _TABLE, upright=skeleton.upright).astype(np.float32)
        noise = rng.normal(size=(2, _TABLE + len(skeleton), len(offsets), 2))
        lasting = np.exp(-np.abs(offsets[:, None] - offsets) / DRIFT_SECONDS)
        noise[1] = np.linalg.cholesky(lasting) @ noise[1]
        # Real detectors have heavy tails: in a quarter of the table, some points are far off.
        noise[:, : _TABLE // 4] *= rng.lognormal(-0.1, 0.7, (2, _TABLE // 4, 1, 1))
        self.noise = noise.astype(np.float32)
        absent = [_OFTEN_ABSENT.get(name, 0) * skeleton.is_human for name in skeleton.names]
        self.absent = np.array(absent)

    def draw(self, rng: np.random.Generator, n: int) -> Batch:
        """Mostly whole tracks, but also their ends, streams and stills."""
        reach, kind = self.offsets.max(), rng.random(n)
        span = np.where(rng.random((n, 2)) < 0.1, rng.uniform(0, reach, (n, 2)), reach)
        span[kind < 0.12, 1] = 0
        span[kind < 0.06, 0] = 0
        views = self.views[rng.integers(len(self.views), size=n)]
        points, span = self.variations.draw(rng, self.offsets, span, views)
        poses = self.skeleton.centred(points[:, 0])

        level = (rng.random((n, 1)) < 0.72) * rng.uniform(0, MOST_NOISE, (n, 1))
        noise = level * np.exp((rng.random((n, 1)) < 0.3) * rng.normal(0, 0.5, poses.shape[:2]))
        white = rng.uniform(0.05, 0.8, (n, 1))
        gains = np.stack([noise * np.sqrt(white), noise * np.sqrt(1 - white)], 2, dtype=np.float32)
        # A held frame repeats its noise too.
        held = np.minimum(np.arange(len(self.offsets)), np.where(span[:, :1] > 0, 99, 0))
        held[:, 2::2] = np.where(span[:, 1:] > 0, np.arange(2, len(self.offsets), 2), 0)
        rays = np.empty((*points.shape[:3], 2), np.float32)
        distances = random_distances(rng, n).astype(np.float32)
        _film(
            points,
            distances,
            self.noise,
            rng.integers(_TABLE, size=n),
            held,
            gains,
            self._seen(rng, poses),
            rays,
        )
        flickering = rays[: n // 12, 1:]
        flickering[rng.random(flickering.shape[:3]) < 0.15] = np.nan

        misjudged = rng.lognormal(0, 0.15, (n, 1))
        zoom = rng.lognormal(0, 0.25, n)
        windows = Windows(rays, noise * misjudged, span, rng.random(n) < 0.05, zoom)
        return Batch(windows, poses, views[:, :, 1])

    def _seen(self, rng: np.random.Generator, poses: np.ndarray) -> np.ndarray:
        """Which keypoints (n, K) are reported: all, a detector's set, fewer, or half a body."""
        n, K, _ = poses.shape
        chance = rng.random((n, K))
        paired = chance[:, np.minimum(np.arange(K), self.skeleton.twin)]
        kind, loss = rng.random((n, 1)), 0.6 * rng.random((n, 1)) ** 2
        often = 1 if self.skeleton.is_human else 2.5
        seen = paired >= np.maximum(self.absent, loss * (kind < 0.04 * often))
        seen &= rng.random((n, K)) >= loss * (np.abs(kind - 0.5) < 0.07 * often)
        angle = np.where(rng.random(n) < 0.6, np.pi / 2, rng.uniform(0, 2 * np.pi, n))[:, None]
        beyond = np.cos(angle) * poses[..., 0] + np.sin(angle) * poses[..., 1]
        edge = rng.uniform(-0.2, 1, (n, 1)) * beyond.max(axis=1, keepdims=True)
        seen &= (kind < 0.94) | (beyond < edge)
        seen[seen.sum(axis=1) < self.skeleton.fewest] = True
        return seen


@njit(cache=True, nogil=True, error_model="numpy")
def _film(
    points: np.ndarray,
    distances: np.ndarray,
    noise: np.ndarray,
    tracks: np.ndarray,
    held: np.ndarray,
    gains: np.ndarray,
    seen: np.ndarray,
    rays: np.ndarray,
) -> None:
    n, width, K, _ = rays.shape
    for i in range(n):
        for k in range(K):
            track, blank = tracks[i] + k, np.float32(0 if seen[i, k] else np.nan)
            for w in range(width):
                near = np.float32(1) / max(distances[i] + points[i, w, k, 2], np.float32(1))
                for c in range(2):
                    white, drift = noise[0, track, held[i, w], c], noise[1, track, held[i, w], c]
                    error = gains[i, k, 0] * white + gains[i, k, 1] * drift
                    rays[i, w, k, c] = (points[i, w, k, c] + error) * near + blank
