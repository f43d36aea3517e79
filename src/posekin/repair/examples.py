"""From users' example files to priors: join them, clean them, and film those in 3D."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from posekin.body import axes, camera
from posekin.errors import InputError
from posekin.poses import names
from posekin.poses.poses import Poses
from posekin.poses.timeline import USUAL_FPS
from posekin.repair import limbs
from posekin.repair.mending import Mender
from posekin.repair.prior import Prior
from posekin.repair.stretch import Stretch, bounds_of, radius, spread_out
from posekin.storage.archive import State

MIN_KEYPOINTS, MAX_KEYPOINTS = 3, 300
MIN_EXAMPLES = 10
MIN_SIGHTINGS = 5  # of a keypoint, for anything to be learned about it
MAX_POINTS = 600_000  # that are learned from; more are sampled
MIN_VIEWS = 6_000  # taken of a 3D library
STOLEN = 0.7  # body sizes beyond its usual distance from the others
UNSURE = 0.3  # a detector's point with less confidence is no example
# A keypoint is "often absent" if this share of labels, or of a detector's frames, lacks it.
ABSENT_IN_LABELS, ABSENT_IN_TRACKS = 0.25, 0.5


@dataclass(frozen=True)
class Lessons:
    """All that a Repairer keeps of its examples.

    Attributes:
        keypoints, parents, pairs: The examples' skeleton, as in `Poses`.
        known: The indices of the keypoints that the priors cover.
        absent: (K,) which keypoints are often absent.
        priors: By number of dimensions.
    """

    keypoints: tuple[str, ...]
    parents: np.ndarray | None
    pairs: np.ndarray
    known: np.ndarray
    absent: np.ndarray
    priors: dict[int, Prior]

    @classmethod
    def learn(cls, parts: Sequence[Poses], ignore: Sequence[str], rng: np.random.Generator) -> Self:
        """The part with the most rows gives the keypoints; the others are matched to it by name."""
        main = max(parts, key=len)
        pairs = names.side_pairs(main.keypoints, main.pairs)
        wanted = np.ones(len(main.keypoints), bool)
        ignored = names.match(main.keypoints, ignore, parents=main.parents)
        wanted[ignored[ignored >= 0]] = False
        if wanted.sum() > MAX_KEYPOINTS:
            raise InputError(
                f"The examples have {wanted.sum()} keypoints, and a repair learns at most "
                f"{MAX_KEYPOINTS}. Select fewer, or ignore some."
            )
        total = sum(map(len, parts))
        samples = [
            _Sample.of(part, main, pairs, 1 + MAX_POINTS // len(wanted) * len(part) // total)
            for part in parts
        ]
        sightings = np.sum([sample.sightings for sample in samples], axis=0)
        absent = np.sum([sample.absence for sample in samples], axis=0) > 0
        # An obstacle or a tongue says little about the body. A paw that is often hidden does.
        wanted &= (sightings >= MIN_SIGHTINGS) & (~absent | np.isin(np.arange(len(absent)), pairs))
        known = np.flatnonzero(wanted)

        stills: dict[int, list[tuple[np.ndarray, np.ndarray]]] = {2: [], 3: []}
        for number, sample in enumerate(samples):
            points, sources = sample.points[:, known], sample.sources * len(parts) + number
            fit = np.isfinite(points[..., 0]).sum(axis=1) >= max(MIN_KEYPOINTS, len(known) / 3)
            fit &= radius(points) > 0
            stills[points.shape[2]].append((points[fit], sources[fit]))
        found = max(sum(len(points) for points, _ in each) for each in stills.values())
        if found < MIN_EXAMPLES:
            raise InputError(
                f"The examples have {found} usable of {total:,} poses, and at least {MIN_EXAMPLES} "
                f"are needed. A usable pose shows {MIN_KEYPOINTS} or more keypoints that are also "
                f"in {MIN_SIGHTINGS - 1} others. A few dozen varied ones work well."
            )
        solid = [sample for sample in samples if sample.points.shape[2] == 3]
        for sample, (points, sources) in zip(solid, stills[3], strict=True):
            if len(points):
                rows = np.resize(
                    rng.permutation(len(points)), max(len(points), MIN_VIEWS // len(solid))
                )
                stills[2].append((_filmed(points[rows], sample, rng), sources[rows]))

        one_view = not names.views(main.keypoints).any()
        symmetric = one_view and names.is_symmetric(main.keypoints, pairs)
        twins = _twins(known, pairs) if symmetric else None
        priors = {}
        for n_dims, each in stills.items():
            if sum(len(points) for points, _ in each) >= MIN_EXAMPLES:
                points, sources = (np.concatenate(arrays) for arrays in zip(*each, strict=True))
                if twins is not None:
                    points, sources = _with_mirror_images(points, sources, twins)
                priors[n_dims] = Prior.fit(points, sources, rng, rotate=one_view)
        return cls(tuple(main.keypoints), main.parents, pairs, known, absent, priors)

    def state(self) -> State:
        """Plain data for `from_state`."""
        priors = [prior.state() for prior in self.priors.values()]
        return vars(self) | {"keypoints": list(self.keypoints), "priors": priors}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """The lessons again, with every index checked."""
        keypoints = tuple(map(str, state["keypoints"]))
        every = np.arange(len(keypoints))
        known, absent = every[state["known"]], np.array(state["absent"], bool).reshape(len(every))
        parents = None if state["parents"] is None else np.array(state["parents"], np.intp)
        priors = [Prior.from_state(prior, len(known)) for prior in state["priors"]]
        by_dims = {prior.shapes.means.shape[1]: prior for prior in priors}
        return cls(keypoints, parents, every[state["pairs"]].reshape(-1, 2), known, absent, by_dims)


@dataclass(frozen=True)
class _Sample:
    """Rows of one file, on the main file's keypoints, without the faults that time reveals.

    Attributes:
        points: (n, K, C), with y up if `is_human`.
        sources: (n,) equal for rows that are alike because they are close in time.
        sightings: (K,) how many rows have each keypoint.
        absence: (K,) how many more rows lack it than it takes to be often absent.
    """

    points: np.ndarray
    sources: np.ndarray
    sightings: np.ndarray
    absence: np.ndarray
    is_human: bool = False

    @classmethod
    def of(cls, part: Poses, main: Poses, pairs: np.ndarray, most: int) -> Self:
        columns = names.match(
            part.keypoints, main.keypoints, parents=part.parents, wanted_parents=main.parents
        )
        tracks, rows = part.tracks().split(), spread_out(len(part), most)
        some = part[tracks.order[rows]]
        usable = some.replace(min_confidence=max(some.min_confidence, UNSURE)).usable()
        points = np.where(columns[:, None] >= 0, usable[:, columns], np.nan)
        seen = np.isfinite(points[..., 0])
        # Landmarks that never share a row with the body, such as an arena's corners, are not of it.
        points[:, ~seen[seen[:, seen.sum(axis=0).argmax()]].any(axis=0)] = np.nan
        seen = np.isfinite(points[..., 0])
        sightings, in_view = seen.sum(axis=0), seen.any(axis=1).sum()
        allowed = ABSENT_IN_TRACKS if part.is_video else ABSENT_IN_LABELS
        absence = np.where(columns >= 0, (1 - allowed) * in_view - sightings, 0)
        sources = rows
        if part.is_video:
            stretch = Stretch.of(points, bounds_of(rows, tracks.bounds), part.fps or USUAL_FPS)
            if some.individual is not None and len(np.unique(some.individual)) > 1:
                stretch = _without_stolen(stretch)
            groups = limbs.side_groups(limbs.reaches(points), pairs, names.views(main.keypoints))
            stretch, _, stray = Mender(pairs, groups).sorted_out(stretch, np.zeros(seen.shape))
            points = stretch.without(stray).points
            sources = np.cumsum(
                stretch.age % max(1, min(round(4 * stretch.fps), len(rows) // 10)) == 0
            )
        # People are filmed from near eye level. Animals are filmed from anywhere, below included.
        if part.n_dims == 3 and axes.human_scale(some) and (up := part.up or axes.guess_up(some)):
            return cls(points @ axes.to_y_up(up), sources, sightings, absence, is_human=True)
        return cls(points, sources, sightings, absence)


def _without_stolen(stretch: Stretch) -> Stretch:
    """Drop the points that are far from their body. Time cannot tell if they stay with another."""
    for _ in range(2):
        scaled = stretch.points / np.median(stretch.size)
        stretch = stretch.without(limbs.beyond(scaled, limbs.reaches(scaled, 0.3)) > STOLEN)
    return stretch


def _filmed(points: np.ndarray, sample: _Sample, rng: np.random.Generator) -> np.ndarray:
    """(n, K, 2) each pose through its own camera."""
    n = len(points)
    views = camera.random_views(rng, n, upright=sample.is_human)
    seen = (points - np.nanmean(points, axis=1, keepdims=True)) @ views.transpose(0, 2, 1)
    seen /= camera.body_size(points)
    nearest = np.nanmin(seen[..., 2], axis=1)
    seen[..., 2] += np.maximum(camera.random_distances(rng, n), 1.5 - nearest)[:, None]
    return camera.project(seen, 1.0, (0, 0))


def _twins(known: np.ndarray, pairs: np.ndarray) -> np.ndarray | None:
    """The order of the `known` keypoints in a mirror, or None if one has lost its twin."""
    whole = np.isin(pairs, known)
    if (whole[:, 0] != whole[:, 1]).any():
        return None
    inside, order = np.searchsorted(known, pairs[whole[:, 0]]), np.arange(len(known))
    order[inside] = inside[:, ::-1]
    return order


def _with_mirror_images(
    points: np.ndarray, sources: np.ndarray, twins: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Few examples are doubled. Of many, every other one is mirrored."""
    if len(points) < MIN_VIEWS:
        points, sources = np.repeat(points, 2, axis=0), np.repeat(sources, 2)
    points[::2] = points[::2, twins]
    points[::2, :, 0] *= -1
    return points, sources
