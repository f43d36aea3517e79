"""The stages of lifting that treat each frame alone. Lengths are in body sizes."""

from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from posekin.body.skeleton import Skeleton
from posekin.lifting.bones import stiffen
from posekin.lifting.experts import Experts, Proposal
from posekin.lifting.features import Windows
from posekin.lifting.fitting import Fit, fit
from posekin.lifting.trend import Trend
from posekin.numerics.search import checked
from posekin.order.constraints import OrderConstraints
from posekin.storage.archive import State

NOISE_LEVELS = (0.0, 0.04)  # body sizes, at which the error bars are calibrated
LEAST_TRUST = 0.004
Rows = TypeVar("Rows")


@dataclass(frozen=True)
class Candidates:
    """The experts' `proposal` for n frames, and what it is to be fitted to.

    `rays` (n, K, 2), `noise` (n, K) and `up` (n, 3) are in the frame after `turns` (n, 3, 3).
    """

    proposal: Proposal
    turns: np.ndarray
    rays: np.ndarray
    noise: np.ndarray
    up: np.ndarray


@dataclass(frozen=True)
class Frames:
    """Fitted hypotheses for n frames, in the camera's frame.

    Attributes:
        hypotheses, weights: (n, T, K, 3) about the root, and (n, T).
        mean, variances: (n, K, 3) of their mixture, before calibration.
        root, up: (n, 3).
        misfit, trust: (n,) as in `Fit` and `Proposal`.
    """

    hypotheses: np.ndarray
    weights: np.ndarray
    mean: np.ndarray
    variances: np.ndarray
    root: np.ndarray
    up: np.ndarray
    misfit: np.ndarray
    trust: np.ndarray


@dataclass(frozen=True)
class Model:
    """All that a Lifter has learned, apart from repair.

    Attributes:
        hinges: Order constraints that keep knees and the like from bending backwards.
        surprise: The trend's mean error on movements that it has not met, in its own scales.
        widening: (2, 3) factors on the variances, for each of `NOISE_LEVELS` and each axis.
        worst_misfit: Beyond it a frame is unfamiliar.
    """

    trend: Trend
    experts: Experts
    hinges: OrderConstraints | None
    surprise: float
    widening: np.ndarray
    worst_misfit: float

    @property
    def skeleton(self) -> Skeleton:
        return self.trend.skeleton

    def propose(self, windows: Windows) -> Candidates:
        """From windows to the experts' hypotheses."""
        guess = self.trend.guess(windows)
        turns = guess.features.turns
        rays = windows.rays[:, 0] @ turns[:, :, :2].transpose(0, 2, 1) + turns[:, None, :, 2]
        rays = rays[..., :2] / np.maximum(rays[..., 2:], np.float32(0.05))
        return Candidates(self.experts.propose(guess), turns, rays, windows.noise, guess.up)

    def fit(self, some: Candidates, lengths: np.ndarray) -> Fit:
        """Fit the hypotheses to the rays, and to `lengths` (n, B)."""
        return fit(
            some.proposal, self.experts.correlation, some.rays, some.noise, self.skeleton, lengths
        )

    def frames(self, some: Candidates, fitted: Fit) -> Frames:
        """Back in the camera's frame, with the mixture's moments."""
        turns, weights, shape = some.turns, some.proposal.weights, fitted.poses.shape
        hypotheses = (fitted.poses.reshape(len(turns), -1, 3) @ turns).reshape(shape)
        mean = mixed(weights, hypotheses)
        variances = mixed(weights, (hypotheses - mean[:, None]) ** 2) + fitted.variances @ turns**2
        root, up = (weights[:, None] @ fitted.roots @ turns)[:, 0], (some.up[:, None] @ turns)[:, 0]
        up /= np.sqrt((up * up).sum(axis=1, keepdims=True)) + 1e-12
        return Frames(
            hypotheses, weights, mean, variances, root, up, fitted.misfit, some.proposal.trust
        )

    def real(self, poses: np.ndarray, variances: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """The nearest poses (n, K, 3) that a body with `lengths` (n, B) can take."""
        steady = self.skeleton.steady
        pairs, lengths = self.skeleton.links[steady], lengths[:, steady]
        variances = variances + np.float32(1e-8)
        poses = stiffen(poses, variances, pairs, lengths)
        if self.hinges is not None:
            wrong = np.arange(len(poses))
            for _ in range(3):  # each step undoes a little of the other
                wrong = wrong[self.hinges.scores(poses[wrong]) > self.hinges.threshold_]
                if not len(wrong):
                    break
                bent = self.hinges.transform(poses[wrong], confidence=1 / variances[wrong])
                poses[wrong] = stiffen(bent, variances[wrong], pairs, lengths[wrong])
        return self.skeleton.centred(poses)

    def doubts(self, frames: Frames, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Calibrated variances (n, K, 3) at `noise` (n,), and which frames are unfamiliar."""
        share = np.minimum(noise / NOISE_LEVELS[1], 1)[:, None]
        widening = (1 - share) * self.widening[0] + share * self.widening[1]
        excess = np.maximum(frames.misfit / self.worst_misfit, 1)
        variances = frames.variances * (widening * excess[:, None])[:, None].astype(np.float32)
        return variances, (excess > 1) | (frames.trust < LEAST_TRUST)

    def state(self) -> State:
        hinges = self.hinges.state(examples=False) if self.hinges else None
        return vars(self) | {
            "trend": self.trend.state(),
            "experts": self.experts.state(),
            "hinges": hinges,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        trend = Trend.from_state(state["trend"])
        return cls(
            trend,
            Experts.from_state(state["experts"], trend),
            OrderConstraints.from_state(state["hinges"]) if state["hinges"] else None,
            float(state["surprise"]),
            checked(state["widening"], 2, 3),
            float(state["worst_misfit"]),
        )


def mixed(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The mean of `values` (n, T, K, 3) under `weights` (n, T)."""
    return (weights[:, None] @ values.reshape(*weights.shape, -1)).reshape(len(values), -1, 3)


def taken(rows: Rows, index: slice | np.ndarray) -> Rows:
    """Some rows of a dataclass of arrays, which may be nested."""
    if isinstance(rows, np.ndarray):
        return rows[index]  # type: ignore[return-value]
    return type(rows)(*(taken(part, index) for part in vars(rows).values()))


def joined(parts: list[Rows]) -> Rows:
    """Dataclasses of arrays, one after the other."""
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)  # type: ignore[arg-type, return-value]
    fields = zip(*(vars(part).values() for part in parts), strict=True)
    return type(parts[0])(*(joined(list(field)) for field in fields))
