"""`Adaptation`: what a lab's examples say of the base model's error, and its use on lifted poses.

It comes after the skeleton fit, which therefore cannot undo the lab's joint definitions.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from posekin.body.skeleton import Skeleton
from posekin.gp.engine import Engine
from posekin.gp.trust import neediest
from posekin.lifting.adaptation.settings import Settings
from posekin.lifting.fit.footing import Footing
from posekin.lifting.input.observations import interpolated
from posekin.lifting.model import Model
from posekin.numerics.sequences import smooth
from posekin.poses.poses import Poses
from posekin.poses.timeline import Timeline
from posekin.storage.fields import Record, Shape
from posekin.threads import in_chunks

_CHUNK = 128  # rows of hypotheses


def features(points: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """(n, 3K + 3) poses about their roots and the roots' directions. Distances are RMS a point."""
    roots, poses = skeleton.root @ points, skeleton.centred(points).reshape(len(points), -1)
    directions = roots / np.linalg.norm(roots, axis=1, keepdims=True)
    return np.hstack([poses / len(skeleton) ** 0.5, directions / 2], dtype=np.float32)


def poses_of(inputs: np.ndarray) -> np.ndarray:
    """The poses (n, K, 3) in `features`."""
    return inputs[:, :-3].reshape(len(inputs), -1, 3) * (inputs.shape[1] // 3 - 1) ** 0.5


@dataclass(frozen=True)
class Prediction:
    """The base model's `errors` (n, K, 3), and the log of the body's size, `growth` (n,).

    The experts' `variances` hold as far as a row is `near` (n,) the examples, from 0 to 1.
    """

    errors: np.ndarray
    growth: np.ndarray
    variances: np.ndarray
    near: np.ndarray

    def std(self, base: np.ndarray) -> np.ndarray:
        """The error bars, given the base model's."""
        return np.sqrt(base**2 + self.near[:, None, None] * (self.variances - base**2))


@dataclass(frozen=True)
class Adaptation(Record):
    """Lengths are in body sizes.

    Attributes:
        engine: From `features` of the base model's answer to its error (3K) in a body of its own
            size, and the log of the true size.
        recording: (n,) of each example.
        taught: (K,) the keypoints that the truths had.
        mixing, growth: What carries over: errors as shares of the keypoints, and the log size.
        reach: The distance from the examples at which the experts count half.
        widening: Factors on the experts' variances along each axis.
    """

    engine: Engine
    recording: Annotated[np.ndarray, Shape("n", kinds="i")]
    taught: Annotated[np.ndarray, Shape("K", kinds="b")]
    mixing: Annotated[np.ndarray, Shape("K", "K")]
    growth: float
    reach: float
    widening: Annotated[np.ndarray, Shape(3)]
    settings: Settings

    def predict(self, inputs: np.ndarray, body: np.ndarray) -> Prediction:
        """For rows of `features`. Those of one `body` (n,) get one size."""
        mixture, poses, settings = self.engine.predict(inputs), poses_of(inputs), self.settings
        mean, variance, errors = mixture.mean(), mixture.variance(), self.mixing @ poses
        far = np.sqrt(mixture.gap.clip(0), dtype=float) / self.reach
        say, near = (1 / (1 + (far / r) ** settings.steepness) for r in (1, settings.sure_reach))
        errors += say[:, None, None] * (mean[:, :-1].reshape(poses.shape) - errors)
        growth = self.growth + say * (mean[:, -1] - self.growth)
        growth = (np.bincount(body, growth) / np.bincount(body).clip(1))[body]
        variances = variance[:, :-1].reshape(poses.shape) + variance[:, -1:, None] * poses**2
        found = errors, growth, variances * self.widening, near
        return Prediction(*(part.astype(np.float32) for part in found))

    def neediest(self, points: np.ndarray, skeleton: Skeleton, n: int) -> np.ndarray:
        """Up to `n` rows of the base model's `points`, least trusted first."""
        rows, engine = np.flatnonzero(np.isfinite(points[:, 0, 0])), self.engine
        inputs = features(points[rows] / skeleton.size, skeleton)
        trust = engine.trust(engine.predict(inputs))
        return rows[neediest(engine.database.space, inputs, trust, min(n, len(rows)))]

    def take(self, rows: np.ndarray) -> Self:
        """With only these examples."""
        return replace(self, engine=self.engine.take(rows), recording=self.recording[rows])

    def check(self) -> None:
        database, n_values = self.engine.database, 3 * len(self.taught)
        found = (*database.space.items.shape, database.outputs.shape[1])
        if found != (len(self.recording), n_values + 3, n_values + 1) or not self.reach > 0:
            raise ValueError("its adaptation is inconsistent")


class Corrector:
    """Corrects the arrays of lifted poses in place. A stated body `size` is kept."""

    def __init__(self, adaptation: Adaptation, model: Model, size: float | None) -> None:
        self.adaptation, self.model, self.skeleton = adaptation, model, model.skeleton
        self.size, self.is_sized = size or model.skeleton.size, size is not None
        self._count, self._growth = 0, np.zeros(1)

    def tracks(self, lifted: Poses, runs: Timeline) -> Poses:
        """The `runs` are the rows that were lifted. The experts are asked at some among them."""
        rows, tracks = runs.order, lifted.tracks()
        every = max(round(self.adaptation.settings.knot_seconds / runs.period), 1)
        asked = np.flatnonzero((runs.age % every == 0) | (runs.age == runs.length - 1))
        body = tracks.track[np.argsort(tracks.order)][rows[asked]]
        inputs = features(lifted.positions[rows[asked]] / self.size, self.skeleton)
        parts, places = vars(self.adaptation.predict(inputs, body)), np.arange(float(len(rows)))
        found = Prediction(*(interpolated(part, places[asked], places) for part in parts.values()))
        self._correct(lifted, rows, runs.step, found)
        note = f"Adapted: {np.mean(found.near > 0.5):.0%} of the poses are near your examples."
        size = np.exp(np.median(found.growth))
        sizing = f"Assumed {size:.0%} of the library's body size, by those examples (--height)."
        return lifted.noting(note) if self.is_sized else lifted.noting(note, sizing)

    def frame(self, lifted: Poses) -> Poses:
        """The next row of a stream."""
        inputs, row = features(lifted.positions / self.size, self.skeleton), np.zeros(1, int)
        found = self.adaptation.predict(inputs, row)
        self._count += 1
        self._growth += (found.growth - self._growth) / self._count
        self._correct(lifted, row, np.full(1, np.inf), replace(found, growth=self._growth))
        return lifted

    def _correct(
        self, lifted: Poses, rows: np.ndarray, step: np.ndarray, found: Prediction
    ) -> None:
        assert not (lifted.std is None or lifted.contact is None or lifted.unfamiliar is None)
        base, before, contact = lifted.positions[rows], lifted.std[rows], lifted.contact[rows]
        scale = np.exp(found.growth * (not self.is_sized), dtype=np.float32)[:, None, None]
        points = self.size * self._planted(base / self.size, found.errors, contact, step)
        std = self.size * found.std(before / self.size)
        std = np.where(self.adaptation.taught[:, None], std, np.maximum(std, before))
        lifted.positions[rows], lifted.std[rows] = scale * points, scale * std
        lifted.unfamiliar[rows] &= found.near < 0.5
        if (hypotheses := lifted.hypotheses) is None:
            return

        # Hypotheses come about the new answer, as much closer as its bars are. Their paths close in
        # as their feet do, and by one factor a run, so that the feet stay put.
        gains = smooth(std / before @ np.full(3, 1 / 3, np.float32), step, 0.15).clip(0.02)
        run, weights = np.cumsum(np.isinf(step)) - 1, contact + 1e-3
        totals = (np.bincount(run, a.sum(axis=1)) for a in (weights * gains, weights))
        paths = np.divide(*totals)[run, None].astype(np.float32) - gains
        gains, paths = (scale * a.repeat(3, axis=1)[:, None] for a in (gains, paths))
        to_root = np.kron(self.skeleton.root[:, None], np.eye(3, dtype=np.float32))
        to_each = np.tile(np.eye(3, dtype=np.float32), len(self.skeleton))

        def some(start: int, stop: int) -> None:
            part = slice(start, stop)
            moved = hypotheses[rows[part]] - base[part, None]
            flat = moved.reshape(stop - start, -1, len(to_root))
            roots = flat @ to_root @ to_each
            flat *= gains[part]
            flat += paths[part] * roots
            hypotheses[rows[part]] = moved + lifted.positions[rows[part], None]

        in_chunks(some, len(rows), _CHUNK)

    def _planted(
        self, base: np.ndarray, errors: np.ndarray, contact: np.ndarray, step: np.ndarray
    ) -> np.ndarray:
        """The corrected points. The body moves about its resting feet, which stay put."""
        total, settings = contact.sum(axis=1) + 0.01, self.model.settings
        moved = np.einsum("nk,nkc->nc", contact, errors) / total[:, None]
        moved = smooth(moved, step, 2 * settings.smoothing, total.clip(0, 1))
        points = base + errors - moved[:, None]
        if np.isfinite(step).any():
            no_floor = np.full((len(base), 4), np.nan)
            footing = Footing.of(base, contact, self.model.clearance, no_floor, step, settings)
            footing.plant(points[:, None], settings)
        return points
