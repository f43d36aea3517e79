"""The skeleton fit: move a guess and its hypotheses onto the observed rays and to a body's bones.

A guess is a Gaussian over the pose and the root's place. That a keypoint lies on its ray is linear
in both, so it is a Kalman update. Lengths are not, and are met by Gauss-Seidel sweeps in which a
link pulls on all coordinates through the covariance. The hypotheses of a frame share its gains.
"""

from dataclasses import dataclass

import numpy as np
from numba.extending import register_jitable

from posekin.body.skeleton import Skeleton
from posekin.lifting.settings import Settings
from posekin.lifting.trend import Guess
from posekin.numerics.simd import WIDTH, aligned, load, store
from posekin.storage.compiled import compiled

MOST_TOGETHER = 36  # keypoints; the work is cubic in them, so more are fitted in groups
_SWEEPS = 4
_OUTLIER = np.float32(12)  # squared standard deviations, beyond which a ray loses its hold
_ZERO, _ONE = np.array([0, 1], np.float32)


@dataclass(frozen=True)
class Fit:
    """For n frames, in the camera's frame and in body sizes.

    Attributes:
        points: (n, 1 + T, K, 3) the best guess, then the hypotheses.
        variances: (n, K, 3) about the root.
        misfit: (n,) the mean squared distance of the rays from the guess, in standard deviations.
        pull, stiffness: (n, B) first and second derivative of the log likelihood by each length.
    """

    points: np.ndarray
    variances: np.ndarray
    misfit: np.ndarray
    pull: np.ndarray
    stiffness: np.ndarray


def fit(
    guess: Guess,
    errors: np.ndarray,
    covariance: np.ndarray,
    lengths: np.ndarray,
    skeleton: Skeleton,
    settings: Settings,
) -> Fit:
    """Fit a `guess`, and that guess with each of its `errors` (n, T, 3K), to `lengths` (n, B)."""
    (n, K, _), B = guess.poses.shape, len(skeleton.links)
    least = guess.noise.min(axis=1, keepdims=True)
    slack = (skeleton.slack**2 + settings.slack**2).astype(np.float32)
    slack = slack + (settings.slack_per_noise * least) ** 2
    noise = guess.noise**2 + settings.least_noise**2
    given = guess.poses, guess.scales, errors, guess.turns, guess.rays, noise, lengths, slack
    arrays = [np.ascontiguousarray(array, np.float32) for array in given]
    points = np.empty((n, 1 + errors.shape[1], K, 3), np.float32)
    variances = np.empty_like(arrays[0])
    misfit, pulls = np.zeros(n, np.float32), np.zeros((2, n, B), np.float32)
    for group in _groups(skeleton):
        values, size = (3 * group[:, None] + np.arange(3)).ravel(), 3 * len(group) + 3
        joint = aligned(size, size, np.float32)
        joint[:-3, : size - 3] = covariance[values[:, None], values]
        # The root may move across and in depth, unless that would part the groups.
        freedom = 1 if len(group) == K else 1e-3
        joint[-3:, size - 3 : size] = freedom * np.diag([0.3, 0.3, 0.15]) ** 2
        place = np.full(K, -1)
        place[group] = np.arange(len(group))
        inside = np.flatnonzero((place[skeleton.links] >= 0).all(axis=1))
        links = np.column_stack([place[skeleton.links[inside]], inside])
        scratch = (aligned(rows, size, np.float32) for rows in (size, 3 + 3 * B, points.shape[1]))
        _fit(*arrays, group, links, joint, *scratch, points, variances, misfit, pulls)
    return Fit(points, variances, misfit, *pulls)


