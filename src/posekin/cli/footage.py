"""What `lift` and `convert` do with masks, pictures and video."""

import runpy
from pathlib import Path
from typing import Any

import posekin
from posekin.cli.options import Options, Reading, option
from posekin.errors import InputError

BACKGROUND = option(
    "Behind a subject in pictures: plain, fixed (camera), none, or a picture of the empty scene. "
    "Default: told from the frames.",
    "KIND",
)
DETECTOR = option(
    "For video: rtmpose, mediapipe, or FILE.py:NAME for your own function from a frame to named "
    "keypoints. Default: RTMPose if it can be had.",
    "NAME",
)


class Seeing(Options):
    """For `read_footage`."""

    background: str | None = BACKGROUND
    detector: str | None = DETECTOR


def reads_pictures(model: object) -> bool:
    """Whether a model for `lift` is an `ImageLifter`. Importing one would delay the detector."""
    return type(model).__name__ == "ImageLifter"


def read_footage(
    path: Path, model: Any, reading: Reading, seeing: Seeing, focal_length: float | None
) -> tuple["posekin.Poses", bool]:
    """Finished poses and True, or else a detector's 2D keypoints and False.

    With no model, masks and a stated background go to the built-in human's silhouettes, and
    ordinary video goes to a detector.
    """
    from posekin.formats.options import ReadOptions
    from posekin.formats.selection import applied
    from posekin.vision.background import shows_masks
    from posekin.vision.detectors import keypoints_in
    from posekin.vision.footage import open_footage

    def warm_up(poses: posekin.Poses) -> None:
        """Load the model and its kernels, or on first use build them, while the detector runs."""
        (model or posekin.Lifter.human()).lift(poses)

    background, detector = seeing.get("background"), seeing.get("detector")
    if reads_pictures(model) and detector:
        raise InputError("This model reads pictures itself, so it takes no --detector.")
    options = ReadOptions.parse(reading)
    footage = open_footage(path, fps=options.fps)
    if not reads_pictures(model):
        if detector or not (background or shows_masks(footage)):
            return applied(keypoints_in(footage, detector_named(detector), warm_up), options), False
        if model is not None:
            raise InputError(
                "This model lifts keypoints, not silhouettes. Make one that does with "
                "`posekin train LIBRARY --features silhouette`."
            )
    lifter = model or posekin.ImageLifter.human()
    poses = lifter.lift(footage, focal_length=focal_length, background=background)
    return applied(poses, options), True


def detector_named(text: str | None) -> Any:
    """The name or the function that `--detector` stands for."""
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
