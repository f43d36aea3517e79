"""What every writer shares: guarding the inputs, a file per body, and saying what is lost."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from posekin.errors import InputError
from posekin.formats.catalogue import Format
from posekin.formats.options import WriteOptions
from posekin.formats.text import plain_names
from posekin.poses.poses import Poses
from posekin.poses.tracking import bodies
from posekin.progress import tracked
from posekin.storage.archive import FilePath
from posekin.wording import counted, listed

_IN_WORDS = {
    "confidence": "confidence",
    "fps": "the frame rate",
    "units": "units",
    "up": "the up axis",
    "image_size": "the image size",
    "hypotheses": "the other hypotheses",
    "std": "error bars",
    "unfamiliar": "the marks on unfamiliar frames",
    "changed": "the marks on changed points",
    "suspicion": "the suspicion of each point",
    "contact": "contact with the floor",
}


def protect(outputs: Iterable[FilePath], inputs: Iterable[FilePath]) -> None:
    """Refuse to write over an input, under any of its names, or over a frame of one."""
    taken = {_identity(path) for path in map(Path, inputs) if path.exists()}
    for output in filter(Path.exists, map(Path, outputs)):
        is_frame = output.suffix in (".json", ".txt") and _identity(output.parent) in taken
        if is_frame or _identity(output) in taken:
            raise InputError(f"{output} is an input, which is never overwritten. Choose another.")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def losses(poses: Poses, target: Format) -> list[str]:
    """A sentence on what `poses` have and a new `target` file cannot keep."""
    held = (name for name in _IN_WORDS if getattr(poses, name) is not None)
    implied = ("units",) * (poses.units == "px")
    lost = [_IN_WORDS[name] for name in held if name not in target.keeps + implied]
    return [f"{target.title} cannot keep {listed(lost, len(lost))}; .npz can."] if lost else []


def write_bodies(poses: Poses, path: Path, target: Format, options: WriteOptions) -> list[str]:
    """Write the most prominent body at `path`, and each other beside it under its own name."""
    from posekin.formats.mocap.placing import on_one_floor, refuse_unfamiliar
    from posekin.formats.mocap.resampling import evenly

    if not options.force:
        refuse_unfamiliar(poses, target.title)
    poses, notes = on_one_floor(poses, target.name)
    poses = poses.replace(hypotheses=None, weights=None)
    everyone, present = bodies(poses), ~np.isnan(poses.positions).all(axis=(1, 2))
    found = [body for body in everyone if present[body[1]].any()] or everyone[:1]
    if len(found) < len(everyone):
        notes.append(f"Left out {counted(len(everyone) - len(found), 'track')} with no points.")
    labels = plain_names((name[:80].lower().strip("./") for name, _ in found), r"[^\w-]")
    paths = [path] + [path.with_stem(f"{path.stem}_{label}") for label in labels[1:]]
    for (_, rows), place in tracked(zip(found, paths, strict=True), "Writing", len(found)):
        body = poses if np.array_equal(rows, np.arange(len(poses))) else poses[rows]
        body, timing = evenly(body)
        notes += timing + target.module.write(body, place, options)
    if len(found) > 1:
        notes.append(
            f"{target.title} holds one body: {path.name} has {found[0][0]}, the most prominent, "
            f"and {counted(len(found) - 1, 'other track')} went beside it "
            f"({listed((place.name for place in paths[1:]), 3)})."
        )
    return notes


def believable(poses: Poses, edited: np.ndarray, floor: float) -> Poses:
    """`poses` with enough confidence in the `edited` points that they read back as present."""
    if poses.confidence is None:
        return poses
    floor = max(floor, poses.min_confidence)
    doubted = edited & ~(poses.confidence >= floor) & ~np.isnan(poses.positions).any(axis=2)
    return poses.replace(confidence=np.where(doubted, floor, poses.confidence))
