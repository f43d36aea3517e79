"""Acclaim motion (.amc), with the skeleton (.asf) that lies beside it."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from posekin.body.rig import rotations as rot
from posekin.errors import InputError
from posekin.formats.detect import companions
from posekin.formats.mocap import numberlines
from posekin.formats.mocap.rigged import poses_of
from posekin.formats.options import ReadOptions
from posekin.formats.text import plain_names
from posekin.poses.poses import Poses
from posekin.poses.rig import MAX_JOINTS, Rig
from posekin.wording import listed

_USUAL_FPS = 120.0
_METRES_PER_INCH = 0.0254


class _Bone(NamedTuple):
    """`vector` (3,) is the bone at rest, or the root's place. `dofs` turn on `axes` (3, 3, 1)."""

    vector: np.ndarray
    axes: np.ndarray
    dofs: list[str]


def read(path: Path, options: ReadOptions) -> Poses:
    """A keypoint where each bone starts, under its name, and one at each tip. In metres, y up."""
    lines = numberlines.read_lines(path)
    asf = _skeleton_file(path, b"".join(lines[:5]).decode(errors="replace"))
    try:
        rig, bones, metres, in_radians = _read_skeleton(asf)
    except (ValueError, LookupError) as error:
        raise InputError(f"Its skeleton, {asf}, is damaged or cut short ({error}).") from error
    frames, rows, flags = _split(lines)
    if strangers := [name for name in rows if name not in bones]:
        raise InputError(
            f"Line {rows[strangers[0]][0] + 1:,} moves {strangers[0][:40]!r}, which is no bone of "
            f"{asf.name}. Put the right .asf beside the file."
        )
    in_radians = b":radians" in flags or (in_radians and b":degrees" not in flags)
    channels = []
    for name, bone in bones.items():
        values = np.zeros((len(bone.dofs), len(frames)))
        if name in rows and bone.dofs:
            _check_every_frame(name, rows[name], frames)
            values = numberlines.parse(lines, rows[name], len(bone.dofs)).T
        by_dof = dict(zip(bone.dofs, values, strict=True))
        if name == "root":
            shift = [by_dof.get(f"t{axis}", np.zeros(len(frames))) for axis in "xyz"]
            channels.append((np.array(shift) + bone.vector[:, None]) * metres)
        order = "".join(dof[1] for dof in bone.dofs if dof[0] == "r")
        angles = np.reshape([by_dof[f"r{axis}"] for axis in order], (len(order), len(frames)))
        turn = rot.compose(_turned(bone.axes, order, angles, in_radians), rot.inverse(bone.axes))
        channels.append(np.broadcast_to(rot.euler_angles(turn, "ZXY"), (3, len(frames))))
    poses = poses_of(rig, np.concatenate(channels).T, options.fps or _USUAL_FPS)
    notes = [f"The skeleton is {asf.name}, whose lengths count in inches times its length unit."]
    if not options.fps:
        notes.append(f"AMC states no frame rate; {_USUAL_FPS:g} was assumed. Give --fps if not.")
    numbers = np.array([int(lines[i]) for i in frames], int)
    return poses.replace(frame=numbers, units="m", up="y", files=(asf.absolute(),)).noting(*notes)


def _skeleton_file(path: Path, head: str) -> Path:
    """The .asf whose name starts the motion's, or that the motion names, or the only one."""
    found = companions(path)
    stem = path.stem.lower()
    named = [x for x in found if re.match(rf"{re.escape(x.stem.lower())}($|[^0-9])", stem)]
    cited = [x for x in found if re.search(rf"(?i)[\s/\\]{re.escape(x.name)}", head)]
    if chosen := named or cited or found * (len(found) == 1):
        return max(chosen, key=lambda x: len(x.stem))
    state = f"any of {listed(x.name for x in found)} may be it" if found else "there is none"
    raise InputError(f"An .amc needs its skeleton, and {state}. Put it beside as {path.stem}.asf.")


