"""`ShapePrior`: what poses look like, by Gaussians of similar examples and by order constraints.

Place, size and (for one view) rotation do not matter: a pose is laid on each Gaussian's mean first.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from posekin.numerics.search import k_means
from posekin.order.constraints import OrderConstraints
from posekin.repair import gaussians, limbs
from posekin.repair.motion import radius
from posekin.storage.fields import Record, Shape, State

N_NEAREST = 3  # Gaussians consulted for each pose
FEWEST, MOST = 64, 256  # Gaussians, where there are enough examples
MAX_NUMBERS = 250_000  # in all covariances together, so that they stay in the CPU's cache
BATCH = 768  # poses at once, so that their comparison with all means does too
MIN_MEMBERS = 60  # examples behind each Gaussian; groups overlap to reach it
BENDING = 0.15  # in body sizes: the smooth deformation that is allowed before any example is seen
PRIOR_EXAMPLES = 4.0  # how many examples that belief is worth
LEAST_NOISE = 0.02  # in body sizes
ORDER_TABLES, ORDER_EXAMPLES, ORDER_KEYPOINTS = 256, 8_000, 120  # the most of each
ORDER_JITTER = 0.03  # in body sizes: the detector's noise that the constraints must tolerate


@dataclass(frozen=True)
class Explanation:
    """How n poses compare with the Gaussians.

    Attributes:
        cost: (n,) negative log density, up to a constant for each number of points.
        misfit: (n,) squared standard deviations per coordinate: about 1 for a usual pose.
        expected: (n, K, C) where the other points say that each is, missing or not.
        variance: (n, K) of that place along one axis, in body sizes squared.
        surprise: (n, K) the point's squared Mahalanobis distance from it.
    """

    cost: np.ndarray
    misfit: np.ndarray
    expected: np.ndarray
    variance: np.ndarray
    surprise: np.ndarray


@dataclass(frozen=True)
class ShapePrior(Record):
    """Scores and completes poses of K keypoints. It holds averages, and no example.

    Attributes:
        means, covariances, weights: Of M Gaussians over poses of unit size, axis by axis.
        rotate: Whether a turned pose is the same pose. It is not, with several views in a row.
        reach: (K, K) as `limbs.reaches`, in body sizes.
        order: The constraints, over all the keypoints that were learned.
        among: Which of those these K are.
        mirrored: Whether these poses are mirror images of those that the constraints know.
    """

    means: Annotated[np.ndarray, Shape("M", "C", "K")]
    covariances: Annotated[np.ndarray, Shape("M", "D", "D")]
    weights: Annotated[np.ndarray, Shape("M")]
    rotate: bool
    reach: Annotated[np.ndarray, Shape("K", "K")]
    order: OrderConstraints | None
    among: Annotated[np.ndarray, Shape("A", kinds="b")]
    mirrored: bool = False

    @classmethod
    def fit(
        cls, examples: np.ndarray, rng: np.random.Generator, *, rotate: bool, members: int
    ) -> Self:
        """Gaussians of at least `members` of `examples` (n, K, C), which may lack points."""
        gapped = np.isnan(examples).any()
        points = _by_axis(completed(examples, rotate=rotate) if gapped else examples)
        n, shape = len(points), points.shape[1:]
        room = min(max(MAX_NUMBERS // points[0].size ** 2, FEWEST), MOST)
        flat = _laid_on(points, _mean_shape(points, rotate), rotate).reshape(n, -1)
        centres = k_means(flat, max(1, min(room, 3 * n // members)), rng, steps=6, per_centre=160)
        closeness = centres @ flat.T - np.sum(flat**2, axis=1) / 2
        label = (closeness - np.sum(centres**2, axis=1)[:, None] / 2).argmax(axis=0)
        used, counts = np.unique(label, return_counts=True)
        means, covariances, least = [], [], min(n, members)
        for g in used:
            near = np.argpartition(-closeness[g], least - 1)[:least]
            group = points[np.union1d(np.flatnonzero(label == g), near)]
            laid = _laid_on(group, _unit(centres[g].reshape(shape)), rotate)
            means.append(laid.mean(axis=0))
            off = (laid - means[-1]).reshape(len(group), -1)
            scatter = off.T @ off + PRIOR_EXAMPLES * _bending(means[-1])
            covariances.append(scatter / (len(group) + PRIOR_EXAMPLES))
        reach = limbs.reaches(examples / radius(examples)[:, None, None])
        arrays = np.array(means), np.array(covariances, np.float32), counts / n
        return cls(*arrays, rotate, reach, None, np.ones(shape[1], bool))

    def with_order(
        self, examples: np.ndarray, groups: np.ndarray, rng: np.random.Generator
    ) -> Self:
        """With the order constraints of `examples`, which are alike within `groups` (n,)."""
        enough = np.flatnonzero(np.isfinite(examples[..., 0]).sum(axis=1) > examples.shape[2])
        if not self.rotate or len(self.reach) > ORDER_KEYPOINTS or len(enough) < 20:
            return self
        some = rng.permutation(enough)[:ORDER_EXAMPLES]
        jittered = rng.normal(examples[some], ORDER_JITTER * radius(examples[some])[:, None, None])
        order = OrderConstraints(n_tables=ORDER_TABLES).fit(jittered, groups[some])
        return replace(self, order=OrderConstraints.from_state(order.state(examples=False)))

    @classmethod
    def from_version_1(cls, state: State) -> Self:
        shapes, every = state["shapes"], np.ones(len(state["reach"]), bool)
        order = state["order"] and OrderConstraints.from_version_1(state["order"])
        arrays = shapes["means"].astype(np.float32), shapes["covariances"], shapes["weights"]
        return cls(*arrays, shapes["rotate"], state["reach"], order, every)

    def check(self) -> None:
        n, n_dims, n_keypoints = self.means.shape
        fits = self.covariances.shape[1] == n_dims * n_keypoints and self.among.sum() == n_keypoints
        if not (n and n_dims in (2, 3) and fits and self.means.dtype == np.float32):
            raise ValueError("the Gaussians' arrays do not agree")

    def of(self, keypoints: np.ndarray) -> Self:
        """The prior of some rising `keypoints` alone, again of unit size."""
        _, n_dims, n_keypoints = self.means.shape
        index = (np.arange(n_dims)[:, None] * n_keypoints + keypoints).ravel()
        means = self.means[:, :, keypoints]
        means = means - means.mean(axis=2, keepdims=True)
        size = np.sqrt(np.sum(means**2, axis=(1, 2), keepdims=True) / len(keypoints) + 1e-6)
        return replace(
            self,
            means=np.ascontiguousarray(means / size),
            covariances=self.covariances[:, index][:, :, index] / size**2,
            reach=self.reach[np.ix_(keypoints, keypoints)] / (self.weights @ size.ravel()),
            among=np.isin(np.arange(n_keypoints), keypoints),
        )

    def widened(self, noise: float = 0.0, slack: float = 0.0) -> Self:
        """For a detector's `noise` per axis, and `slack` times the bending of no example."""
        extra = noise**2 * np.eye(self.covariances.shape[1])
        if slack:
            extra = extra + slack * np.array([_bending(mean) for mean in self.means])
        return replace(self, covariances=self.covariances + extra)

    def mirror(self) -> Self:
        """For mirror images of the examples, as from below or with y up."""
        signs = np.ones(self.means.shape[1:], np.float32)
        signs[0] = -1
        covariances = self.covariances * np.outer(signs, signs)
        return replace(self, means=self.means * signs, covariances=covariances, mirrored=True)

    def explain(
        self, points: np.ndarray, hidden: np.ndarray | None = None, *, each_point: bool = True
    ) -> Explanation:
        """Score `points` (n, K, C). Those `hidden` (n, K) are predicted, but predict no others."""
        (n, n_keypoints, n_dims), (precisions, offsets, n_slack) = points.shape, self._terms
        cost, distance, count = np.zeros((3, n))
        details = np.zeros((n * each_point, n_keypoints, n_dims + 2))
        for start in range(0, n, BATCH):
            rows = slice(start, start + BATCH)
            poses = given = _by_axis(points[rows])
            if hidden is not None:
                poses = np.where(hidden[rows, None], np.float32(np.nan), given)
            count[rows] = np.isfinite(poses).sum(axis=(1, 2))
            gaussians.explain(
                poses, given, self._nearest(poses), self.means, precisions, offsets, self.rotate,
                cost[rows], distance[rows], details[rows],
            )  # fmt: skip
        misfit = distance / np.maximum(count - n_slack, 1)
        return Explanation(cost, misfit, details[..., :-2], details[..., -2], details[..., -1])

    def disorder(self, points: np.ndarray) -> np.ndarray:
        """(n,) how badly each pose breaks the order constraints. A good one rarely exceeds 1."""
        if self.order is None or not len(points):
            return np.zeros(len(points))
        whole = np.full((len(points), len(self.among), points.shape[2]), np.nan)
        whole[:, self.among] = points
        whole[..., 0] *= -1 if self.mirrored else 1
        return self.order.scores(whole) / max(self.order.threshold_, 1e-9)

    def cost(
        self, points: np.ndarray, ceiling: np.ndarray | float = np.inf, *, order_weight: float
    ) -> np.ndarray:
        """(n,) how unlike the examples each pose is, in nats. Disorder counts up to 4.

        It is slow to find, and so is left out of a cost that is over its `ceiling` anyway.
        """
        cost = self.explain(points, each_point=False).cost
        close = (cost < ceiling) & (order_weight > 0)
        cost[close] += order_weight * np.minimum(self.disorder(points[close]), 4)
        return cost

    def strangeness(self, points: np.ndarray) -> np.ndarray:
        """(n,) nats per coordinate above a usual example's cost. Unlike `misfit`, rarity counts."""
        _, offsets, n_slack = self._terms
        free = np.maximum(np.isfinite(points).sum(axis=(1, 2)) - n_slack, 1)
        usual = self.weights @ offsets / max(self.means[0].size - n_slack, 1) + 0.5
        return self.cost(points, order_weight=0) / free - usual

    @cached_property
    def _terms(self) -> tuple[np.ndarray, np.ndarray, int]:
        """The precisions, each Gaussian's constant, and how many directions alignment removes."""
        n, n_dims, _ = self.means.shape
        width = self.covariances.shape[1]
        # One wrong point spoils the alignment, so shifting, scaling and turning cost little.
        slack = [self.means, *(e[:, None] + 0 * self.means for e in np.eye(n_dims))]
        slack += _turns(self.means, self.rotate)
        free = np.stack(slack, axis=1).reshape(n, len(slack), -1)
        covariances = self.covariances + LEAST_NOISE**2 * np.eye(width) + free.swapaxes(1, 2) @ free
        padding = (0, 0), (0, 0), (0, -width % 16)  # to whole SIMD registers
        precisions = np.pad(np.linalg.inv(covariances).astype(np.float32), padding)
        return precisions, np.linalg.slogdet(covariances)[1] / 2 - np.log(self.weights), len(slack)

    @cached_property
    def _search(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean of the means, the means laid on it, and (CK, P M) those with their small turns.

        Adding the best small turn makes a correlation the Procrustes fit in 2D, and near it in 3D.
        """
        reference = _mean_shape(self.means, self.rotate)
        laid = _laid_on(self.means, reference, self.rotate)
        return reference, laid, np.reshape([laid, *_turns(laid, self.rotate)], (-1, laid[0].size)).T

    def _nearest(self, poses: np.ndarray) -> np.ndarray:
        """(n, T) the means that correlate best with each pose, over the points that it has."""
        (reference, means, columns), n = self._search, len(poses)
        seen = np.isfinite(poses[:, 0]).astype(np.float32)
        shares = seen / np.maximum(seen.sum(axis=1, keepdims=True), 1)
        laid = _laid_on(poses, reference, self.rotate)
        laid = (laid - laid @ shares[..., None]) * seen[:, None]
        spreads = shares @ np.sum(means**2, axis=1).T
        for axis in means.swapaxes(0, 1):
            spreads -= (shares @ axis.T) ** 2
        nearest = np.empty((n, min(N_NEAREST, len(means))), np.intp)
        parts = (laid.reshape(n, -1) @ columns).reshape(n, -1, len(means))
        gaussians.best_fits(parts, spreads, nearest)
        return nearest


def completed(examples: np.ndarray, *, rotate: bool = True) -> np.ndarray:
    """`examples` (n, K, C) with their missing points filled, by one Gaussian learned in turns."""
    missing, mean = np.isnan(examples), _mean_shape(_by_axis(examples), rotate)
    every = np.ones(examples.shape[1], bool)
    prior = ShapePrior(mean[None], _bending(mean)[None], np.ones(1), rotate, every, None, every)
    filled, rows = examples.copy(), np.flatnonzero(missing.any(axis=(1, 2)))
    rng = np.random.default_rng(0)
    for _ in range(3):
        expected = prior.explain(examples[rows]).expected
        filled[rows] = np.where(missing[rows], expected, examples[rows])
        prior = ShapePrior.fit(filled, rng, rotate=rotate, members=4 * len(filled))
    return filled


def _turns(shapes: np.ndarray, rotate: bool) -> list[np.ndarray]:
    """How `shapes` (M, C, K) change under a small turn about each axis."""
    turns = []
    for i, j in zip(*np.triu_indices(shapes.shape[1] * rotate, 1), strict=True):
        turns.append(np.zeros_like(shapes))
        turns[-1][:, i], turns[-1][:, j] = -shapes[:, j], shapes[:, i]
    return turns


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
