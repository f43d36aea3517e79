"""The trend: a network's first guess at a pose, at its errors, and at the scene around it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from posekin.body.camera import unit
from posekin.body.skeleton import Skeleton
from posekin.lifting.examples import Batch, Examples
from posekin.lifting.features import Features, Windows, mirror_of_features, n_features
from posekin.numerics.network import Loss, Network
from posekin.storage.fields import Record, Shape

RATE, DECAY = 7e-3, 0.05
_USUAL_ERROR = 0.06  # body sizes
_SCALES, _CONTACT, _UP, _PACE = np.array([0.03, 0.3, 1.5, 0.2], np.float32)  # weights in the loss
_CLOSE = 0.25  # body sizes within which keypoints share one keypoint's weight in the loss


@dataclass(frozen=True)
class Guess:
    """For n frames, in the frame after `turns` (n, 3, 3), and in body sizes.

    Attributes:
        rays, noise: (n, K, 2) what was seen, and (n, K) how far off that may be.
        poses: (n, K, 3) about the root.
        scales: (n, K, 3) how far off each coordinate tends to be. The experts work in these units.
        up, up_error: (n, 3) the vertical in the real camera's frame, and (n,) its usual error.
        pace: (n,) the log of how much faster than usual the movement plays.
        contact: (n, K) the probability that a point rests on the floor.
        hidden: (n, width + 1) the network's last layer, from which the experts' metric is made.
    """

    turns: np.ndarray
    rays: np.ndarray
    noise: np.ndarray
    poses: np.ndarray
    scales: np.ndarray
    up: np.ndarray
    up_error: np.ndarray
    pace: np.ndarray
    contact: np.ndarray
    hidden: np.ndarray

    def errors(self, batch: Batch) -> np.ndarray:
        """What the guess misses of the `batch` that it was made from, (n, 3K), in `scales`."""
        truth = batch.poses @ self.turns.transpose(0, 2, 1)
        return ((truth - self.poses) / self.scales).reshape(len(truth), -1)


@dataclass(frozen=True)
class Trend(Record):
    """A network from windows at `offsets` seconds to the poses of a skeleton.

    Its outputs are the pose and the vertical, the pose's scales, the contacts' log odds, the
    vertical's scale, and the pace.
    """

    skeleton: Skeleton
    offsets: Annotated[np.ndarray, Shape("W")]
    network: Network

    @classmethod
    def untrained(
        cls,
        skeleton: Skeleton,
        offsets: np.ndarray,
        shape: tuple[int, int],
        rng: np.random.Generator,
    ) -> Self:
        """`shape` is the network's width and its number of blocks."""
        sizes = n_features(len(skeleton), len(offsets)), 7 * len(skeleton) + 5
        return cls(skeleton, offsets, Network.untrained(*sizes, *shape, rng))

    def trained(
        self, examples: Examples, rng: np.random.Generator, steps: int, rate: float = RATE
    ) -> Self:
        """A trend that has gone on from this one."""
        weights = self.skeleton.shares(_CLOSE)
        weights = np.append(weights / weights.mean(), _UP * len(weights) / 15).astype(np.float32)

        def draw(rng: np.random.Generator, n: int) -> tuple[np.ndarray, Loss]:
            batch = examples.draw(rng, n)
            features = Features.of(batch.windows, self.skeleton, self.offsets.max())
            return features.vectors(), lambda out: _gradient(out, batch, features.turns, weights)

        network = Network([matrix.copy() for matrix in self.network.weights])
        network.train(draw, rng, steps=steps, rate=rate, decay=DECAY)
        return replace(self, network=network)

    def guess(
        self, windows: Windows, mirrored: np.ndarray | None = None, withheld: tuple[str, ...] = ()
    ) -> Guess:
        """For a symmetric body, the mean of the guesses for the scene and for its mirror image.

        Where neighbouring frames will be averaged anyway, each needs only the one that `mirrored`
        (n,) says, which halves the work. The network is not shown the `withheld` keypoints.
        """
        skeleton, K = self.skeleton, len(self.skeleton)
        shown = windows.without(np.array([name in withheld for name in skeleton.names]))
        features = Features.of(shown, skeleton, self.offsets.max())
        vectors, n = features.vectors(), len(features.turns)
        if not skeleton.symmetric:
            mirrored = np.zeros(n, bool)
        elif mirrored is None:
            vectors, mirrored = np.concatenate([vectors, vectors]), np.arange(2 * n) >= n
        (inputs, signs), (outputs, flips) = self._mirrors
        vectors[mirrored] = vectors[mirrored].take(inputs, axis=1) * signs
        hidden = self.network.embed(vectors)
        output = hidden @ self.network.weights[-1]
        output[mirrored] = output[mirrored].take(outputs, axis=1) * flips
        if len(output) > n:
            output = (output[:n] + output[n:]) / 2
        vectors, scales, contact, up_error, pace = _parts(output, K)
        turns = features.turns
        up = unit((vectors[:, K, None] @ turns)[:, 0])
        rays = windows.rays[:, 0] @ turns[:, :, :2].transpose(0, 2, 1) + turns[:, None, :, 2]
        rays = rays[..., :2] / np.maximum(rays[..., 2:], np.float32(0.05))
        noise = np.hypot(windows.noise, windows.offset[:, None], dtype=np.float32)
        poses = skeleton.centred(vectors[:, :K])
        return Guess(turns, rays, noise, poses, scales, up, up_error, pace, contact, hidden[:n])

    @cached_property
    def _mirrors(self) -> tuple[tuple[np.ndarray, np.ndarray], ...]:
        """For the inputs and for the outputs, the order and the signs of a mirror image's."""
        twin, K = self.skeleton.twin, len(self.skeleton)
        triples = 3 * np.r_[twin, K, K + 1 + twin][:, None] + np.arange(3)
        order = np.r_[triples.ravel(), 6 * K + 3 + twin, -2, -1]
        signs = np.ones(len(order), np.float32)
        signs[: 3 * K + 3 : 3] = -1
        return mirror_of_features(twin, len(self.offsets)), (order, signs)

    def check(self) -> None:
        first, *_, last = self.network.weights
        K = len(self.skeleton)
        if (len(first) - 1, last.shape[1]) != (n_features(K, len(self.offsets)), 7 * K + 5):
            raise ValueError("its network does not fit its skeleton")


