"""`read` and `write`: any file in the table of formats, to and from `Poses`."""

import functools
import itertools
import os
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from posekin.errors import InputError
from posekin.formats.catalogue import Format, format_named, target_of
from posekin.formats.detect import check_readable, format_of, recordings
from posekin.formats.interpretation import interpreted
from posekin.formats.options import ReadOptions, WriteOptions
from posekin.formats.output import believable, losses, protect, write_bodies
from posekin.formats.selection import applied
from posekin.formats.text import not_utf8
from posekin.poses.joining import concatenate, merge
from posekin.poses.poses import Poses
from posekin.poses.source import Source
from posekin.progress import tracked
from posekin.storage.archive import FilePath, blaming
from posekin.storage.atomic import staged


@dataclass(frozen=True)
class Written:
    """The files that `write` made, the one asked for first, and what it decided or lost."""

    format: Format
    paths: tuple[Path, ...]
    notes: tuple[str, ...]


def read(source: Any, **options: Any) -> Poses:
    """Poses from a file, a folder, several of them, or something in memory.

    In memory: an array, a DataFrame, or MediaPipe's or Ultralytics' results. `ReadOptions` lists
    the options. Whatever had to be assumed is in the result's `notes`.
    """
    if _are_paths(source):
        return merge(list(read_each(source, **options)))
    from posekin.formats.memory import adapt

    parsed = ReadOptions.parse(options)
    return applied(interpreted(adapt(source, parsed), parsed)[0], parsed)


def read_each(paths: FilePath | Iterable[FilePath], **options: Any) -> Iterator[Poses]:
    """One `Poses` for each recording at or under `paths`, whatever their keypoints."""
    parsed = ReadOptions.parse(options)
    found: list[Path] = []
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        is_one = parsed.format is not None and not format_named(parsed.format).suffix
        found += [path] if is_one else recordings(path)
    for path in tracked(found, "Reading", len(found)) if len(found) > 1 else found:
        yield _read_file(path, parsed)


def _are_paths(source: object) -> bool:
    items = source if isinstance(source, list | tuple) and source else [source]
    return all(isinstance(item, str | os.PathLike) for item in items)


def _read_file(path: Path, options: ReadOptions) -> Poses:
    check_readable(path)
    entry = format_named(options.format) if options.format else format_of(path)
    options = replace(options, format=entry.name)
    with _naming(path, entry):
        poses = entry.module.read(path, options)
        if not poses.positions.size:
            raise InputError(f"{path} holds no poses.")
        poses, scale = interpreted(poses, options)
        source = None if entry.name == "npz" else Source.of(poses, entry.name, path, options, scale)
        files, floor = (path.absolute(), *poses.files), poses.min_confidence or options.floor
        poses = poses.replace(files=files, source=source, min_confidence=floor)
        return applied(poses, options)


@contextmanager
def _naming(path: Path, entry: Format) -> Iterator[None]:
    """Make sure that whatever goes wrong with a file names it."""
    try:
        with blaming(path, f"in the {entry.title} format"):
            try:
                yield
            except UnicodeDecodeError as error:
                raise not_utf8(path) from error
            except (struct.error, OverflowError, OSError) as error:
                if getattr(error, "filename", None):  # not damage, but a file that will not open
                    raise
                raise ValueError(error) from error
    except InputError as error:
        if str(path) in str(error):
            raise
        raise InputError(f"{path}: {error}") from error


def write(
    poses: Poses,
    path: FilePath,
    *,
    format: str | None = None,
    inputs: Iterable[FilePath] = (),
    **options: Any,
) -> Written:
    """Write `poses` in the format that `path`'s suffix names, whole or not at all.

    Poses that go back into the format they came from keep everything but the edited points. A
    one-body format gets the most prominent body at `path` and the others beside it. Neither
    `inputs` nor the files that the poses were read from are ever overwritten.
    """
    if not isinstance(poses, Poses):
        raise InputError(f"write takes Poses, then a path; it got a {type(poses).__name__} first.")
    target, parsed = target_of(path, format, poses), WriteOptions(**options)
    if parsed.rig and target.name != "bvh":
        raise InputError(f"--rig is for BVH output, and {path} is {target.title}.")
    inputs = [*inputs, parsed.rig] if parsed.rig else inputs
    make = functools.partial(_write, poses, target=target, options=parsed)
    return _publish(Path(path), target, [*poses.files, *inputs], make)


def write_chunks(
    chunks: Iterable[Poses],
    path: FilePath,
    *,
    format: str | None = None,
    inputs: Iterable[FilePath] = (),
) -> Written:
    """Write pieces of one recording. For .npz and CSV, one piece is in memory at a time."""
    target, rest = target_of(path, format), iter(chunks)
    first = next(rest, None)
    if first is None:
        raise InputError(f"There are no poses to write to {path}.")
    if not hasattr(target.module, "write_chunks"):
        return write(concatenate([first, *rest]), path, format=format, inputs=inputs)

    def make(place: Path) -> list[str]:
        target.module.write_chunks(itertools.chain([first], rest), place)
        return losses(first, target)

    return _publish(Path(path), target, [*first.files, *inputs], make)


def _publish(
    path: Path, target: Format, inputs: list[FilePath], make: Callable[[Path], list[str]]
) -> Written:
    protect([path], inputs)
    with staged(path) as place:
        notes = make(place)
        beside = sorted(path.with_name(x.name) for x in place.parent.iterdir() if x != place)
        protect(beside, inputs)
    return Written(target, (path, *beside), tuple(dict.fromkeys(notes)))


def _write(poses: Poses, path: Path, target: Format, options: WriteOptions) -> list[str]:
    source, notes = poses.source, []
    # DeepLabCut's two formats can use what the other's reader kept, which is the scorer.
    alike = ("dlc-csv", "dlc-h5") if target.name.startswith("dlc") else (target.name,)
    if not (source and source.format in alike and source.describes(poses)):
        source = None
    elif not source.is_on_disk():
        notes.append(f"{source.path} has changed since it was read, so its extras were not copied.")
        source = None
    poses = poses.replace(source=source, keypoints=source.keypoints if source else poses.keypoints)
    is_recast = target.one_body and (options.rig or options.marker_names)
    if source and source.format == target.name and target.editable and not is_recast:
        # The header of a file of one body fits any stretch of its frames.
        is_stretch = len(poses) > 0 and (np.diff(source.rows) == 1).all()
        if source.is_whole or (target.one_body and is_stretch):
            return _patch(poses, source, path, target)
        notes.append(f"With only some of its rows, {source.path.name} was written afresh.")
    if refusal := target.refusal(poses):
        raise InputError(refusal)
    if not len(poses):
        raise InputError(f"There are no poses to write to {path.name}.")
    if poses.changed is not None and target.name != "npz":
        poses = believable(poses, poses.changed, target.min_confidence)
    if target.one_body:
        notes += write_bodies(poses, path, target, options)
    else:
        notes += target.module.write(poses, path, options)
    return notes + losses(poses, target)


def _patch(poses: Poses, source: Source, path: Path, target: Format) -> list[str]:
    """Copy the source's file with the edited points changed, in the units that it has."""
    if (before := source.positions) is None:
        whole = replace(source.options, person=None, start=None, end=None)
        before = _read_file(source.path, whole).positions
    if source.scale:
        poses = poses.replace(positions=poses.positions / source.scale)
        before = before / source.scale
    source = replace(source, positions=before)
    poses = believable(poses, source.edited(poses), target.min_confidence)
    return target.module.patch(poses, source, path) + losses(poses, target) * target.one_body
