"""Choose experts' centres that cover the modes among a query's neighbours.

The paper takes the T nearest, which are mostly the same pose T times.
"""

import numpy as np
from numba import njit

from posekin.gp.simd import WIDTH, load, total, zeros


def spread(
    pose: np.ndarray, neighbours: np.ndarray, squared: np.ndarray, n_experts: int
) -> tuple[np.ndarray, np.ndarray]:
    """Which of `neighbours` (n, C) are centres, and the share that each stands for: (n, T) each.

    A neighbour's vote falls with its squared distance. The nearest is the first centre; each next
    one has the greatest vote times squared distance in pose from the centres so far.
    """
    chosen = np.empty((len(neighbours), n_experts), np.int64)
    share = np.zeros(chosen.shape, np.float32)
    _spread(pose, neighbours, squared, np.empty((3, neighbours.shape[1])), chosen, share)
    return chosen, share


@njit(cache=True, nogil=True, error_model="numpy")
def _spread(
    pose: np.ndarray,
    neighbours: np.ndarray,
    squared: np.ndarray,
    scratch: np.ndarray,
    chosen: np.ndarray,
    share: np.ndarray,
) -> None:
    n, count = neighbours.shape
    vote, apart, owner = 0, 1, 2  # rows of the scratch space
    for q in range(n):
        votes, best = 0.0, 0
        reach = squared[q, count - 1] - squared[q, 0] + 1e-30
        for c in range(count):
            scratch[vote, c] = (1 - 0.8 * (squared[q, c] - squared[q, 0]) / reach) ** 2
            scratch[apart, c], scratch[owner, c] = np.inf, 0
            votes += scratch[vote, c]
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
                gain = scratch[apart, c] * scratch[vote, c]
                best = c if gain > most else best
                most = gain if gain > most else most
        for c in range(count):
            share[q, int(scratch[owner, c])] += scratch[vote, c] / votes
