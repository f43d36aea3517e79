"""Each selected expert's Gaussian answer to its query."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from posekin.gp import solver
from posekin.gp.database import Database, Selection
from posekin.gp.hyperparameters import Hyperparameters
from posekin.gp.solver import AMPLITUDE, BIAS, NOISE
from posekin.gp.spaces import Objects
from posekin.numerics.simd import aligned, whole

PREPARED_BYTES = 192 * 2**20  # of factors; the experts beyond are factorised on demand


@dataclass(frozen=True)
class Answers:
    """What the T experts of each of n queries say, before calibration."""

    means: np.ndarray  # (n, T, D), equation 4
    variance: np.ndarray  # (n, T), equation 5 plus the noise
    scatter: np.ndarray  # (n, T, D), of the members' outputs about the mean
    share: np.ndarray  # this and the rest are the selection's
    remoteness: np.ndarray
    gap: np.ndarray

    @classmethod
    def joined(cls, parts: list[Answers]) -> Answers:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True)
class Comparisons:
    """What a user's function said about a selection. It holds for any hyperparameters."""

    among: np.ndarray  # (m, S, S) within the experts that need factorising
    place: np.ndarray  # (n·T,) each expert's block in `among`
    cross: np.ndarray  # (n·T, S) from the query to the members
    own: np.ndarray  # (n·T,) of the query with itself

    def part(self, start: int, stop: int, n_experts: int) -> Comparisons:
        """The same for a range of the queries."""
        some = slice(start * n_experts, stop * n_experts)
        return Comparisons(self.among, self.place[some], self.cross[some], self.own[some])


class Experts:
    """A database under fixed hyperparameters. It keeps factors, up to `memory` bytes of them."""

    def __init__(self, database: Database, hyper: Hyperparameters, memory: int = 0) -> None:
        self.database, self.hyper = database, hyper
        self.dtype = dtype = database.settings.dtype
        self.kind = database.settings.kind
        size = solver.factor_size(database.size)
        room = 0 if database.local else memory // (size * dtype().itemsize)
        self.factors = np.zeros((min(room, len(database)), size), dtype)
        self.ready = np.zeros(len(self.factors), bool)
        self._nothing = np.empty((0, 0), dtype)

    def compare(self, selection: Selection) -> Comparisons | None:
        """Call the user's function, if there is one, on all that the selection needs."""
        space, members = self.database.space, selection.members
        if not isinstance(space, Objects):
            return None
        n, n_experts = selection.centres.shape
        centres = selection.centres.ravel()
        needed = centres >= len(self.ready)
        needed[~needed] = ~self.ready[centres[~needed]]
        distinct, back = np.unique(members[needed], axis=0, return_inverse=True)
        place = np.zeros(len(centres), np.int64)
        place[needed] = back.ravel()
        cross = space.cross(selection.queries, members.reshape(n, -1)).reshape(members.shape)
        own = space.diagonal(selection.queries).repeat(n_experts)
        among = space.among(distinct)
        return Comparisons(among.astype(self.dtype), place, cross.astype(self.dtype), own)

    def answer(self, selection: Selection, compared: Comparisons | None = None) -> Answers:
        """Equations 4 and 5. `compared` saves calling the user's function again."""
        database, members = self.database, selection.members
        weights, variance = self.weigh(selection, compared)
        outputs = database.padded_outputs
        means, scatter = np.empty((2, len(members), outputs.shape[1]), self.dtype)
        scratch, centring = np.empty((2, members.shape[1]), self.dtype), self.hyper.centring
        solver.blend(outputs, members, weights, centring, database.noise, scratch, means, scatter)
        shape, n_outputs = (*selection.centres.shape, outputs.shape[1]), database.outputs.shape[1]
        means, scatter = (a.reshape(shape)[..., :n_outputs] for a in (means, scatter))
        clues = selection.share, selection.remoteness, selection.gap
        return Answers(means, variance.reshape(shape[:2]), scatter, *clues)

    def weigh(
        self, selection: Selection, compared: Comparisons | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each expert's weights on its members (n·T, padded S), and its variance (n·T,)."""
        database, members, nothing = self.database, selection.members, self._nothing
        space, centres = database.space, selection.centres.ravel()
        hyper = self.hyper.at(database.pose, centres)
        slots = np.empty((len(centres), 2), np.int64)
        slots[:, 0] = centres
        own: np.ndarray | float = 1.0
        if isinstance(space, Objects):
            compared = compared or self.compare(selection)
            assert compared is not None
            slots[:, 1], own = compared.place, compared.own
            given = (nothing, nothing, compared.among, compared.cross)
        else:
            given = (space.points, selection.queries, nothing[None], nothing)
        width = whole(members.shape[1])
        weights = np.empty((len(members), width), self.dtype)
        explained = np.empty(len(members))
        solver.solve(
            *given, members, slots, hyper, self.kind, database.noise, self.factors, self.ready,
            aligned(width + given[0].shape[1], width, self.dtype),
            np.zeros((1, self.factors.shape[1]), self.dtype), weights, explained,
        )  # fmt: skip
        latent = np.fmax(hyper[:, BIAS] + own - explained, 0)
        return weights, hyper[:, AMPLITUDE] * (latent + hyper[:, NOISE])
