"""A nearby shape that local tables accept, found for many shapes at once.

The score is one function to bring under one threshold. Each step goes to where the score's tangent
plane meets the aim, by the shortest weighted way. An accepted shape is then drawn back towards the
input and corrected again, which slides it along the boundary to a nearer place.
"""

import numpy as np

from posekin.order.alignment import standardise
from posekin.order.determinants import coordinates, derivatives
from posekin.order.local import LocalTables

_AIM, _ACCEPTED = 0.9, 0.99  # of the threshold
_LONGEST_STEP = 0.25  # of any coordinate, in a shape of radius 1
_N_STEPS = 100
_FIRST_RETURN, _LAST_RETURN = 0.4, 0.05  # shares of the way back to the input


def solve(
    tables: LocalTables, shapes: np.ndarray, weights: np.ndarray, starts: np.ndarray | None = None
) -> np.ndarray:
    """Move standardised `shapes` under the threshold, from valid `starts` if given. It may fail."""
    current = (shapes if starts is None else starts).copy()
    best, least = current.copy(), np.full(len(shapes), np.inf)
    returns = np.full(len(shapes), _FIRST_RETURN)
    active = np.arange(len(shapes))
    for _ in range(_N_STEPS):
        scores, gradients = _scores_and_gradients(tables, current[active])
        accepted = scores <= _ACCEPTED * tables.threshold
        inside, outside = active[accepted], active[~accepted]

        away = current[inside] - shapes[inside]
        distances = (weights[inside] * away**2).sum((1, 2))
        nearer = inside[distances < least[inside]]
        best[nearer] = current[nearer]
        returns[inside[distances > 0.9 * least[inside]]] /= 2
        least[inside] = np.minimum(least[inside], distances)
        current[inside] -= returns[inside, None, None] * away

        excess = scores[~accepted] - _AIM * tables.threshold
        current[outside] -= _steps(excess, gradients[~accepted], weights[outside])
        active = active[returns[active] >= _LAST_RETURN]
        if not len(active):
            break
    return best


def _scores_and_gradients(tables: LocalTables, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    standard, _, sizes = standardise(shapes)
    depths, pulls = tables.measure(standard)
    which, row = np.divmod(np.flatnonzero(depths > 0), len(tables.rows))
    rows = tables.rows[row]
    slopes = derivatives(standard, which, rows) * -pulls[which, row, None, None]
    places = coordinates(rows, shapes.shape[2]) + (which * shapes[0].size)[:, None, None]
    gradients = np.bincount(places.ravel(), slopes.ravel(), shapes.size).reshape(shapes.shape)
    # Growing or shrinking a shape does not change its score.
    radial = (gradients * standard).sum((1, 2), keepdims=True) / shapes.shape[1]
    return depths.sum(1), (gradients - radial * standard) / sizes


def _steps(excess: np.ndarray, gradients: np.ndarray, weights: np.ndarray) -> np.ndarray:
    directions = gradients / weights
    rates = (directions * gradients).sum((1, 2)) + 1e-30
    longest = _LONGEST_STEP / (np.abs(directions).max((1, 2)) + 1e-30)
    return np.minimum(excess / rates, longest)[:, None, None] * directions
