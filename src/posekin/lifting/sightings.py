"""From a detector's pixels to rays for a model's keypoints, with how far each may be off."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from posekin.body.camera import USUAL_DISTANCE, USUAL_FOCAL, body_size
from posekin.body.skeleton import Skeleton
from posekin.errors import InputError
from posekin.lifting.matching import Matching
from posekin.lifting.noise import REPAIRED_NOISE, apparent_sizes, point_noise, track_noise
from posekin.lifting.timeline import Timeline
from posekin.numerics.medians import median_across
from posekin.poses.poses import Poses
from posekin.poses.timeline import USUAL_FPS

NEAREST = 4.5  # body sizes; a subject that seems nearer was cropped or zoomed in on
_TINY = 5  # coordinates that all stay below this are not pixels
_OUTSIDE = 0.75  # of a picture's side, from its centre; no detector finds a subject that far out


@dataclass(frozen=True)
class Sightings:
    """For a timeline's rows: `rays` (m, K, 2), their `noise` (m, K) and its median `level`."""

    rays: np.ndarray
    noise: np.ndarray
    level: np.ndarray


@dataclass(frozen=True)
class Lens:
    """The `centre` (2,) and `focal` length of a pinhole camera, in pixels.

    `unit` (2,) is the pixels in one of the input's units, across and down.
    """

    centre: np.ndarray
    focal: float
    unit: np.ndarray
    notes: list[str]

    @classmethod
    def of(
        cls, points: np.ndarray, image_size: tuple[int, int] | None, focal: float | None
    ) -> Self:
        """What is not given is assumed, from `points` (n, K, 2) that show a body."""
        check_camera(image_size, focal)
        unit, notes, some = np.ones(2), [], points[:: 1 + len(points) // 2000]
        size, doubt = None if image_size is None else np.array(image_size), "is unknown"
        if size is not None:
            is_tiny = np.nanmax(np.abs(some)) < _TINY < size.min()
            if is_tiny and np.nanquantile(some, 0.25) > 0:
                unit = size
                notes.append("Took the points as fractions of the picture.")
            elif is_tiny or np.abs(np.nanmedian(some, (0, 1)) / size - 0.5).max() > _OUTSIDE:
                doubt = f"{size[0]:g}x{size[1]:g} does not fit the points"
                size = None
        if size is None:
            low, high = np.nanquantile(some, [0.01, 0.99], (0, 1))
            centre, least = (low + high) / 2, USUAL_FOCAL * (high - low).max()
            guess = max(least, USUAL_DISTANCE * body_size(points))
            notes.append(
                f"The image size {doubt}, so the subject was taken to be central (--image-size)."
            )
        else:
            centre = size / 2
            guess = max(USUAL_FOCAL * size.max(), NEAREST * body_size(points * unit))
        if focal is None:
            notes.append(f"Assumed a focal length of {guess:.0f} px (--focal-length).")
        return cls(centre, float(focal or guess), unit, notes)

    def rays(self, points: np.ndarray) -> np.ndarray:
        """x/z and y/z of the input's points (..., 2)."""
        return ((points * self.unit - self.centre) / self.focal).astype(np.float32)


def check_camera(image_size: tuple[int, int] | None, focal: float | None) -> None:
    """Refuse what no camera has."""
    if focal is not None and not 0 < focal < np.inf:
        raise InputError(f"The focal length is {focal}; it must be a positive number of pixels.")
    if image_size is not None and (np.shape(image_size) != (2,) or not np.min(image_size) > 0):
        raise InputError(f"image_size is {image_size!r}; give (width, height) in pixels.")


def sight(
    poses: Poses, skeleton: Skeleton, focal: float | None = None, mirrored: bool = False
) -> tuple[Sightings, Timeline, list[str]]:
    """The rows of 2D `poses` that can be lifted, in time order, and notes on what was assumed."""
    matching = Matching.of(skeleton, poses.keypoints, poses.parents, mirrored)
    points, extra = matching.points(poses.usable())
    enough = apparent_sizes(points, skeleton) > 0
    if not enough.any():
        raise InputError(
            f"No frame shows {skeleton.fewest} of the model's keypoints apart, the least that it "
            "can lift. If the detector was unsure of them all, lower --min-confidence."
        )
    lens = Lens.of(points[enough], poses.image_size, focal)
    rays = lens.rays(points)
    sizes = apparent_sizes(rays, skeleton)
    timeline = Timeline.of(poses, sizes > 0, poses.fps or USUAL_FPS)
    rows = timeline.rows
    rays, level = rays[rows], track_noise(rays[rows], sizes[rows], timeline)

    confidence = None if poses.confidence is None else matching.values(poses.confidence, np.nan)
    if poses.changed is not None:
        extra += REPAIRED_NOISE * matching.values(poses.changed, 0)
    noise = point_noise(level, None if confidence is None else confidence[rows], extra[rows])
    notes = [*matching.notes, *lens.notes]
    if mirrored:  # the detector took the mirror image's left for the left
        rays, noise = skeleton.mirrored(rays), noise[:, skeleton.twin]
        notes.append("Undid the picture's mirroring.")
    if poses.is_video and poses.fps is None:
        notes.append(f"Assumed {USUAL_FPS:g} frames per second (--fps).")
    return Sightings(rays, noise, median_across(noise)), timeline, notes
