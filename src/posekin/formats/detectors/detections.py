"""From a detector's unnamed, untracked points to `Poses`."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from posekin.errors import InputError
from posekin.formats.interpretation import interpreted
from posekin.formats.options import ReadOptions
from posekin.poses import layouts
from posekin.poses.placeholders import placeholders
from posekin.poses.poses import Poses
from posekin.poses.tracking import follow, person_names

MAX_KEYPOINTS = 10_000
_MIN_CONTINUITY = 0.5  # the share of detections that go on in the next picture, in a video
_NUMBERED = re.compile(r"(.*?)([0-9]{1,18})([^0-9]*)", re.DOTALL)


def split_scores(values: np.ndarray, n_dims: int = 2) -> tuple[np.ndarray, np.ndarray]:
    """Rows of x, y, (z,) score as positions and confidence. All zero means missing."""
    if values.shape[1] % (n_dims + 1):
        raise InputError(f"A pose lists {values.shape[1]} values, not {n_dims + 1} for each point.")
    points = values.reshape(len(values), -1, n_dims + 1)
    positions, confidence = points[..., :n_dims].copy(), points[..., n_dims].copy()
    unsure = np.nonzero(confidence <= 0)
    at_origin = ~positions[unsure].any(axis=1)
    positions[unsure[0][at_origin], unsure[1][at_origin]] = np.nan
    return positions, confidence


def identities(numbers: Sequence[object]) -> np.ndarray | None:
    """A detector's own track numbers, if it gave one to everybody."""
    is_tracked = all(isinstance(number, int) and number >= 0 for number in numbers)
    return np.array(numbers) if is_tracked else None


def unnamed(
    positions: np.ndarray, confidence: np.ndarray | None, options: ReadOptions, insist: bool = True
) -> Poses:
    """Stills, named by the layout that was asked for or that they show.

    They are numbered if no layout has so many points or, unless we `insist`, if none shows.
    """
    n_points = positions.shape[1]
    if n_points > MAX_KEYPOINTS:
        raise InputError(f"A pose has {n_points:,} points; the limit is {MAX_KEYPOINTS:,}.")
    layout = layouts.named("numbered" if options.layout is None else options.layout, n_points)
    units = "px" if positions.shape[2] == 2 else None
    poses = Poses(positions, layout.keypoints, confidence=confidence, units=units)
    poses = poses.replace(min_confidence=options.floor)
    if options.layout is not None:
        return poses.replace(edges=layout.edges)
    sample = interpreted(poses[:: 1 + len(poses) // 1000], options)[0].usable()
    if shown := layouts.recognise(sample, insist):
        note = f"The poses' proportions show the {shown.name} layout; --layout overrules it."
        return poses.replace(keypoints=shown.keypoints, edges=shown.edges).noting(note)
    return poses.noting("The points have no names, so they were numbered. --layout names them.")


def named(poses: Poses, options: ReadOptions) -> Poses:
    """Keypoints that are only numbered take the names of the layout that was given or shows."""
    if len({re.sub(r"\d+", "#", name) for name in poses.keypoints}) > 1:
        return poses
    if poses.n_dims == 3 and poses.units:
        options = replace(options, units=poses.units)
    found = unnamed(poses.positions, poses.confidence, options, insist=False)
    if found.edges is None:
        return poses
    return poses.replace(keypoints=found.keypoints, edges=found.edges).noting(*found.notes)


def in_sequence(
    poses: Poses,
    pictures: Sequence[str],
    picture: np.ndarray,
    options: ReadOptions,
    identity: np.ndarray | None = None,
) -> Poses:
    """`poses` as tracks if their pictures are the frames of videos, and otherwise as stills.

    `pictures` are names in natural order, and `picture` (n,) indexes them. Frames have names that
    differ only in a number, and bodies that stay near where they were.
    """
    stills = poses.replace(frame=picture, image=np.array(pictures)[picture])
    parts = [_NUMBERED.fullmatch(re.sub(r"\.[A-Za-z]\w*$", "", name)) for name in pictures]
    if all(parts):
        stems, video = np.unique([f"{p[1]}#{p[3]}" for p in parts if p], return_inverse=True)
        number = np.array([int(p[2]) for p in parts if p])
        if len(stems) == 1 or 2 * len(stems) <= len(pictures):
            moving = stills.replace(frame=number[picture])
            result = as_tracks(moving, options, identity, video[picture], certain=False)
            if result.is_video:
                return result
    if options.fps:
        return as_tracks(stills, options, identity)
    if len(pictures) == 1:
        return stills
    return stills.noting("The pictures were taken for separate stills. For a video, give --fps.")


def as_tracks(
    poses: Poses,
    options: ReadOptions,
    identity: np.ndarray | None = None,
    video: np.ndarray | None = None,
    certain: bool = True,
) -> Poses:
    """`poses`, which have frame numbers, with a clip and an individual for each body.

    `identity` (n,) is the detector's own tracking, if any, and `video` (n,) numbers the videos.
    Unless it is `certain` that they are frames, poses that do not carry on come back as they are.
    """
    assert poses.frame is not None
    video = np.zeros(len(poses), int) if video is None else video
    if identity is not None:
        who = np.unique(identity, return_inverse=True)[1]
        clip = np.unique(video * len(poses) + who, return_inverse=True)[1]
        if len(np.unique(np.c_[clip, poses.frame], axis=0)) == len(poses):
            return poses.replace(clip=clip, individual=identity.astype(str))
    frame = poses.frame
    if video.any():  # lay the videos end to end, too far apart to be linked
        frame = frame - frame.min() + video * (int(np.ptp(frame)) + 10**6)
    if (floor := options.min_confidence) is None:
        floor = poses.min_confidence or options.floor
    points = poses.replace(min_confidence=floor).usable()
    points[placeholders(poses.positions, poses.confidence)] = np.nan
    doubted = np.isnan(points[..., 0]).all(axis=1)  # entirely, yet it is still somewhere
    points[doubted] = poses.positions[doubted]
    followed = follow(points, frame, options.fps or poses.fps)
    if not (certain or options.fps or followed.continuity >= _MIN_CONTINUITY):
        return poses
    n_tracks = int(followed.track.max()) + 1
    note = f"Detections were followed as {n_tracks:,} tracks; person1 is the most prominent."
    tracks = poses.replace(clip=followed.track, individual=person_names(followed.track))
    return tracks.noting(note) if n_tracks > 1 else tracks
