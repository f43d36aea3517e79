"""How wrong each point looks in its own frame, given the other points and the examples."""

import numpy as np

from posekin.numerics.medians import median_within
from posekin.repair.prior import Critic
from posekin.repair.stretch import Stretch

SUSPECT = 14.0  # squared standard deviations: such a point is set aside while others are judged
MAX_SUSPECTS = 3
MOST_USUAL = 8.0  # a keypoint that is always further off than this is not excused for it
MIN_FRAMES = 20  # for a track to set its own standard
TAIL, FRAME_TAIL = 6.0, 10.0  # degrees of freedom of a point's Student t, and of a pose's
EVEN = 3.1  # nats of surprise at which a point is as likely stray as sound


def surprises(stretch: Stretch, critic: Critic) -> np.ndarray:
    """(n, K) each point's squared distance, in standard deviations, from where the others put it.

    A wrong point makes its neighbours look wrong too, so the worst are set aside one by one.
    """
    verdict = critic.explain(stretch.points)
    surprise = np.where(stretch.seen, verdict.surprise, np.nan)
    # Where the examples fit a keypoint poorly throughout, as with another labelling convention,
    # the track sets its own standard.
    blocks = stretch.blocks if stretch.length.min() > 1 else np.array([0, len(surprise)])
    usual = np.fmax(median_within(np.abs(surprise), blocks) / stretch.usual_square, 1)
    usual = np.minimum(usual, MOST_USUAL)
    usual[np.repeat(np.diff(blocks), np.diff(blocks)) < MIN_FRAMES] = 1
    rows, points, distance = np.arange(len(surprise)), stretch.points, verdict.distance
    # Of few points, a wrong one upsets the alignment so much that the blame may fall on another.
    n_trials = 3 if surprise.shape[1] < 10 else 1
    remaining = distance.copy()
    for _ in range(MAX_SUSPECTS):
        seen = ~np.isnan(points[..., 0])
        left = np.where(seen, surprise[rows] / usual[rows], 0)
        again = (left.max(axis=1) > SUSPECT) & (seen.sum(axis=1) > 3)
        rows, points, distance, left = rows[again], points[again], distance[again], left[again]
        each, worst = np.arange(len(rows)), np.argsort(-left, axis=1)[:, :n_trials]
        trials = np.repeat(points[None], n_trials, axis=0)
        trials[np.arange(n_trials)[:, None], each, worst.T] = np.nan
        best = np.zeros(len(rows), np.intp)
        if n_trials > 1:
            best = np.argmin([critic.explain(t, each_point=False).cost for t in trials], axis=0)
        points, culprit = trials[best, each], worst[each, best]
        verdict = critic.explain(points)
        alone = np.maximum(distance - verdict.distance, surprise[rows, culprit])
        surprise[rows] = np.where(np.isnan(points[..., 0]), surprise[rows], verdict.surprise)
        surprise[rows, culprit], distance = alone, verdict.distance
        remaining[rows] = distance
    # In a pose that is strange as a whole, no one point is to blame.
    strange = (FRAME_TAIL + remaining) / (FRAME_TAIL + critic.judge.freedom(stretch.points))
    return np.nan_to_num(np.maximum(surprise, 0) / np.maximum(usual, strange[:, None]))


def odds_from(surprise: np.ndarray, n_dims: int) -> np.ndarray:
    """The log odds that a point with this `surprise` is stray."""
    return 0.5 * (TAIL + n_dims) * np.log1p(surprise / TAIL) - EVEN
