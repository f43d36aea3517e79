"""Fit an engine: hold rows out, tune its hyperparameters on them, and calibrate it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from posekin.errors import InputError
from posekin.gp import hyperparameters
from posekin.gp.calibration import Answers, Calibration, calibrate
from posekin.gp.database import Database
from posekin.gp.engine import Engine, mapped
from posekin.gp.hyperparameters import Hyperparameters, least_noise
from posekin.gp.inputs import principal_axes
from posekin.gp.settings import Settings
from posekin.gp.solver import AMPLITUDE, BIAS, GIVEN, LENGTH, NOISE
from posekin.gp.spaces import Objects, Space, build_index, build_space, rounded
from posekin.gp.trust import Trust
from posekin.numerics.splits import folds
from posekin.threads import in_chunks

POSE_DIMS = 32  # that an approximate search keeps
_REPEATED = 1e-10  # a squared distance that is zero but for rounding
_FIRST_NOISE = 0.1
_MOST_HELD = 4000
_FEWEST_HELD = 20  # rows outside the largest group, for the groups to be of use
_ENOUGH = 2000  # independent rows, which pin an interval's coverage to within about a per cent


def fit_engine(
    X: np.ndarray,
    Y: np.ndarray,
    settings: Settings,
    *,
    groups: np.ndarray | None = None,
    held_out: np.ndarray | None = None,
    pose: np.ndarray | None = None,
    noise: np.ndarray | None = None,
    random_state: int | np.random.Generator | None = 0,
) -> Engine:
    """Learn from inputs `X` (n, ...) and outputs `Y` (n, D), which are taken as they are.

    Tuning and calibration predict the rows `held_out` (n,) from the others; by default those are
    whole `groups` (n,). In the end every row is an example. Nearness in pose is measured in `pose`
    (n, P), by default `Y`. `noise` (n,) multiplies each row's noise variance.
    """
    rng = np.random.default_rng(random_state)
    pose = Y if pose is None else pose
    for array in (Y, pose) if settings.pairwise else (X, Y, pose):
        if array.ndim != 2 or not 0 < len(array) == len(X) or not np.isfinite(array).all():
            raise InputError(f"Examples must be finite, in {len(X)} rows; got {array.shape}.")
    noise = np.ones(len(Y)) if noise is None else noise
    space = build_space(rounded(X, settings), settings, rng)
    database, pose_map = build_database(space, rounded(Y, settings), pose, noise, settings, rng)
    masks = fold_masks(groups, len(Y), settings, rng) if held_out is None else [held_out]
    hyper, parts = None, list[HeldOut]()
    if settings.n_models is not None:
        hyper = hyperparameters.learn(database, settings.n_models, rng)
    for mask in masks:
        held, rest = split(mask, noise, settings, rng)
        trial = Trial(database.changed(rest), space.items[held], database.outputs[held])
        if hyper is None or (settings.calibrate and not parts):
            hyper = trial.tuned(hyper)
        parts.append(trial.held_out(hyper, rng))
    assert hyper is not None
    return calibrated(database, pose_map, hyper, HeldOut.joined(parts))


def build_database(
    space: Space,
    outputs: np.ndarray,
    pose: np.ndarray,
    noise: np.ndarray,
    settings: Settings,
    rng: np.random.Generator,
) -> tuple[Database, np.ndarray]:
    """A database ready for queries, and the map from `pose` to the poses that it holds."""
    pose_map = _pose_map(space, pose, settings, rng)
    database = Database(settings, space, outputs, rounded(mapped(pose, pose_map), settings), noise)
    if not database.local:
        database.index = build_index(database.places(), settings, rng)
    return database, pose_map


def calibrated(
    database: Database, pose_map: np.ndarray, hyper: Hyperparameters, held: HeldOut
) -> Engine:
    """An engine whose weights, variances and trust are fitted to the `held` rows."""
    n_outputs = held.truth.shape[1]
    if not (held.answers.gap.any() or np.ptp(database.outputs, axis=0).any()):
        calibration = Calibration.unknown(n_outputs)
    elif database.settings.calibrate:
        calibration = calibrate(held.answers, held.truth)
    else:
        calibration = Calibration.paper(n_outputs)
    trust = Trust.fit(calibration.mixture(held.answers[held.novel]))
    return Engine(database, hyper, calibration, trust, pose_map)


def fold_masks(
    groups: np.ndarray | None, n: int, settings: Settings, rng: np.random.Generator
) -> list[np.ndarray]:
    """Disjoint masks of about a fifth of the rows, in whole groups. Large data needs only one."""
    labels = np.zeros(n, int) if groups is None else np.unique(groups, return_inverse=True)[1]
    grouped = n - np.bincount(labels).max() >= min(_FEWEST_HELD, n / 10)
    each = n / 5 if grouped else min(n / 5, _MOST_HELD)
    fold = folds(labels if grouped else np.arange(n), each / n, rng)
    count = min(int(np.ceil(_ENOUGH * (4 if grouped else 1) / each)), fold.max() + 1)
    count = count if settings.calibrate and not settings.pairwise else 1
    masks = [fold == i for i in range(count)]
    return [mask for mask in masks if mask.mean() <= 0.5] or masks[:1]


def split(
    mask: np.ndarray, noise: np.ndarray, settings: Settings, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A random sample of the masked rows to predict, small if that is slow; and the other rows."""
    if mask.all() or not mask.any():
        held = rest = np.arange(len(mask))
    else:
        held, rest = np.flatnonzero(mask), np.flatnonzero(~mask)
    # Rows known to be noisy say little about a model, so fewer of them judge it.
    luck = rng.random(len(held)) * noise[held] / np.quantile(noise[held], 0.1)
    held = rng.permutation(held[luck <= max(1, np.sort(luck)[:50][-1])])
    most = 400 if settings.pairwise else _MOST_HELD if settings.calibrate else 1000
    n_experts = 1 if settings.neighbourhood == "query" else settings.n_experts
    affordable = 10**11 // (n_experts * min(int(settings.expert_size), len(rest)) ** 3)
    return held[: min(most, max(affordable, 20))], rest


