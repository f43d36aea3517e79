"""Hyperparameters by marginal likelihood: the paper's R sets, or a length for each input."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from posekin.gp import solver
from posekin.gp.database import Database
from posekin.gp.settings import Settings
from posekin.gp.solver import AMPLITUDE, BIAS, LENGTH, NOISE
from posekin.numerics.search import Index, k_means
from posekin.storage.fields import Record, Shape
from posekin.threads import in_chunks, workers

_STEPS = 50
_LENGTH_ROWS = 1000  # that the inputs' lengths are learned from, at a cost of their cube
_LENGTH_SPREAD = 1.5  # prior standard deviation of the log lengths about their mean


@dataclass(frozen=True)
class Hyperparameters(Record):
    """Covariance is amplitude · (correlation(distance / length) + bias + noise · I)."""

    table: Annotated[np.ndarray, Shape("R", 4)]  # length, amplitude, bias and noise
    poses: Annotated[np.ndarray, Shape("R", "P")]  # where each set was learned
    centring: float = 1.0  # how much of the members' mean output an expert takes as its prior mean

    def at(self, pose: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """For each of `rows`, the set that was learned nearest to its pose."""
        if len(self.table) == 1:
            return self.table.repeat(len(rows), 0)
        return self.table[self._index.search(pose[rows], 1)[0][:, 0]]

    @cached_property
    def _index(self) -> Index:
        return Index(self.poses)

    def check(self) -> None:
        if self.table.min() <= 0:
            raise ValueError("a hyperparameter is not positive")


def least_noise(settings: Settings) -> float:
    """The noise, over the amplitude, below which rounding would spoil a factor."""
    return 1e-8 if settings.double else 1e-5


def learn(database: Database, n_models: int, rng: np.random.Generator) -> Hyperparameters:
    """Algorithm 1, offline: minimise equation 3 on the input neighbourhoods of R examples."""
    space = database.space
    n_models = 1 if database.size == len(database) else min(n_models, len(database))
    if database.settings.model_centres == "clusters":
        rows = Index(database.pose).nearest(k_means(database.pose, n_models, rng))
    else:
        rows = rng.choice(len(database), n_models, replace=False)

    def some(start: int, stop: int) -> np.ndarray:
        members = space.neighbours(space.items[rows[start:stop]], database.size)[0]
        outputs = database.outputs[members].astype(float)
        outputs -= outputs.mean(1, keepdims=True)
        return _minimise(database, space.among(members), outputs, database.noise[members])

    table = np.vstack(in_chunks(some, len(rows), max(1, 2**16 // database.size**2)))
    return Hyperparameters(table, database.pose[rows])


def equation_3(
    logs: np.ndarray, kind: int, among: np.ndarray, gram: np.ndarray, row_noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Equation 3 per output, less its constant (R,), and its gradient (R, 4) by `logs` (R, 4).

    `logs` is the logarithm of a table, and `gram` (R, S, S) is YYᵀ / D.
    """
    length, amplitude, bias, noise = np.exp(logs).T[:, :, None, None]
    scaled = among if kind == solver.GIVEN else among / length**2
    correlation = solver.correlate(kind, scaled)
    diagonal = noise * row_noise[:, None] * np.eye(among.shape[1])
    K = amplitude * (correlation + bias + diagonal)
    inverse = np.linalg.inv(K)
    fit = inverse @ gram
    value = (np.linalg.slogdet(K)[1] + np.einsum("rii->r", fit)) / 2
    by_K = (inverse - fit @ inverse) * (amplitude / 2)
    by_length = -2 * scaled * solver.slope(kind, scaled, correlation)
    parts = (by_length, K / amplitude, bias, diagonal)
    return value, np.stack([(by_K * part).sum((1, 2)) for part in parts], axis=1)


def _minimise(
    database: Database, among: np.ndarray, outputs: np.ndarray, row_noise: np.ndarray
) -> np.ndarray:
    """Resilient propagation: every model takes its own steps, and all share each array call."""
    kind = database.settings.kind
    gram = outputs @ outputs.transpose(0, 2, 1) / outputs.shape[2]
    typical = among.mean((1, 2))
    unit = np.einsum("rii->r", among) / among.shape[1] if kind == solver.GIVEN else 1.0
    unit = np.where(unit > 0, unit, 1.0)
    start = np.empty((len(among), 4))
    start[:, LENGTH] = np.sqrt(np.where(typical > 0, typical, 1.0))
    start[:, AMPLITUDE] = (np.square(outputs).mean((1, 2)) + 1e-12) / unit
    start[:, BIAS] = start[:, NOISE] = 0.1 * unit
    logs = np.log(start)
    low = logs + np.log([1e-2, 1e-4, 1e-4, 10 * least_noise(database.settings)])
    high = logs + np.log([1e3, 1e6, 1e2, 1e5])
    step, before = np.full(logs.shape, 0.3), np.zeros(logs.shape)
    best, least = logs, np.full(len(logs), np.inf)
    for _ in range(_STEPS):
        value, gradient = equation_3(logs, kind, among, gram, row_noise)
        best, least = np.where((value < least)[:, None], logs, best), np.fmin(value, least)
        turned = gradient * before < 0
        step = np.minimum(step * np.where(turned, 0.5, 1.2), 1.0)
        before = np.where(turned, 0, np.sign(gradient))
        logs = np.clip(logs - step * before, low, high)
    return np.exp(best)


