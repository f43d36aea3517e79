"""Check what callers hand to the order constraints."""

import math

import numpy as np
from numpy.typing import ArrayLike

from posekin.errors import InputError
from posekin.order.determinants import ROW_TYPE, all_rows

MAX_POINTS = {2: 400, 3: 140}  # ten to fifteen million rows
LEAST_WEIGHT = 1e-4  # of a missing or wholly doubtful point, next to 1 for the surest


def check_count(count: int, name: str) -> None:
    if not isinstance(count, int | np.integer) or count < 1:
        raise InputError(f"{name} must be a whole number, at least 1, not {count!r}.")


def as_numbers(values: ArrayLike, name: str) -> np.ndarray:
    """A float array, with NaN for what a masked array hides."""
    try:
        if np.ma.isMaskedArray(values):
            values = np.ma.filled(np.ma.asarray(values, float), np.nan)
        return np.asarray(values, float, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a regular array of numbers ({error}).") from error


def as_shapes(values: ArrayLike, like: tuple[int, ...] | None = None) -> np.ndarray:
    """(n, points, d) from that or from a single shape. A point is missing whole or not at all."""
    shapes = as_numbers(values, "The shapes")
    if shapes.ndim not in (2, 3) or shapes.shape[-1] not in MAX_POINTS:
        raise InputError(
            f"The shapes must be an array (n, points, 2 or 3), and this one is {shapes.shape}. "
            "posekin.order.sampling has `stack` for sequences and `resample` for curves."
        )
    n_points, n_dims = shapes.shape[-2:]
    if like is not None and (n_points, n_dims) != like:
        raise InputError(
            f"These shapes have {n_points} points in {n_dims}D, and the examples had {like[0]} in "
            f"{like[1]}D. Give the same points in the same order, with NaN for the missing ones."
        )
    if n_points <= n_dims:
        raise InputError(f"An orientation in {n_dims}D needs {n_dims + 1} points, not {n_points}.")
    if n_points > MAX_POINTS[n_dims]:
        raise InputError(
            f"{n_points:,} points in {n_dims}D make {math.comb(n_points, n_dims + 1):,} rows. "
            f"The limit is {MAX_POINTS[n_dims]} points: use fewer points or fewer frames."
        )
    shapes = shapes.reshape(-1, n_points, n_dims)
    if not np.isfinite(shapes).all():
        if np.isinf(shapes).any():
            raise InputError("The shapes hold infinite values. Mark missing points with NaN.")
        shapes = np.where(np.isnan(shapes @ np.ones((n_dims, 1))), np.nan, shapes)
    return shapes


def as_rows(values: ArrayLike | None, n_points: int, n_dims: int) -> np.ndarray:
    """The rows that a caller chose, or else all of them."""
    if values is None:
        return all_rows(n_points, n_dims)
    rows = as_numbers(values, "rows")
    if not (
        rows.size
        and rows.shape[1:] == (n_dims + 1,)
        and np.isin(rows, np.arange(n_points)).all()
        and np.diff(np.sort(rows)).all()
    ):
        raise InputError(
            f"Each of rows must list {n_dims + 1} different points, numbered 0 to {n_points - 1}."
        )
    return np.unique(np.sort(rows), axis=0).astype(ROW_TYPE)


def as_weights(confidence: ArrayLike | None, shapes: np.ndarray) -> np.ndarray:
    """A confidence for each coordinate of `shapes`, from one per point or per coordinate."""
    if confidence is None:
        return np.broadcast_to(1.0, shapes.shape)
    weights = as_numbers(confidence, "The confidence")
    if weights.shape in (shapes.shape[:2], shapes.shape[1:2]):
        weights = weights[..., None]
    elif weights.shape not in (shapes.shape, shapes.shape[1:]):
        raise InputError(
            f"The confidence is {weights.shape}. It must be {shapes.shape[:2]}, a value per "
            f"point, or {shapes.shape}, a value per coordinate."
        )
    if (weights < 0).any() or np.isinf(weights).any():
        raise InputError("The confidence must be finite and not negative. Use 0 for no trust.")
    return np.broadcast_to(weights, shapes.shape)


def relative_weights(weights: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """Weights from `LEAST_WEIGHT` to 1 in each shape. What is missing has the least."""
    missing = np.isnan(shapes)
    weights = np.where(missing | np.isnan(weights), 0, weights)
    weights = np.where(weights.any((1, 2), keepdims=True), weights, ~missing)
    return np.maximum(weights / weights.max((1, 2), keepdims=True), LEAST_WEIGHT)


def enough_points(shapes: np.ndarray) -> np.ndarray:
    """(n,): whether a shape shows enough points to have an orientation."""
    return (~np.isnan(shapes[:, :, 0])).sum(1) > shapes.shape[2]
