"""Bring what was learned to bear on one input, or refuse if it does not fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from posekin.body.skeleton import animal_keypoint
from posekin.errors import InputError
from posekin.poses import names
from posekin.poses.poses import Poses
from posekin.poses.timeline import Timeline
from posekin.repair import limbs
from posekin.repair.examples import MIN_KEYPOINTS, STOLEN, Examples
from posekin.repair.motion import body_sizes, radius
from posekin.repair.shapes import ShapePrior
from posekin.wording import listed

HUMAN, EXAMPLES = "the built-in human", "the examples"  # what messages call the teacher
SLACKS = (0.5, 3.0)  # multiples of the bending that is allowed before any example is seen
MISFIT = 5.0  # squared standard deviations per coordinate with the most slack, in the best quarter
MIRROR = 2.0  # nats by which most frames must prefer the mirror image
MIN_JUDGED, N_JUDGED = 10, 300  # frames that these decisions rest on
STRANGE = 1.9  # nats per coordinate above a usual human pose, in the best quarter of the frames
SHORT_LIMBS = 0.58  # of a person's, for the same trunk; a baby's are longer

_BONES = ("shoulder", "elbow"), ("elbow", "wrist"), ("hip", "knee"), ("knee", "ankle")

CURE = (
    "Give labelled frames of this subject with --examples FILE, or learn from the track itself "
    "with --from-track (in Python: Repairer().fit(examples))."
)


class MisfitError(InputError):
    """The poses are not of the kind that the Repairer learned from."""


@dataclass(frozen=True)
class Match:
    """The keypoints that an input shares with the examples.

    Attributes:
        prior, teacher: What was learned of them, and what messages call its source.
        columns: (S,) their indices in the input.
        standard: Their names in the examples.
        pairs: (P, 2) the side pairs, as indices into `columns`.
        fillable: (S,) those whose gaps may be filled.
        others: The indices of the input's remaining keypoints, but for those to ignore.
        twin: (K,) each of the input's keypoints' partner on the other side, or itself.
    """

    prior: ShapePrior
    teacher: str
    columns: np.ndarray
    standard: list[str]
    pairs: np.ndarray
    fillable: np.ndarray
    others: np.ndarray
    twin: np.ndarray
    notes: list[str]

    @classmethod
    def of(cls, poses: Poses, examples: Examples, ignore: Sequence[str], teacher: str) -> Self:
        """Match by name, and leave out the keypoints to `ignore`."""
        keypoints = np.array(poses.keypoints)
        if (prior := examples.prior(poses.n_dims)) is None:
            raise MisfitError(
                f"These poses are {poses.n_dims}D, and {teacher} cannot say what such poses look "
                f"like. {CURE}"
            )
        wanted, parents = examples.keypoints, examples.parents
        found = names.match(poses.keypoints, wanted, parents=poses.parents, wanted_parents=parents)
        ignored = [names.index_of(name, poses.keypoints) for name in ignore]
        found[np.isin(found, ignored)] = -1
        if teacher == HUMAN and (name := animal_keypoint(np.delete(keypoints, ignored).tolist())):
            raise MisfitError(f"People have no keypoint {name!r}, so {HUMAN} does not fit. {CURE}")
        places = np.flatnonzero(found[examples.known] >= 0)
        columns = found[examples.known[places]]
        if len(columns) < MIN_KEYPOINTS:
            raise MisfitError(
                f"These poses ({listed(poses.keypoints)}) share {len(columns)} keypoints with "
                f"{teacher}, and {MIN_KEYPOINTS} are needed. {CURE} "
                "If only the names differ, use --map."
            )

        stated = poses.pairs
        if stated is None:
            stated = found[examples.pairs][(found[examples.pairs] >= 0).all(axis=1)]
        pairs = names.side_pairs(poses.keypoints, stated)
        twin = names.mirror_order(poses.keypoints, pairs)
        pairs = pairs[np.isin(pairs, columns).all(axis=1)]
        notes = [
            f"Side pairs: {', '.join(map('/'.join, keypoints[pairs]))}."
            if len(pairs)
            else "No left-right pairs were found in the names, so side swaps were not looked for. "
            "Name them with --pairs."
        ]
        absent = found[examples.absent & (found >= 0)]
        if lacking := list(keypoints[absent]):
            notes.append(f"Often absent in the examples, so never filled: {listed(lacking)}.")
        others = np.setdiff1d(np.arange(len(keypoints)), np.r_[columns, absent, ignored])
        if extra := list(keypoints[others]):
            notes.append(f"Not known to {teacher}, so only kept with their limbs: {listed(extra)}.")
        fillable = ~np.isin(columns, absent) & (not poses.labelled)
        place_of = np.zeros(len(keypoints), np.intp)
        place_of[columns] = np.arange(len(columns))
        standard = [examples.keypoints[k] for k in examples.known[places]]
        prior, pairs = prior.of(places), place_of[pairs]
        return cls(prior, teacher, columns, standard, pairs, fillable, others, twin, notes)

    def adapted(
        self, points: np.ndarray, timeline: Timeline, noise: float, order_weight: float
    ) -> tuple[ShapePrior, list[str]]:
        """The prior for the subject that a sample of `points` (n, S, C) shows, and notes on it."""
        prior, teacher, notes = self.prior.widened(noise), self.teacher, list[str]()
        some = _fuller(points, body_sizes(points, timeline), prior.reach)
        # A few stills may just be faulty; many that agree show what the subject is like.
        if len(some) < MIN_JUDGED:
            return prior, notes
        flipped = some * np.r_[-1, np.ones(some.shape[2] - 1)]
        given, mirrored = (prior.cost(each, order_weight=order_weight) for each in (some, flipped))
        if np.median(given - mirrored) > MIRROR:
            prior = prior.mirror()
            notes.append(
                f"These poses are mirror images of {teacher} (filmed from below, flipped, or "
                "with left and right named the other way), and were repaired as such."
            )
        fits = {0.0: (prior, prior.explain(some, each_point=False))}
        if np.median(fits[0][1].misfit) > 1.5:  # the examples show less variety than this
            looser = {slack: prior.widened(slack=slack) for slack in SLACKS}
            fits |= {slack: (p, p.explain(some, each_point=False)) for slack, p in looser.items()}
        is_alien = teacher == HUMAN and not _is_person(some, self.standard, prior)
        if is_alien or np.quantile(fits[max(fits)][1].misfit, 0.25) > MISFIT:
            raise MisfitError(
                f"These poses do not have the proportions of {teacher}, so nothing was "
                f"repaired. {CURE}"
            )
        return min(fits.values(), key=lambda fit: np.median(fit[1].cost))[0], notes


def _fuller(points: np.ndarray, size: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Some of the fuller poses, without the points that are plainly not theirs."""
    count = np.isfinite(points[..., 0]).sum(axis=1)
    rows = np.flatnonzero(count >= max(MIN_KEYPOINTS, np.quantile(count, 0.9) / 2))
    rows = rows[:: 1 + len(rows) // N_JUDGED]
    far = limbs.beyond(points[rows] / size[rows, None, None], reach) > STOLEN
    points = np.where(far[..., None], np.nan, points[rows])
    return points[(np.isfinite(points[..., 0]).sum(axis=1) >= MIN_KEYPOINTS) & (radius(points) > 0)]


def _is_person(points: np.ndarray, keypoints: list[str], prior: ShapePrior) -> bool:
    """Whether `points` (n, K, C), with standard names, could be of a person from some viewpoint."""
    ratios = limbs.reaches(points) / prior.reach.clip(min=1e-9)
    seen = np.isfinite(points[..., 0]).astype(float)
    together = seen.T @ seen > len(points) / 4

    def longest(*bones: tuple[str, str]) -> list[float]:
        ends = [
            [f"{side}_{joint}" for joint in bone] for bone in bones for side in ("left", "right")
        ]
        cells = [tuple(map(keypoints.index, pair)) for pair in ends if set(pair) <= set(keypoints)]
        return [ratios[cell] for cell in cells if together[cell]]

    # A camera shortens some limbs, but not all of them all the time.
    trunk, bones = longest(("shoulder", "hip")), longest(*_BONES)
    if trunk and len(bones) >= 4 and max(bones) < SHORT_LIMBS * min(trunk):
        return False
    return bool(np.quantile(prior.strangeness(points), 0.25) < STRANGE)
