"""Fit an engine whose settings are given."""

import numpy as np

from posekin.errors import InputError
from posekin.gp import hyperparameters
from posekin.gp.database import Database
from posekin.gp.engine import Engine, mapped
from posekin.gp.settings import Settings
from posekin.gp.spaces import Space, build_space, rounded
from posekin.gp.trust import Trust
from posekin.gp.tuning import Trial

POSE_DIMS = 32  # that an approximate search keeps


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
    space = build_space(rounded(X, settings), settings, rng)
    pose_map = learn_pose_map(space, pose, rng)
    noise = np.ones(len(Y)) if noise is None else noise
    Y, pose = rounded(Y, settings), rounded(mapped(pose, pose_map), settings)
    database = Database(settings, space, Y, pose, noise).indexed(rng)

    held = hold_out(len(Y), groups, rng) if held_out is None else held_out
    rest = np.flatnonzero(~held) if 0 < held.sum() < len(held) else np.arange(len(Y))
    n_rows = 400 if settings.pairwise else 2000
    rows = rng.permutation(np.flatnonzero(held) if held.any() else rest)[:n_rows]
    trial = Trial(database.changed(rest), space.items[rows], database.outputs[rows])
    hyper = trial.start
    if settings.n_models is not None:
        hyper = hyperparameters.learn(database, settings.n_models, rng)
    if settings.calibrate or settings.n_models is None:
        hyper = trial.tuned(hyper, max(400, n_rows // database.n_experts))
    calibration, mixture = trial.calibrated(hyper)
    return Engine(database, hyper, calibration, Trust.fit(mixture), pose_map)


def hold_out(n: int, groups: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """A mask of rows to judge by: whole groups, if there are several."""
    labels = np.zeros(n) if groups is None else np.unique(groups, return_inverse=True)[1]
    grouped = labels.any()
    labels = labels if grouped else np.arange(n)
    sizes = np.bincount(labels)
    wanted = n / 5 if grouped else min(n / 5, 4000)
    order = rng.permutation(len(sizes))
    order = order[np.argsort(sizes[order] > wanted, kind="stable")]  # big groups as a last resort
    count = max(1, int(np.searchsorted(np.cumsum(sizes[order]), wanted, side="right")))
    return np.isin(labels, order[:count])


def learn_pose_map(space: Space, pose: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An affine map under which neighbours in appearance are as far apart in pose as in that."""
    sample = pose[rng.choice(len(pose), min(len(pose), 4000), replace=False)].astype(float)
    mean, axes = sample.mean(0), np.eye(pose.shape[1])
    if pose.shape[1] > POSE_DIMS and space.settings.search != "exact":
        axes = np.linalg.eigh((sample - mean).T @ (sample - mean))[1][:, -POSE_DIMS:]
    rows = rng.choice(len(pose), min(len(pose), 64), replace=False)
    near, squared = space.neighbours(space.items[rows], min(len(pose), 64))
    in_pose = np.square((pose[near] - pose[rows, None]) @ axes).sum(2).mean()
    scale = np.sqrt(squared.mean() / in_pose) if squared.any() and in_pose > 0 else 1.0
    return (scale * np.vstack([axes, -mean @ axes])).astype(np.float32)
