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
_SAMPLE = 1000  # rows


def interpreted(poses: Poses, options: ReadOptions) -> tuple[Poses, tuple[int, int] | None]:
    """`poses` with a picture's points in pixels, and NaN for those that only hold a place.

    Also returns the image size that fractions were multiplied by, if they were.
    """
    if poses.rig or poses.std is not None or (poses.up and poses.n_dims == 2):
        return poses, None
    size, scale = options.image_size or poses.image_size, None
    sample = poses.positions[:: 1 + len(poses) // _SAMPLE]
    sample = sample[(np.abs(sample) > 0).any(axis=2)]
    across, units = sample[:, :2], options.units or poses.units
    if len(sample) and units in (None, "px", "m"):
        is_inside = np.mean(np.abs(across - 0.5) <= 0.5) > 0.7
        are_fractions = is_inside and np.nanmax(np.abs(across)) < _LARGEST_FRACTION
        is_open = poses.n_dims == 3 and not (poses.up or options.up)
        if is_open and _is_a_picture(poses, sample, are_fractions, units, size):
            note = "z is not a measurement, so these are points in the picture."
            poses = poses.replace(positions=poses.positions[..., :2].copy(), units="px")
            poses, units = poses.noting(note), None
            if are_fractions:
                in_pixels(sample[:, :2], size, "The points")  # which insists on a size
        if poses.n_dims == 2 and are_fractions and units != "m" and not options.units:
            note = (
                "The points lie between 0 and 1. If that is across the picture, give --image-size."
            )
            if scale := size:
                poses = poses.replace(positions=poses.positions * size, units="px")
                note = "The points were fractions of the picture, and are now pixels."
            poses = poses.noting(note)
    poses = _blanked(poses, size)
    is_one_track = poses.individual is None and poses.is_video and poses.n_dims == 2
    if is_one_track and _is_mediapipe(poses) and poses.changed is None and len(poses.tracks()) == 1:
        # It reports one body a frame, whoever that is.
        split = split_takeovers(poses.replace(fps=options.fps or poses.fps))
        poses = split.replace(fps=poses.fps)
    return poses, scale


def _is_mediapipe(poses: Poses) -> bool:
    return canonical(poses.keypoints) == canonical(LAYOUTS["mediapipe"].keypoints)


def _is_a_picture(
    poses: Poses, sample: np.ndarray, are_fractions: bool, units: str | None, size: object
) -> bool:
    """Whether z is all zero beside pixels, as Sports2D writes it, or is a detector's guess."""
    depth = np.abs(np.nan_to_num(sample[:, 2])).max()
    are_pixels = np.nanstd(sample[:, :2], axis=0).max() > _SMALLEST_BODY
    if are_pixels and not depth:
        return True
    if units:
        return False
    if len(poses.keypoints) != len(LAYOUTS["mediapipe"].keypoints):
        return bool(are_fractions and size and poses.confidence is not None)
    is_on_screen = are_pixels and np.mean(sample[:, :2] > 0) > 0.9 and (sample[:, 2] < 0).any()
    return bool(are_fractions or (is_on_screen and (size or depth < _LARGEST_FRACTION)))


def _blanked(poses: Poses, size: tuple[int, int] | None) -> Poses:
    hidden = placeholders(poses.positions, poses.confidence, size)
    if poses.labelled or poses.changed is not None:  # then a point on the edge was put there
        hidden[hidden] = (poses.positions[hidden] <= 0).all(axis=1)
    if not hidden.any():
        return poses
    where = "the origin" + " or piled on the picture's edge" * (poses.n_dims == 2)
    note = f"Taken as missing: {counted(int(hidden.sum()), 'point')} at {where}."
    return poses.replace(positions=np.where(hidden[..., None], np.nan, poses.positions)).noting(
        note
    )


def in_pixels(positions: np.ndarray, size: tuple[int, int] | None, what: str) -> np.ndarray:
    """Positions that run from 0 to 1 across and down the picture, in pixels."""
    if size is None:
        raise InputError(
            f"{what} are fractions of the picture's width and height, which are not stated. "
            "Give --image-size, as in 1920x1080."
        )
    return positions * size
