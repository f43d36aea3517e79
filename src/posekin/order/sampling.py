"""Turn drawn curves and movements into shapes whose points correspond."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from posekin.errors import InputError
from posekin.order.checks import as_numbers, check_count


def resample(curves: Iterable[ArrayLike], n_points: int) -> np.ndarray:
    """(n, n_points, d): points evenly spaced along each of `curves` (any length, 2 or 3).

    They correspond if the curves were drawn in the same way: from the same end, and with their
    strokes in the same order. A row of NaN lifts the pen, and the jump has no length.
    """
    check_count(n_points, "n_points")
    return np.array([_along(curve, n_points) for curve in _each(curves, "curve", 2)])


def stack(sequences: Iterable[ArrayLike], n_frames: int) -> np.ndarray:
    """(n, n_frames × points, d): each of `sequences` (any length, points, 2 or 3) as one shape.

    Frames are taken evenly from the first to the last, and interpolated where need be. The rows
    of a table then span time as well as space (section 3.4). To undo it, reshape.
    """
    check_count(n_frames, "n_frames")
    stacks = []
    for frames in _each(sequences, "sequence", 3):
        times = np.linspace(0, len(frames) - 1, n_frames)
        before, after = frames[np.floor(times).astype(int)], frames[np.ceil(times).astype(int)]
        stacks.append(np.concatenate(before + (times % 1)[:, None, None] * (after - before)))
    return np.array(stacks)


def _along(curve: np.ndarray, n_points: int) -> np.ndarray:
    steps = np.diff(curve, axis=0)
    lengths = np.linalg.norm(steps, axis=1)
    drawn = lengths > 0
    if not drawn.any():
        raise InputError("A curve has no length. Each needs two different points in a row.")
    starts, steps, lengths = curve[:-1][drawn], steps[drawn], lengths[drawn]
    ends = np.cumsum(lengths)
    wanted = np.linspace(0, ends[-1], n_points)
    i = np.searchsorted(ends, wanted)
    return starts[i] + steps[i] * (1 - (ends[i] - wanted) / lengths[i])[:, None]


def _each(items: Iterable[ArrayLike], name: str, ndim: int) -> list[np.ndarray]:
    arrays = [as_numbers(item, f"A {name}") for item in items]
    for i, array in enumerate(arrays):
        if array.ndim != ndim or not len(array) or array.shape[1:] != arrays[0].shape[1:]:
            raise InputError(
                f"Give a list of {name}s, each a non-empty array with {ndim} axes, that differ in "
                f"length only. Number {i} is {array.shape}."
            )
    return arrays
