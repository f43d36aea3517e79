"""A nearby shape that local tables accept, found for many shapes at once.

The score is one function to bring under one threshold. Each step goes to where the score's tangent
plane meets the aim, by the shortest weighted way, and keeps part of the step before, which damps
zigzags. A coordinate that overshoots gets heavier, or else doubtful points would swing to and fro
and leave the others nothing to do. An accepted shape is then drawn back towards the input and
corrected again, which slides it along the boundary to a nearer place.
"""

import numpy as np

from posekin.numerics.procrustes import standardise
from posekin.order.determinants import gradients
from posekin.order.local import LocalTables

_AIM, _ACCEPTED = 0.9, 0.99  # of the threshold
_LONGEST_STEP = 0.25  # of any coordinate, in a shape of radius 1
_N_STEPS = 100
_MOMENTUM = 0.75
_FIRST_RETURN, _LAST_RETURN = 0.4, 0.05  # shares of the way back to the input


def solve(
    tables: LocalTables, shapes: np.ndarray, weights: np.ndarray, starts: np.ndarray | None = None
) -> np.ndarray:
    """Move standardised `shapes` under the threshold, from valid `starts` if given. It may fail."""
    current = (shapes if starts is None else starts).copy()
    best, least = current.copy(), np.full(len(shapes), np.inf)
    returns = np.full(len(shapes), _FIRST_RETURN)
    steps, masses = np.zeros_like(current), weights.copy()
    active = np.arange(len(shapes))
    for _ in range(_N_STEPS):
        scores, slopes = _scores_and_gradients(tables, current[active])
        accepted = scores <= _ACCEPTED * tables.threshold
        inside, outside = active[accepted], active[~accepted]

        away = current[inside] - shapes[inside]
        distances = (weights[inside] * away**2).sum((1, 2))
        nearer = inside[distances < least[inside]]
        best[nearer] = current[nearer]
        returns[inside[distances > 0.9 * least[inside]]] /= 2
        least[inside] = np.minimum(least[inside], distances)
        current[inside] -= returns[inside, None, None] * away
        steps[inside] = 0

        excess, slopes = scores[~accepted] - _AIM * tables.threshold, slopes[~accepted]
        last, mass = steps[outside], masses[outside]
        masses[outside] = mass = np.minimum(mass * (1 + (slopes * last < 0)), 1)
        steps[outside] = step = _steps(excess, slopes, mass) + _MOMENTUM * last
        current[outside] -= step
        active = active[returns[active] >= _LAST_RETURN]
        if not len(active):
            break
    return best


def _scores_and_gradients(tables: LocalTables, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    standard, _, sizes = standardise(shapes)
    depths, pulls = tables.measure(standard)
    slopes = -gradients(standard, tables.rows, pulls)
    # Growing or shrinking a shape does not change its score.
    radial = (slopes * standard).sum((1, 2), keepdims=True) / shapes.shape[1]
    return depths.sum(1), (slopes - radial * standard) / sizes


def _steps(excess: np.ndarray, slopes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    directions = slopes / weights
    rates = (directions * slopes).sum((1, 2)) + 1e-30
    longest = _LONGEST_STEP / (np.abs(directions).max((1, 2)) + 1e-30)
    return np.minimum(excess / rates, longest)[:, None, None] * directions
