"""From the experts' answers to a mixture, with weights and variances fitted to held-out rows.

Log variances and log weights are linear in a few clues. The paper's rule is one setting of the
coefficients: equation 5 as it stands, and weights that are its inverse.
"""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

import numpy as np
from scipy import special
from scipy.special import ndtr, ndtri, stdtrit

from posekin.gp.mixture import Mixture
from posekin.storage.fields import Record, Shape

_GP_VARIANCE, _SCATTER, _GAP, _SHARE, _REMOTENESS = range(5)  # the clues
_NEVER = 1e38
_MAX_VALUES = 200_000  # rows × experts × outputs that the likelihood is summed over
_COVERAGE = (0.895, 0.905)  # allowed to the 90 % interval on held-out rows

softmax = partial(special.softmax, axis=1)  # over the experts


@dataclass(frozen=True)
class Answers:
    """What the T experts of each of n queries say, before calibration."""

    means: np.ndarray  # (n, T, D), equation 4
    variance: np.ndarray  # (n, T), equation 5 plus the noise
    scatter: np.ndarray  # (n, T, D), of the members' outputs about the mean
    share: np.ndarray  # this and the rest are as in `Centres`
    remoteness: np.ndarray
    gap: np.ndarray

    @classmethod
    def joined(cls, parts: list[Answers]) -> Answers:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __getitem__(self, rows: np.ndarray) -> Answers:
        return Answers(*(array[rows] for array in vars(self).values()))


@dataclass(frozen=True)
class Calibration(Record):
    slopes: Annotated[np.ndarray, Shape(5, 2)]  # of log variance and of log weight, on each clue
    own_slope: float  # of an output's log variance on the log of its own scatter
    levels: Annotated[np.ndarray, Shape("D")]  # each output's log variance where the clues are zero
    typical_scatter: Annotated[np.ndarray, Shape("D")]
    typical_gap: float
    largest_gap: float  # on held-out rows. Beyond it, the standard deviation grows with distance

    @classmethod
    def paper(cls, n_outputs: int) -> Calibration:
        slopes = np.zeros((5, 2))
        slopes[_GP_VARIANCE] = 1, -1
        slopes[_SHARE, 1] = 1
        return cls(slopes, 0.0, np.zeros(n_outputs), np.ones(n_outputs), 1.0, _NEVER)

    @classmethod
    def unknown(cls, n_outputs: int) -> Calibration:
        """One example shows nothing of how outputs vary: a variance of 1, and more far from it."""
        return replace(cls.paper(n_outputs), slopes=np.zeros((5, 2)), largest_gap=1.0)

    def mixture(self, answers: Answers) -> Mixture:
        clues, variances = self._clues(answers)
        logs = clues @ self.slopes
        if answers.gap.max(initial=0) > self.largest_gap:
            logs[:, :, 0] += np.log(np.maximum(answers.gap / self.largest_gap, 1))[:, None]
        variances *= self.own_slope
        variances += self.levels.astype(variances.dtype)
        variances += logs[:, :, :1].astype(variances.dtype)
        np.exp(np.minimum(variances, 80, out=variances), out=variances)
        return Mixture(answers.means, variances, softmax(logs[:, :, 1]), answers.gap)

    def _clues(self, answers: Answers) -> tuple[np.ndarray, np.ndarray]:
        """Those that the outputs share (n, T, 5), and each output's own (n, T, D)."""
        own = answers.scatter / self.typical_scatter.astype(answers.scatter.dtype)
        own += 0.01
        clues = np.empty((*answers.variance.shape, 5))
        clues[..., _GP_VARIANCE] = answers.variance
        clues[..., _SCATTER] = np.einsum("ntd->nt", own) / own.shape[2]
        clues[..., _GAP] = answers.gap[:, None] / self.typical_gap + 0.01
        clues[..., _SHARE] = answers.share
        clues[..., _REMOTENESS] = answers.remoteness + 0.05
        return np.log(clues, out=clues), np.log(own, out=own)


