"""Recognise the poses that a model was trained on, without keeping them.

A hash squeezes 16 distances of 12 bits into 64 bits, so countless poses share it and none can be
read back. A row that shows too little for that has the hash 0, which matches nothing.
"""

import numpy as np

from posekin.poses.poses import Poses

_KEPT = 4096
_N_POINTS = 8
_PRECISION = 4000  # steps per unit of relative distance: finer than any two real frames agree


def fingerprints(library: Poses) -> np.ndarray:
    """The smallest few thousand `row_hashes`: a sample that depends only on the poses."""
    return np.setdiff1d(row_hashes(library.positions), [0])[:_KEPT]


def is_among(hashes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """(n,) which `row_hashes` are those of `known` poses."""
    return np.isin(hashes, known) & (hashes != 0)


def row_hashes(positions: np.ndarray) -> np.ndarray:
    """(n,) integers for poses (n, K, 3), the same wherever they stand and in whatever units."""
    if (n_rows := -(-3 * _N_POINTS // (2 * positions.shape[1]))) > 1:  # too few: add the next rows'
        positions = np.hstack([np.roll(positions, -shift, axis=0) for shift in range(n_rows)])
    scattered = np.argsort(np.arange(positions.shape[1]) * 0.618034 % 1)
    first = np.isnan(positions[..., 0])[:, scattered].argsort(axis=1, kind="stable")[:, :_N_POINTS]
    some = positions[np.arange(len(positions))[:, None], scattered[first]].astype(float)
    spans = np.hstack([np.linalg.norm(some - np.roll(some, k, axis=1), axis=2) for k in (1, 3)])
    steps = np.nan_to_num(np.rint(_PRECISION * spans / (spans.max(axis=1, keepdims=True) + 1e-300)))
    powers = np.cumprod(np.full(steps.shape[1], 0x5851F42D4C957F2D, np.int64))  # wraps around
    return steps.astype(np.int64) @ powers
