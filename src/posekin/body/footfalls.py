"""When each foot leaves the ground and comes back to it.

A foot stands while some point of it is still against the ground. That needs no floor, so it holds
on stairs and under a wrong tilt; and the ground may move, as a treadmill's belt does. Lengths are
in legs (thigh plus shank), y is up, and samples are evenly spaced.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage


@dataclass(frozen=True)
class Settings:
    """Chosen on the walks, runs and jumps of the built-in human's training motion."""

    smoothing: float = 0.015  # seconds
    still: float = 0.28  # of a foot's top speed: nearly the speed of the walk
    slowest: float = 0.6  # legs a second: a foot that is slower is always still
    belt: float = 0.25  # of the body's speed: ground that seems slower than this is at rest
    stance: float = 0.05  # seconds, at least
    step: float = 0.1  # legs that a foot must move
    level: float = 0.08  # legs by which a foot that bears weight may seem above the other
    raised: float = 0.033  # legs above its place on the ground at which a foot is not yet down
    jump: float = 0.02  # the same, in a jump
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
    """Both feet over the ground, at m instants.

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
    def of(cls, seconds: np.ndarray, points: np.ndarray) -> "Feet":
        """From the feet's points in the room. The instants are midway between those given."""
        period = seconds[1] - seconds[0]
        points = ndimage.gaussian_filter1d(points, SETTINGS.smoothing / period, 0, mode="nearest")
        velocity, points = np.diff(points, axis=0) / period, (points[1:] + points[:-1]) / 2
        heights = points[..., 1].min(axis=2)
        sole = np.take_along_axis(velocity, points[..., 1:2].argmin(axis=2)[..., None], 2)[:, :, 0]
        body = ndimage.uniform_filter1d(velocity.mean(axis=(1, 2)), _samples(1, period), axis=0)
        # The ground moves as the lowest point does; and then, more exactly, as the still feet do.
        low = ndimage.percentile_filter(heights.min(axis=1), 30, _samples(0.6, period))
        stands = heights <= low[:, None]
        for _ in range(2):
            ground, at = np.zeros_like(body), np.nonzero(stands)[0]
            for axis in (0, 2) if len(at) else ():
                usual = ndimage.median_filter(sole[stands, axis], _samples(1.5, period))
                ground[:, axis] = np.interp(np.arange(len(body)), at, usual)
            pace = np.maximum(np.linalg.norm(body - ground, axis=1), SETTINGS.slowest)
            ground[np.linalg.norm(ground, axis=1) < SETTINGS.belt * pace] = 0
            speed = np.linalg.norm(velocity - ground[:, None, None], axis=3).min(axis=2)
            top = ndimage.maximum_filter1d(speed, _samples(2, period), axis=0)
            threshold = np.maximum(SETTINGS.still * top, SETTINGS.slowest)
            stands = speed < threshold
        points -= np.cumsum(ground * period, axis=0)[:, None, None]
        return cls(seconds[1:] - period / 2, points, speed, threshold)

    def in_the_air(self) -> np.ndarray:
        """(m, 2), without the pauses of a raised foot or the slips of a planted one."""
        air, period = self.speed > self.threshold, self.seconds[1] - self.seconds[0]
        heights, reach = self.points[..., 1].min(axis=2), round(0.15 / period)
        for foot, own in enumerate(heights.T):
            for a, b in runs(~air[:, foot]):
                around = own[[max(a - reach, 0), min(b - 1 + reach, len(own) - 1)]]
                air[a:b, foot] = (
                    (b - a) * period < SETTINGS.stance
                    or (own[a:b] - heights[a:b, 1 - foot]).min() > SETTINGS.level
                    or own[a:b].min() > around.max() + SETTINGS.level / 2  # the top of a jump
                )
            for a, b in runs(air[:, foot]):
                path = self.points[max(a - 1, 0) : b + 1, foot]
                moved = np.linalg.norm(path - path[0], axis=2).min(axis=1).max()
                air[a:b, foot] = moved > SETTINGS.step
        return air

    def crossing(self, foot: int, near: float, leaving: bool, is_jump: bool = False) -> float:
        """When, `near` a time, a foot starts or ceases to be both still and down at its level.

        A jump is timed by height alone, since smoothing smears a sudden change of speed.
        """
        window = near + np.linspace(-0.1, 0.1, 101)
        a, b = np.searchsorted(self.seconds, window[[0, -1]])
        some = slice(max(a - 1, 0), b + 1)
        height = np.interp(window, self.seconds[some], self.points[some, foot, :, 1].min(axis=1))
        level = height[(window < near) == leaving].min()
        excess = np.interp(
            window, self.seconds[some], self.speed[some, foot] - self.threshold[some, foot]
        )
        if is_jump:
            up = height > level + SETTINGS.jump
        else:
            up = (excess > 0) | (height > level + SETTINGS.raised)
        return float(window[0] + np.mean(up != leaving) * np.ptp(window))

    def place(self, foot: int, time: float) -> np.ndarray:
        """(k, 3) a foot's points at the first instant after `time`."""
        return self.points[
            min(int(np.searchsorted(self.seconds, time)), len(self.seconds) - 1), foot
        ]


def runs(flags: np.ndarray) -> list[list[int]]:
    """The start and stop of each run of true values."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()


def _samples(seconds: float, period: float) -> int:
    return 2 * round(seconds / period / 2) + 1
