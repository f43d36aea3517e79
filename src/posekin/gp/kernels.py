"""Correlation as a function of squared distance, in units of the length scale."""

from typing import Any

import numpy as np
from numba import njit
from numba.extending import register_jitable

from posekin.numerics.simd import WIDTH, decay, load, padded, sqrt, store

NAMES = ("rbf", "matern12", "matern32", "matern52")
RBF, MATERN12, MATERN32, MATERN52, GIVEN = range(5)  # GIVEN: the values of a user's own kernel


@register_jitable
def correlate_lanes(kind: int, value: Any, inverse_square: float) -> Any:
    """The kernel at squared distances `value`, for a length scale of inverse_square^-½."""
    if kind == GIVEN:
        return value
    if kind == RBF:
        return decay(value * (0.5 * inverse_square))
    a = sqrt(value * ((2 * kind - 1) * inverse_square))
    if kind == MATERN12:
        return decay(a)
    if kind == MATERN32:
        return (a + 1) * decay(a)
    return (a * a * (1 / 3) + a + 1) * decay(a)


def correlate(kind: int, squared: np.ndarray) -> np.ndarray:
    """The kernel at an array of squared distances, with a length scale of 1."""
    flat = padded(squared.reshape(1, -1), squared.dtype)
    _correlate(kind, flat)
    return flat[0, : squared.size].reshape(squared.shape)


def slope(kind: int, squared: np.ndarray, correlation: np.ndarray) -> np.ndarray:
    """The derivative of `correlation = correlate(kind, squared)` by `squared`."""
    if kind == GIVEN:
        return np.zeros_like(correlation)
    if kind == RBF:
        return -0.5 * correlation
    a = np.sqrt((2 * kind - 1) * squared)
    if kind == MATERN12:
        return -0.5 * correlation / np.maximum(a, 1e-3) * (a > 0)
    if kind == MATERN32:
        return -1.5 * correlation / (1 + a)
    return -5 / 6 * correlation * (1 + a) / (1 + a + a * a / 3)


@njit(cache=True, nogil=True)
def _correlate(kind: int, flat: np.ndarray) -> None:
    for j in range(0, flat.shape[1], WIDTH):
        store(flat, 0, j, correlate_lanes(kind, load(flat, 0, j), 1.0))
