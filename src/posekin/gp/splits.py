"""Which rows are held out, to judge choices and to calibrate."""

from dataclasses import dataclass

import numpy as np

from posekin.gp.settings import Settings

_MOST_HELD = 4000
_FEWEST_HELD = 20  # rows outside the largest group, for the groups to be of use
_ENOUGH = 2000  # independent rows, which pin an interval's coverage to within about a per cent


@dataclass(frozen=True)
class Split:
    held: np.ndarray  # rows to predict, in random order
    rest: np.ndarray  # rows to predict them from


def folds(groups: np.ndarray | None, n: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Disjoint masks of about a fifth of the rows, in whole groups. Large data needs only one."""
    labels = np.zeros(n, int) if groups is None else np.unique(groups, return_inverse=True)[1]
    grouped = n - np.bincount(labels).max() >= min(_FEWEST_HELD, n / 10)
    labels = labels if grouped else np.arange(n)
    sizes = np.bincount(labels)
    each = n / 5 if grouped else min(n / 5, _MOST_HELD)
    order = rng.permutation(len(sizes))
    order = order[np.argsort(sizes[order] > n / 2, kind="stable")]  # the bulk comes last
    middles = np.empty(len(sizes))
    middles[order] = np.cumsum(sizes[order]) - sizes[order] / 2
    fold = np.unique(middles // each, return_inverse=True)[1][labels]
    count = min(int(np.ceil(_ENOUGH * (4 if grouped else 1) / each)), fold.max() + 1)
    masks = [fold == i for i in range(count)]
    return [mask for mask in masks if mask.mean() <= 0.5] or masks[:1]


def copies(X: np.ndarray, Y: np.ndarray) -> np.ndarray | None:
    """Groups (n,) of equal rows, if many rows are copies, which would predict each other exactly.

    Where equal inputs also have unequal outputs, equal rows are chance and not copies.
    """
    inputs = _hashes(X)
    if not _FEWEST_HELD <= (n_inputs := len(np.unique(inputs))) <= 0.9 * len(X):
        return None
    rows = _hashes(np.column_stack([inputs, _hashes(Y)]))
    return rows if len(np.unique(rows)) <= 1.05 * n_inputs else None


def _hashes(values: np.ndarray) -> np.ndarray:
    words = np.ascontiguousarray(values).view(np.uint32)
    factors = np.random.default_rng(0).integers(2**64, size=words.shape[1], dtype=np.uint64)
    return np.einsum("nw,w->n", words, factors)


def split(
    mask: np.ndarray, noise: np.ndarray, settings: Settings, rng: np.random.Generator
) -> Split:
    """Hold out the masked rows, and predict a sample of them: a small one if that is slow."""
    if mask.all() or not mask.any():
        held = rest = np.arange(len(mask))
    else:
        held, rest = np.flatnonzero(mask), np.flatnonzero(~mask)
    # Rows known to be noisy say little about a model, so fewer of them judge it.
    luck = rng.random(len(held)) * noise[held] / np.quantile(noise[held], 0.1)
    held = rng.permutation(held[luck <= max(1, np.sort(luck)[:50][-1])])
    most = 400 if settings.pairwise else _MOST_HELD if settings.calibrate else 1000
    n_experts = 1 if settings.neighbourhood == "query" else settings.n_experts
    affordable = 10**11 // (n_experts * min(int(settings.expert_size), len(rest)) ** 3)
    return Split(held[: min(most, max(affordable, 20))], rest)
