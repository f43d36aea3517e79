"""The examples, and which of them make up the experts for a query."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from posekin.gp import solver, spaces
from posekin.gp.settings import Settings
from posekin.gp.solver import AMPLITUDE, BIAS, LENGTH, NOISE
from posekin.gp.spaces import Objects, Space, Vectors
from posekin.numerics.search import Index
from posekin.numerics.simd import (
    WIDTH,
    add_square,
    aligned,
    interleave,
    load,
    padded,
    prefetch,
    store,
    whole,
    zeros,
)
from posekin.storage.fields import Shape, State

CANDIDATES_PER_EXPERT = 6  # neighbours among which centres are spread
LARGE = 256  # members, beyond which LAPACK solves an expert


@dataclass(frozen=True)
class Centres:
    """The examples that the T experts of each of n queries are built around."""

    rows: np.ndarray  # (n, T)
    share: np.ndarray  # (n, T) of the query's neighbours that each centre stands for
    remoteness: np.ndarray  # (n, T) each centre's rank among those neighbours, from 0 to 1
    gap: np.ndarray  # (n,) mean squared distance to the three nearest examples


class Database:
    """Inputs, outputs, poses and relative noise, a row for each example."""

    def __init__(
        self,
        settings: Settings,
        space: Space,
        outputs: np.ndarray,
        pose: np.ndarray,
        noise: np.ndarray,
    ) -> None:
        self.settings, self.space = settings, space
        self.padded_outputs = padded(outputs, settings.dtype)
        self.local = settings.neighbourhood == "query"
        self.padded_pose = pose.astype(np.float32) if self.local else padded(pose, np.float32)
        self.outputs = self.padded_outputs[:, : outputs.shape[1]]
        self.pose = self.padded_pose[:, : pose.shape[1]]
        self.noise = noise.astype(settings.dtype)
        n = len(outputs)
        self.size = n if n <= settings.exact_up_to else min(settings.expert_size, n)
        self.n_experts = 1 if self.local else min(settings.n_experts, n)
        self.spreading = settings.spread and self.n_experts > 1
        wanted = self.n_experts * (CANDIDATES_PER_EXPERT if self.spreading else 1)
        self.n_neighbours = self.size if self.local else min(wanted, n)
        self.index: Index | None = None  # of `places`, unless the neighbourhood is the query's
        self._members = np.zeros((0 if self.local else n, self.size), np.int32)
        self._known = np.zeros(len(self._members), bool)
        self._factor: tuple[bytes, np.ndarray] | None = None

    def __len__(self) -> int:
        return len(self.outputs)

    def places(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Where these rows lie in the space in which an expert's members are near its centre."""
        if self.settings.neighbourhood == "joint" and isinstance(self.space, Vectors):
            places = np.hstack([self.space.items[rows], self.pose[rows]], dtype=np.float32)
            places[:, self.space.items.shape[1] :] *= self.settings.pose_weight
            return places
        return self.pose[rows]

    def centres(self, near: np.ndarray, squared: np.ndarray) -> Centres:
        """Choose among queries' neighbours (n, `n_neighbours`), at these squared distances.

        The paper takes the T nearest, which are mostly the same pose T times.
        """
        gap = squared[:, :3].sum(1) / min(near.shape[1], 3)
        if not self.spreading:
            ones = np.ones((len(near), self.n_experts), np.float32)
            ranks = ones if self.local else ones * np.arange(self.n_experts) / self.n_experts
            return Centres(near[:, : self.n_experts], ones, ranks, gap)
        votes = _votes(near, squared, self.noise)
        ranks, share = spread(self.padded_pose, near, votes, self.n_experts)
        rows = near[np.arange(len(near))[:, None], ranks]
        return Centres(rows, share, ranks / near.shape[1], gap)

    def members(self, centres: np.ndarray, near: np.ndarray) -> np.ndarray:
        """The members (n, T, S) of the experts on `centres` (n, T), nearest first.

        They are a query's own neighbours, `near`, or else the centre's, which are found only once.
        """
        if self.local:
            return near[:, None]
        if not (known := self._known[centres]).all():
            new = np.unique(centres[~known])
            self._members[new] = self.around(new, self.size)
            self._known[new] = True
        return self._members[centres]

    def around(self, rows: np.ndarray, k: int) -> np.ndarray:
        """The k examples nearest to each of `rows`, as the neighbourhood measures it."""
        if self.index is None:
            return self.space.neighbours(self.space.items[rows], k)[0]
        if self.settings.neighbourhood == "pose" or isinstance(self.space, Vectors):
            return self.index.search(self.places(rows), k)[0]
        # Objects have no joint index, so rank those that are near in either space.
        items, count = self.space.items[rows], min(2 * k, len(self))
        either = self.space.neighbours(items, count), self.index.search(self.pose[rows], count)
        near = np.sort(np.hstack([found for found, _ in either]))
        in_pose = np.square(self.pose[near] - self.pose[rows, None]).sum(2)
        joint = self.space.squared(items, near) + self.settings.pose_weight**2 * in_pose
        joint[:, 1:][near[:, 1:] == near[:, :-1]] = np.inf
        return np.take_along_axis(near, np.argsort(joint, axis=1, kind="stable")[:, :k], 1)

    def answer(
        self, queries: np.ndarray, members: np.ndarray, table: np.ndarray, centring: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Equation 4 (n, T, D), equation 5 plus the noise (n, T), and the members' scatter.

        `queries` are as `space.against` gives them. `table` (n·T, 4) has the hyperparameters.
        """
        space, flat = self.space, members.reshape(-1, members.shape[2])
        own, n_dims = np.ones(1), 0
        if isinstance(space, Objects):
            queries = queries.reshape(len(flat), -1)
            own = queries[:, flat.shape[1]]
        else:
            n_dims = space.items.shape[1]
        shared = flat.shape[1] == len(self) and (table == table[:1]).all()
        if flat.shape[1] > LARGE or (shared and n_dims):
            weights, explained = self._weigh_large(queries, flat, table, shared)
        else:
            if isinstance(space, Vectors):
                points = space.points
            else:
                points = padded(space.among(flat).reshape(flat.size, -1), self.settings.dtype)
            given = points, queries, n_dims, flat, table
            weights, explained = solver.weigh(*given, self.settings.kind, self.noise)
        prior = table[:, BIAS] + own
        latent = np.fmax(prior - explained, 0)
        if not n_dims:  # only a function that is no kernel can explain more than there is
            latent = np.fmin(np.abs(prior - explained), prior)
            weights *= np.fmin(prior / (explained + 1e-30), 1)[:, None]
        means, scatter = solver.blend(self.padded_outputs, flat, weights, centring, self.noise)
        variance = (table[:, AMPLITUDE] * (latent + table[:, NOISE])).reshape(members.shape[:2])
        shape, n = (*members.shape[:2], means.shape[1]), self.outputs.shape[1]
        return means.reshape(shape)[..., :n], variance, scatter.reshape(shape)[..., :n]

    def covariance(self, values: np.ndarray, hyper: np.ndarray) -> np.ndarray:
        """Over the amplitude and without noise, from what the space says of pairs."""
        kind = self.settings.kind
        scaled = values if kind == solver.GIVEN else values / hyper[LENGTH] ** 2
        return solver.correlate(kind, scaled.astype(float, copy=False)) + hyper[BIAS]

    def _weigh_large(
        self, queries: np.ndarray, members: np.ndarray, table: np.ndarray, shared: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `solver.weigh`, one expert at a time, or all together if they have `shared` rows."""
        from scipy.linalg import cho_solve

        space, n = self.space, len(members)
        queries = queries.repeat(n // max(len(queries), 1), 0)
        weights, explained = np.empty(members.shape, self.settings.dtype), np.empty(n)
        step = max(n, 1) if shared else 1
        for some in (slice(b, b + step) for b in range(0, n, step)):
            rows, hyper = np.sort(members[some.start]), table[some.start]
            places = members[some] if shared else np.searchsorted(rows, members[some])
            if isinstance(space, Vectors):
                values = space.compare(space.points[rows], queries[some]).T
            else:
                values = np.take_along_axis(queries[some], places.argsort(1), 1)
            k = self.covariance(values, hyper)
            solved = cho_solve((self._factorised(rows, hyper), True), k.T, check_finite=False).T
            weights[some] = np.take_along_axis(solved, places, 1)
            explained[some] = np.einsum("bs,bs->b", k, solved)
        return weights, explained

    def _factorised(self, rows: np.ndarray, hyper: np.ndarray) -> np.ndarray:
        """The Cholesky factor of these rows. The last one is kept, for it may be the exact GP's."""
        key, kept = rows.tobytes() + hyper.tobytes(), self._factor
        if kept is None or kept[0] != key:
            K = self.covariance(self.space.among(rows[None])[0], hyper)
            self._factor = kept = key, solver.cholesky(K, hyper[NOISE] * self.noise[rows])
        return kept[1]

    def changed(self, kept: np.ndarray, added: tuple[np.ndarray, ...] = ()) -> Database:
        """A database of the rows `kept`, then `added` inputs, outputs, poses and noise."""
        columns = [a[kept] for a in (self.space.items, self.outputs, self.pose, self.noise)]
        if added:
            columns = [np.concatenate(pair) for pair in zip(columns, added, strict=True)]
        other = Database(self.settings, self.space.over(columns[0], kept), *columns[1:])
        if self.index is not None:
            other.index = spaces.changed_index(self.index, other.places(), kept, self.settings)
        return other

    def state(self) -> State:
        return {
            "space": self.space.state(),
            "outputs": spaces.stored(self.outputs, self.settings),
            "pose": spaces.stored(self.pose, self.settings),
            "noise": self.noise,
            "index": None if self.index is None else self.index.state(),
        }

    @classmethod
    def from_state(cls, state: State, settings: Settings) -> Database:
        space = spaces.from_state(state["space"], settings)
        n = len(space.items)
        for name, shape in (("outputs", (n, "D")), ("pose", (n, "P")), ("noise", (n,))):
            Shape(*shape).measure(name, state[name], {})
        if state["noise"].min() <= 0:
            raise ValueError("an example's noise is not positive")
        database = cls(settings, space, state["outputs"], state["pose"], state["noise"])
        if not database.local:
            database.index = Index.from_state(state["index"], database.places())
        return database


@solver.compiled
def _votes(near: np.ndarray, squared: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """How much neighbours count (n, C), given their rising squared distances and their noise."""
    votes = np.empty(near.shape, np.float32)
    for q in range(len(near)):
        rate = 0.8 / (squared[q, -1] - squared[q, 0] + 1e-30)
        for c in range(near.shape[1]):
            votes[q, c] = (1 - (squared[q, c] - squared[q, 0]) * rate) ** 2 / noise[near[q, c]]
    return votes


@solver.compiled
def spread(
    pose: np.ndarray, near: np.ndarray, votes: np.ndarray, n_experts: int
) -> tuple[np.ndarray, np.ndarray]:
    """Which of `near` (n, C) are centres, and the share of the votes that each stands for: (n, T).

    The first centre has the greatest vote. Each next one has the greatest vote times squared
    distance in `pose`, which is padded, from the centres so far.
    """
    n, count = near.shape
    chosen, share = np.empty((n, n_experts), np.int64), np.zeros((n, n_experts), np.float32)
    apart, owner = np.empty(count, np.float32), np.zeros(count, np.int64)
    rows, distances = np.zeros(whole(count), np.intp), aligned(1, count, np.float32)
    gathered = aligned(len(rows) // WIDTH, pose.shape[1] * WIDTH, np.float32)
    for q in range(n):
        best, all_votes = 0, 0.0
        for c in range(count):
            prefetch(pose, near[min(q + 1, n - 1), c])
            rows[c], apart[c], all_votes = near[q, c], np.inf, all_votes + votes[q, c]
            best = c if votes[q, c] > votes[q, best] else best
        for g in range(len(gathered)):
            interleave(pose, rows[g * WIDTH :], pose.shape[1], gathered, g)
        for t in range(n_experts):
            chosen[q, t], centre, most = best, np.uint64(near[q, best]), np.float32(-np.inf)
            apart[best], owner[best] = -1, t
            for g in range(len(gathered)):
                even = odd = zeros(pose)
                for d in range(pose.shape[1]):
                    step = load(gathered, g, d * WIDTH) - pose[centre, d]
                    even, odd = odd, add_square(even, step)
                store(distances, 0, g * WIDTH, even + odd)
            for c in range(count):
                owner[c] = t if distances[0, c] < apart[c] else owner[c]
                apart[c] = min(distances[0, c], apart[c])
            for c in range(count):
                if apart[c] * votes[q, c] > most:
                    best, most = c, apart[c] * votes[q, c]
        for c in range(count):
            share[q, owner[c]] += votes[q, c] / all_votes
    return chosen, share
