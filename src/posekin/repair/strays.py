"""Find points that have left the body: runs that begin and end with a jump, or look impossible.

Dropping a run saves the steps into and out of it, and pays for the link across it. All the costs
here are in nats.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from posekin.repair.gaussians import kernel
from posekin.repair.motion import Motion
from posekin.repair.stretch import squares

LONGEST_SECONDS, MOST_PIECES = 2.0, 12  # of one run
SAMPLE_SECONDS = 0.1  # poses closer in time than this are one piece of evidence
EVENT = 7.0  # against any run
DOUBT = 0.6  # against each sample of it
INNER = 6.0  # against each further jump inside it
SAMPLE_RANGE = -2.0, 2.0  # what the examples may say about one sample in a track
RUN_RANGE, BEYOND = (-6.0, 8.0), 0.15  # and about a whole run, plus this share of any more
CANDIDATE = -2.0  # a run can begin or end only at a step that costs more, or at an edge
LEAP = 1.0  # a step that costs more is a leap
USUAL_LEAPS = 0.0005  # per frame, before any is seen
RETURN, RETURN_WEIGHT = 0.35, 2.6  # the `_mismatch` under which one step undoes another


@dataclass(frozen=True)
class _Line:
    """All m seen points in one line: keypoint by keypoint, and within each in time order.

    The arrays have a last entry that stands for the end of the line.

    Attributes:
        keypoint, row: Which point.
        is_first: Whether its track has not shown the keypoint before.
        step, move: The cost of getting there, and the unexpected part (m + 1, C) of the way.
    """

    keypoint: np.ndarray
    row: np.ndarray
    is_first: np.ndarray
    step: np.ndarray
    move: np.ndarray

    @classmethod
    def of(cls, motion: Motion) -> Self:
        stretch = motion.stretch
        keypoint, row = np.nonzero(stretch.seen.T)
        every = np.arange(stretch.seen.shape[1])
        step, move = motion.arrivals(every, every)[row, keypoint], motion.misses(row, keypoint)
        is_first = (motion.last[row - 1, keypoint] < 0) | (stretch.age[row] == 0)

        # A fly's foot crosses a stride between two frames, and that is no fault. So no step costs
        # much more than the rate at which its keypoint leaps and does not come back implies.
        leaps = np.flatnonzero(step > LEAP)
        returns = _mismatch(move[leaps[1:]], move[leaps[:-1]]) < RETURN
        one_way = leaps[~(np.append(returns, False) | np.append(False, returns))[: len(leaps)]]
        rate = np.bincount(keypoint[one_way], minlength=len(every)) / (
            stretch.seen.sum(axis=0) + 200
        )
        step = np.minimum(step, LEAP - np.log(USUAL_LEAPS + rate)[keypoint])
        return cls(
            np.append(keypoint, 0),
            np.append(row, -1),
            np.append(is_first, True),
            np.append(step, 0),
            np.pad(move, ((0, 1), (0, 0))),
        )

    def runs(self, cuts: np.ndarray, longest: int) -> tuple[np.ndarray, np.ndarray]:
        """The pairs of indices into `cuts` that span at most `longest` frames of one track."""
        place = self.row + (np.cumsum(self.is_first) << 32)
        counts = np.searchsorted(place[cuts[1:] - 1], place[cuts[:-1]] + longest, side="right")
        counts = np.clip(counts - np.arange(len(counts)), 0, MOST_PIECES)
        begin = np.repeat(np.arange(len(counts)), counts)
        return begin, begin + 1 + np.arange(len(begin)) - np.repeat(
            np.cumsum(counts) - counts, counts
        )

    def continuity(self, motion: Motion, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """What dropping the points `a:b` gains in time."""
        before = np.where(self.is_first[a], -1, self.row[a - 1])
        after = np.where(self.is_first[b], -1, self.row[b])
        across = motion.link(before, self.keypoint[a], after, self.keypoint[a])
        # A stray goes out and comes back. A foot that steps twice goes the same way twice.
        onward = RETURN_WEIGHT * np.log(0.1 + _mismatch(self.move[a], self.move[b]) / RETURN)
        inner = _sums(np.maximum(self.step - INNER, 0), a + 1, b)
        return (
            self.step[a] + self.step[b] + inner - across - onward * ((before >= 0) & (after >= 0))
        )


def find(motion: Motion, odds: np.ndarray, doubts: np.ndarray) -> np.ndarray:
    """(n, K) the stray points.

    `odds` (n, K) are the examples' log odds that each point is stray, and `doubts` further ones
    that add up without limit over a run.
    """
    stretch, line = motion.stretch, _Line.of(motion)
    cells, share = (line.row[:-1], line.keypoint[:-1]), stretch.share(SAMPLE_SECONDS)[line.row[:-1]]
    least, most = SAMPLE_RANGE
    odds = np.clip(odds, least, np.where(stretch.length > 1, most, np.inf)[:, None])
    by_shape, by_doubt = (odds[cells] - DOUBT) * share, doubts[cells] * share

    is_cut = line.is_first | (line.step > CANDIDATE)
    is_cut[1:-1] |= (np.diff(cells[0]) > 1) | np.diff(by_shape + by_doubt > 0)
    cuts = np.flatnonzero(is_cut)
    begin, end = line.runs(cuts, int(LONGEST_SECONDS * stretch.fps))
    a, b = cuts[begin], cuts[end]
    # A rare pose looks wrong for as long as it is held, so its length adds little.
    looks = _sums(by_shape, a, b)
    looks = np.clip(looks, *(limit + BEYOND * looks for limit in RUN_RANGE))
    worth = line.continuity(motion, a, b) + looks + _sums(by_doubt, a, b) - EVENT

    dropped, stray = np.zeros(len(cuts), bool), np.zeros_like(stretch.seen)
    _choose(begin, end, worth, dropped)
    stray[cells] = np.repeat(dropped[:-1], np.diff(cuts))
    return stray


def _sums(values: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    totals = np.append(0, np.cumsum(values))
    return totals[b] - totals[a]


def _mismatch(out: np.ndarray, back: np.ndarray) -> np.ndarray:
    """0 if the two moves cancel, 1 if they are unrelated, and 2 if they are the same."""
    return squares(out + back) / (squares(out) + squares(back) + 1e-300)


@kernel
def _choose(begin: np.ndarray, end: np.ndarray, worth: np.ndarray, dropped: np.ndarray) -> None:
    """Mark the pieces of the runs, sorted by `begin`, that are worth most with no two touching."""
    n = len(dropped)
    best, choice = np.zeros(n + 2), np.zeros(n, np.intp)
    i = len(begin) - 1
    for piece in range(n - 1, -1, -1):
        best[piece], choice[piece] = best[piece + 1], 0
        while i >= 0 and begin[i] == piece:
            if worth[i] + best[end[i] + 1] > best[piece]:
                best[piece], choice[piece] = worth[i] + best[end[i] + 1], end[i]
            i -= 1
    piece = 0
    while piece < n:
        for inside in range(piece, choice[piece]):
            dropped[inside] = True
        piece = max(piece, choice[piece]) + 1
