"""The probability that each point is wrong: a hidden Markov chain for each keypoint.

A point is sound or wrong, in runs. The chain weighs the links between sightings, the detector's
confidence and the shape prior. A wrong point misleads the prior about its neighbours, so the two
take turns, and in each turn the error model is fitted anew to the track.
"""

from dataclasses import dataclass, replace

import numpy as np

from posekin.numerics.medians import median
from posekin.repair.gaussians import kernel
from posekin.repair.motion import Motion, is_shown, lately, link, midline, nearest, squares
from posekin.repair.shapes import Explanation, ShapePrior
from posekin.simulation.error_model import DOUBTS, ErrorModel

N_ROUNDS = 2
ON_TWIN = 0.05  # body sizes between two points in one place, besides their jitter
TAIL = 6.0  # degrees of freedom of a point's Student t about its expected place


@dataclass(frozen=True)
class Strays:
    """`wrong` (n, K) probabilities, and what the shape prior makes of the other points."""

    wrong: np.ndarray
    on_twin: np.ndarray
    shape: Explanation | None


def find(
    motion: Motion,
    doubt: np.ndarray | None,
    prior: ShapePrior | None,
    errors: ErrorModel,
    noise: float,
) -> Strays:
    """`doubt` (n, K) is from the detector's confidence, and `noise` is its jitter in body sizes."""
    s, seen, twin = motion.settings, motion.seen, motion.twin
    apart = squares(motion.points - motion.points[:, twin]) / motion.size[:, None] ** 2
    near_twin = np.nan_to_num(np.exp(-apart / (2 * ON_TWIN**2 + 8 * noise**2)))
    near_twin *= twin != np.arange(len(twin))
    by_confidence = _by_confidence(motion, doubt, 0 * seen, errors)
    lost = seen * _lost(motion, by_confidence)
    kept = motion.holding(np.where(lost[..., None] > 0.5, np.nan, motion.points))
    wrong, rates = _posterior(kept, np.zeros(seen.shape), by_confidence, None)
    wrong += lost * (1 - wrong)
    if prior is None:
        return Strays(wrong, near_twin > 0.5, None)
    shape = prior.explain(motion.points, wrong > 0.5)
    for _ in range(N_ROUNDS):
        hidden = wrong > 0.5
        odds = _by_shape(motion, shape, seen & ~hidden, errors).clip(-s.most_odds, s.most_odds)
        # A rare pose lasts, so shape alone may find a leap or a still wrong, but not a long run.
        brief = np.maximum(odds - s.shape_most, 0)
        # Of two twins in one place, one is right.
        odds += s.twin_odds * near_twin * (odds > odds[:, twin])
        by_confidence = _by_confidence(motion, doubt, wrong, errors)
        wrong, rates = _posterior(kept, odds - brief, by_confidence, rates, brief)
        wrong += lost * (1 - wrong)
        rows = np.flatnonzero((hidden != (wrong > 0.5)).any(axis=1))
        for name, values in vars(prior.explain(motion.points[rows], wrong[rows] > 0.5)).items():
            getattr(shape, name)[rows] = values
    return Strays(wrong, near_twin > 0.5, shape)


def _posterior(
    motion: Motion,
    by_shape: np.ndarray,
    by_confidence: np.ndarray | float,
    rates: np.ndarray | None,
    brief: np.ndarray | float = 0.0,
) -> tuple[np.ndarray, np.ndarray]:
    """The chain's probabilities (n, K), and its `rates` anew. `brief` odds count only at leaps."""
    s, seen = motion.settings, motion.seen
    usual = np.tile([s.onset, s.true_leap], (seen.shape[1], 1))
    # A detector that is sure and wrong stays so, which a run's later frames cannot refute.
    doubted = np.maximum(s.confidence_weight * by_confidence, -s.sure_most)
    lasting = s.shape_weight * by_shape + doubted - s.run_cost
    first = np.minimum(by_shape + by_confidence + brief, s.most_odds)
    evidence = np.exp(np.stack([lasting / motion.scale, first], axis=2), dtype=np.float32)
    wrong, counts = np.zeros(seen.shape), 0 * usual
    share = s.still_share if motion.timeline.length.max() == 1 else min(s.onset * motion.scale, 0.5)
    numbers = np.array([s.slide, s.erratic, share, s.homing])
    rates = usual if rates is None else rates
    _chain(motion.links, seen, motion.timeline.bounds, evidence, rates, numbers, wrong, counts)
    counts[:, 1] = np.maximum(counts[:, 1] - 2, 0)  # or else a leap would vouch for itself
    return wrong, (counts + s.prior_points * usual) / (seen.sum(axis=0)[:, None] + s.prior_points)


