"""What a file holds, as plain data and as text."""

import re
import textwrap
from pathlib import Path
from typing import Any

import numpy as np

from posekin.formats.catalogue import format_named
from posekin.formats.detect import check_readable, format_of
from posekin.poses.names import side_pairs
from posekin.poses.poses import Poses
from posekin.poses.tracking import bodies, frames_of
from posekin.storage import archive
from posekin.wording import counted, listed

_MOST_SHOWN = 10
_MORE = ("confidence", "hypotheses", "std", "unfamiliar", "contact", "changed", "suspicion", "rig")


def _n_frames(poses: Poses) -> int:
    """Bodies that share a frame count once; an individual's several clips count apart."""
    frame = frames_of(poses)
    are_apart = poses.individual is None or len(poses.files) > 1
    if poses.frame is not None and poses.clip is not None and are_apart:
        frame = np.c_[np.unique(poses.clip, return_inverse=True)[1], frame]
    return len(np.unique(frame, axis=0 if frame.ndim > 1 else None))


def headline(poses: Poses) -> str:
    """The size of `poses`, in a few words."""
    frames = counted(_n_frames(poses), "frame" if poses.is_video else "still")
    return f"{frames}, {counted(len(poses.keypoints), 'keypoint')}, {poses.n_dims}D"


def of_poses(poses: Poses, format: str | None = None) -> dict[str, Any]:
    """The facts that `posekin info` shows of one recording that was just read."""
    entry = format_named(format) if format else format_of(poses.files[0])
    missing = np.isnan(poses.positions).any(axis=2)
    frame = frames_of(poses).tolist()
    pairs = side_pairs(poses.keypoints) if poses.pairs is None else poses.pairs
    names = [] if poses.individual is None else dict.fromkeys(poses.individual.astype(str).tolist())
    tracks = [
        {"name": name, "rows": len(rows), "first": frame[rows[0]], "last": frame[rows[-1]]}
        for name, rows in (bodies(poses) if poses.is_video else [])
    ]
    return {
        "file": str(poses.files[0]),
        "format": entry.title,
        "kind": "video" if poses.is_video else "labelled stills" if poses.labelled else "stills",
        "rows": len(poses),
        "frames": _n_frames(poses),
        "fps": poses.fps,
        "dimensions": poses.n_dims,
        "units": poses.units,
        "up": poses.up,
        "image_size": poses.image_size and list(poses.image_size),
        "keypoints": list(poses.keypoints),
        "pairs": [[poses.keypoints[k] for k in pair] for pair in pairs],
        "individuals": list(names),
        "tracks": tracks,
        "missing_points": int(missing.sum()),
        "min_confidence": poses.min_confidence if poses.confidence is not None else None,
        "doubted_points": int(np.isnan(poses.usable()[..., 0]).sum() - missing.sum()),
        "also_holds": [name for name in _MORE if getattr(poses, name) is not None],
        "notes": list(poses.notes),
    }


def of_model(path: Path) -> dict[str, Any]:
    """A model file's kind, size and keypoints."""
    check_readable(path)
    kind, state, _ = archive.load(path)
    size = path.stat().st_size
    facts = {"file": str(path), "format": "posekin model", "kind": kind, "bytes": size}
    stated = {name: state.get(name) for name in ("keypoints", "units", "fps")}
    return facts | {name: np.asarray(v).tolist() for name, v in stated.items() if v is not None}


def as_text(facts: dict[str, Any]) -> str:
    """The facts, one to a line."""
    shown = {name: value for name, value in facts.items() if value != []}
    if "rows" in facts:
        n_points = facts["rows"] * len(facts["keypoints"])
        for name in ("missing_points", "doubted_points"):
            shown[name] = f"{facts[name]:,} ({facts[name] / n_points:.1%})"
        hidden = ["min_confidence", "doubted_points"] * (facts["min_confidence"] is None)
        hidden += ["fps"] * (facts["kind"] != "video")
        hidden += ["image_size"] if facts["dimensions"] == 3 else ["up"] * (not facts["up"])
        hidden += ["individuals"] * bool(facts["tracks"])
        shown = {name: value for name, value in shown.items() if name not in hidden}
    return "\n".join(
        textwrap.fill(
            re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", text),
            100,
            break_long_words=False,
            break_on_hyphens=False,
            initial_indent=f"{'' if i else name.replace('_', ' '):16}",
            subsequent_indent=" " * 16,
        )
        for name, value in shown.items()
        for i, text in enumerate(_lines(name, value))
    )


def _lines(name: str, value: Any) -> list[str]:
    if value is None:
        return [f"not stated (--{name.replace('_', '-')})"]
    if name == "notes":
        return list(value)
    if name == "tracks":
        lines = [
            f"{track['name']}: ".lstrip(": ")
            + f"{counted(track['rows'], 'row')}, frames {track['first']} to {track['last']}"
            for track in value[:_MOST_SHOWN]
        ]
        return lines + [f"and {len(value) - _MOST_SHOWN} more"] * (len(value) > _MOST_SHOWN)
    if name == "image_size":
        return ["{}x{}".format(*value)]
    if name == "pairs":
        value = [":".join(pair) for pair in value]
    if name in ("keypoints", "individuals", "pairs"):
        return [f"{len(value)}: {listed(value, 40 if name == 'keypoints' else _MOST_SHOWN)}"]
    if isinstance(value, list):
        return [listed(value)]
    return [f"{value:g}" if isinstance(value, float) else str(value)]
