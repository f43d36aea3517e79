"""Compiled loops: align a pose to the Gaussians of similar examples, and condition on it."""

import math

import numpy as np

from posekin.storage.compiled import compiled

TAIL = 8.0  # degrees of freedom: each Gaussian is read as a Student t, so one bad point is survived
FAST = {"reassoc", "contract", "arcp", "nsz"}  # everything that keeps NaN meaningful
kernel = compiled(fastmath=FAST, error_model="numpy")
inlined = compiled(fastmath=FAST, error_model="numpy", inline="always")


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

    `moved` gets the result, 0 where missing, `turn` the rotation, and `work[2, :2]` the centres of
    the pose and the target. The rest of `work` (3, 4, 4), and `cross` (C, C), is scratch space.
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
def _marginalise(precision: np.ndarray, missing: np.ndarray, m: int, gains: np.ndarray) -> float:
    """Set `gains[:m]` to P[a, a]^-1 P[a], for a = `missing[:m]`, and its columns a to P[a, a]^-1.

    Returns log det P[a, a] / 2.
    """
    width, half_log = precision.shape[1], 0.0
    for a in range(m):
        for j in range(width):
            gains[a, j] = precision[missing[a], j]
    for a in range(m):  # Gauss-Jordan, in place
        source, column = gains[a], missing[a]
        pivot, source[column] = source[column], 1
        half_log += 0.5 * math.log(pivot)
        for j in range(width):
            source[j] /= pivot
        for b in range(m):
            if b != a:
                row = gains[b]
                factor, row[column] = row[column], 0
                for j in range(width):
                    row[j] -= factor * source[j]
    return half_log


@kernel
def _solve(blocks: np.ndarray, vectors: np.ndarray, solved: np.ndarray) -> None:
    """For each of K symmetric `blocks` (3, 3, K), by L D L': the solution, then its determinant."""
    for k in range(blocks.shape[2]):
        x, y, z = vectors[0, k], vectors[1, k], vectors[2, k]
        xx = blocks[0, 0, k]
        yx, zx = blocks[1, 0, k] / xx, blocks[2, 0, k] / xx
        yy = blocks[1, 1, k] - yx * yx * xx
        zy = (blocks[2, 1, k] - zx * yx * xx) / yy
        zz = blocks[2, 2, k] - zx * zx * xx - zy * zy * yy
        y -= yx * x
        z = (z - zx * x - zy * y) / zz
        y = y / yy - zy * z
        solved[0, k], solved[1, k], solved[2, k] = x / xx - yx * y - zx * z, y, z
        solved[3, k] = xx * yy * zz


