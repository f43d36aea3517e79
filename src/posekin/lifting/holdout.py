"""Divide a library so that what is tested was not seen in training."""

import numpy as np

from posekin.body.fingerprints import is_among, row_hashes
from posekin.numerics.splits import folds
from posekin.poses.poses import Poses

_SHARE = 0.2
_GUARD_SECONDS = 0.5  # frames this close to a held-out block are nearly the same poses


def split(library: Poses, rng: np.random.Generator) -> tuple[Poses, Poses, str]:
    """A prepared library's rows to train on, about a fifth to test on, and how these were chosen.

    Neither the tested rows' neighbours in time nor copies of them are trained on.
    """
    n, guard, how = len(library), 0, "whole clips"
    held = folds(np.zeros(n) if library.clip is None else library.clip, _SHARE, rng) == 0
    if not n * _SHARE / 4 <= held.sum() <= n / 2:
        held, how = folds(np.arange(n) * 10 // n, _SHARE, rng) == 0, "blocks of neighbouring rows"
        guard = min(int(_GUARD_SECONDS * (library.fps or 30)), n // 30) * library.is_video
    hashes = row_hashes(library.positions)
    barred = is_among(hashes, hashes[held]) | np.convolve(held, [True] * (2 * guard + 1), "same")
    return taken(library, ~barred), taken(library, held), how


def taken(library: Poses, rows: np.ndarray) -> Poses:
    """The rows in a mask (n,), with a new clip after each interruption."""
    clip = None if library.clip is None else library.clip + np.cumsum(~rows)
    return library.replace(clip=clip)[rows]
