"""Choose experts' centres that cover the modes among a query's neighbours.

The paper takes the T nearest, which are mostly the same pose T times.
"""

import numpy as np
from numba import njit

from posekin.numerics.simd import WIDTH, load, prefetch, total, zeros


def votes(squared: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """How much neighbours count (n, C), given their rising squared distances and their noise."""
    beyond = squared - squared[:, :1]
    return np.square(1 - beyond * (0.8 / (beyond[:, -1:] + 1e-30))) / noise


def spread(
    pose: np.ndarray, neighbours: np.ndarray, votes: np.ndarray, n_experts: int
) -> tuple[np.ndarray, np.ndarray]:
    """Which of `neighbours` (n, C) are centres, and the share that each stands for: (n, T) each.

    The first centre has the greatest vote. Each next one has the greatest vote times squared
    distance in pose from the centres so far.
    """
    chosen = np.empty((len(neighbours), n_experts), np.int64)
    share = np.zeros(chosen.shape, np.float32)
    votes = (votes / votes.sum(1, keepdims=True)).astype(np.float32, copy=False)
    _spread(pose, neighbours, votes, np.empty((2, neighbours.shape[1]), np.float32), chosen, share)
    return chosen, share


@njit(cache=True, nogil=True, error_model="numpy")
def _spread(
    pose: np.ndarray,
    neighbours: np.ndarray,
    votes: np.ndarray,
    scratch: np.ndarray,
    chosen: np.ndarray,
    share: np.ndarray,
) -> None:
    n, count = neighbours.shape
    apart, owner = 0, 1  # rows of the scratch space
    for q in range(n):
        best = 0
        for c in range(count):
            prefetch(pose, np.int64(neighbours[min(q + 1, n - 1), c]))
            scratch[apart, c], scratch[owner, c] = np.inf, 0
            best = c if votes[q, c] > votes[q, best] else best
        for t in range(chosen.shape[1]):
            chosen[q, t], centre = best, neighbours[q, best]
            scratch[apart, best], scratch[owner, best] = -1, t
            most = -np.inf
            for c in range(count):
                lanes = zeros(pose)
                for d in range(0, pose.shape[1], WIDTH):
                    step = load(pose, neighbours[q, c], d) - load(pose, centre, d)
                    lanes = lanes + step * step
                distance, before = total(lanes), scratch[apart, c]
                scratch[owner, c] = t if distance < before else scratch[owner, c]
                scratch[apart, c] = distance if distance < before else before
                gain = scratch[apart, c] * votes[q, c]
                best = c if gain > most else best
                most = gain if gain > most else most
        for c in range(count):
            share[q, int(scratch[owner, c])] += votes[q, c]