def _groups(skeleton: Skeleton) -> list[np.ndarray]:
    """The keypoints in as few groups as may be, with branches kept together."""
    if len(skeleton) <= MOST_TOGETHER:
        return [np.arange(len(skeleton))]
    order = [int(skeleton.tree[0, 0])]
    for parent, child in skeleton.tree:
        order.insert(order.index(parent) + 1, child)
    return np.array_split(order, -(-len(order) * 3 // (2 * MOST_TOGETHER)))


@compiled(error_model="numpy")
def _fit(
    poses: np.ndarray,
    scales: np.ndarray,
    errors: np.ndarray,
    turns: np.ndarray,
    rays: np.ndarray,
    noise: np.ndarray,
    lengths: np.ndarray,
    slack: np.ndarray,
    group: np.ndarray,
    links: np.ndarray,
    joint: np.ndarray,
    P: np.ndarray,
    work: np.ndarray,
    x: np.ndarray,
    points: np.ndarray,
    variances: np.ndarray,
    misfit: np.ndarray,
    pulls: np.ndarray,
) -> None:
    """A row of x is the `group`'s coordinates and then the root's, and P is their covariance."""
    root, shown, forces = 3 * len(group), links.copy(), np.empty((len(links), 3), np.float32)
    for i in range(len(poses)):
        across, down, depth, count = _place(poses[i], rays[i])
        for j, k in enumerate(group):
            for c in range(3):
                x[0, 3 * j + c], work[0, 3 * j + c] = poses[i, k, c], scales[i, k, c]
                for t in range(1, len(x)):
                    x[t, 3 * j + c] = poses[i, k, c] + scales[i, k, c] * errors[i, t - 1, 3 * k + c]
        for t in range(len(x)):
            x[t, root], x[t, root + 1], x[t, root + 2] = across, down, depth
        work[0, root], work[0, root + 1], work[0, root + 2] = 1, 1, depth
        for d in range(len(P)):
            for e in range(0, len(P), WIDTH):
                store(P, d, e, load(joint, d, e) * load(work, 0, e) * work[0, d])
        for j, k in enumerate(group):
            if not np.isnan(rays[i, k, 0]):
                misfit[i] += _meet_ray(x, P, work, 3 * j, rays[i, k], noise[i, k]) / (2 * count)
        n_shown = 0
        for b in range(len(links)):  # a link with an unseen end tells little, and is left out
            p, q = 3 * links[b, 0], 3 * links[b, 1]
            if np.isnan(rays[i, group[links[b, 0]], 0] + rays[i, group[links[b, 1]], 0]):
                continue
            for c in range(3):
                for e in range(0, len(P), WIDTH):
                    store(work, 3 + 3 * n_shown + c, e, load(P, p + c, e) - load(P, q + c, e))
            shown[n_shown, 0], shown[n_shown, 1], shown[n_shown, 2] = p, q, links[b, 2]
            n_shown += 1
        for t in range(len(x) - 1, -1, -1):
            _meet_lengths(x, t, work, shown[:n_shown], lengths[i], slack[i], forces, pulls[:, i])
        for j, k in enumerate(group):
            d = 3 * j
            for c in range(3):
                u, v, w = turns[i, 0, c], turns[i, 1, c], turns[i, 2, c]
                variance = u * u * P[d, d] + v * v * P[d + 1, d + 1] + w * w * P[d + 2, d + 2]
                variances[i, k, c] = max(variance, _ZERO)
                for t in range(len(x)):
                    flat = u * (x[t, d] + x[t, root]) + v * (x[t, d + 1] + x[t, root + 1])
                    points[i, t, k, c] = flat + w * (x[t, d + 2] + x[t, root + 2])


@register_jitable(error_model="numpy")
def _place(pose: np.ndarray, rays: np.ndarray) -> tuple[float, float, float, float]:
    """The root at which `pose` appears as large as the rays spread, and the number of rays."""
    count = u = v = across = down = away = seen = shown = 0.0
    for k in range(len(rays)):
        if not np.isnan(rays[k, 0]):
            a, b = pose[k, 0], pose[k, 1]
            count, u, v = count + 1, u + rays[k, 0], v + rays[k, 1]
            across, down, away = across + a, down + b, away + pose[k, 2]
            seen, shown = seen + rays[k, 0] ** 2 + rays[k, 1] ** 2, shown + a * a + b * b
    depth = np.sqrt((shown - (across**2 + down**2) / count) / (seen - (u * u + v * v) / count))
    return (depth * u - across) / count, (depth * v - down) / count, depth - away / count, count


@register_jitable(error_model="numpy")
def _meet_ray(
    x: np.ndarray, P: np.ndarray, gains: np.ndarray, d: int, ray: np.ndarray, noise: np.float32
) -> float:
    """Condition the keypoint at `d` on across = ray × depth. Returns its squared misfit."""
    root, misfit, first = len(P) - 3, 0.0, _ZERO
    for c in range(2):
        q = ray[c]
        g = gains[1]
        shared = c * (g[d + c] + g[root + c] - q * (g[d + 2] + g[root + 2]))
        for e in range(0, len(P), WIDTH):
            depth = load(P, d + 2, e) + load(P, root + 2, e)
            gain = load(P, d + c, e) + load(P, root + c, e) - depth * q
            store(gains, 1 + c, e, gain - load(gains, 1, e) * (shared * first) if c else gain)
        g = gains[1 + c]
        variance = max(g[d + c] + g[root + c] - q * (g[d + 2] + g[root + 2]), _ZERO) + noise
        for t in range(len(x)):
            miss = (x[t, d + 2] + x[t, root + 2]) * q - x[t, d + c] - x[t, root + c]
            if t == 0:
                misfit += miss * miss / variance
                trust = _ONE / max(variance, miss * miss / _OUTLIER)
            for e in range(0, len(P), WIDTH):
                store(x, t, e, load(x, t, e) + load(gains, 1 + c, e) * (miss * trust))
        first = first if c else trust
    for row in range(len(P)):
        a, b = gains[1, row] * first, gains[2, row] * trust
        for e in range(0, len(P), WIDTH):
            store(P, row, e, load(P, row, e) - load(gains, 1, e) * a - load(gains, 2, e) * b)
    return misfit


@register_jitable(error_model="numpy", fastmath=True)
def _meet_lengths(
    x: np.ndarray,
    t: int,
    Y: np.ndarray,
    links: np.ndarray,
    lengths: np.ndarray,
    slack: np.ndarray,
    forces: np.ndarray,
    pulls: np.ndarray,
) -> None:
    """From its row 3, Y holds how the state yields to each link's force along each axis."""
    forces[:] = 0
    for _ in range(_SWEEPS):
        for b in range(len(links)):
            i, j, link, f = links[b, 0], links[b, 1], links[b, 2], 3 + 3 * b
            u, v, w = x[t, i] - x[t, j], x[t, i + 1] - x[t, j + 1], x[t, i + 2] - x[t, j + 2]
            length = np.sqrt(u * u + v * v + w * w + np.float32(1e-12))
            u, v, w = u / length, v / length, w / length
            # How the link would yield along itself, to a unit force and to its present one.
            give, given, softest = slack[link], _ZERO, _ZERO
            for c in range(3):
                along = u * (Y[f + c, i] - Y[f + c, j]) + v * (Y[f + c, i + 1] - Y[f + c, j + 1])
                along += w * (Y[f + c, i + 2] - Y[f + c, j + 2])
                give += along * (u if c == 0 else v if c == 1 else w)
                softest += Y[f + c, i + c] - Y[f + c, j + c]
                given += along * forces[b, c]
            force = (lengths[link] - length + given) / give
            pulls[0, link], pulls[1, link] = -force, _ONE / give
            # A force turns its link as well as stretching it, and must not turn it too far.
            damping = length / (length + abs(force) * softest)
            du, dv = (force * u - forces[b, 0]) * damping, (force * v - forces[b, 1]) * damping
            dw = (force * w - forces[b, 2]) * damping
            forces[b, 0] += du
            forces[b, 1] += dv
            forces[b, 2] += dw
            for e in range(0, x.shape[1], WIDTH):
                moved = load(Y, f, e) * du + load(Y, f + 1, e) * dv + load(Y, f + 2, e) * dw
                store(x, t, e, load(x, t, e) + moved)
