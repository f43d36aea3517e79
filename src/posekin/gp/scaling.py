"""Bring columns of any unit to about unit size."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from posekin.numerics.search import checked
from posekin.storage.archive import State

_HEAVY = 5.0  # interquartile ranges from the median, which a normal column never reaches
_TAIL = 3.0  # interquartile ranges, beyond which a softened column grows as a logarithm


@dataclass(frozen=True)
class Scaling:
    """(x - centre) / scale. With a `gain`, tails are softened: gain · asinh of that."""

    centre: np.ndarray
    scale: np.ndarray
    gain: np.ndarray | None = None

    @classmethod
    def standard(cls, values: np.ndarray, *, together: bool = False) -> Scaling:
        """Unit variance for each column, or `together` on average, which keeps the geometry."""
        centre, scale = np.array([_moments(known) for known in _known(values)]).T
        if together:
            scale[:] = np.hypot.reduce(scale) / np.sqrt(len(scale))
        return cls(centre.copy(), np.where(scale > 0, scale, 1.0))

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

    def state(self) -> State:
        return dict(vars(self))

    @classmethod
    def from_state(cls, state: State, n: int | None) -> Scaling:
        centre = checked(state["centre"], n)
        gain = None if state["gain"] is None else checked(state["gain"], len(centre))
        return cls(centre, checked(state["scale"], len(centre)), gain)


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
