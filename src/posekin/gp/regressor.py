"""The scikit-learn estimator, and the checks of what a user hands to it."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from posekin.errors import InputError
from posekin.gp import bound, pruning, trust
from posekin.gp.mixture import Mixture
from posekin.gp.model import Model, learn
from posekin.gp.settings import (
    MAX_EXPERT_SIZE,
    PAPER,
    Pairwise,
    Search,
    count,
    with_functions,
    without_functions,
)
from posekin.storage import archive

MAX_COLUMNS = 10_000  # of X, and of y
_LARGEST = 1e150  # whose square is still finite
_FLOATS = [np.float64, np.float32]


class LocalGPRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator, archive.Saveable):
    """Gaussian-process regression for many rows and several modes, by mixing small local GPs.

    Options left at "auto" are decided on held-out rows during `fit`.

    Parameters
    ----------
    neighbourhood : "auto", "query", "pose" or "joint"
        What an expert is built on: the query's own neighbours (one expert), its centre's
        neighbours in the outputs, or its centre's neighbours in both inputs and outputs.
    n_experts : "auto" or int
        T, the experts per query. "auto" is 1 for "query" and otherwise 10.
    expert_size : "auto" or int
        S, the examples per expert. On small data "auto" may be all of them: an exact GP.
    kernel : "auto", "rbf", "matern12", "matern32", "matern52" or function
        Your own takes two batches of inputs and returns their (len(A), len(B)) kernel values.
    distance : function, optional
        Takes two batches of inputs and returns their distances, which `kernel` then shapes.
    search : "auto", "exact" or function
        "auto" is exact on small data. With your own kernel or distance, `search(examples)` may
        return a function from queries and k to their neighbours' rows (n, k).
    trend : "auto" or bool
        Whether experts work with a global trend: a line, a small network or boosted trees.
    metric : "auto", "learned", "standard" or "euclidean"
        "standard" scales each column, "learned" also stretches what matters to the trend, and
        "euclidean" keeps the geometry of the inputs and of the outputs.
    n_models : int, optional
        R, the neighbourhoods on which hyperparameters are learned by marginal likelihood.
        By default one set is tuned on held-out rows.
    model_centres : "random" or "clusters"
        How those R are placed.
    spread : bool
        Spread the experts' centres over the modes, instead of taking the nearest examples.
    calibrate : bool
        Fit weights and variances to held-out rows, instead of weighting by inverse variance.
    random_state : int, RandomState or None

    Attributes
    ----------
    choices_ : dict
        The options as `fit` settled them.
    n_examples_ : int
    """

    model_: Model
    flat_: bool  # whether y was 1-D
    weight_unit_: float  # the sample weight that stands for ordinary noise

    def __init__(
        self,
        *,
        neighbourhood: str = "auto",
        n_experts: int | str = "auto",
        expert_size: int | str = "auto",
        kernel: str | Pairwise = "auto",
        distance: Pairwise | None = None,
        search: str | Search = "auto",
        trend: bool | str = "auto",
        metric: str = "auto",
        n_models: int | None = None,
        model_centres: str = "random",
        spread: bool = True,
        calibrate: bool = True,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.neighbourhood = neighbourhood
        self.n_experts = n_experts
        self.expert_size = expert_size
        self.kernel = kernel
        self.distance = distance
        self.search = search
        self.trend = trend
        self.metric = metric
        self.n_models = n_models
        self.model_centres = model_centres
        self.spread = spread
        self.calibrate = calibrate
        self.random_state = random_state

    @classmethod
    def paper(
        cls, n_experts: int = 10, expert_size: int = 50, n_models: int = 100, **options: Any
    ) -> Self:
        """Urtasun and Darrell's Algorithm 1, as published. Other `options` override it."""
        sizes = {"n_experts": n_experts, "expert_size": expert_size, "n_models": n_models}
        return cls(**{**PAPER, "trend": False, "metric": "euclidean", **sizes, **options})

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn from inputs X (n, d), NaN where unknown, and outputs y (n,) or (n, D).

        A row's noise variance is inversely proportional to its `sample_weight` (n,). Rows with one
        value of `groups` (n,), such as the frames of a clip, are held out together.
        """
        options = self.get_params(deep=False)
        del options["random_state"]
        new = copy.copy(self)  # so that a fit that fails changes nothing
        X = _inputs(new, X, reset=True)
        new.flat_ = np.ndim(y := _outputs(y, len(X))) == 1
        used, weight = _weights(sample_weight, len(X))
        new.weight_unit_ = float(weight.mean())
        groups = None if groups is None else _column(groups, "groups", len(X))[used]
        Y = y.reshape(len(X), -1)[used]
        new.model_ = learn(X[used], Y, options, groups, new._noise(weight), self._rng())
        if not (new.model_.engine.settings.pairwise or self.search == "exact"):
            new.model_.engine.prepare()
        self.__dict__ = new.__dict__
        return self

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Add examples, and keep all that was learned. The first call is `fit`."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, sample_weight, groups)
        X = _inputs(self, X, reset=False)
        Y, (used, weight) = _outputs(y, len(X)).reshape(len(X), -1), _weights(sample_weight, len(X))
        if Y.shape[1] != (n_outputs := len(self.model_.outputs.scale)):
            raise InputError(f"y has {Y.shape[1]} outputs, and the model has {n_outputs}.")
        self.model_ = self.model_.extended(X[used], Y[used], self._noise(weight))
        return self

    def predict(
        self, X: ArrayLike, return_std: bool = False
    ) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """The mixture's mean, shaped as y was, and if asked its standard deviation, with noise."""
        queries = self._queries(X)
        mean, variance = map(self._shaped, self.model_.moments(queries))
        return (mean, np.sqrt(variance)) if return_std else mean

    def predict_mixture(self, X: ArrayLike) -> Mixture:
        """Every expert's answer to each row of X, with its weight."""
        queries = self._queries(X)
        return self.model_.predict(queries)

    def trust(self, X: ArrayLike) -> np.ndarray:
        """(n,) from 0 to 1: the share of held-out rows that were less familiar than each query."""
        queries = self._queries(X)
        return self.model_.trust(queries)

    def is_outlier(self, X: ArrayLike, false_alarms: float = 0.01) -> np.ndarray:
        """(n,): whether a query is so unfamiliar that this share of ordinary ones is flagged."""
        if not 0 < false_alarms < 1:
            raise InputError(f"false_alarms must be between 0 and 1; got {false_alarms}.")
        return self.trust(X) < false_alarms

    def where_to_add(self, X: ArrayLike, n: int = 10) -> np.ndarray:
        """Which `n` rows of X to get outputs for: the least trusted, but not two from one gap."""
        queries = self._queries(X)
        count("n", n, len(queries))
        space, points = self.model_.engine.database.space, self.model_.points(queries)
        return trust.neediest(space, points, self.model_.trust(queries), n)

    def variance_bound(self, X: ArrayLike, expert_size: int | None = None) -> np.ndarray:
        """The most by which a GP on each query's neighbours overstates the exact GP's variance.

        Shaped as y was, in its units squared. It costs time in proportion to the examples.
        """
        queries, engine = self._queries(X), self.model_.engine
        size = engine.database.size if expert_size is None else expert_size
        count("expert_size", size, MAX_EXPERT_SIZE)
        excess = bound.variance_bound(engine, self.model_.points(queries), size)
        return self._shaped(excess[:, None] * self.model_.outputs.scale**2)

    def expert_size_for(self, X: ArrayLike, tolerance: float) -> int:
        """The least of 8, 16, 32, ... whose `variance_bound` on X is within `tolerance`."""
        for size in (8 << i for i in range(8)):
            if (worst := self.variance_bound(X, size).max()) <= tolerance:
                return min(size, self.n_examples_)
        raise InputError(f"Experts of {size} still have a bound of {worst:.3g}. Tolerate more.")

    def prune(self, fraction: float | None = None, *, threshold: float | None = None) -> Self:
        """A smaller model (Algorithm 2): less a `fraction` of the examples, the most redundant,
        or less those that change their experts' answer by a KL divergence under `threshold`."""
        check_is_fitted(self)
        engine, smaller, rng = self.model_.engine, copy.copy(self), self._rng()
        rows = pruning.survivors(engine, fraction=fraction, threshold=threshold, random_state=rng)
        smaller.model_ = replace(self.model_, engine=engine.take(rows))
        return smaller

    @property
    def n_examples_(self) -> int:
        return len(self.model_.engine)

    @property
    def choices_(self) -> dict[str, Any]:
        embedding, database = self.model_.embedding, self.model_.engine.database
        plain = "euclidean" if self.metric == "euclidean" else "standard"
        return {
            "neighbourhood": database.settings.neighbourhood,
            "n_experts": database.n_experts,
            "expert_size": database.size,
            "kernel": database.settings.kernel,
            "trend": embedding.subtract > 0 or bool(embedding.forests),
            "metric": plain if embedding.metric is None else "learned",
        }

    def state(self) -> archive.State:
        check_is_fitted(self)
        if self.model_.engine.database.space.items.dtype == object:
            raise InputError(
                "A model file holds arrays, and these examples are Python objects. "
                "Use pickle, or fit on an array of numbers."
            )
        options = without_functions(self.get_params(deep=False))
        if isinstance(self.random_state, np.random.RandomState):
            options["random_state"] = None
        names = getattr(self, "feature_names_in_", None)
        return {
            "options": options,
            "model": self.model_.state(),
            "flat": self.flat_,
            "weight_unit": self.weight_unit_,
            "columns": None if names is None else names.tolist(),
        }

    @classmethod
    def from_state(cls, state: archive.State, **functions: Any) -> Self:
        self = cls(**with_functions(state["options"], functions))
        self.model_ = Model.from_state(state["model"], **functions)
        self.flat_, self.weight_unit_ = bool(state["flat"]), float(state["weight_unit"])
        if self.model_.inputs is not None:
            self.n_features_in_ = len(self.model_.inputs.scaling.scale)
        if state["columns"] is not None:
            self.feature_names_in_ = np.array(state["columns"], dtype=object)
        return self

    @classmethod
    def from_version_1(cls, state: archive.State, **functions: Any) -> Self:
        state["model"]["embedding"]["forests"] = []
        return cls.from_state(state, **functions)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _queries(self, X: ArrayLike) -> np.ndarray:
        """scikit-learn's checks take as long as a prediction, so a sound array skips them."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        if (
            type(X) is np.ndarray
            and X.dtype in _FLOATS
            and X.shape[1:] == (getattr(self, "n_features_in_", None),)
            and len(X)
            and not hasattr(self, "feature_names_in_")
            and not np.isinf(X).any()
        ):
            return X
        return _inputs(self, X, reset=False)

    def _noise(self, weight: np.ndarray) -> np.ndarray:
        """Each row's noise variance, against that of a row of ordinary weight."""
        return 1 / np.clip(weight / self.weight_unit_, 1e-20, 1e6)

    def _shaped(self, values: np.ndarray) -> np.ndarray:
        return values[:, 0] if self.flat_ else values

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31))


