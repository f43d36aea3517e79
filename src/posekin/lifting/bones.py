"""One body's bone lengths: estimated over a track, and then held exactly."""

import numpy as np

from posekin.body.skeleton import Skeleton
from posekin.numerics.simd import WIDTH, after, aligned, load, sqrt, store, total, zeros
from posekin.storage.compiled import compiled

_COUPLING = 2.2  # links share their joints, so together they are stiffer than each seems alone
_SWEEPS, _FLOOR_SWEEPS = 30, 6
_EXACT = 4e-4  # body sizes, over all of the first pose's bones; the others may miss by more


def revised(
    skeleton: Skeleton,
    lengths: np.ndarray,
    pull: np.ndarray,
    stiffness: np.ndarray,
    usual: np.ndarray,
    spread: float,
) -> np.ndarray:
    """A Newton step on each body's `lengths` (m, B), from the summed evidence of its frames.

    The prior draws them to `usual`, within a relative `spread`. Links of a kind grow alike. One
    camera cannot see size, so the lengths keep their sum.
    """
    mean = skeleton.lengths + 1e-9
    same = skeleton.kinds[:, None] == skeleton.kinds
    give = 1 / ((_COUPLING * stiffness * mean**2) @ same + spread**-2)
    growth = give * ((pull * mean) @ same + (usual - lengths) / mean * spread**-2)
    give *= mean @ same
    growth -= give * (growth @ mean / (give @ mean))[:, None]
    return (lengths + growth * mean).clip(0.5 * mean, 1.7 * mean)


def stiffen(
    points: np.ndarray,
    give: np.ndarray,
    pairs: np.ndarray,
    lengths: np.ndarray,
    builds: np.ndarray,
    floor: np.ndarray,
) -> None:
    """Move `points` (n, T, K, 3) until `pairs` (B, 2) have `lengths` (n, B) × `builds` (B, T).

    Coordinates move as their `give` (n, K, 3) allows, which mostly means in depth. No point is left
    where `floor[:, :3] @ point + floor[:, 3]` is negative. `points` is contiguous float32.
    """
    n, count, K, _ = points.shape
    factors = aligned(len(pairs), WIDTH, np.float32)
    factors[:] = builds[:, np.arange(WIDTH) % count]
    give, lengths, floor = (np.ascontiguousarray(a, np.float32) for a in (give, lengths, floor))
    scratch, flat = aligned(3 * K, WIDTH, np.float32), points.reshape(n, count, -1)
    _stiffen(flat, give.reshape(n, -1), 3 * pairs, lengths, factors, floor, scratch)


@compiled(error_model="numpy")
def _stiffen(
    points: np.ndarray,
    gives: np.ndarray,
    pairs: np.ndarray,
    lengths: np.ndarray,
    factors: np.ndarray,
    floor: np.ndarray,
    x: np.ndarray,
) -> None:
    n, count, size = points.shape
    for i in range(n):
        give, up, usual = gives[i], floor[i], np.float32(gives[i].mean())
        for t in range(WIDTH):
            for d in range(size):
                x[d, t] = points[i, t % count, d]
        for sweep in range(_SWEEPS):
            for d in range(0, size if sweep < _FLOOR_SWEEPS and up[3] else 0, 3):
                height = (
                    load(x, d, 0) * up[0] + load(x, d + 1, 0) * up[1] + load(x, d + 2, 0) * up[2]
                )
                height = height + up[3]
                under = (sqrt(height * height) - height) * 0.5
                for c in range(3):
                    store(x, d + c, 0, load(x, d + c, 0) + under * up[c])
            # Depth cannot mend a bone that lies in the picture, and nor can a planted foot. So all
            # axes come to give, and in the end all points.
            missed, evening = zeros(x), np.float32(0.01 * (1 + sweep**2))
            least = usual * np.float32(sweep / _FLOOR_SWEEPS) ** 4
            for b in range(len(pairs)):
                p, q = pairs[b, 0], pairs[b, 1]
                u, v = load(x, p, 0) - load(x, q, 0), load(x, p + 1, 0) - load(x, q + 1, 0)
                w = load(x, p + 2, 0) - load(x, q + 2, 0)
                first = evening * (give[p] + give[p + 1] + give[p + 2] + least)
                second = evening * (give[q] + give[q + 1] + give[q + 2] + least)
                square = u * u + v * v + w * w + 1e-12
                soft = u * u * (give[p] + give[q]) + v * v * (give[p + 1] + give[q + 1])
                soft = soft + w * w * (give[p + 2] + give[q + 2]) + square * (first + second)
                length = sqrt(square)
                miss = load(factors, b, 0) * lengths[i, b] - length
                force, missed = miss * length / soft, missed + miss * miss
                for c in range(3):
                    change = force * (u if c == 0 else v if c == 1 else w)
                    store(x, p + c, 0, load(x, p + c, 0) + change * (give[p + c] + first))
                    store(x, q + c, 0, load(x, q + c, 0) - change * (give[q + c] + second))
            if total(missed - after(missed, 0) * 0.9999) < _EXACT**2:
                break
        for t in range(count):
            for d in range(size):
                points[i, t, d] = x[d, t]
