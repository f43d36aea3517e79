"""From a user's columns to scaled, complete rows of a manageable width."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from posekin.gp.missing import Donors
from posekin.gp.scaling import Scaling, principal_axes
from posekin.numerics.search import checked
from posekin.storage.archive import State

MAX_DIMS = 256  # principal components that are kept, unless the metric is plain Euclidean
_IGNORED = 1e30  # the scale of a column that was never known, so that queries cannot use it
_NOISE_PER_DOUBT = 4.0  # an example's noise grows by this for each wholly unknown input


@dataclass(frozen=True)
class Inputs:
    scaling: Scaling
    donors: Donors
    axes: np.ndarray | None  # (d, at most MAX_DIMS)

    @classmethod
    def fit(cls, X: np.ndarray, rng: np.random.Generator, *, euclidean: bool) -> Inputs:
        scaling = Scaling.standard(X, together=True) if euclidean else Scaling.robust(X)
        scaling.scale[np.isnan(X).all(axis=0)] = _IGNORED
        donors, axes = Donors.fit(scaling(X), rng), None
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

    def completed(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows with their gaps filled, and by how much that multiplies each one's noise."""
        scaled = self.scaled(X)
        doubt = self.donors.complete(scaled)
        return self.reduced(scaled), 1 + _NOISE_PER_DOUBT * doubt

    def state(self) -> State:
        return {"scaling": self.scaling.state(), "donors": self.donors.state(), "axes": self.axes}

    @classmethod
    def from_state(cls, state: State) -> Inputs:
        scaling = Scaling.from_state(state["scaling"], None)
        n_inputs = len(scaling.scale)
        axes = None if state["axes"] is None else checked(state["axes"], n_inputs, None)
        return cls(scaling, Donors.from_state(state["donors"], n_inputs), axes)
