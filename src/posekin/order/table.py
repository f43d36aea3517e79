"""What the strict table and the local tables have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from posekin.order.atlas import Atlas
from posekin.order.determinants import block_size
from posekin.threads import in_chunks


class Table(ABC):
    """Rows of points, and how deeply a shape violates each."""

    rows: np.ndarray  # (rows, d + 1)
    layout: tuple[int, ...]  # (points, d)
    threshold: float = 0.0  # a shape is valid while the sum of its depths is no more than this

    @property
    @abstractmethod
    def atlas(self) -> Atlas:
        """Typical shapes, to fill gaps from and to fall back on."""

    @abstractmethod
    def depths(self, shapes: np.ndarray) -> np.ndarray:
        """(n, rows): 0 where a row holds or has a missing point, and positive elsewhere."""

    def scores(self, shapes: np.ndarray) -> np.ndarray:
        """(n,): the sum of each shape's depths."""
        return self._summarise(shapes, lambda depths: depths.sum(1).astype(float))

    def valid(self, shapes: np.ndarray) -> np.ndarray:
        """(n,): whether each shape is accepted."""
        return self.scores(shapes) <= self.threshold

    def violations(self, shapes: np.ndarray) -> np.ndarray:
        """(n,): the number of violated rows, or 0 for a valid shape."""

        def count(depths: np.ndarray) -> np.ndarray:
            return (depths > 0).sum(1) * (depths.sum(1).astype(float) > self.threshold)

        return self._summarise(shapes, count)

    def blame(self, shapes: np.ndarray) -> np.ndarray:
        """(n, points): each row's depth, shared equally among its points."""
        n_points = shapes.shape[1]

        def share(depths: np.ndarray) -> np.ndarray:
            which, row = np.divmod(np.flatnonzero(depths > 0), len(self.rows))
            places = which[:, None] * n_points + self.rows[row]
            shares = np.repeat(depths[which, row] / places.shape[1], places.shape[1])
            return np.bincount(places.ravel(), shares, len(depths) * n_points).reshape(-1, n_points)

        return self._summarise(shapes, share).astype(float, copy=False)

    def _summarise(
        self, shapes: np.ndarray, summary: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        def work(start: int, stop: int) -> np.ndarray:
            return summary(self.depths(shapes[start:stop]))

        return np.concatenate(in_chunks(work, len(shapes), min(512, block_size(self.rows))))