def _lost(motion: Motion, by_confidence: np.ndarray | float) -> np.ndarray:
    """(n, 1) the probability that the detector has lost the whole body: a chain for its centre.

    Some detectors drop a body cleanly. Others err before and after, and their confidence shows it.
    """
    s, seen, timeline = motion.settings, motion.seen, motion.timeline
    shown = is_shown(seen)
    if (timeline.length == 1).all() or not shown.any():
        return np.zeros(shown.shape)
    # Each point votes for the centre's step, so that neither a swap nor a gap moves it.
    middle = midline(motion.points, motion.twin)[shown[:, 0]]
    votes = np.diff(middle, axis=0, prepend=middle[:1])
    steps = median(votes, 1)
    # A jolted camera moves every point alike, and not far.
    usual = lately(steps)
    jolt, dissent = squares(steps - usual), median(squares(votes - steps[:, None]), 1)
    is_jolt = (s.unison * dissent < jolt) & (jolt < (s.jolt * motion.size[shown[:, 0]]) ** 2)
    steps[is_jolt] = usual[is_jolt]
    centre = np.full_like(motion.points[:, :1], np.nan)
    centre[shown] = np.nan_to_num(steps).cumsum(axis=0)
    as_body = replace(s, least_step=s.centre_step, homing=1e-9)
    body = Motion.of(centre, timeline, None, motion.scale, as_body, motion.size)

    absences = np.array(nearest(~shown, timeline))
    away = np.where(absences < 0, np.inf, np.abs(absences - np.arange(len(seen))[:, None]))
    near = shown * np.exp(-away.min(axis=0) / motion.scale)
    doubted = (np.sum(seen * by_confidence, axis=1) / np.maximum(seen.sum(axis=1), 1))[:, None]
    rise = (doubted - doubted[shown].mean()) / (doubted[shown].std() + 1e-3)
    fading = np.sum(near * rise) / (near.sum() + 6 * motion.scale)
    odds = s.absence_odds * np.clip(fading, 0, 1) * near
    return _posterior(body, odds - s.body_odds, doubted, None)[0]


def _by_shape(
    motion: Motion, shape: Explanation, sound: np.ndarray, errors: ErrorModel
) -> np.ndarray:
    """(n, K) the log likelihood ratio of wrong to sound, given where the other points are."""
    n_dims = motion.points.shape[2]
    variance = shape.variance + 1e-9
    broad = variance + errors.fault_variance
    distance = squares(motion.points - shape.expected) / motion.size[:, None] ** 2
    tails = (TAIL + np.abs(shape.surprise)) / (TAIL + distance / broad)
    odds = (TAIL + n_dims) / 2 * np.log(tails) + n_dims / 2 * np.log(variance / broad)
    is_placed = sound.sum(axis=1, keepdims=True) - sound >= max(2, sound.shape[1] / 4)
    return np.where(is_placed & np.isfinite(odds), odds, 0)


