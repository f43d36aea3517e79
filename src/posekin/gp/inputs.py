"""From a user's columns, in any units and with unknown values, to complete rows of unit size."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from numpy.typing import DTypeLike

from posekin.storage.fields import Record, Shape

N_DRAWS, _N_DONORS = 16, 2048
MAX_DIMS = 256  # principal components that are kept, unless the metric is plain Euclidean
_IGNORED = 1e30  # the scale of a column that was never known, so that queries cannot use it
_NOISE_PER_DOUBT = 4.0  # an example's noise grows by this for each wholly unknown input
_HEAVY = 5.0  # interquartile ranges from the median, which a normal column never reaches
_TAIL = 3.0  # interquartile ranges, beyond which a softened column grows as a logarithm


@dataclass(frozen=True)
class Inputs(Record):
    scaling: Scaling
    donors: Donors
    axes: Annotated[np.ndarray, Shape("d", "m")] | None

    @classmethod
    def fit(cls, X: np.ndarray, rng: np.random.Generator, *, euclidean: bool) -> Inputs:
        scaling = Scaling.standard(X, together=True) if euclidean else Scaling.robust(X)
        scaling.scale[np.isnan(X).all(axis=0)] = _IGNORED
        donors, axes = Donors.fit(scaling(X[:: 1 + len(X) // (4 * _N_DONORS)]), rng), None
        if X.shape[1] > MAX_DIMS and not euclidean:
            axes = principal_axes(donors.rows, MAX_DIMS)
            axes = axes / ((donors.rows @ axes).std() + 1e-9)
        return cls(scaling, donors, axes)

    def scaled(self, X: np.ndarray) -> np.ndarray:
        """Still with NaN where unknown."""
        scaled = self.scaling(X)
        return np.minimum(np.maximum(scaled, -1e6, out=scaled), 1e6, out=scaled)

    def reduced(self, scaled: np.ndarray) -> np.ndarray:
        return scaled if self.axes is None else scaled @ self.axes

    def completed(self, X: np.ndarray, dtype: DTypeLike = float) -> tuple[np.ndarray, np.ndarray]:
        """Rows with their gaps filled by the draws' mean, and a factor on each one's noise."""
        rows = np.empty((len(X), X.shape[1] if self.axes is None else self.axes.shape[1]), dtype)
        noise = np.ones(len(X))
        for i in range(0, len(X), 512):
            scaled = self.scaled(X[i : i + 512])
            if len(partial := np.flatnonzero(np.isnan(scaled).any(1))):
                draws = self.donors.draws(scaled[partial])
                scaled[partial] = draws.mean(1)
                noise[i + partial] += _NOISE_PER_DOUBT * draws.var(1).sum(1)
            rows[i : i + 512] = self.reduced(scaled)
        return rows, noise


@dataclass(frozen=True)
class Scaling(Record):
    """(x - centre) / scale. With a `gain`, tails are softened: gain · asinh of that."""

    centre: Annotated[np.ndarray, Shape("d")]
    scale: Annotated[np.ndarray, Shape("d")]
    gain: Annotated[np.ndarray, Shape("d")] | None = None

    @classmethod
    def standard(cls, values: np.ndarray, *, together: bool = False) -> Scaling:
        """Unit variance for each column, or `together` on average, which keeps the geometry."""
        centre, scale = np.array([_moments(known) for known in _known(values)]).T
        if together:
            scale[:] = np.hypot.reduce(scale) / np.sqrt(len(scale))
        return cls(centre.copy(), np.where(scale > 0, scale, np.where(centre, np.abs(centre), 1)))

    @classmethod
    def robust(cls, values: np.ndarray) -> Scaling:
        """Unit variance for each column, where a few huge values cannot flatten the rest."""
        return cls(*np.array([_softening(known) for known in _known(values)]).T.copy())

    def __call__(self, values: np.ndarray) -> np.ndarray:
        scaled = values - self.centre
        scaled /= self.scale
        if self.gain is not None:
            np.arcsinh(scaled, out=scaled)
            scaled *= self.gain
        return scaled


@dataclass(frozen=True)
class Scaled:
    """Values that are scaled as their rows are read, which saves holding a copy."""

    values: np.ndarray
    scaling: Scaling
    dtype: DTypeLike

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        rows = np.arange(len(self.values))[rows] if isinstance(rows, slice) else rows
        parts = (self.values[rows[i : i + 4096]] for i in range(0, len(rows), 4096))
        return np.concatenate([self.scaling(part).astype(self.dtype) for part in parts])


@dataclass(frozen=True)
class Donors(Record):
    """A sample of scaled inputs. Those most like a row lend it the values that it lacks."""

    rows: Annotated[np.ndarray, Shape("n", "d")]

    @classmethod
    def fit(cls, X: np.ndarray, rng: np.random.Generator) -> Donors:
        """The most complete rows. Their own gaps are filled by a few rounds of borrowing."""
        order = rng.permutation(len(X))
        order = order[np.argsort(np.isnan(X).sum(1)[order], kind="stable")]
        sample = X[order[:_N_DONORS]].astype(np.float32)
        rows, gaps = sample.copy(), np.isnan(sample)
        for column in np.flatnonzero(gaps.any(0)):
            (known,) = _known(X[:, [column]])
            rows[gaps[:, column], column] = rng.choice(known, gaps[:, column].sum())
        partial = np.flatnonzero(gaps.any(1))
        for _ in range(4 if len(partial) else 0):
            draws = cls(rows).draws(sample[partial])
            picks = rng.integers(draws.shape[1], size=len(partial))
            rows[partial] = draws[np.arange(len(partial)), picks]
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

    @cached_property
    def _precision(self) -> np.ndarray:
        centred, (n, d) = self.rows - self.rows.mean(0, float), self.rows.shape
        return np.linalg.inv(centred.T @ centred / n + (1e-3 + (d / n) ** 2) * np.eye(d))


def principal_axes(sample: np.ndarray, most: int) -> np.ndarray:
    """At most so many orthonormal columns, along which the sample varies most."""
    centred = sample - sample.mean(0, float)
    if len(centred) < centred.shape[1]:
        return np.linalg.svd(centred, full_matrices=False)[2][:most].T
    return np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :most]


def _known(values: np.ndarray) -> Iterator[np.ndarray]:
    """Each column's known values in float64, or one zero if there are none."""
    for column in values.T:
        known = column[~np.isnan(column)].astype(float, copy=False)
        yield known if len(known) else np.zeros(1)


def _moments(column: np.ndarray) -> tuple[float, float]:
    """Mean and standard deviation: exact for a constant, and safe from overflow."""
    low, extent = column.min(), np.ptp(column)
    unit = (column - low) / (extent or 1.0)
    return low + extent * unit.mean(), extent * unit.std()


def _softening(column: np.ndarray) -> tuple[float, float, float]:
    """Centre, scale and gain."""
    low, centre, high = np.quantile(column, [0.25, 0.5, 0.75])
    if low == high:  # mostly one value, so measure by the others
        others = np.abs(column[column != centre] - centre)
        if not len(others):
            return centre, 1.0, 1.0
        low, high = 0.0, np.median(others)
    heavy = np.abs(column - centre).max() > _HEAVY * (high - low)
    scale = (_TAIL if heavy else 1e3) * (high - low)
    return centre, scale, 1 / np.arcsinh((column - centre) / scale).std()
