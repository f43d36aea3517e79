"""`Repairer`: undo side swaps, jumps and gaps in the keypoints of any skeleton."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from posekin.archive import Saveable, State
from posekin.body.cache import cached
from posekin.body.human import human_library
from posekin.errors import InputError
from posekin.poses.poses import Poses
from posekin.repair import neighbours
from posekin.repair.changes import UNCHANGED, Changes
from posekin.repair.examples import Lessons
from posekin.repair.matching import CURE, EXAMPLES, HUMAN, Match
from posekin.repair.matching import MisfitError as MisfitError
from posekin.repair.stretch import USUAL_FPS, Stretch, bounds_of, spread_out
from posekin.threads import in_chunks

REPAIRED_CONFIDENCE = 0.995  # above the usual cut-offs of 0.6, 0.9, 0.95 and 0.99
CHUNK_POINTS = 60_000
MARGIN_SECONDS = 8.0  # that a chunk sees of its neighbours
UNSURE_ODDS = 1.0  # nats towards "stray" for each e-fold by which a confidence is below the usual


@dataclass(frozen=True)
class Repair:
    """The repaired `poses`, their `changes`, and how `odd` (n,) each pose still is.

    Above 1, a pose breaks more order constraints than 99 % of good poses do.
    """

    poses: Poses
    changes: Changes
    odd: np.ndarray


class Repairer(Saveable):
    """Finds and mends what cannot be right in 2D or 3D keypoints, in tracks or stills.

    Args:
        max_gap: The longest gap that is filled, in seconds.
        smooth: Also remove jitter. Otherwise sound points come out exactly as they went in.
        ignore: Names of keypoints to leave alone.
        random_state: Seeds the sampling and filming of examples. Repairing is not random.
    """

    def __init__(
        self,
        *,
        max_gap: float = 2.0,
        smooth: bool = False,
        ignore: Sequence[str] = (),
        random_state: int | None = 0,
    ) -> None:
        self.max_gap = max_gap
        self.smooth = smooth
        self.ignore = (ignore,) if isinstance(ignore, str) else tuple(ignore)
        self.random_state = random_state
        self._lessons: Lessons | None = None
        self._is_human = False

    @classmethod
    def human(
        cls, *, max_gap: float = 2.0, smooth: bool = False, ignore: Sequence[str] = ()
    ) -> Self:
        """A Repairer for people, which needs no examples. It is built on first use, and cached."""

        def build() -> Repairer:
            return Repairer().fit(human_library(200_000)[::5].replace(fps=None, clip=None))

        repairer = cls(max_gap=max_gap, smooth=smooth, ignore=ignore)
        repairer._lessons = cached("human-repairer", Repairer, build)._lessons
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
        self._lessons = Lessons.learn(parts, self.ignore, np.random.default_rng(self.random_state))
        self._is_human = False
        return self

    def repair(self, poses: Poses) -> Poses:
        """The same rows and keypoints, mended. `changed` (n, K) marks what was moved or filled.

        Raises `MisfitError` if the poses are not of the kind that was learned.
        """
        return self._run(poses, judge=False).poses

    def examine(self, poses: Poses) -> Repair:
        """As `repair`, with the list of changes and their reasons."""
        return self._run(poses, judge=True)

    def state(self) -> State:
        options = {name: getattr(self, name) for name in ("max_gap", "smooth", "random_state")}
        return {
            "options": options | {"ignore": list(self.ignore)},
            "lessons": self._fitted.state(),
            "is_human": self._is_human,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        repairer = cls(**state["options"])
        repairer._lessons = Lessons.from_state(state["lessons"])
        repairer._is_human = bool(state["is_human"])
        return repairer

    @property
    def _fitted(self) -> Lessons:
        if self._lessons is None:
            raise InputError(
                "This Repairer has seen no examples. Call fit, or use Repairer.human()."
            )
        return self._lessons

    def _match(self, poses: Poses) -> tuple[Match, str]:
        if not isinstance(poses, Poses):
            raise InputError(
                "A repair needs Poses. Use posekin.read, or Poses(array, names, fps=...)."
            )
        if not self.max_gap >= 0:
            raise InputError(f"The longest gap is {self.max_gap}; it must be 0 seconds or more.")
        teacher = HUMAN if self._is_human else EXAMPLES
        return Match.of(poses, self._fitted, self.ignore, teacher), teacher

    def _run(self, poses: Poses, *, judge: bool) -> Repair:
        match, teacher = self._match(poses)
        notes, fps, tracks = list(match.notes), poses.fps or USUAL_FPS, poses.tracks()
        if poses.is_video and poses.fps is None:
            notes.append(
                f"The frame rate is unknown, so the repair assumed {fps:g}. Set it with --fps."
            )
        reasons = np.full(poses.positions.shape[:2], UNCHANGED, np.int8)
        positions, (size, odd) = poses.positions.copy(), np.zeros((2, len(poses)))
        given = poses.usable()[:, match.columns]
        if np.isfinite(given).any():
            rows = spread_out(len(poses), CHUNK_POINTS // len(match.columns))
            sample = Stretch.of(given[tracks.order[rows]], bounds_of(rows, tracks.bounds), fps)
            mender, more = match.mender(poses, sample, self._fitted, teacher)
            notes += more
            points = given.copy() if poses.individual is not None else given
            returned = neighbours.untangle(poses, points, mender.critic, fps)
            margin = round(MARGIN_SECONDS * fps) if poses.is_video else 0

            def work(start: int, stop: int) -> None:
                places = np.arange(max(0, start - margin), min(len(poses), stop + margin))
                rows, own = tracks.order[places], (start <= places) & (places < stop)
                stretch = Stretch.of(points[rows], bounds_of(places, tracks.bounds), fps)
                doubts = _doubts(poses, rows, match.columns) * (returned[rows] == UNCHANGED)
                mended, why = mender.mend(stretch, doubts, match.fillable, self.max_gap)
                why = np.where(why == UNCHANGED, returned[rows], why)
                mended = mended.astype(given.dtype)
                same = (mended == given[rows]) | (np.isnan(mended) & np.isnan(given[rows]))
                why[same[..., 0] & same[..., 1] & same[..., -1]] = UNCHANGED
                written = why != UNCHANGED
                if judge:
                    odd[rows[own]] = mender.critic.disorder(mended[own]).sum(axis=1)
                if self.smooth:
                    from posekin.repair.smoothing import smooth

                    mended = smooth(stretch.holding(mended.astype(float)))
                    written |= np.isfinite(mended[..., 0])
                row, column = np.nonzero(written & own[:, None])
                cells = rows[row], match.columns[column]
                positions[cells], reasons[cells] = mended[row, column], why[row, column]
                size[rows[own]] = stretch.size[own]

            in_chunks(work, len(poses), max(CHUNK_POINTS // len(match.columns), 10 * margin))

        changed, confidence = reasons != UNCHANGED, poses.confidence
        if confidence is not None:
            confidence = confidence.astype(np.result_type(confidence, np.float32))
            confidence[changed] = max(REPAIRED_CONFIDENCE, poses.min_confidence)
            confidence[changed & np.isnan(positions[..., 0])] = 0
        repaired = poses.replace(positions=positions, confidence=confidence, changed=changed)
        changes = Changes.between(poses.positions, positions, reasons, size)
        return Repair(repaired.noting(*notes), changes, odd)


def _doubts(poses: Poses, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """(n, S) log odds that points are stray, from how far their confidence is below the usual."""
    if poses.confidence is None:
        return np.zeros((len(rows), len(columns)))
    confidence = np.maximum(np.nan_to_num(poses.confidence[rows][:, columns], nan=1.0), 1e-3)
    usual = np.median(confidence, axis=0)
    return UNSURE_ODDS * np.clip(np.log(usual / confidence), 0, 2)
