"""Orientations of point triplets (2D) and quadruples (3D), and their derivatives.

A row lists d + 1 points. Its determinant is that of the d edges that leave its first point, which
is positive for a triplet that turns anticlockwise when y is up. A missing point makes it NaN.
"""

import numpy as np
from numba import njit

ROW_TYPE = np.uint16  # unsigned indices spare compiled loops the test for negative ones
BLOCK = 2**17  # determinants held at a time: they stay in the processor's cache


def all_rows(n_points: int, n_dims: int) -> np.ndarray:
    """Every ascending choice of `n_dims + 1` points, in lexical order."""
    rows = np.arange(n_points, dtype=ROW_TYPE)[:, None]
    for _ in range(n_dims):
        n_later = n_points - 1 - rows[:, -1].astype(np.intp)
        last = np.arange(n_later.sum()) - np.repeat(np.cumsum(n_later) - n_points, n_later)
        rows = np.column_stack([np.repeat(rows, n_later, axis=0), last.astype(ROW_TYPE)])
    return rows


def block_size(rows: np.ndarray) -> int:
    """How many shapes to take at a time."""
    return max(1, BLOCK // max(1, len(rows)))


@njit(cache=True, nogil=True)
def determinants(shapes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """(n, rows) from (n, points, d) shapes."""
    out = np.empty((len(shapes), len(rows)))
    for i in range(len(shapes)):
        p = shapes[i]
        for r in range(len(rows)):
            a, b, c = rows[r, 0], rows[r, 1], rows[r, 2]
            ux, uy = p[b, 0] - p[a, 0], p[b, 1] - p[a, 1]
            vx, vy = p[c, 0] - p[a, 0], p[c, 1] - p[a, 1]
            value = ux * vy - uy * vx
            if shapes.shape[2] == 3:
                e = rows[r, 3]
                uz, vz = p[b, 2] - p[a, 2], p[c, 2] - p[a, 2]
                value *= p[e, 2] - p[a, 2]
                value += (uy * vz - uz * vy) * (p[e, 0] - p[a, 0])
                value += (uz * vx - ux * vz) * (p[e, 1] - p[a, 1])
            out[i, r] = value
    return out


@njit(cache=True, nogil=True)
def derivatives(shapes: np.ndarray, which: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """(rows, d + 1, d): how the determinant of row r in shape `which[r]` follows its points."""
    d = shapes.shape[2]
    out = np.zeros((len(rows), d + 1, d))
    for r in range(len(rows)):
        p, a = shapes[which[r]], rows[r, 0]
        for j in range(d):
            b, c = rows[r, 1 + (j + 1) % d], rows[r, 1 + (j + 2) % d]
            for k in range(d):  # the cofactor of coordinate k of edge j
                s, t = (k + 1) % d, (k + 2) % d
                u = p[b, s] - p[a, s]
                if d == 2:
                    value = u if j == k else -u
                else:
                    value = u * (p[c, t] - p[a, t]) - (p[b, t] - p[a, t]) * (p[c, s] - p[a, s])
                out[r, j + 1, k] = value
                out[r, 0, k] -= value
    return out


def coordinates(rows: np.ndarray, n_dims: int) -> np.ndarray:
    """(rows, d + 1, d): where each of `derivatives` belongs in a flattened shape."""
    return rows[:, :, None].astype(np.intp) * n_dims + np.arange(n_dims)
