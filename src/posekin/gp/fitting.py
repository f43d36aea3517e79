"""Fit an engine whose settings are given."""

from dataclasses import replace

import numpy as np

from posekin.errors import InputError
from posekin.gp import hyperparameters, splits
from posekin.gp.calibration import Calibration, calibrate
from posekin.gp.database import Database
from posekin.gp.engine import Engine, mapped
from posekin.gp.experts import Answers
from posekin.gp.hyperparameters import Hyperparameters
from posekin.gp.scaling import principal_axes
from posekin.gp.settings import Settings
from posekin.gp.spaces import Space, build_space, rounded
from posekin.gp.trust import Trust
from posekin.gp.tuning import Trial

POSE_DIMS = 32  # that an approximate search keeps
_REPEATED = 1e-5  # a squared distance that is zero but for rounding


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
    mask = splits.folds(groups, len(Y), rng)[0] if held_out is None else held_out
    split = splits.split(mask, noise, settings, rng)
    trial = Trial(
        database.changed(split.rest), space.items[split.held], database.outputs[split.held]
    )
    return finish(database, pose_map, [trial], rng)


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
    pose = rounded(mapped(pose, pose_map), settings)
    return Database(settings, space, outputs, pose, noise).indexed(rng), pose_map


def finish(
    database: Database,
    pose_map: np.ndarray,
    trials: list[Trial],
    rng: np.random.Generator,
    tuned: Hyperparameters | None = None,
) -> Engine:
    """Learn the hyperparameters, unless one set is `tuned` already, and calibrate on all trials."""
    settings, trial = database.settings, trials[0]
    if settings.n_models is None:
        hyper = tuned or trial.tuned()
    else:
        hyper = hyperparameters.learn(database, settings.n_models, rng)
        hyper = trial.tuned(hyper) if settings.calibrate else hyper
    answers = Answers.joined([trial.answers(hyper) for trial in trials])
    truth = np.concatenate([trial.truth for trial in trials])
    calibration = Calibration.paper(truth.shape[1])
    if settings.calibrate:
        calibration = calibrate(answers, truth)
        if calibration.largest_gap < _REPEATED:
            calibration = _for_repeated_inputs(database.space, answers, truth)
    return Engine(database, hyper, calibration, Trust.fit(calibration.mixture(answers)), pose_map)


def _for_repeated_inputs(space: Space, answers: Answers, truth: np.ndarray) -> Calibration:
    """When every held-out row lies on an example, their spacing says what is far from them."""
    some = space.items[:: len(space.items) // 512 + 1]
    probes = range(0, len(some), len(some) // 8 + 1)
    apart = np.array([space.squared_to(some, some[i : i + 1]) for i in probes])
    spacing = np.where(apart > _REPEATED, apart, apart.max()).min(1).max()
    calibration = calibrate(replace(answers, gap=0 * answers.gap), truth)
    return replace(calibration, largest_gap=float(spacing) or 1.0)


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
    rows = rng.choice(len(pose), min(len(pose), 64), replace=False)
    near, squared = space.neighbours(space.items[rows], min(len(pose), 64))
    in_pose = np.square((pose[near] - pose[rows, None]) @ axes).sum(2).mean()
    scale = np.sqrt(squared.mean() / in_pose) if squared.any() and in_pose > 0 else 1.0
    return (scale * np.vstack([axes, -mean @ axes])).astype(np.float32)
