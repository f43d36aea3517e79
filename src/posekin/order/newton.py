"""The nearest shape that satisfies a strict table, by a penalty method.

Damped Gauss-Newton steps minimise the weighted squared distance plus `stiffness` times the squared
shortfall of each determinant from its margin. The margins are positive, so every sign is right at
some finite stiffness. The problem is not convex: the minimum is a local one.
"""

import numpy as np
from scipy.linalg.lapack import dposv

from posekin.order.determinants import derivatives, determinants
from posekin.order.strict import StrictTable
from posekin.storage.compiled import compiled

LEAST_MARGIN, MARGIN = 1e-4, 0.03  # of a determinant, in a shape of radius 1
_SOFTEST = 1e4  # of all rows together: the first stage lets the shape untangle
_SOFTEST_FROM_EXAMPLE, _STIFFEST, _STIFFENING = 1e3, 1e18, 4.0
_MAX_STEPS = 50
_SETTLED = 1e-3


def solve(
    table: StrictTable, shapes: np.ndarray, weights: np.ndarray, starts: np.ndarray | None = None
) -> np.ndarray:
    """Move standardised `shapes` onto the table, from valid `starts` if given. It may fail."""
    stiffness = min(1, _SOFTEST / len(table.rows)) if starts is None else _SOFTEST_FROM_EXAMPLE
    cases = zip(shapes, weights, shapes if starts is None else starts, strict=True)
    return np.array(
        [_Problem(table, shape, w, stiffness).solve(start) for shape, w, start in cases]
    )


class _Problem:
    def __init__(
        self, table: StrictTable, target: np.ndarray, weights: np.ndarray, stiffness: float
    ) -> None:
        self.rows, self.target, self.weights = table.rows, target, weights
        self.stiffness, self.damping = np.full(len(self.rows), float(stiffness)), 0.0
        # The truth seldom lies on the very boundary. A row is aimed no further inside than the
        # input was from the boundary, so a slight violation gets a slight correction, and no
        # further than in any example, so the margins can all be met.
        reach = np.abs(determinants(target[None], table.rows)[0])
        self.margins = np.minimum(reach.clip(LEAST_MARGIN, MARGIN), table.least)

    def solve(self, shape: np.ndarray) -> np.ndarray:
        while self.stiffness.max() <= _STIFFEST:
            shape, short, shortfalls = self._minimise(shape)
            failing = short[shortfalls > 0.9 * self.margins[short]]
            if not len(failing):
                break
            self.stiffness *= _STIFFENING
            self.stiffness[failing] *= _STIFFENING
        return shape

    def _minimise(self, shape: np.ndarray) -> tuple[np.ndarray, ...]:
        """Levenberg-Marquardt. Damping keeps a step from running into rows that it cannot see."""
        cost, short, shortfalls = self._evaluate(shape)
        hessian, force = self._linearise(shape, short, shortfalls)
        for _ in range(_MAX_STEPS):
            damped = hessian.copy()
            damped.flat[:: shape.size + 1] += self.damping
            _, step, failed = dposv(damped.T, force, overwrite_a=True)
            moved = shape + step.reshape(shape.shape)
            trial = self._evaluate(moved)
            if failed or trial[0] > cost:
                self.damping = max(self.damping * 8, self.weights.min())
                continue
            shape, (cost, short, shortfalls) = moved, trial
            self.damping /= 4
            if step @ force * (1 + self.damping) < _SETTLED * cost:
                break
            hessian, force = self._linearise(shape, short, shortfalls)
        return shape, short, shortfalls

    def _evaluate(self, shape: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The cost, the rows that fall short of their margins, and by how much."""
        values = determinants(shape[None], self.rows)[0]
        short = np.flatnonzero(values < self.margins)
        shortfalls = self.margins[short] - values[short]
        distance = np.vdot(self.weights, (shape - self.target) ** 2)
        return distance + self.stiffness[short] @ shortfalls**2, short, shortfalls

    def _linearise(
        self, shape: np.ndarray, short: np.ndarray, shortfalls: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Half the cost's Gauss-Newton Hessian, and half its downward slope."""
        rows = self.rows[short]
        width = rows.shape[1] * shape.shape[1]
        slopes = derivatives(shape, rows).reshape(-1, width)
        places = np.arange(shape.size).reshape(shape.shape)[rows].reshape(-1, width)
        hessian = np.diag(self.weights.ravel())
        force = (self.weights * (self.target - shape)).ravel()
        _add_rows(places, slopes, self.stiffness[short], shortfalls, hessian, force)
        return hessian, force


@compiled
def _add_rows(
    places: np.ndarray,
    slopes: np.ndarray,
    stiffness: np.ndarray,
    shortfalls: np.ndarray,
    hessian: np.ndarray,
    force: np.ndarray,
) -> None:
    for r in range(len(places)):
        for i in range(places.shape[1]):
            stiff = stiffness[r] * slopes[r, i]
            force[places[r, i]] += stiff * shortfalls[r]
            for j in range(places.shape[1]):
                hessian[places[r, i], places[r, j]] += stiff * slopes[r, j]