@dataclass(frozen=True)
class HeldOut:
    """Answers to held-out rows. Where inputs are replicated, some rows appear a second time."""

    answers: Answers
    truth: np.ndarray
    first: np.ndarray  # (n,) marks each row's first appearance
    novel: np.ndarray  # (n,) marks those that stand for a query at a new input

    @classmethod
    def of(cls, answers: Answers, truth: np.ndarray) -> HeldOut:
        return cls(answers, truth, *np.ones((2, len(truth)), bool))

    @classmethod
    def joined(cls, parts: list[HeldOut]) -> HeldOut:
        answers, *others = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(Answers.joined(list(answers)), *map(np.concatenate, others))


class Trial:
    """Held-out rows as queries to a database without them. Their experts are chosen once."""

    def __init__(self, database: Database, X: np.ndarray, truth: np.ndarray) -> None:
        self.database, self.X, self.truth = database, X, truth
        queries = database.space.accept(X)
        self.near, squared = database.space.neighbours(queries, database.n_neighbours)
        self.repeated = squared[:, 0] < _REPEATED
        self.centres = database.centres(self.near, squared * (squared >= _REPEATED))
        self.members = database.members(self.centres.rows, self.near)
        self.queries = database.space.against(queries, self.members)
        self.start = _first_guess(self)

    def answers(self, hyper: Hyperparameters, n: int | None = None) -> Answers:
        """The answers to the first `n` rows."""
        database, n = self.database, len(self.truth[:n])

        def some(start: int, stop: int) -> Answers:
            rows, *clues = (array[start:stop] for array in vars(self.centres).values())
            asked = self.queries[start:stop], self.members[start:stop]
            table = hyper.at(database.pose, rows.ravel())
            return Answers(*database.answer(*asked, table, hyper.centring), *clues)

        work = database.n_experts * database.size**2
        return Answers.joined(in_chunks(some, n, max(2**20 // work, 64)))

    def held_out(self, hyper: Hyperparameters, rng: np.random.Generator) -> HeldOut:
        """The answers. If many rows lie on examples, some are asked again without those."""
        space, ordinary = self.database.space, HeldOut.of(self.answers(hyper), self.truth)
        if self.repeated.mean() < 0.1:
            return ordinary
        inputs = space.neighbours(space.items, 1)[0][:, 0]  # the same row for all replicates
        gone = folds(inputs, 0.2, rng) == 0
        again = gone[self.near[:, 0]]
        if gone.all() or not again.any():
            return ordinary
        sparser = self.database.changed(np.flatnonzero(~gone))
        trial = Trial(sparser, self.X[again], self.truth[again])
        between = HeldOut.of(trial.answers(hyper), trial.truth)
        ordinary.novel[:] = between.first[:] = False
        return HeldOut.joined([ordinary, between])

    def tuned(self, start: Hyperparameters | None = None) -> Hyperparameters:
        """The length, noise and centring that predict best, searched for from `start`."""
        hyper, size = start or self.start, self.database.size
        work = self.database.n_experts * size * (size + 2 * self.truth.shape[1])
        n = int(np.clip(4e6 / work, 200, 1500))  # rows to judge by
        given = self.database.settings.kind == GIVEN
        floor = least_noise(self.database.settings) * self.start.table[0, NOISE] / _FIRST_NOISE

        def moved(x: np.ndarray) -> Hyperparameters:
            table = hyper.table.copy()
            table[:, LENGTH] *= np.exp(x[0])
            table[:, NOISE] = np.maximum(table[:, NOISE] * np.exp(x[1]), floor)
            return replace(hyper, table=table, centring=float(np.clip(hyper.centring + x[2], 0, 1)))

        # A longer scale with less noise is nearly the same GP, so that ridge is a direction too.
        moves = [[0, 1.5, 0]] + ([] if given else [[0.7, 0, 0], [0.7, -1.4, 0]])
        moves += [[0, 0, 1]] if self.database.local else []
        steps = np.vstack([moves, np.divide(moves, 2)][: 1 if start else 2])
        found = _descend(lambda x: rough_loss(self.answers(moved(x), n), self.truth[:n]), steps)
        return self.rescaled(moved(found), n)

    def rescaled(self, hyper: Hyperparameters, n: int | None = None) -> Hyperparameters:
        """With the amplitude that fits the errors on the first `n` rows."""
        answers, table = self.answers(hyper, n), hyper.table.copy()
        errors = np.square(answers.means - self.truth[:n, None]).mean(2) / answers.variance
        table[:, AMPLITUDE] *= np.average(errors, weights=answers.share) + 1e-12
        return replace(hyper, table=table)


def rough_loss(answers: Answers, truth: np.ndarray) -> float:
    """Negative log density with one variance per output. For one expert, that is log RMSE."""
    some = slice(None, None, -(-truth.shape[1] // 48))
    errors = np.square(answers.means[..., some] - truth[:, None, some]) + 1e-20
    blame = weights = (answers.share / answers.share.sum(1, keepdims=True))[:, :, None]
    for _ in range(4 if errors.shape[1] > 1 else 1):  # expectation maximisation
        variance = (blame * errors).sum(1).mean(0)
        variance += 0.02 * variance.mean()  # or outputs that are all but exact would decide
        if errors.shape[1] == 1:
            return float(np.log(variance).mean() + 1) / 2
        blame = weights * np.exp(np.maximum(errors / (-2 * variance), -40))
        density = blame.sum(1, keepdims=True)
        blame /= density
    return float(np.log(variance).mean() / 2 - np.log(density).mean())


def _first_guess(trial: Trial) -> Hyperparameters:
    """One set of hyperparameters, on the scale of the experts' own extent."""
    database, unit = trial.database, 1.0
    among = database.space.among(trial.members[:16, 0, :64])
    if isinstance(database.space, Objects) and database.space.is_kernel:
        unit = float(np.einsum("rii->ri", among).mean()) or 1.0
    table = np.ones((1, 4))
    table[0, LENGTH] = 1.5 * np.sqrt(abs(among.mean())) or 1.0
    table[0, [BIAS, NOISE]] = 1e-3 * unit, _FIRST_NOISE * unit
    return Hyperparameters(table, database.pose[:1])


def _descend(loss: Callable[[np.ndarray], float], moves: np.ndarray) -> np.ndarray:
    """From zero, repeat each move or its opposite while that helps."""
    x = np.zeros(moves.shape[1])
    least = loss(x)
    for move in moves:
        for step in (move, -move):
            taken = 0
            while taken < 6 and (value := loss(x + step)) < least - 2e-4:
                x, least, taken = x + step, value, taken + 1
            if taken:
                break
    return x


def _pose_map(
    space: Space, pose: np.ndarray, settings: Settings, rng: np.random.Generator
) -> np.ndarray:
    """An affine map under which neighbours in appearance are as far apart in pose as in that."""
    if settings.neighbourhood == "query" and settings.n_models is None:
        return np.zeros((pose.shape[1] + 1, 1), np.float32)  # nothing is looked up by pose
    sample = pose[rng.choice(len(pose), min(len(pose), 4000), replace=False)].astype(float)
    mean = sample.mean(0)
    if pose.shape[1] > POSE_DIMS and settings.search != "exact":
        axes = principal_axes(sample, POSE_DIMS)
    else:
        axes = np.eye(pose.shape[1])
    count = max(10**5 // len(pose), 64) if settings.pairwise else 1000  # a user's function is slow
    rows = rng.permutation(len(pose))[:count]
    near, squared = space.neighbours(space.items[rows], min(len(pose), 64))
    in_pose = np.square((pose[near] - pose[rows, None]) @ axes).sum(2).mean()
    scale = np.sqrt(squared.mean() / in_pose) if squared.any() and in_pose > 0 else 1.0
    return (scale * np.vstack([axes, -mean @ axes])).astype(np.float32)
