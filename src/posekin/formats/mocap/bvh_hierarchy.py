"""The HIERARCHY section of a BVH file, to and from a `Rig`."""

import re

import numpy as np

from posekin.errors import InputError
from posekin.formats.text import plain_names
from posekin.poses.rig import MAX_DEPTH, MAX_JOINTS, Rig

_STATEMENT = re.compile(
    r"(?:ROOT|JOINT)[ \t]+(?P<joint>[^{\r\n]*)"
    r"|(?P<end>End[ \t]*Site)[^{\r\n]*"
    r"|OFFSET(?P<offset>(?:\s+[-+]?[\d.,]+(?:e[-+]?\d+)?){3})"
    r"|CHANNELS\s+(?P<count>\d{1,2})(?P<channels>(?:\s+[xyz](?:position|rotation))*)"
    r"|(?P<open>\{)|(?P<close>\})|HIERARCHY|(?P<other>\S+)",
    re.IGNORECASE,
)
_CONTROL = r"[\x00-\x1f\x7f-\x9f\u2028\u2029{}]"


def parse_hierarchy(lines: list[bytes]) -> Rig:
    """The rig that the lines before MOTION declare. An End Site is named after its parent."""
    text = b"\n".join(line.rstrip() for line in lines).decode(errors="replace")
    names: list[str] = []
    parents: list[int] = []
    offsets: list[list[float]] = []
    channels: list[str] = []
    inside: list[int] = []
    start = re.search(r"(?im)^[ \t]*(HIERARCHY|ROOT)\b", text)
    if not start:
        raise InputError("There is no HIERARCHY before MOTION, so this is not a whole BVH file.")

    def fault(found: re.Match[str], what: str) -> InputError:
        return InputError(f"Line {len(text[: found.start() + 1].split(chr(10))):,} {what}.")

    awaited = False  # a joint has been named, and its brace must follow
    for found in _STATEMENT.finditer(text, start.start()):
        kind = found.lastgroup
        needs_joint = kind in ("end", "offset", "channels", "close")
        if kind == "other" or awaited != (kind == "open") or (needs_joint and not inside):
            raise fault(found, f"has {found[0][:40]!r}, which does not belong there")
        awaited = kind in ("joint", "end")
        if awaited:
            if len(inside) >= MAX_DEPTH or len(names) >= MAX_JOINTS:
                raise fault(found, f"passes the limit of {MAX_JOINTS:,} joints, {MAX_DEPTH} deep")
            names.append(f"{names[inside[-1]]}_End" if found["end"] else found["joint"].strip())
            parents.append(inside[-1] if inside else -1)
            offsets.append([0.0] * 3)
            channels.append("")
        elif kind == "open":
            inside.append(len(names) - 1)
        elif kind == "close":
            inside.pop()
        elif kind == "offset":
            try:
                offsets[inside[-1]] = [float(x) for x in found[kind].replace(",", ".").split()]
            except ValueError:
                raise fault(found, "has an OFFSET that is not three numbers") from None
        elif kind == "channels":
            words = found[kind].lower().split()
            if len(set(words)) != len(words) or len(words) != int(found["count"]):
                raise fault(found, "must list as many position and rotation channels as it counts")
            if inside[-1] != len(names) - 1:
                raise fault(found, "lists a joint's CHANNELS after its children")
            channels[-1] = "".join(w[0] if "position" in w else w[0].upper() for w in words)
    if inside or awaited or not any(channels):
        raise InputError("The HIERARCHY is not complete: a brace or the CHANNELS are missing.")
    joints, posture = tuple(plain_names(names, _CONTROL)), np.zeros(sum(map(len, channels)))
    return Rig(joints, np.array(parents), np.array(offsets), tuple(channels), posture)


def format_hierarchy(rig: Rig) -> str:
    """The text before MOTION."""
    names = plain_names(rig.joints, _CONTROL)
    lines = ["HIERARCHY"]
    inside = [-1]

    def close_down_to(parent: int) -> None:
        while inside[-1] != parent:
            inside.pop()
            lines.append("\t" * (len(inside) - 1) + "}")

    for joint, (parent, letters) in enumerate(zip(rig.parents, rig.channels, strict=True)):
        close_down_to(parent)
        indent = "\t" * (len(inside) - 1)
        is_end = parent >= 0 and not letters and not rig.children[joint]
        title = "End Site" if is_end else f"{'ROOT' if parent < 0 else 'JOINT'} {names[joint]}"
        offset = " ".join(np.format_float_positional(x, trim="0") for x in rig.offsets[joint] + 0)
        lines += [indent + title, indent + "{", f"{indent}\tOFFSET {offset}"]
        if not is_end:
            words = [f"{x.upper()}{'rotation' if x.isupper() else 'position'}" for x in letters]
            lines.append(" ".join([f"{indent}\tCHANNELS {len(words)}", *words]))
        inside.append(joint)
    close_down_to(-1)
    return "\n".join(lines) + "\n"
