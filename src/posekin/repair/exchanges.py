"""Find the runs of frames in which pairs of keypoints have traded places.

The pairs are the left and right of one body, or the same keypoint of two individuals.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from posekin.repair.gaussians import kernel
from posekin.repair.motion import Motion
from posekin.repair.stretch import Stretch

SAMPLE_SECONDS = 0.2  # poses closer in time than this are one piece of evidence
EVENT = 7.0  # nats, for a run to begin or to end
EDGE = 6.0  # nats, for it to be under way when the track begins or ends
DOUBT = 1.8  # nats against each sample of a run, so that the majority of a track is right
MOST = 6.0  # nats that the examples may give or take for one sample in a track
UNASKED = 1.0  # nats against a group that they were not asked about
TRUST = 0.7  # of the examples' log odds
SEEN_JUMP = 4.0  # nats of continuity that show an exchange to have happened
PLAIN_SHAPE = 9.0  # nats per sample that do so without
REACH_SECONDS = 3.0  # the examples are asked about a group this long before and after its jump


class Critic(Protocol):
    """The examples' view of poses (n, K, C)."""

    def cost(self, points: np.ndarray) -> np.ndarray:
        """(n,) how unlike the examples each is, in nats."""

    def objects_to(self, points: np.ndarray) -> np.ndarray:
        """(n,) whether each is so unlike them that any exchange is worth trying."""


@dataclass(frozen=True)
class Exchanges:
    """The ways in which keypoints may have traded places.

    Attributes:
        pairs, groups: (P, 2) keypoints, and (G, P) the sets of pairs that trade at once.
        doubt: (G,) nats against each sample in which a group has.
        critic: None to go by time alone.
    """

    pairs: np.ndarray
    groups: np.ndarray
    doubt: np.ndarray
    critic: Critic | None

    def undo(self, motion: Motion, n_passes: int) -> tuple[Motion, np.ndarray]:
        """The motion with the exchanges undone, and the keypoint (n, K) that each point came from.

        A pass undoes one group in each frame, so exchanges that overlap take several.
        """
        n, n_keypoints = motion.last.shape
        orders = np.tile(np.arange(n_keypoints), (len(self.groups) + 1, 1))  # the last is as given
        group, pair = np.nonzero(self.groups)
        orders[group[:, None], self.pairs[pair]] = self.pairs[pair, ::-1]
        origin, near = np.tile(orders[-1], (n, 1)), np.ones(n, bool)
        for _ in range(n_passes if len(self.pairs) else 0):
            state = self._states(motion, orders[:-1], near)
            if not len(moved := np.flatnonzero(state >= 0)):
                break
            points, cells = motion.stretch.points.copy(), (moved[:, None], orders[state[moved]])
            points[moved], origin[moved] = points[cells], origin[cells]
            motion = Motion.of(motion.stretch.holding(points), motion.common)
            near = motion.stretch.around(state >= 0, 2 * SAMPLE_SECONDS, np.arange(n))
        return motion, origin

    def _states(self, motion: Motion, orders: np.ndarray, near: np.ndarray) -> np.ndarray:
        """(n,) the group that is exchanged in each row, or -1. The critic sees the rows `near`."""
        stretch, (left, right) = motion.stretch, self.pairs.T
        crossing = motion.arrivals(left, right) + motion.arrivals(right, left)
        crossing -= motion.arrivals(left, left) + motion.arrivals(right, right)
        # Every frame of a gap has the same link across it, which may only be gained once.
        crossing[~(stretch.seen[:, left] | stretch.seen[:, right]) & (crossing < 0)] = 0
        switches = crossing @ self.groups.T.astype(float)
        odds = np.zeros_like(switches)
        if self.critic is not None:
            odds = _odds(stretch, switches, orders, self.critic, near)
        most = np.where(stretch.length > 1, MOST, np.inf)[:, None]
        stays = np.clip(TRUST * odds, -most, most) + self.doubt
        stays *= stretch.share(SAMPLE_SECONDS)[:, None]
        state = np.empty(len(switches), np.intp)
        _viterbi(crossing, switches, self.groups, stays, stretch.bounds, EVENT, EDGE, state)

        # Legs may really cross and stay so. A run stands only if it shows a jump at its ends, or
        # if the pose is plainly wrong. Runs that follow without a break share their jumps.
        starts = np.union1d(np.flatnonzero(np.diff(state)) + 1, stretch.bounds[:-1])
        lengths, inside = np.diff(starts, append=len(state)), state[starts] >= 0
        by_shape = -np.add.reduceat(odds[np.arange(len(state)), state], starts) / lengths
        members = self.groups[state[starts]] & inside[:, None]
        gains = -np.sum(crossing[starts] * (members ^ np.roll(members, 1, axis=0)), axis=1)
        chain = np.cumsum(inside & (~np.roll(inside, 1) | (stretch.age[starts] == 0)))
        by_time = np.bincount(chain, gains)[chain]
        # Every pair exchanged in a whole track is a mirror, or a view from below.
        by_shape[members.all(axis=1) & (lengths == stretch.length[starts]) & (lengths > 1)] = 0
        return np.where(
            np.repeat((by_time > SEEN_JUMP) | (by_shape > PLAIN_SHAPE), lengths), state, -1
        )