@kernel
def explain(
    poses: np.ndarray, given: np.ndarray, nearest: np.ndarray, means: np.ndarray,
    precisions: np.ndarray, offsets: np.ndarray, rotate: bool, costs: np.ndarray,
    distances: np.ndarray, details: np.ndarray,
) -> None:  # fmt: skip
    """Score each of `poses` (n, C, K) by its `nearest` (n, T) Gaussians: see `shapes.Explanation`.

    `given` also has the points that are hidden in `poses`. Unless `details` (n, K, C + 2) is empty,
    it gets each point's expected place, variance and surprise.
    """
    _, n_dims, n_keypoints = poses.shape
    n, width = precisions.shape[1:]
    work, small, missing = np.zeros((3, 4, 4)), np.zeros((2, n_dims, n_dims)), np.zeros(n, np.intp)
    moved, gains = np.zeros((n_dims, n_keypoints), np.float32), np.zeros((n + 3, width), np.float32)
    blocks, rows = np.zeros((3, 3, n_keypoints)), np.zeros((9, n_keypoints))
    turn, cross, off, pull, likeliest = small[0], small[1], gains[n], gains[n + 1], gains[n + 2]
    vectors, solved, totals, place = rows[:3], rows[3:7], rows[7], np.zeros(3)
    blocks[2, 2] = 1  # which 2D keeps
    for i in range(len(poses)):
        pose, least, m = poses[i], np.inf, 0
        for c in range(n_dims):
            for k in range(n_keypoints):
                if pose[c, k] != pose[c, k]:
                    missing[m], m = c * n_keypoints + k, m + 1
        n_missing = m // n_dims
        for g in nearest[i]:
            mean, precision = means[g], precisions[g]
            scale = align(pose, mean, rotate, moved, work, turn, cross)
            for c in range(n_dims):
                for k in range(n_keypoints):
                    is_seen = pose[c, k] == pose[c, k]
                    off[c * n_keypoints + k] = moved[c, k] - mean[c, k] if is_seen else 0
            cost = offsets[g] + _marginalise(precision, missing, m, gains)
            for a in range(m):
                dot = np.float32(0)
                for j in range(width):
                    dot += gains[a, j] * off[j]
                likeliest[a] = -dot
            for a in range(m):
                off[missing[a]] = likeliest[a]
            distance = 0.0
            for a in range(n):
                dot = np.float32(0)
                for j in range(width):
                    dot += precision[a, j] * off[j]
                pull[a], distance = dot, distance + dot * off[a]
            cost += 0.5 * (TAIL + n - m) * math.log1p(max(distance, 0.0) / TAIL)
            if not cost >= least:
                fade = math.exp(0.5 * (cost - least))
                for k in range(n_keypoints):
                    totals[k] = totals[k] * fade if fade > 0 else 0.0
                least, costs[i], distances[i] = cost, cost, distance
            weight = math.exp(0.5 * (least - cost))  # tempered, so that estimates change smoothly
            if len(details) == 0 or not weight > 0.02:
                continue

            # A seen point has its block of the marginal precision, and the pull on it. A hidden
            # one has its covariance, and its offset from its likeliest place.
            for c in range(n_dims):
                for d in range(c + 1):
                    x, y = c * n_keypoints, d * n_keypoints
                    for k in range(n_keypoints):
                        blocks[c, d, k] = precision[x + k, y + k]
                    for a in range(m):
                        for k in range(n_keypoints):
                            blocks[c, d, k] -= precision[missing[a], x + k] * gains[a, y + k]
                    for a in range(n_missing):
                        blocks[c, d, missing[a]] = gains[c * n_missing + a, y + missing[a]]
                for k in range(n_keypoints):
                    vectors[c, k] = pull[c * n_keypoints + k]
                for k in missing[:n_missing]:
                    offset = work[2, 1, c] - mean[c, k] - off[c * n_keypoints + k]
                    for d in range(n_dims):
                        offset += scale * turn[c, d] * (given[i, d, k] - work[2, 0, d])
                    vectors[c, k] = offset if offset == offset else 0.0
            _solve(blocks, vectors, solved)
            for k in range(n_keypoints):
                is_seen, surprise = pose[0, k] == pose[0, k], 0.0
                for c in range(n_dims):
                    surprise += solved[c, k] * vectors[c, k]
                    place[c] = mean[c, k] + off[c * n_keypoints + k] - is_seen * solved[c, k]
                volume = max(solved[3, k], 1e-30)
                volume = math.sqrt(volume) if n_dims == 2 else np.cbrt(volume)
                totals[k] += weight
                share, found = weight / totals[k], details[i, k]
                for c in range(n_dims):
                    there = work[2, 0, c]
                    for d in range(n_dims):
                        there += turn[d, c] * (place[d] - work[2, 1, d]) / scale
                    found[c] += share * (there - found[c])
                found[n_dims] += share * ((1 / volume if is_seen else volume) - found[n_dims])
                found[n_dims + 1] += share * (surprise - found[n_dims + 1])


@kernel
def best_fits(parts: np.ndarray, spreads: np.ndarray, nearest: np.ndarray) -> None:
    """Fill `nearest` (n, T) with the columns in which the sum of squared `parts` (n, P, M) over
    `spreads` (n, M) is greatest."""
    fit, best = np.zeros(parts.shape[2], np.float32), np.zeros(nearest.shape[1], np.float32)
    for i in range(len(parts)):
        fit[:], best[:], nearest[i] = 0, -1, 0
        for part in range(parts.shape[1]):
            for g in range(len(fit)):
                fit[g] += parts[i, part, g] ** 2 / max(spreads[i, g], np.float32(1e-6))
        for g in range(len(fit)):
            if fit[g] > best[-1]:
                place = len(best) - 1
                while place and fit[g] > best[place - 1]:
                    best[place], nearest[i, place] = best[place - 1], nearest[i, place - 1]
                    place -= 1
                best[place], nearest[i, place] = fit[g], g
