"""`Repairer`: undo side swaps, jumps and gaps in the keypoints of any skeleton."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from posekin.body.human.movements import human_library
from posekin.errors import InputError
from posekin.poses.observations import Observations
from posekin.poses.poses import Poses
from posekin.repair.changes import UNCHANGED, Changes
from posekin.repair.examples import Lessons
from posekin.repair.matching import EXAMPLES, HUMAN, Match
from posekin.repair.matching import MisfitError as MisfitError
from posekin.repair.prior import Critic
from posekin.repair.recording import Recording
from posekin.simulation.error_model import ErrorModel
from posekin.storage.archive import Saveable, State
from posekin.storage.cache import cached

REPAIRED_CONFIDENCE = 0.995  # above the usual cut-offs of 0.6, 0.9, 0.95 and 0.99


@dataclass(frozen=True)
class Repair:
    """The repaired `poses`, and the list of their `changes`."""

    poses: Poses
    changes: Changes
    observations: Observations
    _critic: Critic | None = None
    _columns: np.ndarray | None = None

    def disorder(self) -> np.ndarray:
        """(n,) how badly each repaired pose breaks order constraints; good ones stay under 1."""
        if self._critic is None:
            return np.zeros(len(self.poses))
        return self._critic.disorder(self.poses.usable()[:, self._columns])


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
        return self.examine(poses).poses

    def examine(self, poses: Poses) -> Repair:
        """As `repair`, with the list of changes and their reasons."""
        if not isinstance(poses, Poses):
            raise InputError("A repair needs Poses. Use posekin.read, or Poses(array, names).")
        if not self.max_gap >= 0:
            raise InputError(f"The longest gap is {self.max_gap}; it must be 0 seconds or more.")
        match = Match.of(poses, self._fitted, self.ignore, HUMAN if self._is_human else EXAMPLES)
        positions, size = poses.positions.copy(), np.ones(len(poses))
        reasons = np.full(positions.shape[:2], UNCHANGED, np.int8)
        recording, critic, notes = Recording.of(poses, match.columns), None, list(match.notes)
        if poses.is_video and poses.fps is None:
            notes.append(
                f"The frame rate is unknown, so the repair assumed {recording.fps:g} (--fps)."
            )
        if recording.shows_a_body:
            mender, more = match.mender(poses, recording.sample())
            critic, notes = mender.critic, notes + more
            recording.mend(
                mender, match.fillable, self.max_gap, self.smooth, positions, reasons, size
            )

        changed, confidence = reasons != UNCHANGED, poses.confidence
        if confidence is not None:
            confidence = confidence.astype(np.result_type(confidence, np.float32))
            confidence[changed] = max(REPAIRED_CONFIDENCE, poses.min_confidence)
            confidence[changed & np.isnan(positions[..., 0])] = 0
        repaired = poses.replace(positions=positions, confidence=confidence, changed=changed)
        changes = Changes.between(poses.positions, positions, reasons, size)
        spread = ErrorModel.typical().variances(poses.confidence) * np.ones(changed.shape)
        seen = Observations(repaired.usable(), spread * size[:, None] ** 2)
        return Repair(repaired.noting(*notes), changes, seen, critic, match.columns)

    def cost(self, poses: Poses) -> float:
        """How unlike the examples a sample of `poses` is as given, in nats for a usual pose."""
        match = Match.of(poses, self._fitted, self.ignore, HUMAN if self._is_human else EXAMPLES)
        points = poses[:: 1 + len(poses) // 300].usable()[:, match.columns]
        points = points[np.isfinite(points[..., 0]).sum(axis=1) >= 3]
        critic = Critic.of(self._fitted.priors[poses.n_dims], match.places, 0.03)
        return float(np.median(critic.cost(points))) if len(points) else 0.0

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
