"""Least squares over sequences, whose terms each join a few neighbouring rows."""

from typing import NamedTuple

import numpy as np

from posekin.storage.compiled import compiled


class Term(NamedTuple):
    """For each t, the cost eᵀ `weight[t]` e of e = Σⱼ `stencil[t, j]` x[t + j] - `target[t]`.

    The shapes are (m, L), (m, C, C) and (m, C, D). A `target` of None is zero.
    """

    stencil: np.ndarray
    weight: np.ndarray
    target: np.ndarray | None = None


def least_squares(terms: list[Term], shape: tuple[int, ...]) -> np.ndarray:
    """The x of `shape` (n, C, D) that costs least. The D columns are separate problems."""
    n, C, D = shape
    bands = np.zeros((n * C, C * max(term.stencil.shape[1] for term in terms)))
    x = np.zeros((n * C, D))
    for stencil, weight, target in terms:
        target = np.zeros((len(weight), C, 0)) if target is None else target
        arrays = (np.ascontiguousarray(array, float) for array in (stencil, weight))
        _add(bands, x, *arrays, np.ascontiguousarray(target, np.result_type(target, np.float32)))
    _solve(bands, x)
    return x.reshape(shape)


def derivative(step: np.ndarray, order: int) -> tuple[np.ndarray, np.ndarray]:
    """Stencils (n - order, order + 1) of the 0th, 1st or 2nd derivative, and the seconds of each.

    `step` (n,) is the time since the row before. Across an infinite one, the seconds are zero.
    """
    if order == 0:
        seconds = np.minimum(step, np.append(step[1:], np.inf))
        return np.ones((len(step), 1)), np.where(np.isinf(seconds), 1, seconds)
    rate = 1 / step[1:]
    if order == 1:
        return np.column_stack([-rate, rate]), np.where(rate > 0, step[1:], 0)
    seconds = (step[1:-1] + step[2:]) / 2
    stencil = np.column_stack([rate[:-1], -rate[:-1] - rate[1:], rate[1:]]) / seconds[:, None]
    return stencil, np.where(np.isinf(seconds), 0, seconds)


@compiled
def _add(
    bands: np.ndarray, x: np.ndarray, stencil: np.ndarray, weight: np.ndarray, target: np.ndarray
) -> None:
    """Add a term to the normal equations. `bands[r, d]` is the matrix at row r, column r + d."""
    (m, L), C = stencil.shape, weight.shape[1]
    for t in range(m):
        for i in range(L):
            for a in range(C):
                row = (t + i) * C + a
                for b in range(C):
                    pull = stencil[t, i] * weight[t, a, b]
                    for j in range(i + (b < a), L):
                        bands[row, (j - i) * C + b - a] += pull * stencil[t, j]
                    for d in range(target.shape[2]):
                        x[row, d] += pull * target[t, b, d]


@compiled(error_model="numpy")
def _solve(bands: np.ndarray, x: np.ndarray) -> None:
    """Gaussian elimination in place, along all of x's columns at once."""
    n, width = bands.shape
    for r in range(n):
        above = x[r]
        for i in range(1, min(width, n - r)):
            factor, below = bands[r, i] / bands[r, 0], x[r + i]
            for j in range(i, width):
                bands[r + i, j - i] -= factor * bands[r, j]
            for d in range(len(above)):
                below[d] -= factor * above[d]
    for r in range(n - 1, -1, -1):
        above, inverse = x[r], 1 / bands[r, 0]
        for i in range(1, min(width, n - r)):
            factor, below = bands[r, i], x[r + i]
            for d in range(len(above)):
                above[d] -= factor * below[d]
        for d in range(len(above)):
            above[d] *= inverse
