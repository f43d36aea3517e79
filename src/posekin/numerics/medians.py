"""Medians and quantiles that skip NaN. Much quicker than NumPy's, and they never warn."""

import numpy as np


def quantile(values: np.ndarray, share: float, axis: int = 0) -> np.ndarray:
    """As `np.nanquantile`: NaN where the axis has no numbers."""
    ordered = np.moveaxis(np.sort(values, axis=axis), axis, -1)
    if ordered.shape[-1] == 0:
        return np.full(ordered.shape[:-1], np.nan)
    place = share * np.maximum((~np.isnan(ordered)).sum(axis=-1, keepdims=True) - 1, 0)
    low, high = (
        np.take_along_axis(ordered, i.astype(np.intp), -1)[..., 0] for i in (place, np.ceil(place))
    )
    part = (place[..., 0] % 1).astype(np.result_type(low, np.float32))
    return low * (1 - part) + np.where(part > 0, high, 0) * part


def median(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """As `np.nanmedian`."""
    return quantile(values, 0.5, axis)


def median_within(values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """For each row of `values` (n, K), the upper medians of its run between two `bounds`."""
    return quantiles_within(values, bounds, [0.5])[0]


def quantiles_within(values: np.ndarray, bounds: np.ndarray, shares: list[float]) -> np.ndarray:
    """(Q, n, K) as `median_within`, for any `shares` below 1. Only finite numbers count."""
    lengths = np.diff(bounds)
    run = np.repeat(np.arange(len(lengths), dtype=np.min_scalar_type(len(lengths))), lengths)
    columns = np.where(np.isfinite(values), values, np.nan).T.copy()
    order = columns.argsort(axis=1)
    order = np.take_along_axis(order, run[order].argsort(axis=1, kind="stable"), 1)
    count = np.add.reduceat(np.isfinite(values), bounds[:-1], dtype=np.intp)
    ranks = bounds[:-1, None] + np.multiply.outer(shares, count).astype(np.intp)
    each = np.arange(len(columns))
    return columns[each, order[each, ranks]][:, run]
