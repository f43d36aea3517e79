"""The paper's table (section 2): the rows whose sign is the same in every example."""

from functools import cached_property

import numpy as np

from posekin.numerics.procrustes import standardise, superimpose
from posekin.order.atlas import Atlas
from posekin.order.determinants import block_size, determinants
from posekin.order.table import Table

NO_SIGN = 1e-10  # a determinant this small, in a shape of radius 1, is zero but for rounding
_MAX_TEMPLATES = 2048


class StrictTable(Table):
    """`rows`, ordered so that the determinant is positive, and the `least` that each has been."""

    def __init__(self, examples: np.ndarray, candidates: "np.ndarray | StrictTable") -> None:
        """From `candidates`: rows, or the table of the first of these `examples`."""
        self.examples, self.layout = examples, examples.shape[1:]
        if isinstance(candidates, StrictTable):
            (rows, low, high), start = candidates._candidates, len(candidates.examples)
        else:
            rows, start = candidates, 0
            low = high = np.full(len(rows), np.nan)
        while start < len(examples):
            stop = start + block_size(rows)
            values = determinants(standardise(examples[start:stop])[0], rows)
            low, high = np.fmin(low, np.fmin.reduce(values)), np.fmax(high, np.fmax.reduce(values))
            alive = ~((low <= NO_SIGN) & (high >= -NO_SIGN))
            rows, low, high, start = rows[alive], low[alive], high[alive], stop
        # A row that no example has shown yet constrains nothing, but a later one may show it.
        self._candidates: tuple[np.ndarray, ...] = rows, low, high
        shown = ~np.isnan(low)
        self.rows, self.least = rows[shown], np.maximum(low, -high)[shown]
        negative = low[shown] < 0
        self.rows[negative, -2:] = self.rows[negative, :-3:-1]

    @cached_property
    def atlas(self) -> Atlas:
        """Of the complete examples, which satisfy the table, or else of completed ones."""
        whole = self.examples[~np.isnan(self.examples).any((1, 2))]
        chosen = whole if len(whole) else self.examples
        return Atlas(*superimpose(chosen[:: len(chosen) // _MAX_TEMPLATES + 1]))

    def depths(self, shapes: np.ndarray) -> np.ndarray:
        return determinants(standardise(shapes)[0], self.rows) <= NO_SIGN
