"""Which rows the local tables watch, and how much each one counts."""

import numpy as np

from posekin.order.determinants import all_rows

_LEAST_ROWS, _ROWS_PER_POINT = 1024, 24


def choose_rows(
    rows: np.ndarray, shapes: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Those of `rows` to watch, and their weights, from complete, standardised example `shapes`.

    Points that lie close together are the ones that get confused, so a row counts by the inverse
    cube of its shortest side. Where there are too many rows, priority sampling keeps some whose
    weighted sum estimates that of all.
    """
    closeness = _closeness(shapes[:: len(shapes) // 1000 + 1])
    closest = np.zeros(len(rows), np.float32)
    for a, b in all_rows(rows.shape[1], 1):
        np.maximum(closest, closeness[rows[:, a], rows[:, b]], out=closest)
    n_kept = max(_LEAST_ROWS, _ROWS_PER_POINT * len(closeness))
    if len(rows) <= n_kept:
        return rows, closest**3
    priorities = closest / (1 - rng.random(len(rows), np.float32))
    cut = np.partition(priorities, -n_kept - 1)[-n_kept - 1]
    rows, closest = rows[priorities > cut], closest[priorities > cut]
    return rows, closest**3 / np.minimum(closest / cut, 1)


def reliability(clearances: np.ndarray) -> np.ndarray:
    """(rows,): a factor that is large for rows that good shapes seldom violate.

    `clearances` (tables, rows) is the distance from each mean to its bound, in spreads.
    """
    # Nearly the mean depth by which a normal variable passes such a bound.
    depths = np.exp(-(clearances**2) / 2) / np.sqrt(2 * np.pi) / (clearances**2 + 2)
    return (depths.mean(0) + 1e-3) ** -2


def _closeness(shapes: np.ndarray) -> np.ndarray:
    """(points, points): the inverse of their RMS distance."""
    products = np.tensordot(shapes, shapes, ([0, 2], [0, 2])) / len(shapes)
    squares = products.diagonal()[:, None] + products.diagonal() - 2 * products
    np.fill_diagonal(squares, np.inf)
    # Without a floor, two points that nearly coincide would drown all the others.
    floor = max(np.median(squares.min(1)) / 4, 1e-4)
    return (np.maximum(squares, floor) ** -0.5).astype(np.float32)
