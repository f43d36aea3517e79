"""One body's bone lengths: estimated over a track, and then held exactly."""

import numpy as np
from numba import njit

from posekin.body.skeleton import Skeleton

BUILD = 0.05  # relative standard deviation of a link's length among bodies of one size
_COUPLING = 2.2  # links share their joints, so together they are stiffer than each seems alone
_SWEEPS = 40


def revised(
    skeleton: Skeleton,
    lengths: np.ndarray,
    pull: np.ndarray,
    stiffness: np.ndarray,
    usual: np.ndarray,
) -> np.ndarray:
    """A Newton step on each body's `lengths` (m, B), from the summed evidence of its frames.

    The prior draws them to `usual`. Links of a kind grow alike. One camera cannot see size, so the
    lengths keep their sum.
    """
    mean = skeleton.lengths + 1e-9
    same = skeleton.kinds[:, None] == skeleton.kinds
    give = 1 / ((_COUPLING * stiffness * mean**2) @ same + BUILD**-2)
    growth = give * ((pull * mean) @ same + (usual - lengths) / mean * BUILD**-2)
    give *= mean @ same
    growth -= give * (growth @ mean / (give @ mean))[:, None]
    return (lengths + growth * mean).clip(0.5 * mean, 1.7 * mean)


def stiffen(
    poses: np.ndarray, variances: np.ndarray, pairs: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    """Poses (n, K, 3) whose `pairs` (B, 2) have `lengths` (n, B).

    Coordinates give way as their `variances` (n, K, 3) allow, which mostly means in depth.
    """
    poses = poses.astype(np.float32, order="C")
    _stiffen(
        poses, variances.astype(np.float32, order="C"), pairs, lengths.astype(np.float32, order="C")
    )
    return poses


@njit(cache=True, nogil=True, error_model="numpy")
def _stiffen(
    poses: np.ndarray, variances: np.ndarray, pairs: np.ndarray, lengths: np.ndarray
) -> None:
    for i in range(len(poses)):
        x, give = poses[i], variances[i]
        for sweep in range(_SWEEPS):
            worst = 0.0
            for b in range(len(pairs)):
                p, q, square, weighted, whole = pairs[b, 0], pairs[b, 1], 1e-20, 0.0, 1e-20
                for c in range(3):
                    square += (x[p, c] - x[q, c]) ** 2
                    weighted += (x[p, c] - x[q, c]) ** 2 * (give[p, c] + give[q, c])
                    whole += give[p, c] + give[q, c]
                # Depth cannot mend a bone that lies in the picture, so all axes come to give.
                extra, length = 0.01 * whole * (1 + sweep**2), np.sqrt(square)
                miss = lengths[i, b] - length
                force = miss * length / (weighted + 2 * extra * square)
                for c in range(3):
                    change = force * (x[p, c] - x[q, c])
                    x[p, c] += change * (give[p, c] + extra)
                    x[q, c] -= change * (give[q, c] + extra)
                worst = max(worst, abs(miss) / length)
            if worst < 2e-4:
                break
