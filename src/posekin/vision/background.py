"""Tell the subject from its background: a plain backdrop, or the scene before a fixed camera."""

import os
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np

from posekin.errors import InputError
from posekin.vision.footage import Footage, Video, checked, read_picture
from posekin.vision.opencv import cv2

Background = str | os.PathLike[str] | np.ndarray | None
Separate = Callable[[int, np.ndarray], np.ndarray]  # a frame's number and pixels -> mask of 0 and 1

KINDS = ("plain", "fixed", "none")
GLIMPSES = 9  # frames from which the kind of footage is told
LIVELY = 20  # grey levels of spread; an empty mask or a fade from black has far less
SIDE = 256  # pixels that are looked at along the shorter side, at least
SCENE_FRAMES = 25  # whose median is the empty scene
PLAIN_SHARE = 0.25  # of the greatest contrast with a backdrop, from which a pixel is the subject's
SCENE_SHARE = 0.12  # likewise against a scene, where clothes may resemble what is behind them


def is_kind(background: Background, kind: str) -> bool:
    """Whether the background is this one of `KINDS`, and not a picture."""
    return isinstance(background, str) and background == kind


def chosen(footage: Footage, background: Background, *, needs_subject: bool) -> Background:
    """The background as stated, or else as the frames suggest."""
    background = kind_of(footage) if background is None else background
    if needs_subject and is_kind(background, "none"):
        raise InputError(
            "The subject cannot be told from its background. Give masks, or frames from a fixed "
            "camera; or say --background plain, fixed, or the path of a picture of the empty scene."
        )
    return background


def shows_masks(footage: Footage) -> bool:
    """Whether the frames are silhouettes, and not photographs. This loads no OpenCV."""
    if isinstance(footage, Video):  # later frames cost a pass through the whole of it
        (first,) = footage.pick([0])
        if first[::8, ::8].std() > LIVELY and not _is_mask(first):
            return False
    frames = _spread(footage, np.arange(len(footage)), GLIMPSES)
    return bool(np.mean([_is_mask(frame) for frame in frames]) > 0.5)


def kind_of(footage: Footage) -> str:
    """`plain` for masks and cut-outs, `fixed` if most of the scene stays put, or else `none`."""
    frames = _spread(footage, np.arange(len(footage)), GLIMPSES)
    if np.mean([_is_plain(frame) for frame in frames]) > 0.5:
        return "plain"
    clip = footage.labels.get("clip")
    if clip is not None:
        frames = _spread(footage, np.flatnonzero(clip == clip[0]), GLIMPSES)
    if len(frames) < GLIMPSES or len({frame.shape for frame in frames}) > 1:
        return "none"
    scene = _median(frames)
    change = [np.percentile(_scene_contrast(frame, scene)[::4, ::4], 70) for frame in frames]
    return "fixed" if np.median(change) <= 0.04 * np.ptp(scene) else "none"


def separator(footage: Footage, background: Background) -> Separate:
    """What finds the subject, for `plain`, `fixed`, or a picture of the empty scene."""
    if is_kind(background, "plain"):
        return lambda _, frame: on_backdrop(frame)
    if is_kind(background, "fixed"):
        clip = footage.labels.get("clip")

        @lru_cache(maxsize=4)
        def scene_of(label: object) -> np.ndarray:
            numbers = np.arange(len(footage)) if clip is None else np.flatnonzero(clip == label)
            return _median(_spread(footage, numbers, SCENE_FRAMES))

        return lambda i, frame: in_scene(frame, scene_of(None if clip is None else clip[i]))
    if isinstance(background, str | os.PathLike):
        if not Path(background).is_file():
            raise InputError(
                f"The background {str(background)!r} is not a file. Give a picture of the empty "
                f"scene, or one of {', '.join(KINDS)}."
            )
        background = read_picture(Path(background))
    scene = checked(background)
    return lambda _, frame: in_scene(frame, scene)


