"""From footage to a standard cut-out of the subject in each frame."""

from dataclasses import dataclass

import numpy as np

from posekin.body.camera import USUAL_FOCAL
from posekin.errors import InputError
from posekin.vision import masks
from posekin.vision.background import Background, is_kind, separator
from posekin.vision.footage import Footage
from posekin.vision.opencv import cv2

STAYING = 0.12  # of a box's side: about half the width of a trunk


@dataclass(frozen=True)
class Crops:
    """One row per frame.

    Attributes:
        pictures: (n, CROP, CROP), uint8.
        boxes: (n, 3) centre and side of each in its frame, in pixels; NaN with no subject.
        sizes: (n, 2) width and height of each frame.
    """

    pictures: np.ndarray
    boxes: np.ndarray
    sizes: np.ndarray

    @property
    def found(self) -> np.ndarray:
        """Which frames show a subject."""
        return ~np.isnan(self.boxes[:, 0])

    def __getitem__(self, rows: np.ndarray) -> "Crops":
        return Crops(self.pictures[rows], self.boxes[rows], self.sizes[rows])

    def focal(self, stated: float | None) -> np.ndarray:
        """Each frame's focal length in pixels: as stated, or else a usual one."""
        return np.full(len(self.sizes), stated) if stated else USUAL_FOCAL * self.sizes.max(axis=1)

    def rays(self, focal_length: float | None) -> np.ndarray:
        """Directions (n, 3) from the camera to each box, with z = 1."""
        offsets = self.boxes[:, :2] - (self.sizes - 1) / 2
        return np.column_stack([offsets / self.focal(focal_length)[:, None], np.ones(len(offsets))])


def crops_of(footage: Footage, background: Background, *, grey: bool) -> Crops:
    """Cut out each frame's subject, as a silhouette or in grey.

    With the background `none`, the whole picture is taken as a loose box around the subject.
    """
    separate = None if is_kind(background, "none") else separator(footage, background)

    def crop(number: int, frame: np.ndarray) -> tuple[np.ndarray, np.ndarray, tuple[int, int]]:
        size = frame.shape[1], frame.shape[0]
        if separate is None:
            box = np.array([(size[0] - 1) / 2, (size[1] - 1) / 2, max(size)])
            return masks.cut_out(_grey(frame), box), box, size
        found = masks.subject(separate(number, frame))
        if found is None:
            return np.zeros((masks.CROP, masks.CROP), np.uint8), np.full(3, np.nan), size
        mask, left, top = found
        box = masks.boxes_of(mask[None])[0]
        tone = _grey(frame[top : top + len(mask), left : left + mask.shape[1]]) if grey else 255
        return masks.cut_out(mask * tone, box), box + np.array([left, top, 0]), size

    crops = Crops(*map(np.array, zip(*footage.each(crop, "Finding the subject"), strict=True)))
    if is_kind(background, "fixed"):
        clip = footage.labels.get("clip")
        for label in [None] if clip is None else np.unique(clip):
            _require_movement(crops.boxes if clip is None else crops.boxes[clip == label])
    return crops


def _require_movement(boxes: np.ndarray) -> None:
    """A subject that is in one place for half of the time has become part of the median scene."""
    seen = boxes[~np.isnan(boxes[:, 0])]
    if len(seen):
        x, y, side = np.median(seen, axis=0)
        if np.sum(np.hypot(seen[:, 0] - x, seen[:, 1] - y) < STAYING * side) > len(boxes) / 2:
            raise InputError(
                "The subject stays in one place, so the scene behind it is never seen. Give a "
                "picture of the empty scene as --background, or give masks."
            )


def _grey(frame: np.ndarray) -> np.ndarray:
    """Brightness as uint8, with the brightest pixel at 255."""
    if frame.ndim == 3:
        frame = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
    return cv2.convertScaleAbs(frame, alpha=255 / (float(frame.max()) or 1))
