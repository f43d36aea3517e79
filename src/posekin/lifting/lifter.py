"""`Lifter`: 3D pose from the 2D keypoints of one camera."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np

from posekin.body.axes import is_animal
from posekin.body.fingerprints import fingerprints
from posekin.body.human.movements import human_library
from posekin.body.library import Files, conform, prepare_library
from posekin.body.skeleton import Skeleton
from posekin.errors import InputError
from posekin.lifting import memory, training
from posekin.lifting.answer import Answer
from posekin.lifting.model import Model
from posekin.lifting.sightings import sight
from posekin.lifting.stream import Stream
from posekin.lifting.tracks import lift_tracks
from posekin.lifting.trend import Trend
from posekin.poses.poses import Poses
from posekin.poses.timeline import USUAL_FPS
from posekin.repair.changes import Changes
from posekin.repair.repairer import MisfitError, Repairer
from posekin.storage import archive
from posekin.storage.archive import Saveable, State
from posekin.storage.cache import cached
from posekin.wording import counted

HUMAN_TREND = Path(__file__).with_name("human.posekin")
HUMAN_FRAMES = 60_000
MAX_KEYPOINTS = 200
LONGEST_FILL = 0.2  # seconds; in a longer gap the trend infers a point better than a repair would

_ROW_LABELS = ("fps", "clip", "frame", "time", "individual", "image", "image_size", "files")


class Lifter(Saveable):
    """Learns a skeleton's movements from a 3D library, and lifts its 2D keypoints to 3D.

    Args:
        effort: Scales the training time. 1 takes under a minute on two cores.
        views: "upright" for cameras as people are filmed with, "any" for cameras anywhere and any
            way up, as above an arena. "auto" takes the first for a standing human.
        random_state: Seeds the training. Lifting is not random.

    Attributes:
        library_: The examples, as one y-up `Poses` without gaps.
        notes_: What was decided about them.
        seen_: Their fingerprints, by which `posekin evaluate` avoids testing on them.
    """

    def __init__(
        self, *, effort: float = 1.0, views: str = "auto", random_state: int | None = 0
    ) -> None:
        self.effort = effort
        self.views = views
        self.random_state = random_state

    @classmethod
    def human(cls) -> "Lifter":
        """The built-in model of people. First use builds it, in seconds, and caches it."""

        def build() -> Lifter:
            lifter, shipped = Lifter(), archive.load(HUMAN_TREND)[1]
            lifter.library_, lifter.seen_ = human_library(HUMAN_FRAMES), shipped["seen"]
            trend, rng = Trend.from_state(shipped["trend"]), np.random.default_rng(0)
            lifter.model_ = training.assemble(trend, shipped["surprise"], lifter.library_, 1.0, rng)
            lifter.repairer_, lifter.notes_ = Repairer.human(), ()
            return lifter

        return cached("human-lifter", Lifter, build)

    def fit(self, library: Files) -> Self:
        """Learn from 3D `Poses`, or several, in any units and with any axis up. Gaps are fine."""
        if not 0 < self.effort <= 1000:
            raise InputError(f"effort is {self.effort}; it must be above 0, and at most 1,000.")
        if self.views not in ("auto", "upright", "any"):
            raise InputError(f"views is {self.views!r}; it must be auto, upright or any.")
        given, rng = prepare_library(library), np.random.default_rng(self.random_state)
        if len(given.keypoints) > MAX_KEYPOINTS:
            raise InputError(
                f"The library has {len(given.keypoints)} keypoints, and a Lifter takes up to "
                f"{MAX_KEYPOINTS}. Choose some with Poses.select."
            )
        whole = memory.completed(given)
        skeleton = Skeleton.of(whole)
        if self.views != "auto":
            skeleton = replace(skeleton, upright=self.views == "upright")
        trend, surprise = training.learn_trend(whole, skeleton, self.effort, rng)
        self.model_ = training.assemble(trend, surprise, whole, self.effort, rng)
        self.repairer_: Repairer = Repairer(random_state=self.random_state).fit(whole)
        self.library_, self.seen_, self.notes_ = whole, fingerprints(given), given.notes
        return self

    def partial_fit(self, examples: Files) -> Self:
        """Learn further movements of the same skeleton, in a fraction of the time of `fit`."""
        if not hasattr(self, "model_"):
            return self.fit(examples)
        given, rng = conform(examples, self.library_), np.random.default_rng(self.random_state)
        whole = memory.extended(self.library_, given)
        self.model_ = training.refreshed(self.model_, whole, len(given), self.effort, rng)
        self.repairer_ = Repairer(random_state=self.random_state).fit(whole)
        self.library_, self.notes_ = whole, given.notes
        self.seen_ = np.union1d(self.seen_, fingerprints(given))
        return self

    @property
    def keypoints_(self) -> Sequence[str]:
        """The names of the keypoints that `lift` returns."""
        return self._model.skeleton.keypoints

    @property
    def n_examples_(self) -> int:
        """How many filmed examples the experts hold."""
        return len(self._model.experts.engine)

    def lift(
        self,
        poses: Poses,
        *,
        repair: bool = True,
        focal_length: float | None = None,
        height: float | None = None,
        mirrored: bool = False,
        camera: str = "fixed",
        hypotheses: bool = True,
    ) -> Poses:
        """3D poses for the rows of 2D `poses`, in the camera's frame and the library's units.

        Adds `std`, `unfamiliar`, `vertical`, and `hypotheses` with their `weights`. A row with too
        few keypoints is NaN. `notes` says what was assumed.

        Args:
            repair: First undo side swaps and jumps.
            focal_length: In pixels. By default that of a phone's camera.
            height: The subject's, in metres. By default that of the library's bodies.
            mirrored: The picture is a mirror image, as in selfie video.
            camera: "fixed", or "moving" if it pans or travels.
            hypotheses: False leaves them out, which saves nine tenths of the memory.
        """
        model, moving = self._model, _is_moving(camera)
        answer = Answer(model.skeleton, self.library_, height)
        self._check(poses)
        if repair:
            poses, _ = self.repaired(poses)
        arrays, notes = answer.blank(len(poses), hypotheses), [*poses.notes]
        if len(poses):
            seen, timeline, assumed = sight(poses, model.skeleton, focal_length, mirrored)
            detected = poses.confidence is not None
            for rows, lifted in lift_tracks(model, seen, timeline, moving):
                for name, values in answer.arrays(lifted, detected, hypotheses).items():
                    arrays[name][rows] = values
            notes += [*assumed, answer.note]
        if poses.is_video:
            notes.append(_CAMERA_NOTES[camera])
        labels = {name: getattr(poses, name) for name in _ROW_LABELS}
        return answer.poses(arrays, **labels, notes=tuple(notes))

    def repaired(self, poses: Poses) -> tuple[Poses, Changes | None]:
        """The first step of `lift`, with its changes. None if the library is no guide to them."""
        self._check(poses)
        repairer = copy.copy(self.repairer_)
        repairer.max_gap = LONGEST_FILL
        try:
            found = repairer.examine(poses)
        except MisfitError:
            note = "Skipped the repair: these keypoints do not look like the library's."
            return poses.noting(note), None
        mended = found.poses.replace(notes=poses.notes)
        if count := len(found.changes):
            mended = mended.noting(f"Repaired {counted(count, 'point')} first (--no-repair).")
        return mended, found.changes

    def stream(
        self,
        keypoints: Sequence[str] | None = None,
        *,
        fps: float = USUAL_FPS,
        image_size: tuple[int, int] | None = None,
        focal_length: float | None = None,
        height: float | None = None,
        mirrored: bool = False,
        camera: str = "fixed",
    ) -> Stream:
        """A `Stream` that lifts one body's frames as they come. The options are those of `lift`.

        `keypoints` names the points that you will push; by default they are `keypoints_`.
        """
        model = self._model
        answer = Answer(model.skeleton, self.library_, height)
        keypoints = self.keypoints_ if keypoints is None else keypoints
        return Stream(
            model, answer, keypoints, fps, image_size, focal_length, mirrored, _is_moving(camera)
        )

    def prune(self, *, fraction: float | None = None, threshold: float | None = None) -> Self:
        """A smaller model, without the most redundant `fraction` of the experts' examples.

        Or without those whose removal changes a prediction by a KL divergence below `threshold`.
        """
        from posekin.gp.pruning import survivors

        model, smaller = self._model, copy.copy(self)
        rows = survivors(
            model.experts.engine,
            fraction=fraction,
            threshold=threshold,
            random_state=self.random_state,
        )
        smaller.model_ = replace(model, experts=model.experts.taking(rows))
        return smaller

    def state(self) -> State:
        return {
            "options": {name: getattr(self, name) for name in ("effort", "views", "random_state")},
            "model": self._model.state(),
            "repairer": self.repairer_.state(),
            "library": memory.state(self.library_),
            "seen": self.seen_,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        self = cls(**state["options"])
        self.model_, self.repairer_ = (
            Model.from_state(state["model"]),
            Repairer.from_state(state["repairer"]),
        )
        self.library_ = memory.from_state(state["library"], self.keypoints_)
        self.seen_, self.notes_ = state["seen"], ()
        return self

    @property
    def _model(self) -> Model:
        if not hasattr(self, "model_"):
            raise InputError("This Lifter has seen no library. Call fit, or use Lifter.human().")
        return self.model_

    def _check(self, poses: Poses) -> None:
        if not isinstance(poses, Poses):
            raise InputError(
                "Lifting needs Poses. Use posekin.read, or Poses(array, names, fps=...)."
            )
        if poses.n_dims != 2:
            raise InputError("These poses are 3D already, and lifting takes 2D keypoints.")
        if self._model.skeleton.is_human and is_animal(poses) and not is_animal(self.library_):
            raise InputError(
                "These keypoints are an animal's, and the model is of people. Make one for this "
                "skeleton with `posekin train`, and give it as --model."
            )


_CAMERA_NOTES = {
    "fixed": "Assumed a fixed camera (--camera moving).",
    "moving": "The camera moves, so the path is relative to it, not to the room.",
}


def _is_moving(camera: str) -> bool:
    if camera not in _CAMERA_NOTES:
        raise InputError(f"camera is {camera!r}; it must be fixed or moving.")
    return camera == "moving"
