"""A `Mixture` as rival poses. Each mean is a flattened pose of `n_dims` coordinates a point."""

import numpy as np

from posekin.gp.mixture import Mixture
from posekin.storage.compiled import compiled


@compiled(fastmath=True)
def distances(first: np.ndarray, second: np.ndarray, n_dims: int) -> np.ndarray:
    """(n, S, T): the mean distance between the points of poses (n, S, D) and (n, T, D)."""
    found = np.zeros((len(first), first.shape[1], second.shape[1]), np.float32)
    for i, s, t in np.ndindex(found.shape):
        a, b, total = first[i, s], second[i, t], 0.0
        for d in range(0, len(a), n_dims):
            depth = a[d + 2] - b[d + 2] if n_dims == 3 else np.float32(0)
            total += np.sqrt((a[d] - b[d]) ** 2 + (a[d + 1] - b[d + 1]) ** 2 + depth**2)
        found[i, s, t] = total * n_dims / len(a)
    return found


def fewer(mixture: Mixture, count: int, n_dims: int) -> Mixture:
    """The poses that are heavy and unlike each other. The rest leave them their weight."""
    means, variances, weights, gap = mixture.arrays()
    between, rows = distances(means, means, n_dims), np.arange(len(means))
    kept, apart = np.empty((len(rows), count), int), np.ones_like(weights)
    for t in range(count):
        kept[:, t] = np.argmax((weights + 1e-12) * apart, axis=1)
        apart = np.minimum(apart if t else np.inf, between[rows, kept[:, t]] ** 2)
        apart[rows, kept[:, t]] = -1
    chosen = rows[:, None], kept
    heirs = between[chosen].argmin(axis=1)[:, None] == np.arange(count)[:, None]
    return Mixture(means[chosen], variances[chosen], np.sum(heirs * weights[:, None], axis=2), gap)


def consensus(mixture: Mixture, n_dims: int, agreement: float) -> np.ndarray:
    """(n, K, n_dims): the mean of the poses that agree with the most central one.

    The mean of all would lie between a body that faces the camera and one that does not.
    `agreement` is in sizes of the central pose.
    """
    means, n = mixture.means, len(mixture.means)
    between = distances(means, means, n_dims)
    central = np.arange(n), np.einsum("nst,nt->ns", between, mixture.weights).argmin(axis=1)
    size = np.sqrt(means[central].reshape(n, -1, n_dims).var(axis=1).sum(axis=1))[:, None] + 1e-12
    weights = (mixture.weights + 1e-12) * np.exp(-((between[central] / (agreement * size)) ** 2))
    weights /= weights.sum(axis=1, keepdims=True)
    return (weights[:, None] @ means).reshape(n, -1, n_dims)
