"""The skeleton fit: move each hypothesis onto the observed rays and to a body's bone lengths.

A hypothesis is a Gaussian over the pose and the root's place. That a keypoint lies on its ray is
linear in both, so it is a Kalman update. Lengths are not, and are met by Gauss-Seidel sweeps in
which a link pulls on all coordinates through the covariance. The hypotheses of a frame share that
covariance and run side by side in vector lanes, with their weighted mean in the last lane.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numba.extending import register_jitable

from posekin.body.skeleton import Skeleton
from posekin.lifting.experts import Proposal
from posekin.numerics.simd import WIDTH, aligned, load, sqrt, store, total

SWEEPS = 5
SLACK = 0.012  # body sizes by which even a bone may give, as its length is only an estimate
SLACK_PER_NOISE = 0.5
LEAST_NOISE = 0.004  # body sizes
RECOUNT = 2.5  # the trend has used the rays already, so here their noise counts this much more
_OUTLIER = 12.0  # squared standard deviations, beyond which a ray loses its hold
_MEAN = WIDTH - 1


@dataclass(frozen=True)
class Fit:
    """For n frames, in the frame and units of their `Proposal`.

    Attributes:
        poses: (n, T, K, 3).
        roots: (n, T, 3) from the camera.
        variances: (n, K, 3) within a hypothesis.
        misfit: (n,) the mean squared distance of the rays from the mixture, in standard deviations.
        pull, stiffness: (n, B) first and second derivative of the log likelihood by each length.
    """

    poses: np.ndarray
    roots: np.ndarray
    variances: np.ndarray
    misfit: np.ndarray
    pull: np.ndarray
    stiffness: np.ndarray


def fit(
    proposal: Proposal,
    correlation: np.ndarray,
    rays: np.ndarray,
    noise: np.ndarray,
    skeleton: Skeleton,
    lengths: np.ndarray,
) -> Fit:
    """Fit to `rays` (n, K, 2), NaN where unseen, of `noise` (n, K), and to `lengths` (n, B)."""
    n, count, K, _ = proposal.poses.shape
    size = 3 * K + 3
    weights = np.zeros((n, WIDTH), np.float32)
    weights[:, :count] = proposal.weights
    states = np.zeros((n, count, size), np.float32)
    states[..., :-3] = proposal.poses.reshape(n, count, -1)
    spread = aligned(n, size, np.float32)
    spread[:, : 3 * K] = proposal.spread.reshape(n, -1)
    joint = aligned(size, size, np.float32)
    joint[: 3 * K, : 3 * K] = correlation
    joint[3 * K :, 3 * K : size] = np.eye(3)
    slack = skeleton.slack**2 + SLACK**2 + (SLACK_PER_NOISE * noise.min(axis=1, keepdims=True)) ** 2
    doubt = (RECOUNT * noise) ** 2 + LEAST_NOISE**2
    misfit, pulls = np.empty(n, np.float32), np.empty((n, len(skeleton.links), 2), np.float32)
    _fit(
        states, weights, spread, joint, rays, doubt.astype(np.float32),
        3 * skeleton.links, lengths.astype(np.float32), slack.astype(np.float32),
        aligned(size + 1 + 3 * len(skeleton.links), size, np.float32),
        aligned(size + 3 * len(skeleton.links), WIDTH, np.float32), misfit, pulls,
    )  # fmt: skip
    poses, variances = states[..., :-3].reshape(n, count, K, 3), spread[:, : 3 * K].reshape(n, K, 3)
    return Fit(poses, states[..., -3:], variances, misfit, pulls[..., 0], pulls[..., 1])


@njit(cache=True, nogil=True, error_model="numpy")
def _fit(
    states: np.ndarray,
    weights: np.ndarray,
    spread: np.ndarray,
    joint: np.ndarray,
    rays: np.ndarray,
    noise: np.ndarray,
    links: np.ndarray,
    lengths: np.ndarray,
    slack: np.ndarray,
    P: np.ndarray,
    x: np.ndarray,
    misfit: np.ndarray,
    pulls: np.ndarray,
) -> None:
    """Update `states` in place, and turn `spread` into variances. P and x are scratch space."""
    n, count, size = states.shape
    for i in range(n):
        for d in range(size):
            for t in range(WIDTH):
                x[d, t] = states[i, min(t, count - 1), d]
            x[d, _MEAN] = total(load(x, d, 0) * load(weights, i, 0))
        depth = _place(x, rays[i], size - 3)
        spread[i, size - 3], spread[i, size - 2], spread[i, size - 1] = 0.3, 0.3, 0.15 * depth
        for d in range(size):
            for e in range(0, size, WIDTH):
                store(P, d, e, load(joint, d, e) * load(spread, i, e) * spread[i, d])
        misfit[i] = _meet_rays(x, P, size, rays[i], noise[i])
        _meet_lengths(x, P, size, links, lengths[i], slack[i], load(weights, i, 0), pulls[i])
        for d in range(size):
            spread[i, d] = max(P[d, d], 0)
            for t in range(count):
                states[i, t, d] = x[d, t]


@register_jitable(error_model="numpy")
def _place(x: np.ndarray, rays: np.ndarray, root: int) -> float:
    """Put the root where the mean pose appears as large as the rays spread. Returns its depth."""
    count = u = v = across = down = away = seen = shown = 0.0
    for k in range(len(rays)):
        if not np.isnan(rays[k, 0]):
            a, b = x[3 * k, _MEAN], x[3 * k + 1, _MEAN]
            count, u, v = count + 1, u + rays[k, 0], v + rays[k, 1]
            across, down, away = across + a, down + b, away + x[3 * k + 2, _MEAN]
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
            squared = x[size, _MEAN] ** 2 / variance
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
    weights: np.ndarray,
    pulls: np.ndarray,
) -> None:
    """Below row `size`, x holds each link's force, and P how the state yields to it."""
    for b in range(len(links)):
        for c in range(3):
            for t in range(WIDTH):
                x[size + 3 * b + c, t] = 0
            for e in range(0, size, WIDTH):
                change = load(P, links[b, 0] + c, e) - load(P, links[b, 1] + c, e)
                store(P, size + 3 * b + c, e, change)
    for _ in range(SWEEPS):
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
            pulls[b, 0], pulls[b, 1] = -total(force * weights), total(weights / give)
            # A force turns its link as well as stretching it, and must not turn it too far.
            damping = length / (length + sqrt(force * force) * softest)
            du = (force * u - load(x, f, 0)) * damping
            dv = (force * v - load(x, f + 1, 0)) * damping
            dw = (force * w - load(x, f + 2, 0)) * damping
            for c in range(3):
                store(x, f + c, 0, load(x, f + c, 0) + (du if c == 0 else dv if c == 1 else dw))
            for d in range(size):
                store(x, d, 0, load(x, d, 0) + du * P[f, d] + dv * P[f + 1, d] + dw * P[f + 2, d])
