"""The data in a report: a description, a timeline, and blocks that the page unpacks on demand."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from posekin.poses.poses import Poses
from posekin.poses.tracking import bodies
from posekin.report import marks
from posekin.report.layers import Layer
from posekin.report.moments import Moments, moments_of
from posekin.report.packing import Channel, element, pack
from posekin.threads import in_chunks

BLOCK = 256  # moments
MOST_VALUES = 100_000_000  # in a page, which is then about 100 MB


def elements(
    layers: Sequence[Layer], notes: Sequence[str], footage: Path | None, **about: object
) -> Iterator[str]:
    """The page's data elements, which end with its description. The layers have the same rows."""
    poses = layers[0].poses
    moments, stride, left_out = _within_bounds(layers, whole := moments_of(poses))
    moment, (names, who) = moments.of_rows(), _individuals(poses, moments)
    tables = marks.stretches(layers, moment, who) | {"moments": marks.per_moment(layers, moments)}
    yield element("tables", {name: pack(table) for name, table in tables.items()})

    pictures = []
    if footage is not None:
        from posekin.report.backdrops import backdrops

        for number, picture in backdrops(footage, poses, moments, layers[0].severity):
            pictures.append(number)
            yield element(f"picture-{number}", picture)

    def block(start: int, stop: int) -> str:
        rows = moments.order[moments.bounds[start] : moments.bounds[stop]]
        rows = rows[np.argsort(who[rows], kind="stable")]  # a body's rows together pack smaller
        channels = {"moment": Channel(moment[rows] - start, 1, True), "who": Channel(who[rows])}
        for i, layer in enumerate(layers):
            channels |= {f"{i}.{name}": channel for name, channel in layer.channels(rows).items()}
        return element(f"block-{start // BLOCK}", pack(channels))

    yield from in_chunks(block, len(moments), BLOCK)

    rows, unfamiliar = moments.first_rows, layers[-1].poses.unfamiliar
    clip_starts = rows[np.diff(moments.clip[rows], prepend=-1) != 0]
    about |= {
        "notes": [*left_out, *notes],
        "layers": [layer.description() for layer in layers],
        "tracks": list(marks.gait(layers[-1], whole.of_rows() // stride, who)),
        "individuals": names,
        "isNamed": poses.individual is not None,
        "isVideo": poses.is_video,
        "isTimed": poses.is_video and (poses.fps is not None or poses.time is not None),
        "fps": poses.fps,
        "stride": stride,
        "crowd": np.diff(moments.bounds).max(),
        "nRows": len(poses),
        "nUnfamiliar": None if unfamiliar is None else np.count_nonzero(unfamiliar),
        "clips": _texts(poses.clip, clip_starts) if len(clip_starts) > 1 else None,
        "images": _texts(None if poses.is_video else poses.image, rows),
        "block": BLOCK,
        "pictures": sorted(pictures),
    }
    yield element("about", about)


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


def _individuals(poses: Poses, moments: Moments) -> tuple[list[str], np.ndarray]:
    """The names, most prominent first, and each row's index among them."""
    who = np.zeros(len(poses), int)
    if poses.individual is None:  # the bodies in one picture are numbered
        first = moments.bounds[:-1].repeat(np.diff(moments.bounds))
        who[moments.order] = np.arange(len(first)) - first
        return [f"body {number + 1}" for number in range(who.max() + 1)], who
    ranked = bodies(poses.replace(clip=None))
    if len(ranked) == len(poses):  # specimens stay in the file's order
        ranked.sort(key=lambda body: body[1][0])
    for number, (_, rows) in enumerate(ranked):
        who[rows] = number
    return [name for name, _ in ranked], who


def _texts(labels: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if labels is None else labels[rows].astype(str)
