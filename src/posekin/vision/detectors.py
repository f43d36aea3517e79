"""Find keypoints in ordinary video with a 2D detector. Frames never leave the machine."""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stdout
from importlib import metadata, util
from typing import Any

import numpy as np

from posekin.errors import InputError
from posekin.poses.layouts import LAYOUTS, Layout
from posekin.poses.poses import Poses
from posekin.poses.tracking import follow, person_names
from posekin.vision.footage import Source, open_footage
from posekin.vision.opencv import cv2

Body = Mapping[str, Sequence[float]]  # name: x and y in pixels, and perhaps a confidence
Detector = Callable[[np.ndarray], Body | Sequence[Body] | None]  # of an RGB frame, uint8

MIN_CONFIDENCE = 0.3
MEDIAPIPE_VERSION = "0.10.21"  # holds its weights; current releases hold none and report their use


def detect(source: Source, detector: Detector | None = None, *, fps: float | None = None) -> Poses:
    """2D keypoints of everyone in a video, or in pictures, which are stills unless `fps` is given.

    `detector` sees the frames in order. It returns one body, a list of them, or None. A frame with
    nobody in it gives one row of NaN. The default is the detector of the `video` extra.
    """
    footage = open_footage(source, fps=fps)
    fps = footage.labels.get("fps")
    find = detector or installed_detector(is_video=fps is not None)
    sizes = set()

    def look(_: int, frame: np.ndarray) -> Sequence[Body]:
        sizes.add((frame.shape[1], frame.shape[0]))
        found = find(_rgb(frame))
        bodies = found if isinstance(found, Sequence) else [{} if found is None else found]
        return bodies or [{}]

    found = footage.each(look, "Detecting keypoints", in_order=True)
    keypoints, values = _table([body for bodies in found for body in bodies])
    frame = np.repeat(np.arange(len(found)), [len(bodies) for bodies in found])
    labels: dict[str, Any] = {k: v[frame] for k, v in footage.labels.items() if np.ndim(v)}
    if fps is None:  # folders of stills are no tracks
        labels.pop("clip", None)
    poses = Poses(
        values[..., :2],
        keypoints,
        confidence=np.where(np.isnan(values).any(axis=2), 0, values[..., 2]),
        min_confidence=MIN_CONFIDENCE,
        frame=frame,
        fps=fps,
        edges=Layout("detected", keypoints).edges,
        units="px",
        image_size=sizes.pop() if len(sizes) == 1 else None,
        files=footage.files,
        notes=footage.notes,
        **labels,
    )
    if fps is None or len(frame) == len(found):
        return poses
    seen = ~np.isnan(poses.positions).all(axis=(1, 2))
    track = follow(poses.usable()[seen], frame[seen], fps).track
    return poses[seen].replace(individual=person_names(track))


def installed_detector(*, is_video: bool = True) -> Detector:
    """RTMPose if rtmlib is installed, or else the one release of MediaPipe that suits."""
    if util.find_spec("rtmlib"):
        return _rtmpose()
    if util.find_spec("mediapipe") and metadata.version("mediapipe") == MEDIAPIPE_VERSION:
        return _mediapipe(is_video)
    raise InputError(
        "Finding people in video or photos needs a detector. Install one: "
        "pip install 'posekin[video]'"
    )


def _rtmpose() -> Detector:
    import rtmlib

    try:
        with redirect_stdout(sys.stderr):
            models = rtmlib.Body(mode="balanced")
    except OSError as error:
        raise InputError(
            f"rtmlib could not fetch its weights, which it does once ({error}). Try again online."
        ) from error

    def find(frame: np.ndarray) -> list[Body]:
        picture = cv2.cvtColor(frame, cv2.COLOR_RGB2BGR)
        boxes = models.det_model(picture)
        if not len(boxes):  # rtmlib would invent a person who fills the picture
            return []
        bodies = np.dstack(models.pose_model(picture, bboxes=boxes))
        return [dict(zip(LAYOUTS["coco17"].keypoints, body, strict=True)) for body in bodies]

    return find


def _mediapipe(is_video: bool) -> Detector:
    from mediapipe.python.solutions.pose import Pose

    # Complexity 1 is the model in the wheel. Its smoothing would lag, and assumes 30 Hz.
    model = Pose(static_image_mode=not is_video, model_complexity=1, smooth_landmarks=False)

    def find(frame: np.ndarray) -> Body | None:
        height, width, _ = frame.shape
        if not (found := model.process(frame).pose_landmarks):
            return None
        points = [(p.x * width, p.y * height, p.visibility) for p in found.landmark]
        return dict(zip(LAYOUTS["mediapipe"].keypoints, points, strict=True))

    return find


def _rgb(frame: np.ndarray) -> np.ndarray:
    if frame.dtype != np.uint8:
        frame = cv2.convertScaleAbs(frame, alpha=255 / (float(frame.max()) or 1))
    return cv2.cvtColor(frame, cv2.COLOR_GRAY2RGB) if frame.ndim == 2 else frame


def _table(bodies: list[Any]) -> tuple[tuple[str, ...], np.ndarray]:
    """The names that occur, and (n, K, 3) x, y and confidence."""
    try:
        names = tuple(dict.fromkeys(name for body in bodies for name in body.keys()))  # noqa: SIM118
        rows = [[(*body.get(name, [np.nan] * 2), 1.0)[:3] for name in names] for body in bodies]
        values = np.array(rows, float).reshape(len(bodies), len(names), 3)
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(
            "A detector must return {name: (x, y)} or {name: (x, y, confidence)}, a list of "
            f"these, or None ({error})."
        ) from error
    if not names:
        raise InputError(
            "The detector found nobody in any frame. For masks or animals, give a --model from "
            "`posekin train --features silhouette`."
        )
    return names, values
