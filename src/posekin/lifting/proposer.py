"""`Proposer`: a network's guess at a pose, and local GP experts on how it may be wrong."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from posekin.gp.engine import Engine
from posekin.gp.mixture import Mixture
from posekin.gp.settings import Settings as EngineSettings
from posekin.lifting.examples import Examples
from posekin.lifting.settings import Settings
from posekin.lifting.trend import Trend
from posekin.storage.fields import Record, Shape
from posekin.threads import in_chunks

N_HYPOTHESES = 10
_METRIC_DIMS = 32
_ENGINE = EngineSettings(n_experts=N_HYPOTHESES, expert_size=24, pose_weight=3.0, half=True)
_N_DRAWS = 128  # passing errors, after which they repeat
# Errors have heavy tails, so some hypotheses stay near their expert and others stray. RMS 1.
_RADII = np.linspace(0.1, 1.63, N_HYPOTHESES, dtype=np.float32)[:, None]


@dataclass(frozen=True)
class Proposer(Record):
    """The experts go from the `metric` of the trend's last layer to its error, in its own scales.

    `covariance` says how the coordinates err together, in those scales too.
    """

    trend: Trend
    engine: Engine
    metric: Annotated[np.ndarray, Shape("H", "M")]
    covariance: Annotated[np.ndarray, Shape("D", "D")]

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
        metric = np.linalg.eigh(np.cov(hidden[:10_000].T))[1][:, -_METRIC_DIMS:].astype(np.float32)
        errors = optimism * errors.clip(-10, 10)
        engine = fit_engine(
            hidden @ metric, errors, _ENGINE, pose=errors * scales.mean(axis=0), random_state=rng
        )
        covariance = errors.T @ errors / n + 1e-3 * np.eye(errors.shape[1])
        return cls(trend, engine, metric, covariance.astype(np.float32)), optimism

    def propose(self, hidden: np.ndarray) -> Mixture:
        """The nearest experts' mixture over the errors of guesses with this last layer."""
        return self.engine.predict_chunk(hidden @ self.metric)

    def errors(self, mixture: Mixture, seconds: np.ndarray, settings: Settings) -> np.ndarray:
        """Draws (n, T, 3K) from `mixture` about its mean. Each changes smoothly with `seconds`.

        A hypothesis follows a random direction, of which part lasts and part passes. It takes the
        experts that lie that way, and adds what they leave unexplained.
        """
        place = seconds / settings.error_seconds
        draws, turn = self._draws, (np.pi / 2 * (place % 1)).astype(np.float32)[:, None, None]
        old, new = (draws[1 + (place.astype(int) + i) % _N_DRAWS] for i in (0, 1))
        passing = np.cos(turn) * old + np.sin(turn) * new
        lasting = settings.lasting_error
        ways = lasting**0.5 * draws[0] + (1 - lasting) ** 0.5 * passing

        weights = mixture.weights[:, None].astype(np.float32)
        modes = mixture.means - weights @ mixture.means
        directions = modes / (np.linalg.norm(modes, axis=2, keepdims=True) + 1e-9)
        along = ways @ directions.swapaxes(1, 2)
        shares = (weights + 1e-12) * np.exp(1.5 * (along - along.max(axis=2, keepdims=True)))
        within = np.sqrt(weights @ mixture.variances)
        errors = shares / shares.sum(axis=2, keepdims=True) @ modes + _RADII * within * ways
        return (errors - errors.mean(axis=1, keepdims=True)).astype(np.float32)

    @cached_property
    def _draws(self) -> np.ndarray:
        """(1 + _N_DRAWS, T, 3K), of unit variance and correlated as errors are."""
        values, axes = np.linalg.eigh(self.covariance)
        root = (axes * np.sqrt(values.clip(0))) @ axes.T / np.sqrt(self.covariance.diagonal())
        shape = (1 + _N_DRAWS, N_HYPOTHESES, len(root))
        return np.random.default_rng(0).standard_normal(shape, np.float32) @ root

    def check(self) -> None:
        n_values, database = 3 * len(self.trend.skeleton), self.engine.database
        found = (*self.metric.shape, len(self.covariance), database.outputs.shape[1])
        hidden = len(self.trend.network.weights[-1])
        if found != (hidden, database.space.items.shape[1], n_values, n_values):
            raise ValueError("its experts do not fit its network")


def tried(trend: Trend, examples: Examples, n: int, rng: np.random.Generator) -> list[np.ndarray]:
    """For `n` fresh examples: the trend's hidden layer, its errors (n, 3K) and their scales."""
    seed = int(rng.integers(2**63))

    def some(start: int, stop: int) -> tuple[np.ndarray, ...]:
        batch = examples.draw(np.random.default_rng([seed, start]), stop - start)
        guess = trend.guess(batch.windows)
        return guess.hidden, guess.errors(batch), guess.scales.reshape(stop - start, -1)

    return [np.concatenate(parts) for parts in zip(*in_chunks(some, n, 512), strict=True)]
