"""A network that proposes several poses for one appearance (a mixture density network).

Least squares would average a body that faces the camera with one that faces away. Here each head
is taught only by the examples that it explains best, so the heads share out the ambiguities.
"""

from functools import partial

import numpy as np
from scipy.special import softmax

from posekin.lifting.images.examples import Examples
from posekin.numerics.network import Loss, Network

N_HEADS = 10
MIN_STEPS, MAX_STEPS, EXAMPLES_PER_STEP = 50, 6000, 80
LARGE = 20_000  # examples from which the wider network pays
WEIGHT, SPREAD, POSE = 0, 1, slice(2, None)  # a head's outputs


def train(
    examples: Examples, codes: np.ndarray, shares: np.ndarray, rng: np.random.Generator
) -> Network:
    """Learn codes (n, G, C) from the appearances that are not held out."""
    X, rows = examples.X, np.flatnonzero(~(examples.far | examples.near))
    repeats, settings = examples.repeats, examples.settings
    targets = np.ascontiguousarray(codes.transpose(0, 2, 1))
    width, n_blocks = (192, 3) if len(rows) >= LARGE else (96, 2)
    network = Network.untrained(X.shape[1], N_HEADS * (2 + codes[0].size), width, n_blocks, rng)
    firsts = targets[rng.choice(rows, N_HEADS)].reshape(N_HEADS, -1)
    network.weights[-1][-1].reshape(N_HEADS, -1)[:, POSE] = (firsts + firsts.mean(axis=0)) / 2

    def draw(rng: np.random.Generator, n: int) -> tuple[np.ndarray, Loss]:
        batch = rng.choice(rows, n)
        noise = rng.standard_normal((n, X.shape[1]), np.float32) if repeats else 0
        loss = partial(gradient, targets[batch], shares, settings.freedom)
        return X[batch] + settings.copy_noise * noise, loss

    steps = int(np.clip(len(rows) / EXAMPLES_PER_STEP, MIN_STEPS, MAX_STEPS))
    return network.train(draw, rng, steps=steps, decay=0.3 if repeats else 0.05)


def proposals(outputs: np.ndarray, n_dims: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Codes (n, H, G, C), weights (n, H), and the mean error that each head expects (n, H)."""
    heads = outputs.reshape(len(outputs), N_HEADS, -1)
    codes = heads[..., POSE].reshape(len(heads), N_HEADS, n_dims, -1).transpose(0, 1, 3, 2)
    return codes, softmax(heads[..., WEIGHT], axis=1), np.exp(heads[..., SPREAD]) / 2


def gradient(
    targets: np.ndarray, shares: np.ndarray, freedom: float, outputs: np.ndarray
) -> np.ndarray:
    """Of -log Σ weight · (exp(-error / spread) / spread)^freedom, over freedom.

    A head's error is the distance of its vectors from the `targets` (n, C, G), in `shares` (G,).
    """
    codes, weights, spreads = proposals(outputs, targets.shape[1])
    misses = codes.transpose(0, 1, 3, 2) - targets[:, None]
    distances = np.sqrt(np.einsum("nhcg,nhcg->nhg", misses, misses) + np.float32(1e-4))
    errors = distances @ shares / spreads
    heads = outputs.reshape(len(outputs), N_HEADS, -1)
    blame = softmax(heads[..., WEIGHT] - freedom * (errors + heads[..., SPREAD]), axis=1)
    found = np.empty_like(heads)
    found[..., WEIGHT], found[..., SPREAD] = (weights - blame) / freedom, blame * (1 - errors)
    misses *= ((blame / spreads)[..., None] * shares / distances)[:, :, None]
    found[..., POSE] = misses.reshape(len(heads), N_HEADS, -1)
    return found.reshape(outputs.shape)
