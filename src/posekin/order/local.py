"""Tolerant tables, each learned from the examples around one typical shape.

A table holds each row's mean and spread among those examples. The row must keep the mean's sign,
and where that sign is in doubt it may cross zero, up to `MARGIN` spread from the mean. A shape is
judged by the tables of the few typical shapes most like it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import numpy as np

from posekin.order.atlas import Atlas
from posekin.order.determinants import determinants
from posekin.order.table import Table
from posekin.storage.compiled import compiled
from posekin.storage.fields import Record, Shape
from posekin.threads import in_chunks

MARGIN = 1.0
_TEMPLATES_AT_ONCE = 64
_LEAST_SPREAD = 1e-3  # of a determinant, in shapes of radius 1
_LEAST_IN_VIEW = 0.4  # of the rows' weight: fewer are too noisy to stand for all


@dataclass
class LocalTables(Table, Record):
    """The `means` and `spreads` of the `rows` around each of an `Atlas`'s `templates`."""

    reference: Annotated[np.ndarray, Shape("points", "d")]
    templates: Annotated[np.ndarray, Shape("tables", "points", "d")]
    rows: Annotated[np.ndarray, Shape("rows", "d + 1", kinds="u")]
    weights: Annotated[np.ndarray, Shape("rows")]
    means: Annotated[np.ndarray, Shape("tables", "rows")]
    spreads: Annotated[np.ndarray, Shape("tables", "rows")]
    threshold: float = 0.0

    def __post_init__(self) -> None:
        self.layout = self.reference.shape
        means, spreads = self.means.astype(np.float32), self.spreads.astype(np.float32)
        self._slopes = np.sign(means) * self.weights / spreads
        slack = np.minimum(np.abs(means) / spreads - MARGIN, 0)
        self._offsets = slack * self.weights * (means != 0)

    def check(self) -> None:
        n_points, n_dims = self.layout
        if n_dims not in (2, 3) or self.rows.shape[1] != n_dims + 1 or self.rows.max() >= n_points:
            raise ValueError("the order constraints' rows do not fit their points")
        if self.spreads.min() <= 0 or not np.isfinite(self.threshold):
            raise ValueError("the order constraints' tables are not finite")

    @classmethod
    def learn(
        cls,
        atlas: Atlas,
        rows: np.ndarray,
        weights: np.ndarray,
        turned: np.ndarray,
        seen: np.ndarray,
    ) -> Self:
        """From examples, as `superimpose` leaves them, and their `seen` (n, points)."""
        n_near = min(len(turned), round(10 * len(turned) ** 0.2))
        examples = Atlas(atlas.reference, turned)

        def moments(start: int, stop: int) -> np.ndarray:
            sums = np.zeros((stop - start, 3, len(rows)))
            likeness = examples.likeness(atlas.templates[start:stop])
            nearest = np.argpartition(likeness, -n_near, axis=1)[:, -n_near:]
            for near, own in zip(nearest, sums, strict=True):
                shapes = turned[near]
                shapes[~seen[near]] = np.nan
                _add_powers(determinants(shapes, rows), own)
            return _moments(sums, least_count=min(5, n_near))

        parts = in_chunks(moments, len(atlas.templates), _TEMPLATES_AT_ONCE)
        means, spreads = np.concatenate(parts, axis=1)
        # A row counts for more if good shapes seldom violate it. `usual` is nearly the mean depth
        # by which a normal variable passes a bound that is `clear` spreads from its mean.
        clear = np.maximum(np.abs(means) / spreads, MARGIN)
        usual = np.exp(-(clear**2) / 2) / np.sqrt(2 * np.pi) / (clear**2 + 2)
        weights = weights * (usual.mean(0) + 1e-3) ** -2
        weights = (weights / weights.sum()).astype(np.float32)
        means, spreads = means.astype(np.float16), spreads.astype(np.float16)
        return cls(atlas.reference, atlas.templates, rows, weights, means, spreads)

    @cached_property
    def atlas(self) -> Atlas:
        return Atlas(self.reference, self.templates)

    def depths(self, shapes: np.ndarray) -> np.ndarray:
        return self.measure(shapes)[0]

    def measure(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Depths (n, rows) and, if no point is missing, how fast they fall as determinants grow."""
        nearest, standard = self.atlas.search(shapes)
        values = determinants(standard, self.rows).astype(np.float32)
        depths, pulls = np.zeros_like(values), np.zeros_like(values)
        _add_depths(values, nearest, self._slopes, self._offsets, depths, pulls)
        gapped = np.isnan(standard[:, :, 0]).any(1)
        in_view = ~np.isnan(values[gapped]) @ self.weights  # these rows stand for all
        depths[gapped] /= np.maximum(in_view, _LEAST_IN_VIEW)[:, None]
        return depths, pulls


def _moments(powers: np.ndarray, least_count: int) -> np.ndarray:
    """Means and spreads, from `_add_powers`. A row that too few examples show gets no sign."""
    counts, sums, squares = powers.swapaxes(0, 1)
    means = sums / np.maximum(counts, 1)
    # Half the mean counts as one more deviation: a few examples may agree by chance.
    variances = (squares - means * sums + (means / 2) ** 2) / np.maximum(counts, 1)
    spreads = np.sqrt(np.maximum(variances, _LEAST_SPREAD**2))
    return np.stack([means * (counts >= least_count), spreads], dtype=np.float32)


@compiled
def _add_powers(values: np.ndarray, sums: np.ndarray) -> None:
    """Add each column's count, sum and sum of squares to `sums` (3, columns), passing over NaN."""
    for i in range(len(values)):
        for r in range(values.shape[1]):
            is_seen = values[i, r] == values[i, r]
            value = values[i, r] if is_seen else 0.0
            sums[0, r] += is_seen
            sums[1, r] += value
            sums[2, r] += value * value


@compiled
def _add_depths(
    values: np.ndarray,
    nearest: np.ndarray,
    slopes: np.ndarray,
    offsets: np.ndarray,
    depths: np.ndarray,
    pulls: np.ndarray,
) -> None:
    zero = np.float32(0)
    for i in range(len(values)):
        for j in range(nearest.shape[1]):
            table = nearest[i, j]
            for r in range(values.shape[1]):
                slope = slopes[table, r]
                depth = offsets[table, r] - slope * values[i, r]
                depths[i, r] += depth if depth > zero else zero  # NaN adds nothing
                pulls[i, r] += slope if depth > zero else zero
