"""Apply the reading options to what a reader returned."""

import dataclasses
from collections.abc import Iterable

import numpy as np

from posekin.errors import InputError
from posekin.formats.options import ReadOptions
from posekin.poses.poses import Poses
from posekin.poses.tracking import bodies, frames_of
from posekin.wording import listed


def applied(poses: Poses, options: ReadOptions) -> Poses:
    """`poses` as the options describe them, cut down to the rows that they select."""
    return _selected(_renamed(_described(poses, options), options), options)


def _described(poses: Poses, options: ReadOptions) -> Poses:
    names = ("fps", "units", "up", "image_size", "min_confidence")
    fields = {name: value for name in names if (value := getattr(options, name)) is not None}
    notes = []
    if options.fps and poses.labelled and not poses.is_video and poses.n_dims == 2:
        del fields["fps"]
        notes.append("These are labelled pictures, not a video, so --fps was not used.")
    elif options.fps and poses.fps and not np.isclose(options.fps, poses.fps, rtol=1e-3):
        fields["time"] = None
        notes.append(f"The file says {poses.fps:g} frames per second; --fps overrules it.")
    elif poses.fps:
        fields["fps"] = poses.fps
    return poses.replace(**fields, notes=(*poses.notes, *notes))


def _renamed(poses: Poses, options: ReadOptions) -> Poses:
    if options.map:
        _check_known(options.map, poses, "--map")
        names = tuple(options.map.get(name, name) for name in poses.keypoints)
        source = poses.source and dataclasses.replace(poses.source, renamed=names)
        poses = poses.replace(keypoints=names, source=source)
    if options.pairs:
        paired = [(options.map or {}).get(name, name) for pair in options.pairs for name in pair]
        _check_known(paired, poses, "--pairs")
        if len(set(paired)) != 2 * len(options.pairs):
            raise InputError("--pairs takes two keypoints a pair, and each keypoint only once.")
        indices = [poses.keypoints.index(name) for name in paired]
        poses = poses.replace(pairs=np.reshape(indices, (-1, 2)))
    return poses


def _check_known(names: Iterable[str], poses: Poses, option: str) -> None:
    if unknown := [name for name in names if name not in poses.keypoints]:
        raise InputError(
            f"{option} names {listed(unknown)}, but there are {listed(poses.keypoints, 40)}."
        )


def _selected(poses: Poses, options: ReadOptions) -> Poses:
    keep = np.ones(len(poses), bool)
    if options.person is not None:
        keep = _rows_of(str(options.person), poses)
    if options.start is not None or options.end is not None:
        frame = frames_of(poses)
        poses = poses.replace(frame=frame)  # the rows that stay keep their numbers
        first, last = frame[keep].min(), frame[keep].max()
        keep &= frame >= (first if options.start is None else options.start)
        keep &= frame <= (last if options.end is None else options.end)
        if not keep.any():
            raise InputError(f"--start and --end leave nothing of frames {first} to {last}.")
    return poses if keep.all() else poses[keep]


def _rows_of(person: str, poses: Poses) -> np.ndarray:
    if poses.individual is not None and (named := poses.individual.astype(str) == person).any():
        return named
    found = bodies(poses)
    for rank, (name, rows) in enumerate(found, 1):
        if person.lower() in (name.lower(), str(rank)):
            return np.isin(np.arange(len(poses)), rows)
    names = f"one of {listed(name for name, _ in found)}, or " if found[0][0] else ""
    raise InputError(f"There is no individual {person!r}. Give {names}a rank, 1 to {len(found)}.")
