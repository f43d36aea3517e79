"""What the trend sees: a window of frames, as a camera turned onto the subject would see them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from posekin.body.camera import USUAL_DISTANCE, facing, turn
from posekin.body.skeleton import Skeleton
from posekin.storage.compiled import compiled

_STEPS = {36: (1, 3, 6, 10, 16, 25), 70: (2, 10)}  # by the most keypoints
_ONE = np.float32(1)
N_WHOLE = 9


@dataclass(frozen=True)
class Windows:
    """n frames, each with its neighbours in time.

    Attributes:
        rays: (n, W, K, 2) float32 x/z and y/z at each of `window_offsets`. NaN where unseen.
        noise: (n, K) each keypoint's error per axis, in body sizes.
        span: (n, 2) seconds of past and of future that exist. Beyond them the pose is held.
        moving: (n,) whether the camera moves, so that travel in the picture means nothing.
        offset: (n,) the usual size of the detector's steady offsets, in body sizes.
        up: (n, 3) what is known of the vertical, from `hint`. Zero if nothing.
        roll: Radians by which the picture is known to be turned.
        zoom: (n,) the assumed focal length over the true one. Only training knows it.
    """

    rays: np.ndarray
    noise: np.ndarray
    span: np.ndarray
    moving: np.ndarray
    offset: np.ndarray
    up: np.ndarray
    zoom: np.ndarray | float = 1.0
    roll: float = 0.0

    def without(self, hidden: np.ndarray) -> Self:
        """With a detector's `hidden` (K,) keypoints unseen, in frames that show ten others."""
        if not (hidden.any() and self.offset.any()):
            return self
        rays, others = self.rays.copy(), np.isfinite(self.rays[:, 0, ~hidden, 0]).sum(axis=1)
        rays[:, 0][hidden & (others >= 10)[:, None]] = np.nan
        return replace(self, rays=rays)


@dataclass(frozen=True)
class Features:
    """Windows in the frame of a camera that looks at the subject.

    Attributes:
        turns: (n, 3, 3) from the real camera's frame to this one.
        shape: (n, W, K + 1, 2) keypoints about their centre, then that centre, in apparent sizes.
            After the first frame, their change from it. Zero where unseen.
        each: (n, 2, K) whether a keypoint is unseen, and its noise.
        whole: (n, 9) distance, lack of past and of future, whether the camera moves, the
            detector's offsets, how well the vertical is known, and its direction.
        apparent: (n,) the RMS angle between the keypoints and their centre.
    """

    turns: np.ndarray
    shape: np.ndarray
    each: np.ndarray
    whole: np.ndarray
    apparent: np.ndarray

    @classmethod
    def of(cls, windows: Windows, skeleton: Skeleton, reach: float) -> Self:
        """Describe windows whose longest offset is `reach` seconds."""
        (n, width, n_keypoints, _), rays = windows.rays.shape, windows.rays
        seen = ~np.isnan(rays[:, 0, :, 0])
        now = np.where(seen[..., None], rays[:, 0], 0)
        centre = np.ones((n, 3))
        centre[:, :2] = np.einsum("nkc->nc", now) / seen.sum(axis=1)[:, None]
        turns = facing(centre)
        if not skeleton.upright:  # no way is up, so spare the trend from learning every roll
            along = np.einsum("nk,nkc->cn", seen * skeleton.axis, now - centre[:, None, :2])
            turns = turn(2, np.arctan2(*along)) @ turns
        elif windows.roll:
            turns = turn(2, np.full(n, windows.roll)) @ turns
        turns = turns.astype(np.float32)
        shape = np.zeros((n, width, n_keypoints + 1, 2), np.float32)
        apparent = np.empty(n, np.float32)
        _describe(rays, turns, shape, apparent)
        shape[windows.moving, :, -1] = 0

        each = np.empty((n, 2, n_keypoints), np.float32)
        each[:, 0], each[:, 1] = ~seen, 0.7 * seen * np.log1p(30 * windows.noise)
        whole = np.empty((n, N_WHOLE), np.float32)
        whole[:, 0] = np.log((apparent * USUAL_DISTANCE / windows.zoom).clip(0.1, 5))
        whole[:, 1:3] = 1 - np.sqrt(np.minimum(windows.span / (reach or 1), 1)) if reach else 1
        whole[:, 3], whole[:, 4] = windows.moving, 30 * windows.offset
        whole[:, 5] = sure = np.linalg.norm(windows.up, axis=1)
        whole[:, 6:] = 4 * (np.einsum("nij,nj->ni", turns, windows.up) + np.outer(sure, [0, 1, 0]))
        return cls(turns, shape, each, whole, apparent)

    def vectors(self) -> np.ndarray:
        """The trend's input (n, d)."""
        n = len(self.shape)
        return np.hstack([self.shape.reshape(n, -1), self.each.reshape(n, -1), self.whole])


