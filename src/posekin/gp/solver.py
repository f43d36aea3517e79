"""Equations 4 and 5 for many small experts, compiled.

An expert's covariance, over its amplitude, is K = correlation + bias + noise·I = UᵀU. Its factor
is U's upper triangle packed by rows, with each diagonal entry inverted. The factor does not depend
on the query, so it may be kept (the paper's footnote 1), and it serves every output.
"""

import numpy as np
from numba import njit
from numba.extending import register_jitable

from posekin.gp.kernels import correlate_lanes
from posekin.numerics.simd import WIDTH, after, load, prefetch, store, total, zeros

LENGTH, AMPLITUDE, BIAS, NOISE = range(4)  # columns of a table of hyperparameters


def factor_size(expert_size: int) -> int:
    """The numbers in one packed factor, with room to read a whole vector at its end."""
    return expert_size * (expert_size + 1) // 2 + WIDTH


@njit(cache=True, nogil=True, error_model="numpy")
def solve(
    points: np.ndarray,
    queries: np.ndarray,
    among: np.ndarray,
    cross: np.ndarray,
    members: np.ndarray,
    slots: np.ndarray,
    hyper: np.ndarray,
    kind: int,
    row_noise: np.ndarray,
    factors: np.ndarray,
    ready: np.ndarray,
    scratch: np.ndarray,
    spare: np.ndarray,
    weights: np.ndarray,
    explained: np.ndarray,
) -> None:
    """Write K⁻¹k to `weights` (B, padded S) and kᵀK⁻¹k to `explained` (B,), for B experts.

    Each of `queries` has the same number of consecutive experts. Squared distances are measured
    between `points`, unless `cross` (B, S) holds them; then `among` (m, S, S) holds those within
    the experts, in order, and the last column of `slots` (B, 2) says where. The first column is
    the expert's row in `factors`, or past the end if its factor is not kept. `scratch` has padded
    S columns, and as many rows plus one for each dimension.
    """
    n, size = members.shape
    width = weights.shape[1]
    for b in range(n):
        following = min(b + 1, n - 1)
        if slots[following, 0] < len(ready):
            prefetch(factors, slots[following, 0])
        for i in range(size):
            prefetch(points, np.int64(members[following, i]))
        slot = slots[b, 0]
        kept = slot < len(ready)
        source, row = (factors, slot) if kept else (spare, 0)
        inverse_square = 1 / hyper[b, LENGTH] ** 2
        if not (kept and ready[slot]):
            if len(cross):
                for i in range(size):
                    for j in range(width):
                        scratch[i, j] = among[slots[b, 1], i, j] if j < size else 0
            else:
                _measure_among(points, members, b, scratch)
            for i in range(size):
                for j in range(i - i % WIDTH, size, WIDTH):
                    value = correlate_lanes(kind, load(scratch, i, j), inverse_square)
                    store(scratch, i, j, value + hyper[b, BIAS])
            _factorise(scratch, hyper[b, NOISE], row_noise, members, b, source, row)
            if kept:
                ready[slot] = True  # threads that race here write the same numbers
        for i in range(width):
            scratch[0, i] = 0
        for i in range(size):
            if len(cross):
                scratch[0, i] = cross[b, i]
            else:
                squared, member, query = zeros(points), members[b, i], b * len(queries) // n
                for d in range(0, points.shape[1], WIDTH):
                    step = load(points, member, d) - load(queries, query, d)
                    squared = squared + step * step
                scratch[0, i] = total(squared)
        for j in range(0, size, WIDTH):
            value = correlate_lanes(kind, load(scratch, 0, j), inverse_square)
            store(scratch, 0, j, value + hyper[b, BIAS])
        explained[b] = _substitute(source, row, size, scratch, weights, b)


@register_jitable
def _measure_among(points: np.ndarray, members: np.ndarray, b: int, scratch: np.ndarray) -> None:
    """The upper triangle of squared distances, four rows at a time, from a transposed copy."""
    size, top, n_dims = members.shape[1], scratch.shape[1], points.shape[1]
    for i in range(size):
        member = members[b, i]
        for d in range(n_dims):
            scratch[np.uint64(top + d), i] = points[member, d]
    for i in range(0, size, 4):
        for j in range(i - i % WIDTH, size, WIDTH):
            s0 = s1 = s2 = s3 = zeros(points)
            at = np.uint64(i)  # unsigned indices need no check for wrapping around
            for d in range(np.uint64(top), np.uint64(top + n_dims)):
                others = load(scratch, d, j)
                a0, a1 = others - scratch[d, at], others - scratch[d, at + np.uint64(1)]
                a2 = others - scratch[d, at + np.uint64(2)]
                a3 = others - scratch[d, at + np.uint64(3)]
                s0, s1, s2, s3 = s0 + a0 * a0, s1 + a1 * a1, s2 + a2 * a2, s3 + a3 * a3
            store(scratch, i, j, s0)
            store(scratch, i + 1, j, s1)
            store(scratch, i + 2, j, s2)
            store(scratch, i + 3, j, s3)


