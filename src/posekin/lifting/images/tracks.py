"""From hypotheses for single pictures to one movement, placed before the camera."""

from dataclasses import dataclass, replace

import numpy as np

from posekin.body import camera
from posekin.lifting.images.model import Hypotheses
from posekin.lifting.path import follow
from posekin.numerics.sequences import smooth
from posekin.poses.poses import Poses
from posekin.poses.timeline import USUAL_FPS
from posekin.threads import in_chunks
from posekin.vision import studio
from posekin.vision.figure import Figure

REACH = 0.025  # body sizes by which a keypoint usually moves in a frame at that rate
HASTE = 0.7  # of a frame's own movement, if that is more; else a path would cling to what is still
EVIDENCE = 7.5  # independent looks per second; neighbouring frames repeat each other's mistakes
SMOOTHING = 0.18  # seconds, for an expected error of one body size
DEPTH_SMOOTHING = 0.2  # seconds


@dataclass(frozen=True)
class Movement:
    """The best poses (n, K, C) with their standard deviations, and all the `hypotheses`."""

    poses: np.ndarray
    std: np.ndarray
    hypotheses: Hypotheses

    @classmethod
    def through(
        cls, hypotheses: Hypotheses, step: np.ndarray, size: float, profile: np.ndarray
    ) -> "Movement":
        """Let time choose among decoded hypotheses.

        `step` (n,) is the seconds since the row before, infinite where a track starts. `profile`
        (K, C) is each coordinate's standard deviation over a hypothesis's spread.
        """
        if np.isfinite(step).any():
            looks = np.minimum(EVIDENCE * np.minimum(step, np.roll(step, -1)), 1)
            # Experts that interpolate known frames do not repeat a mistake as the network does.
            tempered = hypotheses.weights ** np.maximum(looks, hypotheses.share**2)[:, None]
            # Between quick frames, hypotheses jitter by more than the body moves.
            reach = REACH * size * np.sqrt(step * USUAL_FPS)
            reach = np.maximum(reach, HASTE * _least_moves(hypotheses))
            solid = np.pad(hypotheses.poses, [(0, 0)] * 3 + [(0, 3 - profile.shape[1])])
            weights = follow(solid, tempered, reach)
            hypotheses = replace(hypotheses, weights=weights.astype(np.float32))
        best = hypotheses.answer()
        within = np.sum(hypotheses.weights * hypotheses.spreads**2, axis=1)[:, None, None]
        within = within * profile**2
        seconds = SMOOTHING * (within.sum(axis=2).mean(axis=1) / size**2) ** 0.25
        best = smooth(best, step, seconds)
        between = np.einsum(
            "nt,ntkc->nkc", hypotheses.weights, (hypotheses.poses - best[:, None]) ** 2
        )
        return cls(best, np.sqrt(within + between), hypotheses)

    def moved(self, matrices: np.ndarray, shifts: np.ndarray) -> "Movement":
        """With every point p of a row at `p @ matrix + shift`; these are (n, C, C) and (n, C)."""
        matrices, shifts = matrices.astype(np.float32), shifts.astype(np.float32)[:, None]
        others = self.hypotheses.poses @ matrices[:, None] + shifts[:, None]
        std = np.sqrt(self.std**2 @ matrices**2)
        return Movement(self.poses @ matrices + shifts, std, replace(self.hypotheses, poses=others))


def _least_moves(hypotheses: Hypotheses) -> np.ndarray:
    """(n,): how far each row's likeliest pose is from the nearest of the row before."""
    poses = hypotheses.poses
    likeliest = poses[np.arange(len(poses)), hypotheses.weights.argmax(axis=1)]
    return np.r_[
        0, np.linalg.norm(poses[:-1] - likeliest[1:, None], axis=3).mean(axis=2).min(axis=1)
    ]


def timed(poses: Poses, vectors: np.ndarray) -> Poses:
    """Pictures with no frame rate, as a video or as stills, by their appearances (m, d).

    In a video, a picture resembles the next far more than one that comes somewhat later.
    """
    if poses.fps is not None or len(vectors) < 8:
        return poses
    lags = 1, min(len(vectors) // 2, 10)
    near, far = (np.median(np.linalg.norm(vectors[k:] - vectors[:-k], axis=1)) for k in lags)
    if near < 0.7 * far:
        note = f"Took the pictures as a video at {USUAL_FPS:g} Hz. If not, give --fps."
        return poses.replace(fps=float(USUAL_FPS)).noting(note)
    return poses if poses.image is None else poses.replace(clip=None)  # folders of stills


def roots(
    poses: np.ndarray, figure: Figure, rays: np.ndarray, angles: np.ndarray, step: np.ndarray
) -> np.ndarray:
    """Where the roots (n, 3) lie if the usual figure, in these poses, is to fill the boxes seen.

    `rays` (n, 3) point at the boxes with z = 1, and `angles` (n,) are their sides over the focal
    length. Poses are as seen along the ray.
    """

    def boxes(start: int, stop: int) -> np.ndarray:
        usual = figure.builds(np.random.default_rng(0), stop - start, variety=0)
        return studio.boxes_around(figure.capsules(poses[start:stop], usual))

    drawn = np.concatenate(in_chunks(boxes, len(poses), 1024))
    # Off the axis a picture is stretched, by the secant and its square in the two directions.
    depth = drawn[:, 2] / angles * np.linalg.norm(rays, axis=1) ** 0.5
    depth = np.exp(smooth(np.log(depth)[:, None], step, DEPTH_SMOOTHING))
    return rays * depth - np.einsum("nc,ncd->nd", drawn[:, :2], camera.facing(rays)[:, :2])


def error_profile(tried: Hypotheses, truth: np.ndarray) -> np.ndarray:
    """The `profile` (K, C) with which 90 % intervals hold 90 % of held-out poses (n, K, C)."""
    stills = Movement.through(tried, np.full(len(truth), np.inf), 1.0, np.zeros(truth.shape[1:]))
    spread = np.sum(tried.weights * tried.spreads**2, axis=1)[:, None, None]
    needed = (((stills.poses - truth) / 1.645) ** 2 - stills.std**2) / spread
    nearest = np.linalg.norm(tried.poses - truth[:, None], axis=3).mean(axis=2).argmin(axis=1)
    # Where time has chosen, the others add nothing, so the nearest one's error must be covered too.
    alone = (tried.poses[np.arange(len(truth)), nearest] - truth) ** 2 / 1.645**2 / spread
    return np.sqrt(np.quantile([needed, alone], 0.9, axis=1).max(axis=0)).astype(np.float32)
