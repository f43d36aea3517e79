"""What an `ImageLifter` learns from: a library that it renders, or a user's pictures and poses."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath

import numpy as np

from posekin.body import camera
from posekin.errors import InputError
from posekin.lifting.images.settings import Settings
from posekin.numerics.splits import folds, stretches
from posekin.poses.joining import merge
from posekin.poses.names import is_symmetric, mirror_order
from posekin.poses.poses import Poses
from posekin.progress import tracked
from posekin.threads import in_chunks
from posekin.vision.appearance import N_SAMPLES, Appearance, Features
from posekin.vision.crops import Crops
from posekin.vision.footage import Footage
from posekin.vision.jitter import jittered
from posekin.vision.studio import Studio

MIN_EXAMPLES = 20
BATCH, CHUNK = 8192, 256

Make = Callable[[slice, np.random.Generator], tuple[np.ndarray, np.ndarray]]  # pictures and poses


@dataclass(frozen=True)
class Examples:
    """Appearances X (n, d) with their poses (n, K, C), about the root or within the cut-out.

    The experts keep the first `n_kept`, and the others teach only the network. The masks `far`
    (whole movements) and `near` (single frames) mark the rows that are held out.
    """

    appearance: Appearance
    X: np.ndarray
    poses: np.ndarray
    far: np.ndarray
    near: np.ndarray
    n_kept: int
    repeats: bool = False  # whether most are copies of the others


@dataclass(frozen=True)
class Sampler:
    """Makes examples with these features, from masks or `grey` pictures; `n` at most."""

    features: str | Features
    grey: bool
    n: int
    settings: Settings
    rng: np.random.Generator

    def rendered(self, library: Poses, studio: Studio, *, flat: bool) -> Examples:
        """Random pictures of a library, with 3D poses or `flat` ones."""
        rows = self.rng.integers(len(library), size=self.n)

        def make(part: slice, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
            made = studio.examples(rows[part], rng, grey=self.grey)
            return made.pictures, made.flat if flat else made.poses

        appearance = Appearance.fit(self.features, make(slice(N_SAMPLES), self.rng)[0], self.rng)
        X, poses = self._described(appearance, make, self.n)
        far = self._movements(library)[rows]
        return Examples(appearance, X, poses, far, np.zeros_like(far), self.settings.most_kept)

    def photographed(self, poses: Poses, crops: Crops, *, in_camera: bool) -> Examples:
        """Whole poses (3D ones about the root) with cut-outs, then mirrored, then jittered."""
        pictures, points, settings = crops.pictures, poses.positions, self.settings
        if poses.n_dims == 2:
            points = (points - crops.boxes[:, None, :2]) / crops.boxes[:, None, 2:]
        if in_camera:
            points = points @ camera.facing(crops.rays(None)).transpose(0, 2, 1)
        far = self._movements(poses)
        near = ~far & (self.rng.random(len(far)) < settings.near_share) & poses.is_video
        is_aligned = in_camera or poses.n_dims == 2  # so that the pose can turn with its picture
        if is_aligned and is_symmetric(poses.keypoints, poses.pairs):
            mirrored = points[:, mirror_order(poses.keypoints, poses.pairs)]
            mirrored[..., 0] *= -1
            points = np.vstack([points, mirrored])
            pictures = np.vstack([pictures, pictures[..., ::-1]])
        n_own, wanted = len(points), max(settings.copies * len(poses), settings.fewest_copies)
        rows = np.arange(max(n_own, min(self.n, wanted)))

        def make(part: slice, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
            some, copies = rows[part] % n_own, rows[part] >= n_own
            shown, posed = pictures[some], points[some]
            if copies.any():
                shown[copies], posed[copies] = jittered(
                    shown[copies], posed[copies], rng, grey=self.grey, roll=is_aligned
                )
            return shown, posed

        appearance = Appearance.fit(self.features, pictures, self.rng)
        X, targets = self._described(appearance, make, len(rows))
        far, near = far[rows % len(far)], near[rows % len(far)]
        return Examples(appearance, X, targets, far, near, n_own, repeats=True)

    def _movements(self, poses: Poses) -> np.ndarray:
        """A mask of a few whole tracks, or of long stretches where tracks are few."""
        tracks, n = poses.tracks(), len(poses)
        groups = stretches(tracks.order, tracks.bounds, n / 50)
        return folds(groups, max(self.settings.far_share, 4 / n), self.rng) == 0

    def _described(
        self, appearance: Appearance, make: Make, n: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The appearances and poses of n pictures, of which only a few exist at any time."""
        X = np.empty((n, appearance.axes.shape[1]), np.float16)
        poses = np.empty((n, *make(slice(1), self.rng)[1].shape[1:]), np.float32)
        seed, firsts = int(self.rng.integers(2**63)), range(0, n, BATCH)

        def some(first: int, start: int, stop: int) -> None:
            part = slice(first + start, first + stop)
            pictures, poses[part] = make(part, np.random.default_rng([seed, part.start]))
            X[part] = appearance.of_few(pictures)

        for first in tracked(firsts, "Making examples", len(firsts)):
            in_chunks(partial(some, first), min(BATCH, n - first), CHUNK)
        return X, poses


