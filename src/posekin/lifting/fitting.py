"""The skeleton fit: move each hypothesis onto the observed rays and to a body's bone lengths.

A hypothesis is a Gaussian over the pose and the root's place. That a keypoint lies on its ray is
linear in both, so it is a Kalman update. Lengths are not, and are met by Gauss-Seidel sweeps in
which a link pulls on all coordinates through the covariance. The hypotheses of a frame share that
covariance and run side by side in vector lanes, with the best guess in the first.
"""

from dataclasses import dataclass

import numpy as np
from numba.extending import register_jitable

from posekin.body.skeleton import Skeleton
from posekin.lifting.settings import Settings
from posekin.lifting.trend import Guess
from posekin.numerics.simd import WIDTH, after, aligned, load, sqrt, store, total, zeros
from posekin.storage.compiled import compiled

_SWEEPS = 5
_OUTLIER = 12.0  # squared standard deviations, beyond which a ray loses its hold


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
    size = 3 * K + 3
    spread = aligned(n, size, np.float32)
    spread[:, : 3 * K] = guess.scales.reshape(n, -1)
    joint = aligned(size, size, np.float32)
    joint[: 3 * K, : 3 * K] = covariance
    joint[3 * K :, 3 * K : size] = np.eye(3)
    least = guess.noise.min(axis=1, keepdims=True)
    slack = skeleton.slack**2 + settings.slack**2 + (settings.slack_per_noise * least) ** 2
    doubt = guess.noise**2 + settings.least_noise**2
    points = np.empty((n, 1 + errors.shape[1], K, 3), np.float32)
    misfit, pulls = np.empty(n, np.float32), np.empty((n, B, 2), np.float32)
    given = guess.poses.reshape(n, -1), errors, guess.turns, guess.rays, doubt, lengths, slack
    _fit(
        *(np.ascontiguousarray(array, np.float32) for array in given), spread, joint,
        3 * skeleton.links, aligned(size + 1 + 3 * B, size, np.float32),
        aligned(size + 1 + 3 * B, WIDTH, np.float32), points, misfit, pulls,
    )  # fmt: skip
    variances = spread[:, : 3 * K].reshape(n, K, 3) @ guess.turns**2
    return Fit(points, variances, misfit, pulls[..., 0], pulls[..., 1])


