"""The regressor's model: scaling, unknown inputs and an embedding around an engine."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from posekin.gp import missing
from posekin.gp.embedding import Embedding
from posekin.gp.engine import Arrays, Engine
from posekin.gp.inputs import Inputs
from posekin.gp.mixture import Mixture
from posekin.gp.scaling import Scaling
from posekin.numerics.search import checked
from posekin.storage.archive import State


@dataclass(frozen=True)
class Model:
    inputs: Inputs | None  # None for objects
    outputs: Scaling
    embedding: Embedding
    engine: Engine

    def predict(self, X: np.ndarray) -> Mixture:
        """The mixture, in the outputs' own units."""
        centre, scale = self.outputs.centre[None], self.outputs.scale

        def some(part: np.ndarray) -> Arrays:
            return self.scaled(part).shifted(centre, scale).arrays()

        return Mixture(*self.engine.in_chunks(some, X))

    def moments(self, X: np.ndarray) -> Arrays:
        """The mixture's mean and variance, without holding every expert's answer at once."""
        centre, scale = self.outputs.centre, self.outputs.scale

        def some(part: np.ndarray) -> Arrays:
            mixture = self.scaled(part)
            return mixture.mean() * scale + centre, mixture.variance() * scale**2

        return self.engine.in_chunks(some, X)

    def trust(self, X: np.ndarray) -> np.ndarray:
        return self.engine.in_chunks(lambda part: [self.engine.trust(self.scaled(part))], X)[0]

    def scaled(self, X: np.ndarray) -> Mixture:
        """The mixture for a few rows, over scaled outputs."""
        if self.inputs is None:
            return self._known(X)
        X = self.inputs.scaled(X)
        if not np.isnan(X).any():
            return self._known(self.inputs.reduced(X))
        mixture = self._known(self.inputs.reduced(np.nan_to_num(X)))
        partial = np.flatnonzero(np.isnan(X).any(1))
        for rows in np.array_split(partial, -(-len(partial) // 64)):
            draws = self.inputs.donors.draws(X[rows]).reshape(-1, X.shape[1])
            pooled = missing.pooled(self._known(self.inputs.reduced(draws)), len(rows))
            for whole, part in zip(mixture.arrays(), pooled.arrays(), strict=True):
                whole[rows] = part
        return mixture

    def points(self, X: np.ndarray) -> np.ndarray:
        """Where the engine sees these inputs."""
        return X if self.inputs is None else self.embedding(self.inputs.completed(X)[0])[0]

    def extended(self, X: np.ndarray, Y: np.ndarray, noise: np.ndarray) -> Model:
        if self.inputs is not None:
            X, doubt = self.inputs.completed(X)
            noise = noise * doubt
        Y = self.outputs(Y)
        engine = self.engine.extended(*self.embedding.examples(X, Y), pose=Y, noise=noise)
        return replace(self, engine=engine)

    def _known(self, X: np.ndarray) -> Mixture:
        points, offsets = self.embedding(X)
        mixture = self.engine.predict_chunk(points)
        if offsets is not None:
            np.add(mixture.means, offsets[:, None], out=mixture.means)
        return mixture

    def state(self) -> State:
        return {name: None if part is None else part.state() for name, part in vars(self).items()}

    @classmethod
    def from_state(cls, state: State, **functions: Any) -> Model:
        engine = Engine.from_state(state["engine"], **functions)
        inputs = None if engine.settings.pairwise else Inputs.from_state(state["inputs"])
        outputs = Scaling.from_state(state["outputs"], engine.database.outputs.shape[1])
        model = cls(inputs, outputs, Embedding.from_state(state["embedding"]), engine)
        if inputs is not None:  # the parts fit together if one row passes through them
            points, offsets = model.embedding(inputs.reduced(inputs.donors.rows[:1]))
            checked(points, 1, engine.database.space.items.shape[1])
            if offsets is not None:
                checked(offsets, 1, len(outputs.scale))
        return model
