"""Find the runs of frames in which pairs of keypoints have traded places.

The pairs are the left and right of one body, or the same keypoint of two individuals.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from posekin.repair.gaussians import kernel
from posekin.repair.motion import Motion, link, midline, nearest, squares

UNASKED = 1.0  # nats against a group that the shape prior was not asked about
REACH = 15  # time scales around a group's jump in which it is asked about


@dataclass(frozen=True)
class Exchanges:
    """The ways in which keypoints may have traded places.

    Attributes:
        pairs, groups: (P, 2) keypoints, and (G, P) the sets of pairs that trade at once.
        doubt: Nats against each time scale in which a group has: one number, or (G,).
        cost: As `ShapePrior.cost`. None goes by time alone.
        is_odd: Whether (n,) poses are so unlike them that any exchange is worth trying.
    """

    pairs: np.ndarray
    groups: np.ndarray
    doubt: np.ndarray | float
    cost: Callable[[np.ndarray, np.ndarray | float], np.ndarray] | None = None
    is_odd: Callable[[np.ndarray], np.ndarray] | None = None

    def undo(self, motion: Motion, n_passes: int) -> tuple[Motion, np.ndarray, np.ndarray]:
        """The motion without exchanges, and (n, K) each point's origin and how sure that is.

        A pass undoes one group in each frame, so exchanges that overlap take several.
        """
        (n, n_keypoints), rows = motion.seen.shape, np.arange(len(motion.seen))
        orders = np.tile(np.arange(n_keypoints), (len(self.groups) + 1, 1))  # the last is as given
        group, pair = np.nonzero(self.groups)
        orders[group[:, None], self.pairs[pair]] = self.pairs[pair, ::-1]
        origin, sure, near = np.tile(orders[-1], (n, 1)), np.ones((n, n_keypoints)), rows >= 0
        is_body = (motion.twin != orders[-1]).any()  # and not two individuals side by side
        cuts = _cuts(motion) & is_body

        def exchange(state: np.ndarray, chance: np.ndarray) -> Motion:
            moved = np.flatnonzero(state >= 0)
            points, cells = motion.points.copy(), (moved[:, None], orders[state[moved]])
            points[moved], origin[moved] = points[cells], origin[cells]
            sure[moved] *= np.where(cells[1] != orders[-1], chance[moved, None], 1)
            return motion.holding(points) if len(moved) else motion

        for _ in range(n_passes):
            if len(self.pairs) and near.any():
                state, chance = self._states(motion, motion.seen, orders[:-1], near, cuts)
                motion = exchange(state, chance)
                near = _around(motion, state >= 0, 2 * motion.scale, rows)
        if is_body:
            # A body may turn inside out by way of a few crumpled frames, so link across those too.
            stride = max(2, round(motion.settings.swap_stride * motion.scale))
            steady = motion.seen & (motion.timeline.age % stride == 0)[:, None]
            whole, cuts = replace(self, groups=self.groups[:1]), _around(motion, cuts, stride, rows)
            motion = exchange(*whole._states(motion, steady, orders[:1], rows >= 0, cuts))
            left, right = self.pairs.T  # twins that lie together have little say
            says = np.nan_to_num(squares(motion.points[:, left] - motion.points[:, right])) + 1e-30
            swapped = np.average(origin[:, left] != left, axis=1, weights=says)
            motion = exchange(*_outvoted(motion, swapped))
        return motion, origin, np.where(origin != orders[-1], sure, 1)

    def _states(
        self,
        motion: Motion,
        steady: np.ndarray,
        orders: np.ndarray,
        near: np.ndarray,
        cuts: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """(n,) the group that is exchanged in each row, or -1, and the probability that it is."""
        s, bounds, n = motion.settings, motion.timeline.bounds, len(near)
        length = motion.timeline.length
        crossing = np.zeros((n, len(self.pairs)))
        _crossings(motion.links, *nearest(steady, motion.timeline), self.pairs, bounds, crossing)
        crossing[cuts] = 0  # at which continuity says nothing
        switches = crossing @ self.groups.T.astype(float)
        odds = self._odds(motion, switches, orders, near)
        most = np.where(length > 1, s.swap_most, np.inf)[:, None]
        stays = np.clip(s.swap_trust * odds, -most, most) + self.doubt
        stays /= np.minimum(motion.scale, length)[:, None]
        state = np.empty(n, np.intp)
        _viterbi(crossing, switches, self.groups, stays, bounds, s.swap_event, s.swap_edge, state)

        # Legs may really cross and stay so. A run stands only if it shows a jump at its ends, or
        # if the pose is plainly wrong. Runs that follow without a break share their jumps.
        starts = np.union1d(np.flatnonzero(np.diff(state)) + 1, bounds[:-1])
        lengths, inside = np.diff(starts, append=n), state[starts] >= 0
        by_shape = -np.add.reduceat(odds[np.arange(n), state], starts) / lengths
        members = self.groups[state[starts]] & inside[:, None]
        gains = -np.sum(crossing[starts] * (members ^ np.roll(members, 1, axis=0)), axis=1)
        chain = np.cumsum(inside & (~np.roll(inside, 1) | np.isin(starts, bounds)))
        by_time = np.bincount(chain, gains)[chain]
        # Every pair exchanged in a whole track is a mirror, or a view from below.
        by_shape[members.all(axis=1) & (lengths == length[starts]) & (lengths > 1)] = 0
        stands = (by_time > s.swap_jump) | (by_shape > s.swap_plain)
        stayed = np.add.reduceat(stays[np.arange(n), state], starts) * inside
        margin = by_time - np.bincount(chain, stayed)[chain] - 2 * s.swap_edge
        chance = 0.5 + 0.49 * np.tanh(np.maximum(margin, 0) / 8)  # tempered, and never certain
        return np.where(stands.repeat(lengths), state, -1), chance.repeat(lengths)

    def _odds(
        self, motion: Motion, switches: np.ndarray, orders: np.ndarray, near: np.ndarray
    ) -> np.ndarray:
        """(n, G) nats by which each exchange makes a pose in the rows `near` less usual.

        Asking is what takes the time, so one row in each time scale is asked, and only for likely
        groups. So is any row in which an exchange may have begun.
        """
        if self.cost is None or self.is_odd is None:
            return np.zeros_like(switches)
        event, every = motion.settings.swap_event, round(motion.scale)
        least = switches.min(axis=1, keepdims=True)
        jumps = (switches < least + event) & (least < -event / 2)
        sampled = (motion.timeline.age % every == 0) | (least[:, 0] < -event / 2)
        points, asked = motion.points[sampled], np.flatnonzero(near[sampled])
        likely = _around(motion, jumps, REACH * motion.scale, np.flatnonzero(sampled & near))
        # An exchange that shows no jump matters only if it lasts, or in a still.
        odd = self.is_odd(points[asked])
        is_brief = motion.timeline.length[sampled][asked] <= every
        lasts = np.roll(odd, 1) | np.roll(odd, -1) | is_brief
        likely |= (odd & lasts)[:, None]
        asked, likely = asked[likely.any(axis=1)], likely[likely.any(axis=1)]
        sample, group = np.nonzero(likely)
        odds = np.full((len(points), len(orders)), UNASKED)
        as_given = self.cost(points[asked], np.inf)[sample]
        step = 1 + 200_000 // orders.shape[1]
        for some in (slice(start, start + step) for start in range(0, len(sample), step)):
            rows = asked[sample[some]]
            exchanged = points[rows[:, None], orders[group[some]]]
            odds[rows, group[some]] = (
                self.cost(exchanged, as_given[some] + UNASKED) - as_given[some]
            )
        return odds[np.cumsum(sampled) - 1]


def _cuts(motion: Motion) -> np.ndarray:
    """(n,) the rows in which most of the midline leaps, as at a cut to another view."""
    middle = midline(motion.states[0], motion.twin)
    steps = squares(np.diff(middle, axis=0, prepend=middle[:1])) / motion.size[:, None] ** 2
    leaps = steps > motion.settings.least_leap**2
    return leaps.sum(axis=1) > np.maximum(np.isfinite(steps).sum(axis=1) / 2, 2)


def turned_back(motion: Motion) -> tuple[Motion, np.ndarray]:
    """The 2D motion without runs in which the body lies head to tail, and those rows (n,).

    Such a run begins and ends with the midline reversed between one sighting and the next.
    """
    turned, track = np.zeros(len(motion.points), bool), motion.timeline.track
    middle = (motion.points + motion.points[:, motion.twin]) @ [0.5, 0.5j]  # as complex numbers
    rows = np.flatnonzero(np.isfinite(middle).sum(axis=1) >= 3)
    steps = np.stack([middle[rows[:-1]], middle[rows[1:]]])
    both = np.isfinite(steps).all(axis=0)
    count, steps = np.maximum(both.sum(axis=1), 1), np.where(both, steps, 0)
    steps = both * (steps - steps.sum(axis=2, keepdims=True) / count[:, None])
    across, own = np.sum(steps[0] * steps[1].conj(), axis=1).real, np.sum(abs(steps) ** 2, axis=2)
    is_long = own.min(axis=0) > count * (motion.size[rows[1:]] / 2) ** 2
    is_next = (np.diff(motion.clock[rows]) <= motion.scale) & (np.diff(track[rows]) == 0)
    flips = rows[1:][is_long & is_next & (across < -0.35 * own.sum(axis=0))]
    free = np.ones(len(flips), bool)
    for i in np.argsort(np.diff(flips), kind="stable"):  # the shortest runs are the wrong ones
        start, stop = flips[i : i + 2]
        is_one = track[start] == track[stop]
        if free[i : i + 2].all() and is_one and stop - start <= 2 * REACH * motion.scale:
            free[i : i + 2], turned[start:stop] = False, True
    if not turned.any():
        return motion, turned
    points, turned = motion.points.copy(), turned & motion.seen.any(axis=1)
    points[turned] = 2 * np.nanmean(points[turned], axis=1, keepdims=True) - points[turned]
    return Motion.of(points, motion.timeline, motion.twin, motion.scale, motion.settings), turned


def _outvoted(motion: Motion, swapped: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `Exchanges._states`: the tracks that are too much `swapped` (n,), to be turned again.

    Continuity cannot tell which way round is right, and a body from behind looks much like one with
    its sides swapped. So the detector's majority decides. One run within a track is likelier than
    two that reach its ends, so those have a say too.
    """
    timeline, first = motion.timeline, motion.timeline.bounds[:-1]
    at_end = np.minimum(timeline.age, timeline.length - 1 - timeline.age) < motion.scale
    share = np.add.reduceat(swapped, first) / timeline.length[first]
    ends = np.add.reduceat(at_end * swapped, first) / np.add.reduceat(at_end, first, dtype=int)
    outvoted = share * np.exp(motion.settings.swap_ends * (2 * ends - 1)) > 1 - share
    state = np.where(outvoted[timeline.track] & (timeline.length > 1), 0, -1)
    return state, np.full(len(swapped), 0.8)


