"""The examples, and which of them make up the experts for a query (Algorithm 1, online)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from posekin.gp import centres
from posekin.gp.settings import Settings
from posekin.gp.spaces import (
    Objects,
    Space,
    Vectors,
    build_index,
    changed_index,
    restored,
    space_from_state,
    stored,
)
from posekin.numerics.search import Index, checked
from posekin.numerics.simd import padded
from posekin.storage.archive import State

CANDIDATES_PER_EXPERT = 6  # neighbours among which centres are spread


@dataclass(frozen=True)
class Selection:
    """The T experts of each of n queries."""

    queries: np.ndarray
    centres: np.ndarray  # (n, T) rows
    members: np.ndarray  # (n·T, S) rows, nearest to the centre first
    share: np.ndarray  # (n, T) of the query's neighbours that each centre stands for
    remoteness: np.ndarray  # (n, T) each centre's rank among those neighbours, from 0 to 1
    gap: np.ndarray  # (n,) mean squared distance to the three nearest examples

    @classmethod
    def of(cls, queries: np.ndarray, centres: np.ndarray, members: np.ndarray) -> Selection:
        """Given experts, with nothing to tell them apart."""
        ones = np.ones(centres.shape, np.float32)
        return cls(queries, centres, members, ones, ones, ones[:, 0])

    def part(self, start: int, stop: int) -> Selection:
        """The same for a range of the queries."""
        n_experts = self.centres.shape[1]
        parts = {name: array[start:stop] for name, array in vars(self).items()}
        return Selection(**parts | {"members": self.members[start * n_experts : stop * n_experts]})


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
        self.padded_pose = padded(pose, np.float32)
        self.outputs = self.padded_outputs[:, : outputs.shape[1]]
        self.pose = self.padded_pose[:, : pose.shape[1]]
        self.noise = noise.astype(settings.dtype)
        self.size = min(settings.expert_size, len(outputs))
        self.local = settings.neighbourhood == "query"
        self.n_experts = 1 if self.local else min(settings.n_experts, len(outputs))
        self.index: Index | None = None  # of `places`, unless the neighbourhood is the query's
        self._members = np.zeros((0 if self.local else len(outputs), self.size), np.int32)
        self._known = np.zeros(len(self._members), bool)

    def __len__(self) -> int:
        return len(self.outputs)

    def indexed(self, rng: np.random.Generator) -> Database:
        """This database, ready to find experts' members."""
        if not self.local:
            self.index = build_index(self.places(slice(None)), self.settings, rng)
        return self

    def places(self, rows: np.ndarray | slice) -> np.ndarray:
        """Where these rows lie in the space in which an expert's members are near its centre."""
        if self.settings.neighbourhood == "joint" and isinstance(self.space, Vectors):
            pose = self.pose[rows] * self.settings.pose_weight
            return np.hstack([self.space.items[rows], pose], dtype=np.float32)
        return self.pose[rows]

    def select(self, queries: np.ndarray) -> Selection:
        """Choose the experts for queries that the space has accepted."""
        n, count = len(queries), self.size if self.local else self.n_experts
        if spreading := self.settings.spread and count > 1 and not self.local:
            count = min(count * CANDIDATES_PER_EXPERT, len(self))
        near, squared = self.space.neighbours(queries, count)
        gap = squared[:, :3].sum(1) / min(count, 3)
        if self.local:
            ones = np.ones((n, 1), np.float32)
            return Selection(queries, near[:, :1], near, ones, ones, gap)
        if spreading:
            votes = centres.votes(squared, self.noise[near])
            ranks, share = centres.spread(self.padded_pose, near, votes, self.n_experts)
        else:
            ranks, share = np.arange(count)[None].repeat(n, 0), np.ones((n, count), np.float32)
        chosen = near[np.arange(n)[:, None], ranks]
        return Selection(queries, chosen, self.members(chosen.ravel()), share, ranks / count, gap)

    def members(self, rows: np.ndarray) -> np.ndarray:
        """The members (len(rows), S) of the experts centred on `rows`, found once each."""
        known = self._known[rows]
        if not known.all():
            new = np.unique(rows[~known])
            self._members[new] = self.around(new, self.size)
            self._known[new] = True
        return self._members[rows]

    def around(self, rows: np.ndarray, k: int) -> np.ndarray:
        """The k examples nearest to each of `rows`, as the neighbourhood measures it."""
        if self.index is None:
            return self.space.neighbours(self.space.items[rows], k)[0]
        if self.settings.neighbourhood == "joint" and isinstance(self.space, Objects):
            return self._around_objects(self.space, self.index, rows, k)
        return self.index.search(self.places(rows), k)[0]

    def changed(
        self,
        kept: np.ndarray,
        added: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray] | None = None,
    ) -> Database:
        """A database of the rows `kept`, then `added` inputs, outputs, poses and noise."""
        columns = [a[kept] for a in (self.space.items, self.outputs, self.pose, self.noise)]
        if added is not None:
            columns = [np.concatenate(pair) for pair in zip(columns, added, strict=True)]
        other = Database(self.settings, self.space.over(columns[0], kept), *columns[1:])
        if self.index is not None:
            other.index = changed_index(self.index, other.places(slice(None)), kept, self.settings)
        return other

    def state(self) -> State:
        return {
            "space": self.space.state(),
            "outputs": stored(self.outputs, self.settings),
            "pose": stored(self.pose, self.settings),
            "noise": self.noise,
            "index": None if self.index is None else self.index.state(),
        }

    @classmethod
    def from_state(cls, state: State, settings: Settings) -> Database:
        space = space_from_state(state["space"], settings)
        n = len(space.items)
        outputs, pose = (restored(state[name], n, None) for name in ("outputs", "pose"))
        database = cls(settings, space, outputs, pose, checked(state["noise"], n))
        if not database.local:
            database.index = Index.from_state(state["index"], database.places(slice(None)))
        return database

    def _around_objects(self, space: Objects, index: Index, rows: np.ndarray, k: int) -> np.ndarray:
        """Objects have no joint index, so rank those that are near in either space."""
        items, count = space.items[rows], min(2 * k, len(self))
        near = np.hstack(
            [space.neighbours(items, count)[0], index.search(self.pose[rows], count)[0]]
        )
        near.sort(axis=1)
        in_pose = np.square(self.pose[near] - self.pose[rows, None]).sum(2)
        joint = space.squared(items, near) + self.settings.pose_weight**2 * in_pose
        joint[:, 1:][near[:, 1:] == near[:, :-1]] = np.inf
        return np.take_along_axis(near, np.argsort(joint, axis=1, kind="stable")[:, :k], 1)
