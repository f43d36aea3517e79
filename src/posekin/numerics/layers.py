"""The compiled, element-wise steps of a `Network` block, and their gradients."""

import numpy as np

from posekin.storage.compiled import compiled

kernel = compiled(fastmath=True, error_model="numpy")
HALF, ONE = np.float32(0.5), np.float32(1)


@kernel
def normalise(state: np.ndarray, unit: np.ndarray, shrink: np.ndarray) -> None:
    """Scale each row to a mean square under 1. The last column of `unit` is 1, for the biases."""
    n, width = state.shape
    for i in range(n):
        square = np.float32(0)
        for j in range(width):
            square += state[i, j] * state[i, j]
        factor = ONE / np.sqrt(ONE + square / np.float32(width))
        for j in range(width):
            unit[i, j] = state[i, j] * factor
        unit[i, width] = 1
        shrink[i] = factor


@kernel
def normalise_backward(
    unit: np.ndarray, shrink: np.ndarray, d_unit: np.ndarray, d_state: np.ndarray
) -> None:
    """Add the gradient through `normalise` to `d_state`."""
    n, width = d_state.shape
    for i in range(n):
        along = np.float32(0)
        for j in range(width):
            along += unit[i, j] * d_unit[i, j]
        along /= np.float32(width)
        factor = shrink[i]
        for j in range(width):
            d_state[i, j] += factor * (d_unit[i, j] - along * unit[i, j])


@kernel
def gate(pairs: np.ndarray, out: np.ndarray) -> None:
    """A gated linear unit on (n, 2, width). Its sigmoid is algebraic, since that vectorises."""
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            a = pairs[i, 0, j]
            out[i, j] = pairs[i, 1, j] * a * HALF * (ONE + a / np.sqrt(ONE + a * a))


@kernel
def gate_backward(pairs: np.ndarray, d_out: np.ndarray, d_pairs: np.ndarray) -> None:
    """The gradient through `gate`."""
    for i in range(d_out.shape[0]):
        for j in range(d_out.shape[1]):
            a = pairs[i, 0, j]
            r = ONE / np.sqrt(ONE + a * a)
            sigmoid = HALF * (ONE + a * r)
            d_pairs[i, 0, j] = d_out[i, j] * pairs[i, 1, j] * (sigmoid + HALF * a * r * r * r)
            d_pairs[i, 1, j] = d_out[i, j] * a * sigmoid
