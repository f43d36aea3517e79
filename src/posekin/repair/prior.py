"""What was learned from examples in 2D or in 3D, and how it is brought to bear on one input."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from posekin.order.constraints import OrderConstraints
from posekin.repair import limbs
from posekin.repair.shapes import Judge, Shapes, Verdict
from posekin.repair.stretch import radius
from posekin.storage.archive import State

ODD = 3.0  # squared standard deviations per coordinate
ORDER_TABLES = 256
ORDER_EXAMPLES = 8_000
ORDER_KEYPOINTS = 120  # with more, the Gaussians work alone
ORDER_JITTER = 0.03  # in body sizes: the detector's noise that the constraints must tolerate
ORDER_WEIGHT = 2.0  # nats for a pose at the constraints' threshold
ORDER_MOST = 4.0  # thresholds: beyond this, a pose is no more impossible


@dataclass(frozen=True)
class Prior:
    """Gaussians of similar examples, their order constraints, and the keypoints' `reach` (K, K)."""

    shapes: Shapes
    order: OrderConstraints | None
    reach: np.ndarray

    @classmethod
    def fit(
        cls, examples: np.ndarray, sources: np.ndarray, rng: np.random.Generator, *, rotate: bool
    ) -> Self:
        """Learn from `examples` (n, K, C). Those with the same one of `sources` (n,) are alike."""
        _, n_keypoints, n_dims = examples.shape
        centred = examples - np.nanmean(examples, axis=1, keepdims=True)
        examples = centred / radius(centred)[:, None, None]
        order = None
        enough = np.flatnonzero(np.isfinite(examples[..., 0]).sum(axis=1) > n_dims)
        if rotate and n_keypoints <= ORDER_KEYPOINTS and len(enough) >= 20:
            some = rng.permutation(enough)[:ORDER_EXAMPLES]
            jittered = rng.normal(examples[some], ORDER_JITTER)
            order = OrderConstraints(n_tables=ORDER_TABLES).fit(jittered, sources[some])
        return cls(Shapes.fit(examples, rng, rotate=rotate), order, limbs.reaches(examples))

    def state(self) -> State:
        """Plain data for `from_state`."""
        order = self.order and self.order.state(examples=False)
        return {"shapes": self.shapes.state(), "order": order, "reach": self.reach}

    @classmethod
    def from_state(cls, state: State, n_keypoints: int) -> Self:
        """The prior again, checked against the number of keypoints."""
        shapes, reach = Shapes.from_state(state["shapes"]), np.array(state["reach"], float)
        if shapes.means.shape[2] != n_keypoints or reach.shape != (n_keypoints, n_keypoints):
            raise ValueError("the prior and the keypoints do not agree")
        return cls(shapes, state["order"] and OrderConstraints.from_state(state["order"]), reach)


@dataclass(frozen=True)
class Critic:
    """A prior, for poses that have its keypoints `columns` alone, perhaps seen in a mirror."""

    prior: Prior
    columns: np.ndarray
    noise: float
    judge: Judge
    signs: np.ndarray

    @classmethod
    def of(cls, prior: Prior, columns: np.ndarray, noise: float) -> Self:
        """For a detector with this `noise` per axis, in body sizes."""
        judge = Judge(prior.shapes.of(columns), noise)
        return cls(prior, columns, noise, judge, np.ones(prior.shapes.means.shape[1]))

    @property
    def reach(self) -> np.ndarray:
        """(K, K) as `limbs.reaches`, in body sizes."""
        reach = self.prior.reach[np.ix_(self.columns, self.columns)]
        return reach / self.prior.shapes.size_of(self.columns)

    def mirrored(self) -> Self:
        """For poses that are mirror images of the examples, as from below or with y up."""
        return replace(self, signs=np.r_[-self.signs[0], self.signs[1:]])

    def loosened(self, slack: float) -> Self:
        """See `Shapes.loosened`."""
        shapes = self.prior.shapes.of(self.columns).loosened(slack)
        return replace(self, judge=Judge(shapes, self.noise))

    def explain(self, points: np.ndarray, *, each_point: bool = True) -> Verdict:
        """What the Gaussians make of `points` (n, K, C)."""
        if self.signs[0] > 0:
            return self.judge.explain(points, each_point=each_point)
        verdict = self.judge.explain(points * self.signs, each_point=each_point)
        return replace(verdict, expected=verdict.expected * self.signs)

    def misfit(self, points: np.ndarray) -> np.ndarray:
        """(n,) squared standard deviations per coordinate, about 1 for poses like the examples."""
        return self.explain(points, each_point=False).distance / self.judge.freedom(points)

    def strangeness(self, points: np.ndarray) -> np.ndarray:
        """(n,) nats per coordinate above a usual example's cost. Unlike `misfit`, rarity counts."""
        free, judge = self.judge.freedom(points), self.judge
        return self.explain(points, each_point=False).cost / free - judge.usual_cost

    def disorder(self, points: np.ndarray, *, each_point: bool = False) -> np.ndarray:
        """(n,) how badly each pose breaks the order constraints, or (n, K) each point's part.

        A good pose rarely exceeds 1.
        """
        order = self.prior.order
        if order is None or not len(points):
            return np.zeros(points.shape[: 1 + each_point])
        whole = np.full((len(points), len(self.prior.reach), points.shape[2]), np.nan)
        whole[:, self.columns] = points * self.signs
        scores = order.blame(whole)[:, self.columns] if each_point else order.scores(whole)
        return scores / max(order.threshold_, 1e-9)

    def objects_to(self, points: np.ndarray) -> np.ndarray:
        """(n,) whether each pose is far from the examples, or breaks their order constraints."""
        return (self.misfit(points) > ODD) | (self.disorder(points) > 1)

    def cost(self, points: np.ndarray) -> np.ndarray:
        """(n,) how unlike the examples each pose is, in nats."""
        broken = np.minimum(self.disorder(points), ORDER_MOST)
        return self.explain(points, each_point=False).cost + ORDER_WEIGHT * broken
