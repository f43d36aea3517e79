"""The kernels, and equations 4 and 5 for many small experts, compiled.

An expert's covariance, over its amplitude, is K = correlation + bias + noise·I = LLᵀ. Sixteen
experts are solved at once, one in each lane, so the code is the textbook's with a vector for each
number: entry (i, j) of a matrix is `load(matrix, i, j * WIDTH)`. That is as quick as reading kept
factors from memory (the paper's footnote 1), so none are kept.
"""

from typing import Any

import numpy as np

from posekin.numerics.simd import (
    WIDTH,
    add_square,
    aligned,
    decay,
    helper,
    interleave,
    load,
    padded,
    prefetch,
    sqrt,
    store,
    where_above,
    whole,
    zeros,
)
from posekin.storage.compiled import compiled

KERNELS = ("rbf", "matern12", "matern32", "matern52")
RBF, MATERN12, MATERN32, MATERN52, GIVEN = range(5)  # GIVEN: the values of a user's own kernel
LENGTH, AMPLITUDE, BIAS, NOISE = range(4)  # columns of a table of hyperparameters

compiled = compiled(error_model="numpy")


def correlate(kind: int, squared: np.ndarray) -> np.ndarray:
    """The kernel at an array of squared distances, with a length scale of 1."""
    flat = padded(squared.reshape(1, -1), squared.dtype)
    _correlate(kind, flat)
    return flat[0, : squared.size].reshape(squared.shape)


def slope(kind: int, squared: np.ndarray, correlation: np.ndarray) -> np.ndarray:
    """The derivative of `correlation = correlate(kind, squared)` by `squared`."""
    if kind in (RBF, GIVEN):
        return -0.5 * (kind == RBF) * correlation
    a = np.sqrt((2 * kind - 1) * squared)
    if kind == MATERN12:
        return -0.5 * correlation / np.maximum(a, 1e-3) * (a > 0)
    if kind == MATERN32:
        return -1.5 * correlation / (1 + a)
    return -5 / 6 * correlation * (1 + a) / (1 + a + a * a / 3)


