"""`Scene`: what stays the same over a track. One body, one camera, one tilt and one floor.

It is measured on a sample of the frames, and each frame is then lifted knowing it. Lengths are in
each track's own body sizes, and angles in radians.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from posekin.body.camera import unit
from posekin.lifting.features import hint
from posekin.lifting.fit.bones import revised
from posekin.lifting.fit.fitting import Fit
from posekin.lifting.input.lens import TILT_ERROR, Camera
from posekin.lifting.input.observations import Rays
from posekin.lifting.model import Model, joined, taken
from posekin.lifting.settings import Settings
from posekin.lifting.trend import Guess
from posekin.threads import in_chunks

MOST_SAMPLES = 200  # of one track
_ROUNDS = 3
_CHUNK_POINTS = 6000


@dataclass(frozen=True)
class Scene:
    """Each array has a row for each track.

    Attributes:
        lengths: (T, B) of the skeleton's links.
        up, up_error: (T, 3) the vertical in the camera's frame, and its error: infinite where
            there is no one vertical, as for a still or a moving camera.
        height: The camera's above the floor. NaN without a floor.
        size, size_error: The body's over that of the main one in its picture, and how unsure.
    """

    lengths: np.ndarray
    up: np.ndarray
    up_error: np.ndarray
    height: np.ndarray
    size: np.ndarray
    size_error: np.ndarray

    @classmethod
    def measure(cls, model: Model, seen: Rays, main: np.ndarray, camera: Camera) -> Self:
        """`main` (T,) is the track of the main body that each track's camera sees."""
        settings, n = model.settings, len(main)
        rows, track = _samples(seen, settings.sample_seconds)
        lengths = np.tile(model.skeleton.lengths.astype(np.float32), (n, 1))
        up, error, height = np.zeros((n, 3)), np.full(n, np.inf), np.full(n, np.nan)
        if not len(rows):
            return cls(lengths, up, error, height, np.ones(n), np.zeros(n))
        counts, view = np.bincount(track, minlength=n), main[track]
        looks = np.minimum(settings.looks / counts[track], 1)

        guess = _guessed(model, seen, rows, camera)
        lengths, points = _measure_body(model, guess, track, lengths)
        if camera.moving:
            return cls(lengths, up, error, height, np.ones(n), np.zeros(n))

        sure = looks / guess.up_error**2
        up = unit(_mean(guess.up, sure, view, n))[main]
        error = settings.tilt_error * _mean(guess.up_error, sure, view, n)[main]
        up, error = camera.vertical(up, np.where(counts > 0, error, np.inf))
        # Each sample gives one point of the floor, under those of its points that rest there.
        resting = planted(guess.contact)
        below = points - model.clearance[:, None] * up[track, None]
        feet = np.einsum("nk,nkc->nc", resting, below) / (resting.sum(axis=1)[:, None] + 1e-9)
        weights = np.minimum(resting.sum(axis=1), 1) * np.minimum(2 * looks, 0.5)
        up, error, height = _measure_floor(feet, weights, track, main, up, error, settings)
        place = _mean(feet, weights, track, n) / height[:, None]
        size, size_error = _sizes(place, height, error, main, settings)
        return cls(lengths, up, np.where(counts > 0, error, np.inf), height, size, size_error)

    @property
    def hint(self) -> np.ndarray:
        """The vertical as the trend takes it."""
        return hint(self.up, self.up_error)


def planted(contact: np.ndarray) -> np.ndarray:
    """How firmly to hold points that rest with the probability `contact`."""
    share = ((contact - 0.35) / 0.35).clip(0, 1)
    return share * share * (3 - 2 * share)


def _samples(seen: Rays, seconds: float) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spread rows of each track that has several, and their tracks."""
    bounds, times = seen.tracks.bounds, seen.tracks.seconds
    counts = np.diff(bounds)
    wanted = 2 + ((times[bounds[1:] - 1] - times[bounds[:-1]]) / seconds).astype(int)
    wanted = np.minimum(wanted, np.minimum(counts, MOST_SAMPLES)) * (counts > 1)
    track = np.arange(len(wanted)).repeat(wanted)
    place = (np.arange(len(track)) - (np.cumsum(wanted) - wanted)[track] + 0.5) / wanted[track]
    return bounds[track] + (place * counts[track]).astype(int), track


def _guessed(model: Model, seen: Rays, rows: np.ndarray, camera: Camera) -> Guess:
    """The trend's guess at some `rows`, of whose scene nothing is known."""

    def some(start: int, stop: int) -> Guess:
        windows = seen.windows(rows[start:stop], model.offsets, camera)
        return model.guess(windows, np.arange(start, stop) % 2 == 1)

    return joined(in_chunks(some, len(rows), chunk(model)))


