"""From an appearance to weighted hypotheses of its pose.

Local GP experts interpolate a query that lies among the examples several times more closely than a
network can. Far from them the network is better. Both propose, and the distance to the nearest
examples sets the experts' share, by a rule that is fitted on held-out rows.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from posekin.gp.engine import Engine
from posekin.gp.fitting import fit_engine
from posekin.gp.mixture import Mixture
from posekin.gp.settings import Settings
from posekin.gp.trust import Trust
from posekin.lifting.images import network as image_network
from posekin.lifting.images.examples import Examples
from posekin.numerics.network import Network
from posekin.numerics.search import checked
from posekin.storage.archive import State
from posekin.threads import in_chunks

N_HYPOTHESES = 10
APPEARANCE_DIMS, LEARNED_DIMS = 64, 32  # of the experts' input
MAX_TRIAL_ROWS = 1500
CHUNK = 256


@dataclass(frozen=True)
class Hypotheses:
    """T for each of n pictures.

    Attributes:
        poses: (n, T, G, C), as codes or decoded.
        weights: (n, T), summing to 1.
        spreads: (n, T), the mean error that each expects of itself, as a code.
        trust: (n,), the share of held-out pictures that looked less familiar.
        share: (n,), of the weight that the experts gave.
    """

    poses: np.ndarray
    weights: np.ndarray
    spreads: np.ndarray
    trust: np.ndarray
    share: np.ndarray

    def distances(self) -> np.ndarray:
        """(n, T, T): the mean distance between the keypoints of any two."""
        found = np.zeros((*self.weights.shape, self.weights.shape[1]), np.float32)
        for t in range(found.shape[1]):
            apart = self.poses[:, :t] - self.poses[:, t, None]
            found[:, t, :t] = np.sqrt(np.einsum("ntkc,ntkc->ntk", apart, apart)).mean(axis=2)
        return found + found.transpose(0, 2, 1)

    def fewer(self, count: int) -> "Hypotheses":
        """Those that are heavy and unlike each other. The rest leave them their weight."""
        distances, rows = self.distances(), np.arange(len(self.weights))
        kept, apart = np.empty((len(rows), count), int), np.ones_like(self.weights)
        for t in range(count):
            kept[:, t] = np.argmax((self.weights + 1e-12) * apart, axis=1)
            apart = np.minimum(apart if t else np.inf, distances[rows, kept[:, t]] ** 2)
            apart[rows, kept[:, t]] = -1
        chosen = rows[:, None], kept
        heirs = distances[chosen].argmin(axis=1)[:, None] == np.arange(count)[:, None]
        weights = np.sum(heirs * self.weights[:, None], axis=2)
        return replace(
            self, poses=self.poses[chosen], weights=weights, spreads=self.spreads[chosen]
        )

    def answer(self) -> np.ndarray:
        """(n, G, C): the mean of those that agree with the most central one.

        The mean of all would lie between a body that faces the camera and one that does not.
        """
        distances, rows = self.distances(), np.arange(len(self.weights))
        expected = np.einsum("nst,nt->ns", distances, self.weights)
        central = expected.argmin(axis=1)
        flat = self.poses[rows, central] - self.poses[rows, central].mean(axis=1, keepdims=True)
        size = np.sqrt(np.mean(np.sum(flat**2, axis=2), axis=1, keepdims=True)) + 1e-12
        weights = (self.weights + 1e-12) * np.exp(-((distances[rows, central] / (0.3 * size)) ** 2))
        return np.einsum("nt,ntkc->nkc", weights / weights.sum(axis=1, keepdims=True), self.poses)


@dataclass(frozen=True)
class ImageModel:
    """The network, the experts, and the rule between them.

    Attributes:
        gain: (d,) on the appearance, which evens out its dimensions halfway.
        metric: The network's last layer times this is the learned part of the experts' input.
        gate: The experts' log odds are `gate[0] - gate[1] * log(gap)`.
        n_dims: Of a code's vectors.
    """

    gain: np.ndarray
    network: Network
    metric: np.ndarray
    engine: Engine
    gate: np.ndarray
    trust: Trust
    n_dims: int

    @classmethod
    def fit(
        cls, examples: Examples, codes: np.ndarray, rng: np.random.Generator
    ) -> tuple[Self, np.ndarray, Hypotheses]:
        """Learn codes (n, G, C) from the examples' appearances, which this overwrites.

        Also returns some of the rows judged by, and their hypotheses from before they joined in.
        """
        X, far, near, n_kept = examples.X, examples.far, examples.near, examples.n_kept
        spread = X[:: 1 + len(X) // 5000].std(axis=0, dtype=np.float32)
        gain = (spread + 1e-3 * spread.max()) ** -0.5
        gain /= np.sqrt(np.mean((spread * gain) ** 2))
        X *= gain
        taught = np.flatnonzero(~(far | near))
        network = image_network.train(X, codes, taught, rng, repeats=examples.repeats)
        X, codes, far, near = (
            X[:n_kept].astype(np.float32),
            *(a[:n_kept] for a in (codes, far, near)),
        )
        metric = _metric(network, X[:: 1 + len(X) // 5000])
        places = in_chunks(lambda a, b: _read(network, metric, X[a:b])[0], len(X), 4 * CHUNK)
        inputs, outputs = np.concatenate(places), codes.reshape(len(X), -1)
        tuning = near if near.any() else far
        engine = fit_engine(inputs, outputs, Settings(half=True), held_out=tuning, random_state=rng)

        rows = np.concatenate(
            [rng.permutation(np.flatnonzero(m))[:MAX_TRIAL_ROWS] for m in (far, near)]
        )
        rest = engine.take(np.flatnonzero(~(far | near)))
        mixture = rest.predict(inputs[rows])
        trial = cls(gain, network, metric, rest, np.zeros(2), Trust.fit(mixture), codes.shape[2])
        learned, local = (trial._pooled(X[rows], share).answer() for share in (0.0, 1.0))
        trial = replace(trial, gate=_best_gate(learned, local, codes[rows], mixture))
        return replace(trial, engine=engine), rows, trial._pooled(X[rows])

    def predict(self, X: np.ndarray) -> Hypotheses:
        """Codes for appearances (n, d)."""
        parts = in_chunks(lambda a, b: vars(self._pooled(X[a:b] * self.gain)), len(X), CHUNK)
        return Hypotheses(**{key: np.concatenate([p[key] for p in parts]) for key in parts[0]})

    def inputs(self, X: np.ndarray) -> np.ndarray:
        """Where the experts place appearances (n, d): their main dimensions, then learned ones."""
        return _read(self.network, self.metric, X * self.gain)[0]

    def _pooled(self, X: np.ndarray, forced: float | None = None) -> Hypotheses:
        inputs, outputs = _read(self.network, self.metric, X)
        codes, weights, spreads = image_network.proposals(outputs, self.n_dims)
        mixture = self.engine.predict_chunk(inputs)
        gated = _share(self.gate, mixture.gap)
        share = (gated if forced is None else np.full_like(gated, forced))[:, None]
        experts = mixture.means.reshape(*mixture.weights.shape, -1, self.n_dims)
        expected = np.sqrt(self.n_dims * mixture.variances).mean(axis=2)
        weights = np.hstack([(1 - share) * weights, share * mixture.weights], dtype=np.float32)
        pooled = np.hstack([codes, experts]), weights, np.hstack([spreads, expected])
        return Hypotheses(*pooled, self.trust(mixture), share[:, 0]).fewer(N_HYPOTHESES)

    def state(self) -> State:
        """The parts, for a model file."""
        return vars(self) | {k: getattr(self, k).state() for k in ("network", "engine", "trust")}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """The model again."""
        kinds: State = {"network": Network, "engine": Engine, "trust": Trust}
        self = cls(**state | {key: kind.from_state(state[key]) for key, kind in kinds.items()})
        first, *_, last = self.network.weights
        n_inputs = self.engine.database.space.items.shape[1]
        n_appearance = min(len(checked(self.gain, len(first) - 1)), APPEARANCE_DIMS)
        checked(self.metric, len(last), n_inputs - n_appearance)
        checked(self.gate, 2)
        return self


def _read(network: Network, metric: np.ndarray, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The experts' inputs, and the network's outputs."""
    hidden = network.embed(X)
    return np.hstack([X[:, :APPEARANCE_DIMS], hidden @ metric]), hidden @ network.weights[-1]


