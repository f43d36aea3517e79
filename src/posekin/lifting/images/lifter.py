"""`ImageLifter`: poses from masks and pictures, with no keypoint detector."""

import copy
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np

from posekin.body import camera
from posekin.errors import InputError
from posekin.lifting.images import examples as image_examples
from posekin.lifting.images import tracks as image_tracks
from posekin.lifting.images.examples import Examples, Workshop
from posekin.lifting.images.model import ImageModel
from posekin.lifting.images.subject import Subject
from posekin.lifting.images.tracks import Movement
from posekin.lifting.lens import check_camera
from posekin.numerics.search import checked
from posekin.poses.poses import Poses
from posekin.storage.archive import Saveable, State
from posekin.storage.cache import cached
from posekin.vision import appearance
from posekin.vision.background import Background, chosen, is_kind
from posekin.vision.crops import Crops, crops_of
from posekin.vision.footage import Source, open_footage
from posekin.vision.studio import Studio, complete

POSES = ("3d", "2d", "angles")
QUICK_EXAMPLES, SLOW_EXAMPLES, MAX_EXAMPLES = 500_000, 60_000, 5_000_000
HUMAN_FRAMES = 200_000
UNFAMILIAR = 0.01  # trust


class ImageLifter(Saveable):
    """Infers poses from silhouettes or pictures of one kind of subject.

    Args:
        features: `silhouette`, `chamfer` or `shape-context` for masks; `hierarchical`, `sift` or
            `steerable` for grey pictures; or a function from cut-outs (n, 64, 64) to rows (n, d).
        pose: Learn `3d` positions, `2d` positions or joint `angles`. Default: as the examples.
        n_examples: How many pictures to render, or to make of yours by jittering them.
        elevation: The camera's degrees above level, if known. 90 looks straight down.
    """

    def __init__(
        self,
        features: str | appearance.Features = "silhouette",
        *,
        pose: str | None = None,
        n_examples: int | None = None,
        elevation: float | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.features, self.pose, self.n_examples = features, pose, n_examples
        self.elevation, self.random_state = elevation, random_state

    @classmethod
    def human(cls) -> Self:
        """For people's silhouettes. The first call trains it, in about a minute, and caches it."""
        from posekin.body.human.library import human_library

        return cached("silhouettes", cls, lambda: cls()._fit_rendered(human_library(HUMAN_FRAMES)))

    def fit(
        self,
        library: Poses | Iterable[Poses],
        *,
        images: Source | None = None,
        background: Background = None,
    ) -> Self:
        """Learn from renderings of a 3D library, or from `images` and the poses that they show.

        `background` is as for `lift`.
        """
        from posekin.body.library import prepare_library

        self._check_options()
        if images is None:
            return self._fit_rendered(complete(prepare_library(library)))
        poses, footage = image_examples.joined(library), open_footage(images)
        pose = self.pose or f"{poses.n_dims}d"
        if (pose == "2d") != (poses.n_dims == 2):
            raise InputError(f"The poses are {poses.n_dims}D, so they cannot teach {pose!r}.")
        background = chosen(footage, background, needs_subject=not self._is_grey)
        crops = crops_of(footage, background, grey=self._is_grey)
        poses, crops = image_examples.paired(poses, crops, footage)
        self.whole_ = is_kind(background, "none")
        in_camera = image_examples.is_before_camera(poses)
        workshop = self._workshop()
        examples = workshop.photographed(poses, crops, in_camera=in_camera)
        subject = Subject.of(poses, examples.poses, pose, placed=in_camera and not self.whole_)
        return self._learn(examples, subject, poses.notes, workshop.rng)

    def lift(
        self,
        images: Source,
        *,
        fps: float | None = None,
        clip: np.ndarray | None = None,
        focal_length: float | None = None,
        background: Background = None,
    ) -> Poses:
        """One row of poses for each frame; NaN where no subject is seen.

        Args:
            images: A video, a folder of pictures, an `.npz` of `masks`, or frames as arrays.
            fps, clip: As in `Poses`. With neither, pictures count as a sequence if they look so.
            focal_length: In pixels. It sets the distance, and turns a pose that is off centre.
            background: `plain`, `fixed` (camera), `none`, or a picture of the empty scene. By
                default it is told from the frames.
        """
        self._require_fitted()
        check_camera(None, focal_length)
        footage = open_footage(images, fps=fps, clip=clip)
        background = "none" if self.whole_ else chosen(footage, background, needs_subject=True)
        crops = crops_of(footage, background, grey=self._is_grey)
        like, n = self.subject_.like, len(crops.boxes)
        empty = like.replace(
            positions=np.full((n, *like.positions.shape[1:]), np.nan, np.float32),
            frame=np.arange(n),
            image_size=tuple(crops.sizes[0].tolist())
            if (crops.sizes == crops.sizes[0]).all()
            else None,
            files=footage.files,
            notes=footage.notes,
            **footage.labels,
        )
        return self._lifted(empty, crops, focal_length)

    def prune(self, *, fraction: float | None = None, threshold: float | None = None) -> Self:
        """A copy without redundant examples: a `fraction`, or those under a KL `threshold`."""
        from posekin.gp.pruning import survivors

        self._require_fitted()
        engine, smaller = self.model_.engine, copy.copy(self)
        rows = survivors(engine, fraction=fraction, threshold=threshold)
        smaller.model_ = replace(self.model_, engine=engine.take(rows))
        return smaller

    @property
    def n_examples_(self) -> int:
        """How many examples the experts draw on."""
        self._require_fitted()
        return len(self.model_.engine)

    def state(self) -> State:
        self._require_fitted()
        options = {key: getattr(self, key) for key in ("pose", "n_examples", "elevation")}
        parts = {
            key: getattr(self, f"{key}_").state() for key in ("appearance", "model", "subject")
        }
        return {"options": options, "profile": self.profile_, "whole": self.whole_, **parts}

    @classmethod
    def from_state(cls, state: State) -> Self:
        self = cls(state["appearance"]["kind"], **state["options"])
        self.appearance_ = appearance.Appearance.from_state(state["appearance"])
        self.model_ = ImageModel.from_state(state["model"])
        self.subject_ = Subject.from_state(state["subject"])
        self.profile_ = checked(state["profile"], *self.subject_.like.positions.shape[1:])
        self.whole_, self.notes_ = bool(state["whole"]), ()
        checked(self.appearance_.axes, None, len(self.model_.gain))
        code = self.model_.engine.database.outputs[:1].reshape(1, -1, self.model_.n_dims)
        checked(self.subject_.code.decode(code), 1, *self.profile_.shape)
        return self

    @property
    def _is_grey(self) -> bool:
        return self.features not in appearance.FROM_MASKS

    def _check_options(self) -> None:
        appearance.kind_named(self.features)
        if self.pose not in (None, *POSES):
            raise InputError(f"pose is {self.pose!r}; choose {', '.join(POSES)}.")
        if self.n_examples is not None and not 200 <= self.n_examples <= MAX_EXAMPLES:
            raise InputError(f"n_examples is {self.n_examples}; give 200 to {MAX_EXAMPLES:,}.")
        if self.elevation is not None and not -90 <= self.elevation <= 90:
            raise InputError(f"The elevation is {self.elevation}; give -90 to 90 degrees.")

    def _require_fitted(self) -> None:
        if not hasattr(self, "model_"):
            raise InputError(
                "This ImageLifter is not fitted. Call fit, or use ImageLifter.human()."
            )

    def _workshop(self) -> Workshop:
        is_quick = self.features in ("silhouette", "hierarchical")
        n = int(self.n_examples or (QUICK_EXAMPLES if is_quick else SLOW_EXAMPLES))
        return Workshop(self.features, self._is_grey, n, np.random.default_rng(self.random_state))

    def _fit_rendered(self, library: Poses) -> Self:
        workshop, pose = self._workshop(), self.pose or "3d"
        examples = workshop.rendered(library, Studio(library, self.elevation), flat=pose == "2d")
        self.whole_ = False
        subject = Subject.of(library, examples.poses, pose, placed=True)
        return self._learn(examples, subject, library.notes, workshop.rng)

    def _learn(
        self, examples: Examples, subject: Subject, notes: tuple[str, ...], rng: np.random.Generator
    ) -> Self:
        self.model_, rows, tried = ImageModel.fit(
            examples, subject.code.encode(examples.poses), rng
        )
        self.appearance_, self.subject_, self.notes_ = examples.appearance, subject, notes
        tried = replace(tried, poses=subject.decoded(tried.poses))
        self.profile_ = image_tracks.error_profile(tried, examples.poses[rows])
        return self

    def _lifted(self, empty: Poses, crops: Crops, focal_length: float | None) -> Poses:
        """`empty` with its rows filled in from the cut-outs."""
        found, subject = crops.found, self.subject_
        if not found.any():
            raise InputError(
                "No frame shows a subject. Before a fixed camera it has to move about; if it "
                "stays put, give a picture of the empty scene as --background."
            )
        function = self.features if callable(self.features) else None
        vectors = replace(self.appearance_, function=function)(crops.pictures[found])
        empty = image_tracks.timed(empty, vectors)
        tracks = empty.tracks()
        line = tracks.keeping(found[tracks.order]).split(0.3)
        guessed = self.model_.predict(vectors[(np.cumsum(found) - 1)[line.order]])
        guessed = replace(guessed, poses=subject.decoded(guessed.poses))
        movement = Movement.through(guessed, line.step, subject.size, self.profile_)
        movement, crops = replace(movement, poses=subject.real(movement.poses)), crops[line.order]
        if empty.n_dims == 2:
            movement = movement.moved(crops.boxes[:, 2, None, None] * np.eye(2), crops.boxes[:, :2])
        elif subject.figure:
            rays, angles = crops.rays(focal_length), crops.boxes[:, 2] / crops.focal(focal_length)
            roots = image_tracks.roots(movement.poses, subject.figure, rays, angles, line.step)
            movement = movement.moved(camera.facing(rays), roots)
        if not found.all():
            empty = empty.noting(f"No subject was seen in {np.sum(~found):,} of the frames.")
        return empty.replace(**_rows(movement, line.order, len(empty)))


def _rows(movement: Movement, rows: np.ndarray, n: int) -> dict[str, Any]:
    """The fields of `Poses` for n frames, of which these `rows` were lifted."""
    others = movement.hypotheses
    by_weight = np.arange(len(rows))[:, None], np.argsort(-others.weights, axis=1)
    known = {
        "positions": movement.poses,
        "std": movement.std,
        "hypotheses": others.poses[by_weight],
        "weights": others.weights[by_weight],
    }
    fields: dict[str, Any] = {"unfamiliar": np.zeros(n, bool)}
    fields["unfamiliar"][rows] = others.trust < UNFAMILIAR
    for name, values in known.items():
        fields[name] = np.full((n, *values.shape[1:]), np.nan, np.float32)
        fields[name][rows] = values
    return fields
