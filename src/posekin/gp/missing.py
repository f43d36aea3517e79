"""Unknown inputs: plausible values for them, and one answer from the answers to each."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from posekin.gp import centres
from posekin.gp.mixture import Mixture
from posekin.numerics.search import checked
from posekin.numerics.simd import padded
from posekin.storage.archive import State

N_DRAWS = 16
_N_DONORS = 2048


@dataclass(frozen=True)
class Donors:
    """A sample of scaled inputs. Those most like a row lend it the values that it lacks."""

    rows: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray, rng: np.random.Generator) -> Donors:
        """The most complete rows. Their own gaps are filled by a few rounds of borrowing."""
        order = rng.permutation(len(X))
        order = order[np.argsort(np.isnan(X).sum(1)[order], kind="stable")]
        sample = X[order[:_N_DONORS]].astype(np.float32)
        rows, gaps = sample.copy(), np.isnan(sample)
        for column in np.flatnonzero(gaps.any(0)):
            known = X[~np.isnan(X[:, column]), column]
            rows[gaps[:, column], column] = (
                rng.choice(known, gaps[:, column].sum()) if len(known) else 0
            )
        partial = np.flatnonzero(gaps.any(1))
        for _ in range(4 if len(partial) else 0):
            draws = cls(rows).draws(sample[partial])
            rows[partial] = draws[
                np.arange(len(partial)), rng.integers(draws.shape[1], size=len(partial))
            ]
        return cls(rows)

    def draws(self, X: np.ndarray) -> np.ndarray:
        """Completions (n, m, d) of X (n, d), one from each of its m nearest donors.

        A donor's values are corrected, by linear regression, for how it differs where X is known.
        """
        unknown, m = np.isnan(X), min(N_DRAWS, len(self.rows))
        known, values = (~unknown).astype(np.float32), np.nan_to_num(X).astype(np.float32)
        apart = known @ np.square(self.rows).T - 2 * values @ self.rows.T
        donors = self.rows[np.argpartition(apart, m - 1, axis=1)[:, :m]]
        pull = ((values[:, None] - donors) * known[:, None]) @ self._precision
        draws, counts = np.repeat(X[:, None], m, axis=1), unknown.sum(1)
        for count in np.unique(counts[counts > 0]):
            rows = np.flatnonzero(counts == count)
            columns = np.nonzero(unknown[rows])[1].reshape(-1, count)
            block = self._precision[columns[:, :, None], columns[:, None]]
            at = rows[:, None], slice(None), columns
            draws[at] = donors[at] - np.linalg.solve(block, pull[at])
        return draws

    def complete(self, X: np.ndarray) -> np.ndarray:
        """Fill X's gaps in place with the draws' mean. Returns each row's summed variance (n,)."""
        doubt, partial = np.zeros(len(X)), np.flatnonzero(np.isnan(X).any(1))
        for i in range(0, len(partial), 512):
            rows = partial[i : i + 512]
            draws = self.draws(X[rows])
            X[rows], doubt[rows] = draws.mean(1), draws.var(1).sum(1)
        return doubt

    @cached_property
    def _precision(self) -> np.ndarray:
        centred, (n, d) = self.rows - self.rows.mean(0, float), self.rows.shape
        return np.linalg.inv(centred.T @ centred / n + (1e-3 + (d / n) ** 2) * np.eye(d))

    def state(self) -> State:
        return {"rows": self.rows}

    @classmethod
    def from_state(cls, state: State, n_inputs: int) -> Donors:
        return cls(checked(state["rows"], None, n_inputs))


def pooled(mixture: Mixture, n: int) -> Mixture:
    """Join each of n queries' consecutive draws into T experts, keeping the mean and variance."""
    n_experts, n_outputs = mixture.means.shape[1:]
    means, variances = (a.reshape(n, -1, n_outputs) for a in (mixture.means, mixture.variances))
    count, queries = means.shape[1], np.arange(n)[:, None]
    every = np.arange(n * count, dtype=np.int32).reshape(n, count)
    weights = mixture.weights.reshape(n, count) * (n_experts / count)
    flat = padded(means.reshape(-1, n_outputs), np.float32)
    chosen, _ = centres.spread(flat, every, weights + 1e-30, n_experts)
    apart = np.stack([np.square(means - means[queries, c[:, None]]).sum(2) for c in chosen.T], 1)
    apart[queries, np.arange(n_experts), chosen] = -1  # each centre keeps itself
    belongs = (apart.argmin(1)[:, None] == np.arange(n_experts)[:, None]) * (
        weights[:, None] + 1e-30
    )
    total = belongs.sum(2)
    belongs /= total[:, :, None]
    mean = belongs @ means
    variance = belongs @ (variances + np.square(means - mean[queries, apart.argmin(1)]))
    return Mixture(mean, variance, total, mixture.gap.reshape(n, -1).mean(1))