def _read_skeleton(path: Path) -> tuple[Rig, dict[str, _Bone], float, bool]:
    """The rig, its bones depth first, the metres in a unit of length, and whether in radians."""
    text = b"\n".join(line.partition(b"#")[0] for line in numberlines.read_lines(path))
    parts = re.split(r"(?m)^[ \t]*:(\w+)", text.decode(errors="replace"))
    sections = dict(zip(map(str.lower, parts[1::2]), parts[2::2], strict=True))
    if absent := {"root", "bonedata", "hierarchy"} - sections.keys():
        raise ValueError(f"it has no :{min(absent)}")
    units, root = _fields(sections.get("units", "")), _fields(sections["root"])
    in_radians = units.get("angle", ["deg"])[0].lower().startswith("rad")

    def bone(vector: np.ndarray, axis: list[str], dofs: list[str]) -> _Bone:
        angles = dict(zip("xyz", map(float, axis[:3]), strict=True))
        order = axis[3].lower()
        axes = _turned(rot.IDENTITY, order, np.array([[angles[x]] for x in order]), in_radians)
        return _Bone(vector.reshape(3), axes, [dof.lower() for dof in dofs])

    axis = root.get("orientation", ["0"] * 3) + root.get("axis", ["xyz"])
    bones = {"root": bone(np.array(root.get("position", [0] * 3), float), axis, root["order"])}
    for block in re.split(r"(?im)^[ \t]*begin\b", sections["bonedata"], maxsplit=MAX_JOINTS)[1:]:
        fields = _fields(block)
        name, dofs = fields["name"][0], fields.get("dof", [])
        if not {dof.lower() for dof in dofs} <= {"rx", "ry", "rz"}:
            raise ValueError(f"{name} slides or stretches, and only bones that turn can be read")
        vector = rot.unit(np.array(fields["direction"], float)) * float(fields["length"][0])
        bones[name] = bone(vector, fields["axis"], dofs)
    children: dict[str, list[str]] = defaultdict(list)
    for words in filter(None, map(str.split, sections["hierarchy"].splitlines())):
        children[words[0]] += words[1:]
    if not (unit := float(units.get("length", ["1"])[0])) > 0:
        raise ValueError("its length unit is not positive")
    # A joint at the start of each bone, and an End Site at each tip.
    joints: list[tuple[str, int, np.ndarray, str]] = []
    ordered, metres, stack = {}, _METRES_PER_INCH / unit, [("root", -1, np.zeros(3))]
    while stack:
        name, parent, offset = stack.pop()
        if name not in bones:
            raise ValueError(f"{name} is in :hierarchy twice, or is not in :bonedata")
        ordered[name], here, is_root = bones.pop(name), len(joints), parent < 0
        tip = np.zeros(3) if is_root else ordered[name].vector * metres
        joints.append((name, parent, offset, "xyzZXY" if is_root else "ZXY"))
        if not children[name] and not is_root:
            joints.append((f"{name}_End", here, tip, ""))
        stack += [(child, here, tip) for child in reversed(children[name])]
    if bones:
        raise ValueError(f"{min(bones)} is not in :hierarchy")
    names, parents, offsets, channels = zip(*joints, strict=True)
    posture = np.zeros(3 + 3 * len(ordered))
    rig = Rig(tuple(plain_names(names)), np.array(parents), np.array(offsets), channels, posture)
    return rig, ordered, metres, in_radians


def _fields(text: str) -> dict[str, list[str]]:
    return {words[0].lower(): words[1:] for words in map(str.split, text.splitlines()) if words}


def _turned(axes: np.ndarray, order: str, angles: np.ndarray, in_radians: bool) -> np.ndarray:
    """Acclaim applies the first axis first, so it is the last factor."""
    degrees = np.degrees(angles) if in_radians else angles
    return rot.turned(axes, order[::-1].upper(), degrees[::-1])


def _split(lines: list[bytes]) -> tuple[list[int], dict[str, list[int]], set[bytes]]:
    """The lines that number frames, each bone's lines, and the flags. Cuts the names off."""
    frames, rows, flags = [], defaultdict(list), set()
    for i, line in enumerate(lines):
        words = line.split(None, 1)
        if not words or words[0][:1] == b"#":
            continue
        if words[0][:1] == b":":
            flags.add(words[0].lower())
        elif len(words) == 1 and words[0].isdigit():
            frames.append(i)
        else:
            rows[words[0]].append(i)
            lines[i] = b"".join(words[1:])
    if not frames or not rows:
        raise InputError("There is no numbered frame: the file is cut short, or is not AMC.")
    return frames, {name.decode(errors="replace"): some for name, some in rows.items()}, flags


def _check_every_frame(name: str, rows: list[int], frames: list[int]) -> None:
    counts = np.bincount(np.searchsorted(frames, rows), minlength=len(frames) + 1)
    if counts[0]:
        raise InputError(f"Line {rows[0] + 1:,} comes before the first frame's number.")
    if (wrong := np.flatnonzero(counts[1:] != 1)).size:
        raise InputError(
            f"The frame at line {frames[wrong[0]] + 1:,} has {counts[1 + wrong[0]]} lines for "
            f"{name}: the file is damaged or cut short."
        )
