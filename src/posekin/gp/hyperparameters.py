"""The R learned sets of hyperparameters, and equation 3 that they minimise."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from posekin.gp import kernels
from posekin.gp.database import Database
from posekin.gp.solver import AMPLITUDE, BIAS, LENGTH, NOISE
from posekin.numerics.search import Index, checked, k_means
from posekin.storage.archive import State
from posekin.threads import in_chunks

_STEPS = 50


@dataclass(frozen=True)
class Hyperparameters:
    """Covariance is amplitude · (correlation(distance / length) + bias + noise · I)."""

    table: np.ndarray  # (R, 4): length, amplitude, bias and noise
    poses: np.ndarray  # (R, P): where each set was learned
    centring: float = 1.0  # how much of the members' mean output an expert takes as its prior mean

    def at(self, pose: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """For each of `rows`, the set that was learned nearest to its pose."""
        if len(self.table) == 1:
            return self.table.repeat(len(rows), 0)
        return self.table[self._index.search(pose[rows], 1)[0][:, 0]]

    @cached_property
    def _index(self) -> Index:
        return Index(self.poses)

    def state(self) -> State:
        return {"table": self.table, "poses": self.poses, "centring": self.centring}

    @classmethod
    def from_state(cls, state: State, pose_dims: int) -> Hyperparameters:
        table = np.ascontiguousarray(checked(state["table"], None, 4), float)
        if table.min() <= 0:
            raise ValueError("a hyperparameter is not positive")
        return cls(table, checked(state["poses"], len(table), pose_dims), float(state["centring"]))


def least_noise(database: Database) -> float:
    """The noise, over the amplitude, below which rounding would spoil a factor."""
    return 1e-8 if database.settings.double else 1e-5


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
    scaled = among if kind == kernels.GIVEN else among / length**2
    correlation = kernels.correlate(kind, scaled)
    diagonal = noise * row_noise[:, None] * np.eye(among.shape[1])
    K = amplitude * (correlation + bias + diagonal)
    inverse = np.linalg.inv(K)
    fit = inverse @ gram
    value = (np.linalg.slogdet(K)[1] + np.einsum("rii->r", fit)) / 2
    by_K = (inverse - fit @ inverse) * (amplitude / 2)
    by_length = -2 * scaled * kernels.slope(kind, scaled, correlation)
    parts = (by_length, K / amplitude, bias, diagonal)
    return value, np.stack([(by_K * part).sum((1, 2)) for part in parts], axis=1)


def _minimise(
    database: Database, among: np.ndarray, outputs: np.ndarray, row_noise: np.ndarray
) -> np.ndarray:
    """Resilient propagation: every model takes its own steps, and all share each array call."""
    kind = database.settings.kind
    gram = outputs @ outputs.transpose(0, 2, 1) / outputs.shape[2]
    typical = among.mean((1, 2))
    unit = np.einsum("rii->r", among) / among.shape[1] if kind == kernels.GIVEN else 1.0
    unit = np.where(unit > 0, unit, 1.0)
    start = np.empty((len(among), 4))
    start[:, LENGTH] = np.sqrt(np.where(typical > 0, typical, 1.0))
    start[:, AMPLITUDE] = (np.square(outputs).mean((1, 2)) + 1e-12) / unit
    start[:, BIAS] = start[:, NOISE] = 0.1 * unit
    logs = np.log(start)
    low = logs + np.log([1e-2, 1e-4, 1e-4, 10 * least_noise(database)])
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
