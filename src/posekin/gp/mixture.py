"""A prediction: for each query, a mixture of Gaussians with independent outputs (equation 6)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp, ndtr, ndtri, softmax

from posekin.errors import InputError
from posekin.threads import in_chunks


@dataclass(frozen=True)
class Mixture:
    """T experts' answers to n queries, over D outputs. Variances include the noise."""

    means: np.ndarray  # (n, T, D)
    variances: np.ndarray  # (n, T, D)
    weights: np.ndarray  # (n, T), summing to 1
    gap: np.ndarray  # (n,) squared distance to the nearest examples, in the model's own metric

    def mean(self) -> np.ndarray:
        """(n, D): the answer with the least expected squared error. It may lie between modes."""
        return np.einsum("nt,ntd->nd", self.weights, self.means)

    def variance(self) -> np.ndarray:
        """(n, D): within the experts and between them."""

        def some(start: int, stop: int) -> np.ndarray:
            means, weights = self.means[start:stop], self.weights[start:stop, None]
            apart = means - weights @ means
            return (weights @ (self.variances[start:stop] + apart * apart))[:, 0]

        return self._in_chunks(some)

    def least_variance(self) -> np.ndarray:
        """(n, D): the mean of the surest expert, which is the paper's single answer."""
        return self.means[np.arange(len(self.means)), self.variances.sum(2).argmin(1)]

    def mode(self) -> np.ndarray:
        """(n, D): the peak of the density reached by climbing from the likeliest expert's mean."""
        density = [logsumexp(self._log_terms(mean), 1) for mean in self.means.transpose(1, 0, 2)]
        peak = self.means[np.arange(len(self.means)), np.argmax(density, axis=0)]
        for _ in range(20):
            pull = softmax(self._log_terms(peak), 1)[:, :, None] / self.variances
            peak = (pull * self.means).sum(1) / pull.sum(1)
        return peak

    def log_prob(self, Y: ArrayLike) -> np.ndarray:
        """(n,): the log density at `Y` (n, D), joint over the outputs."""
        return self._density(Y, joint=True)

    def marginal_log_prob(self, Y: ArrayLike) -> np.ndarray:
        """(n, D): the log density of each output on its own."""
        return self._density(Y, joint=False)

    def interval(self, probability: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """Low and high (n, D): the central interval of each output's marginal distribution."""
        if not 0 < probability < 1:
            raise InputError(f"probability must be between 0 and 1, like 0.9; got {probability}.")
        return self._quantile((1 - probability) / 2), self._quantile((1 + probability) / 2)

    def sample(
        self, n_samples: int = 1, random_state: int | np.random.Generator | None = None
    ) -> np.ndarray:
        """(n, n_samples, D): draws, each from one expert."""
        rng, n = np.random.default_rng(random_state), len(self.means)
        edges = self.weights.cumsum(1)[:, None, :-1]
        picked = np.arange(n)[:, None], (rng.random((n, n_samples, 1)) >= edges).sum(2)
        return rng.normal(self.means[picked], np.sqrt(self.variances[picked]))

    def shifted(self, offset: np.ndarray, scale: np.ndarray | float = 1.0) -> Mixture:
        """The mixture of `offset + scale * y`, for offsets (n, D) and scales (D,)."""
        means = self.means * scale + offset[:, None]
        return Mixture(means, self.variances * (scale * scale), self.weights, self.gap)

    def arrays(self) -> tuple[np.ndarray, ...]:
        """The fields, in order. Each has a row per query."""
        return self.means, self.variances, self.weights, self.gap

    def _density(self, given: ArrayLike, *, joint: bool) -> np.ndarray:
        Y, (n, _, n_outputs) = np.asarray(given, float), self.means.shape
        if Y.shape != (n, n_outputs) and (Y.shape, n_outputs) != ((n,), 1):
            raise InputError(f"Y must have shape {(n, n_outputs)}, a row per query; got {Y.shape}.")
        Y = Y.reshape(n, n_outputs)
        return self._in_chunks(lambda a, b: logsumexp(self._log_terms(Y, slice(a, b), joint), 1))

    def _log_terms(
        self, Y: np.ndarray, rows: slice = slice(None), joint: bool = True
    ) -> np.ndarray:
        """Each expert's log weight plus its log density: (n, T), or (n, T, D) unless `joint`."""
        variances, weights = self.variances[rows], np.log(np.maximum(self.weights[rows], 1e-37))
        squared = (Y[rows, None] - self.means[rows]) ** 2 / variances
        normals = -(np.log(2 * np.pi * variances) + squared) / 2
        return weights + normals.sum(2) if joint else weights[:, :, None] + normals

    def _quantile(self, level: float) -> np.ndarray:
        """Newton's method, inside a bracket that starts as the experts' own quantiles."""

        def some(start: int, stop: int) -> np.ndarray:
            means, weights = self.means[start:stop].astype(float), self.weights[start:stop, :, None]
            sd = np.sqrt(self.variances[start:stop])
            own = means + ndtri(level) * sd
            low, high, y = own.min(1), own.max(1), (weights * own).sum(1)
            for _ in range(60):
                z = (y[:, None] - means) / sd
                excess = (weights * ndtr(z)).sum(1) - level
                unsettled = np.abs(excess) > 1e-6
                if not unsettled.any():
                    break
                low, high = np.where(excess < 0, y, low), np.where(excess < 0, high, y)
                density = (weights * np.exp(-z * z / 2) / sd).sum(1) / np.sqrt(2 * np.pi)
                newton = y - excess / np.maximum(density, 1e-200)
                inside = (low < newton) & (newton < high)
                y = np.where(unsettled, np.where(inside, newton, (low + high) / 2), y)
            return y

        return self._in_chunks(some)

    def _in_chunks(self, work: Callable[[int, int], np.ndarray]) -> np.ndarray:
        n, n_experts, n_outputs = self.means.shape
        return np.concatenate(in_chunks(work, n, max(1, 2**16 // (n_experts * n_outputs))))
