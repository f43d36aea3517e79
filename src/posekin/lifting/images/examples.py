"""What an `ImageLifter` learns from: a library that it renders, or a user's pictures and poses."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from posekin.body import camera
from posekin.body.skeleton import Skeleton
from posekin.errors import InputError
from posekin.lifting.images.settings import Settings
from posekin.numerics.splits import folds, stretches
from posekin.poses.names import is_symmetric, mirror_order
from posekin.poses.poses import Poses
from posekin.progress import tracked
from posekin.threads import workers
from posekin.vision.appearance import CHUNK, N_SAMPLES, Appearance, Features
from posekin.vision.crops import Crops
from posekin.vision.figure import Figure
from posekin.vision.footage import Footage, numbers_named
from posekin.vision.jitter import jittered
from posekin.vision.studio import Studio

MIN_EXAMPLES = 20

Make = Callable[[slice, np.random.Generator], tuple[np.ndarray, np.ndarray]]  # pictures and poses


@dataclass(frozen=True)
class Examples:
    """Appearances X (n, d) with their poses (n, K, C), about the root or within the cut-out.

    The experts keep the first `n_kept`, and the others teach only the network. The masks `far`
    (whole movements) and `near` (single frames) mark the rows that are held out. The `skeleton`
    and `figure` are as in an `ImageModel`.
    """

    appearance: Appearance
    X: np.ndarray
    poses: np.ndarray
    far: np.ndarray
    near: np.ndarray
    n_kept: int
    skeleton: Skeleton | None
    figure: Figure | None
    settings: Settings
    repeats: bool = False  # whether most are copies of the others


@dataclass(frozen=True)
class Sampler:
    """Makes examples with these features, from masks or `grey` pictures; `n` at most."""

    features: str | Features
    grey: bool
    n: int
    settings: Settings
    rng: np.random.Generator

    def rendered(self, library: Poses, elevation: float | None, *, flat: bool) -> Examples:
        """Random pictures of a library, with 3D poses or `flat` ones."""
        studio, rows = Studio(library, elevation), self.rng.integers(len(library), size=self.n)

        def make(part: slice, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
            return studio.examples(rows[part], rng, grey=self.grey, flat=flat)

        described = self._described(make(slice(N_SAMPLES), self.rng)[0], make, self.n)
        far, n_kept = self._movements(library)[rows], self.settings.most_kept
        skeleton, figure = (None, None) if flat else (studio.skeleton, studio.figure)
        near = np.zeros_like(far)
        return Examples(*described, far, near, n_kept, skeleton, figure, self.settings)

    def photographed(self, poses: Poses, crops: Crops, *, whole: bool) -> Examples:
        """Complete poses with cut-outs, or with `whole` pictures; then mirrored, then jittered."""
        pictures, points, settings = crops.pictures, poses.positions, self.settings
        skeleton, figure, in_camera = None, None, _is_before_camera(poses)
        if poses.n_dims == 2:
            points = (points - crops.boxes[:, None, :2]) / crops.boxes[:, None, 2:]
        else:
            skeleton = Skeleton.of(poses)
            points = skeleton.centred(points)
            figure = Figure.of(poses, skeleton) if in_camera and not whole else None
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

        described = self._described(pictures, make, len(rows))
        far, near = far[rows % len(far)], near[rows % len(far)]
        return Examples(*described, far, near, n_own, skeleton, figure, settings, repeats=True)

    def _movements(self, poses: Poses) -> np.ndarray:
        """A mask of a few whole tracks, or of long stretches where tracks are few."""
        tracks, n = poses.tracks(), len(poses)
        groups = stretches(tracks.order, tracks.bounds, n / 50)
        return folds(groups, max(self.settings.far_share, 4 / n), self.rng) == 0

    def _described(
        self, samples: np.ndarray, make: Make, n: int
    ) -> tuple[Appearance, np.ndarray, np.ndarray]:
        """The map of these `samples`, and X and poses of n pictures, made a few at a time."""
        appearance = Appearance.fit(self.features, samples, self.rng)
        X = np.empty((n, appearance.axes.shape[1]), np.float16)
        poses = np.empty((n, *make(slice(1), self.rng)[1].shape[1:]), np.float32)
        seed, starts = int(self.rng.integers(2**63)), range(0, n, CHUNK)

        def some(start: int) -> None:
            part = slice(start, start + CHUNK)
            pictures, poses[part] = make(part, np.random.default_rng([seed, start]))
            X[part] = appearance(pictures)

        with workers() as pool:
            list(tracked(pool.map(some, starts), "Making examples", len(starts)))
        return appearance, X, poses


def _is_before_camera(poses: Poses) -> bool:
    """Whether these are 3D poses in a camera's frame, with their distance from it."""
    if poses.n_dims == 2 or poses.up is not None:
        return False
    return bool(np.quantile(poses.positions[..., 2], 0.01) > camera.body_size(poses.positions))


def paired(poses: Poses, crops: Crops, footage: Footage) -> tuple[Poses, Crops]:
    """The complete poses whose picture shows a subject, and a cut-out for each."""
    crops = crops[_frames_shown(poses, footage, len(crops.boxes))]
    kept = crops.found & ~np.isnan(poses.usable()).any(axis=(1, 2))
    if kept.sum() < MIN_EXAMPLES:
        raise InputError(
            f"{kept.sum()} of {len(kept)} pictures have both a subject and all its keypoints; at "
            f"least {MIN_EXAMPLES} are needed. Add some, or drop a keypoint that is often hidden."
        )
    note = f"Left out {np.sum(~kept):,} pictures that lack the subject or a keypoint."
    return poses if kept.all() else poses[kept].noting(note), crops[kept]


def _frames_shown(poses: Poses, footage: Footage, n_frames: int) -> np.ndarray:
    """The number of the frame that shows each pose: by picture name, by order, or by frame."""
    if poses.image is not None and "image" in footage.labels:
        numbers = numbers_named(footage, poses.image)
        if numbers.min() < 0:
            raise InputError(
                f"The poses name the picture {str(poses.image[numbers.argmin()])!r}, and none or "
                "several have that name. Give the folder that holds each of them once."
            )
        return numbers
    if len(poses) == n_frames:
        return np.arange(n_frames)
    if poses.frame is not None and len(np.intersect1d(poses.frame, range(n_frames))) == len(poses):
        return poses.frame
    raise InputError(
        f"There are {len(poses):,} poses and {n_frames:,} pictures. Give one pose for each "
        "picture, in order, of one individual."
    )
