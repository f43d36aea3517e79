"""The data in a report: a description, a timeline, and blocks that the page unpacks on demand."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from posekin.poses.poses import Poses
from posekin.poses.tracking import bodies
from posekin.progress import tracked
from posekin.report.layers import Layer
from posekin.report.moments import Moments, moments_of, numbered
from posekin.report.packing import Channel, element, pack
from posekin.threads import in_chunks

BLOCK = 256  # moments
MOST_VALUES = 100_000_000  # in a page, which is then about 100 MB

_BLOCKS_AT_ONCE = 32
_SUMMED = ("missing", "unfamiliar", "repairs")

Marks = dict[str, np.ndarray]


def elements(
    layers: Sequence[Layer], title: str, notes: Sequence[str], footage: Path | None
) -> Iterator[str]:
    """The page's data elements. The layers have the same rows."""
    poses = layers[0].poses
    moments, stride, left_out = _within_bounds(layers, moments_of(poses))
    names, who = _individuals(poses)

    def block(start: int) -> tuple[str, Marks]:
        rows, moment = moments.rows(start, start + BLOCK)
        order = np.argsort(who[rows], kind="stable")  # a body's rows together pack smaller
        rows, moment = rows[order], moment[order]
        channels = {"moment": Channel(moment, smooth=True), "who": Channel(who[rows], smooth=True)}
        marks = {"who": who[rows]}
        for i, layer in enumerate(layers):
            own = layer.channels(rows)
            channels |= {f"{i}.{name}": channel for name, channel in own.items()}
            marks = layer.marks(own) | marks
        return element(f"block-{start // BLOCK}", pack(channels)), _by_moment(marks, moment)

    def blocks(starts: range) -> list[tuple[str, Marks]]:
        return in_chunks(lambda i, _: block(starts[i]), len(starts), 1)

    starts = range(0, len(moments), BLOCK)
    batches = [starts[i : i + _BLOCKS_AT_ONCE] for i in range(0, len(starts), _BLOCKS_AT_ONCE)]
    parts = []
    for batch in (
        batches if len(batches) < 4 else tracked(batches, "Making the report", len(batches))
    ):
        for text, part in blocks(batch):
            parts.append(part)
            yield text
    marks = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    pictures = []
    if footage is not None:
        from posekin.report.backdrops import backdrops

        severity = marks.get("severity", np.zeros(len(moments)))
        for moment, picture in backdrops(footage, poses, moments, severity):
            pictures.append(moment)
            yield element(f"picture-{moment}", picture)

    yield element("timeline", pack(_timeline(poses, moments, marks)))
    steps = np.diff(moments.frame)[np.diff(moments.clip) == 0]
    unfamiliar = layers[-1].poses.unfamiliar
    yield element(
        "about",
        {
            "title": title,
            "notes": [*left_out, *notes],
            "layers": [layer.description() for layer in layers],
            "individuals": names,
            "isVideo": poses.is_video,
            "fps": poses.fps and float(poses.fps),
            "pace": float(np.median(steps)) if len(steps) else stride,
            "length": len(moments),
            "stride": stride,
            "crowd": int(np.diff(moments.bounds).max()),
            "nRows": len(poses),
            "nUnfamiliar": None if unfamiliar is None else int(np.count_nonzero(unfamiliar)),
            "clips": _clip_names(poses, moments),
            "images": _texts(None if poses.is_video else poses.image, moments.first_rows),
            "block": BLOCK,
            "pictures": sorted(pictures),
        },
    )


def _within_bounds(layers: Sequence[Layer], moments: Moments) -> tuple[Moments, int, list[str]]:
    """Give up hypotheses, then frames, until a browser can open the page."""

    def excess() -> float:
        return len(moments.order) * sum(layer.n_values() for layer in layers) / MOST_VALUES

    lost = []
    if excess() > 1 and layers[-1].n_hypotheses:
        layers[-1].n_hypotheses = 0
        lost.append("no hypotheses")
    if (stride := math.ceil(excess())) > 1:
        lost.append(f"one frame in {stride}")
    note = (
        f"To stay small enough for a browser, this page shows {' and '.join(lost)}. "
        "`posekin view` with --start and --end shows a stretch in full."
    )
    return moments.every(stride), stride, [note] if lost else []


def _individuals(poses: Poses) -> tuple[list[str], np.ndarray]:
    """The names, most prominent first, and each row's index among them."""
    who = np.zeros(len(poses), int)
    if poses.individual is None:
        return [""], who
    ranked = bodies(poses.replace(clip=None))
    for number, (_, rows) in enumerate(ranked):
        who[rows] = number
    return [name for name, _ in ranked], who


def _by_moment(marks: Marks, moment: np.ndarray) -> Marks:
    """Counts are summed over a moment's rows. The other marks are those of its worst row."""
    badness = marks.get("severity", 0) + 0.01 * marks.get("unfamiliar", np.zeros(len(moment)))
    order = np.lexsort([-badness, moment])
    worst = order[np.flatnonzero(np.diff(moment[order], prepend=-1))]
    return {
        name: np.bincount(moment, values) if name in _SUMMED else values[worst]
        for name, values in marks.items()
    }


def _timeline(poses: Poses, moments: Moments, marks: Marks) -> dict[str, Channel]:
    channels = {
        name: Channel(values, 0.01 if name == "severity" else 1) for name, values in marks.items()
    }
    channels["frame"] = Channel(moments.frame, smooth=True)
    channels["clip"] = Channel(numbered(moments.clip, len(moments)), smooth=True)
    if poses.time is not None:
        channels["time"] = Channel(poses.time[moments.first_rows], 1e-3, smooth=True)
    return channels


def _clip_names(poses: Poses, moments: Moments) -> list[str] | None:
    starts = np.flatnonzero(np.diff(moments.clip, prepend=-1))
    return _texts(poses.clip, moments.first_rows[starts]) if len(starts) > 1 else None


def _texts(labels: np.ndarray | None, rows: np.ndarray) -> list[str] | None:
    return None if labels is None else [str(label) for label in labels[rows].tolist()]
