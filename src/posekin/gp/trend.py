"""A global first guess at the outputs, and the metric and residuals that it gives the engine."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from posekin.gp.inputs import Scaled, principal_axes
from posekin.numerics.boosting import Forest
from posekin.numerics.network import Loss, Network
from posekin.storage.fields import Record, Shape

METRIC_DIMS = 32
_CHUNK = 2048
_NETWORK_ROWS = 250  # the fewest worth a network
_BIG = 60_000  # rows, which repay a wider network and longer training
_BRIEF_STEPS, _LONG_STEPS = 200, 1200
_DECAYS = (0.15, 1.0, 3.0, 10.0)  # of the weights, for ever less or noisier data
_OVERFIT = 1.1  # held-out error over training error
_PENALTIES = 10.0 ** np.arange(-3, 6, 0.5)


@dataclass(frozen=True)
class Trend(Record):
    """Ridge regression, and a network on what that leaves."""

    relevance: Annotated[np.ndarray, Shape("d")]  # multiplies the inputs
    linear: Annotated[np.ndarray, Shape("d + 1", "D")]  # the last row is an offset
    network: Network | None = None
    unit: Annotated[np.ndarray, Shape("D")] | None = None  # of the network; 0 for a constant output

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


@dataclass(frozen=True)
class Embedding(Record):
    """What the engine sees. By default, the inputs as they are and no trend."""

    trend: Trend | None = None
    subtract: float = 0.0  # how much of the trend is taken from the outputs that experts model
    metric: Annotated[np.ndarray, Shape("d + D", "m")] | None = None  # on inputs and trend together
    forests: tuple[Forest, ...] = ()  # one for each output, added to the answer

    def __call__(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Points (n, m), and the offsets (n, D) to add to the experts' answers, if any."""
        points, offsets = X, None
        if self.trend is not None:
            inputs = X if self.trend.network is None else X.astype(np.float32, copy=False)
            guess = self.trend(inputs)
            offsets = self.subtract * guess if self.subtract else None
            if self.metric is not None:
                points = np.concatenate([inputs, guess], axis=1) @ self.metric
        if self.forests:
            trees = np.column_stack([forest.votes(X).sum(1, float) for forest in self.forests])
            offsets = trees if offsets is None else offsets + trees
        return points, offsets

    def examples(self, X: np.ndarray, Y: np.ndarray | Scaled, rows: np.ndarray) -> list[np.ndarray]:
        """The engine's inputs and outputs for these rows, made a few at a time to save memory."""
        whole: list[np.ndarray] = []
        for i in range(0, len(rows), _CHUNK):
            (points, offsets), outputs = self(X[rows[i : i + _CHUNK]]), Y[rows[i : i + _CHUNK]]
            parts = points, outputs if offsets is None else outputs - offsets
            whole = whole or [np.empty((len(rows), *a.shape[1:]), a.dtype) for a in parts]
            whole[0][i : i + _CHUNK], whole[1][i : i + _CHUNK] = parts
        return whole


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
        Y: Scaled,
        weight: np.ndarray,
        held: np.ndarray,
        rest: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self.X, self.Y, self.weight = X, Y, weight.astype(np.float32)
        self.rest, self.held, self.rng = rest, held, rng
        self._again: dict[bytes, Trend] = {}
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
        best, key = self._best, rows.tobytes()
        if key not in self._again:
            self._again[key] = linear = self._ridge(best.trend.relevance, rows)
            if best.trend.network is not None:
                self._again[key] = self._with_network(linear, rows, best.steps, best.decay)
        return self._again[key]

    def _add_network(self, linear: Trend) -> None:
        n = len(self.rest)
        brief = self._try(linear, _BRIEF_STEPS, 0.3 if n > 4000 else 3.0)
        steps = int(np.clip(n / 5, _BRIEF_STEPS, _LONG_STEPS if n < _BIG else 1600))
        # On many rows a brief training seems to overfit only by chance.
        decays = _DECAYS[n < (20_000 if brief.overfit else 4000) :]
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
        n_inputs, n_outputs = self.X.shape[1], linear.linear.shape[1]
        width, n_blocks = (64, 3) if n_outputs <= 8 else (96 if len(self.rest) < _BIG else 128, 2)
        network = Network.untrained(n_inputs, n_outputs, width, n_blocks, self.rng)
        varying = np.ptp(self.Y.values, axis=0) > 0
        unit = (np.sqrt(self._error(linear, self.held)) + 1e-6) * varying
        trend = replace(linear, network=network, unit=unit.astype(np.float32))
        self._train(trend, rows, steps, decay, rate=1e-2)
        return trend

    def _train(self, trend: Trend, rows: np.ndarray, steps: int, decay: float, rate: float) -> None:
        assert trend.network is not None and trend.unit is not None
        linear, unit = replace(trend, network=None), trend.unit.max() or 1

        def draw(rng: np.random.Generator, n: int) -> tuple[np.ndarray, Loss]:
            some = rows[rng.integers(len(rows), size=n)]
            X, weight = self.X[some], self.weight[some, None]
            left = (self.Y[some] - linear(X)) / unit
            return X * trend.relevance, lambda output: (output - left) * weight

        batch = 512 if len(self.rest) > 4000 else 256
        trend.network.train(draw, self.rng, steps=steps, batch=batch, rate=rate, decay=decay)

    def _error(self, trend: Trend, rows: np.ndarray) -> float:
        errors = np.square(trend(self.X[rows]) - self.Y[rows]).mean(1)
        return float(np.average(errors, weights=self.weight[rows]))

    def _ridge(self, relevance: np.ndarray, rows: np.ndarray) -> Trend:
        """The linear trend whose penalty does best."""
        n_values = self.X.shape[1] + self.Y.values.shape[1]
        rows = rows[:: 1 + len(rows) // max(10**6 // n_values, 50 * self.X.shape[1])]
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