def cholesky(K: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """LAPACK's lower factor of K + diag(noise), or with more noise if that is no covariance."""
    from scipy.linalg.lapack import dpotrf

    for more in 10.0 ** np.arange(20):
        K.flat[:: len(K) + 1] += more * noise
        factor, failed = dpotrf(K.T, lower=True)
        if not failed:
            break
    return factor


@helper
def correlation(kind: int, value: Any, inverse_square: Any) -> Any:
    """The kernel at a vector of squared distances, for a length scale of inverse_square^-½."""
    if kind == GIVEN:
        return value
    if kind == RBF:
        return decay(value * inverse_square * 0.5)
    a = sqrt(value * inverse_square * (2 * kind - 1))
    return decay(a) * ((a * ((kind == MATERN52) / 3) + 1.0 * (kind != MATERN12)) * a + 1)


@compiled
def _correlate(kind: int, flat: np.ndarray) -> None:
    for j in range(0, flat.shape[1], WIDTH):
        store(flat, 0, j, correlation(kind, load(flat, 0, j), 1.0))


@compiled
def weigh(
    points: np.ndarray,
    queries: np.ndarray,
    n_dims: int,
    members: np.ndarray,
    table: np.ndarray,
    kind: int,
    row_noise: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """K⁻¹k (B, S) and kᵀK⁻¹k (B,) for experts with `members` (B, S) and hyperparameters (B, 4).

    Each of `queries` has the same number of consecutive experts. Rows are padded. If `n_dims` is
    0, a user's function has compared them: `points` (B·S, S) within experts, and `queries` (B, S).
    """
    n, size = members.shape
    weights, explained = np.empty((n, size), points.dtype), np.empty(n)
    # The query is one more member, so the factor's last row is L⁻¹k.
    L = aligned(size + 1, (whole(size) + 3) * WIDTH, points.dtype)
    gathered = aligned(size + 1, whole(n_dims) * WIDTH, points.dtype) if n_dims else L
    own, rows = aligned(size + 2, WIDTH, points.dtype), np.empty(WIDTH, np.intp)
    for first in range(0, n, WIDTH):
        for i in range(size):
            for lane in range(WIDTH):
                b = min(first + lane, n - 1)
                rows[lane] = members[b, i] if n_dims else b * size + i
                own[i, lane] = table[b, NOISE] * row_noise[members[b, i]]
                if n_dims:
                    prefetch(points, members[b, min(i + 1, size - 1)])
            interleave(points, rows, n_dims or size, gathered, i)
        for lane in range(WIDTH):
            b = min(first + lane, n - 1)
            rows[lane] = b * len(queries) // n
            own[size, lane], own[size + 1, lane] = table[b, LENGTH] ** -2.0, table[b, BIAS]
        interleave(queries, rows, n_dims or size, gathered, size)
        if n_dims:
            _measure(gathered, n_dims, L)
        inverse_square, bias = load(own, size, 0), load(own, size + 1, 0)
        for i in range(size + 1):
            for j in range(0, min(i + 1, size) * WIDTH, WIDTH):
                store(L, i, j, correlation(kind, load(L, i, j), inverse_square) + bias)
        _factorise(L, own)
        store(own, 0, 0, _substitute(L))
        for lane in range(min(WIDTH, n - first)):
            explained[first + lane] = own[0, lane]
            for i in range(size):
                weights[first + lane, i] = L[size, np.uint64(i * WIDTH + lane)]
    return weights, explained


@helper
def _measure(points: np.ndarray, n_dims: int, out: np.ndarray) -> None:
    """The lower triangle of squared distances, four columns at a time."""
    size = len(out) - 1
    for a in range(0, size, 4):
        b, c, e = min(a + 1, size), min(a + 2, size), min(a + 3, size)
        for i in range(a, size + 1):
            sa = sb = sc = se = zeros(out)
            for d in range(0, n_dims * WIDTH, WIDTH):
                x = load(points, i, d)
                sa = add_square(sa, x - load(points, a, d))
                sb = add_square(sb, x - load(points, b, d))
                sc = add_square(sc, x - load(points, c, d))
                se = add_square(se, x - load(points, e, d))
            _store_four(out, i, a, sa, sb, sc, se)


@helper
def _factorise(L: np.ndarray, noise: np.ndarray) -> None:
    """Cholesky's method in place, four columns at a time. The diagonal is left inverted."""
    size = len(L) - 1
    for a in range(0, size, 4):
        b, c, e = min(a + 1, size), min(a + 2, size), min(a + 3, size)
        for i in range(a, size + 1):
            sa, sb = load(L, i, a * WIDTH), load(L, i, (a + 1) * WIDTH)
            sc, se = load(L, i, (a + 2) * WIDTH), load(L, i, (a + 3) * WIDTH)
            for k in range(0, a * WIDTH, WIDTH):
                x = load(L, i, k)
                sa, sb = sa - x * load(L, a, k), sb - x * load(L, b, k)
                sc, se = sc - x * load(L, c, k), se - x * load(L, e, k)
            _store_four(L, i, a, sa, sb, sc, se)
        for j in range(a, min(a + 4, size)):
            pivot = load(L, j, j * WIDTH) + load(noise, j, 0)
            # A valid kernel leaves at least the noise. A member that does not is left out.
            inverse = where_above(pivot, load(noise, j, 0) * 0.25, 1 / sqrt(pivot))
            store(L, j, j * WIDTH, inverse)
            for i in range(j + 1, size + 1):
                x = load(L, i, j * WIDTH) * inverse
                store(L, i, j * WIDTH, x)
                for k in range(j + 1, min(a + 4, i + 1, size)):
                    store(L, i, k * WIDTH, load(L, i, k * WIDTH) - x * load(L, k, j * WIDTH))


@helper
def _store_four(out: np.ndarray, i: int, j: int, a: Any, b: Any, c: Any, e: Any) -> None:
    store(out, i, j * WIDTH, a)
    store(out, i, (j + 1) * WIDTH, b)
    store(out, i, (j + 2) * WIDTH, c)
    store(out, i, (j + 3) * WIDTH, e)


@helper
def _substitute(L: np.ndarray) -> Any:
    """Turn the last row, v = L⁻¹k, into K⁻¹k. Returns vᵀv."""
    size, explained = len(L) - 1, zeros(L)
    for j in range(0, size * WIDTH, WIDTH):
        explained = add_square(explained, load(L, size, j))
    for i in range(size - 1, -1, -1):
        weight = load(L, size, i * WIDTH) * load(L, i, i * WIDTH)
        store(L, size, i * WIDTH, weight)
        for j in range(0, i * WIDTH, WIDTH):
            store(L, size, j, load(L, size, j) - load(L, i, j) * weight)
    return explained


@compiled
def blend(
    outputs: np.ndarray,
    members: np.ndarray,
    weights: np.ndarray,
    centring: float,
    row_noise: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Equation 4 (B, padded D), for outputs centred on `centring` times the members' mean.

    Also their mean squared difference from that answer, the first members counting most. Both
    averages discount noisy rows.
    """
    n, size = members.shape
    means = np.empty((n, outputs.shape[1]), outputs.dtype)
    scatter, precision = np.empty_like(means), np.empty(size, outputs.dtype)
    nearness = (1 / np.arange(4, size + 4)).astype(outputs.dtype)
    for b in range(n):
        left, all_precision, all_nearness = 1.0, 0.0, 0.0
        for i in range(size):
            prefetch(outputs, members[min(b + 1, n - 1), i])
            precision[i] = 1 / row_noise[np.uint64(members[b, i])]
            left, all_precision = left - weights[b, i], all_precision + precision[i]
            all_nearness += precision[i] * nearness[i]
        for d in range(0, outputs.shape[1], WIDTH):
            mean = plain = squares = zeros(outputs)
            for i in range(size):
                y = load(outputs, members[b, i], d)
                mean, plain = mean + y * weights[b, i], plain + y * precision[i]
            mean = mean + plain * (centring * left / all_precision)
            for i in range(size):
                step = load(outputs, members[b, i], d) - mean
                squares = squares + step * step * (precision[i] * nearness[i])
            store(means, b, d, mean)
            store(scatter, b, d, squares * (1 / all_nearness))
    return means, scatter
