"""Fit the built-in human's movement statistics: python scripts/fit_movements.py cmu_train.npz

The motion is the CMU Graphics Lab's (mocap.cs.cmu.edu, funded by NSF EIA-0196217), in Bruce
Hahne's BVH conversion, retargeted to 15 keypoints at 30 Hz.
"""

import sys

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dct

from posekin.body.human import limbs, stance
from posekin.body.human.movements import STATISTICS, Movements

WINDOW, N_HARMONICS, N_CODES = 12, 7, 112
N_COMPONENTS, RANK, N_SUCCESSORS = 1100, 16, 16
FEWEST_WINDOWS = 24  # in a component, so that none stands for one recorded moment
GLITCH = 0.25  # metres per frame², far past what a limb can do
STEPS = {"basis": 1 / 2048, "means": 0.01, "factors": 0.01}


def windows_of(clips):
    """Every window free of glitches (n, WINDOW, 49), and the row half a window later, or -1."""
    windows, places, offset = [], [], 0
    for clip in clips:
        jolt = np.linalg.norm(np.diff(clip, 2, axis=0), axis=2).max(axis=1)
        sound = sliding_window_view(np.pad(jolt, 1), WINDOW).max(axis=1) < GLITCH
        stances = stance.describe(clip).astype(np.float32)
        windows.append(sliding_window_view(stances, WINDOW, axis=0)[sound].transpose(0, 2, 1))
        places.append(offset + np.flatnonzero(sound))
        offset += len(clip)
    places = np.concatenate(places)
    row_at = np.full(offset, -1)
    row_at[places] = np.arange(len(places))
    return np.concatenate(windows), row_at[places + WINDOW // 2]


def principal_movements(windows):
    """The mean stance, and smooth principal axes that a mirror either keeps or negates."""
    centre = windows.mean(axis=(0, 1), dtype=float)
    centre = ((centre + stance.mirrored(centre)) / 2).astype(np.float32)
    harmonics = dct(np.eye(WINDOW, dtype=np.float32), norm="ortho", axis=0)[:N_HARMONICS]
    smooth = harmonics @ (windows - centre)
    both = np.concatenate([smooth, stance.mirrored(smooth)]).reshape(2 * len(windows), -1)
    axes = np.linalg.eigh((both.T @ both).astype(float))[1][:, : -N_CODES - 1 : -1]
    basis = (harmonics.T @ axes.T.reshape(N_CODES, N_HARMONICS, -1)).astype(np.float32)
    return centre, basis, np.sign((basis * stance.mirrored(basis)).sum(axis=(1, 2)))


def cluster(codes, parity, n_components, rng):
    """k-means in which a window may join a cluster as its mirror image: labels below 2 M."""
    means = codes[rng.choice(len(codes), n_components, replace=False)]
    for round_ in range(30):
        both = np.r_[means, means * parity]
        half_norms = (both**2).sum(axis=1) / 2
        parts = np.array_split(codes, 50)
        labels = np.concatenate([(part @ both.T - half_norms).argmax(axis=1) for part in parts])
        groups = members(codes, labels, parity, len(means))
        if min(map(len, groups)) >= FEWEST_WINDOWS and round_ >= 20:
            break
        groups = [group for group in groups if len(group) >= FEWEST_WINDOWS]
        widest = np.argsort([-len(group) * group.var(axis=0).sum() for group in groups])
        for i in widest[: (n_components - len(groups)) * (round_ < 15)]:
            if len(groups[i]) >= 2.5 * FEWEST_WINDOWS:
                along = np.linalg.svd(groups[i] - groups[i].mean(axis=0), False)[0][:, 0]
                groups[i], half = np.array_split(groups[i][along.argsort()], 2)
                groups.append(half)
        means = np.array([group.mean(axis=0) for group in groups])
    return labels, groups


def members(codes, labels, parity, n_components):
    upright = np.where(labels[:, None] < n_components, codes, codes * parity)
    return [upright[labels % n_components == i] for i in range(n_components)]


def successors_of(labels, later, n_components):
    """Evenly spaced picks among the components that really followed each one."""
    table = np.empty((n_components, N_SUCCESSORS), np.int16)
    for i, row in enumerate(table):
        rows = np.flatnonzero((labels % n_components == i) & (later >= 0))
        seen = np.sort((labels[later[rows]] + labels[rows] - i) % (2 * n_components))
        picks = ((np.arange(N_SUCCESSORS) + 0.5) / N_SUCCESSORS * len(seen)).astype(int)
        row[:] = seen[picks] if len(seen) else i
    return table


def fit(clips, n_components=N_COMPONENTS):
    """`Movements` from clips (n, 15, 3) of the built-in human's keypoints."""
    windows, later = windows_of(clips)
    centre, basis, parity = principal_movements(windows)
    codes = (windows - centre).reshape(len(windows), -1) @ basis.reshape(N_CODES, -1).T
    labels, groups = cluster(codes, parity, n_components, np.random.default_rng(0))
    means = np.array([group.mean(axis=0) for group in groups])
    factors = []
    for group, mean in zip(groups, means, strict=True):
        _, sizes, axes = np.linalg.svd(group - mean, full_matrices=False)
        factors.append((sizes[:, None] * axes)[:RANK] / len(group) ** 0.5)
    counts = np.array([len(group) for group in groups], np.int16)
    successors = successors_of(labels, later, len(groups))
    return Movements(centre, basis, parity, means, np.array(factors), counts, successors)


if __name__ == "__main__":
    with np.load(sys.argv[1]) as data:
        assert tuple(data["keypoints"]) == limbs.KEYPOINTS and data["fps"] == limbs.FPS
        clips = np.split(data["positions"], np.flatnonzero(np.diff(data["clip"])) + 1)
    fit(clips).save(STATISTICS, STEPS)
    print(f"Wrote {STATISTICS}: {STATISTICS.stat().st_size:,} bytes")
