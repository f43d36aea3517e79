"""The video's frames or the photographs, shrunk to go behind the 2D points."""

import base64
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy as np

from posekin.errors import InputError
from posekin.poses.poses import Poses
from posekin.progress import tracked
from posekin.report.moments import Moments
from posekin.vision.footage import Footage, open_footage
from posekin.vision.opencv import cv2

MOST_PICTURES = 3000

_PIXELS_IN_ALL = 450e6  # about 35 MB of JPEG
_MOST_PIXELS = 960 * 540


def backdrops(
    path: Path, poses: Poses, moments: Moments, severity: np.ndarray
) -> Iterator[tuple[int, dict[str, object]]]:
    """Yield moments and their pictures. Of too many: an even spread, and the worst repairs."""
    footage = open_footage(path)
    numbers = _numbers(footage, poses, moments)
    chosen = np.flatnonzero(numbers >= 0)
    if len(chosen) > MOST_PICTURES:
        worst = chosen[np.argsort(-severity[chosen], kind="stable")[: MOST_PICTURES // 3]]
        worst = worst[severity[worst] > 0]
        spread = np.linspace(0, len(chosen) - 1, MOST_PICTURES - len(worst)).astype(int)
        chosen = np.union1d(chosen[spread], worst)
    chosen = chosen[np.argsort(numbers[chosen], kind="stable")]
    pixels = min(_MOST_PIXELS, _PIXELS_IN_ALL / max(len(chosen), 1))
    pictures = tracked(footage.pick(numbers[chosen].tolist()), "Adding pictures", len(chosen))
    n_found = 0
    for moment, picture in zip(chosen.tolist(), pictures, strict=False):
        n_found += 1
        yield moment, {"size": picture.shape[1::-1], "jpeg": _jpeg(picture, pixels)}
    if not n_found:
        raise InputError(
            f"{path} has none of the frames that the poses are in. Give the footage they came from."
        )


def _numbers(footage: Footage, poses: Poses, moments: Moments) -> np.ndarray:
    """Each moment's picture in the footage, or -1: by name where both have names."""
    names = footage.labels.get("image")
    if names is None or poses.image is None:
        is_one_after_another = moments.clip.any() and poses.frame is None
        numbers = (
            np.arange(len(poses))[moments.first_rows] if is_one_after_another else moments.frame
        )
        if moments.clip.any() and not is_one_after_another:
            numbers = np.where(moments.clip == 0, numbers, -1)
        return numbers if names is None else np.where(numbers < len(footage), numbers, -1)
    # Labels name a picture from some other folder, so the longest shared ending decides.
    by_ending: dict[tuple[str, ...], int] = {}
    for number, name in enumerate(names):
        for ending in _endings(name):
            by_ending[ending] = -1 if ending in by_ending else number
    found = (
        next((by_ending[ending] for ending in _endings(name) if ending in by_ending), -1)
        for name in poses.image[moments.first_rows]
    )
    return np.fromiter(found, int)


def _endings(name: object) -> list[tuple[str, ...]]:
    parts = PurePosixPath(str(name).replace("\\", "/")).parts
    return [parts[i:] for i in range(len(parts))]


def _jpeg(picture: np.ndarray, pixels: float) -> str:
    if picture.dtype != np.uint8 or picture.max() == 1:  # deep pictures, and masks
        picture = cv2.convertScaleAbs(picture, alpha=255 / (float(picture.max()) or 1))
    while picture.shape[0] * picture.shape[1] >= 4 * pixels:  # halving has a fast path
        picture = cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    if (scale := (pixels / (picture.shape[0] * picture.shape[1])) ** 0.5) < 1:
        picture = cv2.resize(picture, None, fx=scale, fy=scale)
    if picture.ndim == 3:
        picture = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
    data = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 65])[1]
    return base64.b64encode(data.tobytes()).decode()
