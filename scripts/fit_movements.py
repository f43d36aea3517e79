"""Fit the built-in human's movement statistics: python scripts/fit_movements.py library.npz

The library is the one that `human_library.py` writes.
"""

import dataclasses
import sys

import numpy as np
from human_library import resized

import posekin
from posekin.body.human import anatomy
from posekin.body.human.library import STATISTICS
from posekin.body.movements import Detail, Movements
from posekin.body.skeleton import Skeleton
from posekin.storage import archive

DETAIL = Detail(n_components=3600, fewest_windows=24, most_windows=10**6, rank=16, n_pose_axes=64,
                n_codes=144, steps=15)  # fmt: skip
LEVELS = 6  # at least so many steps up to a factor's largest value


def fit(library):
    """The statistics of a library of the built-in human, as the mean adult would perform it."""
    clips = [resized(library.positions[rows], anatomy.ADULT) for rows in library.tracks()]
    clip = np.repeat(np.arange(len(clips)), [len(clip) for clip in clips])
    adult = anatomy.as_poses(np.concatenate(clips, dtype=np.float32), clip)
    return Movements.fit(adult, Skeleton.of(adult), np.random.default_rng(0), DETAIL)


def rounded(movements):
    """With few distinct values, which compress well."""
    largest = abs(movements.factors).max(axis=2, keepdims=True) + 1e-9
    step = 2 ** np.floor(np.log2(largest / LEVELS))
    factors = np.rint(movements.factors / step) * step + 0.0  # which makes -0 into 0
    means = np.rint(movements.means * 4096) / 4096 + 0.0
    return dataclasses.replace(
        movements, means=means.astype(np.float16), factors=factors.astype(np.float16)
    )


if __name__ == "__main__":
    archive.save(
        STATISTICS, "Movements", rounded(fit(posekin.read(sys.argv[1]))).state(), compress=True
    )
    print(f"Wrote {STATISTICS}: {STATISTICS.stat().st_size:,} bytes")
