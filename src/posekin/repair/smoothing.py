"""Remove jitter without rounding off fast movements."""

import numpy as np
from scipy.linalg import solveh_banded
from scipy.ndimage import uniform_filter1d

from posekin.repair.motion import jitter_of
from posekin.repair.stretch import Stretch, squares

WINDOW_SECONDS = 0.8
SHARPNESS = 0.3


def smooth(stretch: Stretch) -> np.ndarray:
    """The points (n, K, C), as a blend of Whittaker smoothers of several stiffnesses.

    Each point favours those with the least estimated error nearby (Stein's unbiased estimate),
    given the jitter measured on its keypoint. Missing points stay missing.
    """
    seen = stretch.seen
    n, n_keypoints, n_dims = stretch.points.shape
    variance = jitter_of(stretch).T + (1e-6 * stretch.size) ** 2
    given = np.nan_to_num(stretch.points.transpose(1, 0, 2))
    # Second differences count only within an unbroken run. Keypoints follow each other in one line.
    whole = seen & np.roll(seen, 1, axis=0) & np.roll(seen, 2, axis=0) & (stretch.age > 1)[:, None]
    ends = whole.T.ravel().astype(float)
    middles, starts = np.roll(ends, -1), np.roll(ends, -2)
    bands = np.array([starts + 4 * middles + ends, -2 * (starts + middles), starts])

    window = max(5, round(WINDOW_SECONDS * stretch.fps))
    waves = (2 - 2 * np.cos(np.linspace(0, np.pi, 2000))) ** 2
    blend, total = np.zeros_like(given), np.zeros((n_keypoints, n))
    least = np.full_like(total, np.inf)
    for stiffness in np.geomspace(0.03, 128 * max(1, stretch.fps / 30) ** 4, 5):
        system = stiffness * bands + [[1], [0], [0]]
        fit = solveh_banded(system, given.reshape(-1, n_dims), lower=True, check_finite=False)
        fit = fit.reshape(given.shape)
        leverage = np.mean(1 / (1 + stiffness * waves))
        risk = squares(fit - given) / variance + 2 * n_dims * leverage * seen.T
        risk = SHARPNESS * window * uniform_filter1d(np.minimum(risk, 1e4), window, axis=1)
        lower = np.minimum(least, risk)
        kept, weight = np.exp(lower - least), np.exp(lower - risk)
        blend = kept[..., None] * blend + weight[..., None] * fit
        total, least = kept * total + weight, lower
    smoothed = (blend / total[..., None]).transpose(1, 0, 2)
    return np.where(
        (whole | np.roll(whole, -1, 0) | np.roll(whole, -2, 0))[..., None], smoothed, stretch.points
    )
