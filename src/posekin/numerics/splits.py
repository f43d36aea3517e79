"""Hold rows out in whole groups, since the rows of one clip or one subject predict each other."""

import numpy as np


def folds(groups: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """A fold (n,) from 0 up for each row. Each has whole `groups` and about a `share` of the rows.

    `folds(...) == 0` is a held-out set. It is never empty, and is everything only if there is one
    group: a group with most of the rows goes to the last fold.
    """
    _, labels, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = rng.permutation(len(sizes))
    order = order[np.argsort(sizes[order] > len(groups) / 2, kind="stable")]
    middles = np.empty(len(sizes))
    middles[order] = np.cumsum(sizes[order]) - sizes[order] / 2
    return np.unique(middles // (min(share, 0.5) * len(groups)), return_inverse=True)[1][labels]


def stretches(order: np.ndarray, bounds: np.ndarray, longest: float) -> np.ndarray:
    """Groups (n,) for `folds`: each track, cut into stretches of at most `longest` rows.

    Track `i` is the rows `order[bounds[i]:bounds[i + 1]]`, as in a `Timeline`.
    """
    age = np.arange(len(order)) - np.repeat(bounds[:-1], np.diff(bounds))
    groups = np.empty(len(order), np.intp)
    groups[order] = np.cumsum(age % max(int(longest), 1) == 0) - 1
    return groups