def on_backdrop(frame: np.ndarray) -> np.ndarray:
    """What differs from the colour along the picture's border, be it lighter or darker."""
    contrast = _backdrop_contrast(frame)
    return _above_noise(contrast, PLAIN_SHARE * float(contrast.max()), _border(contrast))


def in_scene(frame: np.ndarray, scene: np.ndarray) -> np.ndarray:
    """What differs from the empty scene, once a change of exposure is allowed for."""
    _require_alike([frame, scene])
    contrast = _scene_contrast(frame, scene)
    floor = SCENE_SHARE * max(float(contrast.max()), float(np.ptp(scene[::16, ::16])) / 2)
    mask = _above_noise(contrast, floor, contrast[::16, ::16])
    return cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))


def _scene_contrast(frame: np.ndarray, scene: np.ndarray) -> np.ndarray:
    gain = np.median((frame[::16, ::16] + 1e-3) / (scene[::16, ::16] + 1e-3))
    return cv2.blur(_contrast(frame, cv2.addWeighted(scene, gain, scene, 0, 0)), (3, 3))


def _above_noise(contrast: np.ndarray, floor: float, quiet: np.ndarray) -> np.ndarray:
    noise = _middle(quiet.ravel())
    return (contrast > contrast.dtype.type(min(max(floor, 6.0 * noise), contrast.max()))).view("u1")


def _is_mask(frame: np.ndarray) -> bool:
    """Whether a frame has two tones, but for blended edges and the noise of compression."""
    step = max(1, min(frame.shape[:2]) // SIDE)
    difference = np.abs(frame[::step, ::step].astype(np.float32) - _middle(_border(frame)))
    contrast = np.atleast_3d(difference).max(axis=2)
    strong, faint = contrast >= 0.8 * contrast.max(), contrast > 0.15 * contrast.max()
    return bool(strong.sum() >= 0.6 * faint.sum())


def _border(frame: np.ndarray) -> np.ndarray:
    """Every fourth pixel along the four edges."""
    return np.concatenate([frame[0, ::4], frame[-1, ::4], frame[::4, 0], frame[::4, -1]])


def _middle(values: np.ndarray) -> np.ndarray:
    """The upper median along the first axis, in the values' own type."""
    return np.partition(values, len(values) // 2, axis=0)[len(values) // 2].copy()


def _is_plain(frame: np.ndarray) -> bool:
    """Whether a frame is a mask, or has an even border around a subject that leaves room."""
    contrast = _backdrop_contrast(frame)
    even = contrast <= 0.02 * float(contrast.max())
    return bool(_border(even).mean() > 0.9 and even.mean() > 0.5) or _is_mask(frame)


def _backdrop_contrast(frame: np.ndarray) -> np.ndarray:
    level = _middle(_border(frame))
    if frame.ndim == 2 and level == 0 and frame.dtype == np.uint8:
        return frame
    return _contrast(frame, np.tile(level, (*frame.shape[:2], 1)).reshape(frame.shape))


def _contrast(frame: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The largest difference among each pixel's colours."""
    difference = cv2.absdiff(frame, other)
    return difference if frame.ndim == 2 else np.maximum.reduce(cv2.split(difference))


def _spread(footage: Footage, numbers: np.ndarray, count: int) -> list[np.ndarray]:
    """At most `count` frames, evenly spaced among these `numbers`."""
    chosen = np.unique(np.linspace(0, len(numbers) - 1, count).round().astype(int))
    return list(footage.pick(numbers[chosen]))


def _median(frames: list[np.ndarray]) -> np.ndarray:
    _require_alike(frames)
    return _middle(np.stack(frames))


def _require_alike(frames: list[np.ndarray]) -> None:
    kinds = sorted({f"{frame.shape} {frame.dtype}" for frame in frames})
    if len(kinds) > 1:
        raise InputError(
            f"One picture is {kinds[0]} and another {kinds[1]}. To subtract a background, the "
            "frames and the empty scene need the same size and colours."
        )
