"""`Lifter`: 3D pose from the 2D keypoints of one camera."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from posekin.body.fingerprints import fingerprints
from posekin.body.library import Files, conform, prepare_library
from posekin.body.skeleton import Skeleton, animal_keypoint
from posekin.body.upright import is_one_view
from posekin.errors import InputError
from posekin.lifting import human, version_1
from posekin.lifting.adaptation.correction import Adaptation, Corrector
from posekin.lifting.answer import Answer
from posekin.lifting.fit.scene import Scene
from posekin.lifting.fit.tracks import lift_tracks
from posekin.lifting.input.lens import Camera, Lens, pixels_per_unit
from posekin.lifting.input.matching import Matching
from posekin.lifting.input.observations import Rays, main_tracks, sight
from posekin.lifting.input.reading import reread
from posekin.lifting.memory import Memory
from posekin.lifting.model import Model
from posekin.lifting.settings import Settings
from posekin.lifting.stream import Stream
from posekin.lifting.training import Training
from posekin.poses.poses import Poses
from posekin.poses.timeline import USUAL_FPS
from posekin.repair.changes import Changes
from posekin.repair.repairer import MisfitError, Repair, Repairer
from posekin.simulation.error_model import ErrorModel
from posekin.storage.archive import FilePath, Saveable, State
from posekin.storage.cache import cached
from posekin.wording import counted

if TYPE_CHECKING:
    from posekin.lifting.adaptation.learning import Gain

MAX_KEYPOINTS, MOST_REPAIRED = 200, 40

_NO_REPAIR = "Skipped the repair: these keypoints do not look like the library's."
_ROW_LABELS = ("fps", "clip", "frame", "time", "individual", "image", "image_size", "files")


class Lifter(Saveable):
    """Learns a skeleton's movements from a 3D library, and lifts its 2D keypoints to 3D.

    Args:
        effort: Scales the training time. 1 takes one or two minutes on two cores.
        views: "upright" for cameras as people are filmed with, "any" for cameras anywhere and any
            way up, as above an arena. "auto" takes the first for a standing human.
        random_state: Seeds the training. Lifting is not random.

    Attributes:
        notes_: What was decided about the examples.
        seen_: Their fingerprints, by which `posekin evaluate` avoids testing on them.
        adaptation_, gain_: What `adapt` learned, and how it did on held-out stretches.
    """

    adaptation_: Adaptation | None = None
    gain_: "Gain | None" = None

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
            lifter = Lifter()
            lifter.model_, lifter.memory_, lifter.seen_ = human.built(
                human.HUMAN_TREND, ErrorModel.typical()
            )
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
        memory = Memory.of(given)
        whole = memory.library
        skeleton = Skeleton.of(whole)
        if self.views != "auto":
            skeleton = replace(skeleton, upright=self.views == "upright")
        training = Training(whole, self.effort, rng)
        self.model_ = training.model(*training.trend(skeleton), Settings())
        self.repairer_: Repairer = self._repairer_of(whole)
        self.memory_, self.seen_, self.notes_ = memory, fingerprints(given), given.notes
        self.adaptation_ = self.gain_ = None
        return self

    def partial_fit(self, examples: Files) -> Self:
        """Learn further movements of the same skeleton, in a fraction of the time of `fit`."""
        if not hasattr(self, "model_"):
            return self.fit(examples)
        if self.adaptation_:
            raise InputError(
                "This model is adapted, and further movements would change what it corrects. Add "
                "them to its base model, and adapt that."
            )
        given, rng = conform(examples, self.library_), np.random.default_rng(self.random_state)
        memory = self.memory_.extended(given)
        whole = memory.library
        self.model_ = Training(whole, self.effort, rng).refreshed(self.model_, len(given))
        self.repairer_ = self._repairer_of(whole)
        self.memory_, self.notes_ = memory, given.notes
        self.seen_ = np.union1d(self.seen_, fingerprints(given))
        return self

    def _repairer_of(self, library: Poses) -> Repairer:
        """Its work is cubic in the keypoints. Of many, it learns a spread, and the rest follow."""
        skeleton = self._model.skeleton
        chosen = skeleton.root > 0
        while chosen.sum() < min(len(skeleton), MOST_REPAIRED):
            farthest = np.where(chosen, -1, skeleton.apart[chosen].min(axis=0)).argmax()
            chosen[[farthest, skeleton.twin[farthest]]] = True
        return Repairer(random_state=self.random_state).fit(library.select(np.flatnonzero(chosen)))

    def adapt(self, keypoints: Files, truth: Files, **options: Any) -> Self:
        """A copy that has learned from 2D `keypoints` and the 3D `truth` of the same moments.

        They pair in order, clip by clip, or all share one truth. Its frame, units, rate and clock
        are free. `options` are those of `lift`. An adapted model keeps its earlier examples too.
        The copy's `notes_` say what was found and gained; if nothing, it lifts as this one does.
        """
        from posekin.lifting.adaptation.learning import learn
        from posekin.lifting.adaptation.pairing import paired

        adapted, skeleton, like = copy.copy(self), self._model.skeleton, self.memory_.like
        lift = partial(self._lift, **options)
        force = options.get("force", False)
        examples, notes = paired(keypoints, truth, lift, skeleton, like.units, force)
        learned = learn(examples, self.adaptation_, skeleton, like.units, self.random_state)
        adapted.adaptation_, adapted.gain_, verdict = learned
        adapted.notes_ = (*notes, verdict)
        return adapted

    def where_to_add(self, poses: Poses, n: int = 10, **options: Any) -> np.ndarray:
        """Up to `n` rows of 2D `poses` that an adapted model most needs examples of, in order."""
        if not self.adaptation_:
            raise InputError("This model has no examples of yours yet. Adapt it first (--truth).")
        lifted = self._lift(poses, **options)[0]
        return self.adaptation_.neediest(lifted.positions, self._model.skeleton, n)

    @property
    def library_(self) -> Poses:
        """The examples, y up and without gaps. A loaded model has made-up ones that move alike."""
        return self.memory_.library

    @property
    def keypoints_(self) -> Sequence[str]:
        """The names of the keypoints that `lift` returns."""
        return self._model.skeleton.keypoints

    @property
    def n_examples_(self) -> int:
        """How many examples the experts hold: those from `adapt`, or else filmed ones."""
        return len((self.adaptation_ or self._model.proposer).engine)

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
        tilt: float | None = None,
        calibration: FilePath | None = None,
        force: bool = False,
    ) -> Poses:
        """3D poses for the rows of 2D `poses`, in the camera's frame and the library's units.

        Adds `std`, `unfamiliar`, `vertical`, `contact`, and `hypotheses` with their `weights`. A
        row with too few keypoints is NaN, unless the gap is short. `notes` says what was assumed.

        Args:
            repair: First undo the detector's faults.
            focal_length: In pixels. By default that of a phone's camera.
            height: The main subject's, in metres. By default that of the library's bodies.
            mirrored: The picture is a mirror image, as in selfie video.
            camera: "fixed", or "moving" if it pans or travels.
            hypotheses: False leaves them out, which saves four fifths of the memory.
            tilt: Degrees by which the camera looks down. By default it is estimated.
            calibration: A Pose2Sim or Anipose TOML file, or `FILE.toml:CAMERA`.
            force: Take the input as it is, even if it seems turned, misnamed or mistimed.
        """
        viewing = focal_length, mirrored, camera, tilt, calibration
        lifted, seen, _ = self._lift(poses, hypotheses, height, repair, force, *viewing)
        if seen and (corrector := self._corrector(height)):
            return corrector.tracks(lifted, seen.runs)
        return lifted

    def _lift(
        self,
        poses: Poses,
        hypotheses: bool = False,
        height: float | None = None,
        repair: bool = True,
        force: bool = False,
        *viewing: Any,
        **named: Any,
    ) -> tuple[Poses, Rays | None, Lens | None]:
        """The answer before any adaptation, and the rays and lens that it came from."""
        model = self._model
        self._check(poses)
        camera = Camera.described(poses.image_size, poses.files, *viewing, **named)
        answer = Answer(model, self.memory_, height)
        labels = {name: getattr(poses, name) for name in _ROW_LABELS}
        if not len(poses):
            return answer.like.replace(**answer.blank(0, hypotheses), **labels), None, None

        if (unit := pixels_per_unit(poses.positions, camera.size)) is not None:
            poses = poses.replace(positions=poses.positions * unit)
            poses = poses.noting("Took the points as fractions of the picture.")
        seen, lens, notes = self._observe(poses, camera, repair)
        better, camera = reread(model, poses, seen, camera, force)
        if better is not None:
            poses = better
            seen, lens, notes = self._observe(poses, camera, repair)
        main = main_tracks(seen, is_one_view(poses))
        scene = Scene.measure(model, seen, main, camera)
        arrays = answer.blank(len(poses), hypotheses)
        lift_tracks(model, seen, scene, camera, answer.g, partial(answer.fill, arrays))

        if height is not None or not self.adaptation_:
            notes.append(answer.note)
        if (scene.size != 1).any():
            notes.append("The others in the picture were sized by the floor that they share.")
        if poses.is_video and camera.moving:
            notes.append("The camera moves, so the path is relative to it, not to the room.")
        elif poses.is_video:
            notes.append("Assumed a fixed camera (--camera moving).")
        return answer.like.replace(**arrays, **labels, notes=tuple(notes)), seen, lens

    def _corrector(self, height: float | None) -> Corrector | None:
        size = None if height is None else Answer(self._model, self.memory_, height).size
        return Corrector(self.adaptation_, self._model, size) if self.adaptation_ else None

    def repaired(self, poses: Poses) -> tuple[Poses, Changes | None]:
        """The first step of `lift`, with its changes. None if the library is no guide to them."""
        self._check(poses)
        found = self._repair(poses)
        return (poses.noting(_NO_REPAIR), None) if found is None else (found.poses, found.changes)

    def _repair(self, poses: Poses) -> Repair | None:
        repairer = copy.copy(self.repairer_)
        repairer.max_gap = self._model.settings.longest_fill
        try:
            found = repairer.examine(poses)
        except MisfitError:
            return None
        notes = poses.notes
        if count := len(found.changes):
            notes += (f"Repaired {counted(count, 'point')} first (--no-repair).",)
        return replace(found, poses=found.poses.replace(notes=notes))

    def _observe(self, poses: Poses, camera: Camera, repair: bool) -> tuple[Rays, Lens, list[str]]:
        """The rays of `poses` after any repair, their lens, and all the notes so far."""
        matching = Matching.of(
            self._model.skeleton, poses.keypoints, poses.parents, camera.mirrored
        )
        notes, observed = list(poses.notes), None
        if repair and (found := self._repair(poses)):
            notes, observed = list(found.poses.notes), found.observations
            del found
        elif repair:
            notes.append(_NO_REPAIR)
        seen, lens = sight(observed, poses, matching, camera, self._model)
        notes += [*matching.notes, *lens.notes]
        if camera.mirrored:
            notes.append("Undid the picture's mirroring.")
        if poses.is_video and poses.fps is None:
            notes.append(f"Assumed {USUAL_FPS:g} frames per second (--fps).")
        return seen, lens, notes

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
        tilt: float | None = None,
        calibration: FilePath | None = None,
        up: str | None = None,
    ) -> Stream:
        """A `Stream` that lifts one body's frames as they come. The options are those of `lift`.

        `keypoints` names the points that you will push; by default they are `keypoints_`. `up` is
        the picture's axis that points up, such as "-y"; by default it is told from the body.
        """
        known = Camera.described(image_size, (), focal_length, mirrored, camera, tilt, calibration)
        answer = Answer(self._model, self.memory_, height)
        keypoints = self.keypoints_ if keypoints is None else keypoints
        return Stream(self._model, answer, self._corrector(height), keypoints, fps, known, up)

    def prune(self, *, fraction: float | None = None, threshold: float | None = None) -> Self:
        """A smaller model, without the most redundant `fraction` of the experts' examples.

        Or without those whose removal changes a prediction by a KL divergence below `threshold`.
        An adapted model loses them from both its filmed examples and yours.
        """
        from posekin.gp.pruning import survivors

        model, smaller = self._model, copy.copy(self)
        kept = partial(
            survivors, fraction=fraction, threshold=threshold, random_state=self.random_state
        )
        fewer = model.proposer.engine.take(kept(model.proposer.engine))
        smaller.model_ = replace(model, proposer=replace(model.proposer, engine=fewer))
        if self.adaptation_:
            smaller.adaptation_ = self.adaptation_.take(kept(self.adaptation_.engine))
        return smaller

    def state(self) -> State:
        return {
            "options": {name: getattr(self, name) for name in ("effort", "views", "random_state")},
            "model": self._model.state(),
            "repairer": self.repairer_.state(),
            "library": self.memory_.state(self._model.skeleton),
            "seen": self.seen_,
            "adaptation": self.adaptation_ and self.adaptation_.state(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        self = cls(**state["options"])
        self.model_ = Model.from_state(state["model"])
        self.repairer_ = Repairer.from_state(state["repairer"])
        self.memory_ = Memory.from_state(state["library"])
        if list(self.memory_.like.keypoints) != list(self.keypoints_):
            raise ValueError("its library is of another skeleton")
        if state.get("adaptation"):
            self.adaptation_ = Adaptation.from_state(state["adaptation"])
            if len(self.adaptation_.taught) != len(self.keypoints_):
                raise ValueError("its adaptation is of another skeleton")
        self.seen_, self.notes_ = state["seen"], ()
        return self

    @classmethod
    def from_version_1(cls, state: State, **functions: Any) -> Self:
        repairer = Repairer.from_version_1(state["repairer"]).state()
        model = version_1.upgraded(state["model"])
        keypoints = state["model"]["trend"]["skeleton"]["keypoints"]
        library = state["library"] | {"keypoints": keypoints}
        self = cls.from_state(state | {"model": model, "repairer": repairer, "library": library})
        self.seen_ = fingerprints(self.library_)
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
        is_of_people = self._model.skeleton.is_human and not animal_keypoint(self.keypoints_)
        if is_of_people and animal_keypoint(poses.keypoints):
            raise InputError(
                "These keypoints are an animal's, and the model is of people. Make one for this "
                "skeleton with `posekin train`, and give it as --model."
            )
