"""`Repairer`: undo side swaps, jumps and gaps in the keypoints of any skeleton."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from posekin.body.human.library import human_library
from posekin.errors import InputError
from posekin.poses.observations import Observations
from posekin.poses.poses import Poses
from posekin.poses.timeline import USUAL_FPS
from posekin.progress import tracked
from posekin.repair import limbs, neighbours
from posekin.repair.changes import IDENTITY_SWAP, JUMP, STOLEN, UNCHANGED, Changes, Repair
from posekin.repair.examples import Examples
from posekin.repair.filling import smoothed
from posekin.repair.fit import Fit, TrackModel, follow
from posekin.repair.matching import EXAMPLES, HUMAN, Match
from posekin.repair.matching import MisfitError as MisfitError
from posekin.repair.motion import piece, sampled
from posekin.repair.settings import Settings
from posekin.repair.shapes import ShapePrior
from posekin.simulation.error_model import ErrorModel, doubt
from posekin.storage.archive import Saveable, State
from posekin.storage.cache import cached
from posekin.threads import workers

CHUNK_POINTS = 60_000  # that are fitted at once, and twice those that a recording is measured on
SURE = 0.98  # the probability that a point returned to its owner was another's
MARGIN = 30  # time scales that a chunk sees of its neighbours


class Repairer(Saveable):
    """Finds and mends what cannot be right in 2D or 3D keypoints, in tracks or stills.

    Args:
        max_gap: The longest gap that is filled, in seconds.
        smooth: Also remove jitter. Otherwise sound points come out exactly as they went in.
        blank: Empty the doubtful points and fill no gaps. Swaps are still undone.
        ignore: Names of keypoints to leave alone.
        errors: How the detector errs, before the track is seen. Default: `ErrorModel.typical()`.
        settings: The tuned numbers.
        random_state: Seeds the sampling and filming of examples. Repairing is not random.
    """

    def __init__(
        self,
        *,
        max_gap: float = 2.0,
        smooth: bool = False,
        blank: bool = False,
        ignore: Sequence[str] = (),
        errors: ErrorModel | None = None,
        settings: Settings | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.max_gap = max_gap
        self.smooth = smooth
        self.blank = blank
        self.ignore = (ignore,) if isinstance(ignore, str) else tuple(ignore)
        self.errors = errors or ErrorModel.typical()
        self.settings = settings or Settings()
        self.random_state = random_state
        self._examples: Examples | None = None
        self._is_human = False

    @classmethod
    def human(cls, **options: Any) -> Self:
        """A Repairer for people, which needs no examples. It is built on first use, and cached."""

        def build() -> Repairer:
            return Repairer().fit(human_library(200_000)[::5].replace(fps=None, clip=None))

        repairer = cls(**options)
        repairer._examples = cached("human-repairer", Repairer, build)._examples
        repairer._is_human = True
        return repairer

    def fit(self, examples: Poses | Iterable[Poses]) -> Self:
        """Learn from labelled stills, from a 3D library, or from the faulty track itself.

        Examples may be incomplete. Those in 3D also serve 2D input, from any viewpoint.
        """
        parts = list(examples) if isinstance(examples, Iterable) else [examples]
        if not all(isinstance(part, Poses) for part in parts):
            raise InputError("Examples are Poses, or a list of them. Open files with posekin.read.")
        if not (parts := [part for part in parts if len(part)]):
            raise InputError("There are no examples to learn from.")
        rng = np.random.default_rng(self.random_state)
        self._examples = Examples.learn(parts, self.ignore, self.settings, self.errors, rng)
        self._is_human = False
        return self

    def repair(self, poses: Poses) -> Poses:
        """The same rows and keypoints, mended, with `changed` and `suspicion` (n, K).

        Raises `MisfitError` if the poses are not of the kind that was learned.
        """
        return self.examine(poses).poses

    def examine(self, poses: Poses) -> Repair:
        """As `repair`, with the list of changes and their reasons, and each point's variance."""
        match, given, timeline = self._match(poses), poses.usable(), poses.tracks()
        columns, notes = match.columns, list(match.notes)
        if poses.is_video and poses.fps is None and poses.time is None:
            notes.append(f"The frame rate is unknown, so gaps were timed at {USUAL_FPS:g} (--fps).")
        result = _Result(poses, given, self.errors)
        shown = np.flatnonzero(~np.isnan(given[:, columns, 0]).all(axis=1)[timeline.order])
        if not len(shown):
            return result.finished(self.blank, notes, match.prior, columns)

        # Measure the detector and the subject.
        sample = sampled(timeline, CHUNK_POINTS // 2 // len(columns), shown)
        some, keypoints = given[sample.order], [poses.keypoints[k] for k in columns]
        known, reach, s = some[:, columns], match.prior.reach, self.settings
        model = TrackModel.of(known, sample, keypoints, match.pairs, reach, s, self.errors)
        prior, more = match.adapted(known, sample, model.noise, s.order_weight)
        model = replace(model, prior=prior)
        followers, anchor, twin = limbs.followers(some, columns, match.others, match.twin)

        # Give points back to the individuals that they belong to.
        if poses.is_video and poses.individual is not None:
            source = neighbours.owners(poses, given[:, columns], model)
            result.return_points(source, match, followers, anchor)

        # Fit the tracks, in overlapping chunks on all cores.
        max_gap = np.where(match.fillable & (not self.blank), self.max_gap, -1.0)
        picture = _picture(poses, given)
        doubts = None if result.confidence is None else doubt(result.confidence[:, columns])
        overlap = max(MARGIN * model.scale, 1.5 * self.max_gap / timeline.period)
        margin = round(min(overlap, len(poses))) if poses.is_video else 0
        chunk = max(CHUNK_POINTS // len(columns), 10 * margin)

        def work(start: int) -> None:
            first = max(0, start - margin)
            part = piece(timeline, slice(first, start + chunk + margin))
            rows, own = part.order, slice(start - first, start - first + chunk)
            points, guesses = given[rows][:, columns], result.guesses[rows][:, columns]
            doubted = None if doubts is None else doubts[rows]
            motion, fit = model.fit(points, part, doubted, guesses, max_gap, picture)
            if len(followers):
                theirs = follow(motion, fit, points, given[rows][:, followers], anchor, twin)
                result.enter(theirs, rows, own, followers, smooth=False)
            if self.smooth:
                fit = replace(fit, points=smoothed(motion.holding(fit.points)))
            result.enter(fit, rows, own, columns, self.smooth)
            result.size[rows[own]] = motion.size[own]

        starts = range(0, len(poses), chunk)
        with workers() as pool:
            for _ in tracked(pool.map(work, starts), "Repairing", len(starts)):
                pass
        return result.finished(self.blank, notes + more, prior, columns)

    def state(self) -> State:
        options = {n: getattr(self, n) for n in ("max_gap", "smooth", "blank", "random_state")}
        return {
            "options": options | {"ignore": list(self.ignore)},
            "settings": self.settings.state(),
            "errors": self.errors.state(),
            "examples": self._fitted.state(),
            "is_human": self._is_human,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        errors = ErrorModel.from_state(state["errors"])
        settings = Settings.from_state(state["settings"])
        repairer = cls(**state["options"], errors=errors, settings=settings)
        repairer._examples = Examples.from_state(state["examples"])
        repairer._is_human = bool(state["is_human"])
        return repairer

    @classmethod
    def from_version_1(cls, state: State, **functions: Any) -> Self:
        """What it learned is kept whole. It gains today's settings and error model."""
        priors = [ShapePrior.from_version_1(prior).state() for prior in state["lessons"]["priors"]]
        examples, errors = state["lessons"] | {"priors": priors}, ErrorModel.typical().state()
        return cls.from_state(state | {"examples": examples, "errors": errors, "settings": {}})

    @property
    def _fitted(self) -> Examples:
        if self._examples is None:
            raise InputError("This Repairer has no examples. Call fit, or use Repairer.human().")
        return self._examples

    def _match(self, poses: Poses) -> Match:
        if not isinstance(poses, Poses):
            raise InputError("A repair needs Poses. Use posekin.read, or Poses(array, names).")
        if not self.max_gap >= 0:
            raise InputError(f"The longest gap is {self.max_gap}; it must be 0 seconds or more.")
        return Match.of(poses, self._fitted, self.ignore, HUMAN if self._is_human else EXAMPLES)


class _Result:
    """The arrays of a repair, as they are filled in. `given` is shared with the caller."""

    def __init__(self, poses: Poses, given: np.ndarray, errors: ErrorModel) -> None:
        self.poses, self.given, self.errors, cells = poses, given, errors, given.shape[:2]
        self.positions, self.guesses = poses.positions.copy(), poses.positions
        self.confidence, self.size = poses.confidence, np.ones(len(poses))
        self.reasons, self.doubtful = np.full(cells, UNCHANGED, np.int8), np.zeros(cells, bool)
        self.right, self.suspicion = np.ones(cells, np.float32), np.zeros(cells, np.float32)
        self.variances = np.full(cells, np.nan, np.float32)

    def return_points(
        self, source: np.ndarray, match: Match, followers: np.ndarray, anchor: np.ndarray
    ) -> None:
        """Take the matched keypoints from the rows `source` (n, S), and the others with them."""
        columns, others = match.columns, match.others
        keypoints = np.arange(len(self.poses.keypoints))
        rows = np.arange(len(source))[:, None] + 0 * keypoints
        moved = source != rows[:, columns]
        is_whole = moved.mean(axis=1, keepdims=True) > 0.5
        taken = rows.copy()
        taken[:, others] = np.where(is_whole, np.sort(source)[:, [len(columns) // 2]], rows[:, :1])
        taken[:, columns], taken[:, followers] = source, source[:, anchor]
        self.guesses, self.given[:] = self.guesses[taken, keypoints], self.given[taken, keypoints]
        if self.confidence is not None:
            self.confidence = self.confidence[taken, keypoints]
        self.positions[:] = self.guesses
        why = np.where(is_whole, IDENTITY_SWAP, STOLEN)
        self.reasons[:] = np.where(taken == rows, UNCHANGED, why)

    def enter(
        self, fit: Fit, rows: np.ndarray, own: slice, columns: np.ndarray, smooth: bool
    ) -> None:
        """Keep the part `own` of a `fit` of `rows` and `columns`: if `smooth`, unchanged too."""
        cells = np.ix_(rows[own], columns)
        for name in "doubtful", "right", "suspicion", "variances":
            getattr(self, name)[cells] = getattr(fit, name)[own]
        changed = fit.reasons[own] != UNCHANGED
        self.reasons[cells] = np.where(changed, fit.reasons[own], self.reasons[cells])
        row, k = np.nonzero(changed | smooth & ~np.isnan(fit.points[own, :, 0]))
        self.positions[rows[own][row], columns[k]] = fit.points[own][row, k]

    def finished(
        self, blank: bool, notes: list[str], prior: ShapePrior, columns: np.ndarray
    ) -> Repair:
        """Set the confidences, and list the changes."""
        poses, positions, reasons = self.poses, self.positions, self.reasons
        if blank:
            positions[self.doubtful] = np.nan
            reasons[self.doubtful & (reasons == UNCHANGED)] = JUMP
        cells = np.nonzero(reasons != UNCHANGED)
        old, new = poses.positions[cells], positions[cells]
        is_same = np.isclose(old, new, rtol=0, atol=0, equal_nan=True).all(axis=1)
        reasons[cells[0][is_same], cells[1][is_same]] = UNCHANGED
        changed, known = reasons != UNCHANGED, ~np.isnan(positions[..., 0])
        returned = np.isin(reasons, [IDENTITY_SWAP, STOLEN])
        self.suspicion[returned & ~np.isnan(poses.positions[..., 0])] = SURE

        confidence = self.confidence
        # A file that has no place for a confidence is given back without one.
        if confidence is None and poses.source is None and not poses.labelled:
            confidence = np.ones(changed.shape, np.float32)
        if confidence is not None:
            confidence = confidence.astype(np.result_type(confidence, np.float32))
            unusable = np.isnan(self.given[..., 0]) & returned
            np.fmin(confidence, self.right, out=confidence, where=self.doubtful | unusable)
            confidence = np.where(changed & ~unusable, known * self.right, confidence)
        repaired = poses.replace(
            positions=positions, confidence=confidence, changed=changed, suspicion=self.suspicion
        )
        if len(unfitted := np.flatnonzero(np.isnan(self.variances).any(axis=0))):
            usual = self.errors.variances(None if confidence is None else confidence[:, unfitted])
            self.variances[:, unfitted] = usual * self.size[:, None] ** 2
        usable = changed & ~returned | ~np.isnan(self.given[..., 0])
        points = np.where(usable[..., None], positions, np.nan)
        listed = Changes.between(poses.positions, positions, reasons, self.size)
        seen = Observations(points, self.variances)
        return Repair(repaired.noting(*notes), listed, seen, self.doubtful, prior, columns)


def _picture(poses: Poses, given: np.ndarray) -> np.ndarray | None:
    """(2, 2) the corners of the picture, or else of all that was seen in it. None in 3D."""
    if poses.n_dims == 3:
        return None
    if poses.image_size:
        return np.array([[0, 0], poses.image_size])
    return np.nanquantile(given[:: 1 + len(given) // 5000], [0.001, 0.999], axis=(0, 1))
