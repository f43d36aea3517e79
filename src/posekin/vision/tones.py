"""Tell masks from photographs by their tones. Needs no OpenCV, since every video is asked."""

import numpy as np

from posekin.vision.footage import Footage, Video, spread

GLIMPSES = 9  # frames from which the kind of footage is told
_LIVELY = 20  # grey levels of spread; an empty mask or a fade from black has far less
_SIDE = 256  # pixels that are looked at along the shorter side, at least


def shows_masks(footage: Footage) -> bool:
    """Whether the frames are silhouettes, and not photographs."""
    if isinstance(footage, Video):  # later frames cost a pass through the whole of it
        (first,) = footage.pick([0])
        if first[::8, ::8].std() > _LIVELY and not is_mask(first):
            return False
    frames = spread(footage, np.arange(len(footage)), GLIMPSES)
    return bool(np.mean([is_mask(frame) for frame in frames]) > 0.5)


def is_mask(frame: np.ndarray) -> bool:
    """Whether a frame has two tones, but for blended edges and the noise of compression."""
    step = max(1, min(frame.shape[:2]) // _SIDE)
    difference = np.abs(frame[::step, ::step].astype(np.float32) - border_tone(frame))
    contrast = np.atleast_3d(difference).max(axis=2)
    strong, faint = contrast >= 0.8 * contrast.max(), contrast > 0.15 * contrast.max()
    return bool(strong.sum() >= 0.6 * faint.sum())


def border(frame: np.ndarray) -> np.ndarray:
    """Every fourth pixel along the four edges."""
    return np.concatenate([frame[0, ::4], frame[-1, ::4], frame[::4, 0], frame[::4, -1]])


def border_tone(frame: np.ndarray) -> np.ndarray:
    """The median colour of the border."""
    pixels = border(frame)
    return np.partition(pixels, len(pixels) // 2, axis=0)[len(pixels) // 2]
