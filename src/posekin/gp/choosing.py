"""Decide what the user left open, by how well each choice predicts held-out rows."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from posekin.gp.calibration import calibrate
from posekin.gp.embedding import Embedding
from posekin.gp.fitting import build_database
from posekin.gp.hyperparameters import Hyperparameters, least_noise
from posekin.gp.settings import Settings
from posekin.gp.solver import NOISE
from posekin.gp.spaces import Space, build_space
from posekin.gp.splits import Split
from posekin.gp.tuning import Trial

# Gains, in nats per output, that a choice must bring to pay for its time.
_MARGIN = 0.002
_SIZE_MARGINS = (0.02, 0.06)  # for each doubling of the experts
_MIXTURE_MARGIN = 0.03
_ERROR_PRICE = 10.0  # nats per unit of log RMSE: a mixture pays 0.1 for each 1 % of extra error


@dataclass(frozen=True)
class Entry:
    """One set of choices, tuned."""

    embedding: Embedding
    settings: Settings
    trial: Trial
    pose_map: np.ndarray
    hyper: Hyperparameters
    loss: float


class Contest:
    """`open_` names the settings that may change from those given."""

    def __init__(
        self,
        X: np.ndarray,
        Y: np.ndarray,
        noise: np.ndarray,
        split: Split,
        open_: set[str],
        rng: np.random.Generator,
    ) -> None:
        self.X, self.Y, self.noise, self.split = X, Y, noise, split
        self.open, self.rng = open_, rng
        self._spaces: dict[tuple[int, bool], Space] = {}
        self._last: tuple[Embedding, np.ndarray, np.ndarray] | None = None

    def winner(
        self, embeddings: list[Embedding], settings: Settings, neighbourhoods: list[str]
    ) -> Entry:
        """The best of `embeddings` and `neighbourhoods`, each listed plainest first."""
        first, *others = neighbourhoods
        best = self._refined(self._best(self._enter(e, settings, first) for e in embeddings))
        if not others:
            return best
        loss, price = self._score(best)
        wanted, least = loss - _MIXTURE_MARGIN, loss + price - _MIXTURE_MARGIN
        # Modes can hide from a trend, which sees only their average, so try without it too.
        plain = best.embedding is not embeddings[0] and self.Y.shape[1] < 8
        views = [best.embedding] + [embeddings[0]] * plain
        for neighbourhood in others:
            entry = self._best(self._enter(e, settings, neighbourhood) for e in views)
            loss, price = self._score(entry)
            if loss > wanted or loss + price > least + 0.3:
                break
            entry = self._refined(entry)
            if (score := sum(self._score(entry))) < least:
                best, least = entry, score
        return best

    def _enter(self, embedding: Embedding, settings: Settings, neighbourhood: str) -> Entry:
        settings = replace(settings, neighbourhood=neighbourhood, pose_weight=2.5)
        if "expert_size" in self.open:
            settings = replace(settings, expert_size=48 if neighbourhood == "query" else 24)
        return self._tuned(embedding, settings)

    def _refined(self, best: Entry) -> Entry:
        """Change one setting at a time, for as long as that helps."""
        if best.settings.neighbourhood == "joint":
            heavier = self._climb(best, "pose_weight", [6.0, 15.0], 0.01)
            best = heavier if heavier is not best else self._climb(best, "pose_weight", [1.0, 0.4])
        if "kernel" in self.open:
            rougher = self._climb(best, "kernel", ["matern12"])
            best = rougher if rougher is not best else self._climb(best, "kernel", ["rbf"])
        for margin in _SIZE_MARGINS if "expert_size" in self.open else ():
            smaller, size = best, best.settings.expert_size
            best = self._climb(best, "expert_size", [2 * size] * (size < len(self.Y)), margin)
            if best is smaller:
                break
        if best.hyper.table[0, NOISE] < 3 * least_noise(best.trial.database):
            best = self._climb(best, "double", [True], 0.05)
        return best

    def _climb(self, best: Entry, name: str, values: list[Any], margin: float = _MARGIN) -> Entry:
        for value in values:
            entry = self._tuned(best.embedding, replace(best.settings, **{name: value}), best.hyper)
            if not entry.loss < best.loss - margin:
                break
            best = entry
        return best

    def _tuned(
        self, embedding: Embedding, settings: Settings, start: Hyperparameters | None = None
    ) -> Entry:
        rest, held = self.split.rest, self.split.held
        if self._last is None or self._last[0] is not embedding:
            self._last = embedding, *embedding.examples(self.X, self.Y)
        _, points, outputs = self._last
        key = (id(embedding.metric), settings.double)
        if key not in self._spaces:
            self._spaces[key] = build_space(points[rest], settings, self.rng)
        database, pose_map = build_database(
            self._spaces[key], outputs[rest], self.Y[rest], self.noise[rest], settings, self.rng
        )
        trial = Trial(database, points[held], outputs[held])
        hyper = trial.tuned(start)
        return Entry(embedding, settings, trial, pose_map, hyper, trial.rough_loss(hyper))

    def _best(self, entries: Iterable[Entry]) -> Entry:
        best = None
        for entry in entries:
            if best is None or entry.loss < best.loss - _MARGIN / 2:
                best = entry
        assert best is not None
        return best

    def _score(self, entry: Entry) -> tuple[float, float]:
        """Calibrated negative log density per output, and the price of the mean's error."""
        answers, truth = entry.trial.answers(entry.hyper), entry.trial.truth
        mixture = calibrate(answers, truth).mixture(answers)
        error = np.square(mixture.mean() - truth).mean() + 1e-20
        return -mixture.marginal_log_prob(truth).mean(), _ERROR_PRICE * np.log(error) / 2
