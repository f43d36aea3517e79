"""Find points that have left the body: runs that begin and end with a jump, or look impossible."""

import numpy as np

from posekin.repair.gaussians import kernel
from posekin.repair.medians import median_within
from posekin.repair.motion import Motion
from posekin.repair.prior import Critic
from posekin.repair.stretch import Stretch, squares

LONGEST_SECONDS = 2.0
EVENT = 6.0  # nats against any run
DOUBT = 0.6  # nats against each sample of it
SAMPLE_SECONDS = 0.1
EVEN = 3.5  # nats of surprise at which a point is as likely stray as sound
LEAST, MOST = -2.0, 5.0  # nats that the examples may give for one sample in a track
MOST_IN_RUN, PERSISTENCE = 8.0, 0.1  # nats for a whole run, and the share of any more
INNER = 4.0
LEAP = 1.0
LEAP_SHIFT, PRIOR_LEAPS = 0.0, 0.0005
SAME_WAY, OPPOSITE = 5.0, 0.3
STILL = 0.5  # further nats against a run that has no frame before or after it
TAIL = 6.0
FRAME_TAIL = 10.0
SUSPECT = 14.0  # squared standard deviations: such a point is set aside while others are judged
MOST_USUAL = 8.0
MAX_SUSPECTS = 3
CANDIDATE = -2.0  # nats: a run can only begin or end at a step that costs more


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
    usual[np.repeat(np.diff(blocks), np.diff(blocks)) < 20] = 1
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


def odds_from(surprise: np.ndarray, stretch: Stretch) -> np.ndarray:
    """(n, K) the log odds that each point is stray, judging by its pose alone."""
    odds = 0.5 * (TAIL + stretch.points.shape[2]) * np.log1p(surprise / TAIL) - EVEN
    return np.clip(odds, LEAST, np.where(stretch.length > 1, MOST, np.inf)[:, None])


def find(motion: Motion, odds: np.ndarray, doubts: np.ndarray) -> np.ndarray:
    """(n, K) the stray points, given log odds from the examples and `doubts` from the detector.

    Dropping a run saves the steps into and out of it, and pays for the link across it. The best
    set of runs is found exactly, among those that begin and end at a costly step or an edge.
    """
    stretch = motion.stretch
    seen, every = stretch.seen, np.arange(odds.shape[1])
    # All seen points in one line: keypoint by keypoint, and within each in time order.
    keypoint, row = np.nonzero(seen.T)
    step = np.append(motion.arrivals(every, every)[row, keypoint], 0)
    first = np.append((motion.last[row - 1, keypoint] < 0) | (stretch.age[row] == 0), True)
    share = stretch.share(SAMPLE_SECONDS)[row]
    by_shape, by_detector = (odds[row, keypoint] - DOUBT) * share, doubts[row, keypoint] * share
    gain = by_shape + by_detector
    places = motion.states[row, keypoint, : stretch.points.shape[2]]
    moves = np.diff(places, axis=0, prepend=places[:1], append=places[-1:])
    step[:-1] = np.minimum(step[:-1], _leap_costs(step, moves, keypoint, len(every))[keypoint])
    cuts = first | (step > CANDIDATE)
    cuts[1:-1] |= (np.diff(row) > 1) | ((gain[1:] > 0) != (gain[:-1] > 0))
    cuts = np.flatnonzero(cuts)

    # A run may jump about inside itself, at a lower price than a new run.
    inner = np.maximum(step[:-1] - INNER, 0)
    shapes, others = (np.append(0, np.cumsum(each)) for each in (by_shape, by_detector + inner))
    place = row + keypoint * 2 * len(seen) + (np.cumsum(first[:-1]) << 32)
    horizon = place[cuts[:-1]] + int(LONGEST_SECONDS * stretch.fps)
    counts = np.searchsorted(place[cuts[1:] - 1], horizon, side="right") - np.arange(len(horizon))
    counts = np.clip(counts, 0, 12)
    begin = np.repeat(np.arange(len(counts)), counts)
    end = begin + 1 + np.arange(len(begin)) - np.repeat(np.cumsum(counts) - counts, counts)
    a, b = cuts[begin], cuts[end]
    rows, k = np.append(row, -1), keypoint[a]
    before, after = np.where(first[a], -1, rows[a - 1]), np.where(first[b], -1, rows[b])
    across = motion.link(before, k, after, k)
    # A stray goes out and comes back. A foot that steps twice goes the same way twice.
    across += np.where(
        first[a] | first[b], 0, SAME_WAY * (_cosine(moves[a], moves[b]) + 1 - OPPOSITE)
    )
    # A rare pose looks wrong for as long as it is held, so its length adds little.
    looks = shapes[b] - shapes[a]
    looks = np.minimum(looks, MOST_IN_RUN + PERSISTENCE * looks)
    worth = step[a] + step[b] - across - EVENT + looks + others[b] - others[a] - inner[a]
    worth -= STILL * (first[a] & first[b])

    dropped = np.zeros(len(cuts), bool)
    _choose(begin, end, worth, dropped)
    stray = np.zeros_like(seen)
    stray[row, keypoint] = np.repeat(dropped[:-1], np.diff(cuts))
    return stray


def _leap_costs(
    step: np.ndarray, moves: np.ndarray, keypoint: np.ndarray, n_keypoints: int
) -> np.ndarray:
    """(K,) the most that a step costs, from how often each keypoint leaps and does not come back.

    A fly's foot crosses a stride between two frames, and that is no fault.
    """
    leaps = np.flatnonzero(step > LEAP)
    returns = _cosine(moves[leaps[1:]], moves[leaps[:-1]]) < -0.7
    one_way = leaps[~(np.append(returns, False) | np.append(False, returns))[: len(leaps)]]
    counts, frames = (np.bincount(k, minlength=n_keypoints) for k in (keypoint[one_way], keypoint))
    return LEAP_SHIFT - np.log(PRIOR_LEAPS + counts / (frames + 200))


def _cosine(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.sum(first * second, axis=1) / np.sqrt(squares(first) * squares(second) + 1e-300)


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
