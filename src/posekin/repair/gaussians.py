"""Compiled loops: align a pose to the Gaussians of similar examples, and condition on it."""

import math

import numpy as np
from numba import njit

TAIL = 8.0  # degrees of freedom: each Gaussian is read as a Student t, so one bad point is survived
FAST = {"reassoc", "contract", "arcp", "nsz"}  # everything that keeps NaN meaningful
kernel = njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy")


@kernel
def _eliminate(matrix: np.ndarray, pivot: int) -> None:
    """One step of Gauss-Jordan. On a precision matrix, this marginalises one coordinate."""
    source = matrix[pivot]
    for i in range(len(matrix)):
        if i != pivot:
            row = matrix[i]
            factor = row[pivot] / source[pivot]
            for j in range(len(row)):
                row[j] -= factor * source[j]


@kernel
def _rotation(cross: np.ndarray, turn: np.ndarray, work: np.ndarray) -> None:
    """Set `turn` to the rotation that maximises trace(turn @ cross). 3D is Horn's quaternion."""
    if len(cross) == 2:
        cos, sin = cross[0, 0] + cross[1, 1] + 1e-30, cross[0, 1] - cross[1, 0]
        norm = math.sqrt(cos * cos + sin * sin)
        turn[0, 0] = turn[1, 1] = cos / norm
        turn[1, 0], turn[0, 1] = sin / norm, -sin / norm
        return
    trace, norm = cross[0, 0] + cross[1, 1] + cross[2, 2], 1e-30
    horn = work[0]
    for i in range(3):
        j, k = (i + 1) % 3, (i + 2) % 3
        horn[0, i + 1] = horn[i + 1, 0] = cross[j, k] - cross[k, j]
        for j in range(3):
            horn[i + 1, j + 1] = cross[i, j] + cross[j, i]
            norm += cross[i, j] ** 2
        horn[i + 1, i + 1] -= trace
    horn[0, 0] = trace
    for i in range(4):  # shifted, so that the wanted eigenvalue is the largest in size
        horn[i, i] += math.sqrt(norm)
    for step in range(10):  # the 1024th power is the top eigenvector's outer product
        old, new = work[step % 2], work[1 - step % 2]
        shrink = 1 / (old[0, 0] + old[1, 1] + old[2, 2] + old[3, 3]) ** 2
        for i in range(4):
            for j in range(4):
                total = 0.0
                for k in range(4):
                    total += old[i, k] * old[k, j]
                new[i, j] = total * shrink
    best = 0
    for i in range(4):
        if horn[i, i] > horn[best, best]:
            best = i
    q = horn[best]
    twice = 2 / (q[0] ** 2 + q[1] ** 2 + q[2] ** 2 + q[3] ** 2)
    for i in range(3):
        j, k = (i + 1) % 3, (i + 2) % 3
        turn[i, i] = 1 - twice * (q[j + 1] ** 2 + q[k + 1] ** 2)
        turn[i, j] = twice * (q[i + 1] * q[j + 1] - q[0] * q[k + 1])
        turn[j, i] = twice * (q[i + 1] * q[j + 1] + q[0] * q[k + 1])


@kernel
def align(
    pose: np.ndarray, target: np.ndarray, rotate: bool, moved: np.ndarray, work: np.ndarray,
    turn: np.ndarray, cross: np.ndarray,
) -> float:  # fmt: skip
    """Lay `pose` (C, K) on `target`, by the points that it has. Returns the scale.

    `moved` gets the result, 0 where missing, and `turn` the rotation.
    """
    n_dims, n_keypoints = pose.shape
    own = other = 1e-30
    for c in range(n_dims):
        count, here, there = 1e-30, 0.0, 0.0
        for k in range(n_keypoints):
            if pose[c, k] == pose[c, k]:
                count, here, there = count + 1, here + pose[c, k], there + target[c, k]
        work[2, 0, c], work[2, 1, c] = here / count, there / count
    for c in range(n_dims):
        for d in range(n_dims):
            total = 0.0
            for k in range(n_keypoints):
                a, b = pose[c, k] - work[2, 0, c], target[d, k] - work[2, 1, d]
                if a == a:
                    total, own, other = total + a * b, own + a * a, other + b * b
            cross[c, d], turn[c, d] = total, c == d
    if rotate:
        _rotation(cross, turn, work)
    scale = math.sqrt(other / own)
    for c in range(n_dims):
        for k in range(n_keypoints):
            total = work[2, 1, c]
            for d in range(n_dims):
                total += scale * turn[c, d] * (pose[d, k] - work[2, 0, d])
            moved[c, k] = total if total == total else 0.0
    return scale


