"""Biovision hierarchy files: a rig, then a line of channel values for each frame."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from posekin.body.rig.character import Character
from posekin.body.rig.kinematics import positions_of
from posekin.body.rig.posing import edit_motion
from posekin.errors import InputError
from posekin.formats.mocap import numberlines
from posekin.formats.mocap.bvh_hierarchy import format_hierarchy, parse_hierarchy
from posekin.formats.mocap.placing import rounded, turned_up
from posekin.formats.mocap.rigged import animated, miss_note, poses_of
from posekin.formats.options import ReadOptions, WriteOptions
from posekin.poses.poses import Poses
from posekin.poses.source import Source
from posekin.wording import counted

_COUNTS = re.compile(
    rb"\s*Frames\s*:?\s*(\d{1,30})\s+Frame\s*Time\s*:?\s*(\d*[.,]?\d+(?:e[-+]?\d{1,2})?)\s*",
    re.IGNORECASE,
)


class _File:
    """A file whose hierarchy is understood. `counts` and `rows` are indices of `lines`."""

    def __init__(self, path: Path, needs_motion: bool = True) -> None:
        self.lines = lines = numberlines.read_lines(path)
        titles = (i for i, line in enumerate(lines) if line.strip().upper() == b"MOTION")
        self.start = next(titles, len(lines))
        if self.start == len(lines) and needs_motion:
            raise InputError("There is no MOTION: the file is cut short, or is not BVH in UTF-8.")
        self.rig = parse_hierarchy(lines[: self.start])
        filled = numberlines.filled_lines(lines, self.start + 1)
        self.counts, self.rows = filled[:2], filled[2:]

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
    file = _File(path)
    if not (counts := _COUNTS.fullmatch(b"".join(file.lines[i] for i in file.counts))):
        raise InputError(f"Frames and Frame Time must follow MOTION, in line {file.start + 1:,}.")
    notes = numberlines.check_count(len(file.rows), int(counts[1]), file.counts[0])
    motion, fps = file.motion(file.rows), _rate(counts[2].replace(b",", b"."))
    if (base := file.base()).any():
        motion += base
        notes.append("The joints' position channels are near zero, so they were added to OFFSET.")
    return poses_of(file.rig, motion, fps, options.up or "y").noting(*notes)


def _character(path: Path) -> Character:
    """The rig of a file that need hold no motion. Its first frame, if any, is its posture."""
    try:
        if path.suffix.lower() != ".bvh":
            raise InputError("It must be a .bvh file. Blender exports an armature as one.")
        file = _File(path, needs_motion=False)
        posture = np.nan_to_num(file.motion(file.rows[:1])).sum(axis=0)
        return Character.of(replace(file.rig, posture=posture))
    except InputError as error:
        raise InputError(f"The rig {path}: {error}") from error


def _rate(frame_time: bytes) -> float | None:
    """Frames per second: a round number, where the digits given cannot tell it from one."""
    seconds = float(frame_time)
    if not seconds:
        return None
    slack = min(10.0 ** -len(frame_time.partition(b".")[2].rstrip(b"0")), 0.025 * seconds)
    rates = (round(1 / seconds, -1), float(round(1 / seconds)))
    near = (rate for rate in rates if rate and abs(1 / rate - seconds) < slack)
    return next(near, float(f"{1 / seconds:.7g}"))


def write(poses: Poses, path: Path, options: WriteOptions) -> list[str]:
    """Write onto the rig asked for, or the poses' own, or else one made for them."""
    onto = _character(Path(options.rig)) if options.rig else None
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


def patch(poses: Poses, source: Source, path: Path) -> list[str]:
    """The source's own text, but for the channels that must change to reach the edited points."""
    if not poses.rig:
        return write(poses, path, WriteOptions())
    file, notes = _File(source.path), []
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
            numberlines.rewrite(file.lines, row, text)
    if not source.is_whole:
        line = file.lines[file.counts[0]]
        file.lines[file.counts[0]] = re.sub(rb"\d+", b"%d" % len(poses), line, count=1)
    numberlines.write_rows(path, file.lines, file.rows, source.rows)
    return notes
