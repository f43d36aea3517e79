"""Divide a library so that what is tested was not seen in training."""

import numpy as np

from posekin.body.fingerprints import is_among, row_hashes
from posekin.poses.poses import Poses

_SHARE = 0.2
_GUARD_SECONDS = 0.5  # frames this close to a held-out block are nearly the same poses


def split(library: Poses, rng: np.random.Generator) -> tuple[Poses, Poses, str]:
    """A prepared library's rows to train on, about a fifth to test on, and how these were chosen.

    Neither the tested rows' neighbours in time nor copies of them are trained on.
    """
    n = len(library)
    held, how = _whole_clips(library, rng), "whole clips"
    if not n * _SHARE / 4 <= held.sum() <= n / 2:
        held, how = np.arange(n) * 10 // n % 5 == 2, "two blocks of neighbouring rows"
    hashes = row_hashes(library.positions)
    barred = held | is_among(hashes, hashes[held])
    if library.clip is not None:
        for shift in range(1, min(int(_GUARD_SECONDS * (library.fps or 30)), n // 30) + 1):
            same_clip = library.clip[shift:] == library.clip[:-shift]
            barred[shift:] |= held[:-shift] & same_clip
            barred[:-shift] |= held[shift:] & same_clip
    return taken(library, ~barred), taken(library, held), how


def taken(library: Poses, rows: np.ndarray) -> Poses:
    """The rows in a mask (n,), with a new clip after each interruption."""
    if library.clip is None:
        return library[rows]
    return library.replace(clip=library.clip + np.cumsum(~rows))[rows]


def _whole_clips(library: Poses, rng: np.random.Generator) -> np.ndarray:
    """A mask (n,) of random clips that come near the share, or else of the shortest."""
    if library.clip is None:
        return np.zeros(len(library), bool)
    sizes, wanted = np.bincount(library.clip), _SHARE * len(library)
    chosen = np.zeros(len(sizes), bool)
    for clip in rng.permutation(len(sizes)):
        chosen[clip] = sizes[clip] < 2 * wanted
        wanted -= sizes[clip] * chosen[clip]
    chosen[sizes.argmin()] |= not chosen.any()
    return chosen[library.clip]
