"""A global first guess at the outputs: ridge regression, and a network on what that leaves."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace

import numpy as np

from posekin.numerics.network import Network
from posekin.numerics.search import checked
from posekin.storage.archive import State

_NETWORK_ROWS = 250  # the fewest worth a network
_BIG = 60_000  # rows, which repay a wider network and longer training
_BRIEF_STEPS, _LONG_STEPS = 200, 1200
_DECAYS = (0.15, 1.0, 3.0, 10.0)  # of the weights, for ever less or noisier data
_OVERFIT = 1.1  # held-out error over training error
_PENALTIES = 10.0 ** np.arange(-3, 6, 0.5)


@dataclass(frozen=True)
class Trend:
    relevance: np.ndarray  # (d,) multiplies the inputs
    linear: np.ndarray  # (d + 1, D), the last row an offset
    network: Network | None = None
    unit: np.ndarray | None = (
        None  # (D,) of the network's outputs; 0 for an output that is constant
    )

    def __call__(self, X: np.ndarray) -> np.ndarray:
        X = X * self.relevance
        guess = X @ self.linear[:-1] + self.linear[-1]
        return guess if self.network is None else guess + self.unit * self.network.predict(X)

    def sensitivity(self, X: np.ndarray) -> np.ndarray:
        """JᵀJ (d, d), for the Jacobians J at some rows of X, up to a factor."""
        n_inputs = X.shape[1]
        few = X[np.linspace(0, len(X) - 1, max(64, 4096 // n_inputs)).astype(int)]
        steps = 0.1 * np.eye(n_inputs, dtype=np.float32)
        slopes = np.stack([(self(few + step) - self(few - step)).ravel() for step in steps])
        return (slopes @ slopes.T).astype(float)

    def state(self) -> State:
        return vars(self) | {"network": self.network and self.network.state()}

    @classmethod
    def from_state(cls, state: State) -> Trend:
        network = state["network"] and Network.from_state(state["network"])
        linear = checked(state["linear"], None, None)
        relevance = checked(state["relevance"], len(linear) - 1)
        unit = None if network is None else checked(state["unit"], linear.shape[1])
        return cls(relevance, linear, network, unit)


@dataclass(frozen=True)
class _Attempt:
    trend: Trend
    error: float  # on the held-out rows
    overfit: bool = False
    steps: int = 0
    decay: float = 0.0


class TrendSearch:
    """Finds how long to train, how firmly and on which inputs, by predicting `held` from `rest`."""

    def __init__(
        self,
        X: np.ndarray,
        Y: np.ndarray,
        weight: np.ndarray,
        rest: np.ndarray,
        held: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self.X, self.Y, self.weight = X, Y, weight.astype(np.float32)
        self.rest, self.held, self.rng = rest, held, rng
        linear = self._ridge(np.ones(X.shape[1], np.float32), rest)
        self._best = _Attempt(linear, self._error(linear, held))
        if len(rest) >= _NETWORK_ROWS:
            self._add_network(linear)

    @property
    def best(self) -> Trend:
        return self._best.trend

    def on_all_rows(self) -> Trend:
        """The best trend, once it has seen the held-out rows too."""
        best = self._best
        if best.trend.network is None:
            return best.trend
        trend = replace(best.trend, network=copy.deepcopy(best.trend.network))
        # On few rows, more would make a different trend from the one that was calibrated.
        share = 0.75 if len(self.rest) > 4000 else 0.3
        steps, rate = int(share * best.steps), 8e-3 * share
        self._train(trend, np.arange(len(self.X)), steps, best.decay, rate)
        return trend

    def again(self, rows: np.ndarray) -> Trend:
        """A trend made as the best was, from other rows."""
        best = self._best
        linear = self._ridge(best.trend.relevance, rows)
        if best.trend.network is None:
            return linear
        return self._with_network(linear, rows, best.steps, best.decay)

    def _add_network(self, linear: Trend) -> None:
        n = len(self.rest)
        brief = self._try(linear, _BRIEF_STEPS, 0.3 if n > 4000 else 3.0)
        steps = int(np.clip(n / 5, _BRIEF_STEPS, _LONG_STEPS if n < _BIG else 1600))
        decays = _DECAYS[(brief.overfit or n < 4000) and n < _BIG :]
        last = None
        for decay in decays:  # firmer, for as long as that helps
            attempt = self._try(linear, steps, decay)
            if last is not None and attempt.error > last.error:
                break
            last = attempt
            if not attempt.overfit or (attempt.error < 0.95 * brief.error and n > 20_000):
                break
        assert last is not None
        for _ in range(3):  # hush the inputs that matter little, for as long as that helps
            sizes = np.sqrt(np.diag(self.best.sensitivity(self.X))) + 1e-30
            relevance = (sizes / sizes.max()).astype(np.float32)
            change = np.median(relevance / self.best.relevance)
            if not (last.overfit or brief.overfit) or change > (0.6 if n < 20_000 else 0.2):
                break
            before = self._best.error
            last = self._try(self._ridge(relevance, self.rest), steps, min(last.decay, 3.0))
            if last.error > 0.97 * before:
                break

    def _try(self, linear: Trend, steps: int, decay: float) -> _Attempt:
        trend = self._with_network(linear, self.rest, steps, decay)
        error = self._error(trend, self.held)
        seen = self._error(trend, self.rest[:: 1 + len(self.rest) // 4000])
        attempt = _Attempt(trend, error, error > _OVERFIT * seen, steps, decay)
        if error < 0.995 * self._best.error:
            self._best = attempt
        return attempt

    def _with_network(self, linear: Trend, rows: np.ndarray, steps: int, decay: float) -> Trend:
        n_inputs, n_outputs = self.X.shape[1], self.Y.shape[1]
        width, n_blocks = (64, 3) if n_outputs <= 8 else (96 if len(self.rest) < _BIG else 128, 2)
        network = Network.untrained(n_inputs, n_outputs, width, n_blocks, self.rng)
        unit = (np.sqrt(self._error(linear, self.held)) + 1e-6) * (np.ptp(self.Y, axis=0) > 0)
        trend = replace(linear, network=network, unit=unit.astype(np.float32))
        self._train(trend, rows, steps, decay, rate=1e-2)
        return trend

    def _train(self, trend: Trend, rows: np.ndarray, steps: int, decay: float, rate: float) -> None:
        assert trend.network is not None and trend.unit is not None
        X, weight = self.X[rows], self.weight[rows]
        left = (self.Y[rows] - replace(trend, network=None)(X)).astype(np.float32)
        left /= trend.unit.max() or 1
        X *= trend.relevance
        options = {"steps": steps, "batch": 512 if len(self.rest) > 4000 else 256}
        trend.network.fit(
            X, left, self.rng, sample_weight=weight, rate=rate, decay=decay, **options
        )

    def _error(self, trend: Trend, rows: np.ndarray) -> float:
        errors = np.square(trend(self.X[rows]) - self.Y[rows]).mean(1)
        return float(np.average(errors, weights=self.weight[rows]))

    def _ridge(self, relevance: np.ndarray, rows: np.ndarray) -> Trend:
        """The linear trend whose penalty does best."""
        rows = rows[:: 1 + len(rows) // 50_000]
        X, Y, weight = self.X[rows].astype(float) * relevance, self.Y[rows], self.weight[rows]
        x_mean, y_mean = (np.average(a, axis=0, weights=weight) for a in (X, Y))
        X -= x_mean
        weighted = X.T * weight
        values, axes = np.linalg.eigh(weighted @ X)
        along = axes.T @ (weighted @ (Y - y_mean))
        slopes = (axes @ (along / (values[:, None] + penalty)) for penalty in _PENALTIES)
        linears = (np.vstack([slope, y_mean - x_mean @ slope]) for slope in slopes)
        trends = (Trend(relevance, linear.astype(np.float32)) for linear in linears)
        return min(trends, key=lambda trend: self._error(trend, self.held))
