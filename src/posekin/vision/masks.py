"""Clean a mask, and cut out its subject at a standard place and size.

A box is (x, y, side) in pixels: a square about the silhouette's centroid, `BOX_RADII` times its
radius of gyration wide. Unlike a bounding box it hardly moves when a limb swings or is lost.
"""

import numpy as np

from posekin.vision.opencv import cv2

CROP = 64  # pixels along the side of a cut-out
BOX_RADII = 5.0
MIN_AREA = 30  # pixels; anything smaller is a speck
MIN_PIECE = 0.01  # of the largest piece's area, for another piece to be a part of the subject
MAX_GAP = 0.35  # between such pieces, in units of the root of the largest one's area
MAX_HOLE = 0.004  # of the subject's area; larger holes may be the gap between an arm and the trunk
MAX_CLUTTER = 4  # times the subject's area in specks; beyond it, the subject is one of them


def subject(mask: np.ndarray) -> tuple[np.ndarray, int, int] | None:
    """The subject's own part of a mask of 0 and 1, with its left and top; None if there is none."""
    left, top, width, height = cv2.boundingRect(mask)
    if width * height < MIN_AREA:
        return None
    region = mask[top : top + height, left : left + width]
    labels, stats = _components(region)
    kept = _pieces(stats)
    area = stats[kept, 4].sum()
    if stats[:, 4].max() < MIN_AREA or stats[:, 4].sum() - area > MAX_CLUTTER * area:
        return None
    x, y = stats[kept, :2].min(axis=0)
    right, bottom = (stats[kept, :2] + stats[kept, 2:4]).max(axis=0)
    outside = np.take(~kept, labels[y:bottom, x:right].astype(np.intp))
    outside = np.pad(outside, 1, constant_values=True)
    _, gaps, sizes, _ = cv2.connectedComponentsWithStats(outside.view(np.uint8), connectivity=4)
    solid = sizes[:, 4] <= MAX_HOLE * area
    solid[0], solid[gaps[0, 0]] = True, False
    return solid.take(gaps[1:-1, 1:-1].astype(np.intp)).view(np.uint8), left + x, top + y


def boxes_of(pictures: np.ndarray) -> np.ndarray:
    """The boxes (n, 3) of silhouettes (n, height, width); NaN for an empty one."""
    centres, spread = [], 1 / 6  # a pixel's own
    for axis in (1, 2):
        profile = pictures.sum(axis=axis, dtype=np.float32)
        with np.errstate(invalid="ignore"):
            profile /= profile.sum(axis=1, keepdims=True)
        places = np.arange(profile.shape[1])
        centres.append(profile @ places)
        spread = spread + profile @ places**2 - centres[-1] ** 2
    return np.column_stack([*centres, BOX_RADII * np.sqrt(spread)])


def cut_out(picture: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The box's content at `CROP` pixels, each the mean of the area that it covers."""
    x, y, side = box
    fine = CROP * int(np.clip(np.ceil(side / CROP), 1, 6))
    step = side / fine
    shift = (step - side) / 2
    placing = np.array([[step, 0, x + shift], [0, step, y + shift]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    large = cv2.warpAffine(picture, placing, (fine, fine), flags=flags)
    return cv2.resize(large, (CROP, CROP), interpolation=cv2.INTER_AREA)


def _components(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's label, and each label's left, top, width, height and area; 0 for the background.

    OpenCV's own statistics visit the background too, which is most of a frame that has specks.
    """
    count, labels = cv2.connectedComponents(mask)
    pixels = np.flatnonzero(mask.view(bool))
    owners = labels.ravel()[pixels].astype(np.intp)
    low, high = np.full((2, count), max(mask.shape)), np.zeros((2, count), int)
    for axis, places in enumerate(np.divmod(pixels, mask.shape[1])[::-1]):
        np.minimum.at(low[axis], owners, places)
        np.maximum.at(high[axis], owners, places + 1)
    low[:, 0] = 0
    return labels, np.vstack([low, high - low, np.bincount(owners, minlength=count)]).T


def _pieces(stats: np.ndarray) -> np.ndarray:
    """Which components are the subject: the largest, and sizeable ones that chain to it."""
    area, low, high = stats[:, 4], stats[:, :2], stats[:, :2] + stats[:, 2:4]
    kept = np.arange(len(stats)) == area.argmax()
    sizeable = area >= MIN_PIECE * area.max()
    for _ in range(3):  # trunk, thigh, shank, foot
        if kept[sizeable].all():
            break
        gap = np.maximum(low - high[kept].max(axis=0), low[kept].min(axis=0) - high).max(axis=1)
        kept = sizeable & (gap <= MAX_GAP * np.sqrt(area.max()))
    return kept
