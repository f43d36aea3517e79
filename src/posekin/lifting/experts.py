"""Hypotheses: local GP experts on what the trend misses, near in its metric and in their error."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from posekin.gp.engine import Engine
from posekin.gp.settings import Settings
from posekin.lifting.examples import Examples
from posekin.lifting.trend import Guess, Trend
from posekin.numerics.search import checked
from posekin.storage.archive import State
from posekin.threads import in_chunks

N_HYPOTHESES = 10
METRIC_DIMS = 32
CAUTION = 0.4  # the share of the experts' common correction that is taken for chance
SETTINGS = Settings(n_experts=N_HYPOTHESES, expert_size=24, pose_weight=3.0, half=True)


@dataclass(frozen=True)
class Proposal:
    """The experts' mixture for n frames, in the frame and units of their `Guess`.

    Attributes:
        poses: (n, T, K, 3).
        weights: (n, T).
        spread: (n, K, 3) the standard deviation that remains within a hypothesis.
        trust: (n,) the share of the library's frames that look less familiar.
    """

    poses: np.ndarray
    weights: np.ndarray
    spread: np.ndarray
    trust: np.ndarray


@dataclass(frozen=True)
class Experts:
    """An engine from the `metric` of a guess to its error, in the guess's own scales.

    `correlation` (3K, 3K) says how the coordinates err together.
    """

    engine: Engine
    metric: np.ndarray
    correlation: np.ndarray

    @classmethod
    def fit(
        cls, trend: Trend, examples: Examples, n: int, surprise: float, rng: np.random.Generator
    ) -> tuple[Self, float]:
        """Learn from `n` fresh examples.

        The trend has met these movements before, so its errors are too small. They are enlarged
        to the `surprise` that was measured on movements that it had not met. That factor is
        returned too.
        """
        from posekin.gp.fitting import fit_engine

        hidden, errors, scales = tried(trend, examples, n, rng)
        optimism = max(surprise / float(np.abs(errors).mean()), 1.0)
        metric = np.linalg.eigh(np.cov(hidden[:10_000].T))[1][:, -METRIC_DIMS:].astype(np.float32)
        errors = optimism * errors.clip(-10, 10)
        engine = fit_engine(
            hidden @ metric, errors, SETTINGS, pose=errors * scales.mean(axis=0), random_state=rng
        )
        products = errors.T @ errors + 1e-3 * n * np.eye(errors.shape[1])
        correlation = products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))
        return cls(engine, metric, correlation.astype(np.float32)), optimism

    def propose(self, guess: Guess) -> Proposal:
        """Ask the experts nearest to each frame."""
        mixture = self.engine.predict_chunk(guess.hidden @ self.metric)
        weights = mixture.weights.astype(np.float32)
        errors = mixture.means - CAUTION * (weights[:, None] @ mixture.means)
        errors = errors.reshape(*weights.shape, -1, 3)
        within = np.sqrt(weights[:, None] @ mixture.variances).reshape(guess.scales.shape)
        poses = guess.poses[:, None] + guess.scales[:, None] * errors
        return Proposal(poses, weights, guess.scales * within, self.engine.trust(mixture))

    def taking(self, rows: np.ndarray) -> Self:
        """With only these examples."""
        return replace(self, engine=self.engine.take(rows))

    def state(self) -> State:
        return vars(self) | {"engine": self.engine.state()}

    @classmethod
    def from_state(cls, state: State, trend: Trend) -> Self:
        engine, n_values = Engine.from_state(state["engine"]), 3 * len(trend.skeleton)
        checked(engine.database.outputs[:1], 1, n_values)
        if engine.settings.n_experts != N_HYPOTHESES:
            raise ValueError("its experts are inconsistent")
        metric = checked(state["metric"], len(trend.network.weights[-1]), None)
        return cls(engine, metric, checked(state["correlation"], n_values, n_values))


def tried(trend: Trend, examples: Examples, n: int, rng: np.random.Generator) -> list[np.ndarray]:
    """For `n` fresh examples: the trend's hidden layer, its errors (n, 3K) and their scales."""
    seed = int(rng.integers(2**63))

    def some(start: int, stop: int) -> tuple[np.ndarray, ...]:
        batch = examples.draw(np.random.default_rng([seed, start]), stop - start)
        guess = trend.guess(batch.windows)
        return guess.hidden, guess.errors(batch), guess.scales.reshape(stop - start, -1)

    return [np.concatenate(parts) for parts in zip(*in_chunks(some, n, 512), strict=True)]
