"""The nearest shape that satisfies a strict table, by a penalty method.

Damped Gauss-Newton steps minimise the weighted squared distance plus `stiffness` times the squared
shortfall of each determinant from its margin. The margins are positive, so every sign is right at
some finite stiffness. The problem is not convex: the minimum is a local one.
"""

import numpy as np
from scipy.linalg.lapack import dposv

from posekin.order.determinants import cofactors, determinants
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
    softest = min(1, _SOFTEST / len(table.rows)) if starts is None else _SOFTEST_FROM_EXAMPLE
    cases = zip(shapes if starts is None else starts, shapes, weights, strict=True)
    return np.array([_nearest(table, *case, softest) for case in cases])


def _nearest(
    table: StrictTable, shape: np.ndarray, target: np.ndarray, weights: np.ndarray, softest: float
) -> np.ndarray:
    """From `shape`, minimise by Levenberg-Marquardt at ever greater stiffness."""
    stiffness, damping = np.full(len(table.rows), float(softest)), 0.0
    # The truth seldom lies on the very boundary. A row is aimed no further inside than the
    # input was from the boundary, so a slight violation gets a slight correction, and no
    # further than in any example, so the margins can all be met.
    reach = np.abs(determinants(target[None], table.rows)[0])
    margins = np.minimum(reach.clip(LEAST_MARGIN, MARGIN), table.least)

    def evaluate(shape: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The cost, the rows that fall short of their margins, and by how much."""
        values = determinants(shape[None], table.rows)[0]
        short = np.flatnonzero(values < margins)
        shortfalls = margins[short] - values[short]
        distance = np.vdot(weights, (shape - target) ** 2)
        return distance + stiffness[short] @ shortfalls**2, short, shortfalls

    while stiffness.max() <= _STIFFEST:
        cost, short, shortfalls = evaluate(shape)
        for _ in range(_MAX_STEPS):
            # Damping keeps a step from running into rows that it cannot see.
            hessian = np.diag(weights.ravel() + damping)
            force = (weights * (target - shape)).ravel()
            _add_rows(shape, table.rows[short], stiffness[short], shortfalls, hessian, force)
            _, step, failed = dposv(hessian.T, force, overwrite_a=True)
            trial = evaluate(moved := shape + step.reshape(shape.shape))
            if failed or trial[0] > cost:
                damping = max(damping * 8, weights.min())
                continue
            shape, (cost, short, shortfalls), damping = moved, trial, damping / 4
            if step @ force * (1 + damping) < _SETTLED * cost:
                break
        failing = short[shortfalls > 0.9 * margins[short]]
        if not len(failing):
            break
        stiffness *= _STIFFENING
        stiffness[failing] *= _STIFFENING
    return shape


@compiled
def _add_rows(
    shape: np.ndarray,
    rows: np.ndarray,
    stiffness: np.ndarray,
    shortfalls: np.ndarray,
    hessian: np.ndarray,
    force: np.ndarray,
) -> None:
    """Add the penalty's part of half the Gauss-Newton Hessian, and of half the downward slope."""
    d = shape.shape[1]
    for r in range(len(rows)):
        slopes = cofactors(shape, rows, r)
        for i in range(d + 1):
            for a in range(d):
                place, stiff = rows[r, i] * d + a, stiffness[r] * slopes[i][a]
                force[place] += stiff * shortfalls[r]
                for j in range(d + 1):
                    for b in range(d):
                        hessian[place, rows[r, j] * d + b] += stiff * slopes[j][b]
