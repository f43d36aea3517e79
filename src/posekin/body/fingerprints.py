"""Recognise the poses that a model was trained on, without keeping them."""

import numpy as np

from posekin.poses.poses import Poses

_KEPT = 4096
_PRECISION = 4000  # steps per unit of relative distance: finer than any two real frames agree


def fingerprints(library: Poses) -> np.ndarray:
    """The smallest few thousand `row_hashes`: a sample that depends only on the poses."""
    return np.unique(row_hashes(library.positions))[:_KEPT]


def row_hashes(positions: np.ndarray) -> np.ndarray:
    """(n,) integers for poses (n, K, 3), the same wherever they stand and in whatever units."""
    some = positions[:, :: 1 + positions.shape[1] // 16].astype(float)
    spans = np.nan_to_num(np.linalg.norm(some - np.roll(some, some.shape[1] // 2, 1), axis=2))
    spans = np.c_[spans, np.nan_to_num(np.linalg.norm(np.diff(some, axis=1), axis=2))]
    steps = np.rint(_PRECISION * spans / (spans.max(axis=1, keepdims=True) + 1e-300))
    powers = np.cumprod(np.full(steps.shape[1], 0x5851F42D4C957F2D, np.int64))  # wraps around
    return steps.astype(np.int64) @ powers