def _around(motion: Motion, marked: np.ndarray, steps: float, rows: np.ndarray) -> np.ndarray:
    """Whether each of `rows` is within `steps` of a `marked` (n, ...) row of its track."""
    first, reach = motion.timeline.bounds[motion.timeline.track[rows]], int(steps)
    counts = np.zeros((len(marked) + 1, *marked.shape[1:]), np.int32)
    np.cumsum(marked, axis=0, out=counts[1:])
    stop = np.minimum(rows + reach + 1, first + motion.timeline.length[rows])
    return counts[stop] > counts[np.maximum(rows - reach, first)]


@kernel
def _crossings(
    links: tuple, last: np.ndarray, coming: np.ndarray, pairs: np.ndarray, bounds: np.ndarray,
    crossing: np.ndarray,
) -> None:  # fmt: skip
    """Fill `crossing` (n, P) with the nats that it costs for a pair to trade from each row on."""
    for track in range(len(bounds) - 1):
        for t in range(bounds[track] + 1, bounds[track + 1]):
            for p in range(len(pairs)):
                ratio = 1.0
                for a in pairs[p]:
                    for b in pairs[p]:
                        if last[t - 1, a] >= 0 and coming[t, b] >= 0:
                            likely = link(links, last[t - 1, a], a, coming[t, b], b) + 1e-4
                            ratio = ratio * likely if a == b else ratio / likely
                # Every row of a gap has the same link across it, which may only be gained once.
                is_seen = last[t, pairs[p, 0]] == t or last[t, pairs[p, 1]] == t
                crossing[t, p] = math.log(ratio if is_seen else max(ratio, 1 / ratio))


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
