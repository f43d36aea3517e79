"""Fit the regressor's model, deciding on held-out rows whatever the options leave open."""

from dataclasses import replace
from typing import Any

import numpy as np

from posekin.errors import InputError
from posekin.gp import splits
from posekin.gp.choosing import Contest
from posekin.gp.database import Database
from posekin.gp.embedding import Embedding, learn_metric
from posekin.gp.engine import mapped
from posekin.gp.fitting import finish, fit_engine
from posekin.gp.inputs import Inputs
from posekin.gp.model import Model
from posekin.gp.scaling import Scaling
from posekin.gp.settings import Settings, one_of
from posekin.gp.spaces import build_space
from posekin.gp.trend import TrendSearch
from posekin.gp.tuning import Trial

_CHOSEN = {"neighbourhood", "n_experts", "expert_size", "kernel"}
_FEWEST_ROWS = 20  # on which choices can be told apart
_MANY_ROWS = 50_000  # beyond which examples are rounded to float32, for memory's sake


def learn(
    X: np.ndarray,
    Y: np.ndarray,
    options: dict[str, Any],
    groups: np.ndarray | None,
    noise: np.ndarray,
    rng: np.random.Generator,
) -> Model:
    """`options` are those of `LocalGPRegressor`, less `random_state`."""
    trend, metric = _trend_and_metric(options)
    given = {name: value for name, value in options.items() if name not in ("trend", "metric")}
    open_ = {name for name, value in given.items() if value == "auto"} & _CHOSEN
    settings = Settings(**{name: given[name] for name in given.keys() - open_})
    settings = replace(settings, double=not settings.calibrate)
    outputs = Scaling.standard(Y, together=metric == "euclidean")
    dtype = settings.dtype if len(Y) > _MANY_ROWS else np.float64
    Y, inputs = outputs(Y).astype(dtype, copy=False), None
    doubt = np.ones(len(Y))
    if settings.pairwise is None:
        inputs = Inputs.fit(X, rng, euclidean=metric == "euclidean")
        X, doubt = inputs.completed(X)
        X, noise = X.astype(dtype, copy=False), noise * doubt
        groups = splits.copies(X, Y) if groups is None else groups
    neighbourhoods = _neighbourhoods(settings, open_, Y.shape[1])

    nothing_open = not open_ and trend is False and metric != "auto"
    if (nothing_open and metric != "learned") or len(Y) < _FEWEST_ROWS:
        settings = replace(settings, neighbourhood=neighbourhoods[0])
        engine = fit_engine(X, Y, settings, groups=groups, noise=noise, random_state=rng)
        return Model(inputs, outputs, Embedding(), engine)

    unfit = noise * doubt**3  # intervals are calibrated for complete rows
    split, *others = (
        splits.split(m, unfit, settings, rng) for m in splits.folds(groups, len(Y), rng)
    )
    embeddings, search = [Embedding()], None
    if trend is not False or metric in ("auto", "learned"):
        search = TrendSearch(
            X.astype(np.float32, copy=False), Y, 1 / noise, split.rest, split.held, rng
        )
        embeddings = _embeddings(search, trend, metric, rng)
    best = Contest(X, Y, noise, split, open_, rng).winner(embeddings, settings, neighbourhoods)

    pose = mapped(Y, best.pose_map)

    def database(embedding: Embedding, rows: np.ndarray | slice) -> Database:
        points, left = embedding.examples(X[rows], Y[rows])
        space = build_space(points, best.settings, rng)
        return Database(best.settings, space, left, pose[rows], noise[rows]).indexed(rng)

    # One fold of small data is too few rows to calibrate on, and has made the choices too.
    embedding, trials = best.embedding, [best.trial]
    search = search if embedding.trend else None
    for other in [] if settings.pairwise else others:
        if search:
            embedding = replace(embedding, trend=search.again(other.rest))
        held = embedding.examples(X[other.held], Y[other.held])
        trials.append(Trial(database(embedding, other.rest), *held))
    if search:
        trend_ = search.on_all_rows() if embedding.subtract else search.best
        embedding = replace(embedding, trend=trend_)
    engine = finish(database(embedding, slice(None)), best.pose_map, trials, rng, best.hyper)
    return Model(inputs, outputs, embedding, engine)


def _trend_and_metric(options: dict[str, Any]) -> tuple[bool | None, str]:
    trend, metric = options["trend"], options["metric"]
    one_of("trend", trend, ("auto", True, False))
    one_of("metric", metric, ("auto", "learned", "standard", "euclidean"))
    if options["distance"] is None and not callable(options["kernel"]):
        return None if trend == "auto" else bool(trend), metric
    if trend not in ("auto", False) or metric == "learned":
        raise InputError("A trend or a learned metric cannot go with your own kernel or distance.")
    return False, "standard" if metric == "auto" else metric


def _neighbourhoods(settings: Settings, open_: set[str], n_outputs: int) -> list[str]:
    if "neighbourhood" not in open_:
        return [settings.neighbourhood]
    several = ["joint"] + ["pose"] * (n_outputs > 1)  # with one output, pose alone says nothing
    if "n_experts" in open_:
        return ["query", *several]
    return several if settings.n_experts > 1 else ["query"]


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
