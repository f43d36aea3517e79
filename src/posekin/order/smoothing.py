"""The paper's smoothing (section 3): small steps from an example towards the input."""

from dataclasses import dataclass

import numpy as np

from posekin.numerics.procrustes import place
from posekin.order.determinants import block_size, determinants
from posekin.order.projection import approach
from posekin.order.strict import NO_SIGN, StrictTable
from posekin.storage.fields import Record

_N_COMBINED = 8


@dataclass(frozen=True)
class Smoothing(Record):
    """The settings of `OrderConstraints.paper`."""

    step: float
    n_steps: int
    start: str
    depth: float

    def run(
        self, table: StrictTable, shape: np.ndarray, weights: np.ndarray, random_state: int | None
    ) -> np.ndarray:
        """Smooth one standardised shape. Violations may remain."""
        examples = place(table.atlas.templates, shape, weights.mean(1))
        if self.start == "example":
            current = examples[np.random.default_rng(random_state).integers(len(examples))]
        else:
            current = _combination(table, examples, shape, weights)
        for _ in range(self.n_steps):
            current = current + self.step * weights * (shape - current)  # equation 3
            current = enforce(table.rows, current, self.depth)
        return current


def enforce(rows: np.ndarray, shape: np.ndarray, depth: float) -> np.ndarray:
    """Section 3.3: move points across lines "until no more violations can be resolved".

    The point in most violations goes first. If no move of it helps, it waits for the others.
    """
    violated = determinants(shape[None], rows)[0] <= NO_SIGN
    waiting, moved = np.zeros(len(shape), bool), False
    while violated.any():
        counts = np.bincount(rows[violated].ravel(), minlength=len(shape)) * ~waiting
        if not counts.any():
            if not moved:
                break
            waiting[:] = moved = False
            continue
        point = counts.argmax()
        involved = np.flatnonzero(rows.ravel() == point) // rows.shape[1]
        own = rows[involved]
        candidates = _crossings(shape, point, own[violated[involved]], depth)
        step = block_size(own)
        blocks = (candidates[start : start + step] for start in range(0, len(candidates), step))
        left = np.concatenate([(determinants(b, own) <= NO_SIGN).sum(1) for b in blocks])
        if left.min() < counts[point]:
            shape, moved = candidates[left.argmin()], True
            violated[involved] = determinants(shape[None], own)[0] <= NO_SIGN
        else:
            waiting[point] = True
    return shape


def _crossings(shape: np.ndarray, point: np.intp, rows: np.ndarray, depth: float) -> np.ndarray:
    """For each row, `shape` with `point` put `depth` beyond the line or plane of the others."""
    nudged = np.repeat(shape[None], 1 + shape.shape[1], axis=0)
    nudged[1:, point] += np.eye(shape.shape[1])
    values = determinants(nudged, rows)
    normals = (values[1:] - values[0]).T  # exact, for a determinant is linear in each point
    lengths = np.maximum(np.linalg.norm(normals, axis=1), NO_SIGN)
    distances = depth - values[0] / lengths
    candidates = np.repeat(shape[None], len(rows), axis=0)
    candidates[:, point] += normals * (distances / lengths)[:, None]
    return candidates


def _combination(
    table: StrictTable, examples: np.ndarray, shape: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Section 3.1: the linear combination of examples nearest to `shape`, kept on the manifold."""
    order = np.argsort((weights * (examples - shape) ** 2).sum((1, 2)))
    nearest = examples[order[:_N_COMBINED]]
    roots = np.sqrt(weights)
    basis = (roots * nearest).reshape(len(nearest), -1).T
    shares = np.linalg.lstsq(basis, (roots * shape).ravel(), rcond=None)[0]
    return approach(table, nearest[:1], np.tensordot(shares, nearest, 1)[None])[0]