@kernel
def align_all(poses: np.ndarray, target: np.ndarray, rotate: bool, moved: np.ndarray) -> None:
    """Lay each of `poses` (n, C, K) on `target`."""
    n_dims = poses.shape[1]
    work, small = np.zeros((3, 4, 4)), np.zeros((2, n_dims, n_dims))
    for i in range(len(poses)):
        align(poses[i], target, rotate, moved[i], work, small[0], small[1])


@kernel
def explain(
    poses: np.ndarray, nearest: np.ndarray, means: np.ndarray, precisions: np.ndarray,
    offsets: np.ndarray, rotate: bool, costs: np.ndarray, distances: np.ndarray,
    surprises: np.ndarray, expected: np.ndarray,
) -> None:  # fmt: skip
    """Judge each of `poses` (n, C, K) by its `nearest` (n, T) Gaussians.

    Fills `costs` and `distances` (n,), and unless they are empty `surprises` (n, K) and
    `expected` (n, K, C): see `shapes.Verdict`.
    """
    _, n_dims, n_keypoints = poses.shape
    n = n_dims * n_keypoints
    work, small = np.zeros((3, 4, 4)), np.zeros((2, n_dims, n_dims))
    width = precisions.shape[2]
    moved, vectors = np.zeros((n_dims, n_keypoints), np.float32), np.zeros((2, width), np.float32)
    scratch, back = np.zeros((n, width), np.float32), np.zeros(3)
    turn, off, pull = small[0], vectors[0], vectors[1]
    for i in range(len(poses)):
        pose, total, least = poses[i], 0.0, np.inf
        for m in nearest[i]:
            scale = align(pose, means[m], rotate, moved, work, turn, small[1])
            precision, cost, free = precisions[m], float(offsets[m]), n
            for c in range(n_dims):
                for k in range(n_keypoints):
                    j = c * n_keypoints + k
                    off[j] = moved[c, k] - means[m, c, k]
                    if pose[c, k] != pose[c, k]:
                        if free == n:
                            for a in range(n):
                                for b in range(width):
                                    scratch[a, b] = precision[a, b]
                            precision = scratch
                        off[j], free = 0, free - 1
                        cost += 0.5 * math.log(precision[j, j])
                        _eliminate(precision, j)
            distance = 0.0
            for a in range(n):
                dot = np.float32(0)
                for b in range(width):
                    dot += precision[a, b] * off[b]
                pull[a], distance = dot, distance + dot * off[a]
            cost += 0.5 * (TAIL + free) * math.log1p(max(distance, 0.0) / TAIL)
            if cost < least:
                total, least = total * math.exp(0.5 * (cost - least)) if total else 0.0, cost
                costs[i], distances[i] = cost, distance
            if len(surprises) == 0:
                continue
            weight = math.exp(0.5 * (least - cost))
            total += weight
            for k in range(n_keypoints):
                # Solve the point's own block of the precision, by LDL'. In 2D, z stands aside.
                x, y, z = k, k + n_keypoints, k + (n_dims - 1) * n_keypoints
                solid = n_dims - 2
                xx, yx, zx = precision[x, x], precision[y, x], solid * precision[z, x]
                yy, zy = precision[y, y] - yx * yx / xx, solid * precision[z, y] - zx * yx / xx
                zz = precision[z, z] - zx * zx / xx - zy * zy / yy
                along_y = pull[y] - yx / xx * pull[x]
                back[2] = (solid * pull[z] - zx / xx * pull[x] - zy / yy * along_y) / zz
                back[1] = (along_y - zy * back[2]) / yy
                back[0] = (pull[x] - yx * back[1] - zx * back[2]) / xx
                surprise = back[0] * pull[x] + back[1] * pull[y] + back[2] * pull[z]
                for c in range(n_dims):
                    place = means[m, c, k] + off[c * n_keypoints + k] - back[c]
                    back[c] = (place - work[2, 1, c]) / scale
                surprises[i, k] += weight / total * (surprise - surprises[i, k])
                for c in range(n_dims):
                    place = work[2, 0, c]
                    for d in range(n_dims):
                        place += turn[d, c] * back[d]
                    expected[i, k, c] += weight / total * (place - expected[i, k, c])
