"""Try hyperparameters and settings on held-out rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from posekin.gp import kernels
from posekin.gp.database import Database
from posekin.gp.experts import Answers, Experts
from posekin.gp.hyperparameters import Hyperparameters, least_noise
from posekin.gp.solver import AMPLITUDE, BIAS, LENGTH, NOISE
from posekin.gp.spaces import Objects
from posekin.threads import in_chunks


class Trial:
    """Held-out rows as queries to a database without them. Their experts are chosen once."""

    def __init__(self, database: Database, X: np.ndarray, truth: np.ndarray) -> None:
        self.database, self.truth = database, truth
        self.selection = database.select(database.space.accept(X))
        self.start = _first_guess(self)
        self.compared = Experts(database, self.start).compare(self.selection)

    def answers(self, hyper: Hyperparameters, n: int | None = None) -> Answers:
        """The answers to the first `n` rows."""
        experts, n = Experts(self.database, hyper), len(self.truth[:n])

        def some(start: int, stop: int) -> Answers:
            compared = self.compared and self.compared.part(start, stop, self.database.n_experts)
            return experts.answer(self.selection.part(start, stop), compared)

        work = n * self.database.n_experts * self.database.size**2
        return Answers.joined(in_chunks(some, n, n if work < 10**6 else -(-n // 4)))

    def tuned(self, start: Hyperparameters | None = None) -> Hyperparameters:
        """The length, noise and centring that predict best, searched for from `start`."""
        hyper, size = start or self.start, self.database.size
        work = self.database.n_experts * size * (size + 2 * self.truth.shape[1])
        n = int(np.clip(4e6 / work, 200, 1500))  # rows to judge by
        given = self.database.settings.kind == kernels.GIVEN
        floor = least_noise(self.database) * self.start.table[0, NOISE] / _FIRST_NOISE

        def moved(x: np.ndarray) -> Hyperparameters:
            table = hyper.table.copy()
            table[:, LENGTH] *= np.exp(x[0])
            table[:, NOISE] = np.maximum(table[:, NOISE] * np.exp(x[1]), floor)
            return replace(hyper, table=table, centring=float(np.clip(hyper.centring + x[2], 0, 1)))

        # A longer scale with less noise is nearly the same GP, so that ridge is a direction too.
        moves = [[0, 1.5, 0]] + ([] if given else [[0.7, 0, 0], [0.7, -1.4, 0]])
        moves += [[0, 0, 1]] if self.database.local else []
        steps = np.vstack([moves, np.divide(moves, 2)][: 1 if start else 2])
        hyper = moved(_descend(lambda x: self.rough_loss(moved(x), n), steps))
        answers = self.answers(hyper, n)
        errors = np.square(answers.means - self.truth[:n, None]).mean(2) / answers.variance
        hyper.table[:, AMPLITUDE] *= np.average(errors, weights=answers.share) + 1e-12
        return hyper

    def rough_loss(self, hyper: Hyperparameters, n: int | None = None) -> float:
        """Negative log density with one variance per output. For one expert, that is log RMSE."""
        answers = self.answers(hyper, n)
        some = slice(None, None, -(-self.truth.shape[1] // 48))
        errors = np.square(answers.means[..., some] - self.truth[:n, None, some]) + 1e-20
        share = answers.share
        blame = weights = (share / share.sum(1, keepdims=True))[:, :, None]
        for _ in range(1 if self.database.local else 4):  # expectation maximisation
            variance = (blame * errors).sum(1).mean(0)
            variance += 0.02 * variance.mean()  # or outputs that are all but exact would decide
            if self.database.local:
                return float(np.log(variance).mean() + 1) / 2
            blame = weights * np.exp(np.maximum(errors / (-2 * variance), -40))
            density = blame.sum(1, keepdims=True)
            blame /= density
        return float(np.log(variance).mean() / 2 - np.log(density).mean())


_FIRST_NOISE = 0.1


def _first_guess(trial: Trial) -> Hyperparameters:
    """One set of hyperparameters, on the scale of the experts' own extent."""
    database, unit = trial.database, 1.0
    among = database.space.among(trial.selection.members[:: database.n_experts][:16, :64])
    if isinstance(database.space, Objects) and database.space.is_kernel:
        unit = float(np.einsum("rii->ri", among).mean()) or 1.0
    table = np.ones((1, 4))
    table[0, LENGTH] = 1.5 * np.sqrt(abs(among.mean())) or 1.0
    table[0, [BIAS, NOISE]] = 1e-3 * unit, _FIRST_NOISE * unit
    return Hyperparameters(table, database.pose[:1])


def _descend(loss: Callable[[np.ndarray], float], moves: np.ndarray) -> np.ndarray:
    """From zero, repeat each move or its opposite while that helps."""
    x = np.zeros(moves.shape[1])
    least = loss(x)
    for move in moves:
        for step in (move, -move):
            taken = 0
            while taken < 6 and (value := loss(x + step)) < least - 2e-4:
                x, least, taken = x + step, value, taken + 1
            if taken:
                break
    return x
