"""Orientations of point triplets (2D) and quadruples (3D), and their derivatives.

A row lists d + 1 points. Its determinant is that of the d edges that leave its first point, which
is positive for a triplet that turns anticlockwise when y is up. A missing point makes it NaN.
"""

import numpy as np

from posekin.storage.compiled import compiled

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


@compiled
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


@compiled
def gradients(shapes: np.ndarray, rows: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """(n, points, d): how the sum of `factors` (n, rows) times the determinants follows points."""
    out = np.zeros((len(shapes), shapes.shape[1], 3))
    for i in range(len(shapes)):
        shape = shapes[i]
        for r in range(len(rows)):
            if factors[i, r] != 0:
                slopes = cofactors(shape, rows, r)
                for j in range(rows.shape[1]):
                    for k in range(3):
                        out[i, rows[r, j], k] += factors[i, r] * slopes[j][k]
    return out[:, :, : shapes.shape[2]]


@compiled(inline="always")
def cofactors(p: np.ndarray, rows: np.ndarray, r: int) -> tuple[tuple[float, ...], ...]:
    """Row r's slopes (4, 3). A triplet is a quadruple whose last edge is a unit step along z."""
    a, b, c = rows[r, 0], rows[r, 1], rows[r, 2]
    ux, uy, uz = p[b, 0] - p[a, 0], p[b, 1] - p[a, 1], 0.0
    vx, vy, vz = p[c, 0] - p[a, 0], p[c, 1] - p[a, 1], 0.0
    wx, wy, wz = 0.0, 0.0, 1.0
    if p.shape[1] == 3:
        e = rows[r, 3]
        uz, vz = p[b, 2] - p[a, 2], p[c, 2] - p[a, 2]
        wx, wy, wz = p[e, 0] - p[a, 0], p[e, 1] - p[a, 1], p[e, 2] - p[a, 2]
    u = vy * wz - vz * wy, vz * wx - vx * wz, vx * wy - vy * wx
    v = wy * uz - wz * uy, wz * ux - wx * uz, wx * uy - wy * ux
    w = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
    return (-u[0] - v[0] - w[0], -u[1] - v[1] - w[1], -u[2] - v[2] - w[2]), u, v, w
