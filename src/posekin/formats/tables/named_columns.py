"""A table with one row of column names, wide (nose_x, nose_y...) or long (keypoint, x, y)."""

import re
import unicodedata
from typing import Any

import numpy as np

from posekin.errors import InputError
from posekin.formats.detectors.detections import MAX_KEYPOINTS, as_tracks, named
from posekin.formats.options import ReadOptions
from posekin.formats.tables.column_names import Header
from posekin.formats.tables.columns import Arrays, frame_numbers
from posekin.formats.tables.sheet import Body
from posekin.formats.timing import frames_at, seconds_at, with_rate
from posekin.poses.poses import Poses
from posekin.poses.tracking import moves_smoothly
from posekin.wording import counted, listed

_WHOLE_NUMBER = r"0|-?[1-9][0-9]{0,17}"
_LEAST_RUN = 4  # rows in a recording, on average; shuffled rows rise for two
_MAX_SPARSENESS = 200  # points that a long table may leave missing for each that it lists


def poses_of(header: Header, body: Body, options: ReadOptions) -> tuple[Poses, np.ndarray]:
    """A table's poses, and each point's row in it (n, K or 1), or -1."""
    arrays, lines = header.columns.gather(body.numbers), body.lines
    about = {role: body.numbers[:, j].copy() for role, j in header.roles.items()}
    labels = {role: body.texts[j] for role, j in header.roles.items() if j in body.texts}
    about |= {role: about[role].astype(int) for role in labels}
    for role in {"frame", "still"} & about.keys():
        about[role] = frame_numbers(about[role], lines)
    if "milliseconds" in about:
        about.setdefault("time", about.pop("milliseconds") / 1000)
    if "stamp" in about:
        index = about.pop("stamp")
        if (seconds := seconds_at(labels["stamp"], index, about.get("frame"))) is not None:
            about.setdefault("time", seconds)
    names, notes = header.columns.keypoints, []
    if "time" in about and np.isnan(about["time"]).any():
        del about["time"]
        notes.append("The time column has empty cells, so it gives no frame rate. Give --fps.")
    if "keypoint" in about:
        names = labels["keypoint"].tolist()
        cells, first = _pivot(names, about.pop("keypoint"), about, lines)
        about = {role: values[first] for role, values in about.items()}
        for name in arrays:
            arrays[name] = arrays[name][:, 0].take(cells, axis=0)
            arrays[name][cells < 0] = np.nan
    else:
        kept = np.flatnonzero(~_superseded(arrays, about))
        if n_left := len(arrays["positions"]) - len(kept):
            notes.append(f"Left out: {counted(n_left, 'row')} predicted under a label.")
            arrays, about = ({k: v[kept] for k, v in some.items()} for some in (arrays, about))
        cells = kept[:, None]
    if header.unused:
        notes.append(f"Columns not used: {listed(header.unused)}.")
    who = labels["individual"].tolist() if "individual" in about else []
    if who and who[-1].lower() == "total" and (about["individual"] == len(who) - 1).sum() == 1:
        raise InputError("The last row seems to be a total, and not a pose. Remove it.")
    notes += [f"{who[a]!r} and {who[b]!r} count as two individuals." for a, b in _lookalikes(who)]
    fields: dict[str, Any] = arrays | {k: about[k] for k in {"unfamiliar"} & about.keys()}
    fields |= {flag: fields[flag] > 0 for flag in {"changed", "unfamiliar"} & fields.keys()}
    fields["image"] = labels["image"][about["image"]] if "image" in about else None
    fields["individual"] = labels["individual"][about["individual"]] if any(who) else None
    poses = Poses(keypoints=names, units=header.units, notes=tuple(notes), **fields)
    if "clip" in about and all(re.fullmatch(_WHOLE_NUMBER, name) for name in labels["clip"]):
        about["clip"] = labels["clip"].astype(np.int64)[about["clip"]]
    return _in_time(named(poses, options), about, options), cells


def _superseded(arrays: Arrays, about: Arrays) -> np.ndarray:
    """The predictions that a person has corrected. SLEAP lists both, the label with no scores."""
    x = arrays["positions"][..., 0]
    if "confidence" not in arrays or "frame" not in about:
        return np.zeros(len(x), bool)
    by_person = np.asarray(np.isnan(arrays["confidence"]).all(axis=1))
    by_person[by_person] = ~np.isnan(x[by_person]).all(axis=1)
    if not by_person.any():
        return by_person
    keys = np.column_stack([about[k] for k in ("frame", "clip", "individual") if k in about])
    _, slot, counts = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
    n_labels = np.bincount(slot.ravel(), by_person)
    is_alone = (counts - n_labels).max() == 1  # else nothing says whom the label corrects
    return is_alone & ~by_person & (n_labels[slot.ravel()] > 0)


