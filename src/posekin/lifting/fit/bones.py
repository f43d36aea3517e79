"""One body's bone lengths: estimated over a track, and then held exactly."""

from functools import lru_cache
from typing import Any

import numpy as np
from numba.extending import register_jitable

from posekin.body.skeleton import Skeleton
from posekin.lifting.settings import Settings
from posekin.numerics.simd import WIDTH, aligned, load, sqrt, store
from posekin.storage.compiled import compiled

_SWEEPS = 4


def revised(
    skeleton: Skeleton,
    lengths: np.ndarray,
    pull: np.ndarray,
    stiffness: np.ndarray,
    usual: np.ndarray,
    settings: Settings,
) -> np.ndarray:
    """A Newton step on each body's `lengths` (m, B), from the summed evidence of its frames.

    The prior draws them to `usual`, and links of a kind grow alike. One camera cannot see size, so
    the lengths keep their sum.
    """
    mean, spread = skeleton.lengths + 1e-9, settings.build_spread
    same = skeleton.kinds[:, None] == skeleton.kinds
    give = 1 / ((settings.coupling * stiffness * mean**2) @ same + spread**-2)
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

    Coordinates move as their `give` (n, K, 3) allows, which mostly means in depth. They leave where
    `floor[:, :3] @ point + floor[:, 3]` is negative. `points` is contiguous float32. A spanning
    tree of the pairs ends up exact, and pairs that close a loop nearly so.
    """
    n, count, K, _ = points.shape
    factors = aligned(len(pairs), WIDTH, np.float32)
    factors[:] = builds[:, np.arange(WIDTH) % count]
    give, lengths, floor = (np.ascontiguousarray(a, np.float32) for a in (give, lengths, floor))
    scratch, flat = aligned(3 * K, WIDTH, np.float32), points.reshape(n, count, -1)
    tree = _outward(pairs.astype(np.int64).tobytes(), K)
    _stiffen(flat, give.reshape(n, -1), 3 * pairs, tree, lengths, factors, floor, scratch)


@lru_cache(8)
def _outward(pairs: bytes, K: int) -> np.ndarray:
    """(E, 3) parent, child and pair of a breadth-first forest, from the best joined keypoints."""
    links, reached, found = np.frombuffer(pairs, np.int64).reshape(-1, 2).tolist(), [], []
    for start in np.argsort(-np.bincount(np.ravel(links).astype(int), minlength=K), kind="stable"):
        queue = [] if start in reached else [start]
        reached += queue
        for parent in queue:
            for b, ends in enumerate(links):
                if parent in ends and (child := sum(ends) - parent) not in reached:
                    reached.append(child)
                    queue.append(child)
                    found.append((3 * parent, 3 * child, b))
    return np.array(found, np.int64).reshape(-1, 3)


@compiled(error_model="numpy")
def _stiffen(
    points: np.ndarray,
    gives: np.ndarray,
    pairs: np.ndarray,
    tree: np.ndarray,
    lengths: np.ndarray,
    factors: np.ndarray,
    floor: np.ndarray,
    x: np.ndarray,
) -> None:
    """The T poses of a row lie side by side in the lanes of x."""
    n, count, size = points.shape
    for i in range(n):
        give, up = gives[i], floor[i]
        for t in range(count):
            for d in range(size):
                x[d, t] = points[i, t, d]
        for sweep in range(_SWEEPS):
            # Depth cannot mend a bone that lies in the picture, so all axes come to give.
            evening = np.float32(0.01 * 4**sweep)
            for b in range(len(pairs)):
                p, q = pairs[b, 0], pairs[b, 1]
                u, v = load(x, p, 0) - load(x, q, 0), load(x, p + 1, 0) - load(x, q + 1, 0)
                w = load(x, p + 2, 0) - load(x, q + 2, 0)
                first = evening * (give[p] + give[p + 1] + give[p + 2])
                second = evening * (give[q] + give[q + 1] + give[q + 2])
                square = u * u + v * v + w * w + 1e-12
                soft = u * u * (give[p] + give[q]) + v * v * (give[p + 1] + give[q + 1])
                soft = soft + w * w * (give[p + 2] + give[q + 2]) + square * (first + second)
                force = (load(factors, b, 0) * lengths[i, b] * sqrt(square) - square) / soft
                for d, amount, even in ((p, force, first), (q, 0 - force, second)):
                    a, c, e = give[d] + even, give[d + 1] + even, give[d + 2] + even
                    _push(x, d, amount, u * a, v * c, w * e)
            for d in range(0, size if up[3] else 0, 3):
                height = load(x, d, 0) * up[0] + load(x, d + 1, 0) * up[1]
                height = height + load(x, d + 2, 0) * up[2] + up[3]
                _push(x, d, (sqrt(height * height) - height) * 0.5, up[0], up[1], up[2])
        for p, q, b in tree:
            u, v = load(x, q, 0) - load(x, p, 0), load(x, q + 1, 0) - load(x, p + 1, 0)
            w = load(x, q + 2, 0) - load(x, p + 2, 0)
            ratio = load(factors, b, 0) * lengths[i, b] / sqrt(u * u + v * v + w * w + 1e-12)
            _push(x, q, ratio - 1, u, v, w)
        for t in range(count):
            for d in range(size):
                points[i, t, d] = x[d, t]


@register_jitable(inline="always")
def _push(x: np.ndarray, d: int, amount: Any, u: Any, v: Any, w: Any) -> None:
    store(x, d, 0, load(x, d, 0) + amount * u)
    store(x, d + 1, 0, load(x, d + 1, 0) + amount * v)
    store(x, d + 2, 0, load(x, d + 2, 0) + amount * w)
