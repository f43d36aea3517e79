"""A table with one row of column names, wide (nose_x, nose_y...) or long (keypoint, x, y)."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from posekin.errors import InputError
from posekin.formats.columns import Columns, Label, blank_placeholders, frame_numbers
from posekin.formats.detections import MAX_KEYPOINTS, as_tracks, in_pixels
from posekin.formats.grid import in_order_of_appearance
from posekin.formats.options import ReadOptions
from posekin.formats.text import listed
from posekin.poses import layouts
from posekin.poses.poses import Poses
from posekin.poses.tracking import moves_smoothly

_MAX_SPARSENESS = 200  # points that a long table may leave missing for each that it lists

# Column names, without case, spaces or punctuation. The first that a table has is used.
_ROLES = {
    "frame": "frame frameidx frameindex frameid framenumber framenum frameno fnum frames",
    "time": "time times timesec t seconds timestamps",
    "milliseconds": "timems timestampms",
    "still": "still",
    "unfamiliar": "unfamiliar",
    "individual": "individual individuals person personid track trackid animal animalid identity",
    "clip": "clip video trial sequence",
    "image": "image imagename imageid img filename picture specimen",
    "keypoint": "keypoint keypoints keypointname bodypart bodyparts joint jointname landmark "
    "landmarkname marker markername node part point name landmarkid keypointid jointid",
}
TEXT_ROLES = ("individual", "clip", "image", "keypoint")
_CONFIDENCE = "confidence|conf|likelihood|score|visibility|vis|probability|prob|c|p|v"
_QUANTITY = rf"(?P<quantity>std_[xyz]|[xyz]|changed|{_CONFIDENCE})"
_UNITS = re.compile(r"(?i)[ _]*[(\[](px|pixels?|mm|cm|m)[)\]]$")
_SPELLINGS = [
    re.compile(pattern, re.IGNORECASE | re.DOTALL)
    for pattern in (
        rf"(?P<keypoint>){_QUANTITY}",
        rf"(?P<keypoint>.+?)[ _.:/\[(-]{_QUANTITY}[\])]?",
        rf"{_QUANTITY}[ _.:/-](?P<keypoint>.+)",
        rf"{_QUANTITY}(?P<keypoint>\d+)",
        r"(?P<keypoint>.+?)(?P<quantity>[xyz]|confidence|score|likelihood|visibility)",
    )
]


@dataclass(frozen=True)
class Header:
    """What each column holds. In a long table `columns` has one keypoint, with no name."""

    columns: Columns
    roles: dict[str, int]
    units: str | None
    unused: list[str]

    @classmethod
    def of(cls, names: Sequence[str]) -> Self | None:
        """None if no two names are the x and y of one point."""
        plain = [re.sub(r"[\W_]", "", name).lower() for name in names]
        roles = {}
        for role, spellings in _ROLES.items():
            for spelling in [word for word in spellings.split() if word in plain][:1]:
                roles[role] = plain.index(spelling)
        labels = _labels({j: n for j, n in enumerate(names) if j not in roles.values()})
        bare = {j: label for j, label in labels.items() if not label[1]}
        is_long = "keypoint" in roles and {"x", "y"} <= {label[2] for label in bare.values()}
        labels = bare if is_long else {j: labels[j] for j in labels.keys() - bare.keys()}
        if not {"x", "y"} <= {label[2] for label in labels.values()}:
            return None
        if not is_long:
            roles.pop("keypoint", None)
        columns = Columns.of(dict(sorted(labels.items())))
        stated = _UNITS.search(names[columns.where["x"][0, 0]])
        units = stated and re.sub("pixels?", "px", stated[1].lower())
        used = {*columns.used, *roles.values()}
        return cls(columns, roles, units, [n for j, n in enumerate(names) if n and j not in used])

    @property
    def numeric(self) -> list[int]:
        """The columns to read as numbers."""
        return self.columns.used + [j for role, j in self.roles.items() if role not in TEXT_ROLES]

    @property
    def textual(self) -> list[int]:
        """The columns to read as text."""
        return [j for role, j in self.roles.items() if role in TEXT_ROLES]


def _labels(names: dict[int, str]) -> dict[int, Label]:
    """The keypoint and quantity in each name that has them."""
    labels, joined_up = {}, set()
    for column, name in names.items():
        for spelling in _SPELLINGS:
            if found := spelling.fullmatch(_UNITS.sub("", name)):
                quantity = found["quantity"].lower()
                quantity = "confidence" if re.fullmatch(_CONFIDENCE, quantity) else quantity
                labels[column] = ("", found["keypoint"], quantity)
                if spelling is _SPELLINGS[-1]:
                    joined_up.add(column)
                break
    every = set(labels.values())
    for column in joined_up:  # "index" is no x, for there is no "indey"
        if not {("", labels[column][1], axis) for axis in "xy"} <= every:
            del labels[column]
    return labels


@dataclass(frozen=True)
class Reading:
    """Poses, the table's row for each point of a long table (n, K), and pixels per table unit."""

    poses: Poses
    cells: np.ndarray | None
    scale: tuple[int, int] | None


