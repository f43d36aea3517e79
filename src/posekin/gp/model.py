"""The regressor's model, which is scaling and an embedding around an engine, and its fit."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from posekin.errors import InputError
from posekin.gp import fitting
from posekin.gp.database import spread
from posekin.gp.engine import Arrays, Engine
from posekin.gp.inputs import Inputs, Scaled, Scaling
from posekin.gp.mixture import Mixture
from posekin.gp.selection import MIXTURE_MARGIN, Selector
from posekin.gp.settings import Settings, one_of
from posekin.gp.trend import Embedding, TrendSearch, learn_metric
from posekin.numerics.simd import padded
from posekin.storage.fields import Shape, State

_CHOSEN = {"neighbourhood", "n_experts", "expert_size", "kernel"}  # settings that may be "auto"
_FEWEST_ROWS = 20  # on which choices can be told apart
_MANY_ROWS = 50_000  # beyond which examples are rounded to float32, for memory's sake


@dataclass(frozen=True)
class Model:
    inputs: Inputs | None  # None for objects
    outputs: Scaling
    embedding: Embedding
    engine: Engine

    def predict(self, X: np.ndarray) -> Mixture:
        """The mixture, in the outputs' own units."""
        centre, scale = self.outputs.centre[None], self.outputs.scale
        large = len(self.engine) > _MANY_ROWS
        if large and np.all((np.abs(centre) < 100 * scale) & (np.abs(np.log10(scale)) < 6)):
            centre, scale = centre.astype(np.float32), scale.astype(np.float32)  # loses nothing

        def some(part: np.ndarray) -> Arrays:
            return self.scaled(part).shifted(centre, scale).arrays()

        return Mixture(*self.engine.in_chunks(some, X))

    def moments(self, X: np.ndarray) -> Arrays:
        """The mixture's mean and variance, without holding every expert's answer at once."""
        centre, scale = self.outputs.centre, self.outputs.scale

        def some(part: np.ndarray) -> Arrays:
            mixture = self.scaled(part)
            return mixture.mean() * scale + centre, mixture.variance() * scale**2

        return self.engine.in_chunks(some, X)

    def trust(self, X: np.ndarray) -> np.ndarray:
        return self.engine.in_chunks(lambda part: [self.engine.trust(self.scaled(part))], X)[0]

    def scaled(self, X: np.ndarray) -> Mixture:
        """The mixture for a few rows, over scaled outputs."""
        if self.inputs is None:
            return self._known(X)
        X = self.inputs.scaled(X)
        if not np.isnan(X).any():
            return self._known(self.inputs.reduced(X))
        mixture = self._known(self.inputs.reduced(np.nan_to_num(X)))
        partial = np.flatnonzero(np.isnan(X).any(1))
        for rows in np.array_split(partial, -(-len(partial) // 64)):
            draws = self.inputs.donors.draws(X[rows]).reshape(-1, X.shape[1])
            merged = pooled(self._known(self.inputs.reduced(draws)), len(rows))
            for whole, part in zip(mixture.arrays(), merged.arrays(), strict=True):
                whole[rows] = part
        return mixture

    def points(self, X: np.ndarray) -> np.ndarray:
        """Where the engine sees these inputs."""
        return X if self.inputs is None else self.embedding(self.inputs.completed(X)[0])[0]

    def extended(self, X: np.ndarray, Y: np.ndarray, noise: np.ndarray) -> Model:
        if self.inputs is not None:
            X, doubt = self.inputs.completed(X)
            noise = noise * doubt
        Y = self.outputs(Y)
        points, left = self.embedding.examples(X, Y, np.arange(len(Y)))
        return replace(self, engine=self.engine.extended(points, left, pose=Y, noise=noise))

    def _known(self, X: np.ndarray) -> Mixture:
        points, offsets = self.embedding(X)
        mixture = self.engine.predict_chunk(points)
        if offsets is not None:
            np.add(mixture.means, offsets[:, None], out=mixture.means)
        return mixture

    def state(self) -> State:
        return {name: None if part is None else part.state() for name, part in vars(self).items()}

    @classmethod
    def from_state(cls, state: State, **functions: Any) -> Model:
        engine = Engine.from_state(state["engine"], **functions)
        inputs = None if engine.settings.pairwise else Inputs.from_state(state["inputs"])
        outputs = Scaling.from_state(state["outputs"])
        model = cls(inputs, outputs, Embedding.from_state(state["embedding"]), engine)
        Shape(engine.database.outputs.shape[1]).measure("scale", outputs.scale, {})
        if inputs is not None:  # the parts fit together if one row passes through them
            Shape("n", len(inputs.scaling.scale)).measure("donors", inputs.donors.rows, {})
            points, offsets = model.embedding(inputs.reduced(inputs.donors.rows[:1]))
            Shape(1, engine.database.space.items.shape[1]).measure("points", points, {})
            if offsets is not None:
                Shape(1, len(outputs.scale)).measure("offsets", offsets, {})
        return model


def learn(
    X: np.ndarray,
    y: np.ndarray,
    options: dict[str, Any],
    groups: np.ndarray | None,
    noise: np.ndarray,
    rng: np.random.Generator,
) -> Model:
    """Fit, deciding on held-out rows whatever the `options` of `LocalGPRegressor` leave open."""
    trend, metric = _trend_and_metric(options)
    given = {name: value for name, value in options.items() if name not in ("trend", "metric")}
    open_ = {name for name in _CHOSEN if given[name] == "auto"}
    settings = Settings(**{name: given[name] for name in given.keys() - open_})
    may_mix = {"neighbourhood", "n_experts"} <= open_
    if may_mix or ("neighbourhood" in open_ and settings.n_experts == 1):
        settings = replace(settings, neighbourhood="query")
    settings = replace(settings, double=not settings.calibrate)
    outputs = Scaling.standard(y, together=metric == "euclidean")
    Y = Scaled(y, outputs, settings.dtype if len(y) > _MANY_ROWS else float)
    inputs, doubt, every = None, np.ones(len(y)), np.arange(len(y))
    if settings.pairwise is None:
        inputs = Inputs.fit(X, rng, euclidean=metric == "euclidean")
        X, doubt = inputs.completed(X, Y.dtype)
        noise, groups = noise * doubt, copies(X, y) if groups is None else groups
    stretch = metric in ("auto", "learned")
    if not (open_ or trend is not False or stretch) or len(y) < _FEWEST_ROWS:
        engine = fitting.fit_engine(X, Y[:], settings, groups=groups, noise=noise, random_state=rng)
        return Model(inputs, outputs, Embedding(), engine)

    masks = fitting.fold_masks(groups, len(y), settings, rng)
    unfit = noise * doubt**3  # intervals are calibrated for complete rows
    splits = [fitting.split(mask, unfit, settings, rng) for mask in masks]
    selector, search, embeddings = Selector(X, Y, noise, splits, open_, rng), None, [Embedding()]
    if trend is not False or stretch:
        search = TrendSearch(X.astype(np.float32, copy=False), Y, 1 / noise, *splits[0], rng)
        embeddings = _embeddings(search, trend, metric, rng)
    best = selector.best(embeddings, settings)
    mixture = selector.mixture(best, embeddings, settings) if may_mix else None
    if settings.n_models is not None:
        embedding, settings = (mixture or best).embedding, (mixture or best).settings
        points, left = embedding.examples(X, Y, every)
        engine = fitting.fit_engine(
            points, left, settings,
            held_out=masks[0], pose=Y[:], noise=noise, random_state=rng,
        )  # fmt: skip
        return Model(inputs, outputs, embedding, engine)

    best, share = selector.cross_validated(best, search), 0.0
    mixture = mixture and selector.cross_validated(mixture, search)
    if settings.neighbourhood == "query" and settings.calibrate and trend is not False:
        best = selector.or_exact(best) if "expert_size" in open_ and stretch else best
        best, share = selector.with_forests(best)
    if mixture and selector.gain(best, mixture, share) > MIXTURE_MARGIN:
        best, share = mixture, 0.0
    embedding = best.embedding
    if search and embedding.subtract and embedding.trend is search.best:
        embedding = replace(embedding, trend=search.on_all_rows())
    database = selector.database(replace(embedding, forests=()), best.settings, every)
    engine = fitting.calibrated(*database, best.hyper, best.held)
    return Model(inputs, replace(outputs, scale=outputs.scale * (1 - share)), embedding, engine)


def copies(X: np.ndarray, Y: np.ndarray) -> np.ndarray | None:
    """Groups (n,) of equal rows, if many rows are copies, which would predict each other exactly.

    Where equal inputs also have unequal outputs, equal rows are chance and not copies.
    """
    inputs = _hashes(X)
    if not _FEWEST_ROWS <= (n_inputs := len(np.unique(inputs))) <= 0.9 * len(X):
        return None
    rows = _hashes(np.column_stack([inputs, _hashes(Y)]))
    return rows if len(np.unique(rows)) <= 1.05 * n_inputs else None


def _hashes(values: np.ndarray) -> np.ndarray:
    words = np.ascontiguousarray(values).view(np.uint32)
    factors = np.random.default_rng(0).integers(2**64, size=words.shape[1], dtype=np.uint64)
    return np.einsum("nw,w->n", words, factors)


def _trend_and_metric(options: dict[str, Any]) -> tuple[bool | None, str]:
    trend, metric = options["trend"], options["metric"]
    one_of("trend", trend, ("auto", True, False))
    one_of("metric", metric, ("auto", "learned", "standard", "euclidean"))
    if options["distance"] is None and not callable(options["kernel"]):
        return None if trend == "auto" else bool(trend), metric
    if trend not in ("auto", False) or metric == "learned":
        raise InputError("A trend or a learned metric cannot go with your own kernel or distance.")
    return False, "standard" if metric == "auto" else metric


def _embeddings(
    search: TrendSearch, trend: bool | None, metric: str, rng: np.random.Generator
) -> list[Embedding]:
    """Every combination that the options allow, safest first."""
    metrics: list[np.ndarray | None] = [] if metric == "learned" else [None]
    if metric in ("auto", "learned"):
        metrics.append(learn_metric(search.best, search.X, rng))
    # A linear trend cannot overfit and extrapolates well, so it wins a tie.
    shares = [0.0, 0.5, 1.0] if search.best.network else [1.0, 0.0]
    return [
        Embedding(search.best if subtract or matrix is not None else None, subtract, matrix)
        for subtract in (shares if trend is None else [float(trend)])
        for matrix in metrics
        if subtract != 0.5 or matrix is metrics[-1]
    ]


def pooled(mixture: Mixture, n: int) -> Mixture:
    """Join each of n queries' consecutive draws into T experts, keeping the mean and variance."""
    n_experts, n_outputs = mixture.means.shape[1:]
    means, variances = (a.reshape(n, -1, n_outputs) for a in (mixture.means, mixture.variances))
    count, queries = means.shape[1], np.arange(n)[:, None]
    every = np.arange(n * count, dtype=np.int32).reshape(n, count)
    weights = mixture.weights.reshape(n, count) * (n_experts / count) + 1e-30
    flat = padded(means.reshape(-1, n_outputs), np.float32)
    chosen, _ = spread(flat, every, weights.astype(np.float32), n_experts)
    apart = np.stack([np.square(means - means[queries, c[:, None]]).sum(2) for c in chosen.T], 1)
    apart[queries, np.arange(n_experts), chosen] = -1  # each centre keeps itself
    belongs = (apart.argmin(1)[:, None] == np.arange(n_experts)[:, None]) * weights[:, None]
    total = belongs.sum(2)
    belongs /= total[:, :, None]
    mean = belongs @ means
    variance = belongs @ (variances + np.square(means - mean[queries, apart.argmin(1)]))
    return Mixture(mean, variance, total, mixture.gap.reshape(n, -1).mean(1))
