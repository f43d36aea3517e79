"""Bring columns of any unit to about unit size."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from posekin.archive import State
from posekin.gp.search import checked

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
        values = _known(values)
        centre, scale = np.nanmean(values, 0), _deviation(values)
        if together:
            scale[:] = np.sqrt(np.mean(scale**2))
        return cls(centre, np.where(scale > 0, scale, 1.0))

    @classmethod
    def robust(cls, values: np.ndarray) -> Scaling:
        """Unit variance for each column, where a few huge values cannot flatten the rest."""
        values = _known(values)
        low, centre, high = np.nanquantile(values, [0.25, 0.5, 0.75], axis=0)
        deviation = _deviation(values)
        scale = np.where(high - low > 1e-9 * deviation, high - low, deviation)
        scale = _TAIL * np.where(deviation > 0, scale, 1.0)
        softened = _deviation(np.arcsinh((values - centre) / scale))
        return cls(centre, scale, 1 / np.where(deviation > 0, softened, 1.0))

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


def _known(values: np.ndarray) -> np.ndarray:
    """A float64 copy, with zeros for any column that is unknown throughout."""
    return np.where(np.isnan(values).all(0), 0.0, values.astype(float, copy=False))


def _deviation(values: np.ndarray) -> np.ndarray:
    """Each column's standard deviation: exactly zero for a constant, and safe from overflow."""
    low = np.nanmin(values, 0)
    extent = np.nanmax(values, 0) - low
    return extent * np.nanstd((values - low) / np.where(extent > 0, extent, 1.0), 0)
