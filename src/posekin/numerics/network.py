"""A small residual network in NumPy: the trend that experts correct, and their metric."""

from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np

from posekin.numerics import layers
from posekin.numerics.optimiser import Optimiser
from posekin.progress import tracked
from posekin.storage.archive import State
from posekin.threads import workers

# Given the outputs (n, D) for some inputs, the gradient of their summed loss.
Loss = Callable[[np.ndarray], np.ndarray]
# Given a generator and a count n, fresh inputs (n, d) and their loss. Called from several threads.
Draw = Callable[[np.random.Generator, int], tuple[np.ndarray, Loss]]

SHARDS = 2  # of a batch; fixed, so that the result does not depend on the number of threads
CHUNK = 1024  # rows predicted at once
WARM_UP = 0.03  # share of the steps


class Network:
    """Gated residual blocks on a linear embedding. Inputs and outputs should be near unit size.

    The output reads a normalised state, so it stays bounded far from the examples.
    """

    def __init__(self, weights: list[np.ndarray]) -> None:
        self.weights = weights  # in, (up, down) per block, out; the last row of most is the bias

    @classmethod
    def untrained(
        cls, n_inputs: int, n_outputs: int, width: int, n_blocks: int, rng: np.random.Generator
    ) -> Self:
        """A network that predicts zero."""
        weights = [rng.normal(0, n_inputs**-0.5, (n_inputs + 1, width))]
        for _ in range(n_blocks):
            weights.append(rng.normal(0, width**-0.5, (width + 1, 2 * width)))
            weights.append(rng.normal(0, 0.3 * width**-0.5, (width, width)))
        weights.append(np.zeros((width + 1, n_outputs)))
        return cls([matrix.astype(np.float32) for matrix in weights])

    def train(
        self,
        draw: Draw,
        rng: np.random.Generator,
        *,
        steps: int,
        batch: int = 512,
        rate: float = 4e-3,
        decay: float = 0.05,
    ) -> Self:
        """Descend on fresh batches, at a rate that warms up and then falls linearly to zero."""
        optimisers = [Optimiser(matrix) for matrix in self.weights]
        generators = [np.random.default_rng(seed) for seed in rng.integers(2**63, size=SHARDS)]

        def shard(rng: np.random.Generator) -> list[np.ndarray]:
            return self.gradients(*draw(rng, batch // SHARDS))

        def update(rate: float, optimiser: Optimiser, *parts: np.ndarray) -> None:
            optimiser.step(sum(parts[1:], parts[0]), rate, decay)

        with workers() as pool:
            for step in tracked(range(steps), "Learning the trend", steps):
                now = rate * min((step + 1) / (WARM_UP * steps), 1 - step / steps)
                list(pool.map(partial(update, now), optimisers, *pool.map(shard, generators)))
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Outputs (n, D) for inputs (n, d), in float32."""
        starts = range(0, max(len(X), 1), CHUNK)
        return np.concatenate([self.embed(X[i : i + CHUNK]) @ self.weights[-1] for i in starts])

    def embed(self, X: np.ndarray, tape: list[np.ndarray] | None = None) -> np.ndarray:
        """The last hidden layer (n, width + 1), of which the output is a linear function."""
        first, *blocks, _ = self.weights
        state = X.astype(np.float32, copy=False) @ first[:-1]
        state += first[-1]
        for up, down in zip(blocks[::2], blocks[1::2], strict=True):
            unit, shrink = _normalised(state)
            pairs, gated = (unit @ up).reshape(len(X), 2, len(down)), np.empty_like(state)
            layers.gate(pairs, gated)
            state += gated @ down
            if tape is not None:
                tape += [unit, shrink, pairs, gated]
        unit, shrink = _normalised(state)
        if tape is not None:
            tape.append(shrink)
        return unit

    def gradients(self, X: np.ndarray, loss: Loss) -> list[np.ndarray]:
        """The gradient of the loss for each matrix in `weights`."""
        _, *blocks, last = self.weights
        X = X.astype(np.float32, copy=False)
        tape: list[np.ndarray] = []
        unit = self.embed(X, tape)
        d_output = loss(unit @ last).astype(np.float32, copy=False)
        found = [unit.T @ d_output]
        d_state = np.zeros((len(X), len(last) - 1), np.float32)
        layers.normalise_backward(unit, tape.pop(), d_output @ last[:-1].T, d_state)
        for up, down in zip(blocks[-2::-2], blocks[::-2], strict=True):
            gated, pairs, shrink, unit = (tape.pop() for _ in range(4))
            d_pairs = np.empty((len(X), up.shape[1]), np.float32)
            layers.gate_backward(pairs, d_state @ down.T, d_pairs.reshape(pairs.shape))
            found += [gated.T @ d_state, unit.T @ d_pairs]
            layers.normalise_backward(unit, shrink, d_pairs @ up[:-1].T, d_state)
        found.append(np.vstack([X.T @ d_state, d_state.sum(axis=0)]))
        return found[::-1]

    def state(self) -> State:
        """The weights, for a model file."""
        return {"weights": self.weights}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """The network again, with its shapes checked."""
        weights = [np.ascontiguousarray(matrix, np.float32) for matrix in state["weights"]]
        first, *blocks, last = weights
        width = first.shape[1]
        shapes = [(width + 1, 2 * width), (width, width)] * (len(blocks) // 2)
        if [matrix.shape for matrix in blocks] != shapes or len(last) != width + 1:
            raise ValueError("the network's layers do not fit together")
        if not all(np.isfinite(matrix).all() for matrix in weights):
            raise ValueError("the network's weights are not finite")
        return cls(weights)


def _normalised(state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    unit = np.empty((len(state), state.shape[1] + 1), np.float32)
    shrink = np.empty(len(state), np.float32)
    layers.normalise(state, unit, shrink)
    return unit, shrink
