"""Medians that skip NaN, many at a time. `np.nanmedian` would take longer than the repair."""

import numpy as np


def median_across(values: np.ndarray) -> np.ndarray:
    """The median along the last axis, or NaN where it has no numbers."""
    ordered = np.sort(values, axis=-1)
    count = np.isfinite(values).sum(axis=-1, keepdims=True)
    low, high = (np.take_along_axis(ordered, i // 2, -1) for i in (np.maximum(count - 1, 0), count))
    return (low + high)[..., 0] / 2


def median_within(values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """For each row of `values` (n, K) >= 0, the medians of the run between `bounds` that has it."""
    return quantiles_within(values, bounds, [0.5])[0]


def quantiles_within(values: np.ndarray, bounds: np.ndarray, shares: list[float]) -> np.ndarray:
    """(Q, n, K) as `median_within`, for any `shares` below 1."""
    lengths = np.diff(bounds)
    run = np.repeat(np.arange(len(lengths)), lengths)
    known = np.isfinite(values)
    unit = float(values[known].mean()) if known.any() else 0.0
    unit = unit or 1.0
    # One sort serves all runs: each is squeezed into its own interval, with NaN at the top.
    ordered = np.sort(np.where(known, values / (values + unit), 1.0).T + 2.0 * run, axis=1).T
    count = np.add.reduceat(known, bounds[:-1], dtype=np.intp)
    ranks = bounds[:-1, None] + np.multiply.outer(shares, count).astype(np.intp)
    found = np.where(count > 0, np.take_along_axis(ordered[None], ranks, 1) % 2.0, np.nan)
    return (unit * found / (1 - found))[:, run]
