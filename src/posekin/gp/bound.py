"""How much a GP on a query's S neighbours can differ from the exact GP (appendix A, rederived).

Given the neighbours, let v be the query's variance, c its covariance with the other examples and C
theirs with each other. The exact GP's variance is lower by Δ = cᵀ(C + Σ)⁻¹c, for noise Σ. The joint
covariance is positive semidefinite, so C ⪰ ccᵀ/v, and with q = cᵀΣ⁻¹c that gives

    0 ≤ Δ ≤ qv / (q + v).

Under the model, Δ is also the expected squared difference between the two means.
"""

import numpy as np

from posekin.gp import kernels
from posekin.gp.engine import Engine
from posekin.gp.solver import AMPLITUDE, BIAS, LENGTH, NOISE
from posekin.gp.spaces import Objects
from posekin.threads import in_chunks

_VALUES = 2**16  # of the kernel, held at once


def variance_bound(engine: Engine, X: np.ndarray, expert_size: int) -> np.ndarray:
    """The bound on Δ (n,), under the hyperparameters nearest each query. It reads every example."""
    database, space = engine.database, engine.database.space
    queries = space.accept(X)
    near = space.neighbours(queries, min(expert_size, len(engine)))[0]
    hyper = engine.hyper.at(database.pose, near[:, 0])

    def one(i: int, _: int) -> float:
        def covariance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
            values = space.compare(a, b)
            if not (isinstance(space, Objects) and space.is_kernel):
                values = kernels.correlate(engine.settings.kind, values / hyper[i, LENGTH] ** 2)
            return values + hyper[i, BIAS]

        query, members, noise = X[i : i + 1], space.items[near[i]], hyper[i, NOISE] * database.noise
        k = covariance(query, members)[0]
        weights = np.linalg.solve(covariance(members, members) + np.diag(noise[near[i]]), k)
        v = max(covariance(query, query)[0, 0] - weights @ k, 0)
        both, signs = np.concatenate([query, members]), np.append(1, -weights)
        step = max(1, _VALUES // len(both))
        batches = (space.items[j : j + step] for j in range(0, len(engine), step))
        c = np.concatenate([signs @ covariance(both, batch) for batch in batches])
        c[near[i]] = 0
        q = c @ (c / noise)
        return hyper[i, AMPLITUDE] * q * v / (q + v + 1e-300)

    return np.array(in_chunks(one, len(X), 1))
