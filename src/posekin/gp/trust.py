"""How familiar a query is, against held-out rows (the paper's section 5).

The paper ranks queries by variance. Where noise is most of the variance that misses a query far
from every example, so the doubt here is a soft maximum of variance and distance.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from posekin.gp.mixture import Mixture
from posekin.gp.spaces import Space
from posekin.storage.fields import Record, Shape


@dataclass(frozen=True)
class Trust(Record):
    centre: Annotated[np.ndarray, Shape(2)]  # of the two signs on held-out rows
    scale: Annotated[np.ndarray, Shape(2)]
    doubts: Annotated[np.ndarray, Shape("n")]  # of the held-out rows, rising

    @classmethod
    def fit(cls, held_out: Mixture) -> Trust:
        signs = _signs(held_out)
        centre, high = np.quantile(signs, [0.5, 0.95], axis=0)
        scale = np.maximum((high - centre) / 2, [0.1, 0.05 * centre[1] + 1e-9])
        return cls(centre, scale, np.sort(np.logaddexp(*((signs - centre) / scale).T)))

    def __call__(self, mixture: Mixture) -> np.ndarray:
        """The share of held-out rows with as much doubt. Beyond them all it goes on falling."""
        doubt = np.logaddexp(*((_signs(mixture) - self.centre) / self.scale).T)
        n = len(self.doubts)
        share = (n + 1 - np.searchsorted(self.doubts, doubt - 1e-6)) / (n + 1)
        return share / (1 + np.maximum(doubt - self.doubts[-1], 0)) ** 2

    def check(self) -> None:
        if not len(self.doubts):
            raise ValueError("its trust rests on no rows")


def neediest(space: Space, queries: np.ndarray, trust: np.ndarray, n: int) -> np.ndarray:
    """`n` queries, least trusted first. One that is nearer to an earlier pick than to any example
    waits, as that pick will fill its gap."""
    gap = space.neighbours(space.accept(queries), 1)[1][:, 0]
    priority, picks = trust.copy(), []
    for _ in range(n):
        picks.append(pick := int(priority.argmin()))
        priority += space.squared_to(queries, queries[pick : pick + 1]) < gap
        priority[pick] = np.inf
    return np.array(picks)


def _signs(mixture: Mixture) -> np.ndarray:
    # Distance is not logged: on its own scale, a query well outside the examples stands out.
    variance = np.log(mixture.variance().mean(1, float) + 1e-300)
    return np.column_stack([variance, np.sqrt(mixture.gap)])
