"""How much a GP on a query's S neighbours can differ from the exact GP (appendix A, rederived).

Given the neighbours, let v be the query's variance, c its covariance with the other examples and C
theirs with each other. The exact GP's variance is lower by Δ = cᵀ(C + Σ)⁻¹c, for noise Σ. The joint
covariance is positive semidefinite, so C ⪰ ccᵀ/v, and with q = cᵀΣ⁻¹c that gives

    0 ≤ Δ ≤ qv / (q + v).

Under the model, Δ is also the expected squared difference between the two means.
"""

import numpy as np

from posekin.gp import solver
from posekin.gp.engine import Engine
from posekin.gp.solver import AMPLITUDE, BIAS, LENGTH, NOISE
from posekin.gp.spaces import Vectors
from posekin.numerics.simd import WIDTH, add_square, aligned, interleave, load, store, zeros
from posekin.threads import in_chunks

_BATCH = 1024  # examples
_ENOUGH = 19.0  # q over v. The bound can then only rise by a twentieth, to v, so v is given


def variance_bound(engine: Engine, X: np.ndarray, expert_size: int) -> np.ndarray:
    """The bound on Δ (n,), under the hyperparameters nearest each query."""
    database, space, n = engine.database, engine.database.space, len(engine)
    queries = space.accept(X)

    def one(i: int, _: int) -> float:
        near = space.neighbours(queries[i : i + 1], min(expert_size + _BATCH, n))[0][0]
        own, hyper = near[:expert_size], engine.hyper.at(database.pose, near[:1])[0]
        items = space.points if isinstance(space, Vectors) else space.items
        both, noise = np.concatenate([queries[i : i + 1], items[own]]), hyper[NOISE]
        K = database.covariance(space.compare(both, both), hyper)
        weights = np.linalg.solve(K[1:, 1:] + np.diag(noise * database.noise[own]), K[0, 1:])
        v, signs, q = max(K[0, 0] - weights @ K[0, 1:], 0), np.append(1, -weights), 0.0
        farther = np.flatnonzero(np.bincount(near, minlength=n) == 0)
        for rows in [near[expert_size:], *np.array_split(farther, n // (4 * _BATCH) + 1)]:
            if not len(rows):
                continue
            if isinstance(space, Vectors):
                kernel = engine.settings.kind, hyper[LENGTH] ** -2, space.items.shape[1]
                c = _sums(items, rows.astype(np.intp), both, signs.astype(both.dtype), *kernel)
                c = c + hyper[BIAS] * signs.sum()
            else:
                c = signs @ database.covariance(space.compare(both, items[rows]), hyper)
            if (q := q + c @ (c / database.noise[rows]) / noise) > _ENOUGH * v:
                return hyper[AMPLITUDE] * v
        return hyper[AMPLITUDE] * q * v / (q + v + 1e-300)

    return np.array(in_chunks(one, len(X), 1))


@solver.compiled
def _sums(
    points: np.ndarray,
    rows: np.ndarray,
    few: np.ndarray,
    signs: np.ndarray,
    kind: int,
    inverse_square: float,
    n_dims: int,
) -> np.ndarray:
    """For each of `rows`, its correlations with the `few` points, summed with their `signs`."""
    sums, block = aligned(1, len(rows), few.dtype), aligned(1, few.shape[1] * WIDTH, few.dtype)
    squared = aligned(len(few), WIDTH, few.dtype)
    filled = np.append(rows, np.zeros(WIDTH, np.intp))
    for first in range(0, len(rows), WIDTH):
        interleave(points, filled[first:], n_dims, block, 0)
        for m in range(len(few)):
            even = odd = zeros(few)
            for d in range(0, n_dims, 2):
                even = add_square(even, load(block, 0, d * WIDTH) - few[m, np.uint64(d)])
                odd = add_square(odd, load(block, 0, (d + 1) * WIDTH) - few[m, np.uint64(d + 1)])
            store(squared, m, 0, even + odd)
        total = zeros(few)
        for m in range(len(few)):
            total = total + solver.correlation(kind, load(squared, m, 0), inverse_square) * signs[m]
        store(sums, 0, first, total)
    return sums[0, : len(rows)]
