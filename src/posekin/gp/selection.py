"""Choose among models by how well they predict held-out rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np

from posekin.gp import fitting
from posekin.gp.calibration import calibrate
from posekin.gp.database import Database
from posekin.gp.fitting import HeldOut, Trial
from posekin.gp.hyperparameters import Anisotropic, Hyperparameters, least_noise
from posekin.gp.inputs import Scaled
from posekin.gp.settings import Settings
from posekin.gp.solver import KERNELS, NOISE
from posekin.gp.spaces import Space, build_space
from posekin.gp.trend import Embedding, Trend, TrendSearch
from posekin.numerics.boosting import Forest

EXACT_ROWS = 3000  # up to which an exact GP is tried
_HURRIED_ROWS = 20_000  # beyond which smaller experts are tried too
_CHOOSING_VALUES = 2_000_000  # of inputs and outputs, enough to make the choices on
_SCORED_VALUES = 30_000  # of held-out outputs, enough to score a mixture by
_POSE_WEIGHT = 2.5  # against the inputs, in a joint neighbourhood; 1 and 6 did no better
_FOREST_OUTPUTS = 4  # the most that are worth a forest each
# Gains, in nats per output, that a choice must bring to pay for its time.
_MARGIN, _FOREST_MARGIN, MIXTURE_MARGIN = 0.003, 0.005, 0.03
_SIZE_MARGINS = (0.02, 0.06)  # for each doubling of the experts


@dataclass
class Candidate:
    """One set of choices, tuned, with its answers to held-out rows."""

    embedding: Embedding
    settings: Settings
    hyper: Hyperparameters
    held: HeldOut
    score: tuple[float, float] | None = field(default=None, init=False)  # once it is needed

    @property
    def loss(self) -> float:
        first = self.held.first
        return fitting.rough_loss(self.held.answers[first], self.held.truth[first])


class Selector:
    """Compares models on `splits` of held and other rows. `open_` names the settings to choose."""

    def __init__(
        self,
        X: np.ndarray,
        Y: Scaled,
        noise: np.ndarray,
        splits: list[tuple[np.ndarray, np.ndarray]],
        open_: set[str],
        rng: np.random.Generator,
    ) -> None:
        self.X, self.Y, self.noise, self.splits = X, Y, noise, splits
        self.open, self.rng, self.n_outputs = open_, rng, Y.values.shape[1]
        self.held, rest = splits[0]
        enough = max(_CHOOSING_VALUES // (X[:1].size + self.n_outputs), len(rest) // 4)
        self.rest = np.sort(rng.permutation(rest)[:enough])
        self.luck = 0.4 / np.sqrt(len(self.held) * self.n_outputs)  # what chance may gain, in nats
        self.n_scored = max(_SCORED_VALUES // self.n_outputs, 500)
        self.rounding = _rounding(Y[self.held])
        self._spaces: dict[tuple[int, bool], Space] = {}  # that of the last try, for the next

    def best(self, embeddings: list[Embedding], settings: Settings) -> Candidate:
        """The best of `embeddings`, which come safest first, with its settings refined."""
        tries = (self._first_try(embedding, settings) for embedding in embeddings)
        return self._refined(reduce(lambda a, b: b if b.loss < a.loss - self.luck else a, tries))

    def mixture(
        self, single: Candidate, embeddings: list[Embedding], settings: Settings
    ) -> Candidate | None:
        """A mixture of experts, if one does better than the `single` expert."""
        # Modes can hide from a trend, which sees only their average, so try without it too.
        views = [single.embedding]
        if self.n_outputs < 8:
            views += [e for e in embeddings if not e.subtract and e is not single.embedding]
        tries = (self._first_try(view, replace(settings, neighbourhood="joint")) for view in views)
        found = max(tries, key=lambda candidate: self.gain(single, candidate))
        if self._score(single)[0] - self._score(found)[0] < MIXTURE_MARGIN:
            return None
        found = max(found, self._refined(found), key=lambda candidate: self.gain(single, candidate))
        return found if self.gain(single, found) > MIXTURE_MARGIN else None

    def cross_validated(self, best: Candidate, search: TrendSearch | None) -> Candidate:
        """With answers on every split. One of small data is too few, and has made the choices."""
        embedding, first = best.embedding, self.splits[0][1]

        def of(rows: np.ndarray) -> Embedding:
            if search is None or embedding.trend is None or rows is first:
                return embedding
            return replace(embedding, trend=search.again(rows))

        return self._on_every_split(of, best, retune=len(first) > len(self.rest))

    def or_exact(self, rival: Candidate) -> Candidate:
        """On small data, the exact GP with a length for each input, unless `rival` does better."""
        (n, d), data = self.X.shape, (self.X, self.Y, self.noise)
        if n > EXACT_ROWS:
            return rival
        order = self.rng.permutation(n)
        kind = None if "kernel" in self.open else rival.settings.kind
        gp = Anisotropic.fit(self.X[order], self.Y[order], self.noise[order], kind)
        metric = np.eye(d + self.n_outputs, d) * np.exp(gp.logs[:d])

        def of(rows: np.ndarray) -> Embedding:
            linear = gp.linear_part(*(array[rows] for array in data))
            return Embedding(Trend(np.ones(d), linear), 1.0, metric)

        settings = Settings(
            neighbourhood="query", kernel=KERNELS[gp.kind], search=rival.settings.search,
            double=True, exact_up_to=EXACT_ROWS + 1000, expert_size=192,
        )  # fmt: skip
        hyper = Hyperparameters(np.array([[1, 1, 1e-9, np.exp(gp.logs[d])]]), np.zeros((1, 1)), 0.0)
        exact = self._on_every_split(of, replace(rival, settings=settings, hyper=hyper))
        # The lengths have seen the held-out rows, so Akaike's rule enlarges the errors.
        n_fitted, held = np.sum(gp.logs[:d] > gp.logs[:d].max() - 3) + 2, exact.held
        held.truth[:] += (held.truth - held.answers.means[:, 0]) * n_fitted / (n * self.n_outputs)
        beaten = exact.loss > rival.loss + self.luck / 2
        return rival if beaten else replace(exact, embedding=of(order))

    def with_forests(self, best: Candidate) -> tuple[Candidate, float]:
        """Averaged with boosted trees, if that helps, and their share of the answer.

        Steps and heavy tails suit trees and defeat a smooth kernel. Everything comes divided by
        1 - share, so that the experts' answers need no change.
        """
        if self.n_outputs > _FOREST_OUTPUTS:
            return best, 0.0

        def boost(y: np.ndarray, rows: np.ndarray | slice, *count: int) -> Forest:
            return Forest.boost(self.X[rows], y[rows], 1 / self.noise[rows], self.rng, *count)

        counts, errors, held = [], [], best.held
        for y in self.Y[:].T:
            staged = [
                y[some, None] - boost(y, rest).votes(self.X[some]).cumsum(1)
                for some, rest in self.splits
            ]
            counts.append(1 + int(np.square(np.vstack(staged)).sum(0).argmin()))
            errors.append(np.vstack(staged)[:, counts[-1] - 1])
        left = held.truth - held.answers.means[:, 0]
        own = left[held.first]
        change = np.transpose(errors) - own
        share = float(np.clip(-np.vdot(own, change) / (np.vdot(change, change) + 1e-30), 0, 0.9))
        left[held.first] += share * change
        if np.linalg.norm(left[held.first]) >= np.linalg.norm(own) * np.exp(-_FOREST_MARGIN):
            return best, 0.0
        odds = zip(self.Y[:].T * share / (1 - share), counts, strict=True)
        forests = tuple(boost(y, slice(None), n) for y, n in odds)
        held = replace(held, truth=held.answers.means[:, 0] + left / (1 - share))
        return replace(best, embedding=replace(best.embedding, forests=forests), held=held), share

    def gain(self, old: Candidate, new: Candidate, share: float = 0.0) -> float:
        """The nats that `new` gains once calibrated, net of the price of a worse mean.

        That price is 0.08 for 1 % more error, and 1 for 5 %. `share` is that of `old`'s forests.
        """
        (loss, error), (new_loss, new_error) = self._score(old), self._score(new)
        excess = np.log(new_error / (error * (1 - share)))
        return loss + np.log(1 - share) - new_loss - 5 * excess - 300 * max(excess, 0) ** 2

    def database(
        self, embedding: Embedding, settings: Settings, rows: np.ndarray
    ) -> tuple[Database, np.ndarray]:
        """A database of these rows, and its map of poses."""
        data, key = (self.X, self.Y), (id(embedding), settings.double)
        if rows is not self.rest or key not in self._spaces:
            self._spaces.clear()  # first, for memory's sake
        space = self._spaces.get(key)
        space = space or build_space(embedding.examples(*data, rows)[0], settings, self.rng)
        if rows is self.rest:
            self._spaces[key] = space
        blank = np.broadcast_to(np.float32(0), (len(rows), self.n_outputs))
        pose = blank if settings.neighbourhood == "query" else self.Y[rows]
        made = fitting.build_database(space, blank, pose, self.noise[rows], settings, self.rng)
        for i in range(0, len(rows), 4096):  # in place, since a copy would set the peak of memory
            made[0].outputs[i : i + 4096] = embedding.examples(*data, rows[i : i + 4096])[1]
        return made

    def _on_every_split(
        self, of: Callable[[np.ndarray], Embedding], best: Candidate, retune: bool = False
    ) -> Candidate:
        hyper, parts = best.hyper, list[HeldOut]()
        for held, rest in self.splits:
            most = None if best.settings.neighbourhood == "query" else 2 * self.n_scored
            trial = self._trial(of(rest), best.settings, held[:most], rest)
            if not parts:
                hyper = trial.tuned(hyper) if retune else trial.rescaled(hyper)
            parts.append(trial.held_out(hyper, self.rng))
            del trial  # or its database would outlive the making of the next
        return replace(best, hyper=hyper, held=HeldOut.joined(parts))

    def _trial(
        self, embedding: Embedding, settings: Settings, held: np.ndarray, rest: np.ndarray
    ) -> Trial:
        database = self.database(embedding, settings, rest)[0]
        return Trial(database, *embedding.examples(self.X, self.Y, held))

    def _first_try(self, embedding: Embedding, settings: Settings) -> Candidate:
        if "expert_size" in self.open:
            size = 48 if settings.neighbourhood == "query" else 24
            settings = replace(settings, expert_size=size)
        return self._tuned(embedding, replace(settings, pose_weight=_POSE_WEIGHT))

    def _refined(self, best: Candidate) -> Candidate:
        """Change one setting at a time, where that helps, or saves time for little."""
        local, size = best.settings.neighbourhood == "query", best.settings.expert_size

        def changed(margin: float, **change: Any) -> Candidate | None:
            found = self._tuned(best.embedding, replace(best.settings, **change), best.hyper)
            margin = max(margin, self.luck / 2) if margin > 0 else margin
            return found if found.loss < best.loss - margin else None

        if "neighbourhood" in self.open and not local and self.n_outputs > 1:
            best = changed(_MARGIN, neighbourhood="pose") or best  # one output alone says nothing
        if "kernel" in self.open:
            best = changed(_MARGIN, kernel="matern12") or changed(_MARGIN, kernel="rbf") or best
        if "expert_size" in self.open:
            for margin in _SIZE_MARGINS if local else _SIZE_MARGINS[1:]:
                if size >= len(self.X) or not (larger := changed(margin, expert_size=2 * size)):
                    break
                best, size = larger, 2 * size
            if size <= 48 and len(self.X) > _HURRIED_ROWS:
                best = changed(-_SIZE_MARGINS[0] / 4, expert_size=size * 2 // 3) or best
        if best.hyper.table[0, NOISE] < 3 * least_noise(best.settings):
            best = changed(0.05, double=True) or best
        if "kernel" in self.open and not local:
            # A rough kernel with no noise is sure of a query that repeats an example, and hardly
            # worse elsewhere. `loss` has one variance for all rows, so it cannot see that gain.
            rough = replace(best.settings, kernel="matern12")
            sharp = self._tuned(best.embedding, rough, best.hyper, noisy=False)
            best = sharp if self.gain(best, sharp) > MIXTURE_MARGIN else best
        return best

    def _tuned(
        self,
        embedding: Embedding,
        settings: Settings,
        start: Hyperparameters | None = None,
        noisy: bool = True,
    ) -> Candidate:
        held = self.held[: None if settings.neighbourhood == "query" else self.n_scored]
        trial = self._trial(embedding, settings, held, self.rest)
        hyper = trial.tuned(start)
        if not noisy:
            hyper.table[:, NOISE] = least_noise(settings)
        return Candidate(embedding, settings, hyper, HeldOut.of(trial.answers(hyper), trial.truth))

    def _score(self, candidate: Candidate) -> tuple[float, float]:
        """Calibrated negative log density per output, and the RMSE of the mean."""
        if candidate.score is None:
            rows = np.flatnonzero(candidate.held.first)[: self.n_scored]
            answers, truth = candidate.held.answers[rows], candidate.held.truth[rows]
            # Rounded outputs would reward a spike on each value, so scoring undoes the rounding.
            truth = truth + self.rounding * np.random.default_rng(0).uniform(-0.5, 0.5, truth.shape)
            mixture = calibrate(answers, truth).mixture(answers)
            error = np.square(mixture.mean() - truth).mean() + 1e-20
            candidate.score = -mixture.marginal_log_prob(truth).mean(), np.sqrt(error)
        return candidate.score


def _rounding(Y: np.ndarray) -> np.ndarray:
    """Each column's step (D,), if it takes a dozen or more values and repeats them; else 0."""
    steps = [np.diff(np.unique(column)) for column in Y.T]
    return np.array([np.median(step) if 11 <= len(step) < len(Y) / 4 else 0 for step in steps])
