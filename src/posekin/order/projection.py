"""Turn a solver that may fail into a projection that always ends on a valid shape."""

from collections.abc import Callable

import numpy as np

from posekin.errors import InputError
from posekin.numerics.procrustes import place
from posekin.order.table import Table

Solver = Callable[[np.ndarray, np.ndarray, np.ndarray | None], np.ndarray]


def project(table: Table, solve: Solver, shapes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Valid shapes near complete, standardised `shapes`, by the `weights` of their coordinates.

    The solver starts from the shape itself. If it fails, or ends further away than a similar
    example lies, it starts again from that example, and the nearest valid candidate is taken.
    """

    def distances(candidates: np.ndarray, chosen: np.ndarray | slice) -> np.ndarray:
        squares = (weights[chosen] * (candidates - shapes[chosen]) ** 2).sum((1, 2))
        return np.where(table.valid(candidates), squares, np.inf)

    best = solve(shapes, weights, None)
    least = distances(best, slice(None))
    templates = table.atlas.templates
    similar = templates[table.atlas.search(shapes)[0][:, 0]]
    if (invalid := ~table.valid(similar)).any():
        similar[invalid] = templates[table.scores(templates).argmin()]
    anchors = place(similar, shapes, weights.mean(2))
    again = np.flatnonzero(np.isinf(least) | (least > distances(anchors, slice(None))))
    if len(again):
        solved = solve(shapes[again], weights[again], anchors[again])
        for end in solved, shapes[again]:
            candidates = approach(table, anchors[again], end)
            squares = distances(candidates, again)
            nearer = squares < least[again]
            best[again[nearer]], least[again[nearer]] = candidates[nearer], squares[nearer]
    if np.isinf(least).any():
        raise InputError(
            "No shape was found that satisfies the constraints: the examples contradict each "
            "other, as incomplete ones can. Add a complete example, or remove the faulty ones."
        )
    return best


def approach(table: Table, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Go straight from valid `starts` towards `ends`, as far as bisection finds valid shapes."""
    shares = table.valid(ends).astype(float)[:, None, None]
    for stride in 0.5 ** np.arange(1, 9):
        trial = np.minimum(shares + stride, 1)
        accepted = table.valid(starts + trial * (ends - starts))
        shares[accepted] = trial[accepted]
    return starts + shares * (ends - starts)
