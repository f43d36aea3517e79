"""What `lift`, `convert` and `train` do with masks, pictures and video."""

from __future__ import annotations

import runpy
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from posekin.cli.options import option
from posekin.errors import InputError
from posekin.vision.sources import is_footage as is_footage

if TYPE_CHECKING:
    from posekin.lifting.images.lifter import ImageLifter
    from posekin.poses.poses import Poses
    from posekin.vision.pretrained import Detector

_BACKGROUND = """Behind a subject in pictures: plain, fixed (camera), none, or a picture of the
empty scene. Default: told from the frames."""
_DETECTOR = """For video: rtmpose, mediapipe, or FILE.py:NAME for your own function from a frame to
named keypoints. Default: RTMPose if it can be had."""
_FEATURES = """What the model sees: keypoints (the default); silhouette, chamfer or shape-context
for masks; hierarchical, sift or steerable for pictures."""

BackgroundOption = Annotated[str | None, option(_BACKGROUND, "KIND")]
DetectorOption = Annotated[str | None, option(_DETECTOR, "NAME")]
FeaturesOption = Annotated[str, option(_FEATURES, "KIND")]
ImagesOption = Annotated[
    Path | None, option("A folder or video that shows the library's poses, to learn from.", "PATH")
]
PoseOption = Annotated[str | None, option("What to learn from pictures: 3d, 2d or angles.", "FORM")]
ElevationOption = Annotated[
    float | None, option("For rendered examples, your camera's angle above level.", "DEGREES")
]


def reads_pictures(model: object) -> bool:
    """Whether a model for `lift` is an `ImageLifter`. Importing one would delay the detector."""
    return type(model).__name__ == "ImageLifter"


def read_footage(
    path: Path,
    model: Any,
    *,
    focal_length: float | None = None,
    background: str | None = None,
    detector: str | None = None,
    **reading: Any,
) -> tuple[Poses, bool]:
    """Finished poses and True, or else a detector's 2D keypoints and False.

    With no model, masks and a stated background go to the built-in human's silhouettes, and
    ordinary video goes to a detector.
    """
    from posekin.formats.options import ReadOptions
    from posekin.formats.selection import applied
    from posekin.vision.background import shows_masks
    from posekin.vision.detectors import keypoints_in
    from posekin.vision.footage import open_footage

    if reads_pictures(model) and detector:
        raise InputError("This model reads pictures itself, so it takes no --detector.")
    options = ReadOptions.parse(reading)
    footage = open_footage(path, fps=options.fps)
    if not reads_pictures(model):
        if detector or not (background or shows_masks(footage)):
            poses = keypoints_in(footage, detector_named(detector), partial(_warm_up, model))
            return applied(poses, options), False
        if model is not None:
            raise InputError(
                "This model lifts keypoints, not silhouettes. Make one that does with "
                "`posekin train LIBRARY --features silhouette`."
            )
    from posekin.lifting.images.lifter import ImageLifter

    lifter = model or ImageLifter.human()
    poses = lifter.lift(footage, focal_length=focal_length, background=background)
    return applied(poses, options), True


def _warm_up(model: Any, poses: Poses) -> None:
    """Load the model and its kernels, or on first use build them, by lifting a few poses."""
    from posekin.lifting.lifter import Lifter

    (model or Lifter.human()).lift(poses)


def train_on_images(
    library: Poses | Iterable[Poses],
    features: str,
    *,
    images: Path | None = None,
    pose: str | None = None,
    background: str | None = None,
    n_examples: int | None = None,
    elevation: float | None = None,
) -> ImageLifter:
    """A model of pictures. If `images` come with no choice of features, they decide."""
    from posekin.lifting.images.lifter import ImageLifter
    from posekin.vision.background import shows_masks
    from posekin.vision.footage import open_footage

    footage = None if images is None else open_footage(images)
    if footage and features == "keypoints":
        features = "silhouette" if shows_masks(footage) else "hierarchical"
    lifter = ImageLifter(features, pose=pose, n_examples=n_examples, elevation=elevation)
    return lifter.fit(library, images=footage, background=background)


def detector_named(text: str | None) -> Detector | str | None:
    """What `--detector` stands for."""
    from posekin.vision.pretrained import NAMES

    if text is None or text.lower() in NAMES:
        return text and text.lower()
    file, _, name = text.rpartition(":")
    function = runpy.run_path(file).get(name) if file.endswith(".py") else None
    if not callable(function):
        raise InputError(
            f"--detector {text} names no detector. Give {', '.join(NAMES)} or FILE.py:NAME."
        )
    return function
