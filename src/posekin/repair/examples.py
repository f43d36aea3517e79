"""From users' example files to priors: join them, clean them, and film those in 3D."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from posekin.body import axes, camera
from posekin.errors import InputError
from posekin.poses import names
from posekin.poses.poses import Poses
from posekin.poses.spelling import spellings
from posekin.poses.timeline import Timeline
from posekin.repair import limbs
from posekin.repair.fit import TrackModel
from posekin.repair.motion import body_sizes, radius, sampled, squares
from posekin.repair.settings import Settings
from posekin.repair.shapes import MIN_MEMBERS, ShapePrior
from posekin.simulation.error_model import ErrorModel, doubt
from posekin.storage.fields import Record, Shape

MIN_KEYPOINTS, MAX_KEYPOINTS = 3, 300
MIN_EXAMPLES = 10
MIN_SIGHTINGS = 5  # of a keypoint, for anything to be learned about it
MAX_POINTS = 600_000  # that are learned from; more are sampled
MIN_VIEWS = 6_000  # taken of a 3D library
STOLEN = 0.7  # body sizes beyond its usual distance from the others
ON_TWIN = 0.3  # of the distance between the sides at the next joints
FAULTY = 0.001  # the share of wrong points from which a track is cleaned twice
UNSURE = 0.3  # a detector's point with less confidence is no example
# A keypoint is "often absent" if this share of labels, or of a detector's frames, lacks it.
ABSENT_IN_LABELS, ABSENT_IN_TRACKS = 0.25, 0.5


@dataclass(frozen=True)
class Examples(Record):
    """All that a Repairer keeps of its examples: their K keypoints, and priors.

    Attributes:
        keypoints, parents, pairs: The examples' skeleton, as in `Poses`.
        known: The indices of the keypoints that the priors cover.
        absent: (K,) which keypoints are often absent.
        priors: For 2D, for 3D, or for both.
    """

    keypoints: tuple[str, ...]
    parents: Annotated[np.ndarray, Shape("K", below="K", least=-1)] | None
    pairs: Annotated[np.ndarray, Shape("P", 2, below="K")]
    known: Annotated[np.ndarray, Shape("S", below="K")]
    absent: Annotated[np.ndarray, Shape("K", kinds="b")]
    priors: list[ShapePrior]

    @classmethod
    def learn(
        cls,
        parts: Sequence[Poses],
        ignore: Sequence[str],
        settings: Settings,
        errors: ErrorModel,
        rng: np.random.Generator,
    ) -> Self:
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
        share = MAX_POINTS // len(wanted) / total
        samples = [_Sample.of(part, main, share, settings, errors) for part in parts]
        sightings = np.sum([sample.sightings for sample in samples], axis=0)
        absent = np.sum([sample.absence for sample in samples], axis=0) > 0
        # An obstacle or a tongue says little about the body. A paw that is often hidden does.
        wanted &= (sightings >= MIN_SIGHTINGS) & (~absent | np.isin(np.arange(len(absent)), pairs))
        known = np.flatnonzero(wanted)

        stills: dict[int, list[tuple[np.ndarray, np.ndarray]]] = {2: [], 3: []}
        for number, sample in enumerate(samples):
            points, sources = sample.points[:, known], sample.sources * len(parts) + number
            fit = _is_usable(points)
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
                n_views = max(len(points), MIN_VIEWS // len(solid))
                rows = np.resize(rng.permutation(len(points)), n_views)
                stills[2].append((_filmed(points[rows], sample, rng), sources[rows]))

        keypoints = [main.keypoints[k] for k in known.tolist()]
        one_view, sides = not names.views(main.keypoints).any(), _among(pairs, known)
        priors = []
        for each in stills.values():
            if sum(len(points) for points, _ in each) >= MIN_EXAMPLES:
                points, sources = (np.concatenate(arrays) for arrays in zip(*each, strict=True))
                points, sources = _with_mirror_images(points, sources, keypoints, sides)
                prior = ShapePrior.fit(points, rng, rotate=one_view, members=MIN_MEMBERS)
                priors.append(prior.with_order(points, sources, rng))
        return cls(tuple(main.keypoints), main.parents, pairs, known, absent, priors)

    def check(self) -> None:
        sizes = {len(self.known), *(len(prior.reach) for prior in self.priors)}
        if len(sizes) > 1 or len(self.keypoints) != len(self.absent):
            raise ValueError("the priors and the keypoints do not agree")

    def prior(self, n_dims: int) -> ShapePrior | None:
        """The prior for poses of so many dimensions."""
        return next((prior for prior in self.priors if prior.means.shape[1] == n_dims), None)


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
    def of(
        cls, part: Poses, main: Poses, share: float, settings: Settings, errors: ErrorModel
    ) -> Self:
        """From about this `share` of the rows of a `part`."""
        columns = names.match(
            part.keypoints, main.keypoints, parents=part.parents, wanted_parents=main.parents
        )
        timeline = sampled(part.tracks(), 1 + int(share * len(part)))
        some = part[timeline.order]
        usable = some.replace(min_confidence=max(some.min_confidence, UNSURE)).usable()
        points = np.where(columns[:, None] >= 0, usable[:, columns], np.nan)
        seen = np.isfinite(points[..., 0])
        # Landmarks that never share a row with the body, such as an arena's corners, are not of it.
        points[:, ~seen[seen[:, seen.sum(axis=0).argmax()]].any(axis=0)] = np.nan
        seen = np.isfinite(points[..., 0])
        sightings, in_view = seen.sum(axis=0), seen.any(axis=1).sum()
        allowed = ABSENT_IN_TRACKS if part.is_video else ABSENT_IN_LABELS
        absence = np.where(columns >= 0, (1 - allowed) * in_view - sightings, 0)
        sources = np.arange(len(some))
        if part.is_video:
            doubts = None if some.confidence is None else doubt(some.confidence)[:, columns]
            crowded = some.individual is not None and len(np.unique(some.individual)) > 1
            points = _without_faults(points, timeline, doubts, main, crowded, settings, errors)
            piece = np.clip(len(some) // 10, 1, 120)
            sources = np.cumsum(np.isinf(timeline.step)) + sources // piece
        # People are filmed from near eye level. Animals are filmed from anywhere, below included.
        if part.n_dims == 3 and axes.human_scale(some) and (up := part.up or axes.guess_up(some)):
            return cls(points @ axes.to_y_up(up), sources, sightings, absence, is_human=True)
        return cls(points, sources, sightings, absence)


def _without_faults(
    points: np.ndarray,
    timeline: Timeline,
    doubts: np.ndarray | None,
    main: Poses,
    crowded: bool,
    settings: Settings,
    errors: ErrorModel,
) -> np.ndarray:
    """A track's `points` (n, K, C) with its swaps undone, and NaN for its wrong points.

    Time alone finds the brief faults. A prior that is too coarse to learn the others finds those.
    """
    shown = np.flatnonzero(np.isfinite(points[..., 0]).sum(axis=0) >= MIN_SIGHTINGS)
    if len(shown) < MIN_KEYPOINTS:
        return points
    keypoints = [main.keypoints[k] for k in shown.tolist()]
    pairs = _among(names.side_pairs(main.keypoints, main.pairs), shown)
    given, doubts = points[:, shown], None if doubts is None else doubts[:, shown]
    size = body_sizes(given, timeline)[:, None, None]
    for _ in range(2 * crowded):  # time cannot tell if a point stays with another animal
        scaled = given / np.median(size)
        reach = limbs.reaches(scaled, 0.35)
        far = np.fmax(limbs.beyond(scaled, reach), limbs.beyond(scaled, reach, 3))
        given[far > STOLEN] = np.nan
        size = body_sizes(given, timeline)[:, None, None]
    reach = limbs.reaches(given / size)
    model = TrackModel.of(given, timeline, keypoints, pairs, reach, settings, errors)
    given[_on_twin(given / size, model.twin)] = np.nan

    def sound(model: TrackModel) -> np.ndarray:
        motion, *_, found = model.sort_out(given, timeline, doubts)
        return np.where(found.wrong[..., None] > 0.5, np.nan, motion.points)

    points[:, shown] = usable = sound(model)
    is_faulty = np.isnan(usable).mean() > np.isnan(given).mean() + FAULTY
    usable = usable[_is_usable(usable)][:: 1 + len(usable) // 2000]
    if is_faulty and len(usable) >= MIN_EXAMPLES:
        usable = _with_mirror_images(usable, np.arange(len(usable)), keypoints, pairs)[0]
        members, one_view = max(MIN_MEMBERS, len(usable) // 2), not names.views(keypoints).any()
        coarse = ShapePrior.fit(usable, np.random.default_rng(0), rotate=one_view, members=members)
        points[:, shown] = sound(replace(model, prior=coarse.widened(model.noise)))
    return points


def _is_usable(points: np.ndarray) -> np.ndarray:
    """(n,) whether each of `points` (n, K, C) shows enough to learn from."""
    count = np.isfinite(points[..., 0]).sum(axis=1)
    return np.asarray((count >= max(MIN_KEYPOINTS, points.shape[1] / 3)) & (radius(points) > 0))


def _on_twin(points: np.ndarray, twin: np.ndarray) -> np.ndarray:
    """(n, K) the points, in body sizes, that sit on their twin in the midst of the other side."""
    paired = np.flatnonzero(twin != np.arange(len(twin)))
    found = np.zeros(points.shape[:2], bool)
    if len(paired) < 6:
        return found
    reach, apart = limbs.reaches(points, 0.5), np.sqrt(squares(points - points[:, twin]))
    for k in paired:
        # The two nearest pairs, by their keypoints on this one's side, whatever that is called.
        others = np.setdiff1d(paired[(paired < twin[paired]) == (k < twin[k])], k)
        near = others[np.argsort(np.minimum(reach[k, others], reach[twin[k], twin[others]]))[:2]]
        own, other = (
            np.sqrt(squares(points[:, side] - points[:, [k]])).sum(axis=1)
            for side in (near, twin[near])
        )
        found[:, k] = (apart[:, k] < ON_TWIN * apart[:, near].min(axis=1)) & (other < own)
    return found


def _filmed(points: np.ndarray, sample: _Sample, rng: np.random.Generator) -> np.ndarray:
    """(n, K, 2) each pose through its own camera."""
    n = len(points)
    views = camera.random_views(rng, n, upright=sample.is_human)
    seen = (points - np.nanmean(points, axis=1, keepdims=True)) @ views.transpose(0, 2, 1)
    seen /= camera.body_size(points)
    nearest = np.nanmin(seen[..., 2], axis=1)
    seen[..., 2] += np.maximum(camera.random_distances(rng, n), 1.5 - nearest)[:, None]
    return camera.project(seen, 1.0, (0, 0))


def _among(pairs: np.ndarray, keypoints: np.ndarray) -> np.ndarray:
    """The `pairs` that lie within the rising `keypoints`, as indices into those."""
    return np.searchsorted(keypoints, pairs[np.isin(pairs, keypoints).all(axis=1)])


def _with_mirror_images(
    points: np.ndarray, sources: np.ndarray, keypoints: Sequence[str], pairs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Few examples are doubled. Of many, every other one is mirrored.

    None is if a mirror image is no pose of this skeleton, as that of one hand is not.
    """
    twin = names.mirror_order(keypoints, pairs)
    lonely = (twin == np.arange(len(twin))) & [bool(each.side) for each in spellings(keypoints)]
    if not len(pairs) or lonely.mean() >= 0.25 or names.views(keypoints).any():
        return points, sources
    if len(points) < MIN_VIEWS:
        points, sources = np.repeat(points, 2, axis=0), np.repeat(sources, 2)
    points[::2] = np.where(lonely[:, None], np.nan, points[::2, twin])
    points[::2, :, 0] *= -1
    return points, sources
