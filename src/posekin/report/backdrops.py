"""The video's frames or the photographs, shrunk to go behind the 2D points."""

import base64
import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from posekin.errors import InputError
from posekin.poses.poses import Poses
from posekin.progress import tracked
from posekin.report.moments import Moments, moments_of
from posekin.vision.footage import Footage, as_rgb, numbers_named, open_footage

MOST_PICTURES = 3000

_PIXELS_IN_ALL = 450e6  # about 35 MB of JPEG
_MOST_PIXELS = 960 * 540
_MISCOUNT = 3  # frames by which decoders differ at a video's end
_STRETCH = 0.02  # by which rounding may change the shape of a scaled copy
_FRACTION = 2  # coordinates that all lie below it are not pixels
_MOST_OUTSIDE = 0.1  # the share of points that a detector may put beyond its picture


def check_footage(path: Path, poses: Poses, *, is_whole: bool = False) -> None:
    """Refuse footage of another size or length. With `is_whole`, it may not be longer."""
    if poses.n_dims == 3:
        raise InputError(f"{path} can go only behind 2D keypoints. Give those too.")
    footage, moments = open_footage(path), moments_of(poses)
    if any(path.resolve() == file.resolve() for file in poses.files):
        return  # they were detected in it
    numbers, cure = _numbers(footage, poses, moments), "Give the footage that they came from"
    if numbers.max() < 0:
        raise InputError(f"{path} has none of the pictures that the poses name. {cure}.")
    first, needed = int(np.argmax(numbers >= 0)), numbers.max() + 1
    if _is_named(footage, poses):  # then each picture has a size of its own
        poses = poses[moments.of_rows() == first]
    elif abs(len(footage) - needed) > _MISCOUNT:
        lengths = f"{path} has {len(footage):,} frames, and the poses run over {needed:,}. {cure}"
        if len(footage) < needed:
            raise InputError(f"{lengths}.")
        if is_whole and (np.diff(numbers) == 1).all():  # what skips frames may skip the last too
            raise InputError(f"{lengths}, or if nobody is in the rest, --end {needed - 1}.")
    height, width = next(footage.pick([numbers[first] * _is_named(footage, poses)])).shape[:2]
    size, points = f"{path} is {width} x {height} pixels", poses.usable().reshape(-1, 2)
    if poses.image_size:
        wide, high = poses.image_size
        if abs(wide * height / (high * width) - 1) > _STRETCH:
            raise InputError(f"{size}, and the poses are from {wide} x {high}. {cure}.")
    elif (points > (width, height)).any(1).sum() > _MOST_OUTSIDE * np.isfinite(points[:, 0]).sum():
        reach = "{:.0f} x {:.0f}".format(*np.nanmax(points, axis=0))
        raise InputError(f"{size}, and the poses reach {reach}. {cure}, or its --image-size.")
    elif not (points > _FRACTION).any():
        raise InputError(f"{size}, and the poses seem to be fractions of it. Give --image-size.")


def backdrops(
    path: Path, poses: Poses, moments: Moments, severity: np.ndarray
) -> Iterator[tuple[int, dict[str, object]]]:
    """Yield moments and their pictures. Of too many: an even spread, and the worst repairs."""
    footage = open_footage(path)
    numbers = _numbers(footage, poses, moments)
    chosen = np.flatnonzero((numbers >= 0) & (numbers < len(footage)))
    if len(chosen) > MOST_PICTURES:
        worst = np.add.reduceat(severity.sum(axis=1)[moments.order], moments.bounds[:-1])[chosen]
        worst = chosen[np.argsort(-worst)[: min(np.count_nonzero(worst), MOST_PICTURES // 3)]]
        spread = np.linspace(0, len(chosen) - 1, MOST_PICTURES - len(worst)).astype(int)
        chosen = np.union1d(chosen[spread], worst)
    chosen = chosen[np.argsort(numbers[chosen], kind="stable")]
    pixels = min(_MOST_PIXELS, _PIXELS_IN_ALL / max(len(chosen), 1))
    pictures = tracked(footage.pick(numbers[chosen].tolist()), "Adding pictures", len(chosen))
    for moment, picture in zip(chosen.tolist(), pictures, strict=False):
        yield moment, {"size": picture.shape[1::-1], "jpeg": _jpeg(picture, pixels)}


def _is_named(footage: Footage, poses: Poses) -> bool:
    return "image" in footage.labels and poses.image is not None


def _numbers(footage: Footage, poses: Poses, moments: Moments) -> np.ndarray:
    """Each moment's picture in the footage, or -1: by name where both have names."""
    rows = moments.first_rows
    if poses.image is not None and _is_named(footage, poses):
        return numbers_named(footage, poses.image[rows])
    if moments.clip.any() and poses.frame is None:
        return rows
    frame = np.where(moments.clip[rows] == 0, moments.frame[rows], -1)
    return frame - (frame.max() == len(footage) and 0 not in frame)  # if counted from 1


def _jpeg(picture: np.ndarray, pixels: float) -> str:
    image = Image.fromarray(as_rgb(picture))
    side = max(image.size) * (pixels / (image.width * image.height)) ** 0.5
    image.thumbnail((side, side), Image.Resampling.BILINEAR, reducing_gap=1.0)
    image.save(data := io.BytesIO(), "JPEG", quality=65)
    return base64.b64encode(data.getvalue()).decode()