@compiled(error_model="numpy")
def _fit(
    poses: np.ndarray,
    errors: np.ndarray,
    turns: np.ndarray,
    rays: np.ndarray,
    noise: np.ndarray,
    lengths: np.ndarray,
    slack: np.ndarray,
    spread: np.ndarray,
    joint: np.ndarray,
    links: np.ndarray,
    P: np.ndarray,
    x: np.ndarray,
    points: np.ndarray,
    misfit: np.ndarray,
    pulls: np.ndarray,
) -> None:
    """Fill in `points`, and turn `spread` into variances. P and x are scratch space."""
    n, count, root = errors.shape
    size = root + 3
    for i in range(n):
        for d in range(root):
            store(x, d, 0, zeros(x) + poses[i, d])
        for t in range(count):
            for d in range(root):
                x[d, t + 1] += errors[i, t, d] * spread[i, d]
        depth = _place(x, rays[i], root)
        spread[i, root], spread[i, root + 1], spread[i, root + 2] = 0.3, 0.3, 0.15 * depth
        for d in range(size):
            for e in range(0, size, WIDTH):
                store(P, d, e, load(joint, d, e) * load(spread, i, e) * spread[i, d])
        misfit[i] = _meet_rays(x, P, size, rays[i], noise[i])
        _meet_lengths(x, P, size, links, lengths[i], slack[i], pulls[i])
        for k in range(root // 3):
            u = load(x, 3 * k, 0) + load(x, root, 0)
            v = load(x, 3 * k + 1, 0) + load(x, root + 1, 0)
            w = load(x, 3 * k + 2, 0) + load(x, root + 2, 0)
            for c in range(3):
                spread[i, 3 * k + c] = max(P[3 * k + c, 3 * k + c], 0)
                store(x, size, 0, u * turns[i, 0, c] + v * turns[i, 1, c] + w * turns[i, 2, c])
                for t in range(count + 1):
                    points[i, t, k, c] = x[size, t]


@register_jitable(error_model="numpy")
def _place(x: np.ndarray, rays: np.ndarray, root: int) -> float:
    """Put the root where the best guess appears as large as the rays spread. Returns its depth."""
    count = u = v = across = down = away = seen = shown = 0.0
    for k in range(len(rays)):
        if not np.isnan(rays[k, 0]):
            a, b = x[3 * k, 0], x[3 * k + 1, 0]
            count, u, v = count + 1, u + rays[k, 0], v + rays[k, 1]
            across, down, away = across + a, down + b, away + x[3 * k + 2, 0]
            seen, shown = seen + rays[k, 0] ** 2 + rays[k, 1] ** 2, shown + a * a + b * b
    depth = np.sqrt((shown - (across**2 + down**2) / count) / (seen - (u * u + v * v) / count))
    for t in range(WIDTH):
        x[root, t], x[root + 1, t] = (depth * u - across) / count, (depth * v - down) / count
        x[root + 2, t] = depth - away / count
    return depth


@register_jitable(error_model="numpy")
def _meet_rays(
    x: np.ndarray, P: np.ndarray, size: int, rays: np.ndarray, noise: np.ndarray
) -> float:
    """Condition on across = ray × depth, one coordinate at a time. Row `size` of P is the gain."""
    root, misfit, count = size - 3, 0.0, 0
    for k in range(len(rays)):
        for c in range(0 if np.isnan(rays[k, 0]) else 2):
            q, a, z = rays[k, c], 3 * k + c, 3 * k + 2
            for e in range(0, size, WIDTH):
                across = load(P, a, e) + load(P, root + c, e)
                store(P, size, e, across - (load(P, z, e) + load(P, root + 2, e)) * q)
            variance = P[size, a] + P[size, root + c] - q * (P[size, z] + P[size, root + 2])
            variance = max(variance, np.float32(0)) + noise[k]
            miss = (load(x, z, 0) + load(x, root + 2, 0)) * q - load(x, a, 0) - load(x, root + c, 0)
            store(x, size, 0, miss)
            squared = x[size, 0] ** 2 / variance
            misfit, count = misfit + squared, count + 1
            trust = np.float32(1 / (variance * max(1, squared / _OUTLIER)))
            for d in range(size):
                gain = P[size, d] * trust
                store(x, d, 0, load(x, d, 0) + miss * gain)
                for e in range(0, size, WIDTH):
                    store(P, d, e, load(P, d, e) - load(P, size, e) * gain)
    return misfit / count


@register_jitable(error_model="numpy")
def _meet_lengths(
    x: np.ndarray,
    P: np.ndarray,
    size: int,
    links: np.ndarray,
    lengths: np.ndarray,
    slack: np.ndarray,
    pulls: np.ndarray,
) -> None:
    """Below row `size`, x holds each link's force, and P how the state yields to it."""
    first = zeros(x) + 1 - after(zeros(x) + 1, 0)
    for b in range(len(links)):
        for c in range(3):
            store(x, size + 3 * b + c, 0, zeros(x))
            for e in range(0, size, WIDTH):
                change = load(P, links[b, 0] + c, e) - load(P, links[b, 1] + c, e)
                store(P, size + 3 * b + c, e, change)
    for _ in range(_SWEEPS):
        for b in range(len(links)):
            i, j, f = links[b, 0], links[b, 1], size + 3 * b
            u = load(x, i, 0) - load(x, j, 0)
            v = load(x, i + 1, 0) - load(x, j + 1, 0)
            w = load(x, i + 2, 0) - load(x, j + 2, 0)
            length = sqrt(u * u + v * v + w * w + 1e-12)
            u, v, w = u / length, v / length, w / length
            # How the link would yield along itself, to a unit force and to its present one.
            give, given, softest = u * 0 + slack[b], u * 0, np.float32(0)
            for c in range(3):
                along = u * (P[f + c, i] - P[f + c, j]) + v * (P[f + c, i + 1] - P[f + c, j + 1])
                along = along + w * (P[f + c, i + 2] - P[f + c, j + 2])
                give = give + along * (u if c == 0 else v if c == 1 else w)
                softest += P[f + c, i + c] - P[f + c, j + c]
                given = given + along * load(x, f + c, 0)
            force = (lengths[b] - length + given) / give
            pulls[b, 0], pulls[b, 1] = -total(force * first), total(first / give)
            # A force turns its link as well as stretching it, and must not turn it too far.
            damping = length / (length + sqrt(force * force) * softest)
            du = (force * u - load(x, f, 0)) * damping
            dv = (force * v - load(x, f + 1, 0)) * damping
            dw = (force * w - load(x, f + 2, 0)) * damping
            for c in range(3):
                store(x, f + c, 0, load(x, f + c, 0) + (du if c == 0 else dv if c == 1 else dw))
            for d in range(size):
                store(x, d, 0, load(x, d, 0) + du * P[f, d] + dv * P[f + 1, d] + dw * P[f + 2, d])
