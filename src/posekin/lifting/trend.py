"""The trend: a network's first guess at a pose, which the experts then correct and split."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from posekin.body.skeleton import Skeleton
from posekin.lifting.examples import Batch, Examples
from posekin.lifting.features import Features, Windows, n_features
from posekin.numerics.network import Loss, Network
from posekin.numerics.search import checked
from posekin.storage.archive import State

RATE, DECAY = 7e-3, 0.05
_USUAL_ERROR = 0.06  # body sizes
_SIDE_TASKS = np.float32(0.03)  # the weight of the scales in the loss


@dataclass(frozen=True)
class Guess:
    """For n frames, in the frame of `features.turns` and in body sizes.

    Attributes:
        poses: (n, K, 3) about the root.
        scales: (n, K, 3) how far off each coordinate tends to be. The experts work in these units.
        up: (n, 3) the library's vertical.
        hidden: (n, width + 1) the network's last layer, from which the experts' metric is made.
    """

    features: Features
    poses: np.ndarray
    scales: np.ndarray
    up: np.ndarray
    hidden: np.ndarray

    def errors(self, batch: Batch) -> np.ndarray:
        """What the guess misses of the `batch` that it was made from, (n, 3K), in `scales`."""
        truth = batch.poses @ self.features.turns.transpose(0, 2, 1)
        return ((truth - self.poses) / self.scales).reshape(len(truth), -1)


@dataclass(frozen=True)
class Trend:
    """A network from windows at `offsets` seconds to the poses of a skeleton."""

    skeleton: Skeleton
    offsets: np.ndarray
    network: Network

    @classmethod
    def untrained(
        cls,
        skeleton: Skeleton,
        offsets: np.ndarray,
        width: int,
        n_blocks: int,
        rng: np.random.Generator,
    ) -> Self:
        sizes = n_features(len(skeleton), len(offsets)), 6 * len(skeleton) + 3
        return cls(skeleton, offsets, Network.untrained(*sizes, width, n_blocks, rng))

    def trained(
        self, examples: Examples, rng: np.random.Generator, steps: int, rate: float = RATE
    ) -> Self:
        """A trend that has gone on from this one."""

        def draw(rng: np.random.Generator, n: int) -> tuple[np.ndarray, Loss]:
            batch = examples.draw(rng, n)
            features = Features.of(batch.windows, self.skeleton, self.offsets.max())
            truth = np.concatenate([batch.poses, batch.up[:, None]], axis=1)
            truth = truth @ features.turns.transpose(0, 2, 1)
            return features.vectors(), lambda output: _gradient(output, truth)

        network = Network([matrix.copy() for matrix in self.network.weights])
        network.train(draw, rng, steps=steps, rate=rate, decay=DECAY)
        return type(self)(self.skeleton, self.offsets, network)

    def guess(self, windows: Windows) -> Guess:
        """For a symmetric body, the mean of the guesses for the scene and for its mirror image."""
        skeleton, K = self.skeleton, len(self.skeleton)
        features = Features.of(windows, skeleton, self.offsets.max())
        vectors, n = features.vectors(), len(features.turns)
        if skeleton.symmetric:
            vectors = np.concatenate([vectors, features.vectors(skeleton)])
        hidden = self.network.embed(vectors)
        output = (hidden @ self.network.weights[-1]).reshape(len(vectors), -1, 3)
        if skeleton.symmetric:
            other = output[n:].take(np.concatenate([skeleton.twin, [K], K + 1 + skeleton.twin]), 1)
            other[:, : K + 1, 0] *= -1
            output = (output[:n] + other) / 2
        poses, scales = skeleton.centred(output[:, :K]), _scales(output[:, K + 1 :])
        return Guess(features, poses, scales, output[:, K], hidden[:n])

    def state(self) -> State:
        parts = {"skeleton": self.skeleton.state(), "network": self.network.state()}
        return {**parts, "offsets": self.offsets}

    @classmethod
    def from_state(cls, state: State) -> Self:
        skeleton, offsets = Skeleton.from_state(state["skeleton"]), checked(state["offsets"], None)
        network = Network.from_state(state["network"])
        checked(network.weights[0], n_features(len(skeleton), len(offsets)) + 1, None)
        checked(network.weights[-1], None, 6 * len(skeleton) + 3)
        return cls(skeleton, offsets, network)


def _scales(outputs: np.ndarray) -> np.ndarray:
    return _USUAL_ERROR * np.exp(outputs.clip(-4, 4))


def _gradient(output: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Of the distances to `truth` (n, K + 1, 3), and of a Laplace likelihood for the scales."""
    n, K = len(truth), truth.shape[1] - 1
    output = output.reshape(n, -1, 3)
    miss = output[:, : K + 1] - truth
    distances = np.sqrt(np.einsum("nkc,nkc->nk", miss, miss) + np.float32(1e-4))
    surprise = np.minimum((np.abs(miss[:, :K]) + np.float32(1e-3)) / _scales(output[:, K + 1 :]), 8)
    parts = [miss / distances[..., None], _SIDE_TASKS * (1 - surprise)]
    return np.concatenate(parts, axis=1).reshape(n, -1)
