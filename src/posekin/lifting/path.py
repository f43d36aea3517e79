"""A path through time: prefer the hypotheses that neighbouring frames continue."""

import numpy as np
from numba import njit

from posekin.threads import in_chunks

STIFFNESS = 4  # the power at which a step's probability falls with its squared length


def follow(hypotheses: np.ndarray, weights: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """The weights (n, T) of `hypotheses` (n, T, D), given all the frames before and after.

    `reach` (n,) is the squared distance that a pose usually moves from the row before, and is
    infinite where a track starts. Steps have heavy tails, so that a real jump can be followed.
    """
    n, count = weights.shape
    steps = np.ones((n, count, count), np.float32)

    def measure(start: int, stop: int) -> None:
        now = slice(max(start, 1), stop)
        after, before = hypotheses[now], hypotheses[now.start - 1 : max(stop - 1, 0)]
        squared = -2 * before @ after.transpose(0, 2, 1)
        squared += np.einsum("ntd,ntd->nt", before, before)[:, :, None]
        squared += np.einsum("ntd,ntd->nt", after, after)[:, None]
        ease = 1 / (1 + np.maximum(squared, 0) / (STIFFNESS * reach[now, None, None]))
        steps[now] = ease**STIFFNESS + 1e-20

    in_chunks(measure, n, 2048)
    posterior = np.empty((n, count))
    _forward_backward(steps, weights.astype(float) + 1e-30, posterior, np.ones((2, count)))
    return posterior / posterior.sum(axis=1, keepdims=True)


@njit(cache=True, nogil=True, error_model="numpy")
def _forward_backward(
    steps: np.ndarray, weights: np.ndarray, posterior: np.ndarray, message: np.ndarray
) -> None:
    n, count = weights.shape
    for i in range(n):
        total = 0.0
        for t in range(count):
            arriving = 0.0
            for s in range(count):
                arriving += (posterior[i - 1, s] if i else 1.0) * steps[i, s, t]
            posterior[i, t] = arriving * weights[i, t]
            total += posterior[i, t]
        for t in range(count):
            posterior[i, t] /= total
    for i in range(n - 1, 0, -1):
        total = 0.0
        for s in range(count):
            leaving = 0.0
            for t in range(count):
                leaving += steps[i, s, t] * weights[i, t] * message[0, t]
            message[1, s] = leaving
            total += leaving
        for s in range(count):
            message[0, s] = message[1, s] / total
            posterior[i - 1, s] *= message[0, s]