def is_before_camera(poses: Poses) -> bool:
    """Whether these are 3D poses in a camera's frame, with their distance from it."""
    if poses.n_dims == 2 or poses.up is not None:
        return False
    return bool(np.quantile(poses.positions[..., 2], 0.01) > camera.body_size(poses.positions))


def joined(library: Poses | Iterable[Poses]) -> Poses:
    """The poses of one file or several, in order."""
    parts = [library] if isinstance(library, Poses) else list(library)
    if not parts or not all(isinstance(part, Poses) for part in parts):
        raise InputError("The pictures' poses must be Poses. Open a file with posekin.read.")
    return parts[0] if len(parts) == 1 else merge(parts)


def paired(poses: Poses, crops: Crops, footage: Footage) -> tuple[Poses, Crops]:
    """The complete poses whose picture shows a subject, and a cut-out for each."""
    crops = crops[_frames_shown(poses, footage, len(crops.boxes))]
    kept = crops.found & ~np.isnan(poses.usable()).any(axis=(1, 2))
    if kept.sum() < MIN_EXAMPLES:
        raise InputError(
            f"{kept.sum()} of {len(kept)} pictures have both a subject and all its keypoints; at "
            f"least {MIN_EXAMPLES} are needed. Add some, or drop a keypoint that is often hidden."
        )
    if not kept.all():
        poses = poses.noting(
            f"Left out {np.sum(~kept):,} pictures that lack the subject or a keypoint."
        )
    return poses[kept], crops[kept]


def _frames_shown(poses: Poses, footage: Footage, n_frames: int) -> np.ndarray:
    """The number of the frame that shows each pose: by picture name, by order, or by frame."""
    if poses.image is not None and "image" in footage.labels:
        return _by_name(poses.image, footage.labels["image"])
    if len(poses) == n_frames:
        return np.arange(n_frames)
    frame = poses.frame
    if (
        frame is not None
        and len(set(frame)) == len(frame)
        and 0 <= min(frame) <= max(frame) < n_frames
    ):
        return frame
    raise InputError(
        f"There are {len(poses):,} poses and {n_frames:,} pictures. Give one pose for each "
        "picture, in order, of one individual."
    )


def _by_name(wanted: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Either path may start with more folders than the other."""
    by_name = defaultdict(list)
    for number, name in enumerate(present):
        by_name[PurePosixPath(name).name].append((number, PurePosixPath(name).parts[::-1]))
    found = []
    for name in wanted:
        parts = PurePosixPath(str(name).replace("\\", "/")).parts[::-1]
        others = by_name[parts[0]] if parts else []
        fits = [i for i, other in others if other[: len(parts)] == parts[: len(other)]]
        if len(fits) != 1:
            raise InputError(
                f"The poses name the picture {str(name)!r}, and {len(fits)} pictures have that "
                "name. Give the folder that holds each of them once."
            )
        found += fits
    return np.array(found)
