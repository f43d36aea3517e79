"""Smoothing in time, at any frame rate."""

import numpy as np
from scipy.linalg import solveh_banded


def smooth(values: np.ndarray, step: np.ndarray, seconds: float | np.ndarray) -> np.ndarray:
    """`values` (n, D) without what changes faster than about `seconds`, a number or (n,).

    `step` (n,) is the time since the row before, and is infinite where a track starts. The result
    trades its distance from `values` against its acceleration, so steady motion is not delayed.
    """
    linked = np.isfinite(step[1:-1] + step[2:])
    if not linked.any():
        return values
    before, after = np.where(linked, step[1:-1], 1), np.where(linked, step[2:], 1)
    weight = linked * np.broadcast_to(seconds, step.shape)[1:-1] ** 2 * 2 / (before + after)
    stencil = [weight / before, -weight / before - weight / after, weight / after]
    bands = np.zeros((3, len(values)))
    bands[0] = 1
    for i in range(3):
        for j in range(i, 3):
            bands[j - i, i : i + len(weight)] += stencil[i] * stencil[j]
    return solveh_banded(bands, values, lower=True, check_finite=False).astype(values.dtype)
