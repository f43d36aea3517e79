"""`Model`: what a Lifter has learned, and the stages that treat each frame alone."""

from dataclasses import dataclass
from typing import Annotated, TypeVar

import numpy as np

from posekin.body.skeleton import Skeleton
from posekin.lifting.features import Windows
from posekin.lifting.fit.bones import stiffen
from posekin.lifting.fit.fitting import Fit, fit
from posekin.lifting.proposer import Proposer
from posekin.lifting.settings import Settings
from posekin.lifting.trend import Guess
from posekin.order.constraints import OrderConstraints
from posekin.storage.fields import Record, Shape, State

NOISE_LEVELS = (0.0, 0.04)  # body sizes, at which the error bars are calibrated
Rows = TypeVar("Rows")


@dataclass(frozen=True)
class Model(Record):
    """Lengths are in body sizes.

    Attributes:
        hinges: Order constraints that keep knees and the like from bending backwards.
        clearance: (K,) each keypoint's height when it rests on the floor.
        surprise: The trend's mean error on movements that it has not met, in its own scales.
        widening: (2, 3) factors on the variances, for each of `NOISE_LEVELS` and each axis.
        worst_misfit: Beyond it a frame is unfamiliar.
    """

    proposer: Proposer
    hinges: OrderConstraints | None
    clearance: Annotated[np.ndarray, Shape("K")]
    surprise: float
    widening: Annotated[np.ndarray, Shape(2, 3)]
    worst_misfit: float
    settings: Settings

    @property
    def skeleton(self) -> Skeleton:
        return self.proposer.trend.skeleton

    @property
    def offsets(self) -> np.ndarray:
        return self.proposer.trend.offsets

    def guess(self, windows: Windows, mirrored: np.ndarray | None = None) -> Guess:
        """The trend's, from the keypoints that it is shown."""
        return self.proposer.trend.guess(windows, mirrored, self.settings.withheld)

    def fit(self, guess: Guess, lengths: np.ndarray, errors: np.ndarray | None = None) -> Fit:
        """Fit a guess, and its hypotheses if `errors` are given, to its rays and to `lengths`."""
        covariance = self.proposer.covariance
        errors = np.empty((len(lengths), 0, len(covariance))) if errors is None else errors
        return fit(guess, errors, covariance, lengths, self.skeleton, self.settings)

    def doubts(
        self, fitted: Fit, level: np.ndarray, offset: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Calibrated variances (n, K, 3) at a noise `level` (n,), and which rows misfit."""
        share = np.minimum(np.hypot(level, offset) / NOISE_LEVELS[1], 1)[:, None]
        widening = (1 - share) * self.widening[0] + share * self.widening[1]
        excess = np.maximum(fitted.misfit / self.worst_misfit, 1)
        widening *= excess[:, None]
        variances = fitted.variances * widening[:, None].astype(np.float32)
        variances += np.float32(1e-8 + (self.settings.offset_share * offset) ** 2)
        return variances, excess > 1

    def make_real(
        self,
        points: np.ndarray,
        give: np.ndarray,
        lengths: np.ndarray,
        floor: np.ndarray,
        every: int = 1,
    ) -> None:
        """Give `points` (n, T, K, 3) exact bones and knees that bend forwards. See `stiffen`.

        The first of the T has `lengths` (n, B). Each other has a build of its own near them.
        Knees are looked at in `every` so many rows, and around those that are wrong.
        """
        skeleton, steady = self.skeleton, self.skeleton.steady
        pairs, lengths = skeleton.links[steady], lengths[:, steady]
        chance = _BUILDS[skeleton.kinds[steady] % len(_BUILDS), : points.shape[1]]
        builds = 1 + self.settings.build_error * chance
        stiffen(points, give, pairs, lengths, builds, floor)
        if self.hinges is None:
            return
        near = self.hinges.scores(points[::every, 0]) > self.hinges.threshold_ / every
        near |= np.roll(near, -1) & (every > 1)
        wrong = np.flatnonzero(near.repeat(every)[: len(points)])
        for _ in range(3 if len(wrong) else 0):  # each step undoes a little of the other
            wrong = wrong[self.hinges.scores(points[wrong, 0]) > self.hinges.threshold_]
            if not len(wrong):
                break
            bent = self.hinges.transform(points[wrong, 0], confidence=1 / give[wrong])
            bent = np.ascontiguousarray(bent[:, None], np.float32)
            stiffen(bent, give[wrong], pairs, lengths[wrong], builds, floor[wrong])
            points[wrong, :1] = bent

    def state(self) -> State:
        return super().state() | {"hinges": self.hinges and self.hinges.state(examples=False)}

    def check(self) -> None:
        if len(self.clearance) != len(self.skeleton):
            raise ValueError("its floor does not fit its skeleton")


_BUILDS = np.random.default_rng(0).standard_normal((64, 16)) * (np.arange(16) > 0)


def taken(rows: Rows, index: slice | np.ndarray) -> Rows:
    """Some rows of a dataclass of arrays."""
    return type(rows)(*(part[index] for part in vars(rows).values()))


def joined(parts: list[Rows]) -> Rows:
    """Dataclasses of arrays, one after the other."""
    fields = zip(*(vars(part).values() for part in parts), strict=True)
    return parts[0] if len(parts) == 1 else type(parts[0])(*map(np.concatenate, fields))
