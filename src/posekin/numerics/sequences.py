"""Smoothing in time, at any frame rate."""

import numpy as np
from scipy.linalg import solveh_banded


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
    linked = np.isfinite(step[1:-1] + step[2:])
    if not linked.any():
        return values
    before, after = np.where(linked, step[1:-1], 1), np.where(linked, step[2:], 1)
    weight = linked * np.broadcast_to(seconds, step.shape)[1:-1] ** 2 * 2 / (before + after)
    stencil = [weight / before, -weight / before - weight / after, weight / after]
    bands = np.zeros((3, len(values)))
    bands[0] = precision
    for i in range(3):
        for j in range(i, 3):
            bands[j - i, i : i + len(weight)] += stencil[i] * stencil[j]
    weighted = values.reshape(len(values), -1) * np.reshape(precision, (-1, 1))
    smoothed = solveh_banded(bands, weighted, lower=True, check_finite=False)
    return smoothed.reshape(values.shape).astype(values.dtype)
