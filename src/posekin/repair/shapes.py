"""What poses look like: a Gaussian for each group of similar examples.

Place, size and (for one view) rotation do not matter: a pose is laid on each Gaussian's mean first.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from posekin.repair import gaussians
from posekin.repair.stretch import radius, squares
from posekin.storage.archive import State

N_NEAREST = 3  # Gaussians consulted for each pose
FEWEST, MOST = 24, 256  # Gaussians, where there are enough examples
MAX_NUMBERS = 250_000  # in all covariances together, so that they stay in the CPU's cache
MIN_MEMBERS = 60  # examples behind each Gaussian; groups overlap to reach it
BENDING = 0.15  # in body sizes: the smooth deformation that is allowed before any example is seen
PRIOR_EXAMPLES = 4.0  # how many examples that belief is worth
LEAST_NOISE = 0.02  # in body sizes
BATCH = 768  # poses at once, so that their comparison with all means stays in the cache


@dataclass(frozen=True)
class Verdict:
    """How n poses compare with the examples.

    Attributes:
        cost: (n,) negative log density, up to a constant for each number of points.
        distance: (n,) squared Mahalanobis distance.
        surprise: (n, K) that of each point, given the others.
        expected: (n, K, C) where the other points say that each is, missing or not.
    """

    cost: np.ndarray
    distance: np.ndarray
    surprise: np.ndarray
    expected: np.ndarray


@dataclass(frozen=True)
class Shapes:
    """`means` (M, C, K) of unit size, their `covariances` (M, CK, CK) and `weights` (M,)."""

    means: np.ndarray
    covariances: np.ndarray
    weights: np.ndarray
    rotate: bool

    @classmethod
    def fit(cls, examples: np.ndarray, rng: np.random.Generator, *, rotate: bool) -> Self:
        """Learn from `examples` (n, K, C), which may have missing points."""
        points = _by_axis(examples)
        if np.isnan(points).any():
            points = _by_axis(completed(examples, rotate=rotate))
        n, n_dims, n_keypoints = points.shape
        room = min(max(MAX_NUMBERS // (n_dims * n_keypoints) ** 2, FEWEST), MOST)
        return cls._grouped(points, max(1, min(room, 3 * n // MIN_MEMBERS)), rng, rotate)

    @classmethod
    def _grouped(
        cls, points: np.ndarray, most: int, rng: np.random.Generator, rotate: bool
    ) -> Self:
        n, shape = len(points), points.shape[1:]
        flat = _laid_on(points, _mean_shape(points, rotate), rotate).reshape(n, -1)
        centres = flat[rng.choice(n, most, replace=False)]
        for _ in range(6):  # k-means
            label = (flat @ centres.T - squares(centres) / 2).argmax(axis=1)
            _, counts = np.unique(label, return_counts=True)
            order, starts = np.argsort(label, kind="stable"), np.cumsum(counts) - counts
            centres = np.add.reduceat(flat[order], starts) / counts[:, None].astype(np.float32)
        closeness = centres @ flat.T - squares(flat) / 2
        means, covariances = [], []
        for centre, near, own in zip(centres, closeness, np.split(order, starts[1:]), strict=True):
            least = min(n, MIN_MEMBERS)
            members = np.union1d(own, np.argpartition(-near, least - 1)[:least])
            laid = _laid_on(points[members], _unit(centre.reshape(shape)), rotate)
            means.append(laid.mean(axis=0))
            off = (laid - means[-1]).reshape(len(members), -1)
            scatter = off.T @ off + PRIOR_EXAMPLES * _bending(means[-1])
            covariances.append(scatter / (len(members) + PRIOR_EXAMPLES))
        return cls(np.array(means), np.array(covariances, np.float32), counts / n, rotate)

    def of(self, keypoints: np.ndarray) -> Self:
        """The model of some keypoints alone, again of unit size."""
        _, n_dims, n_keypoints = self.means.shape
        index = (np.arange(n_dims)[:, None] * n_keypoints + keypoints).ravel()
        means = self.means[:, :, keypoints]
        means = means - means.mean(axis=2, keepdims=True)
        covariances = self.covariances[:, index][:, :, index]
        size = np.sqrt(np.sum(means**2, axis=(1, 2)) / len(keypoints) + 1e-6)[:, None, None]
        return replace(self, means=means / size, covariances=covariances / size**2)

    def size_of(self, keypoints: np.ndarray) -> float:
        """The usual size of the part of the body that some keypoints span."""
        return float(self.weights @ radius(self.means[:, :, keypoints].transpose(0, 2, 1)))

    def loosened(self, slack: float) -> Self:
        """The model for a subject that bends in ways the examples do not show."""
        extra = slack * np.array([_bending(mean) for mean in self.means])
        return replace(self, covariances=self.covariances + extra)

    def state(self) -> State:
        """Plain data for `from_state`."""
        return dict(vars(self))

    @classmethod
    def from_state(cls, state: State) -> Self:
        """The model again, with every shape checked."""
        means, covariances, weights = (
            np.array(state[name], np.float32) for name in ("means", "covariances", "weights")
        )
        n, n_dims, n_keypoints = means.shape
        width = n_dims * n_keypoints
        if (
            not n
            or n_dims not in (2, 3)
            or (covariances.shape, weights.shape) != ((n, width, width), (n,))
        ):
            raise ValueError("the Gaussians' arrays do not agree")
        if not all(np.isfinite(array).all() for array in (means, covariances, weights)):
            raise ValueError("the Gaussians are not finite")
        return cls(means, covariances, weights, bool(state["rotate"]))


class Judge:
    """`Shapes`, made ready for a detector with this `noise` per axis, in body sizes."""

    def __init__(self, shapes: Shapes, noise: float) -> None:
        n, n_dims, n_keypoints = shapes.means.shape
        self.rotate, self.means = shapes.rotate, np.ascontiguousarray(shapes.means, np.float32)
        self.reference = _mean_shape(self.means, self.rotate)
        self.laid = _laid_on(self.means, self.reference, self.rotate)
        covariances = shapes.covariances + (noise**2 + LEAST_NOISE**2) * np.eye(
            n_dims * n_keypoints
        )
        # One wrong point spoils the alignment, so shifting, scaling and turning cost little.
        slack = [self.means] + [
            np.broadcast_to(e[:, None], self.means.shape) for e in np.eye(n_dims)
        ]
        for i, j in zip(*np.triu_indices(n_dims if self.rotate else 0, 1), strict=True):
            slack.append(np.zeros_like(self.means))
            slack[-1][:, i], slack[-1][:, j] = -self.means[:, j], self.means[:, i]
        directions = np.stack(slack, axis=1).reshape(n, len(slack), -1)
        covariances += directions.transpose(0, 2, 1) @ directions
        padding = (0, 0), (0, 0), (0, -n_dims * n_keypoints % 16)  # to whole SIMD registers
        self.precisions = np.pad(np.linalg.inv(covariances).astype(np.float32), padding)
        self.offsets = 0.5 * np.linalg.slogdet(covariances)[1] - np.log(shapes.weights)
        self.n_slack = len(slack)
        # What a coordinate of a complete example costs, on average.
        self.usual_cost = (
            shapes.weights @ self.offsets / max(n_dims * n_keypoints - len(slack), 1) + 0.5
        )

    def freedom(self, points: np.ndarray) -> np.ndarray:
        """(n,) how many coordinates of each pose are left to judge once it is aligned."""
        return np.maximum(np.isfinite(points).sum(axis=(1, 2)) - self.n_slack, 1)

    def explain(self, points: np.ndarray, *, each_point: bool = True) -> Verdict:
        """Judge `points` (n, K, C). Without `each_point`, only `cost` and `distance` are found."""
        n, n_detailed = len(points), len(points) if each_point else 0
        cost, distance = np.zeros((2, n))
        surprise = np.zeros((n_detailed, points.shape[1]))
        expected = np.zeros((n_detailed, *points.shape[1:]))
        for start in range(0, n, BATCH):
            rows = slice(start, start + BATCH)
            poses = _by_axis(points[rows])
            gaussians.explain(
                poses, self._nearest(poses), self.means, self.precisions, self.offsets, self.rotate,
                cost[rows], distance[rows], surprise[rows], expected[rows],
            )  # fmt: skip
        return Verdict(cost, distance, surprise, expected)

    def _nearest(self, poses: np.ndarray) -> np.ndarray:
        """(n, T) the means that correlate best with each pose, over the points that it has."""
        n, n_dims, _ = poses.shape
        seen = np.isfinite(poses[:, 0]).astype(np.float32)
        count = np.maximum(seen.sum(axis=1), 1)[:, None]
        laid = _laid_on(poses, self.reference, self.rotate)
        laid = (laid - (laid.sum(axis=2) / count)[..., None]) * seen[:, None]
        flat = self.laid.reshape(len(self.laid), -1)
        fit = (laid.reshape(n, -1) @ flat.T) ** 2
        # Adding the best small turn makes this the exact Procrustes fit in 2D, and near it in 3D.
        for i, j in zip(*np.triu_indices(n_dims if self.rotate else 0, 1), strict=True):
            twisted = np.hstack([self.laid[:, j], -self.laid[:, i]])
            fit += (laid[:, [i, j]].reshape(n, -1) @ twisted.T) ** 2
        partial = np.flatnonzero(count < seen.shape[1])
        spread = seen[partial] @ np.sum(self.laid**2, axis=1).T
        for axis in range(n_dims):
            spread -= (seen[partial] @ self.laid[:, axis].T) ** 2 / count[partial]
        fit[partial] /= np.maximum(spread, 1e-6)
        nearest = np.empty((n, min(N_NEAREST, len(flat))), np.intp)
        for column in nearest.T:
            column[:] = fit.argmax(axis=1)
            fit[np.arange(n), column] = -1
        return nearest


def completed(examples: np.ndarray, *, rotate: bool = True) -> np.ndarray:
    """`examples` (n, K, C) with their missing points filled, by one Gaussian learned in turns."""
    missing, mean = np.isnan(examples), _mean_shape(_by_axis(examples), rotate)
    model = Shapes(mean[None], _bending(mean)[None], np.ones(1), rotate)
    filled, rows = examples.copy(), np.flatnonzero(missing.any(axis=(1, 2)))
    for _ in range(3):
        expected = Judge(model, 0.0).explain(examples[rows]).expected
        filled[rows] = np.where(missing[rows], expected, examples[rows])
        model = Shapes._grouped(_by_axis(filled), 1, np.random.default_rng(0), rotate)
    return filled


def _by_axis(points: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(points.transpose(0, 2, 1), dtype=np.float32)


def _laid_on(poses: np.ndarray, target: np.ndarray, rotate: bool) -> np.ndarray:
    laid = np.empty_like(poses)
    gaussians.align_all(poses, np.ascontiguousarray(target, np.float32), rotate, laid)
    return laid


def _unit(shape: np.ndarray) -> np.ndarray:
    centred = shape - np.nanmean(shape, axis=1, keepdims=True)
    return np.nan_to_num(centred / (radius(centred.T[None])[0] + 1e-30)).astype(np.float32)


def _mean_shape(poses: np.ndarray, rotate: bool) -> np.ndarray:
    """The Procrustes mean (C, K) of `poses` (n, C, K), which may have missing points."""
    seen = np.isfinite(poses)
    mean = _unit(poses[seen.sum(axis=(1, 2)).argmax()])
    some = slice(None, None, 1 + len(poses) // 2000)
    for _ in range(5):
        total = _laid_on(np.ascontiguousarray(poses[some]), mean, rotate).sum(axis=0)
        mean = _unit(total / np.maximum(seen[some].sum(axis=0), 1))
    return mean


def _bending(mean: np.ndarray) -> np.ndarray:
    """The covariance of deformations under which near points move alike."""
    apart = np.linalg.norm(mean[:, :, None] - mean[:, None], axis=0)
    alike = (1 + apart) * np.exp(-apart) + 0.1 * np.eye(len(apart))
    return np.kron(np.eye(len(mean)), BENDING**2 * alike)