def _pivot(
    names: list[str], k: np.ndarray, about: Arrays, lines: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """A long table's row for each point (n, K), and its first row for each pose."""
    import pandas as pd

    moments = [about[role] for role in ("frame", "time", "still", "image") if role in about]
    # Without any, a new pose starts wherever the first keypoint comes round again.
    keys = [moments[0] if moments else np.cumsum(k == 0)]
    keys += [about[role] for role in ("clip", "individual") if role in about]
    pose = pd.Series(k).groupby(keys, sort=False).ngroup().to_numpy()
    first = np.flatnonzero(np.diff(np.maximum.accumulate(pose), prepend=-1))
    if len(names) > MAX_KEYPOINTS or len(first) * len(names) > _MAX_SPARSENESS * len(k):
        raise InputError(f"The keypoint column has {len(names):,} names, which hardly ever repeat.")
    cells = np.full((len(first), len(names)), -1)
    cells[pose, k] = np.arange(len(k))
    if "" in names:
        raise InputError("Some rows name no keypoint. Fill them in or remove them.")
    for a, b in _lookalikes(names):
        if not (cells[:, [a, b]] >= 0).all(axis=1).any():
            raise InputError(
                f"{names[a]!r} and {names[b]!r} seem to be one keypoint. Spell it one way."
            )
    for row in np.flatnonzero(cells[pose, k] != np.arange(len(k)))[:1]:
        pair = np.array([row, cells[pose[row], k[row]]])
        places = "Rows {} and {}" if lines is None else "Lines {} and {}"
        raise InputError(
            f"{places.format(*(pair if lines is None else lines[pair]))} both give {names[k[row]]} "
            "for one frame. If they are different individuals, add an individual column."
        )
    return cells, first


def _lookalikes(names: list[str]) -> list[tuple[int, int]]:
    """The indices of names that differ only in letter case, Unicode form or a full stop."""
    first: dict[str, int] = {}
    plain = (unicodedata.normalize("NFKC", name).casefold().rstrip(".") for name in names)
    return [(first[name], i) for i, name in enumerate(plain) if first.setdefault(name, i) != i]


def _in_time(poses: Poses, about: Arrays, options: ReadOptions) -> Poses:
    """Add frames, times, tracks and the frame rate, as far as the table shows them."""
    time, frame, clip = about.get("time"), about.get("frame"), about.get("clip")
    if frame is None and time is not None:
        frame = frames_at(time)
    if frame is None and ("still" in about or "image" in about):
        return poses.replace(frame=about.get("still", about.get("image")))
    who = about.get("individual", np.zeros(len(poses), int))
    is_timed = frame is not None or clip is not None or options.fps
    if not (is_timed or moves_smoothly(poses.positions[who == 0])):
        return poses.noting("The rows were taken for separate stills. For a video, give --fps.")
    poses = poses.replace(frame=frame, time=time, clip=who if clip is None else clip)
    if frame is None or (time is None and (np.diff(frame) > 0).all()):
        return poses
    tracks = poses.tracks()
    keys = [key[tracks.order] for key in (frame, poses.clip, poses.individual) if key is not None]
    repeats = np.all([key[1:] == key[:-1] for key in keys], axis=0)
    if repeats.any() and (runs := _runs(frame, who, clip)) is not None:
        note = f"The frame numbers start again, so the rows were read as {runs.max() + 1} clips."
        poses = poses.replace(clip=runs).noting(note)
    elif repeats.any():
        codes = None if clip is None else np.unique(clip, return_inverse=True)[1]
        poses = as_tracks(poses, options, video=codes)
        poses = poses.noting(f"Frame {frame[tracks.order[repeats.argmax()]]} has several rows.")
    return poses if time is None else with_rate(poses, frame, time)


def _runs(frame: np.ndarray, who: np.ndarray, clip: np.ndarray | None) -> np.ndarray | None:
    """Each row's recording, if repeated frames come from recordings listed one after another."""
    keys = [who] if clip is None else [who, clip]
    order = np.lexsort(keys)
    step = np.diff(frame[order])
    is_same = np.all([np.diff(key[order]) == 0 for key in keys], axis=0)
    runs = np.empty(len(frame), int)
    runs[order] = np.r_[0, np.cumsum(~is_same | (step < 0))]
    is_long = len(frame) >= _LEAST_RUN * (runs.max() + 1)
    return runs if is_long and step[is_same].all() else None
