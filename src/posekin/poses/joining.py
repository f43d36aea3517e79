"""Several `Poses` as one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from posekin.errors import InputError
from posekin.poses.poses import AXES, Poses
from posekin.poses.tracking import frames_of


def concatenate(parts: Sequence[Poses]) -> Poses:
    """Pieces of one recording, end to end. What is not per row comes from the first."""
    first = parts[0]
    if any(part.keypoints != first.keypoints for part in parts):
        raise InputError("Only poses with the same keypoints can be joined end to end.")
    arrays = [part.row_arrays() for part in parts]
    joined = {
        name: np.concatenate([each[name] for each in arrays])
        if all(name in each for each in arrays)
        else None
        for name in arrays[0]
    }
    notes = tuple(dict.fromkeys(note for part in parts for note in part.notes))
    files = tuple(dict.fromkeys(file for part in parts for file in part.files))
    return first.replace(**joined, notes=notes, files=files, source=None)


def merge(parts: Sequence[Poses], *, alike: bool = True) -> Poses:
    """Separate recordings, each with clips of its own, over all their keypoints' names.

    With `alike`, they must agree in dimensions, units, up axis and most keypoints.
    """
    if len(parts) == 1:
        return parts[0]
    if alike:
        _check_alike(parts)
    names = tuple(dict.fromkeys(name for part in parts for name in part.keypoints))
    rates = {part.fps for part in parts}
    is_video = any(part.is_video for part in parts)
    scored = any(part.confidence is not None for part in parts)
    named = any(part.individual is not None for part in parts)
    notes = []
    if any(len(part.keypoints) < len(names) for part in parts):
        notes.append("Keypoints that only some of the poses have are missing in the others.")
    if len(rates) > 1:
        notes.append("The files have different frame rates, so the whole has none.")
    aligned, n_clips, next_still = [], 0, 0
    for part in parts:
        n = len(part)
        fields: dict[str, Any] = {"frame": frames_of(part)}
        if is_video:
            clips = np.zeros(n, int) if part.clip is None else part.clip
            clips = np.unique(clips, return_inverse=True)[1] if part.is_video else np.arange(n)
            fields["clip"] = clips + n_clips
            n_clips += int(clips.max(initial=-1)) + 1
        else:  # stills of different files must not seem to share a picture
            fields["frame"] = np.unique(fields["frame"], return_inverse=True)[1] + next_still
            next_still = int(fields["frame"].max(initial=next_still - 1)) + 1
        if len(rates) > 1 and part.fps and part.time is None:
            fields["time"] = fields["frame"] / part.fps
        if scored and part.confidence is None:
            fields["confidence"] = np.ones(part.positions.shape[:2])
        if named and part.individual is None:
            fields["individual"] = np.full(n, "")
        aligned.append(_widened(part.replace(**fields), names))
    sizes = {part.image_size for part in parts}
    whole = concatenate(aligned).replace(
        fps=rates.pop() if len(rates) == 1 else None,
        image_size=sizes.pop() if len(sizes) == 1 else None,
        min_confidence=max(part.min_confidence for part in parts),
        labelled=all(part.labelled for part in parts),
        rig=None,
    )
    return whole.noting(*notes)


def _check_alike(parts: Sequence[Poses]) -> None:
    first = parts[0]
    for part in parts[1:]:
        differences = [
            f"{what} ({getattr(first, name)} and {getattr(part, name)})"
            for name, what in (("n_dims", "dimensions"), ("units", "units"), ("up", "up axis"))
            if getattr(first, name) != getattr(part, name)
        ]
        shared = set(first.keypoints) & set(part.keypoints)
        if 2 * len(shared) < min(len(first.keypoints), len(part.keypoints)):
            differences.append("keypoints")
        if differences:
            which = " and ".join(str(p.files[0]) if p.files else repr(p) for p in (first, part))
            raise InputError(
                f"{which} differ in {differences[0]}, so they cannot be one set of poses. "
                "Take them one at a time (in Python, with read_each)."
            )


def _widened(poses: Poses, names: tuple[str, ...]) -> Poses:
    """`poses` over the keypoints `names`, missing where they lack one."""
    if poses.keypoints == names:
        return poses
    places = np.array([names.index(name) for name in poses.keypoints])
    fields: dict[str, Any] = {"parents": None}
    for name, array in poses.row_arrays().items():
        if "K" in AXES[name]:
            axis = AXES[name].index("K")
            shape = (*array.shape[:axis], len(names), *array.shape[axis + 1 :])
            fields[name] = np.full(shape, np.nan if array.dtype.kind == "f" else 0, array.dtype)
            fields[name][(slice(None),) * axis + (places,)] = array
    for name in ("edges", "pairs"):
        if (links := getattr(poses, name)) is not None:
            fields[name] = places[links]
    return poses.replace(**fields, keypoints=names)
