"""When each foot leaves the ground and comes back to it.

A foot stands while some point of it is still against the ground. That needs no floor, so it holds
on stairs and under a wrong tilt; and the ground may move, as a treadmill's belt does. Lengths are
in legs (thigh plus shank), y is up, and samples are evenly spaced.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.linalg import norm
from scipy import ndimage

LEVEL = np.array([1, 0, 1])


@dataclass(frozen=True)
class Settings:
    """Chosen on recorded walks, runs and jumps, both exact and filmed."""

    smoothing: float = 0.015  # seconds
    still: float = 0.32  # of a foot's top speed: about the speed of the walk
    slowest: float = 0.6  # legs a second: a foot that is slower is always still
    fastest: float = 1.7  # legs a second: one that is faster has not struck yet
    under: float = 0.2  # legs from below the hips, within which a foot is in mid-stance
    belt: float = 0.33  # of the speed that counts as still: feet that slip more are on a belt
    wander: float = 1.5  # times as much slip with the path as without, beyond which it is dropped
    stance: float = 0.05  # seconds, at least
    swing: float = 0.09  # seconds, at least
    step: float = 0.1  # legs that a foot must move
    bearing: float = 0.08  # legs by which a foot that bears weight may seem above the other
    raised: float = 0.033  # legs above its place on the ground at which a foot is not yet down
    airborne: float = 0.02  # the same, in a jump
    seated: float = 42.0  # degrees from the vertical, of the two thighs' mean; cyclists have more
    together: float = 0.1  # seconds between two feet that take off or land as one
    flight: tuple[float, float] = (0.15, 1.5)  # seconds that a jump can last
    leap: float = 0.35  # seconds from one foot to the other, beyond a runner's
    stride: float = 4.0  # seconds, at most
    pause: float = 0.9  # the share of a stride on the ground beyond which the walk has stopped
    gap: float = 0.15  # seconds without a pose that are bridged
    timing: float = 0.012  # seconds: the error of an event's time on exact motion


SETTINGS = Settings()


@dataclass(frozen=True)
class Feet:
    """Both feet, at m instants.

    Attributes:
        seconds: (m,).
        points: (m, 2, k, 3) over the ground, so that a treadmill's walker travels.
        speed, threshold: (m, 2). That of each foot's slowest point, and what counts as still.
    """

    seconds: np.ndarray
    points: np.ndarray
    speed: np.ndarray
    threshold: np.ndarray

    @classmethod
    def of(cls, seconds: np.ndarray, points: np.ndarray, hips: np.ndarray) -> Self:
        """From the feet's points and the hips' middle (m + 1, 3), at the instants between theirs.

        One camera can know a pose far better than its path. If the feet keep much stiller without
        the path, their speed is taken as if on a treadmill.
        """
        period = seconds[1] - seconds[0]
        blur = SETTINGS.smoothing / period
        about = ndimage.gaussian_filter1d(points - hips[:, None, None] * LEVEL, blur, 0)
        path = ndimage.gaussian_filter1d(hips * LEVEL, blur, 0, mode="nearest")[:, None, None]
        own, carried = np.diff(about, axis=0) / period, np.diff(path, axis=0) / period
        about, path = (about[1:] + about[:-1]) / 2, (path[1:] + path[:-1]) / 2
        belt, *as_given = _against_ground(about, own + carried, period)
        _, *in_place = _against_ground(about, own, period)
        slips = [np.quantile(speed.min(axis=1), 0.35) for speed, _ in (as_given, in_place)]
        points = about + path - np.cumsum(belt * period, axis=0)[:, None, None]
        speed, threshold = in_place if slips[0] > SETTINGS.wander * slips[1] else as_given
        return cls(seconds[1:] - period / 2, points, speed, threshold)

    def swings(self) -> tuple[np.ndarray, np.ndarray]:
        """(m, 2) whether each foot is off the ground, and whether that is to take a step.

        A raised foot that pauses is still off it, and a planted one that slips is not.
        """
        air, period = self.speed > self.threshold, self.seconds[1] - self.seconds[0]
        heights, reach = self.points[..., 1].min(axis=2), round(0.15 / period)
        apart, steps = (self.points[:, 0] - self.points[:, 1]).mean(axis=1), np.zeros_like(air)
        for foot, own in enumerate(heights.T):
            for a, b in runs(~air[:, foot]):
                around = own[[max(a - reach, 0), min(b - 1 + reach, len(own) - 1)]]
                air[a:b, foot] = (
                    (b - a) * period < SETTINGS.stance
                    or (own[a:b] - heights[a:b, 1 - foot]).min() > SETTINGS.bearing
                    or own[a:b].min() > around.max() + SETTINGS.bearing / 2  # the top of a jump
                )
            for a, b in runs(air[:, foot]):
                path = self.points[max(a - 1, 0) : b + 1, foot]
                air[a:b, foot] = norm(path - path[0], axis=2).min(axis=1).max() > SETTINGS.step
                lasts = (b - a) * period > SETTINGS.swing or a == 0 or b == len(air)
                steps[a:b, foot] = lasts and norm(np.ptp(apart[a:b], axis=0)) > SETTINGS.step
        return air, steps & air

    def crossing(self, foot: int, near: float, leaving: bool, is_jump: bool = False) -> float:
        """When, `near` a time, a foot starts or ceases to be both still and down at its level.

        A jump is timed by height alone, since smoothing smears a sudden change of speed.
        """
        window = near + np.linspace(-0.1, 0.1, 101)
        a, b = np.searchsorted(self.seconds, window[[0, -1]])
        some = slice(max(a - 1, 0), b + 1)
        excess = self.speed[some, foot] - np.minimum(self.threshold[some, foot], SETTINGS.fastest)
        height = np.interp(window, self.seconds[some], self.points[some, foot, :, 1].min(axis=1))
        height -= height[(window < near) == leaving].min()
        up = height > (SETTINGS.airborne if is_jump else SETTINGS.raised)
        if not is_jump:
            up |= np.interp(window, self.seconds[some], excess) > 0
        return float(window[0] + np.mean(up != leaving) * np.ptp(window))

    def place(self, foot: int, time: float) -> np.ndarray:
        """(k, 3) a foot's points at the first instant after `time`."""
        return self.points[np.searchsorted(self.seconds[:-1], time), foot]


