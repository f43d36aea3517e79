"""The record of a repair: each changed point, and why."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from posekin.poses.observations import Observations
from posekin.poses.poses import Poses
from posekin.repair.motion import squares
from posekin.repair.shapes import ShapePrior

REASONS = ("side swap", "identity swap", "stolen", "jump", "coincident", "gap", "head to tail")
SIDE_SWAP, IDENTITY_SWAP, STOLEN, JUMP, COINCIDENT, GAP, HEAD_TO_TAIL = range(len(REASONS))
UNCHANGED = -1
IMPOSSIBLE = 3.0  # times the order constraints' threshold: such a pose is suspect, changed or not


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


@dataclass(frozen=True)
class Repair:
    """The repaired `poses`, their `changes`, and the same points as `observations`.

    `doubtful` (n, K) marks the points that were probably wrong, whether mended or not.
    """

    poses: Poses
    changes: Changes
    observations: Observations
    doubtful: np.ndarray
    _prior: ShapePrior = field(repr=False)
    _columns: np.ndarray = field(repr=False)

    @cached_property
    def odd(self) -> np.ndarray:
        """(n,) how badly each repaired pose breaks order constraints; good ones stay under 1."""
        return self._prior.disorder(self.poses.usable()[:, self._columns])

    @cached_property
    def unmended(self) -> np.ndarray:
        """(n, K) the doubtful points that kept their places."""
        return np.asarray(self.doubtful & ~np.asarray(self.poses.changed))

    def ranked(self) -> tuple[np.ndarray, np.ndarray]:
        """The suspect rows, the worst first, and (n,) how many body sizes each was off in all.

        Neighbouring frames mostly share a fault, so each episode's worst frame comes before the
        rest. A missing point counts for less than any wrong one.
        """
        changes, poses, timeline = self.changes, self.poses, self.poses.tracks()
        scores = np.bincount(changes.row, np.maximum(changes.severity, 0.05), len(poses))
        scores = scores + 0.1 * (self.odd > IMPOSSIBLE) + 0.3 * self.unmended.sum(axis=1)
        # An episode is a run of frames in which the same keypoints are wrong.
        wrong = (self.doubtful | np.asarray(poses.changed))[timeline.order]
        begins = (wrong != np.roll(wrong, 1, axis=0)).any(axis=1) | np.isinf(timeline.step)
        episode = np.cumsum(begins)[np.argsort(timeline.order)]
        rows = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]
        is_repeat = np.ones(len(rows), bool)
        is_repeat[np.unique(episode[rows], return_index=True)[1]] = False
        return rows[np.argsort(is_repeat, kind="stable")], scores

    def why(self, row: int) -> str:
        """What is wrong in a `row`, in words."""
        here = slice(*np.searchsorted(self.changes.row, [row, row + 1]))
        keypoint, reason = self.changes.keypoint[here], self.changes.reason[here]
        found = {REASONS[each]: keypoint[reason == each] for each in np.unique(reason)}
        found["doubtful"] = np.flatnonzero(self.unmended[row])
        names = np.array(self.poses.keypoints)
        parts = [f"{why}: {', '.join(names[which])}" for why, which in found.items() if len(which)]
        if self.odd[row] > IMPOSSIBLE:
            parts.append("points in an order that no similar example has")
        return "; ".join(parts)