def calibrate(answers: Answers, truth: np.ndarray) -> Calibration:
    """Maximise the marginal likelihood of `truth` (n, D), then keep the 90 % interval honest."""
    from scipy.optimize import minimize

    n, n_experts, n_outputs = answers.means.shape
    base = replace(
        Calibration.paper(n_outputs),
        typical_scatter=answers.scatter.mean((0, 1), float) + 1e-20,
        typical_gap=float(answers.gap.mean()) + 1e-20,
        largest_gap=float(answers.gap.max()) + 1e-6,
    )
    clues, own = base._clues(answers)
    centre = clues.mean((0, 1))
    clues -= centre
    errors = np.square(answers.means - truth[:, None]) + 1e-20
    unit = np.einsum("nt,ntd->d", softmax(clues[..., _SHARE]), errors) / n
    # With many outputs, each row speaks for a few of them, in turn.
    varying = np.flatnonzero(unit >= 1e-12 * unit.max())
    few = min(len(varying), max(2, _MAX_VALUES // (n * n_experts)))
    picked = varying[np.arange(n * few).reshape(n, 1, few) % len(varying)]
    some_errors, some_own = (np.take_along_axis(a, picked, 2) for a in (errors / unit, own))
    start = np.zeros(12)
    start[2 * _SHARE + 1] = 1
    # Variance may not fall as the GP's own grows, nor with distance from the examples.
    bounds = [(-3.0, 3.0)] * 10 + [(0.0, 1.5), (-30.0, 30.0)]
    bounds[2 * _GP_VARIANCE], bounds[2 * _GAP] = (0.0, 3.0), (0.0, 1.5)

    def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = marginal_loss(x, clues, some_own, some_errors)
        pull = (x - start) * (np.arange(12) < 11) * 2 / n  # a prior, which matters on few rows
        return value + pull @ (x - start) / 2, gradient + pull

    x = minimize(objective, start, jac=True, bounds=bounds, options={"maxiter": 30, "ftol": 1e-5}).x
    slopes = x[:10].reshape(5, 2)
    levels = np.log(unit) + x[11] - centre @ slopes[:, 0]
    fitted = replace(base, slopes=slopes, own_slope=float(x[10]), levels=levels)
    student = 2 * np.log(stdtrit(n, 0.95) / ndtri(0.95))  # a few errors leave their size in doubt
    wider = _widening(fitted.mixture(answers), truth, picked) if n * few >= 200 else student
    return replace(fitted, levels=levels + wider)


def marginal_loss(
    x: np.ndarray, clues: np.ndarray, own: np.ndarray, errors: np.ndarray
) -> tuple[float, np.ndarray]:
    """Mean negative log density of squared `errors` (n, T, D), and its gradient by `x`.

    `x` holds the slopes, the own slope and one level.
    """
    logs = clues @ x[:10].reshape(5, 2)
    weights = softmax(logs[:, :, 1])
    log_variance = x[10] * own + (logs[:, :, :1] + x[11])
    ratio = errors * np.exp(-log_variance)
    terms = np.log(weights + 1e-300)[:, :, None] - (log_variance + ratio) / 2
    peak = terms.max(1, keepdims=True)
    blame = np.exp(terms - peak)
    density = blame.sum(1, keepdims=True)
    blame /= density * density.size
    by_variance = blame * (1 - ratio) / 2
    by_logs = np.stack([by_variance.sum(2), weights / len(weights) - blame.sum(2)], axis=2)
    by_slopes = clues.reshape(-1, 5).T @ by_logs.reshape(-1, 2)
    gradient = np.append(by_slopes, [(by_variance * own).sum(), by_variance.sum()])
    return -float(np.mean(np.log(density) + peak)), gradient


def _widening(mixture: Mixture, truth: np.ndarray, picked: np.ndarray) -> float:
    """The least change of log variance that brings the 90 % interval's coverage into range."""
    z = np.take_along_axis((truth[:, None] - mixture.means) / np.sqrt(mixture.variances), picked, 2)

    def coverage(change: float) -> float:
        level = np.einsum("nt,ntd->nd", mixture.weights, ndtr(z * np.exp(-change / 2)))
        return float(np.mean(np.abs(level - 0.5) < 0.45))

    now = coverage(0.0)
    if (wanted := np.clip(now, *_COVERAGE)) == now:
        return 0.0
    changes = np.arange(1, 257) / 128 - 2 * (now > wanted)
    return changes[bisect_left(changes, wanted, hi=255, key=coverage)]
