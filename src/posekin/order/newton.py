"""The nearest shape that satisfies a strict table, by a penalty method.

Damped Gauss-Newton steps minimise the weighted squared distance plus `stiffness` times the squared
shortfall of each determinant from its margin. The margins are positive, so every sign is right at
some finite stiffness. The problem is not convex: the minimum is a local one.
"""

import numpy as np
from scipy.linalg.lapack import dposv

from posekin.order.determinants import coordinates, derivatives, determinants
from posekin.order.strict import StrictTable

MARGIN = 1e-3  # of a determinant, in a shape of radius 1
_SOFTEST, _SOFTEST_FROM_EXAMPLE, _STIFFEST, _STIFFENING = 1.0, 1e3, 1e13, 10.0
_MAX_STEPS = 30
_SETTLED = 1e-3


def solve(
    table: StrictTable, shapes: np.ndarray, weights: np.ndarray, starts: np.ndarray | None = None
) -> np.ndarray:
    """Move standardised `shapes` onto the table, from valid `starts` if given. It may fail."""
    margins = np.minimum(MARGIN, table.least)
    stiffness = _SOFTEST if starts is None else _SOFTEST_FROM_EXAMPLE
    cases = zip(shapes, weights, shapes if starts is None else starts, strict=True)
    return np.array(
        [
            _Problem(table.rows, margins, shape, w).solve(start, stiffness)
            for shape, w, start in cases
        ]
    )


class _Problem:
    def __init__(
        self, rows: np.ndarray, margins: np.ndarray, target: np.ndarray, weights: np.ndarray
    ) -> None:
        self.rows, self.margins, self.target, self.weights = rows, margins, target, weights

    def solve(self, shape: np.ndarray, stiffness: float) -> np.ndarray:
        while stiffness <= _STIFFEST:
            shape, short, shortfalls = self._minimise(shape, stiffness)
            if (shortfalls < 0.9 * self.margins[short]).all():
                break
            stiffness *= _STIFFENING
        return shape

    def _minimise(self, shape: np.ndarray, stiffness: float) -> tuple[np.ndarray, ...]:
        cost, short, shortfalls = self._evaluate(shape, stiffness)
        for _ in range(_MAX_STEPS):
            step, promise = self._step(shape, stiffness, short, shortfalls)
            for length in 0.4 ** np.arange(12):
                trial = self._evaluate(shape + length * step, stiffness)
                if trial[0] < cost:
                    break
            else:
                break
            shape = shape + length * step
            cost, short, shortfalls = trial
            if promise < _SETTLED * cost:
                break
        return shape, short, shortfalls

    def _evaluate(
        self, shape: np.ndarray, stiffness: float
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """The cost, the rows that fall short of their margins, and by how much."""
        values = determinants(shape[None], self.rows)[0]
        short = np.flatnonzero(values < self.margins)
        shortfalls = self.margins[short] - values[short]
        distance = np.vdot(self.weights, (shape - self.target) ** 2)
        return distance + stiffness * (shortfalls @ shortfalls), short, shortfalls

    def _step(
        self, shape: np.ndarray, stiffness: float, short: np.ndarray, shortfalls: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """The Gauss-Newton step, and the fall in cost that it promises."""
        size, rows = shape.size, self.rows[short]
        width = rows.shape[1] * shape.shape[1]
        slopes = derivatives(shape[None], np.zeros_like(short), rows).reshape(-1, width)
        places = coordinates(rows, shape.shape[1]).reshape(-1, width)
        pairs = places[:, :, None] * size + places[:, None]
        products = slopes[:, :, None] * slopes[:, None]
        hessian = stiffness * np.bincount(pairs.ravel(), products.ravel(), size * size)
        hessian[:: size + 1] += self.weights.ravel()
        force = stiffness * np.bincount(places.ravel(), (slopes.T * shortfalls).T.ravel(), size)
        force += (self.weights * (self.target - shape)).ravel()
        _, step, failed = dposv(hessian.reshape(size, size).T, force, overwrite_a=True)
        step *= not failed
        return step.reshape(shape.shape), step @ force
