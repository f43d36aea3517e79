"""More examples from a user's own pictures: the same cut-outs, askew, shifted, wider or heavier."""

import numpy as np

from posekin.body.camera import turn
from posekin.vision.masks import CROP
from posekin.vision.opencv import cv2

ROLL = 0.1  # radians
STRETCH = np.array([0.1, 0.03])  # relative, across and along
SHEAR = 0.04
SHIFT = 0.01  # sides
SWELLING = 0.16  # of the brightness at which a blurred silhouette is cut


def jittered(
    pictures: np.ndarray, points: np.ndarray, rng: np.random.Generator, *, grey: bool, roll: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Cut-outs (n, CROP, CROP), changed at random, and their keypoints (n, K, C) to match.

    2D keypoints follow the picture. 3D ones follow only its `roll`, which needs the camera's frame;
    the rest stands for another build or a slightly different view.
    """
    n = len(pictures)
    rolls = turn(2, rng.normal(0, ROLL * roll, n))
    stretches = np.eye(2) * np.exp(rng.normal(0, STRETCH, (n, 1, 2)))
    warps = stretches + rng.normal(0, SHEAR / 2, (n, 2, 2))
    warps, shifts = rolls[:, :2, :2] @ warps, rng.normal(0, SHIFT, (n, 2))
    middle = np.full(2, (CROP - 1) / 2)
    placings = np.dstack([warps, middle - warps @ middle + CROP * shifts])
    changed = np.array([
        cv2.warpAffine(picture, placing, (CROP, CROP))
        for picture, placing in zip(pictures, placings, strict=True)
    ])  # fmt: skip
    if not grey:
        levels = 255 * np.clip(rng.normal(0.45, SWELLING, n), 0.2, 0.7)
        for picture, level in zip(changed, levels, strict=True):
            soft = cv2.GaussianBlur(picture, (3, 3), 0)
            cv2.addWeighted(soft, 2.6, soft, 0, min(127 - 2.6 * level, 0), dst=picture)
    if points.shape[2] == 2:
        return changed, points @ warps.transpose(0, 2, 1) + shifts[:, None]
    return changed, points @ rolls.transpose(0, 2, 1)
