"""Bring what was learned to bear on one input, or refuse if it does not fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from posekin.errors import InputError
from posekin.poses import names
from posekin.poses.poses import Poses
from posekin.repair import limbs, people
from posekin.repair.examples import MIN_KEYPOINTS, STOLEN, Lessons
from posekin.repair.mending import Mender
from posekin.repair.motion import jitter_of
from posekin.repair.prior import Critic
from posekin.repair.stretch import Stretch, radius
from posekin.wording import listed

HUMAN, EXAMPLES = "the built-in human", "the examples"  # what messages call the teacher
SLACKS = (0.5, 3.0)  # multiples of the bending that is allowed before any example is seen
MISFIT = 5.0  # squared standard deviations per coordinate with the most slack, in the best quarter
MIRROR = 2.0  # nats by which most frames must prefer the mirror image
STILL_NOISE = 0.02  # in body sizes: assumed where there is no motion to measure it by
MIN_JUDGED, N_JUDGED = 10, 300  # frames that these decisions rest on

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
        lessons, teacher: What was learned, and what messages call it.
        columns: (S,) their indices in the input.
        places: (S,) and in the priors.
        pairs: (P, 2) the side pairs, as indices into `columns`.
        fillable: (S,) those whose gaps may be filled.
    """

    lessons: Lessons
    teacher: str
    columns: np.ndarray
    places: np.ndarray
    pairs: np.ndarray
    fillable: np.ndarray
    notes: tuple[str, ...]

    @classmethod
    def of(cls, poses: Poses, lessons: Lessons, ignore: Sequence[str], teacher: str) -> Self:
        """Match by name, and leave out the keypoints to `ignore`."""
        keypoints = np.array(poses.keypoints)
        if poses.n_dims not in lessons.priors:
            raise MisfitError(
                f"These poses are {poses.n_dims}D, and {teacher} cannot say what such poses look "
                f"like. {CURE}"
            )
        found = names.match(
            poses.keypoints,
            lessons.keypoints,
            parents=poses.parents,
            wanted_parents=lessons.parents,
        )
        ignored = [names.index_of(name, poses.keypoints) for name in ignore]
        found[np.isin(found, ignored)] = -1
        if teacher == HUMAN and (
            name := people.animal_keypoint(np.delete(keypoints, ignored).tolist())
        ):
            raise MisfitError(f"People have no keypoint {name!r}, so {HUMAN} does not fit. {CURE}")
        places = np.flatnonzero(found[lessons.known] >= 0)
        columns = found[lessons.known[places]]
        if len(columns) < MIN_KEYPOINTS:
            raise MisfitError(
                f"These poses ({listed(poses.keypoints)}) share {len(columns)} keypoints with "
                f"{teacher}, and {MIN_KEYPOINTS} are needed. {CURE} "
                "If only the names differ, use --map."
            )

        stated = poses.pairs
        if stated is None:
            stated = found[lessons.pairs][(found[lessons.pairs] >= 0).all(axis=1)]
        pairs = names.side_pairs(poses.keypoints, stated)
        pairs = pairs[np.isin(pairs, columns).all(axis=1)]
        notes = [
            f"Side pairs: {', '.join(map('/'.join, keypoints[pairs]))}."
            if len(pairs)
            else "No left-right pairs were found in the names, so side swaps were not looked for. "
            "Name them with --pairs."
        ]
        absent = found[lessons.absent & (found >= 0)]
        if len(absent):
            notes.append(
                f"Often absent in the examples, so never filled: {listed(list(keypoints[absent]))}."
            )
        others = np.setdiff1d(np.arange(len(keypoints)), np.r_[columns, absent, ignored])
        if len(others):
            notes.append(
                f"Not known to {teacher}, so left as they are: {listed(list(keypoints[others]))}."
            )
        fillable = ~np.isin(columns, absent) & (not poses.labelled)
        place_of = np.zeros(len(keypoints), np.intp)
        place_of[columns] = np.arange(len(columns))
        return cls(lessons, teacher, columns, places, place_of[pairs], fillable, tuple(notes))

    def mender(self, poses: Poses, sample: Stretch) -> tuple[Mender, list[str]]:
        """A mender for the detector and the subject that `sample` shows, and notes on those."""
        lessons, teacher = self.lessons, self.teacher
        jitter = np.sqrt(jitter_of(sample)) / sample.size[:, None]
        noise = float(np.median(jitter[jitter > 0])) if (jitter > 0).any() else STILL_NOISE
        critic, notes = Critic.of(lessons.priors[poses.n_dims], self.places, noise), []
        some = _judged(sample, critic)
        # A few stills may just be faulty; many that agree show what the subject is like.
        if len(some) >= MIN_JUDGED:
            if np.median(critic.cost(some) - critic.mirrored().cost(some)) > MIRROR:
                critic = critic.mirrored()
                notes.append(
                    f"These poses are mirror images of {teacher} (filmed from below, flipped, or "
                    "with left and right named the other way), and were repaired as such."
                )
            standard = [lessons.keypoints[k] for k in lessons.known[self.places]]
            is_alien = teacher == HUMAN and not people.has_human_shape(some, standard, critic)
            options = [critic]
            if np.median(critic.misfit(some)) > 1.5:  # the examples show less variety than this
                options += [critic.loosened(slack) for slack in SLACKS]
            if is_alien or np.quantile(options[-1].misfit(some), 0.25) > MISFIT:
                raise MisfitError(
                    f"These poses do not have the proportions of {teacher}, so nothing was "
                    f"repaired. {CURE}"
                )
            critic = min(options, key=lambda c: np.median(c.explain(some, each_point=False).cost))
        views = names.views(poses.keypoints)[self.columns]
        groups = limbs.side_groups(critic.reach, self.pairs, views)
        return Mender(self.pairs, groups, critic, noise), notes


def _judged(sample: Stretch, critic: Critic) -> np.ndarray:
    """Some of the fuller poses, without the points that are plainly not theirs."""
    count = sample.seen.sum(axis=1)
    rows = np.flatnonzero(count >= max(MIN_KEYPOINTS, np.quantile(count, 0.9) / 2))
    rows = rows[:: 1 + len(rows) // N_JUDGED]
    far = limbs.beyond(sample.points[rows] / sample.size[rows, None, None], critic.reach) > STOLEN
    points = np.where(far[..., None], np.nan, sample.points[rows])
    return points[(np.isfinite(points[..., 0]).sum(axis=1) >= MIN_KEYPOINTS) & (radius(points) > 0)]