def _outputs(y: Any, n: int) -> np.ndarray:
    if y is None:
        raise InputError("LocalGPRegressor requires y to be passed, but the target y is None.")
    with _as_input_error():
        y = check_array(y, ensure_2d=False, dtype=_FLOATS, input_name="y")
    if len(y) != n:
        raise InputError(f"X has {n:,} rows and y has {len(y):,}. Each input needs an output.")
    if y[0].size > MAX_COLUMNS or max(float(y.max()), -float(y.min())) > _LARGEST:
        raise InputError(f"y may have {MAX_COLUMNS:,} columns, and values up to {_LARGEST:g}.")
    return y


def _weights(given: Any, n: int) -> tuple[np.ndarray | slice, np.ndarray]:
    """The rows that have some weight, and their weights."""
    given = np.ones(n) if given is None else np.full(n, given) if np.isscalar(given) else given
    with _as_input_error():
        weight = check_array(given, ensure_2d=False, dtype=float, input_name="sample_weight")
    if _column(weight, "sample_weight", n).min() < 0 or not weight.any():
        raise InputError("sample_weight cannot be negative, or zero for all rows.")
    return slice(None) if weight.all() else weight > 0, weight[weight > 0]


def _column(values: Any, name: str, n: int) -> np.ndarray:
    if (values := np.asarray(values)).shape != (n,):
        raise InputError(f"{name} needs a value per row, shape {(n,)}; got {values.shape}.")
    return values.astype(str) if values.dtype == object else values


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
