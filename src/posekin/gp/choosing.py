"""Decide what the user left open, by how well each choice predicts held-out rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any
from weakref import WeakValueDictionary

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
        self.luck = 0.4 / np.sqrt(len(split.held) * Y.shape[1])  # what chance may gain, in nats
        # Rounded outputs would reward a spike on each value, so scoring undoes the rounding.
        self._blur = _rounding(Y[split.held]) * rng.uniform(-0.5, 0.5, Y[split.held].shape)
        self._spaces: WeakValueDictionary[tuple[int, bool], Space] = WeakValueDictionary()
        self._last: tuple[Embedding, np.ndarray, np.ndarray] | None = None

    def winner(
        self, embeddings: list[Embedding], settings: Settings, neighbourhoods: list[str]
    ) -> Entry:
        """The best of `embeddings` and `neighbourhoods`, each listed in order of preference."""
        first, *others = neighbourhoods
        best = self._refined(self._best(self._enter(e, settings, first) for e in embeddings))
        if not others:
            return best
        single_loss, single_error = self._score(best)

        def gains(entry: Entry) -> tuple[float, float, Entry]:
            """Over the first neighbourhood: net of the price of a worse mean, and gross."""
            loss, error = self._score(entry)
            return single_loss - loss - _price(error / single_error), single_loss - loss, entry

        # Modes can hide from a trend, which sees only their average, so try without it too.
        views, most = [best.embedding], _MIXTURE_MARGIN
        if self.Y.shape[1] < 8:
            views += [e for e in embeddings if not e.subtract and e is not best.embedding]
        for neighbourhood in others:
            tries = (gains(self._enter(view, settings, neighbourhood)) for view in views)
            net, gross, entry = max(tries, key=itemgetter(0))
            if gross < _MIXTURE_MARGIN or net < -2 * gross:
                break
            net, _, entry = max((net, gross, entry), gains(self._refined(entry)), key=itemgetter(0))
            if net > most:
                best, most = entry, net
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
        margins = _SIZE_MARGINS if best.trial.database.local else _SIZE_MARGINS[1:]
        for margin in margins if "expert_size" in self.open else ():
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
            if not entry.loss < best.loss - max(margin, self.luck / 2):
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
        if (space := self._spaces.get(key)) is None:
            space = self._spaces[key] = build_space(points[rest], settings, self.rng)
        database, pose_map = build_database(
            space, outputs[rest], self.Y[rest], self.noise[rest], settings, self.rng
        )
        trial = Trial(database, points[held], outputs[held])
        hyper = trial.tuned(start)
        return Entry(embedding, settings, trial, pose_map, hyper, trial.rough_loss(hyper))

    def _best(self, entries: Iterator[Entry]) -> Entry:
        best = next(entries)
        for entry in entries:
            best = entry if entry.loss < best.loss - self.luck else best
            del entry  # or its database would outlive the making of the next
        return best

    def _score(self, entry: Entry) -> tuple[float, float]:
        """Calibrated negative log density per output, and the RMSE of the mean."""
        answers, truth = entry.trial.answers(entry.hyper), entry.trial.truth + self._blur
        mixture = calibrate(answers, truth).mixture(answers)
        error = np.square(mixture.mean() - truth).mean() + 1e-20
        return -mixture.marginal_log_prob(truth).mean(), np.sqrt(error)


def _rounding(Y: np.ndarray) -> np.ndarray:
    """Each column's step (D,), if it takes a dozen or more values and repeats them; else 0."""
    steps = [np.diff(np.unique(column)) for column in Y.T]
    return np.array([np.median(step) if 11 <= len(step) < len(Y) / 4 else 0 for step in steps])


def _price(ratio: float) -> float:
    """Nats that a mixture must gain if its mean errs by this ratio: 0.08 for 1 %, 1 for 5 %."""
    excess = np.log(ratio)
    return 5 * excess + 300 * max(excess, 0) ** 2
