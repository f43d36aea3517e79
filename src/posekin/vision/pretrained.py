"""RTMPose and MediaPipe, as functions from a frame to named keypoints."""

import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stdout
from importlib import import_module, metadata, util
from pathlib import Path

import numpy as np

from posekin.errors import InputError
from posekin.poses.layouts import LAYOUTS
from posekin.storage.ownership import digest_of_text
from posekin.vision import opencv

Body = Mapping[str, Sequence[float]]  # name: x and y in pixels, and perhaps a confidence
Detector = Callable[[np.ndarray], Body | Sequence[Body] | None]  # of an RGB frame, uint8

NAMES = ("rtmpose", "mediapipe")
MEDIAPIPE_VERSION = "0.10.21"  # holds its weights; current releases hold none and report their use


def pretrained(name: str | None, *, is_video: bool) -> tuple[Detector, list[str]]:
    """The detector of this name, or else the best that can be had, and notes that say which."""
    if name not in (None, *NAMES):
        raise InputError(
            f"There is no detector {name!r}. Give {' or '.join(NAMES)}, or a function."
        )
    why_not = []
    if name != "mediapipe":
        try:
            return _rtmpose(), ["Keypoints were found by RTMPose."]
        except InputError as error:
            if name:
                raise
            why_not.append(str(error))
    try:
        detector = _mediapipe(is_video)
    except InputError as error:
        raise InputError(" ".join([str(error), *why_not])) from error
    note = "Keypoints were found by MediaPipe, which sees one person and can lose a fast leg."
    return detector, [" ".join([note, *why_not])]


def _rtmpose() -> Detector:
    """YOLOX-m for people, then RTMPose-m for their 26 points with feet."""
    from filelock import FileLock

    if not util.find_spec("rtmlib"):
        raise InputError("For RTMPose: pip install 'posekin[rtmpose]'.")
    # rtmlib unpacks its downloads in one folder, so a user's processes must take turns.
    lock = Path(tempfile.gettempdir(), f"posekin-rtmlib-{digest_of_text(Path.home())[:8]}.lock")
    try:
        with FileLock(lock), redirect_stdout(sys.stderr):
            models = import_module("rtmlib").BodyWithFeet(mode="balanced")
    except ImportError as error:
        raise InputError(
            f"RTMPose does not load ({error}). On a server, install libGL and GLib."
        ) from error
    except Exception as error:  # urllib, zipfile and onnxruntime share no narrower class
        raise InputError(
            f"RTMPose's weights, which rtmlib fetches once, could not be had ({error})."
        ) from error

    def find(frame: np.ndarray) -> list[Body]:
        # rtmlib passes colours on as they come. YOLOX was trained on BGR, and RTMPose on RGB.
        boxes = models.det_model(np.ascontiguousarray(frame[..., ::-1]))
        if not len(boxes):  # rtmlib would invent a person who fills the picture
            return []
        bodies = np.dstack(models.pose_model(frame, bboxes=boxes))
        return [dict(zip(LAYOUTS["halpe26"].keypoints, body, strict=True)) for body in bodies]

    return find


def _mediapipe(is_video: bool) -> Detector:
    if not (util.find_spec("mediapipe") and metadata.version("mediapipe") == MEDIAPIPE_VERSION):
        raise InputError(
            "Finding people in video or photos needs a detector. For MediaPipe "
            f"{MEDIAPIPE_VERSION}, on Python 3.12 or earlier: pip install 'posekin[video]'."
        )
    with opencv.deferring():  # MediaPipe only draws with its OpenCV, which needs a display library
        from mediapipe.python.solutions.pose import Pose

    # Complexity 1 is the model in the wheel. Its smoothing would lag, and assumes 30 Hz.
    model = Pose(static_image_mode=not is_video, model_complexity=1, smooth_landmarks=False)

    def find(frame: np.ndarray) -> Body | None:
        height, width, _ = frame.shape
        shared = frame.view()
        shared.flags.writeable = False  # or else MediaPipe copies it
        if not (found := model.process(shared).pose_landmarks):
            return None
        points = [(p.x * width, p.y * height, p.visibility) for p in found.landmark]
        return dict(zip(LAYOUTS["mediapipe"].keypoints, points, strict=True))

    return find
