"""A body on its floor: planted feet stay put, and in the air it falls at g.

Each is one more term in a least-squares fit over time, and counts only where the frames bear it
out. So a treadmill, stairs, water or a camera that moves are not forced onto a floor. Lengths are
in body sizes, in the camera's frame. A track and its hypotheses go through the same fit.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from posekin.lifting.fit.scene import planted
from posekin.lifting.settings import Settings
from posekin.numerics.banded import Term, derivative, least_squares


@dataclass(frozen=True)
class Footing:
    """For n rows.

    Attributes:
        step: (n,) seconds since the row before, infinite where a run starts.
        feet: (F,) the keypoints that ever rest.
        resting, still: (n, F) how firmly each is on the floor, and how firmly in one place.
        clearance: (F,) their heights when they rest.
        floor: (n, 4) the vertical and the camera's height, or zeros where there is no floor.
    """

    step: np.ndarray
    feet: np.ndarray
    resting: np.ndarray
    still: np.ndarray
    clearance: np.ndarray
    floor: np.ndarray

    @classmethod
    def of(
        cls,
        points: np.ndarray,
        contact: np.ndarray,
        clearance: np.ndarray,
        floor: np.ndarray,
        step: np.ndarray,
        settings: Settings,
    ) -> Self:
        """Judge the trend's `contact` (n, K) and the scene's `floor` by `points` (n, K, 3)."""
        feet = np.flatnonzero(contact.max(axis=0) > 0.4)
        has_floor, floor = np.isfinite(floor[:, 3]), np.nan_to_num(floor)
        resting = planted(contact[:, feet])
        moves = np.diff(points, axis=0, prepend=points[:1])
        velocity = moves / step.astype(np.float32)[:, None, None]
        # The trend is a frame or two out at a take-off or a landing, where the picture is not.
        rising = np.abs(np.einsum("nkc,nc->nk", velocity[:, feet, :2], floor[:, :2]))
        resting /= 1 + (np.minimum(rising, np.roll(rising, -1, axis=0)) / settings.leaving) ** 8
        # Depth is the less sure, and a wrong focal length makes feet seem to slide in it.
        velocity[..., 2] *= 0.3
        both = np.minimum(resting, np.roll(resting, 1, axis=0)) * np.isfinite(step)[:, None]
        body = velocity.mean(axis=1, keepdims=True).repeat(len(feet), axis=1)
        pooled = _pooled(np.concatenate([velocity[:, feet], body], axis=2), both, step, 0, settings)
        sliding, travel = np.linalg.norm(pooled.reshape(-1, 2, 3), axis=2).T
        # Smoothing gives a runner's feet some of the body's speed.
        still = resting / (1 + (sliding / (settings.sliding + 0.25 * travel))[:, None] ** 8)

        heights = np.einsum("nkc,nc->nk", points[:, feet], floor[:, :3]) + floor[:, 3:]
        heights -= clearance[feet]
        usual = np.hypot(settings.floor_error, settings.depth_error * floor[:, 3:])
        off = _pooled(np.abs(heights / usual)[..., None], resting, step, 10, settings)[:, 0]
        floor = floor * (has_floor & (off < 3))[:, None]
        return cls(step, feet, resting, still, clearance[feet], floor)

    def path(
        self,
        roots: np.ndarray,
        poses: np.ndarray,
        seconds: np.ndarray,
        doubt: np.ndarray,
        g: np.ndarray,
        focal_error: float,
        settings: Settings,
    ) -> np.ndarray:
        """The path (n, T, 3) of `poses` (n, T, K, 3), from each frame's own `roots` (n, 3).

        It is smoothed over `seconds` (n,). `doubt` (n, K) is each point's variance in depth, and
        `g` (n,) is gravity, or NaN if the scale is unknown.
        Weights are per second, and that of a frame's own distance from the camera is 1.
        """
        distance = np.linalg.norm(roots, axis=1)
        ray, count = roots / distance[:, None], poses.shape[1]
        along, up, eye = _outer(ray), self.floor[:, :3], np.eye(3)
        feet, origin = poses.take(self.feet, axis=2), roots[:1, None]
        (one, now), (slope, between), (bend, around) = (derivative(self.step, i) for i in range(3))
        seen = settings.depth_smoothing**4 * (eye - along) + along
        inertia = (settings.depth_smoothing * seconds[1:-1]) ** 4 * around
        terms = [
            Term(one, now[:, None, None] * seen, (roots - roots[0])[..., None].repeat(count, 2)),
            Term(bend, inertia[:, None, None] * eye),
        ]

        held = np.minimum(self.still[1:], self.still[:-1])
        strides = _weighted(np.diff(feet, axis=0), held) * slope[:, 1, None, None]
        weight = settings.footing**2 * between * np.minimum(held.sum(axis=1), 1)
        # An unsure foot passes its changes of mind on to the path.
        unsure = np.sum(held * doubt[1:, self.feet], axis=1) / (held.sum(axis=1) + 1e-9)
        weight /= 1 + (unsure / settings.sure_foot**2) ** 2
        # Strides are a little off in length, so a known focal length soon gives a better distance.
        speeds = np.linalg.norm(strides[:, 0], axis=1)
        weight /= 1 + (speeds * settings.stride_error / focal_error) ** 2
        terms.append(Term(slope, weight[:, None, None] * eye, -strides.swapaxes(1, 2)))

        below = _weighted(feet, self.resting) + origin
        clearance = self.resting @ self.clearance / (self.resting.sum(axis=1) + 1e-9)
        height = self.floor[:, 3] - clearance
        weight = (settings.depth_error * distance / settings.floor_error / 2) ** 2
        weight *= now * np.minimum(self.resting.sum(axis=1), 1)
        rest = -below - (height[:, None] * up)[:, None]
        terms.append(Term(one, weight[:, None, None] * _outer(up), rest.swapaxes(1, 2)))

        shape = len(roots), 3, count
        path = least_squares(terms, shape)
        if (flying := self._flying(path[..., 0], g, settings))[1:-1].any():
            fall = -np.nan_to_num(g[1:-1, None] * flying[1:-1, None] * up[1:-1])[..., None]
            weight = (inertia * (1 + 30 * flying[1:-1]))[:, None, None] * eye
            terms[1] = Term(bend, weight, fall.repeat(shape[2], axis=2))
            path = least_squares(terms, shape)
        return (path.swapaxes(1, 2) + origin).astype(np.float32)

    def plant(self, points: np.ndarray, settings: Settings) -> None:
        """Hold the planted ones of `points` (n, T, K, 3) still, and let go of them gently."""
        n, count, _, _ = points.shape
        (one, now), (slope, between) = (derivative(self.step, i) for i in range(2))
        gentle = Term(slope, ((2 * settings.smoothing) ** 2 * between)[:, None, None])
        for k, still in zip(self.feet, self.still.T, strict=True):
            weight = settings.planting**2 * between * np.minimum(still[1:], still[:-1]) ** 2
            moves = np.diff(points[:, :, k], axis=0).reshape(n - 1, 1, 3 * count)
            held = Term(slope, weight[:, None, None], -moves * slope[:, 1:, None])
            terms = [Term(one, now[:, None, None]), gentle, held]
            points[:, :, k] += least_squares(terms, (n, 1, 3 * count)).reshape(n, count, 3)

    def _flying(self, path: np.ndarray, g: np.ndarray, settings: Settings) -> np.ndarray:
        """(n,) the rows of short spells off the floor, in which `path` (n, 3) does fall."""
        linked = np.isfinite(self.step)
        free = (self.resting.sum(axis=1) < 0.2) & self.floor.any(axis=1)
        free &= np.roll(free, 1) & np.roll(free, -1) & linked & np.roll(linked, -1)
        spell, step = np.cumsum(free & ~np.roll(free, 1)) * free, np.where(linked, self.step, 1)
        rising = np.sum(np.diff(path, axis=0, prepend=path[:1]) * self.floor[:, :3], axis=1) / step
        lost, seconds = (np.bincount(spell, a) for a in (rising - np.roll(rising, -1), step))
        share = (lost / (seconds + 1e-9))[spell] / g
        brief = (settings.flights[0] <= seconds[spell]) & (seconds[spell] <= settings.flights[1])
        return free & brief & (np.abs(share - 0.9) < 0.4)


def _outer(vectors: np.ndarray) -> np.ndarray:
    return vectors[:, :, None] * vectors[:, None]


def _weighted(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mean (n, T, C) of `values` (n, T, F, C) under `weights` (n, F)."""
    shares = (weights / (weights.sum(axis=1, keepdims=True) + 1e-9)).astype(np.float32)
    return (shares[:, None, None] @ values)[:, :, 0]


def _pooled(
    values: np.ndarray, weights: np.ndarray, step: np.ndarray, unknown: float, settings: Settings
) -> np.ndarray:
    """The mean (n, C) of `values` (n, F, C) nearby in time, or `unknown` far from any `weights`."""
    (one, now), (slope, between) = (derivative(step, i) for i in range(2))
    weight = np.minimum(weights.sum(axis=1), 1)[:, None] + 0.01
    mean = (weight - 0.01) * _weighted(values[:, None], weights)[:, 0] + 0.01 * unknown
    terms = [
        Term(one, (now[:, None] * weight)[..., None], (mean / weight)[:, None]),
        Term(slope, (settings.pooling**2 * between)[:, None, None]),
    ]
    return least_squares(terms, (len(step), 1, values.shape[2]))[:, 0]
