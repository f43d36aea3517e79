"""Typical shapes, and the search for those most like a given one, however it is turned."""

from typing import Self

import numpy as np

from posekin.numerics.procrustes import standardise, turn, without_gaps
from posekin.numerics.search import k_means

N_SIMILAR = 6
N_BLENDED = 5  # examples in each template, so that none can be read back
_MAX_CLUSTERED = 12  # examples per template that k-means looks at


class Atlas:
    """Standardised `templates` (m, points, d), all turned like the `reference` (points, d)."""

    def __init__(self, reference: np.ndarray, templates: np.ndarray) -> None:
        self.reference = reference
        self.templates = templates
        self._columns = templates.reshape(len(templates), -1).T.astype(np.float32, order="C")

    @classmethod
    def cluster(
        cls,
        reference: np.ndarray,
        shapes: np.ndarray,
        sources: np.ndarray,
        size: int,
        rng: np.random.Generator,
    ) -> Self:
        """At most `size` templates, from complete shapes turned like `reference`.

        Each is the mean of the shapes nearest a k-means centre, one from each of a few `sources`.
        """
        size = min(size, -(-len(shapes) // N_BLENDED))
        some = rng.permutation(len(shapes))[: _MAX_CLUSTERED * size]
        shapes, sources = shapes[some], sources[some]
        centres = k_means(shapes.reshape(len(shapes), -1), size, rng, steps=2)
        likeness, sums = cls(reference, shapes).likeness(centres), np.zeros(1)
        for _ in range(min(N_BLENDED, len(np.unique(sources)))):
            nearest = likeness.argmax(1)
            likeness[sources[nearest, None] == sources] = -np.inf
            sums = sums + shapes[nearest]
        return cls(reference, standardise(sums)[0])

    def likeness(self, turned: np.ndarray) -> np.ndarray:
        """(n, m): inner products with shapes that are already standardised and turned."""
        return turned.reshape(-1, len(self._columns)).astype(np.float32) @ self._columns

    def search(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nearest templates (n, a few) by the visible points, and the shapes at their scale."""
        standard = standardise(shapes)[0]
        likeness = self.likeness(turn(without_gaps(standard), self.reference))
        missing = np.isnan(shapes[:, :, 0])
        partial = np.flatnonzero(missing.any(1))
        if len(partial):
            sizes = self._visible_sizes(~missing[partial])
            likeness[partial] /= sizes
            nearest_sizes = sizes[np.arange(len(partial)), likeness[partial].argmax(1)]
            standard[partial] *= nearest_sizes[:, None, None]
        nearest = np.empty((len(shapes), min(N_SIMILAR, len(self.templates))), np.intp)
        for column in nearest.T:
            column[:] = likeness.argmax(1)
            likeness[np.arange(len(shapes)), column] = -np.inf
        return nearest, standard

    def _visible_sizes(self, seen: np.ndarray) -> np.ndarray:
        """(n, m): the RMS radius of the part of each template that a shape shows."""
        shares = (seen / np.maximum(seen.sum(1, keepdims=True), 1)).astype(np.float32)
        axes = self._columns.reshape(*self.reference.shape, -1).swapaxes(0, 1)
        variances = shares @ (axes**2).sum(0) - sum((shares @ axis) ** 2 for axis in axes)
        return np.sqrt(np.maximum(variances, 1e-6))
