"""Smoothing in time, at any frame rate."""

import numpy as np

from posekin.numerics.banded import Term, derivative, least_squares


def smooth(
    values: np.ndarray,
    step: np.ndarray,
    seconds: float | np.ndarray,
    precision: float | np.ndarray = 1.0,
) -> np.ndarray:
    """`values` (n, ...) without what changes faster than about `seconds`, a number or (n,).

    `step` (n,) is the time since the row before, and is infinite where a track starts. The result
    trades its distance from `values` against its acceleration, so steady motion is not delayed.
    A row of more `precision` (n,) is followed more closely.
    """
    if not np.isfinite(step[1:-1] + step[2:]).any():
        return values
    n, target = len(values), values.reshape(len(values), 1, -1)
    near = Term(np.ones((n, 1)), np.full(n, precision)[:, None, None], target)
    steady = Term(derivative(step, 2)[0], np.full(n, seconds)[1:-1, None, None] ** 4)
    return least_squares([near, steady], target.shape).reshape(values.shape).astype(values.dtype)