@register_jitable(error_model="numpy")
def _factorise(
    U: np.ndarray,
    noise: float,
    row_noise: np.ndarray,
    members: np.ndarray,
    b: int,
    factors: np.ndarray,
    row: int,
) -> None:
    """Cholesky's method in place, then packed into `factors[row]`."""
    size, packed = members.shape[1], 0
    for i in range(size):
        first = i - i % WIDTH
        for j in range(first, size, WIDTH):
            even, odd = load(U, i, j), zeros(U)
            for k in range(i):
                even, odd = odd, even - load(U, k, j) * U[k, i]
            store(U, i, j, even + odd)
        own_noise = noise * row_noise[members[b, i]]
        pivot = U[i, i] + own_noise
        # A valid kernel leaves at least the noise. A member that does not is left out.
        inverse = 1 / np.sqrt(pivot) if pivot > 0.25 * own_noise else 0.0
        for j in range(first, size, WIDTH):
            store(U, i, j, after(load(U, i, j) * inverse, i - j))
        factors[row, packed] = inverse
        for j in range(1, size - i):
            factors[row, np.uint64(packed + j)] = U[i, np.uint64(i + j)]
        packed += size - i


@register_jitable
def _substitute(
    factors: np.ndarray, row: int, size: int, work: np.ndarray, weights: np.ndarray, b: int
) -> float:
    """Solve Uᵀv = k, where k is `work[0]`, then Uw = v into `weights[b]`. Returns vᵀv.

    Whole vectors overrun a packed row. Forward, the excess lands on entries of k that are spent;
    backward, it meets entries of w that are still zero.
    """
    explained, start = 0.0, 0  # U[i, j] is at start + j
    for i in range(size):
        v = work[0, i] * factors[row, start + i]
        work[1, i] = v
        explained += v * v
        for j in range(i - i % WIDTH, size, WIDTH):
            store(work, 0, j, load(work, 0, j) - load(factors, row, start + j) * v)
        start += size - i - 1
    for j in range(0, size, WIDTH):
        store(weights, b, j, zeros(weights))
    for i in range(size - 1, -1, -1):
        start -= size - i - 1
        known = zeros(weights)
        for j in range(i - i % WIDTH, size, WIDTH):
            known = known + load(factors, row, start + j) * load(weights, b, j)
        weights[b, i] = (work[1, i] - total(known)) * factors[row, start + i]
    return explained


@njit(cache=True, nogil=True, error_model="numpy")
def blend(
    outputs: np.ndarray,
    members: np.ndarray,
    weights: np.ndarray,
    centring: float,
    row_noise: np.ndarray,
    scratch: np.ndarray,
    means: np.ndarray,
    scatter: np.ndarray,
) -> None:
    """Equation 4 for outputs centred on `centring` times their mean, into `means` (B, padded D).

    `scatter` gets the members' squared differences from that answer, the first counting most.
    Both averages discount noisy rows. `scratch` is (2, S).
    """
    n, size = members.shape
    for b in range(n):
        left, all_precision, all_closeness = 1.0, 0.0, 0.0
        for i in range(size):
            prefetch(outputs, np.int64(members[min(b + 1, n - 1), i]))
            precision = 1 / row_noise[members[b, i]]
            scratch[0, i], scratch[1, i] = precision, precision / (i + 4)
            left -= weights[b, i]
            all_precision += scratch[0, i]
            all_closeness += scratch[1, i]
        for d in range(0, outputs.shape[1], WIDTH):
            mean = plain = squares = zeros(outputs)
            for i in range(size):
                y = load(outputs, members[b, i], d)
                mean, plain = mean + y * weights[b, i], plain + y * scratch[0, i]
            mean = mean + plain * (centring * left / all_precision)
            for i in range(size):
                step = load(outputs, members[b, i], d) - mean
                squares = squares + step * step * scratch[1, i]
            store(means, b, d, mean)
            store(scatter, b, d, squares * (1 / all_closeness))
