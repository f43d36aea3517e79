"""`ImageLifter`: poses from masks and pictures, with no keypoint detector."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from posekin.body.fingerprints import fingerprints
from posekin.errors import InputError
from posekin.lifting.images import version_1
from posekin.lifting.images.examples import Sampler, paired
from posekin.lifting.images.model import ImageModel
from posekin.lifting.images.settings import Settings
from posekin.lifting.input.lens import check_camera
from posekin.poses.joining import merge
from posekin.poses.poses import Poses
from posekin.poses.rig import Rig
from posekin.poses.timeline import USUAL_FPS
from posekin.storage.archive import Saveable, State
from posekin.storage.cache import cached
from posekin.vision import appearance
from posekin.vision.background import Background, chosen, is_kind
from posekin.vision.crops import Crops, crops_of
from posekin.vision.footage import Source, open_footage
from posekin.vision.studio import complete

POSES = ("3d", "2d", "angles")
QUICK_EXAMPLES, SLOW_EXAMPLES, MAX_EXAMPLES = 500_000, 60_000, 5_000_000
HUMAN_FRAMES = 200_000
_LABELS = ("keypoints", "edges", "pairs", "parents", "units", "up")


class ImageLifter(Saveable):
    """Infers poses from silhouettes or pictures of one kind of subject.

    Args:
        features: `silhouette`, `chamfer` or `shape-context` for masks; `hierarchical`, `sift` or
            `steerable` for grey pictures; or a function from cut-outs (n, 64, 64) to rows (n, d).
        pose: Learn `3d` positions, `2d` positions or joint `angles`. Default: as the examples.
        n_examples: How many pictures to render, or to make of yours by jittering them.
        elevation: The camera's degrees above level, if known. 90 looks straight down.

    Attributes:
        like_: Poses with no rows, and with the keypoints, edges, units and rig of the results.
        rendered_, seen_: Whether it learned from renderings, and the fingerprints of their poses.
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
        """For people's silhouettes. The first call trains it, in a few minutes, and caches it."""
        from posekin.body.human.library import human_library

        return cached("silhouettes", cls, lambda: cls()._learn(human_library(HUMAN_FRAMES)))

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
            return self._learn(complete(prepare_library(library)))
        parts = [library] if isinstance(library, Poses) else list(library)
        if not parts or not all(isinstance(part, Poses) for part in parts):
            raise InputError("The pictures' poses must be Poses. Open a file with posekin.read.")
        poses, footage = merge(parts) if parts[1:] else parts[0], open_footage(images)
        if self.pose and (self.pose == "2d") != (poses.n_dims == 2):
            raise InputError(f"The poses are {poses.n_dims}D, so they cannot teach {self.pose!r}.")
        background = chosen(footage, background, needs_subject=not self.is_grey)
        poses, crops = paired(poses, crops_of(footage, background, grey=self.is_grey), footage)
        return self._learn(poses, crops, whole=is_kind(background, "none"))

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
        model = self._model
        check_camera(None, focal_length)
        footage = open_footage(images, fps=fps, clip=clip)
        background = "none" if self.whole_ else chosen(footage, background, needs_subject=True)
        crops = crops_of(footage, background, grey=self.is_grey)
        found, n, sizes = crops.found, len(crops.found), np.unique(crops.sizes, axis=0)
        if not found.any():
            raise InputError(
                "No frame shows a subject. Before a fixed camera it has to move about; if it "
                "stays put, give a picture of the empty scene as --background."
            )
        poses = self.like_.replace(
            positions=np.full((n, *model.profile.shape), np.nan, np.float32),
            frame=np.arange(n),
            image_size=tuple(sizes[0].tolist()) if len(sizes) == 1 else None,
            files=footage.files,
            notes=footage.notes,
            **footage.labels,
        )
        X = self.appearances(crops.pictures[found])
        poses = _timed(poses, X, model.settings)
        if not found.all():
            poses = poses.noting(f"No subject was seen in {np.sum(~found):,} of the frames.")
        tracks = poses.tracks().keeping(found[poses.tracks().order])
        rows, fields = tracks.order, {}
        lifted = model.lift(X[np.cumsum(found)[rows] - 1], crops[rows], tracks, focal_length)
        for name, values in lifted.items():
            blank = False if values.dtype == bool else np.float32("nan")
            fields[name] = np.full((n, *values.shape[1:]), blank)
            fields[name][rows] = values
        return poses.replace(**fields)

    def appearances(self, cut_outs: np.ndarray) -> np.ndarray:
        """The vectors (n, d) by which the model compares cut-outs (n, 64, 64)."""
        self._model.appearance.function = self.features if callable(self.features) else None
        return self.model_.appearance(cut_outs)

    def prune(self, *, fraction: float | None = None, threshold: float | None = None) -> Self:
        """A copy without redundant examples: a `fraction`, or those under a KL `threshold`."""
        from posekin.gp.pruning import survivors

        proposer, smaller = self._model.proposer, copy.copy(self)
        rows = survivors(proposer.engine, fraction=fraction, threshold=threshold)
        proposer = replace(proposer, engine=proposer.engine.take(rows))
        smaller.model_ = replace(self.model_, proposer=proposer)
        return smaller

    @property
    def keypoints_(self) -> Sequence[str]:
        """The names of the keypoints that `lift` returns."""
        return self.like_.keypoints

    @property
    def n_examples_(self) -> int:
        """How many examples the experts hold."""
        return len(self._model.proposer.engine)

    @property
    def is_grey(self) -> bool:
        """Whether its features are of grey pictures, and not of masks."""
        return self.features not in appearance.FROM_MASKS

    def state(self) -> State:
        model, like = self._model.state(), self.like_
        labels = {name: getattr(like, name) for name in ("positions", *_LABELS)}
        return {
            "options": {name: getattr(self, name) for name in ("pose", "n_examples", "elevation")},
            "model": model,
            "like": labels | {"rig": like.rig and like.rig.state()},
            **{name: getattr(self, f"{name}_") for name in ("whole", "rendered", "seen")},
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        model, rig = ImageModel.from_state(state["model"]), state["like"]["rig"]
        self = cls(model.appearance.kind, **state["options"])
        self.model_ = model
        self.like_ = Poses(**state["like"] | {"rig": rig and Rig.from_state(rig)})
        if self.like_.positions.shape[1:] != model.profile.shape:
            raise ValueError("its keypoints are of another skeleton")
        self.whole_, self.rendered_ = bool(state["whole"]), bool(state["rendered"])
        self.seen_, self.notes_ = state["seen"], ()
        return self

    @classmethod
    def from_version_1(cls, state: State, **functions: Any) -> Self:
        return cls.from_state(version_1.upgraded(state))

    @property
    def _model(self) -> ImageModel:
        if not hasattr(self, "model_"):
            raise InputError(
                "This ImageLifter is not fitted. Call fit, or use ImageLifter.human()."
            )
        return self.model_

    def _check_options(self) -> None:
        appearance.kind_named(self.features)
        if self.pose not in (None, *POSES):
            raise InputError(f"pose is {self.pose!r}; choose {', '.join(POSES)}.")
        if self.n_examples is not None and not 200 <= self.n_examples <= MAX_EXAMPLES:
            raise InputError(f"n_examples is {self.n_examples}; give 200 to {MAX_EXAMPLES:,}.")
        if self.elevation is not None and not -90 <= self.elevation <= 90:
            raise InputError(f"The elevation is {self.elevation}; give -90 to 90 degrees.")

    def _learn(self, library: Poses, crops: Crops | None = None, *, whole: bool = False) -> Self:
        """From renderings of complete poses, or from their `crops`, which may be `whole` frames."""
        is_quick = self.features in ("silhouette", "hierarchical")
        n = int(self.n_examples or (QUICK_EXAMPLES if is_quick else SLOW_EXAMPLES))
        rng = np.random.default_rng(self.random_state)
        sampler = Sampler(self.features, self.is_grey, n, Settings(), rng)
        if crops is None:
            examples = sampler.rendered(library, self.elevation, flat=self.pose == "2d")
        else:
            examples = sampler.photographed(library, crops, whole=whole)
        self.model_ = model = ImageModel.fit(examples, self.pose == "angles", rng)
        labels = {name: getattr(library, name) for name in (*_LABELS, "rig")}
        if model.skeleton is None:
            labels |= {"units": "px", "up": None, "rig": None}
        elif model.figure:
            labels["up"] = None  # the camera's frame has no axis that is up
        self.like_ = Poses(np.empty((0, *model.profile.shape), np.float32), **labels)
        self.seen_ = fingerprints(library) if crops is None else None
        self.whole_, self.rendered_, self.notes_ = whole, crops is None, library.notes
        return self


def _timed(poses: Poses, X: np.ndarray, settings: Settings) -> Poses:
    """Pictures with no frame rate, as a video or as stills, by their appearances (m, d).

    In a video, a picture resembles the next far more than one that comes somewhat later.
    """
    if poses.fps is not None or len(X) < 8:
        return poses
    lags = 1, min(len(X) // 2, 10)
    near, far = (np.median(np.linalg.norm(X[k:] - X[:-k], axis=1)) for k in lags)
    if near < settings.video_change * far:
        note = f"Took the pictures as a video at {USUAL_FPS:g} Hz. If not, give --fps."
        return poses.replace(fps=float(USUAL_FPS)).noting(note)
    return poses if poses.image is None else poses.replace(clip=None)  # folders of stills
