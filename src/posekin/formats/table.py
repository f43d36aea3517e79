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

from posekin.errors import InputError
from posekin.formats.catalogue import Format, format_named, target_of
from posekin.formats.detect import check_readable, format_of, recordings
from posekin.formats.interpretation import interpreted
from posekin.formats.mocap.placing import refuse_unfamiliar
from posekin.formats.options import ReadOptions, WriteOptions
from posekin.formats.output import believable, losses, protect, write_bodies
from posekin.formats.selection import applied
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
        check_readable(path)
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
    with _naming(path, entry):
        poses = entry.module.read(path, options)
        if not poses.positions.size:
            raise InputError(f"{path} holds no poses.")
        poses, scale = interpreted(poses, options)
        source = None if entry.name == "npz" else Source.of(poses, entry.name, path, options, scale)
        poses = poses.replace(
            files=(path.absolute(), *poses.files),
            source=source,
            min_confidence=poses.min_confidence or entry.min_confidence,
        )
        return applied(poses, options)


@contextmanager
def _naming(path: Path, entry: Format) -> Iterator[None]:
    """Make sure that whatever goes wrong with a file names it."""
    try:
        with blaming(path, f"in the {entry.title} format"):
            try:
                yield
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
    if not target.chunked:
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
        beside = sorted(
            path.with_name(made.name) for made in place.parent.iterdir() if made != place
        )
        protect(beside, inputs)
    return Written(target, (path, *beside), tuple(dict.fromkeys(notes)))


def _are_alike(format: str, other: str) -> bool:
    """Whether one format's writer can use what the other's reader kept, such as a scorer."""
    return format == other or {format, other} == {"dlc-csv", "dlc-h5"}


def _write(poses: Poses, path: Path, target: Format, options: WriteOptions) -> list[str]:
    source, notes = poses.source, []
    if not (source and _are_alike(source.format, target.name) and source.describes(poses)):
        source = None
    elif not source.is_on_disk():
        notes.append(f"{source.path} has changed since it was read, so its extras were not copied.")
        source = None
    elif source.positions is None and source.format == target.name:
        whole = replace(source.options, format=source.format, person=None, start=None, end=None)
        source = replace(source, positions=_read_file(source.path, whole).positions)
    poses = poses.replace(source=source, keypoints=source.keypoints if source else poses.keypoints)
    can_patch = source and source.format == target.name and target.editable
    if source and can_patch and source.is_whole:
        poses = believable(poses, source.edited(poses), target.min_confidence)
        if source.scale and source.positions is not None:
            poses = poses.replace(positions=poses.positions / source.scale)
            source = replace(source, positions=source.positions / source.scale)
        return list(target.module.patch(poses, source, path))
    if refusal := target.refusal(poses):
        raise InputError(refusal)
    if not len(poses):
        raise InputError(f"There are no poses to write to {path.name}.")
    if target.one_body and not options.force:
        refuse_unfamiliar(poses, target.title)
    if source and can_patch:
        notes.append(f"With only some of its rows, {source.path.name} was written afresh.")
    if poses.changed is not None and target.name != "npz":
        poses = believable(poses, poses.changed, target.min_confidence)
    if target.one_body:
        notes += write_bodies(poses, path, target, options)
    else:
        notes += target.module.write(poses, path, options)
    return notes + losses(poses, target)
