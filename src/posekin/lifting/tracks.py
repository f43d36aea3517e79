"""The stages of lifting that follow a body through time. Lengths are in body sizes."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from posekin.lifting.bones import revised
from posekin.lifting.features import Windows
from posekin.lifting.model import Candidates, Frames, Model, joined, taken
from posekin.lifting.path import follow
from posekin.lifting.sightings import Sightings
from posekin.lifting.timeline import Timeline
from posekin.numerics.sequences import smooth
from posekin.progress import tracked
from posekin.threads import in_chunks

SECTION_POINTS = 250_000  # keypoints in memory at once; a longer track goes in overlapping parts
CHUNK_POINTS = 6000  # in one thread's piece of work
MARGIN = 120  # rows by which parts overlap

GLANCE = 0.2  # seconds between the frames that bones are measured on
MOST_GLANCES = 200
EVIDENCE = 0.25  # that one glance counts as, since its neighbours repeat its mistakes
ROUNDS = 5

REACH = 0.006  # how far a hypothesis strays from the mixture's motion in 1/30 s
# The path's share of the weights: enough to keep one hypothesis in first place. More would
# overstate it, since neighbouring frames repeat the same evidence.
COMMITMENT = 0.2
CALM, CALM_PER_NOISE = 0.022, 0.6  # seconds of smoothing for the pose
DEPTH_CALM = 6.0  # times as many for the distance from the camera


@dataclass(frozen=True)
class Lifted:
    """The answer for some rows, as in `Frames`. `poses` and `variances` are (n, K, 3)."""

    poses: np.ndarray
    variances: np.ndarray
    hypotheses: np.ndarray
    weights: np.ndarray
    root: np.ndarray
    up: np.ndarray
    misfit: np.ndarray
    unfamiliar: np.ndarray


def lift_tracks(
    model: Model, seen: Sightings, timeline: Timeline, moving: bool
) -> Iterator[tuple[np.ndarray, Lifted]]:
    """Lift a timeline in sections of bounded memory, and yield each with its rows of the input."""
    sections = _sections(timeline, max(SECTION_POINTS // len(model.skeleton), 8 * MARGIN))
    carried = None
    for start, stop in tracked(sections, "Lifting", len(sections)):
        first = start - MARGIN * _within_track(timeline, start)
        last = min(stop + MARGIN * _within_track(timeline, stop), len(timeline))
        candidates = _proposed(model, seen, timeline, first, last, moving)
        part = timeline[first:last]
        lengths = measured(model, candidates, part)
        if first < start:
            lengths[part.track == timeline.track[start]] = carried
        carried = lengths[stop - first - 1]
        lifted = _followed(
            model, _fitted(model, candidates, lengths), part, lengths, seen.level[first:last]
        )
        yield timeline.rows[start:stop], taken(lifted, slice(start - first, stop - first))


def _sections(timeline: Timeline, size: int) -> list[tuple[int, int]]:
    """Ranges of about `size` rows, which end with a track unless it is very long."""
    bounds, marks = timeline.bounds, np.arange(size, len(timeline), size)
    starts = bounds[np.searchsorted(bounds, marks, side="right") - 1]
    cuts = np.where(marks - starts < size // 2, starts, marks)
    return list(pairwise([0, *cuts.tolist(), len(timeline)]))


def _within_track(timeline: Timeline, cut: int) -> bool:
    return 0 < cut < len(timeline) and bool(timeline.track[cut - 1] == timeline.track[cut])


def _proposed(
    model: Model, seen: Sightings, timeline: Timeline, first: int, last: int, moving: bool
) -> Candidates:
    def some(start: int, stop: int) -> Candidates:
        rows = slice(first + start, first + stop)
        rays = timeline.around(seen.rays, rows, model.trend.offsets)
        span = np.column_stack([timeline.past[rows], timeline.future[rows]])
        return model.propose(Windows(rays, seen.noise[rows], span, np.full(len(rays), moving)))

    return joined(in_chunks(some, last - first, _chunk(model)))


def measured(model: Model, candidates: Candidates, timeline: Timeline) -> np.ndarray:
    """For each row, the lengths (m, B) that best explain its whole track."""
    bounds, skeleton = timeline.bounds, model.skeleton
    counts = np.diff(bounds)
    seconds = timeline.time[bounds[1:] - 1] - timeline.time[bounds[:-1]]
    wanted = np.minimum(1 + (seconds / GLANCE).astype(int), np.minimum(counts, MOST_GLANCES))
    starts, track = np.cumsum(wanted) - wanted, np.arange(len(wanted)).repeat(wanted)
    place = (np.arange(len(track)) - starts[track] + 0.5) / wanted[track]
    glances = taken(candidates, bounds[track] + (place * counts[track]).astype(int))
    lengths = np.tile(skeleton.lengths, (len(wanted), 1))

    def evidence(start: int, stop: int) -> np.ndarray:
        fitted = model.fit(taken(glances, slice(start, stop)), lengths[track[start:stop]])
        return np.stack([fitted.pull, fitted.stiffness], axis=1)

    for _ in range(ROUNDS if wanted.max() > 1 else 1):
        found = np.concatenate(in_chunks(evidence, len(track), _chunk(model)))
        sums = EVIDENCE * np.add.reduceat(found, starts)
        lengths = revised(skeleton, lengths, sums[:, 0], sums[:, 1], skeleton.lengths)
    return lengths.repeat(counts, axis=0)


def _fitted(model: Model, candidates: Candidates, lengths: np.ndarray) -> Frames:
    def some(start: int, stop: int) -> Frames:
        part = taken(candidates, slice(start, stop))
        return model.frames(part, model.fit(part, lengths[start:stop]))

    return joined(in_chunks(some, len(lengths), _chunk(model)))


def _followed(
    model: Model, frames: Frames, timeline: Timeline, lengths: np.ndarray, level: np.ndarray
) -> Lifted:
    step, calm = timeline.step, CALM + CALM_PER_NOISE * level
    # Steps are judged about the mixture's own motion, so that a fast move costs nothing.
    offsets = frames.hypotheses - frames.mean[:, None]
    path = follow(offsets, frames.weights, REACH * np.sqrt(30 * step))
    weights = (1 - COMMITMENT) * frames.weights + COMMITMENT * path
    mean = smooth(frames.mean, step, calm)
    variances, unfamiliar = model.doubts(frames, level)

    def real(start: int, stop: int) -> np.ndarray:
        return model.real(mean[start:stop], variances[start:stop], lengths[start:stop])

    poses = np.concatenate(in_chunks(real, len(mean), 4 * _chunk(model)))
    distance = np.linalg.norm(frames.root, axis=1, keepdims=True)
    root = smooth(frames.root / distance, step, calm) * smooth(distance, step, DEPTH_CALM * calm)
    offsets += mean[:, None]
    return Lifted(poses, variances, offsets, weights, root, frames.up, frames.misfit, unfamiliar)


def _chunk(model: Model) -> int:
    return max(CHUNK_POINTS // len(model.skeleton), 16)