def _metric(network: Network, X: np.ndarray) -> np.ndarray:
    """The main axes of the last layer, with as much spread in all as half of the appearance."""
    hidden = network.embed(X)
    hidden -= hidden.mean(axis=0)
    axes = np.linalg.eigh(hidden.T @ hidden)[1][:, -LEARNED_DIMS:]
    wanted = X[:, :APPEARANCE_DIMS].var(axis=0).sum() / 2
    return axes * np.sqrt(wanted / (hidden @ axes).var(axis=0).sum())


def _share(gate: np.ndarray, gap: np.ndarray) -> np.ndarray:
    return (1 + np.tanh((gate[0] - gate[1] * np.log(gap + 1e-12)) / 2)) / 2


def _best_gate(
    network: np.ndarray, experts: np.ndarray, truth: np.ndarray, mixture: Mixture
) -> np.ndarray:
    """The gate under which a blend of the two answers has the least log error."""

    def loss(gate: np.ndarray) -> float:
        blend = network + _share(gate, mixture.gap)[:, None, None] * (experts - network)
        return float(np.log(np.linalg.norm(blend - truth, axis=2).mean(axis=1) + 1e-9).mean())

    low, high = np.log(np.quantile(mixture.gap, [0.01, 0.99]) + 1e-12)
    middles = np.linspace(low - 2, high + 2, 20)
    return min((np.array([s * middle, s]) for s in (2, 4, 8) for middle in middles), key=loss)
