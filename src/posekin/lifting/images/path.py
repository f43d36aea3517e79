"""A path through time: prefer the hypotheses that neighbouring frames continue."""

from dataclasses import replace

import numpy as np

from posekin.gp.mixture import Mixture
from posekin.lifting.images.hypotheses import distances
from posekin.lifting.images.settings import Settings
from posekin.poses.timeline import USUAL_FPS


def follow(
    mixture: Mixture, n_dims: int, step: np.ndarray, share: np.ndarray, settings: Settings
) -> Mixture:
    """Poses in body sizes, weighted by all the frames before and after.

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