def _parts(output: np.ndarray, K: int) -> tuple[np.ndarray, ...]:
    """The pose with the vertical (n, K + 1, 3), then the others as in `Guess`."""
    triples = output[:, : 6 * K + 3].reshape(len(output), -1, 3)
    scales = _USUAL_ERROR * np.exp(triples[:, K + 1 :].clip(-4, 4))
    up_error = _USUAL_ERROR * np.exp(output[:, -2].clip(-4, 4))
    contact = (1 + np.tanh(output[:, 6 * K + 3 : -2] - 2)) / 2
    return triples[:, : K + 1], scales, contact, up_error, output[:, -1]


def _gradient(
    output: np.ndarray, batch: Batch, turns: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Of the distances to the truth, of Laplace likelihoods, of cross-entropy and of a square."""
    n, K, _ = batch.poses.shape
    vectors, scales, contact, up_error, pace = _parts(output, K)
    miss = vectors - np.hstack([batch.poses, batch.up[:, None]]) @ turns.transpose(0, 2, 1)
    distances = np.sqrt(np.einsum("nkc,nkc->nk", miss, miss) + np.float32(1e-4))
    parts = [
        miss * (weights / distances)[..., None],
        _SCALES * (1 - np.minimum((np.abs(miss[:, :K]) + np.float32(1e-3)) / scales, 8)),
        _CONTACT * (contact - batch.contact),
        3 * _SCALES * (1 - np.minimum(distances[:, K] / up_error, 8)),
        # Mistimed examples are few, and count for more.
        _PACE * (pace - batch.pace) * np.where(np.abs(batch.pace) > 0.45, 15, 1),
    ]
    return np.hstack([part.reshape(n, -1) for part in parts], dtype=np.float32)
