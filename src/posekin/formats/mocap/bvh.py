"""Biovision hierarchy files: a rig, then a line of channel values for each frame."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from posekin.body.rig.character import Character
from posekin.body.rig.kinematics import positions_of
from posekin.body.rig.posing import edit_motion
from posekin.errors import InputError
from posekin.formats.mocap import numberlines
from posekin.formats.mocap.bvh_hierarchy import format_hierarchy, parse_hierarchy
from posekin.formats.mocap.placing import is_a_stretch, rounded, turned_up
from posekin.formats.mocap.rigged import animated, miss_note, poses_of
from posekin.formats.options import ReadOptions, WriteOptions
from posekin.poses.poses import Poses
from posekin.poses.rig import Rig
from posekin.wording import counted

_COUNTS = re.compile(
    rb"\s*Frames\s*:?\s*(\d{1,30})\s+Frame\s*Time\s*:?\s*(\d*[.,]?\d+(?:e[-+]?\d{1,2})?)\s*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _File:
    """A file whose header is understood. `count_line` and `rows` are indices of `lines`."""

    lines: list[bytes]
    rig: Rig
    count_line: int
    rows: list[int]
    fps: float | None
    notes: list[str]

    @classmethod
    def open(cls, path: Path) -> Self:
        lines = numberlines.read_lines(path)
        start = _motion_line(lines)
        if start == len(lines):
            raise InputError(
                f"There is no MOTION in its {counted(len(lines), 'line')}: the file is cut short, "
                "or is not BVH."
            )
        rig = parse_hierarchy(lines[:start])
        rows = numberlines.filled_lines(lines, start + 1)
        if not (counts := _COUNTS.fullmatch(b"".join(lines[i] for i in rows[:2]))):
            raise InputError(f"Frames and Frame Time must follow MOTION, in line {start + 1:,}.")
        notes = numberlines.check_count(len(rows[2:]), int(counts[1]), rows[0])
        return cls(lines, rig, rows[0], rows[2:], _rate(counts[2].replace(b",", b".")), notes)

    def motion(self, rows: list[int]) -> np.ndarray:
        """The channels' values (n, C) in some of `self.rows`."""
        return numberlines.parse(self.lines, rows, len(self.rig.posture))

    def base(self) -> np.ndarray:
        """(C,) what the file's values count from.

        Position channels replace the offset. A few exporters add them to it, which shows in
        channels that leave every bone with next to no length.
        """
        base = np.zeros(len(self.rig.posture))
        for joint, (axes, columns) in enumerate(self.rig.position_channels):
            if axes and self.rig.parents[joint] >= 0:
                base[columns] = self.rig.offsets[joint, ["xyz".index(axis) for axis in axes]]
        if np.count_nonzero(base) < 2 or not self.rows:
            return 0 * base
        shares = self.motion(self.rows[:1])[0, base != 0] / base[base != 0]
        return base if np.median(np.abs(shares)) < 0.1 else 0 * base


def read(path: Path, options: ReadOptions) -> Poses:
    """The place of every joint and End Site. BVH states neither units nor the up axis."""
    file = _File.open(path)
    motion, notes = file.motion(file.rows), file.notes
    if (base := file.base()).any():
        motion += base
        notes.append("The joints' position channels are near zero, so they were added to OFFSET.")
    return poses_of(file.rig, motion, file.fps, options.up or "y").noting(*notes)


def _character(path: Path) -> Character:
    """The rig of a file that need hold no motion. Its first frame, if any, is its posture."""
    try:
        if path.suffix.lower() != ".bvh":
            raise InputError("It must be a .bvh file. Blender exports an armature as one.")
        lines = numberlines.read_lines(path)
        rig = parse_hierarchy(lines[: (start := _motion_line(lines))])
        if first := numberlines.filled_lines(lines, start)[3:4]:
            posture = numberlines.parse(lines, first, len(rig.posture))[0]
            rig = replace(rig, posture=np.nan_to_num(posture))
        return Character.of(rig)
    except InputError as error:
        raise InputError(f"The rig {path}: {error}") from error


def _motion_line(lines: list[bytes]) -> int:
    return next((i for i, x in enumerate(lines) if x.strip().upper() == b"MOTION"), len(lines))


def _rate(frame_time: bytes) -> float | None:
    """Frames per second: a round number, where the digits given cannot tell it from one."""
    seconds = float(frame_time)
    if not seconds:
        return None
    slack = min(10.0 ** -len(frame_time.partition(b".")[2].rstrip(b"0")), 0.025 * seconds)
    rates = (round(1 / seconds, -1), float(round(1 / seconds)))
    return next(
        (r for r in rates if r and abs(1 / r - seconds) < slack), float(f"{1 / seconds:.7g}")
    )


def write(poses: Poses, path: Path, options: WriteOptions) -> list[str]:
    """Write onto the rig asked for, or what the poses came from, or else a rig made for them."""
    onto = _character(Path(options.rig)) if options.rig else None
    if not onto and poses.source and poses.rig and is_a_stretch(poses.source):
        return _write_back(poses, path)
    poses, notes = turned_up(poses.replace(rig=None) if onto else poses, "bvh")
    if onto and poses.up:  # retargeting turns them again, to the character's up axis
        notes = []
    rig, blocks, more = animated(poses, onto)
    assert poses.fps
    is_angle = np.array([letter.isupper() for letter in "".join(rig.channels)])
    if not onto and rig is not poses.rig:
        rig = replace(rig, offsets=rounded(rig.offsets))
    with path.open("wb") as file:
        counts = f"MOTION\nFrames: {len(poses)}\nFrame Time: {1 / poses.fps:.10f}\n"
        file.write((format_hierarchy(rig) + counts).encode())
        for motion in blocks:
            shifts = rounded(motion[:, ~is_angle])
            motion.round(5, out=motion)[:, ~is_angle] = shifts
            file.writelines(numberlines.formatted(motion, " "))
    return notes + more


def _write_back(poses: Poses, path: Path) -> list[str]:
    """The source's own text, but for the channels that must change to reach the edited points."""
    source = poses.source
    assert source and poses.rig
    file, notes = _File.open(source.path), []
    missing = np.isnan(poses.positions).any(axis=2)
    edited = source.edited(poses)
    if n_removed := int((edited & missing).sum()):
        notes.append(f"BVH has no gaps, so {counted(n_removed, 'removed point')} stayed.")
    if (changed := (edited & ~missing).any(axis=1)).any():
        rows, base = [file.rows[i] for i in source.rows[changed]], file.base()
        old = file.motion(rows)
        start = np.where(np.isnan(old), poses.rig.posture, old + base)
        before = positions_of(poses.rig, start)
        wanted = np.where(missing[changed, :, None], before, poses.positions[changed])
        new = edit_motion(poses.rig, start, wanted)
        notes += miss_note(positions_of(poses.rig, new), wanted, poses.keypoints, poses.units)
        new = np.where(new == old + base, old, (new - base).round(6))
        texts = b"".join(numberlines.formatted(new, " ")).splitlines()
        for row, text in zip(rows, texts, strict=True):
            file.lines[row] = text + numberlines.ending_of(file.lines[row])
    if not source.is_whole:
        line = file.lines[file.count_line]
        file.lines[file.count_line] = re.sub(rb"\d+", b"%d" % len(poses), line, count=1)
    numberlines.write_rows(path, file.lines, file.rows, source.rows)
    return notes
