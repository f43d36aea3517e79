"""Gradient-boosted regression trees, grown on histograms of the inputs (Friedman, 2002)."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from posekin.storage.compiled import compiled
from posekin.storage.fields import Record, Shape

N_TREES = 400
_ROW_SHARE, _INPUT_SHARE = 0.7, 0.6  # that each tree sees
_BINS = 255
_SHRINKAGE = 2.0  # rows of no error, added to each leaf
_LEAST_WEIGHT = 2.5  # of a leaf's rows
_MANY_ROWS = 5000  # beyond which trees are deeper and steps longer


@dataclass(frozen=True)
class Forest(Record):
    """Complete binary trees. Node i leads to 2i or, for an input over its threshold, 2i + 1."""

    inputs: Annotated[np.ndarray, Shape("trees", "nodes", kinds="i")]
    thresholds: Annotated[np.ndarray, Shape("trees", "nodes")]
    leaves: Annotated[np.ndarray, Shape("trees", "nodes")]

    @classmethod
    def boost(
        cls,
        X: np.ndarray,
        y: np.ndarray,
        weight: np.ndarray,
        rng: np.random.Generator,
        n_trees: int = N_TREES,
    ) -> Self:
        """Least squares for `y` (n,), which should be centred, with weights (n,) of about 1."""
        (n, d), X = X.shape, X.astype(np.float32)
        depth, rate = (8, 0.07) if n > _MANY_ROWS else (5, 0.05)
        n_bins = min(n, _BINS)
        edges, bins = np.zeros((d, n_bins), np.float32), np.empty((n, d), np.uint8)
        for j, column in enumerate(X.T):
            values = np.unique(column)
            if len(values) > n_bins:  # half evenly over the rows, and half over the distinct values
                shares = np.linspace(0, 1, n_bins // 2)
                values = np.union1d(np.quantile(column, shares), np.quantile(values, shares))
            edges[j, : len(values) - 1] = (values[1:] + values[:-1]) / 2
            bins[:, j] = np.searchsorted(edges[j, : len(values) - 1], column)
        shape = n_trees, 2**depth
        inputs, cuts, leaves = np.zeros(shape, np.int32), np.full(shape, n_bins), np.zeros(shape)
        left, weight = y.astype(float), weight.astype(float)
        for tree in zip(inputs, cuts, leaves, strict=True):
            rows = np.flatnonzero(rng.random(n) < _ROW_SHARE)
            tried = rng.permutation(d)[: max(round(_INPUT_SHARE * d), min(d, 3))]
            _grow(bins, left, weight, rows, tried, n_bins, rate, *tree)
        never = np.full((d, 1), np.finfo(np.float32).max)
        return cls(inputs, np.hstack([edges, never])[inputs, cuts], leaves.astype(np.float32))

    def votes(self, X: np.ndarray) -> np.ndarray:
        """(n, trees): each tree's part of the prediction."""
        if self.inputs.max() >= X.shape[1]:
            raise ValueError("a tree asks for an input that there is not")
        X = np.ascontiguousarray(X, np.float32)
        return _votes(X, self.inputs, self.thresholds, self.leaves)

    def check(self) -> None:
        if self.inputs.min() < 0 or self.inputs.shape[1].bit_count() != 1:
            raise ValueError("its trees are inconsistent")


@compiled(error_model="numpy")
def _grow(
    bins: np.ndarray,
    left: np.ndarray,
    weight: np.ndarray,
    rows: np.ndarray,
    tried: np.ndarray,
    n_bins: int,
    rate: float,
    inputs: np.ndarray,
    cuts: np.ndarray,
    leaves: np.ndarray,
) -> None:
    """Fit one tree to what is `left` of the outputs in `rows`, and take it from that."""
    n_leaves, sums = len(leaves), np.empty((len(tried), n_bins, 2))
    starts, stops = np.zeros(2 * n_leaves, np.int64), np.full(2 * n_leaves, len(rows))
    for node in range(1, 2 * n_leaves):
        own, total, mass = rows[starts[node] : stops[node]], 0.0, 0.0
        for i in own:
            total, mass = total + weight[i] * left[i], mass + weight[i]
        if node >= n_leaves:
            leaves[node - n_leaves] = rate * total / (mass + _SHRINKAGE)
            continue
        if mass >= 2 * _LEAST_WEIGHT:
            sums.fill(0)
            for i in own:
                row, pull, w = bins[i], weight[i] * left[i], weight[i]
                for j in range(len(tried)):
                    place = row[np.uint64(tried[j])]
                    sums[j, place, 0] += pull
                    sums[j, place, 1] += w
            best = total**2 / (mass + _SHRINKAGE)
            for j in range(len(tried)):
                below = light = 0.0
                for cut in range(n_bins):
                    below, light = below + sums[j, cut, 0], light + sums[j, cut, 1]
                    gain = below**2 / (light + _SHRINKAGE)
                    gain += (total - below) ** 2 / (mass - light + _SHRINKAGE)
                    if gain > best and min(light, mass - light) >= _LEAST_WEIGHT:
                        best, inputs[node], cuts[node] = gain, tried[j], cut
        n_low = 0
        for k in range(len(own)):
            own[k], own[n_low] = own[n_low], own[k]
            n_low += bins[own[n_low], inputs[node]] <= cuts[node]
        starts[2 * node], stops[2 * node + 1] = starts[node], stops[node]
        stops[2 * node] = starts[2 * node + 1] = starts[node] + n_low
    for i in range(len(left)):
        node = 1
        while node < n_leaves:
            node = 2 * node + (bins[i, inputs[node]] > cuts[node])
        left[i] -= leaves[node - n_leaves]


@compiled
def _votes(
    X: np.ndarray, inputs: np.ndarray, thresholds: np.ndarray, leaves: np.ndarray
) -> np.ndarray:
    """A level at a time for all rows, so that their look-ups overlap."""
    n_trees, n_leaves = leaves.shape
    votes, nodes = np.empty((n_trees, len(X)), np.float32), np.empty(len(X), np.uint32)
    for t in range(n_trees):
        nodes.fill(1)
        for _ in range(round(np.log2(n_leaves))):
            for i in range(len(X)):
                node = nodes[i]
                nodes[i] = 2 * node + (X[i, np.uint32(inputs[t, node])] > thresholds[t, node])
        for i in range(len(X)):
            votes[t, i] = leaves[t, nodes[i] - n_leaves]
    return votes.T
