"""The repair of one body's tracks: sides, then strays, then gaps."""

from dataclasses import dataclass

import numpy as np

from posekin.repair import changes, exchanges, filling, strays
from posekin.repair.motion import Motion
from posekin.repair.prior import Critic
from posekin.repair.stretch import Stretch, squares

SEEN_JUMP = 4.0  # nats of continuity that show a swap to have happened
PLAIN_SHAPE = 9.0  # nats per sample that do so without
LEAST_MOVE = 0.18  # in body sizes: a suspect this near its estimate stays where it is
COINCIDENT = 0.05  # in body sizes
COINCIDENT_ODDS = 1.0
DISORDER_ODDS = 2.0
DOUBT_POWER = 0.3


@dataclass(frozen=True)
class Mender:
    """How to mend one skeleton.

    Attributes:
        pairs, groups: (P, 2) side pairs, and (G, P) the sets of them that may be swapped at once.
        critic: The examples' judgement, or None to go by time alone.
        noise: The detector's, per axis, in body sizes.
    """

    pairs: np.ndarray
    groups: np.ndarray
    critic: Critic | None = None
    noise: float = 0.0

    def sorted_out(
        self, stretch: Stretch, doubts: np.ndarray
    ) -> tuple[Stretch, np.ndarray, np.ndarray]:
        """The stretch with its sides put right, which points that moved, and the strays.

        `doubts` (n, K) are log odds that each point is stray, from the detector's confidence.
        """
        origin = np.broadcast_to(np.arange(doubts.shape[1]), doubts.shape).copy()
        motion = Motion.of(stretch, self.pairs)
        near = np.ones(len(origin), bool)
        # One pass undoes one group in each frame, and two swaps may overlap.
        for _ in range(2 if len(self.pairs) else 0):
            order = self._side_order(motion, near)
            swapped = (order != np.arange(order.shape[1])).any(axis=1)
            if not len(moved := np.flatnonzero(swapped)):
                break
            points, cells = stretch.points.copy(), (moved[:, None], order[moved])
            points[moved], origin[moved] = points[cells], origin[cells]
            stretch = stretch.holding(points)
            motion = Motion.of(stretch, self.pairs)
            near = stretch.around(swapped, 0.5, np.arange(len(swapped)))
        stray = strays.find(
            motion, self._stray_odds(stretch), np.take_along_axis(doubts, origin, 1)
        )
        return stretch, origin != np.arange(origin.shape[1]), stray

    def mend(
        self, stretch: Stretch, doubts: np.ndarray, fillable: np.ndarray, max_gap: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The repaired points (n, K, C) and each one's reason (n, K).

        Gaps of up to `max_gap` seconds are filled in the `fillable` (K,) keypoints.
        """
        assert self.critic is not None
        stretch, swapped, stray = self.sorted_out(stretch, doubts)
        gaps = _short_gaps(stretch, max_gap) & fillable
        filled = filling.fill(stretch.without(stray), gaps | stray, self.critic, self.noise)
        least = max(LEAST_MOVE, 5 * self.noise) * stretch.size[:, None]
        stray &= squares(filled - stretch.points) > least**2
        gaps &= np.isfinite(filled[..., 0])

        reasons = np.where(swapped, changes.SIDE_SWAP, changes.UNCHANGED).astype(np.int8)
        reasons[gaps & ~swapped] = changes.GAP
        reasons[stray] = np.where(self._coincide(stretch)[stray], changes.COINCIDENT, changes.JUMP)
        return np.where((gaps | stray)[..., None], filled, stretch.points), reasons

    def _side_order(self, motion: Motion, near: np.ndarray) -> np.ndarray:
        """(n, K) the order of keypoints that undoes the swaps in the rows `near`."""
        doubt = exchanges.DOUBT * self.groups.sum(axis=1) ** DOUBT_POWER
        runs = exchanges.find(motion, self.pairs, self.groups, self.critic, doubt, near)
        # Legs may really cross, and stay so: without a jump, the pose must be plainly wrong.
        shown = (runs.by_time > SEEN_JUMP) | (runs.by_shape > PLAIN_SHAPE)
        return runs.orders(shown, self.groups, self.pairs, *motion.last.shape)

    def _stray_odds(self, stretch: Stretch) -> np.ndarray:
        odds = COINCIDENT_ODDS * self._coincide(stretch)
        if self.critic is None:
            return odds
        surprise = strays.surprises(stretch, self.critic)
        rows = np.flatnonzero(surprise.max(axis=1) > strays.SUSPECT)
        odds[rows] += DISORDER_ODDS * np.minimum(self.critic.disorder(stretch.points[rows]), 1)
        return odds + strays.odds_from(surprise, stretch)

    def _coincide(self, stretch: Stretch) -> np.ndarray:
        """(n, K) the points that sit on their twin of the other side."""
        left, right = self.pairs.T
        limit = max(COINCIDENT, 2 * self.noise) * stretch.size[:, None]
        close = np.zeros(stretch.points.shape[:2], bool)
        close[:, left] = close[:, right] = (
            squares(stretch.points[:, left] - stretch.points[:, right]) < limit**2
        )
        return close


def _short_gaps(stretch: Stretch, max_gap: float) -> np.ndarray:
    """(n, K) points that are missing for at most `max_gap` seconds from a body that is in view."""
    seen = stretch.seen
    last, coming = stretch.nearest(seen)
    first = (np.arange(len(seen)) - stretch.age)[:, None]
    length = stretch.length[:, None]
    frames = np.where(coming < 0, first + length, coming) - np.where(last < 0, first, last + 1)
    short = (frames <= max_gap * stretch.fps + 1e-6) & ((frames < length) | (length == 1))
    in_view = seen.sum(axis=1) >= max(2, seen.shape[1] / 3)
    return ~seen & short & in_view[:, None]