def poses_of(
    header: Header,
    numbers: np.ndarray,
    texts: dict[int, np.ndarray],
    options: ReadOptions,
    lines: np.ndarray | None = None,
) -> Reading:
    """Poses from a table's columns. `lines` name its rows in messages."""
    about = {
        role: texts[j] if role in TEXT_ROLES else numbers[:, j].copy()
        for role, j in header.roles.items()
    }
    for role in {"frame", "still"} & about.keys():
        about[role] = frame_numbers(about[role], lines)
    if "milliseconds" in about:
        about.setdefault("time", about.pop("milliseconds") / 1000)
    if "time" in about and np.isnan(about["time"]).any():
        del about["time"]
    columns, names, cells = header.columns, header.columns.keypoints, None
    if "keypoint" in about:
        names, cells, first = _pivot(about.pop("keypoint"), about, lines)
        about = {role: values[first] for role, values in about.items()}

    def gather(*quantities: str) -> Any:
        if not set(quantities) <= columns.where.keys():
            return None
        values = columns.gather(numbers, *quantities)
        return values if cells is None else np.where(cells[..., None] < 0, np.nan, values[cells, 0])

    positions, scores, changed = gather(*columns.axes), gather("confidence"), gather("changed")
    confidence = None if scores is None else scores[..., 0]
    notes = blank_placeholders(positions, confidence)
    if header.unused:
        notes += (f"Columns not used: {listed(header.unused)}.",)
    poses = Poses(
        positions,
        names,
        confidence=confidence,
        changed=None if changed is None else changed[..., 0] > 0,
        std=gather(*(f"std_{axis}" for axis in columns.axes)),
        unfamiliar=about["unfamiliar"] > 0 if "unfamiliar" in about else None,
        image=about.get("image"),
        units=header.units,
        notes=notes,
    )
    poses, scale = _in_pixels(_named(poses, options), options)
    return Reading(_in_time(poses, about, options), cells, scale)


