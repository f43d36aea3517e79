"""The fit of one body's tracks: sides, then which points are wrong, then where they belong."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from posekin.poses import names
from posekin.poses.timeline import Timeline
from posekin.repair import exchanges, filling, limbs, strays
from posekin.repair.changes import COINCIDENT, GAP, HEAD_TO_TAIL, JUMP, SIDE_SWAP, UNCHANGED
from posekin.repair.motion import Motion, is_shown, nearest, noise_of, runs, squares, time_scale
from posekin.repair.settings import FAR, RIGHT, Settings
from posekin.repair.shapes import ShapePrior
from posekin.simulation.error_model import ErrorModel

ODD = 3.0  # squared standard deviations per coordinate, in a pose that is unlike the examples


@dataclass(frozen=True)
class Fit:
    """What became of n rows of K keypoints.

    Attributes:
        points: (n, K, C) mended, and NaN where unknown.
        origin: (n, K) the keypoint that each was given as.
        reasons: (n, K) as in `Changes`.
        doubtful: (n, K) probably wrong, whether or not it could be mended.
        right: (n, K) the probability that each of `points` is right.
        suspicion: (n, K) the probability that the point, as it was given, was far off.
        variances: (n, K) the expected squared error of `points` along one axis.
    """

    points: np.ndarray
    origin: np.ndarray
    reasons: np.ndarray
    doubtful: np.ndarray
    right: np.ndarray
    suspicion: np.ndarray
    variances: np.ndarray


@dataclass(frozen=True)
class TrackModel:
    """One subject, as one detector sees it.

    Attributes:
        twin: (K,) each keypoint's partner on the other side, or itself.
        groups: (G, P) the sets of `pairs` that may be swapped at once.
        prior: None goes by time alone.
        noise: The detector's jitter per axis, in body sizes.
        scale: As in `Motion`.
    """

    twin: np.ndarray
    pairs: np.ndarray
    groups: np.ndarray
    prior: ShapePrior | None
    errors: ErrorModel
    noise: float
    scale: float
    settings: Settings

    @classmethod
    def of(
        cls,
        points: np.ndarray,
        timeline: Timeline,
        keypoints: Sequence[str],
        pairs: np.ndarray,
        reach: np.ndarray,
        settings: Settings,
        errors: ErrorModel,
    ) -> Self:
        """Measured on a sample of `points` (n, K, C), and as yet without a prior."""
        pairs, twin = names.side_pairs(keypoints, pairs), names.mirror_order(keypoints, pairs)
        groups = limbs.side_groups(reach, pairs, names.views(keypoints))
        noise, scale = noise_of(points, timeline), time_scale(points, timeline, settings)
        return cls(twin, pairs, groups, None, errors, noise, scale, settings)

    def sort_out(
        self, points: np.ndarray, timeline: Timeline, doubt: np.ndarray | None
    ) -> tuple[Motion, np.ndarray, np.ndarray, np.ndarray, strays.Strays]:
        """What `Exchanges.undo` gives, the rows that were turned back, and the strays."""
        s, prior = self.settings, self.prior
        motion = Motion.of(points, timeline, self.twin, self.scale, s)
        turned = np.zeros(len(points), bool)
        if points.shape[2] == 2 and (prior is None or prior.rotate):
            motion, turned = exchanges.turned_back(motion)
        shape = (partial(prior.cost, order_weight=s.order_weight), self.is_odd) if prior else ()
        sides = exchanges.Exchanges(self.pairs, self.groups, s.swap_doubt, *shape)
        motion, origin, sure = sides.undo(motion, 2)
        doubt = None if doubt is None else np.take_along_axis(doubt, origin, 1)
        found = strays.find(motion, doubt, prior, self.errors, self.noise)
        return motion, origin, sure, turned, found

    def is_odd(self, points: np.ndarray) -> np.ndarray:
        """(n,) whether each pose is far from the examples."""
        assert self.prior is not None
        return self.prior.explain(points, each_point=False).misfit > ODD

    def fit(
        self,
        points: np.ndarray,
        timeline: Timeline,
        doubt: np.ndarray | None,
        guesses: np.ndarray,
        max_gap: np.ndarray,
        picture: np.ndarray | None,
    ) -> tuple[Motion, Fit]:
        """Mend `points` (n, K, C), which are in the order of the `timeline`.

        Args:
            doubt: (n, K) from the detector's confidence.
            guesses: (n, K, C) the detector's positions, however low their confidence.
            max_gap: (K,) the longest gap that is filled, in seconds.
            picture: (2, 2) its least and greatest coordinates, or None in 3D.
        """
        assert self.prior is not None
        motion, origin, sure, turned, found = self.sort_out(points, timeline, doubt)
        assert found.shape is not None
        s, seen, unit = self.settings, motion.seen, motion.size[:, None] ** 2
        doubtful = found.wrong > 0.5
        present = _is_present(motion, seen & ~doubtful, picture)
        gaps = _short_gaps(motion, present, max_gap)
        wanted, sound = gaps | doubtful & present, seen & ~doubtful
        estimate, variance = filling.estimate(
            motion, sound, wanted, found.shape, self.prior.reach, self.noise
        )
        leeway = s.point_move**2 * (variance + self.noise**2)
        variance = s.variance_factor * variance + self.noise**2
        variance[np.isnan(estimate[..., 0]) | ~present] = self.errors.fault_variance

        def apart(these: np.ndarray, those: np.ndarray) -> np.ndarray:
            """Squared body sizes. What has no place is as far off as a fault."""
            distance = squares(these - those) / unit
            return np.where(np.isnan(distance), 2 * self.errors.fault_variance, distance)

        # A point is either where the detector put it, or where it was estimated.
        doubted = np.take_along_axis(guesses, origin[..., None], 1)
        detected = np.where(seen[..., None], motion.points, doubted)
        wrong, off = found.wrong.copy(), apart(detected, estimate)
        known = ~np.isnan(estimate[..., 0])
        wrong[~seen] = self._guess_is_wrong(off[~seen], variance[~seen])
        wrong[~seen & (~known | np.isnan(detected[..., 0]))] = 1
        moved = _moved(motion, doubtful & present & known, off, leeway)
        estimated = moved | gaps & known
        mended = np.where(estimated[..., None], estimate, motion.points)
        pull = (1 - wrong) * variance / (variance + s.guess_noise**2)
        heeded = gaps & (pull > 1e-3)
        mended[heeded] += pull[heeded, None] * (detected[heeded] - estimate[heeded])
        back = np.broadcast_to(~present & doubtful.any(axis=1, keepdims=True), seen.shape)
        mended[back] = points[back]  # an absent body has no sides
        swapped = origin != np.arange(len(self.twin))
        kinds = [back, moved & found.on_twin, moved, estimated, turned[:, None] & seen, swapped]
        why = [UNCHANGED, COINCIDENT, JUMP, GAP, HEAD_TO_TAIL, SIDE_SWAP]
        reasons = np.select(kinds, why, UNCHANGED)

        # Where many points are wrong or missing, the others are less exact too.
        usual = seen[:, seen.mean(axis=0) >= 0.5 * seen.mean(axis=0).max()]
        load = (found.wrong.sum(axis=1) + (~usual).sum(axis=1)) / seen.shape[1]
        load = filling.blurred(motion, load[:, None, None], round(motion.scale / 2))[:, 0]
        noise = self.noise**2 + self.errors.drift**2 + s.load_noise**2 * load

        # What is left of the error, if the point was sound and if it was wrong.
        spread, shift = np.where(seen, noise, s.guess_noise**2), apart(detected, guesses)
        if_sound, if_wrong = apart(mended, detected), apart(mended, estimate)
        # Doubt about a swap is shared by all its points, so it counts little against each alone.
        misses = (1 - wrong) * if_sound + wrong * if_wrong + (1 - sure) ** 3 * shift
        variances = (1 - wrong) * spread + wrong * (noise + variance) + misses / points.shape[2]
        right = (1 - wrong) * _within(RIGHT, if_sound, spread)
        right += wrong * _within(RIGHT, if_wrong, variance + noise / 3)
        suspicion = sure * (1 - wrong) * (1 - _within(FAR, shift, spread))
        suspicion += wrong * (1 - _within(FAR, apart(guesses, estimate), variance + noise))
        suspicion *= ~np.isnan(guesses[..., 0])
        doubtful &= estimated & ~back | (right < 0.5)
        right, variances = sure * right, variances * unit
        return motion, Fit(mended, origin, reasons, doubtful, right, suspicion, variances)

    def _guess_is_wrong(self, off: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """The probability for a point under the cut-off, `off` squared sizes from its estimate."""
        near, broad = variance + self.settings.guess_noise**2, variance + self.errors.fault_variance
        odds = near / broad * ((6 + off / near) / (6 + off / broad)) ** 4 * (1 + off / broad)
        return odds / (1 + odds)


def _moved(motion: Motion, doubtful: np.ndarray, off: np.ndarray, leeway: np.ndarray) -> np.ndarray:
    """(n, K) the `doubtful` points that are far enough `off` their estimates, less some `leeway`.

    A run that shows no jump at one end may be a rare pose, and so must be further off.
    """
    s, moved, places = motion.settings, np.zeros_like(doubtful), motion.states[0]
    row, keypoint, run = runs(doubtful, motion.timeline)
    starts = np.flatnonzero(np.diff(run, prepend=-1))
    ends, k = np.stack([row[starts], row[starts] + np.bincount(run)]), keypoint[starts]
    steps = squares(places[ends % len(places), k] - places[ends - 1, k]) / motion.size[ends[0]] ** 2
    steps[np.isinf(np.append(motion.timeline.step, np.inf)[ends])] = np.nan
    is_gradual = (steps < s.abrupt**2 * np.maximum.reduceat(off[row, keypoint], starts)).any(axis=0)
    least = RIGHT + s.gradual_move * is_gradual[run]
    moved[row, keypoint] = (off - leeway)[row, keypoint] > least**2
    return moved


def follow(
    motion: Motion,
    fit: Fit,
    given: np.ndarray,
    points: np.ndarray,
    anchor: np.ndarray,
    twin: np.ndarray,
) -> Fit:
    """Keep `points` (n, F, C), which the examples do not know, with their limbs.

    Each has an `anchor` (F,) among the keypoints that were `given` (n, K, C) to the `fit`, and a
    `twin` (F,) among the others here.
    """
    own, why, unit = np.arange(len(anchor)), fit.reasons[:, anchor], motion.size[:, None] ** 2
    old, new, found = motion.points[:, anchor], fit.points[:, anchor], points.copy()
    turned = (fit.reasons == HEAD_TO_TAIL).any(axis=1)
    found[turned] = 2 * np.nanmean(given[turned], axis=1, keepdims=True) - points[turned]

    # A detector may have swapped the ankles with or without the heels, so each run takes a vote.
    gains = np.nan_to_num(np.sqrt(squares(found - old)) - np.sqrt(squares(found - old[:, twin])))
    traded = (fit.origin[:, anchor] != anchor) & (twin != own)
    row, keypoint, run = runs(traded & traded[:, twin], motion.timeline)
    swapped = np.zeros_like(traded)
    swapped[row, keypoint] = np.bincount(run, (gains + gains[:, twin])[row, keypoint])[run] >= 0
    origin = np.where(swapped, twin, own)
    found = np.take_along_axis(found, origin[..., None], 1)

    seen = ~np.isnan(found[..., 0])
    estimated = np.isin(why, [JUMP, COINCIDENT, GAP])
    offset = filling.bridged(motion, found - new, seen & ~estimated & ~np.isnan(new[..., 0]))
    miss = squares(found - new - offset)
    strayed = (miss > squares(found - old - offset)) & (miss > RIGHT**2 * unit)
    moved = estimated & (strayed | ~seen & (why == GAP)) & ~np.isnan(offset[..., 0])
    found[moved] = (new + offset)[moved]
    kinds = [moved, turned[:, None] & seen, swapped]
    reasons = np.select(kinds, [why, HEAD_TO_TAIL, SIDE_SWAP], UNCHANGED)
    shares = (reasons != UNCHANGED) | ~estimated & ~traded  # the anchor's fate
    loose = moved * squares(np.nan_to_num(offset)) / 8  # a limb's end may have turned meanwhile
    doubtful = fit.doubtful[:, anchor] & shares & seen
    right = fit.right[:, anchor] * _within(RIGHT, np.zeros(1), loose / unit + 1e-4)
    suspicion = fit.suspicion[:, anchor] * shares * ~np.isnan(points[..., 0])
    return Fit(found, origin, reasons, doubtful, right, suspicion, fit.variances[:, anchor] + loose)


def _within(radius: float, squared_offset: np.ndarray, variance: np.ndarray | float) -> np.ndarray:
    """The probability that a point is within `radius` of a place, if its mean is off that place.

    At no offset it is exact for a Student t in 2D with 4 degrees of freedom.
    """
    central = 1 - 1 / np.square(1 + radius**2 / (2 * variance))
    beyond = squared_offset / (radius**2 + variance)
    return central / (1 + beyond * beyond * beyond)


def _is_present(motion: Motion, sound: np.ndarray, picture: np.ndarray | None) -> np.ndarray:
    """(n, 1) whether the body is in view, or was only lost for a moment away from the edges."""
    s, seconds = motion.settings, motion.timeline.seconds
    in_view = is_shown(sound)
    rows = np.flatnonzero(~in_view)
    ends = np.array([each[rows, 0] for each in nearest(in_view, motion.timeline)])
    is_brief = (ends >= 0).all(axis=0) & (np.diff(seconds[ends], axis=0)[0] <= s.longest_absence)
    if picture is not None:
        # It left if it was next to the same edge before and after, and had the time.
        points = np.where(sound[ends, :, None], motion.points[ends], np.nan)
        low, high = np.fmin.reduce(points, axis=2), np.fmax.reduce(points, axis=2)
        room = np.concatenate([low - picture[0], picture[1] - high], axis=2).max(axis=0)
        is_blink = np.diff(motion.clock[ends], axis=0)[0] <= 1 + motion.scale / 3
        is_brief &= is_blink | (room.min(axis=1) > s.edge_margin * motion.size[rows])
    in_view[rows, 0] = is_brief
    return in_view


def _short_gaps(motion: Motion, present: np.ndarray, max_gap: np.ndarray) -> np.ndarray:
    """(n, K) the points that are missing for at most `max_gap` seconds, from a `present` body."""
    timeline, gaps = motion.timeline, np.zeros_like(motion.seen)
    row, keypoint, run = runs(~motion.seen, timeline)
    starts, counts = np.flatnonzero(np.diff(run, prepend=-1)), np.bincount(run)
    first, last = row[starts], row[starts] + counts - 1
    # A gap lasts from the sighting before it to the one after, less one step.
    margins = np.stack([timeline.step[first], np.append(timeline.step, np.inf)[last + 1]])
    seconds = np.where(np.isinf(margins), timeline.period, margins).sum(axis=0) - timeline.period
    seconds += timeline.seconds[last] - timeline.seconds[first]
    is_short = seconds <= max_gap[keypoint[starts]] + 1e-6
    is_short &= (counts < timeline.length[first]) | (timeline.length[first] == 1)
    gaps[row, keypoint] = (is_short & (np.bincount(run, ~present[row, 0]) == 0))[run]
    return gaps
