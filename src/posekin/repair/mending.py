"""The repair of one body's tracks: sides, then strays, then gaps."""

from dataclasses import dataclass

import numpy as np

from posekin.repair import changes, exchanges, filling, limbs, strays
from posekin.repair.motion import Motion, common_motion
from posekin.repair.prior import Critic
from posekin.repair.stretch import Stretch, squares
from posekin.repair.surprise import SUSPECT, odds_from, surprises

LEAST_MOVE = 0.16  # in body sizes: a suspect this near its estimate stays where it is
CLEAR_MOVE = 6.0  # and so does a run that is never this many standard deviations from it
GUESS = 0.12  # in body sizes: the error of a point that the detector itself doubts
COINCIDENT, FAR = 0.05, 0.9  # body sizes from its twin, and beyond a keypoint's reach
# Nats towards "stray" for a point that coincides, is far, or breaks order constraints on its own.
COINCIDENT_ODDS, FAR_ODDS, DISORDER_ODDS = 3.5, 4.0, 2.0
BLIND_ODDS = -0.5  # for any point, when there are no examples to ask
DOUBT_POWER = 0.3  # the prior against a swap grows slowly with the number of its pairs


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
        doubt = exchanges.DOUBT * self.groups.sum(axis=1) ** DOUBT_POWER
        sides = exchanges.Exchanges(self.pairs, self.groups, doubt, self.critic)
        motion, origin = sides.undo(Motion.of(stretch, common_motion(stretch, self.pairs)), 2)
        stretch = motion.stretch
        odds, far = self._stray_odds(stretch)
        stray = strays.find(motion, odds, np.take_along_axis(doubts, origin, 1) + FAR_ODDS * far)
        return stretch, origin != np.arange(origin.shape[1]), stray

    def mend(
        self,
        stretch: Stretch,
        doubts: np.ndarray,
        guesses: np.ndarray,
        fillable: np.ndarray,
        max_gap: float,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The repaired points (n, K, C) and each one's reason (n, K).

        Gaps of up to `max_gap` seconds are filled in the `fillable` (K,) keypoints.
        `guesses` (n, K, C) are the detector's positions, however low their confidence.
        """
        assert self.critic is not None
        given = stretch.points
        stretch, swapped, stray = self.sorted_out(stretch, doubts)
        gaps = _short_gaps(stretch, max_gap) & fillable
        filled, variance = filling.fill(
            stretch.without(stray), gaps | stray, self.critic, self.noise
        )
        keypoint, row = np.nonzero(stray.T)
        moved = (
            squares(filled[row, keypoint] - stretch.points[row, keypoint]) / stretch.size[row] ** 2
        )
        run = np.cumsum(np.diff(row, prepend=-2) != 1)
        is_clear = np.bincount(run, moved > CLEAR_MOVE**2 * variance[row, keypoint])[run] > 0
        stray[row, keypoint] = is_clear & (moved > max(LEAST_MOVE, 5 * self.noise) ** 2)
        # A point that has come full circle, through a swap and an estimate, was sound.
        sound = (
            squares(filled[row, keypoint] - given[row, keypoint])
            < (LEAST_MOVE * stretch.size[row]) ** 2
        )
        filled[row[sound], keypoint[sound]] = given[row[sound], keypoint[sound]]
        _heed(filled, variance, guesses, gaps & ~swapped, stretch.size)
        gaps &= np.isfinite(filled[..., 0])

        reasons = np.where(swapped, changes.SIDE_SWAP, changes.UNCHANGED).astype(np.int8)
        reasons[gaps & ~swapped] = changes.GAP
        reasons[stray] = np.where(self._coincide(stretch)[stray], changes.COINCIDENT, changes.JUMP)
        return np.where((gaps | stray)[..., None], filled, stretch.points), reasons

    def _stray_odds(self, stretch: Stretch) -> tuple[np.ndarray, np.ndarray]:
        """(n, K) log odds that each point is stray, by its pose, and which are out of all reach."""
        odds, far = COINCIDENT_ODDS * self._coincide(stretch), np.zeros_like(stretch.seen)
        if self.critic is None:
            return odds + BLIND_ODDS, far
        surprise = surprises(stretch, self.critic)
        rows = np.flatnonzero(surprise.max(axis=1) > SUSPECT)
        points = stretch.points[rows] / stretch.size[rows, None, None]
        odds[rows] += DISORDER_ODDS * np.minimum(self.critic.disorder(points, each_point=True), 1)
        far[rows] = limbs.beyond(points, self.critic.reach) > FAR
        return odds + odds_from(surprise, points.shape[2]), far & (surprise > SUSPECT)

    def _coincide(self, stretch: Stretch) -> np.ndarray:
        """(n, K) the points that sit on their twin of the other side."""
        left, right = self.pairs.T
        limit = max(COINCIDENT, 2 * self.noise) * stretch.size[:, None]
        close = np.zeros(stretch.points.shape[:2], bool)
        close[:, left] = close[:, right] = (
            squares(stretch.points[:, left] - stretch.points[:, right]) < limit**2
        )
        return close


def _heed(
    filled: np.ndarray,
    variance: np.ndarray,
    guesses: np.ndarray,
    gaps: np.ndarray,
    size: np.ndarray,
) -> None:
    """Draw unsure estimates towards the detector's guesses, unless those are plainly wild."""
    cells = np.nonzero(gaps & np.isfinite(guesses).all(axis=2))
    unsure = np.where(variance[cells] > 0, 2 * variance[cells], GUESS**2)
    towards, total = guesses[cells] - filled[cells], unsure + GUESS**2
    is_near = squares(towards) < 16 * total * size[cells[0]] ** 2
    filled[cells] += (is_near * unsure / total)[:, None] * towards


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
