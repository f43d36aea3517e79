"""The record of a repair: each changed point, and why."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from posekin.repair.stretch import squares

REASONS = ("side swap", "identity swap", "stolen", "jump", "coincident", "gap")
SIDE_SWAP, IDENTITY_SWAP, STOLEN, JUMP, COINCIDENT, GAP = range(len(REASONS))
UNCHANGED = -1


@dataclass(frozen=True)
class Changes:
    """One entry for each of the m points that a repair moved or filled, in order of row.

    Attributes:
        row, keypoint: (m,) indices into the poses.
        old, new: (m, C) positions, NaN where missing.
        reason: (m,) indices into `REASONS`.
        severity: (m,) how far the point was moved, in body sizes; 0 where one end is missing.
    """

    row: np.ndarray
    keypoint: np.ndarray
    old: np.ndarray
    new: np.ndarray
    reason: np.ndarray
    severity: np.ndarray

    @classmethod
    def between(
        cls, old: np.ndarray, new: np.ndarray, reasons: np.ndarray, size: np.ndarray
    ) -> Self:
        """From positions (n, K, C), each point's reason (n, K) and each row's body size."""
        cells = np.nonzero(reasons != UNCHANGED)
        moved = np.nan_to_num(np.sqrt(squares(new[cells] - old[cells])) / size[cells[0]])
        return cls(cells[0], cells[1], old[cells], new[cells], reasons[cells], moved)

    def __len__(self) -> int:
        return len(self.row)

    def counts(self) -> dict[str, int]:
        """How many points were changed for each reason that occurs."""
        counts = np.bincount(self.reason, minlength=len(REASONS))
        return {reason: int(count) for reason, count in zip(REASONS, counts, strict=True) if count}
