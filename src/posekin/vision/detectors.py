"""Find keypoints in ordinary video with a 2D detector. Frames never leave the machine."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from posekin.errors import InputError
from posekin.poses.layouts import Layout
from posekin.poses.placeholders import placeholders
from posekin.poses.poses import Poses
from posekin.poses.takeovers import split_takeovers
from posekin.poses.tracking import follow, person_names
from posekin.vision.footage import Footage, Source, as_rgb, open_footage
from posekin.vision.pretrained import Body, Detector, pretrained

MIN_CONFIDENCE = 0.3
_FIRST_BODIES = 8


def detect(
    source: Source, detector: Detector | str | None = None, *, fps: float | None = None
) -> Poses:
    """2D keypoints of everyone in a video, or in pictures, which are stills unless `fps` is given.

    `detector` is "rtmpose", "mediapipe", or by default the first of those that can be had. Or it
    is a function that sees the frames in order, and returns one body, a list of them, or None. A
    frame with nobody in it gives one row of NaN, unless several are seen at once elsewhere.
    """
    return keypoints_in(open_footage(source, fps=fps), detector)


def keypoints_in(
    footage: Footage,
    detector: Detector | str | None,
    meanwhile: Callable[[Poses], object] = lambda _: None,
) -> Poses:
    """`detect`, while another thread gives the first few bodies to `meanwhile`.

    That is for getting the next step ready, so its result and its errors are dropped.
    """
    fps, notes = footage.labels.get("fps"), list[str]()
    if not callable(detector):
        detector, notes = pretrained(detector, is_video=fps is not None)
    find, sizes, first = detector, set(), list[Body]()

    def look(_: int, frame: np.ndarray) -> Sequence[Body]:
        sizes.add(size := (frame.shape[1], frame.shape[0]))
        found = find(as_rgb(frame, brighten_masks=False))
        bodies = found if isinstance(found, Sequence) else [] if found is None else [found]
        if bodies and len(first) < _FIRST_BODIES:
            first.append(bodies[0])
            if len(first) == _FIRST_BODIES:
                helper.submit(lambda: meanwhile(_poses(first, fps, size)))
        return bodies or [{}]

    with ThreadPoolExecutor(1) as helper:
        found = footage.each(look, "Detecting keypoints", in_order=True)
    frame = np.repeat(np.arange(len(found)), [len(bodies) for bodies in found])
    labels: dict[str, Any] = {k: v[frame] for k, v in footage.labels.items() if np.ndim(v)}
    if fps is None:  # folders of stills are no tracks
        labels.pop("clip", None)
    everyone = [body for bodies in found for body in bodies]
    poses = _poses(everyone, fps, sizes.pop() if len(sizes) == 1 else None).replace(
        frame=frame, files=footage.files, notes=(*notes, *footage.notes), **labels
    )
    return poses if fps is None else _followed(poses, frame, len(found))


def _followed(poses: Poses, frame: np.ndarray, n_frames: int) -> Poses:
    """A video's detections, with an individual for each body if there are several."""
    if len(poses) > n_frames:
        seen = ~np.isnan(poses.positions).all(axis=(1, 2))
        track = follow(poses.usable()[seen], frame[seen], poses.fps).track
        return poses[seen].replace(individual=person_names(track))
    split = split_takeovers(poses)
    if split.clip is None or split.clip is poses.clip:
        return split
    return split.replace(clip=poses.clip, individual=person_names(split.clip))


def _poses(bodies: list[Body], fps: float | None, size: tuple[int, int] | None) -> Poses:
    keypoints, values = _table(bodies)
    values[placeholders(values[..., :2], values[..., 2], size)] = np.nan
    return Poses(
        values[..., :2],
        keypoints,
        confidence=np.where(np.isnan(values).any(axis=2), 0, values[..., 2]),
        min_confidence=MIN_CONFIDENCE,
        fps=fps,
        edges=Layout("detected", keypoints).edges,
        units="px",
        image_size=size,
    )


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
