"""Remove jitter without rounding off fast movements."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from posekin.numerics.sequences import smooth
from posekin.repair.motion import jitter_of
from posekin.repair.stretch import Stretch, squares

SHORTEST_FRAMES, LONGEST_SECONDS, N_SMOOTHERS = 0.4, 0.12, 5
WINDOW_SECONDS = 0.8  # over which a smoother's error is estimated
SHARPNESS = 0.3  # how firmly the best is preferred


def smoothed(stretch: Stretch) -> np.ndarray:
    """The points (n, K, C), as a blend of smoothers from gentle to stiff.

    Each point favours those with the least error nearby, by Stein's unbiased estimate, given the
    jitter measured on its keypoint. Missing points stay missing.
    """
    seen = stretch.seen.T  # keypoints follow each other in one long line
    given = np.nan_to_num(stretch.points.transpose(1, 0, 2))
    step = np.where(seen & np.roll(seen, 1, axis=1) & (stretch.age > 0), 1.0, np.inf).ravel()
    variance = jitter_of(stretch).T + (1e-6 * stretch.size) ** 2
    window = max(5, round(WINDOW_SECONDS * stretch.fps))
    roughness = (2 - 2 * np.cos(np.linspace(0, np.pi, 2000))) ** 2  # of each frequency

    blend, total, least = np.zeros(given.shape), np.zeros(seen.shape), np.full(seen.shape, np.inf)
    for frames in np.geomspace(SHORTEST_FRAMES, max(3, LONGEST_SECONDS * stretch.fps), N_SMOOTHERS):
        fit = smooth(given.reshape(len(step), -1), step, frames).reshape(given.shape)
        leverage = np.mean(1 / (1 + frames**4 * roughness))
        risk = squares(fit - given) / variance + 2 * given.shape[2] * leverage * seen
        risk = SHARPNESS * window * uniform_filter1d(np.minimum(risk, 1e4), window, axis=1)
        lower = np.minimum(least, risk)
        kept, weight = np.exp(lower - least), np.exp(lower - risk)
        blend = kept[..., None] * blend + weight[..., None] * (fit - given)
        total, least = kept * total + weight, lower
    return stretch.points + (blend / total[..., None]).transpose(1, 0, 2)
