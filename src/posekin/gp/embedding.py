"""What the engine sees of scaled inputs: where they lie in its metric, and the trend to correct."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from posekin.gp.scaling import principal_axes
from posekin.gp.trend import Trend
from posekin.numerics.search import checked
from posekin.storage.archive import State

METRIC_DIMS = 32
_CHUNK = 8192


@dataclass(frozen=True)
class Embedding:
    """By default, the inputs as they are and no trend."""

    trend: Trend | None = None
    subtract: float = 0.0  # how much of the trend is taken from the outputs that experts model
    metric: np.ndarray | None = None  # (d + D, m), applied to the inputs beside the trend's guess

    def __call__(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Points (n, m), and the offsets (n, D) to add to the experts' answers, if any."""
        if self.trend is None:
            return X, None
        if len(X) > _CHUNK:
            parts = [self(X[i : i + _CHUNK]) for i in range(0, len(X), _CHUNK)]
            points, offsets = zip(*parts, strict=True)
            return np.concatenate(points), np.concatenate(offsets) if self.subtract else None
        inputs = X if self.trend.network is None else X.astype(np.float32, copy=False)
        guess = self.trend(inputs)
        if self.metric is not None:
            X = np.concatenate([inputs, guess], axis=1) @ self.metric
        return X, self.subtract * guess if self.subtract else None

    def examples(self, X: np.ndarray, Y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The engine's inputs and outputs for these examples."""
        points, offsets = self(X)
        return points, Y if offsets is None else Y - offsets

    def state(self) -> State:
        return vars(self) | {"trend": self.trend and self.trend.state()}

    @classmethod
    def from_state(cls, state: State) -> Embedding:
        metric = None if state["metric"] is None else checked(state["metric"], None, None)
        trend = state["trend"] and Trend.from_state(state["trend"])
        return cls(trend, float(state["subtract"]), metric)


def learn_metric(trend: Trend, X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A metric that stretches the directions in which the trend changes, and adds its guess."""
    X = X[rng.choice(len(X), min(len(X), 4000), replace=False)].astype(np.float32)
    guess, n_inputs = trend(X), X.shape[1]
    values, axes = np.linalg.eigh(trend.sensitivity(X))
    # The root tempers the stretch: what the trend has missed lies in the other directions too.
    stretch = axes * (np.maximum(values, 0) + 1e-30) ** 0.25
    stretch /= np.sqrt((X @ stretch).var(0).sum()) + 1e-30
    along = principal_axes(guess, METRIC_DIMS) * (0.5 / (np.sqrt(guess.var(0).sum()) + 1e-6))
    metric = np.zeros((n_inputs + len(along), n_inputs + along.shape[1]))
    metric[:n_inputs, :n_inputs], metric[n_inputs:, n_inputs:] = stretch, along
    if metric.shape[1] > METRIC_DIMS:
        points = np.hstack([X, guess]) @ metric
        metric = metric @ principal_axes(points, METRIC_DIMS)
    return metric.astype(np.float32)
