"""Algorithm 1, online: a fitted mixture of local GP experts. `fitting.fit_engine` makes one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from posekin.gp.calibration import Answers, Calibration
from posekin.gp.database import Database
from posekin.gp.hyperparameters import Hyperparameters
from posekin.gp.mixture import Mixture
from posekin.gp.settings import Settings, with_functions, without_functions
from posekin.gp.spaces import Vectors, rounded
from posekin.gp.trust import Trust
from posekin.storage.fields import Shape, State
from posekin.threads import in_chunks

Arrays = Sequence[np.ndarray]


@dataclass(frozen=True)
class Engine:
    """Takes inputs and outputs as they are: finite, and of roughly unit scale."""

    database: Database
    hyper: Hyperparameters
    calibration: Calibration
    trust: Trust  # call it on a mixture from `predict`
    pose_map: np.ndarray  # (P + 1, at most P): an affine map from callers' poses to the database's

    def __len__(self) -> int:
        return len(self.database)

    @property
    def settings(self) -> Settings:
        return self.database.settings

    def predict(self, X: np.ndarray) -> Mixture:
        """The mixture for each row of `X`, on all cores."""
        return Mixture(*self.in_chunks(lambda part: self.predict_chunk(part).arrays(), X))

    def predict_chunk(self, X: np.ndarray) -> Mixture:
        """The mixture for a few rows, on this thread. The comments are the paper's lines."""
        database, space = self.database, self.database.space
        queries = space.accept(X)
        # η = findNN(X, x*, T)
        near, squared = space.neighbours(queries, database.n_neighbours)
        centres = database.centres(near, squared)
        # ζ = findNN(Y, y_η, S)
        members = database.members(centres.rows, near)
        # β = the hyperparameters learned at findNN(Y_R, y_η, 1)
        table = self.hyper.at(database.pose, centres.rows.ravel())
        # μ and σ², by equations 4 and 5
        queries = space.against(queries, members)
        gaussians = database.answer(queries, members, table, self.hyper.centring)
        # Σ π N(μ, σ²), equation 6
        answers = Answers(*gaussians, centres.share, centres.remoteness, centres.gap)
        return self.calibration.mixture(answers)

    def in_chunks(self, work: Callable[[np.ndarray], Arrays], X: np.ndarray) -> Arrays:
        """Call `work` on chunks of bounded memory, and join each of the arrays that it returns."""
        database = self.database
        per_expert = database.padded_outputs.shape[1] + database.size
        if not isinstance(database.space, Vectors):
            per_expert += database.size**2 // 2
        chunk = int(min(max(2**19 // (database.n_experts * per_expert), 1), 1024))
        if len(X) <= chunk:
            return work(X)
        whole = [np.empty((len(X), *part.shape[1:]), part.dtype) for part in work(X[:1])]

        def some(start: int, stop: int) -> None:
            for array, part in zip(whole, work(X[start:stop]), strict=True):
                array[start:stop] = part

        in_chunks(some, len(X), chunk)
        return whole

    def prepare(self) -> None:
        """Find the experts' members now, instead of when a query first needs each."""
        rows = np.arange(0 if self.database.local else len(self))[:, None]
        in_chunks(lambda a, b: len(self.database.members(rows[a:b], rows[a:b])), len(rows), 2048)

    def extended(
        self,
        X: np.ndarray,
        Y: np.ndarray,
        *,
        pose: np.ndarray | None = None,
        noise: np.ndarray | None = None,
    ) -> Engine:
        """An engine with these examples too, and all else as it was learned."""
        pose = Y if pose is None else pose
        X, Y, pose = (rounded(a, self.settings) for a in (X, Y, mapped(pose, self.pose_map)))
        added = (X, Y, pose, np.ones(len(Y)) if noise is None else noise)
        return replace(self, database=self.database.changed(np.arange(len(self)), added))

    def take(self, rows: np.ndarray) -> Engine:
        """An engine with only these examples, given by number."""
        return replace(self, database=self.database.changed(rows))

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds what a file does: the rest is large, and quickly made again."""
        functions = {name: value for name, value in vars(self.settings).items() if callable(value)}
        return partial(Engine.from_state, **functions), (self.state(),)

    def state(self) -> State:
        parts = ("database", "hyper", "calibration", "trust")
        own = {"settings": without_functions(vars(self.settings)), "pose_map": self.pose_map}
        return own | {name: getattr(self, name).state() for name in parts}

    @classmethod
    def from_state(cls, state: State, **functions: Any) -> Engine:
        """The engine again. `functions` are the kernel, distance and search that were your own."""
        settings = Settings(**with_functions(state["settings"], functions))
        database = Database.from_state(state["database"], settings)
        hyper = Hyperparameters.from_state(state["hyper"])
        calibration, pose_map = Calibration.from_state(state["calibration"]), state["pose_map"]
        Shape("P", database.pose.shape[1]).measure("pose_map", pose_map, {})
        Shape("R", database.pose.shape[1]).measure("poses", hyper.poses, {})
        Shape(database.outputs.shape[1]).measure("levels", calibration.levels, {})
        if len(pose_map) < 2:
            raise ValueError("pose_map is empty")
        return cls(database, hyper, calibration, Trust.from_state(state["trust"]), pose_map)


def mapped(pose: np.ndarray, pose_map: np.ndarray) -> np.ndarray:
    """Callers' poses as the database holds them."""
    if not pose_map.any():
        return np.zeros((len(pose), pose_map.shape[1]), np.float32)
    return pose.astype(np.float32, copy=False) @ pose_map[:-1] + pose_map[-1]
