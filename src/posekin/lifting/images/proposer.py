"""From an appearance to a `Mixture` over its pose's code.

Local GP experts interpolate a query that lies among the examples several times more closely than a
network can. Far from them the network is better. Both propose, and the distance to the nearest
examples sets the experts' share, by a rule that is fitted on held-out rows.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from posekin.gp.engine import Engine
from posekin.gp.fitting import fit_engine
from posekin.gp.mixture import Mixture
from posekin.gp.settings import Settings as EngineSettings
from posekin.gp.trust import Trust
from posekin.lifting.images.examples import Examples
from posekin.lifting.images.hypotheses import consensus, fewer
from posekin.lifting.images.network import N_HEADS, proposals, train
from posekin.numerics.network import Network
from posekin.storage.fields import Record, Shape
from posekin.threads import in_chunks

APPEARANCE_DIMS, LEARNED_DIMS = 64, 32  # of the experts' input
MAX_TRIAL_ROWS = 1500


@dataclass(frozen=True)
class ImageProposer(Record):
    """A hypothesis has one variance for all its outputs: the square of its expected mean error.

    Attributes:
        gain: On the appearance, which evens out its dimensions halfway.
        metric: The network's last layer times this is the learned part of the experts' input.
        gate: The experts' log odds are `gate[0] - gate[1] * log(gap)`.
        n_dims: Of a code's vectors.
    """

    gain: Annotated[np.ndarray, Shape("A")]
    network: Network
    metric: Annotated[np.ndarray, Shape("H", "M")]
    engine: Engine
    gate: Annotated[np.ndarray, Shape(2)]
    trust: Trust
    n_dims: int

    @classmethod
    def fit(
        cls, examples: Examples, codes: np.ndarray, shares: np.ndarray, rng: np.random.Generator
    ) -> tuple[Self, np.ndarray, Mixture]:
        """Learn codes (n, G, C) from the examples' appearances, which this overwrites.

        `shares` (G,) sum to 1, and weigh the vectors in the network's loss.
        Also returns some held-out rows, and their mixture from before they joined the examples.
        """
        X, far, near, n_dims = examples.X, examples.far, examples.near, codes.shape[2]
        spread = X[:: 1 + len(X) // 5000].std(axis=0, dtype=np.float32)
        gain = (spread + 1e-3 * spread.max()) ** -0.5
        gain /= np.sqrt(np.mean((spread * gain) ** 2))
        X *= gain
        network = train(examples, codes, shares, rng)
        X, codes, far, near = (a[: examples.n_kept] for a in (X, codes, far, near))
        X = X.astype(np.float32)
        metric = _metric(network, X[:: 1 + len(X) // 5000])
        inputs = np.vstack(in_chunks(lambda a, b: _read(network, metric, X[a:b])[0], len(X), 1024))
        outputs, held = codes.reshape(len(X), -1), near if near.any() else far
        options = EngineSettings(half=True)
        engine = fit_engine(inputs, outputs, options, held_out=held, random_state=rng)

        rows = np.hstack([rng.permutation(np.flatnonzero(m))[:MAX_TRIAL_ROWS] for m in (far, near)])
        rest = engine.take(np.flatnonzero(~(far | near)))
        mixture, X = rest.predict(inputs[rows]), X[rows] / gain
        trial = cls(gain, network, metric, rest, np.zeros(2), Trust.fit(mixture), n_dims)
        alone = (replace(trial, gate=np.array([odds, 0.0])).propose(X)[0] for odds in (-50, 50))
        learned, local = (consensus(one, n_dims, examples.settings.agreement) for one in alone)
        trial = replace(trial, gate=_best_gate(learned, local, codes[rows], mixture.gap))
        return replace(trial, engine=engine), rows, trial.propose(X)[0]

    def propose(self, X: np.ndarray) -> tuple[Mixture, np.ndarray]:
        """The mixture for appearances (n, A), and the experts' trust (n,) in each."""

        def some(X: np.ndarray) -> tuple[np.ndarray, ...]:
            inputs, outputs = _read(self.network, self.metric, X * self.gain)
            codes, weights, spreads = proposals(outputs, self.n_dims)
            experts = self.engine.predict_chunk(inputs)
            share = experts_share(self.gate, experts.gap)[:, None]
            spreads = np.hstack([spreads, np.sqrt(self.n_dims * experts.variances).mean(axis=2)])
            means = np.hstack([codes.reshape(len(X), N_HEADS, -1), experts.means], dtype="f4")
            weights = np.hstack([(1 - share) * weights, share * experts.weights], dtype="f4")
            both = Mixture(means, spreads[..., None] ** 2, weights, experts.gap)
            return *fewer(both, N_HEADS, self.n_dims).arrays(), self.trust(experts)

        *arrays, trust = self.engine.in_chunks(some, X)
        return Mixture(*arrays), trust

    def inputs(self, X: np.ndarray) -> np.ndarray:
        """Where the experts place appearances (n, A): their main dimensions, then learned ones."""
        return _read(self.network, self.metric, X * self.gain)[0]

    def check(self) -> None:
        (first, *_, last), database = self.network.weights, self.engine.database
        n_learned = database.space.items.shape[1] - min(len(self.gain), APPEARANCE_DIMS)
        wanted = len(self.gain) + 1, len(self.metric), N_HEADS * (2 + database.outputs.shape[1])
        if (len(first), *last.shape, n_learned) != (*wanted, self.metric.shape[1]):
            raise ValueError("its experts do not fit its network")


def experts_share(gate: np.ndarray, gap: np.ndarray) -> np.ndarray:
    """(n,) of the weight, for queries with this `Mixture.gap`."""
    return (1 + np.tanh((gate[0] - gate[1] * np.log(gap + 1e-12)) / 2)) / 2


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


def _best_gate(
    network: np.ndarray, experts: np.ndarray, truth: np.ndarray, gap: np.ndarray
) -> np.ndarray:
    """The gate under which a blend of the two answers has the least log error."""

    def loss(gate: np.ndarray) -> float:
        blend = network + experts_share(gate, gap)[:, None, None] * (experts - network)
        return float(np.log(np.linalg.norm(blend - truth, axis=2).mean(axis=1) + 1e-9).mean())

    low, high = np.log(np.quantile(gap, [0.01, 0.99]) + 1e-12)
    middles = np.linspace(low - 2, high + 2, 20)
    return min((np.array([s * middle, s]) for s in (2, 4, 8) for middle in middles), key=loss)
