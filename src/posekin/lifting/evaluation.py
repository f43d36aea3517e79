"""How well a Lifter does on movement that it has not seen, beside a nearest-neighbour baseline."""

import copy
from dataclasses import dataclass

import numpy as np

from posekin.body.camera import film
from posekin.body.fingerprints import is_among, row_hashes
from posekin.body.library import FEWEST_POSES, Files, conform
from posekin.errors import InputError
from posekin.lifting import holdout
from posekin.lifting.lifter import Lifter
from posekin.numerics.search import Index
from posekin.poses.poses import Z_90, Poses
from posekin.wording import counted

NOISE = 0.036  # body sizes per axis: 20 mm on a person

_MOST_TESTED = 20_000  # rows
_FEWEST_TESTED = 3000  # a shorter library is filmed several times, so that no camera decides
_TAKE = 150  # frames that one camera films
_BASELINE_VIEWS = 100_000


@dataclass(frozen=True)
class Scores:
    """Errors are mean distances per keypoint about the root, in the model's units.

    Attributes:
        error: Of the lifted pose, with no alignment.
        best_error: Of each frame's best hypothesis.
        coverage: The share of coordinates inside their 90 % interval.
        baseline_error: Of the training pose whose 2D view is the most similar.
    """

    error: float
    best_error: float
    coverage: float
    baseline_error: float


@dataclass(frozen=True)
class Evaluation:
    """Scores of `n_poses` on exact keypoints, and with `noise` per axis, in `units`.

    `refitted` tells that the model had seen the library, so that another was trained and scored.
    """

    clean: Scores
    noisy: Scores
    noise: float
    units: str | None
    n_poses: int
    refitted: bool
    notes: tuple[str, ...]


def evaluate(lifter: Lifter, files: Files, *, random_state: int | None = 0) -> Evaluation:
    """Film a 3D library with random cameras, lift it, and compare.

    A model that has seen none of the library is scored on all of it. Otherwise about a fifth is
    held out, and a model with the same options is trained on the rest and scored in its place.
    """
    rng = np.random.default_rng(random_state)
    test = library = conform(files, lifter.library_)
    note = "The model has not seen this library, and is scored as it is."
    known = np.r_[lifter.seen_, row_hashes(lifter.library_.positions)]
    if refitted := bool(is_among(row_hashes(library.positions), known).any()):
        rest, test, how = holdout.split(library, rng)
        if len(rest) < FEWEST_POSES:
            raise InputError(
                f"The model has seen this library, and holding some out leaves "
                f"{counted(len(rest), 'pose')} to learn from. Give recordings that it has not seen."
            )
        lifter = copy.copy(lifter).fit(rest)
        test = test.select(lifter.keypoints_)
        note = (
            f"The model has seen this library, so {len(test):,} poses were held out, as {how}, "
            f"and a model with its options learned from {len(rest):,} others alone."
        )
    every = -(-len(test) // _MOST_TESTED)
    test = holdout.taken(test, np.arange(len(test)) // _TAKE % every == 0)
    trial = _Trial(lifter, test, rng)
    clean, noisy = trial.scores(0), trial.scores(NOISE)
    noise, notes = NOISE * trial.skeleton.size, (*library.notes, note)
    return Evaluation(clean, noisy, noise, library.units, len(test), refitted, notes)


class _Trial:
    """A model, the baseline's examples from that model's library, and the poses to test on."""

    def __init__(self, lifter: Lifter, test: Poses, rng: np.random.Generator) -> None:
        self.lifter, self.skeleton, self.rng = lifter, lifter.model_.skeleton, rng
        self.test = _repeated(test, -(-_FEWEST_TESTED // len(test)))
        self.shown = np.isfinite(test.positions).any(axis=(0, 2))
        points = lifter.library_.positions[rng.integers(len(lifter.library_), size=_BASELINE_VIEWS)]
        if self.skeleton.symmetric:
            points[::2] = self.skeleton.mirrored(points[::2])
        footage = film(Poses(points, lifter.keypoints_), rng, upright=self.skeleton.upright)
        self.views, self.examples = footage.poses.positions[:, self.shown], footage.truth

    def scores(self, noise: float) -> Scores:
        footage = film(self.test, self.rng, noise=noise, take=_TAKE, upright=self.skeleton.upright)
        lifted = self.lifter.lift(footage.poses)
        assert lifted.hypotheses is not None and lifted.std is not None
        truth = self._centred(footage.truth)
        errors = self._centred(lifted.positions) - truth
        scored = np.isfinite(errors[..., 0])
        if not scored.any():
            raise InputError("No pose of the library has the model's root and enough other points.")
        others = np.linalg.norm(self._centred(lifted.hypotheses) - truth[:, None], axis=3)
        best = np.fmin.reduce(others.sum(axis=2, where=scored[:, None]), axis=1)
        inside = abs(errors) <= Z_90 * lifted.std
        nearest = self.examples[self._nearest(footage.poses.positions[:, self.shown])]
        return Scores(
            error=float(np.linalg.norm(errors, axis=2)[scored].mean()),
            best_error=float(best.sum() / scored.sum()),
            coverage=float(inside[scored & (self.skeleton.root == 0)].mean()),
            baseline_error=float(
                np.linalg.norm(self._centred(nearest) - truth, axis=2)[scored].mean()
            ),
        )

    def _centred(self, points: np.ndarray) -> np.ndarray:
        """About the root. A gap elsewhere does not spread."""
        root = np.flatnonzero(self.skeleton.root * self.shown)
        root = root if len(root) else np.flatnonzero(self.shown)
        return points - points[..., root, :].mean(axis=-2, keepdims=True)

    def _nearest(self, pixels: np.ndarray) -> np.ndarray:
        """The example nearest to each 2D pose (n, K, 2) in shape, over the points that it has."""
        seen = np.isfinite(pixels[..., :1])
        mean = np.nansum(pixels, axis=1, keepdims=True) / np.maximum(seen.sum(axis=1), 1)[:, None]
        shapes = np.nan_to_num(pixels - mean).reshape(len(pixels), -1)
        views = (self.views - self.views.mean(axis=1, keepdims=True)).reshape(len(self.views), -1)
        views /= np.linalg.norm(views, axis=1, keepdims=True)
        units = (shapes / (np.linalg.norm(shapes, axis=1, keepdims=True) + 1e-9)).astype(np.float32)
        likely = Index.build(views.astype(np.float32), self.rng).search(units, 100)[0]
        for row in np.flatnonzero(~seen.all(axis=(1, 2)) & seen.any(axis=(1, 2))):
            parts = self.views[likely[row]][:, seen[row, :, 0]]
            parts = (parts - parts.mean(axis=1, keepdims=True)).reshape(len(parts), -1)
            fits = parts @ shapes[row, seen[row].repeat(2)] / (np.linalg.norm(parts, axis=1) + 1e-9)
            likely[row, 0] = likely[row, fits.argmax()]
        return likely[:, 0]


def _repeated(poses: Poses, times: int) -> Poses:
    copies = poses[np.tile(np.arange(len(poses)), times)]
    if poses.clip is None:
        return copies
    return copies.replace(
        clip=(poses.clip + (poses.clip.max() + 1) * np.arange(times)[:, None]).ravel()
    )