def mirror_of_features(twin: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The order and the signs that turn `Features.vectors` into those of the scene in a mirror."""
    K, places = len(twin), np.arange(n_features(len(twin), width))
    shape, each, whole = np.split(places, [2 * width * (K + 1), -N_WHOLE])
    signs = np.ones(len(places), np.float32)
    signs[shape[::2]] = signs[whole[6]] = -1
    shape, each = shape.reshape(width, -1, 2)[:, np.append(twin, K)], each.reshape(2, K)[:, twin]
    return np.concatenate([shape.ravel(), each.ravel(), whole]), signs


def hint(up: np.ndarray, error: np.ndarray) -> np.ndarray:
    """`Windows.up` for unit vectors (n, 3) that are about `error` (n,) radians off on each axis."""
    return up / (1 + (error[:, None] / np.radians(5)) ** 2)


def window_offsets(n_keypoints: int, is_video: bool) -> np.ndarray:
    """Seconds (W,): now, then before and after at growing distances. Fewer for many keypoints."""
    steps = next((steps for most, steps in _STEPS.items() if n_keypoints <= most), (4,))
    return np.array([0] + [sign * step for step in steps for sign in (-1, 1) if is_video]) / 30


def n_features(n_keypoints: int, width: int) -> int:
    """The length of `Features.vectors`."""
    return 2 * width * (n_keypoints + 1) + 2 * n_keypoints + N_WHOLE


@compiled(error_model="numpy")
def _describe(rays: np.ndarray, turns: np.ndarray, shape: np.ndarray, apparent: np.ndarray) -> None:
    n, width, K, _ = rays.shape
    for i in range(n):
        R, squares, count = turns[i], np.float32(0), np.float32(0)
        for w in range(width):
            # A keypoint unseen at w keeps its place on the body from the next frame inward.
            inner, cx, cy, found = max(w - 2, 0), np.float32(0), np.float32(0), np.float32(0)
            for k in range(K):
                u, v = rays[i, w, k, 0], rays[i, w, k, 1]
                if not np.isnan(u + rays[i, 0, k, 0]):
                    near = _ONE / max(R[2, 0] * u + R[2, 1] * v + R[2, 2], np.float32(0.05))
                    x = (R[0, 0] * u + R[0, 1] * v + R[0, 2]) * near
                    y = (R[1, 0] * u + R[1, 1] * v + R[1, 2]) * near
                    cx += x - shape[i, inner, k, 0]
                    cy += y - shape[i, inner, k, 1]
                    shape[i, w, k, 0], shape[i, w, k, 1] = x, y
                    found += _ONE
            cx = cx / found if found else shape[i, inner, K, 0]
            cy = cy / found if found else shape[i, inner, K, 1]
            shape[i, w, K, 0], shape[i, w, K, 1] = cx, cy
            for k in range(K):
                if not np.isnan(rays[i, 0, k, 0]):
                    lost = np.isnan(rays[i, w, k, 0])
                    x = shape[i, inner, k, 0] if lost else shape[i, w, k, 0] - cx
                    y = shape[i, inner, k, 1] if lost else shape[i, w, k, 1] - cy
                    shape[i, w, k, 0], shape[i, w, k, 1] = x, y
                    squares += x * x + y * y
                    count += _ONE
        apparent[i] = np.sqrt(squares / count) + np.float32(1e-9)
        unit = _ONE / apparent[i]
        for w in range(width - 1, -1, -1):
            for k in range(K + 1):
                gain = unit * np.float32(3 if w == 0 else 2 if k < K else 1)
                for c in range(2):
                    change = shape[i, w, k, c] - shape[i, 0, k, c] if w else shape[i, 0, k, c]
                    shape[i, w, k, c] = gain * change
