"""C3D: a header block, parameters, then each frame's points and analog samples in binary."""

import struct
from pathlib import Path

import numpy as np

from posekin.errors import InputError
from posekin.formats.mocap.c3d_parameters import BLOCK, Parameters, Value, packed
from posekin.formats.mocap.placing import in_metric_units, unit_named
from posekin.formats.options import ReadOptions, WriteOptions
from posekin.formats.text import plain_names
from posekin.poses.poses import UP_AXES, Poses
from posekin.poses.source import Source
from posekin.wording import counted, listed

_FULL = 2**16 - 1  # where a 16-bit frame number stops counting
_NOT_PLACES = ("ANGLES", "FORCES", "MOMENTS", "POWERS", "SCALARS", "REACTIONS")
_SIDEWAYS = {"x": "+Y", "y": "+X", "z": "+X"}
_LONGEST_LABEL = 100  # bytes: 255 of them must fit in one parameter


class _File:
    """A file's bytes, and views of them. A negative `scale` means floats.

    `frames` is (n, words): the points' four words each, and then the analog samples. `points` is
    the former, as (n, points, 4): x, y, z, and the cameras with the residual.
    """

    def __init__(self, path: Path) -> None:
        self.data = data = np.fromfile(path, "u1")
        if len(data) < BLOCK or data[1] != 0x50:
            raise InputError("It has no C3D header: the file is cut short, or is not C3D.")
        self.parameters = parameters = Parameters(data)
        processor, number = parameters.processor, parameters.number
        words = data[:24].view(processor.word("u2")).tolist()
        floats = np.nan_to_num(processor.decoded(data[:24].view(processor.word("f4"))))
        scale, rate = number("POINT:SCALE") or floats[3], number("POINT:RATE") or floats[5]
        n_points = int(number("POINT:USED")) or words[1]
        n_analog = int(number("ANALOG:USED")) * words[9]
        n_analog = n_analog if n_analog % 2**16 == words[2] else words[2]
        start = BLOCK * ((words[8] or int(number("POINT:DATA_START"))) - 1)
        if not (n_points or number("ROTATION:USED")) or not scale or start < BLOCK:
            raise InputError("It holds no points, or its header is damaged.")
        word = processor.word("f4" if scale < 0 else "i2")
        stride = word.itemsize * (4 * n_points + n_analog)
        first, n = _frame_range(parameters, words[3], words[4], data[start:], stride)
        if n <= 0:
            raise InputError("It holds no frames.")
        if stride and (room := max(len(data) - start, 0) // stride) < n:
            last = first + n - 1
            raise InputError(f"It is cut short in frame {first + room:,} of {first:,} to {last:,}.")
        self.frames = data[start : start + n * stride].view(word).reshape(n, -1 if stride else 0)
        self.points = self.frames[:, : 4 * n_points].reshape(n, n_points, 4)
        self.scale, self.rate = float(scale), float(f"{rate:.7g}")
        self.first, self.start, self.n_points = first, start, n_points

    def joints(self) -> tuple[list[str], np.ndarray]:
        """The names of Theia's segments, and their origins (n, J, 4) with a reliability."""
        parameters, n = self.parameters, len(self.frames)
        used, ratio = (max(int(parameters.number(f"ROTATION:{x}")), 1) for x in ("USED", "RATIO"))
        start = BLOCK * (int(parameters.number("ROTATION:DATA_START")) - 1)
        words = self.data[start : start + 4 * 17 * used * ratio * n]  # a 4 x 4 matrix by columns
        stored = words.view(parameters.processor.word("f4")).reshape(n, ratio, used, 17)
        labels = [x.removesuffix("_4X4") for x in parameters.texts("ROTATION:LABELS")[:used]]
        chosen = [i for i, label in enumerate(labels) if label != "worldbody"]
        origins = parameters.processor.decoded(stored[:, 0][..., [12, 13, 14, 16]])
        return plain_names(labels[i] for i in chosen), origins[:, chosen]

    def markers(self) -> tuple[list[str], list[int], list[str]]:
        """The names and indices of the points that are places, and the names of the others."""
        labels = self.parameters.texts("POINT:LABELS")[: self.n_points]
        labels += [""] * (self.n_points - len(labels))
        outputs = {x for kind in _NOT_PLACES for x in self.parameters.texts(f"POINT:{kind}") if x}
        chosen = [i for i, label in enumerate(labels) if label not in outputs]
        names = plain_names((labels[i] or f"point{i + 1}" for i in chosen), r"[\x00-\x1f]")
        return names, chosen, [label for label in labels if label in outputs]


def _frame_range(
    parameters: Parameters, first: int, last: int, data: np.ndarray, stride: int
) -> tuple[int, int]:
    """The first frame's number, and the count. Makers differ on how to count past 65,535."""
    long_first, long_last = (parameters.count(f"TRIAL:ACTUAL_{x}_FIELD") for x in ("START", "END"))
    if long_last >= max(_FULL, long_first):
        return long_first, long_last - long_first + 1
    if (n := int(max(map(parameters.number, ("POINT:LONG_FRAMES", "POINT:FRAMES"))))) > _FULL:
        return first, n
    if last == _FULL and "ROTATION:DATA_START" not in parameters.named:
        padding = len(data[-BLOCK:]) - len(np.trim_zeros(data[-BLOCK:], "b"))
        last = max(last, first - 1 + min(len(data), len(data) - padding + stride - 1) // stride)
    return first, last - first + 1


def read(path: Path, options: ReadOptions) -> Poses:
    """The markers. A negative residual marks a gap. Angles, forces and the like are left out."""
    file = _File(path)
    parameters, notes = file.parameters, []
    names, chosen, outputs = file.markers()
    stored = file.points[:, chosen] if outputs else file.points
    words = parameters.processor.decoded(stored) if file.scale < 0 else stored
    if not file.n_points:
        names, words = file.joints()
        notes.append("There are no markers, so each segment's origin is a keypoint, in Theia's mm.")
    positions = np.empty((*words.shape[:2], 3))
    with np.errstate(invalid="ignore"):
        for axis in range(3):
            positions[..., axis] = words[..., axis]
        if file.scale > 0 and file.n_points:
            positions *= file.scale
        total = positions[..., 0] + positions[..., 1] + positions[..., 2]
    positions[(words[..., 3] < 0) | ~np.isfinite(total)] = np.nan
    if outputs:
        notes.append(f"Left out, as a model's outputs and not places: {listed(outputs)}.")
    if n_analog := int(parameters.number("ANALOG:USED")):
        notes.append(f"Only C3D output keeps the file's {counted(n_analog, 'analog channel')}.")
    frame = file.first + np.arange(len(positions))
    return Poses(
        positions,
        names,
        fps=file.rate if file.rate > 0 else None,
        clip=None if file.rate > 0 else np.zeros(len(frame), int),
        frame=frame,
        time=(frame - 1) / file.rate if file.rate > 0 else None,
        units=unit_named(parameters.text("POINT:UNITS")) or (None if file.n_points else "mm"),
        up=_up(parameters, positions),
        notes=tuple(notes),
    )


def _up(parameters: Parameters, positions: np.ndarray) -> str | None:
    """Y_SCREEN is a hint for viewers. Many leave it at +Y, and Qualisys points it downward."""
    up = parameters.text("POINT:Y_SCREEN").lower().removeprefix("+")
    if up in UP_AXES and parameters.text("MANUFACTURER:SOFTWARE") == "posekin":
        return up
    if up not in UP_AXES or up.endswith("y"):
        return None
    heights = positions[:: 1 + len(positions) // 1000, :, "xyz".index(up[-1])]
    return up[-1] if (heights > 0).sum() > (heights < 0).sum() else up


def write(poses: Poses, path: Path, options: WriteOptions) -> list[str]:
    """Write Intel floats. A residual of zero marks the points that were repaired or lifted."""
    poses, notes = in_metric_units(poses, "C3D")
    cut = (x.encode()[:_LONGEST_LABEL].decode(errors="ignore").strip() for x in poses.keypoints)
    names = plain_names(cut, r"[\x00-\x1f\x7f]")
    if renamed := [name for name in names if name not in poses.keypoints]:
        notes.append(f"{counted(len(renamed), 'point')} renamed, to suit C3D: {listed(renamed)}.")
    first = 1 if poses.frame is None else int(poses.frame[0] // max(1, np.ptp(poses.frame[:2])))
    if not 0 < first < 2**32 - len(poses):
        notes.append(f"C3D counts frames from 1, so frame {first} is its frame 1.")
        first = 1
    points = np.ones((*poses.positions.shape[:2], 4), "<f4")
    points[..., :3] = poses.usable()
    if poses.std is not None:
        points[..., 3] = 0
    elif poses.changed is not None:
        points[..., 3] = np.logical_not(poses.changed)
    points[np.isnan(points[..., 0])] = 0, 0, 0, -1
    scale = -float(max(points.max(), -points.min(), 1)) / 32000
    with path.open("wb") as output:
        output.write(_head(poses, names, first, scale))
        points.tofile(output)
        output.write(bytes(-points.nbytes % BLOCK))
    return notes


def _head(poses: Poses, names: list[str], first: int, scale: float) -> bytes:
    """The header block and the parameters."""
    n, rate, last = len(poses), float(poses.fps or 0), first + len(poses) - 1
    point: dict[str, Value] = {"USED": len(names), "FRAMES": min(n, _FULL), "DATA_START": 0}
    point |= {"SCALE": scale, "RATE": rate, "UNITS": str(poses.units)}
    if n > _FULL:
        point["LONG_FRAMES"] = float(n)
    if poses.up:
        point["X_SCREEN"] = _SIDEWAYS[poses.up[-1]]
        point["Y_SCREEN"] = poses.up.upper().rjust(2, "+")
    for number, start in enumerate(range(0, len(names), 255), 1):
        some, suffix = names[start : start + 255], str(number) * (number > 1)
        point |= {f"LABELS{suffix}": some, f"DESCRIPTIONS{suffix}": [""] * len(some)}
    ends = {"ACTUAL_START_FIELD": first, "ACTUAL_END_FIELD": last}
    groups: dict[str, dict[str, Value]] = {
        "POINT": point,
        "ANALOG": {"USED": 0, "RATE": 0.0, "GEN_SCALE": 1.0, "SCALE": np.zeros(0),
                   "OFFSET": np.zeros(0, int), "LABELS": [], "DESCRIPTIONS": [], "UNITS": []},
        "FORCE_PLATFORM": {"USED": 0},
        "TRIAL": {name: np.array(divmod(end, 2**16)[::-1]) for name, end in ends.items()},
        "MANUFACTURER": {"SOFTWARE": "posekin"},
    }  # fmt: skip
    point["DATA_START"] = start = 2 + len(packed(groups)) // BLOCK
    numbers = (len(names), 0, *_short_range(first, n), 0, scale, start, 0, rate)
    return struct.pack("<BB5HfHHf", 2, 0x50, *numbers).ljust(BLOCK, b"\0") + packed(groups)


def _short_range(first: int, n: int) -> tuple[int, int]:
    """The header's first and last frame, which should span `n` even if the numbers are too high."""
    first = first if first + n <= _FULL else 1
    return first, min(first + n - 1, _FULL)


def patch(poses: Poses, source: Source, path: Path) -> list[str]:
    """The source's own bytes, but for the edited points and the count of frames."""
    file = _File(source.path)
    if not file.n_points or (file.parameters.number("ROTATION:USED") and not source.is_whole):
        note = "The source could not be edited in place, so only its points were kept."
        return [note, *write(poses, path, WriteOptions())]
    rows, keypoints = np.nonzero(source.edited(poses))
    places = poses.positions[rows, keypoints] / (file.scale if file.scale > 0 else 1)
    words = np.column_stack([places, np.zeros(len(places))])
    words[np.isnan(places).any(axis=1)] = 0, 0, 0, -1
    if file.scale > 0 and np.abs(words).max(initial=0) > 2**15 - 1:
        raise InputError(
            f"An edited point lies beyond {file.scale * 2**15:.4g}, the most that the integers of "
            f"{source.path.name} can hold. Write .trc or .npz."
        )
    stored = file.parameters.processor.encoded(words) if file.scale < 0 else words.round()
    file.points[source.rows[rows], np.array(file.markers()[1])[keypoints]] = stored
    if source.is_whole:
        file.data.tofile(path)
        return []
    first, n = file.first + int(source.rows[0]), len(poses)
    file.data[6:10].view(file.parameters.processor.word("u2"))[:] = _short_range(first, n)
    counts = {"POINT:FRAMES": n, "POINT:LONG_FRAMES": n}
    counts |= {"TRIAL:ACTUAL_START_FIELD": first, "TRIAL:ACTUAL_END_FIELD": first + n - 1}
    for name, value in counts.items():
        file.parameters.recount(name, value)
    frames = file.frames[source.rows].tobytes()
    path.write_bytes(file.data[: file.start].tobytes() + frames + bytes(-len(frames) % BLOCK))
    return []