def _pivot(
    keypoint: np.ndarray, about: dict[str, np.ndarray], lines: np.ndarray | None
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """A long table's keypoints, its row for each point (n, K), and its first row for each pose."""
    names, k = in_order_of_appearance(keypoint)
    pose = np.zeros(len(k), int)
    keys = [role for role in ("frame", "time", "still", "image") if role in about][:1]
    if not keys:  # a new pose starts wherever the first keypoint comes round again
        pose = np.cumsum(k == 0) - 1
    for role in keys + [role for role in ("clip", "individual") if role in about]:
        codes = np.unique(about[role], return_inverse=True)[1]
        pose = np.unique(pose * (codes.max() + 1) + codes, return_inverse=True)[1]
    first = np.sort(np.unique(pose, return_index=True)[1])
    pose = np.argsort(pose[first])[pose]
    if len(names) > MAX_KEYPOINTS or len(first) * len(names) > _MAX_SPARSENESS * len(k):
        raise InputError(f"The keypoint column has {len(names):,} names, which hardly ever repeat.")
    cells = np.full((len(first), len(names)), -1)
    cells[pose, k] = np.arange(len(k))
    for row in np.flatnonzero(cells[pose, k] != np.arange(len(k)))[:1]:
        pair = np.array([row, cells[pose[row], k[row]]])
        places = "Rows {} and {}" if lines is None else "Lines {} and {}"
        raise InputError(
            f"{places.format(*(pair if lines is None else lines[pair]))} both give {names[k[row]]} "
            "for one frame. If they are different individuals, add an individual column."
        )
    return names, cells, first


def _named(poses: Poses, options: ReadOptions) -> Poses:
    """Keypoints that are only numbered take the names of the layout that was given or shows."""
    if len({re.sub(r"\d+", "#", name) for name in poses.keypoints}) > 1:
        return poses
    try:
        if options.layout is not None:
            layout = layouts.named(options.layout, len(poses.keypoints))
        else:
            layout = layouts.recognise(poses.positions[..., :2])
            poses = poses.noting(f"The numbered points show the {layout.name} layout.")
    except InputError:
        if options.layout is not None:
            raise
        return poses
    return poses.replace(keypoints=layout.keypoints, edges=layout.edges)


def _in_pixels(poses: Poses, options: ReadOptions) -> tuple[Poses, tuple[int, int] | None]:
    """Scale coordinates that are fractions of the picture, as MediaPipe's are."""
    sample = poses.positions[:: max(1, len(poses) // 1000), :, :2]
    sample = sample[~np.isnan(sample)]
    is_fraction = (
        sample.size and np.abs(sample).max() < 5 and np.mean(np.abs(sample - 0.5) <= 0.5) > 0.7
    )
    is_mediapipe = len(poses.keypoints) == 33 and poses.confidence is not None
    if poses.units or options.units or not is_fraction or not (poses.n_dims == 2 or is_mediapipe):
        return poses, None
    if not (options.image_size or is_mediapipe):
        note = "The points lie between 0 and 1. If that is across the picture, give --image-size."
        return poses.noting(note), None
    positions = in_pixels(poses.positions[..., :2], options.image_size, "The points")
    note = "The points were fractions of the picture, and are now pixels."
    if poses.n_dims == 3:
        note += " MediaPipe's z is not on their scale, and was left out."
    return poses.replace(positions=positions, units="px").noting(note), options.image_size


def _in_time(poses: Poses, about: dict[str, np.ndarray], options: ReadOptions) -> Poses:
    """Add frames, times, tracks and the frame rate, as far as the table shows them."""
    individual, time, frame = about.get("individual"), about.get("time"), about.get("frame")
    if individual is not None and not (individual != "").any():
        individual = None
    if frame is None and time is not None:
        frame = _frames_at(time)
    if frame is None and ("still" in about or "image" in about):
        picture = about["still"] if "still" in about else in_order_of_appearance(about["image"])[1]
        return poses.replace(frame=picture, individual=individual)
    if frame is None and "clip" not in about and individual is None:
        if not (options.fps or moves_smoothly(poses.positions)):
            return poses.noting("The rows were taken for separate stills. For a video, give --fps.")
        return poses.replace(clip=np.zeros(len(poses), int))
    clip = _clip_numbers(about["clip"]) if "clip" in about else None
    poses = poses.replace(frame=frame, time=time, individual=individual, clip=clip)
    if clip is None:
        who = np.zeros(len(poses), int) if individual is None else _clip_numbers(individual)
        poses = poses.replace(clip=who)
    if frame is None:
        return poses
    tracks = poses.tracks()
    repeats = np.diff(frame[tracks.order]) == 0
    repeats[tracks.bounds[1:-1] - 1] = False
    if repeats.any():
        codes = None if clip is None else np.unique(clip, return_inverse=True)[1]
        poses = as_tracks(poses, options, video=codes)
        poses = poses.noting(f"Frame {frame[tracks.order[repeats.argmax()]]} has several rows.")
    return poses if time is None else _with_rate(poses, frame, time)


def _clip_numbers(labels: np.ndarray) -> np.ndarray:
    names, codes = in_order_of_appearance(labels)
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in names):
        return np.array([int(name) for name in names])[codes]
    return codes


def _frames_at(time: np.ndarray) -> np.ndarray:
    moments, place = np.unique(time, return_inverse=True)
    steps = np.diff(moments)
    counts = np.maximum(np.round(steps / np.median(steps)), 1) if len(steps) else steps
    return frame_numbers(np.r_[0, np.cumsum(counts)])[place]


def _with_rate(poses: Poses, frame: np.ndarray, time: np.ndarray) -> Poses:
    tracks = poses.tracks()
    first, last = tracks.order[tracks.bounds[:-1]], tracks.order[tracks.bounds[1:] - 1]
    n_frames, seconds = (frame[last] - frame[first]).sum(), (time[last] - time[first]).sum()
    if n_frames <= 0 or seconds <= 0:
        return poses
    fps = float(f"{n_frames / seconds:.9g}")
    if fps < 0.5:
        note = "The time column does not seem to be in seconds, so it gives no frame rate."
        return poses.replace(time=None).noting(note)
    # Times are often rounded to milliseconds, which must not turn 30 Hz into 30.003.
    is_rounded = np.allclose(time, np.round(time, 6), rtol=0, atol=1e-12)
    if is_rounded and abs(n_frames / round(fps + 1e-9) - seconds) <= 0.001 * len(tracks):
        fps = float(round(fps))
    return poses.replace(fps=fps)