def chunk(model: Model) -> int:
    """Rows in one piece of work."""
    return max(_CHUNK_POINTS // len(model.skeleton), 16)


def _measure_body(
    model: Model, guess: Guess, track: np.ndarray, lengths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The lengths that best explain each track's samples, and the samples' points (n, K, 3)."""
    skeleton, settings = model.skeleton, model.settings
    sampled, starts = np.unique(track, return_index=True)

    def some(start: int, stop: int) -> Fit:
        return model.fit(taken(guess, slice(start, stop)), lengths[track[start:stop]])

    for _ in range(_ROUNDS):
        fitted = joined(in_chunks(some, len(track), chunk(model)))
        sums = settings.sample_weight * np.add.reduceat([fitted.pull, fitted.stiffness], starts, 1)
        lengths[sampled] = revised(
            skeleton, lengths[sampled], sums[0], sums[1], skeleton.lengths, settings
        )
    return lengths, fitted.points[:, 0]


def _measure_floor(
    feet: np.ndarray,
    weights: np.ndarray,
    track: np.ndarray,
    main: np.ndarray,
    first: np.ndarray,
    error: np.ndarray,
    settings: Settings,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The plane through `feet` (n, 3) near the `first` vertical: its normal, error and distance.

    It is a robust regression, with a distance for each track and a normal for each camera. Stairs
    and slopes lie too far from the first vertical, and give no floor.
    """
    n, up, trust = len(main), first, weights
    prior = np.eye(3) / error.clip(0, 1)[:, None, None] ** 2
    for _ in range(5):
        depths = -np.sum(feet * up[track], axis=1)
        height = _mean(depths, trust, track, n)
        variance = (settings.floor_error**2 + (settings.depth_error * height) ** 2)[track]
        miss = height[track] - depths
        trust = weights / (1 + miss**2 / variance / 4)
        # A foot errs along its ray, which would tilt the plane, so take it where the ray lands.
        landed = feet * np.nan_to_num(height[track] / (depths + 1e-9)).clip(0.8, 1.25)[:, None]
        lever = landed - _mean(landed, trust, track, n)[track]
        lever -= np.sum(lever * up[track], axis=1, keepdims=True) * up[track]
        pulled = lever * (trust / variance)[:, None]
        matrix, force = prior.copy(), np.einsum("nij,nj->ni", prior, first - up)
        np.add.at(matrix, main[track], pulled[:, :, None] * lever[:, None])
        np.add.at(force, main[track], -pulled * miss[:, None])
        covariance = np.linalg.inv(matrix)[main]
        up = unit(up + np.einsum("nij,nj->ni", covariance, force[main]))
    level = np.linalg.norm(up - first, axis=1) < 3 * error + TILT_ERROR
    stands = level & (np.bincount(track, trust, n) > 0.4)
    ahead = unit(np.cross(up, [1, 0.01, 0]))  # the way in which the trend's vertical is unsure
    left = np.sqrt(np.einsum("ni,nij,nj->n", ahead, covariance, ahead))
    up, error = np.where(level[:, None], up, first), np.where(level, left, error)
    return up, error, np.where(stands, height, np.nan)


def _sizes(
    place: np.ndarray, height: np.ndarray, error: np.ndarray, main: np.ndarray, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """Bodies on one floor have sizes that give the camera one height.

    `place` (T, 3) is where each stands, in heights of the camera. A wrong tilt raises or lowers
    the floor between two that stand apart.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        ratio = np.log(height[main] / height)
    doubt = np.sum((place - place[main]) ** 2, axis=1) * error**2 + 2 * settings.depth_error**2
    share = np.nan_to_num(settings.size_spread**2 / (settings.size_spread**2 + doubt + 0 * ratio))
    left = np.sqrt(np.nan_to_num(share * doubt)) + (share == 0) * settings.size_spread / 2
    return np.exp(share * np.nan_to_num(ratio).clip(-1, 1)), left * (main != np.arange(len(main)))


def _mean(values: np.ndarray, weights: np.ndarray, group: np.ndarray, n: int) -> np.ndarray:
    """The weighted mean of `values` in each of `n` groups. Zero for an empty one."""
    sums = np.zeros((n, *values.shape[1:]))
    np.add.at(sums, group, (weights * values.T).T)
    return (sums.T / (np.bincount(group, weights, n) + 1e-12)).T