def _against_ground(
    about: np.ndarray, velocity: np.ndarray, period: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The ground's velocity (m, 3), and then `speed` and `threshold`, for points `about` the hips.

    The ground is at rest wherever a foot is for much of the time. Elsewhere it moves as the lowest
    point does; and then, more exactly, as the feet in mid-stance do.
    """
    heights, lowest = about[..., 1].min(axis=2), about[..., 1:2].argmin(axis=2)[..., None]
    sole, second = np.take_along_axis(velocity, lowest, 2)[:, :, 0], 2 * round(0.5 / period) + 1

    def speeds(ground: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        speed = norm(velocity - ground[:, None, None], axis=3).min(axis=2)
        top = ndimage.maximum_filter1d(speed, 2 * second, axis=0)
        return speed, np.maximum(SETTINGS.still * top, SETTINGS.slowest)

    speed, threshold = speeds(ground := np.zeros((len(about), 3)))
    slip = ndimage.percentile_filter((speed / threshold).min(axis=1), 30, 2 * second)
    stands = heights <= ndimage.percentile_filter(heights.min(axis=1), 40, second // 2)[:, None]
    for _ in range(2):
        for axis in (0, 2) if stands.any() else ():
            usual = ndimage.median_filter(sole[stands, axis], second)
            ground[:, axis] = np.interp(np.arange(len(about)), np.nonzero(stands)[0], usual)
        ground[slip < SETTINGS.belt] = 0
        speed, threshold = speeds(ground)
        stands = (speed < threshold) & (norm(about.mean(axis=2) * LEVEL, axis=2) < SETTINGS.under)
    return ground, speed, threshold


def runs(flags: np.ndarray) -> list[list[int]]:
    """The start and stop of each run of true values."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()
