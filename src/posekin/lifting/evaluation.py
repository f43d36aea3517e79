"""How well a model does on movement that it has not seen, beside a nearest-neighbour baseline."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from posekin.body.camera import film
from posekin.body.fingerprints import is_among, row_hashes
from posekin.body.library import FEWEST_POSES, Files, conform
from posekin.errors import InputError
from posekin.lifting import holdout
from posekin.lifting.images import trial
from posekin.lifting.images.lifter import ImageLifter
from posekin.lifting.lifter import Lifter
from posekin.numerics.procrustes import standardise, without_gaps
from posekin.numerics.search import Index
from posekin.poses.poses import Z_90, Poses
from posekin.wording import counted

NOISE = 0.036  # body sizes per axis: 23 mm on a person

_MOST_TESTED, _MOST_RENDERED = 20_000, 6000  # rows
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
        baseline_error: Of the example whose view is the most similar.
    """

    error: float
    best_error: float
    coverage: float
    baseline_error: float


@dataclass(frozen=True)
class Evaluation:
    """Scores of `n_poses` on exact keypoints, and with `noise` per axis, in `units`.

    For pictures `noise` is None: `clean` is of the usual build, and `noisy` of varied ones.
    `refitted` tells that the model had seen the library, so that another was trained and scored.
    """

    clean: Scores
    noisy: Scores
    noise: float | None
    units: str | None
    n_poses: int
    refitted: bool
    notes: tuple[str, ...]


def evaluate(
    lifter: Lifter | ImageLifter, files: Files, *, random_state: int | None = 0
) -> Evaluation:
    """Film or render a 3D library with random cameras, lift it, and compare.

    A model that has seen none of the library is scored on all of it. Otherwise about a fifth is
    held out, and a model with the same options is trained on the rest and scored in its place.
    """
    rng, known = np.random.default_rng(random_state), lifter.seen_
    if isinstance(lifter, Lifter):
        library, most = conform(files, lifter.library_), _MOST_TESTED
        known = np.r_[known, row_hashes(lifter.library_.positions)]
    else:
        library, most = trial.conformed(lifter, files), _MOST_RENDERED
    test, note = library, "The model has not seen this library, and is scored as it is."
    if refitted := known is None or bool(is_among(row_hashes(library.positions), known).any()):
        why = f"The model {'may have' if known is None else 'has'} seen this library"
        rest, test, how = holdout.split(library, rng)
        if len(rest) < FEWEST_POSES:
            raise InputError(
                f"{why}, and holding some out leaves {counted(len(rest), 'pose')} to learn from. "
                "Give recordings that it has not seen."
            )
        lifter = copy.copy(lifter).fit(rest)
        test = test.select(lifter.keypoints_)
        note = (
            f"{why}, so {len(test):,} poses were held out, as {how}, and a model with its options "
            f"learned from {len(rest):,} others alone."
        )
    test = holdout.taken(test, np.arange(len(test)) // _TAKE % -(-len(test) // most) == 0)
    takes, skeleton, noise = _takes(test), lifter.model_.skeleton, None
    assert skeleton is not None
    if isinstance(lifter, Lifter):
        trials, noise = _filmed(lifter, takes, rng), NOISE * skeleton.size
    else:
        trials = trial.rendered(lifter, takes, rng)
    clean, noisy = (_scores(*one, skeleton.root) for one in trials)
    notes = (*library.notes, note)
    return Evaluation(clean, noisy, noise, library.units, len(test), refitted, notes)


def _takes(poses: Poses) -> Poses:
    """With a clip for each camera, and repeated if they are few."""
    rows = np.tile(np.arange(len(poses)), -(-_FEWEST_TESTED // len(poses)))
    if poses.clip is None:
        return poses[rows]
    age = rows - np.searchsorted(poses.clip, poses.clip[rows])
    return poses[rows].replace(clip=np.cumsum(age % _TAKE == 0))


def _filmed(lifter: Lifter, test: Poses, rng: np.random.Generator) -> Iterator[trial.Trial]:
    """With exact keypoints, and then with noise."""
    skeleton, shown = lifter.model_.skeleton, np.isfinite(test.positions).any(axis=(0, 2))
    points = lifter.library_.positions[rng.integers(len(lifter.library_), size=_BASELINE_VIEWS)]
    if skeleton.symmetric:
        points[::2] = skeleton.mirrored(points[::2])
    examples = film(Poses(points, lifter.keypoints_), rng, upright=skeleton.upright)
    for noise in (0, NOISE):
        footage = film(test, rng, noise=noise, take=_TAKE, upright=skeleton.upright)
        rows = _nearest(examples.poses.positions[:, shown], footage.poses.positions[:, shown], rng)
        yield footage.truth, lifter.lift(footage.poses, force=True), examples.truth[rows]


def _nearest(views: np.ndarray, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The view nearest to each 2D pose (n, K, 2) in shape, over the points that it has."""

    def shapes(points: np.ndarray) -> np.ndarray:
        return without_gaps(standardise(points)[0]).reshape(len(points), -1).astype(np.float32)

    wanted = shapes(pixels)
    likely = Index.build(shapes(views), rng).search(wanted, 100)[0]
    for row in np.flatnonzero(np.isnan(pixels).any(axis=(1, 2))):
        fits = shapes(np.where(np.isnan(pixels[row]), np.nan, views[likely[row]])) @ wanted[row]
        likely[row, 0] = likely[row, fits.argmax()]
    return likely[:, 0]


def _scores(truth: np.ndarray, lifted: Poses, nearest: np.ndarray, root: np.ndarray) -> Scores:
    assert lifted.hypotheses is not None and lifted.std is not None
    shown = np.isfinite(truth).any(axis=(0, 2))
    centre = shown & (root > 0) if root @ shown else shown  # so that a gap does not spread
    errors = np.hstack([lifted.positions[:, None], nearest[:, None], lifted.hypotheses])
    errors = errors - truth[:, None]
    errors -= errors[:, :, centre].mean(axis=2, keepdims=True)
    scored = np.isfinite(errors[:, 0, :, 0])
    if not scored.any():
        raise InputError("No pose of the library has the model's root and enough other points.")
    means = np.linalg.norm(errors, axis=3).sum(axis=2, where=scored[:, None]) / scored.sum()
    inside = (abs(errors[:, 0]) <= Z_90 * lifted.std)[scored & (root == 0)]
    error, baseline = means[:, :2].sum(axis=0).tolist()
    return Scores(error, float(means[:, 2:].min(axis=1).sum()), float(inside.mean()), baseline)
