"""From recordings and their truths, as users have them, to examples of the base model's error."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import cycle

import numpy as np
import pandas as pd

from posekin.body.axes import unit_factor
from posekin.body.camera import body_size
from posekin.body.library import Files
from posekin.body.skeleton import Skeleton
from posekin.errors import InputError
from posekin.lifting.adaptation.alignment import Alignment, Take, align, misfit, typical
from posekin.lifting.adaptation.correction import features
from posekin.lifting.adaptation.settings import Settings
from posekin.lifting.input.lens import Lens
from posekin.lifting.input.observations import Rays
from posekin.lifting.model import joined
from posekin.numerics.medians import median
from posekin.poses.names import match
from posekin.poses.poses import Poses
from posekin.poses.timeline import USUAL_FPS
from posekin.wording import counted, listed

Lift = Callable[[Poses], tuple[Poses, Rays | None, Lens | None]]
Truth = tuple[np.ndarray, np.ndarray, str | None]  # a clip's times, model's keypoints and units

_FEWEST_KEYPOINTS = 4  # that fix a camera
_MOST_EXAMPLES = 20_000  # of one call
_LEAST_NOISE = 0.02  # body sizes, that a truth may differ by even from exact keypoints
_STILLS_FPS = 4.0  # stills count as frames, so slow that each becomes an example


@dataclass(frozen=True)
class Examples:
    """n moments, about the root and in body sizes.

    Attributes:
        inputs, outputs: As in `Adaptation`.
        std: (n, K, 3) the base model's error bars.
        known: (n, K) where the truth has the point. Others err as the keypoints around them do.
        recording, seconds: (n,) both rising.
    """

    inputs: np.ndarray
    outputs: np.ndarray
    std: np.ndarray
    known: np.ndarray
    recording: np.ndarray
    seconds: np.ndarray


def paired(
    keypoints: Files, truth: Files, lift: Lift, skeleton: Skeleton, units: str | None, force: bool
) -> tuple[Examples, list[str]]:
    """The examples, and what was found of each recording. `force` accepts any truth."""
    views, files = (
        [given] if isinstance(given, Poses) else [*given] for given in (keypoints, truth)
    )
    if not (views and files and all(isinstance(p, Poses) and len(p) for p in views + files)):
        raise InputError("Adapting needs Poses with rows, or lists of them. See posekin.read.")
    settings, fps = Settings(), views[0].fps or (USUAL_FPS if views[0].is_video else _STILLS_FPS)
    truths = [clip for poses in files for clip in _truths(poses, fps, skeleton)]
    n_clips = sum(len(np.unique(_clips(poses))) for poses in views)
    if n_clips != len(truths) and (len(files) > 1 or n_clips % len(truths)):
        raise InputError(
            f"There are {counted(n_clips, 'clip')} of keypoints and {len(truths)} of truth. "
            "Give a truth for each, in the same order, or one for all."
        )
    each = cycle(truths)
    takes = [t for i, p in enumerate(views, 1) for t in _takes(p, i, each, lift, skeleton, units)]
    pairs = list(zip(takes, align(takes, settings), strict=True))
    notes = [_judged(*pair, settings, force) for pair in pairs]
    spacing = max(settings.spacing, sum(np.ptp(take.seconds) for take in takes) / _MOST_EXAMPLES)
    examples = joined([_examples(*pair, i, spacing, skeleton) for i, pair in enumerate(pairs)])
    if absent := [skeleton.keypoints[k] for k in np.flatnonzero(~examples.known.any(axis=0))]:
        notes.append(f"Not in the truth, so moved with their neighbours: {listed(absent, 20)}.")
    return examples, notes


def _clips(poses: Poses) -> np.ndarray:
    return np.zeros(len(poses), int) if poses.clip is None else poses.clip


def _truths(poses: Poses, fps: float, skeleton: Skeleton) -> Iterator[Truth]:
    if poses.n_dims != 3:
        raise InputError("The truth holds 2D keypoints, and must be 3D, such as a TRC or C3D file.")
    columns = match(poses.keypoints, skeleton.keypoints, parents=poses.parents)
    points = np.where(columns[:, None] < 0, np.nan, poses.usable()[:, columns])
    tracks = poses.replace(fps=poses.fps or fps).tracks()
    if len(tracks) > len(np.unique(_clips(poses))):
        raise InputError("The truth shows several individuals. Keep one: posekin convert --person.")
    for rows, clock in zip(tracks, np.split(tracks.seconds, tracks.bounds[1:-1]), strict=True):
        if (count := np.isfinite(points[rows]).any(axis=(0, 2)).sum()) < _FEWEST_KEYPOINTS:
            raise InputError(
                f"The truth ({listed(poses.keypoints)}) shows {count} of the model's keypoints "
                f"({listed(skeleton.keypoints)}), and {_FEWEST_KEYPOINTS} are needed. Rename them "
                "with --truth-map."
            )
        gaps = np.flatnonzero(np.diff(clock) > 2.5 * tracks.period) + 1  # are not interpolated
        clock = np.insert(clock, gaps, clock[gaps] - tracks.period)
        yield clock, np.insert(points[rows].astype(float), gaps, np.nan, axis=0), poses.units


def _takes(
    poses: Poses,
    number: int,
    truths: Iterator[Truth],
    lift: Lift,
    skeleton: Skeleton,
    units: str | None,
) -> Iterator[Take]:
    """The most prominent body in each clip, with the next of `truths`."""
    (lifted, seen, lens), clips, size = lift(poses), _clips(poses), skeleton.size
    assert seen and lens and lifted.std is not None
    name = poses.files[0].name if len(poses.files) == 1 else f"Recording {number}"
    order, track = seen.tracks.order, seen.tracks.track * poses.is_video
    seconds = seen.tracks.seconds if poses.is_video else order / _STILLS_FPS
    for i, clip in enumerate(labels := np.unique(clips), 1):
        label, inside = name if len(labels) == 1 else f"{name}, clip {i}", clips[order] == clip
        if not inside.any():
            raise InputError(f"{label} has no frame with enough keypoints to lift.")
        nearness = 1 / np.linalg.norm(lifted.positions[order[inside], 0], axis=1)
        main = track == np.bincount(track[inside], nearness).argmax()
        points, std = lifted.positions[order[main]], lifted.std[order[main]]
        clock, truth, its_units = next(truths)
        ratio = body_size(points[:, np.isfinite(truth).any(axis=(0, 2))]) / body_size(truth)
        factor, decade = unit_factor(ratio, its_units, units), 10.0 ** round(np.log10(ratio))
        factor = decade if factor == ratio and 0.75 < ratio / decade < 1.33 else factor
        bodies = points / size, std / size, clock, truth * (factor / size)
        noise = max(seen.level[main][0], _LEAST_NOISE)
        yield Take(label, seconds[main], seen.rays[main], *bodies, lens.focal[0], noise)


def _judged(take: Take, found: Alignment, settings: Settings, force: bool) -> str:
    """A note on how the truth fits, or a refusal."""
    misses = found.misses(take, rows := found.rows(take))
    miss, pixels = typical(misses), typical(misses / take.points[rows, :1, 2:]) * take.focal
    if np.isinf(miss) or (not force and misfit(take, found, settings) > 1):
        raise InputError(
            f"{take.name}: the truth is not of this recording. With the best lag and fixed camera, "
            f"it misses the keypoints by {pixels:.0f} px, or {miss:.0%} of the body's size, and "
            "does not move as they do. Check the files' order, frame rates and keypoint names, "
            "or give --force."
        )
    camera = "the truth is in the camera's frame"
    if found.shift.any():
        away = np.nanmean(np.linalg.norm(found.truth(take, rows), axis=2))
        camera = f"camera {away:.1f} body sizes away, focal length {found.zoom * take.focal:.0f} px"
    return f"{take.name}: {camera}, lag {found.lag:+.2f} s, reprojection error {pixels:.1f} px."


def _examples(
    take: Take, found: Alignment, recording: int, spacing: float, skeleton: Skeleton
) -> Examples:
    rows = np.flatnonzero(np.diff(take.seconds // spacing, prepend=-np.inf))
    truth = found.truth(take, rows)
    counts = np.isfinite(truth[..., 0]).sum(axis=1)
    rows, truth = (values[counts > counts.max() / 2] for values in (rows, truth))
    known, poses, seconds = np.isfinite(truth[..., 0]), take.points[rows], take.seconds[rows]
    has = known.any(axis=0)
    weights = has / (skeleton.apart + 1e-3) ** 4
    weights = (weights / weights.sum(axis=1, keepdims=True))[:, has]

    def centred(points: np.ndarray) -> np.ndarray:  # on the points that each frame has
        return (points - np.mean(points, axis=1, keepdims=True, where=known[..., None]))[:, has]

    truth, base = centred(truth), centred(poses)
    squares = (np.sum(p**2, axis=(1, 2), where=np.isfinite(truth)) for p in (truth, base))
    size = median(np.divide(*squares)) ** 0.5
    gappy = pd.DataFrame((truth / size - base).reshape(len(rows), -1), index=seconds)
    errors = gappy.interpolate("index", limit_direction="both").to_numpy().reshape(base.shape)
    errors = skeleton.centred(weights @ errors).reshape(len(rows), -1)
    outputs = np.hstack([errors, np.full((len(rows), 1), np.log(size))], dtype=np.float32)
    inputs, labels = features(poses, skeleton), np.full(len(rows), recording)
    return Examples(inputs, outputs, take.std[rows], known, labels, seconds)
