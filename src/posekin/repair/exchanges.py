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
EVENT = 5.0  # nats, for a run to begin or to end
EDGE = 4.0  # nats, for it to be under way when the track begins or ends
DOUBT = 1.5  # nats against each sample of a run, so that the majority of a track is right
MOST = 8.0  # nats that the examples may give or take for one sample in a track
UNASKED = 1.0  # nats against a group that they were not asked about
TRUST = 0.7  # of the examples' log odds

REACH_SECONDS = 3.0  # the examples are asked about a group this long before and after its jump


class Critic(Protocol):
    """The examples' view of poses (n, K, C)."""

    def cost(self, points: np.ndarray) -> np.ndarray:
        """(n,) how unlike the examples each is, in nats."""

    def objects_to(self, points: np.ndarray) -> np.ndarray:
        """(n,) whether each is so unlike them that any exchange is worth trying."""


@dataclass(frozen=True)
class Runs:
    """Rows `start[i]:stop[i]` have the pairs of `group[i]` exchanged.

    `by_time` is how many nats of continuity are gained by undoing that, and `by_shape` how many
    of likeness to the examples, per sample.
    """

    start: np.ndarray
    stop: np.ndarray
    group: np.ndarray
    by_time: np.ndarray
    by_shape: np.ndarray

    def orders(
        self,
        chosen: np.ndarray,
        groups: np.ndarray,
        pairs: np.ndarray,
        n_rows: int,
        n_keypoints: int,
    ) -> np.ndarray:
        """(n, K) the order of keypoints in each row that undoes the `chosen` runs."""
        steps = np.zeros(n_rows + 1, np.intp)
        steps[self.start[chosen]] += self.group[chosen] + 1
        steps[self.stop[chosen]] -= self.group[chosen] + 1
        table = np.vstack([np.arange(n_keypoints), orders_of(groups, pairs, n_keypoints)])
        return table[np.cumsum(steps[:-1])]


def orders_of(groups: np.ndarray, pairs: np.ndarray, n_keypoints: int) -> np.ndarray:
    """(G, K) the keypoint order that exchanges each of `groups` (G, P) of `pairs` (P, 2)."""
    orders = np.tile(np.arange(n_keypoints), (len(groups), 1))
    which, pair = np.nonzero(groups)
    orders[which[:, None], pairs[pair]] = pairs[pair, ::-1]
    return orders


def find(
    motion: Motion,
    pairs: np.ndarray,
    groups: np.ndarray,
    critic: Critic | None,
    doubt: np.ndarray,
    near: np.ndarray,
) -> Runs:
    """The likeliest runs, by Viterbi's algorithm.

    `doubt` (G,) is the prior against a sample, in nats. Only rows that are `near` (n,) are shown
    to the `critic`.
    """
    stretch = motion.stretch
    left, right = pairs.T
    crossing = motion.arrivals(left, right) + motion.arrivals(right, left)
    crossing -= motion.arrivals(left, left) + motion.arrivals(right, right)
    # Every frame of a gap has the same link across it, which may only be gained once.
    crossing[~(stretch.seen[:, left] | stretch.seen[:, right]) & (crossing < 0)] = 0
    switches = crossing @ groups.T.astype(float)

    odds = np.zeros_like(switches)
    if critic is not None:
        odds = _odds(
            motion.stretch, switches, orders_of(groups, pairs, stretch.seen.shape[1]), critic, near
        )
    most = np.where(stretch.length > 1, MOST, np.inf)[:, None]
    stays = (np.clip(TRUST * odds, -most, most) + doubt) * stretch.share(SAMPLE_SECONDS)[:, None]

    state = np.empty(len(switches), np.intp)
    _viterbi(crossing, switches, groups, stays, stretch.bounds, EVENT, EDGE, state)
    edges = np.union1d(np.flatnonzero(np.diff(state)) + 1, stretch.bounds)
    inside = state[edges[:-1]] >= 0
    start, stop, group = edges[:-1][inside], edges[1:][inside], state[edges[:-1]][inside]
    by_shape = -np.add.reduceat(odds[np.arange(len(state)), state], edges[:-1])[inside]
    # Runs that follow each other without a break stand or fall together.
    members = np.vstack([groups, np.zeros(len(pairs), bool)])[state[edges[:-1]]]
    switched = members ^ np.roll(members, 1, axis=0)
    gains = -np.sum(crossing[edges[:-1]] * switched, axis=1)  # 0 at the start of a track
    chain = np.cumsum(inside & (~np.roll(inside, 1) | (stretch.age[edges[:-1]] == 0)))
    by_time = np.bincount(np.roll(chain, 1), np.where(inside, 0, gains), chain[-1] + 1)
    by_time += np.bincount(chain, np.where(inside, gains, 0))
    return Runs(start, stop, group, by_time[chain[inside]], by_shape / (stop - start))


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
    likely |= critic.objects_to(points[judged])[:, None]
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
