"""A path through time: prefer the hypotheses that neighbouring frames continue."""

import numpy as np

from posekin.numerics.simd import WIDTH, load, sqrt, store, whole, zeros
from posekin.storage.compiled import compiled
from posekin.threads import in_chunks


def follow(hypotheses: np.ndarray, weights: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """The weights (n, T) of `hypotheses` (n, T, K, 3), given all the frames before and after.

    A step from the row before becomes e times less likely for each `reach` (n,) that its keypoints
    move on average. `reach` is infinite where a track starts.
    """
    n, count = weights.shape
    steps = np.ones((n, count, count), np.float32)

    def measure(start: int, stop: int) -> None:
        start = max(start, 1)
        some = np.ascontiguousarray(hypotheses[start - 1 : stop], np.float32)
        some = some.reshape(len(some), count, -1)
        distances = np.empty(((len(some) - 1) * count, whole(count)), np.float32)
        _distances(some, np.zeros((some.shape[2], whole(count)), np.float32), distances)
        costs = distances[:, :count].reshape(-1, count, count) / hypotheses.shape[2]
        costs -= costs.min(axis=(1, 2), keepdims=True)
        steps[start:stop] = np.exp(-np.minimum(costs / reach[start:stop, None, None], 28))

    in_chunks(measure, n, 2048)
    posterior = np.empty((n, count))
    _forward_backward(steps, weights.astype(float) + 1e-30, posterior, np.ones((2, count)))
    return (posterior / posterior.sum(axis=1, keepdims=True)).astype(np.float32)


@compiled
def _distances(poses: np.ndarray, later: np.ndarray, distances: np.ndarray) -> None:
    """Sum the keypoints' distances from each hypothesis to each of the next row."""
    n, count, n_values = poses.shape
    for i in range(n - 1):
        for t in range(count):
            for d in range(n_values):
                later[d, t] = poses[i + 1, t, d]
        for s in range(count):
            for t in range(0, count, WIDTH):
                lanes = zeros(later)
                for d in range(0, n_values, 3):
                    x = load(later, d, t) - poses[i, s, d]
                    y = load(later, d + 1, t) - poses[i, s, d + 1]
                    z = load(later, d + 2, t) - poses[i, s, d + 2]
                    lanes = lanes + sqrt(x * x + y * y + z * z)
                store(distances, i * count + s, t, lanes)


@compiled(error_model="numpy")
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