@dataclass(frozen=True)
class Anisotropic:
    """A GP with a length for each input. For z = x / lengths, its covariance over the amplitude is
    correlation(z, z') + linear · z·z' + 1 + noise · I."""

    kind: int
    logs: np.ndarray  # of each inverse length, then of the noise and of `linear`
    loss: float = np.inf

    @classmethod
    def fit(cls, X: np.ndarray, Y: np.ndarray, noise: np.ndarray, kind: int | None) -> Anisotropic:
        """Maximise the marginal likelihood of the first rows, over the kernel too if it is None."""
        from scipy.optimize import minimize

        data, d = [a[:_LENGTH_ROWS].astype(float) for a in (X, Y, noise)], X.shape[1]
        bounds = [(-9.0, 4.0)] * d + [(np.log(1e-8), 6.0), (-12.0, 8.0)]

        def descend(kind: int, logs: np.ndarray, steps: int) -> Anisotropic:
            stop = {"maxfun": steps, "ftol": 2e-5}
            found = minimize(
                anisotropic_loss, logs, (kind, *data), jac=True, bounds=bounds, options=stop
            )
            return cls(kind, found.x, found.fun)

        start = np.append(np.full(d, -np.log(d) / 2), np.log([0.1, 0.02]))
        with workers():  # or the result would depend on BLAS's threads
            best = descend(solver.MATERN32 if kind is None else kind, start, 40)
            for way in [[solver.MATERN52, solver.RBF], [solver.MATERN12]] * (kind is None):
                for other in way if best.kind == solver.MATERN32 else []:
                    if (tried := descend(other, best.logs, 12)).loss >= best.loss:
                        break
                    best = tried
        return best

    def linear_part(self, X: np.ndarray, Y: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """(d + 1, D): the posterior mean's slopes and offset. Its rest is a GP on the residuals."""
        from scipy.linalg import cho_solve

        with workers():
            Z, _, _, factor = _anisotropic_factor(self.logs, self.kind, X, noise)
            alpha = cho_solve((factor, True), Y, check_finite=False)
        slopes = np.exp(self.logs[:-2, None] + self.logs[-1]) * (Z.T @ alpha)
        return np.vstack([slopes, alpha.sum(0)])


def anisotropic_loss(
    logs: np.ndarray, kind: int, X: np.ndarray, Y: np.ndarray, noise: np.ndarray
) -> tuple[float, np.ndarray]:
    """Equation 3 per value at the best amplitude, with a prior on the lengths, and its gradient."""
    from scipy.linalg.lapack import dpotri

    Z, squared, correlation, factor = _anisotropic_factor(logs, kind, X, noise)
    half_log_determinant = np.log(factor.diagonal()).sum()
    inverse = dpotri(factor, lower=True, overwrite_c=True)[0]
    inverse = inverse + np.tril(inverse, -1).T
    alpha = inverse @ Y
    amplitude = abs(np.vdot(alpha, Y)) / Y.size + 1e-20
    by_K = inverse - alpha @ (alpha.T / (amplitude * Y.shape[1]))  # twice the derivative
    by_linear = np.exp(logs[-1]) * (Z * (by_K @ Z)).sum(0)
    by_noise = np.exp(logs[-2]) * by_K.diagonal() @ noise / 2
    by_K *= solver.slope(kind, squared, correlation)
    by_lengths = 2 * (by_K.sum(0) @ Z**2 - (Z * (by_K @ Z)).sum(0)) + by_linear
    apart = logs[:-2] - logs[:-2].mean()
    pull = apart / (_LENGTH_SPREAD**2 * Y.shape[1])
    value = len(Y) * np.log(amplitude) / 2 + half_log_determinant + pull @ apart / 2
    return value / len(Y), np.append(by_lengths + pull, [by_noise, by_linear.sum() / 2]) / len(Y)


def _anisotropic_factor(
    logs: np.ndarray, kind: int, X: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, ...]:
    Z = X * np.exp(logs[:-2])
    K = Z @ Z.T
    squared = np.maximum(K.diagonal()[:, None] + K.diagonal() - 2 * K, 0)
    correlation = solver.correlate(kind, squared)
    K *= np.exp(logs[-1])
    K += correlation + 1
    return Z, squared, correlation, solver.cholesky(K, np.exp(logs[-2]) * noise)