def _by_confidence(
    motion: Motion, doubt: np.ndarray | None, wrong: np.ndarray, errors: ErrorModel
) -> np.ndarray | float:
    """(n, K) the same given the confidence, by histograms of doubt adapted to the track."""
    if doubt is None:
        return 0.0
    seen, worth = motion.seen, motion.settings.prior_points / 4
    n_keypoints, n_bins = seen.shape[1], len(DOUBTS) - 1
    bins = np.minimum(doubt * n_bins, n_bins - 1).astype(int)
    cells = (bins + n_bins * np.arange(n_keypoints)).ravel()
    sound, faulty = (
        np.bincount(cells, weights.ravel(), n_keypoints * n_bins).reshape(-1, n_bins)
        for weights in (seen * (1 - wrong), wrong)
    )
    faulty = faulty.sum(axis=0) + worth * (errors.doubts[1] + 0.01)
    overall = sound.sum(axis=0) + worth * (errors.doubts[0] + 0.001)
    # A keypoint that is always doubted, such as a far side's, is not always wrong.
    sound = sound + overall / n_keypoints
    ratios = np.log(faulty / faulty.sum() * sound.sum(axis=1, keepdims=True) / sound)
    ratios = np.minimum.accumulate(ratios[:, ::-1], axis=1)[:, ::-1]
    return ratios.ravel()[cells].reshape(seen.shape)


@kernel
def _chain(
    links: tuple, seen: np.ndarray, bounds: np.ndarray, evidence: np.ndarray, rates: np.ndarray,
    numbers: np.ndarray, wrong: np.ndarray, counts: np.ndarray,
) -> None:  # fmt: skip
    """Fill `wrong` (n, K) by the forward-backward algorithm over each keypoint's sightings.

    The wrong state remembers the last sound sighting on its likeliest path. A run ends with a link
    from there, and the longer it has lasted the less likely it is to end. `evidence` (n, K, 2) has
    the likelihood ratios within a run and at its start. `rates` (K, 2) are the probabilities of an
    onset and of a true leap, and `counts` gets how many of each there were.
    """
    slide, erratic, share, homing = numbers
    n = len(seen)
    rows, forward, moves = np.zeros(n, np.intp), np.zeros(n), np.zeros((n, 5))
    for k in range(seen.shape[1]):
        onset, leap = rates[k, 0], rates[k, 1]
        for track in range(len(bounds) - 1):
            m, last_sound, age, p = 0, -1, 1, 0.0
            for t in range(bounds[track], bounds[track + 1]):
                if not seen[t, k]:
                    continue
                within, first = evidence[t, k, 0], evidence[t, k, 1]
                if m == 0:
                    p = share * first / (share * first + 1 - share)
                else:
                    step = link(links, rows[m - 1], k, t, k)
                    back = link(links, last_sound, k, t, k) if last_sound >= 0 and p > 1e-4 else 1.0
                    begin, end = min(onset * (t - rows[m - 1]), 0.3), max(1 / (2 + age), 0.02)
                    moves[m, 0] = (1 - begin) * (step + leap)
                    moves[m, 1] = begin * ((1 - slide) * first + slide * step * within)
                    moves[m, 2] = end * (back * (1 - slide + slide * step / (homing + back)) + leap)
                    moves[m, 3] = (1 - end) * (erratic * first + (1 - erratic) * step * within)
                    moves[m, 4] = leap / (step + leap)
                    begun, stayed = (1 - p) * moves[m, 1], p * moves[m, 3]
                    last_sound, age = (rows[m - 1], 1) if begun > stayed else (last_sound, age + 1)
                    sound = (1 - p) * moves[m, 0] + p * moves[m, 2]
                    p = (begun + stayed) / (begun + stayed + sound)
                rows[m], forward[m], m = t, p, m + 1
            for i in range(m - 1, -1, -1):
                wrong[rows[i], k] = p
                if i > 0:
                    q = forward[i - 1]
                    stayed_sound = (1 - q) * moves[i, 0] / ((1 - q) * moves[i, 0] + q * moves[i, 2])
                    begun = (1 - q) * moves[i, 1] / ((1 - q) * moves[i, 1] + q * moves[i, 3])
                    counts[k, 0] += p * begun
                    counts[k, 1] += (1 - p) * stayed_sound * moves[i, 4]
                    p = 1 - (1 - p) * stayed_sound - p * begun