def _odds(
    stretch: Stretch, switches: np.ndarray, orders: np.ndarray, critic: Critic, near: np.ndarray
) -> np.ndarray:
    """(n, G) nats by which each exchange makes a pose less like the examples.

    Asking is what takes the time, so only samples are judged, and only for likely groups. A new
    sample begins wherever an exchange may have.
    """
    least = switches.min(axis=1, keepdims=True)
    jumps = (switches < least + EVENT) & (least < -EVENT / 2)
    every = max(1, round(SAMPLE_SECONDS * stretch.fps))
    sampled = (stretch.age % every == 0) | jumps[np.arange(len(jumps)), switches.argmin(axis=1)]
    points, judged = stretch.points[sampled], np.flatnonzero(near[sampled])
    likely = stretch.around(jumps, REACH_SECONDS, np.flatnonzero(sampled & near))
    # An exchange that shows no jump matters only if it lasts, or in a still.
    odd = critic.objects_to(points[judged])
    lasts = np.roll(odd, 1) | np.roll(odd, -1) | (stretch.length[sampled][judged] <= every)
    likely |= (odd & lasts)[:, None]
    judged, likely = judged[likely.any(axis=1)], likely[likely.any(axis=1)]
    sample, group = np.nonzero(likely)
    odds = np.full((len(points), len(orders)), UNASKED)
    as_given = critic.cost(points[judged])
    step = 1 + 200_000 // orders.shape[1]
    for some in (slice(start, start + step) for start in range(0, len(sample), step)):
        rows = judged[sample[some]]
        exchanged = critic.cost(points[rows[:, None], orders[group[some]]])
        odds[rows, group[some]] = exchanged - as_given[sample[some]]
    return odds[np.cumsum(sampled) - 1]


@kernel
def _viterbi(
    crossing: np.ndarray, switches: np.ndarray, groups: np.ndarray, stays: np.ndarray,
    bounds: np.ndarray, event: float, edge: float, state: np.ndarray,
) -> None:  # fmt: skip
    """Fill `state` with each row's group, or -1 for none.

    A group is entered from none, or from the one group that is cheapest to leave.
    """
    n, n_groups = switches.shape
    totals, came = np.zeros(n_groups), np.zeros((n, n_groups + 1), np.int16)
    for track in range(len(bounds) - 1):
        first, end = bounds[track], bounds[track + 1]
        for g in range(n_groups):  # totals are relative to the best path that is now in none
            totals[g] = edge + stays[first, g]
        for t in range(first + 1, end):
            best, left = np.inf, 0
            for g in range(n_groups):
                if totals[g] + switches[t, g] < best:
                    best, left = totals[g] + switches[t, g], g
            came[t, -1] = left if best + event < 0 else -1
            for g in range(n_groups):
                across = best + switches[t, g] + 1.5 * event
                for p in range(groups.shape[1]):
                    across -= 2 * crossing[t, p] * (groups[g, p] & groups[left, p])
                total, came[t, g] = totals[g], g
                if switches[t, g] + event < total:
                    total, came[t, g] = switches[t, g] + event, -1
                if across < total:
                    total, came[t, g] = across, left
                totals[g] = total + stays[t, g] - min(best + event, 0.0)
        best, now = 0.0, -1
        for g in range(n_groups):
            if totals[g] + edge < best:
                best, now = totals[g] + edge, g
        for t in range(end - 1, first - 1, -1):
            state[t], now = now, came[t, now]
