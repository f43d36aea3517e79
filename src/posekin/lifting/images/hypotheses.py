"""Choose among a `Mixture`'s means, which are flattened poses of `n_dims` coordinates a point."""

from dataclasses import replace

import numpy as np

from posekin.gp.mixture import Mixture
from posekin.lifting.images.settings import Settings
from posekin.poses.timeline import USUAL_FPS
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


def follow(
    mixture: Mixture, n_dims: int, step: np.ndarray, share: np.ndarray, settings: Settings
) -> Mixture:
    """Poses in body sizes, weighted by how the frames before and after continue them.

    `step` (n,) is as in a `Timeline`, and `share` (n,) is the weight that the experts gave.
    """
    looks = np.minimum(settings.evidence * np.minimum(step, np.roll(step, -1)), 1)
    # Experts that interpolate known frames do not repeat a mistake as the network does.
    tempered = mixture.weights ** np.maximum(looks, share**2)[:, None]
    moves = distances(mixture.means[:-1], mixture.means[1:], n_dims)
    least = moves.min(axis=1)[np.arange(len(moves)), mixture.weights[1:].argmax(axis=1)]
    # Between quick frames, hypotheses jitter by more than the body moves.
    reach = np.maximum(settings.reach * np.sqrt(step[1:] * USUAL_FPS), settings.haste * least)
    costs = (moves - moves.min(axis=(1, 2), keepdims=True)) / reach[:, None, None]
    links = np.exp(-np.minimum(costs, 28))
    # A crowd of like hypotheses holds more paths than a lone one, which is no evidence for it.
    links /= np.sqrt(links.sum(axis=1, keepdims=True) * links.sum(axis=2, keepdims=True) + 0.01)
    weights = forward_backward(tempered + 1e-30, links)
    return replace(mixture, weights=weights.astype(np.float32))


def forward_backward(likelihoods: np.ndarray, transitions: np.ndarray) -> np.ndarray:
    """The posterior (n, T) of a Markov chain with `transitions` (n - 1, T, T)."""
    before, after = likelihoods.astype(float), np.ones(likelihoods.shape)
    for i, transition in enumerate(transitions):
        before[i + 1] *= before[i] @ transition / before[i].sum()
    for i in range(len(transitions), 0, -1):
        onward = likelihoods[i] * after[i]
        after[i - 1] = transitions[i - 1] @ onward / onward.sum()
    return before * after / np.sum(before * after, axis=1, keepdims=True)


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
