"""Check what a user hands to the regressor."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array, validate_data

from posekin.errors import InputError

MAX_COLUMNS = 10_000  # of X, and of y
_LARGEST = 1e150  # whose square is still finite
_FLOATS = [np.float64, np.float32]


@dataclass(frozen=True)
class Examples:
    """The rows that have some weight."""

    X: np.ndarray
    Y: np.ndarray  # (n, D)
    weight: np.ndarray
    groups: np.ndarray | None
    flat: bool  # whether y was 1-D

    def noise(self, unit: float) -> np.ndarray:
        """Each row's noise variance, against that of a row of weight `unit`."""
        return 1 / np.clip(self.weight / unit, 1e-20, 1e6)


def examples(
    estimator: Any, X: Any, y: Any, sample_weight: Any, groups: Any, *, reset: bool
) -> Examples:
    if y is None:
        raise InputError("LocalGPRegressor requires y to be passed, but the target y is None.")
    X = _inputs(estimator, X, reset)
    with _as_input_error():
        y = check_array(y, ensure_2d=False, dtype=_FLOATS, input_name="y")
        weight = np.ones(len(y)) if sample_weight is None else sample_weight
        weight = np.full(len(y), weight) if np.isscalar(weight) else weight
        weight = check_array(weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if len(y) != len(X):
        raise InputError(f"X has {len(X):,} rows and y has {len(y):,}. Each input needs an output.")
    if groups is not None:
        groups = np.asarray(groups)
        groups = groups.astype(str) if groups.dtype == object else groups
    for name, column in (("sample_weight", weight), ("groups", groups)):
        if column is not None and column.shape != (len(y),):
            raise InputError(
                f"{name} needs a value per row, shape {(len(y),)}; got {column.shape}."
            )
    if weight.min() < 0 or not weight.any():
        raise InputError("sample_weight cannot be negative, or zero for all rows.")
    Y = y.reshape(len(y), -1)
    if Y.shape[1] > MAX_COLUMNS or max(float(Y.max()), -float(Y.min())) > _LARGEST:
        raise InputError(f"y may have {MAX_COLUMNS:,} columns, and values up to {_LARGEST:g}.")
    used = slice(None) if weight.all() else weight > 0
    groups = None if groups is None else groups[used]
    return Examples(X[used], Y[used], weight[used], groups, y.ndim == 1)


def queries(estimator: Any, X: Any) -> np.ndarray:
    """scikit-learn's checks take as long as a prediction, so a plainly sound array skips them."""
    if (
        type(X) is np.ndarray
        and X.dtype in _FLOATS
        and X.shape[1:] == (getattr(estimator, "n_features_in_", None),)
        and len(X)
        and not hasattr(estimator, "feature_names_in_")
        and not np.isinf(X).any()
    ):
        return X
    return _inputs(estimator, X, reset=False)


def _inputs(estimator: Any, X: Any, reset: bool) -> np.ndarray:
    if estimator.distance is not None or callable(estimator.kernel):
        with _as_input_error():  # only a data frame's column names can be checked
            validate_data(estimator, X, reset=reset, skip_check_array=True, ensure_2d=False)
        return _objects(X, copy=reset)
    with _as_input_error():
        X = validate_data(estimator, X, reset=reset, dtype=_FLOATS, ensure_all_finite="allow-nan")
    if X.shape[1] > MAX_COLUMNS:
        raise InputError(
            f"X has {X.shape[1]:,} columns. Reduce them to {MAX_COLUMNS:,}, as by PCA."
        )
    return X


def _objects(X: Any, copy: bool) -> np.ndarray:
    """An array with one item per row: of numbers if the items stack, or else of objects."""
    if not hasattr(X, "__len__") or isinstance(X, str) or len(X) == 0:
        raise InputError(f"X must be a list or array with at least one input; got {X!r}.")
    try:
        return np.array(X) if copy else np.asarray(X)
    except ValueError:  # items of unequal sizes
        return np.fromiter(X, object, len(X))


@contextmanager
def _as_input_error() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from error
