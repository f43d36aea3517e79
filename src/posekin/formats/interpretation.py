"""What a source's numbers mean, whatever its format: pixels or fractions, points or gaps."""

import numpy as np

from posekin.errors import InputError
from posekin.formats.options import ReadOptions
from posekin.poses.layouts import LAYOUTS
from posekin.poses.names import canonical
from posekin.poses.placeholders import placeholders
from posekin.poses.poses import Poses
from posekin.poses.takeovers import split_takeovers
from posekin.wording import counted

_LARGEST_FRACTION = 5  # detectors guess at points outside the picture
_SMALLEST_BODY = 20  # pixels
_SAMPLE = 40_000  # coordinates

Size = tuple[int, int] | None


def interpreted(poses: Poses, options: ReadOptions) -> tuple[Poses, Size]:
    """`poses` with a picture's points in pixels, and NaN for those that only hold a place.

    Also returns the image size that fractions were multiplied by, if they were.
    """
    if options.negative_missing:
        negative = (poses.positions < 0).any(axis=2, keepdims=True)
        poses = poses.replace(positions=np.where(negative, np.nan, poses.positions))
    if poses.rig or poses.std is not None or (poses.up and poses.n_dims == 2):
        return poses, None  # computed, lifted or digitised, and so not a detector's
    size = options.image_size or poses.image_size
    poses, scale = _in_the_picture(poses, options, size)
    poses = _blanked(poses, size)
    if poses.is_video and poses.individual is None and _is_mediapipe(poses):
        # It reports one body a frame, whoever that is.
        split = split_takeovers(poses.replace(fps=options.fps or poses.fps))
        poses = split.replace(fps=poses.fps)
    return poses, scale


def _in_the_picture(poses: Poses, options: ReadOptions, size: Size) -> tuple[Poses, Size]:
    """Leave out a z that is no measurement, and scale fractions to the picture's `size`."""
    sample = poses.positions[:: 1 + poses.positions.size // _SAMPLE]
    units = options.units or poses.units
    sample = sample[(np.abs(sample) > 0).any(axis=2) & ~np.isnan(sample[..., :2]).any(axis=2)]
    if not len(sample) or units not in (None, "px", "m"):
        return poses, None
    is_inside = np.mean(np.abs(sample[:, :2] - 0.5) <= 0.5) > 0.7
    are_fractions = is_inside and np.abs(sample[:, :2]).max() < _LARGEST_FRACTION
    is_3d = poses.n_dims == 3
    if is_3d:
        if poses.up or options.up or not _is_a_picture(poses, sample, are_fractions, units, size):
            return poses, None
        poses = poses.replace(positions=poses.positions[..., :2].copy(), units="px")
        poses = poses.noting("z is not a measurement, so these are points in the picture.")
    if not are_fractions or options.units or units == "m":
        return poses, None
    if not (size or is_3d):
        note = "The points lie between 0 and 1. If that is across the picture, give --image-size."
        return poses.noting(note), None
    poses = poses.replace(positions=in_pixels(poses.positions, size, "The points"), units="px")
    return poses.noting("The points were fractions of the picture, and are now pixels."), size


def _is_mediapipe(poses: Poses) -> bool:
    """Whether this is one track of MediaPipe's, as it came."""
    usual = LAYOUTS["mediapipe"].keypoints
    is_like = poses.positions.shape[1:] == (len(usual), 2) and poses.changed is None
    return is_like and canonical(poses.keypoints) == canonical(usual) and len(poses.tracks()) == 1


def _is_a_picture(
    poses: Poses, sample: np.ndarray, are_fractions: bool, units: str | None, size: Size
) -> bool:
    """Whether z is all zero beside pixels, as Sports2D writes it, or is a detector's guess."""
    depth = np.abs(np.nan_to_num(sample[:, 2])).max()
    are_pixels = np.std(sample[:, :2], axis=0).max() > _SMALLEST_BODY
    if are_pixels and not depth:
        return True
    if units:
        return False
    if len(poses.keypoints) != len(LAYOUTS["mediapipe"].keypoints):
        return bool(are_fractions and size and poses.confidence is not None)
    is_on_screen = are_pixels and np.mean(sample[:, :2] > 0) > 0.9 and (sample[:, 2] < 0).any()
    return bool(are_fractions or (is_on_screen and (size or depth < _LARGEST_FRACTION)))


def _blanked(poses: Poses, size: Size) -> Poses:
    hidden = placeholders(poses.positions, poses.confidence, size)
    if poses.labelled or poses.changed is not None:  # then a point on the edge was put there
        hidden[hidden] = (poses.positions[hidden] <= 0).all(axis=1)
    if not hidden.any():
        return poses
    where = "the origin" + " or piled on the picture's edge" * (poses.n_dims == 2)
    note = f"Taken as missing: {counted(int(hidden.sum()), 'point')} at {where}."
    positions = np.where(hidden[..., None], np.nan, poses.positions)
    return poses.replace(positions=positions).noting(note)


def in_pixels(positions: np.ndarray, size: Size, what: str) -> np.ndarray:
    """Positions that run from 0 to 1 across and down the picture, in pixels."""
    if size is None:
        raise InputError(
            f"{what} are fractions of the picture's width and height, which are not stated. "
            "Give --image-size, as in 1920x1080."
        )
    return positions * size
