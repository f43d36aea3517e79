"""What the timeline marks, and the stretches that a reader steps through."""

from collections.abc import Iterator, Sequence

import numpy as np

from posekin.body.gait import Measure, analyse
from posekin.poses.timeline import Timeline
from posekin.report.layers import Layer
from posekin.report.moments import Moments, numbered
from posekin.report.packing import MOST_STEPS, Channel, Table

_LONGEST_ABSENCE = 0.5  # seconds that one repair or doubt may span without a row


def per_moment(layers: Sequence[Layer], moments: Moments) -> Table:
    """Each moment's frame, clip and time, and its counts of what is wrong."""
    first, rows, tracks = layers[0], moments.first_rows, layers[0].poses.tracks()
    seconds = tracks.seconds[np.argsort(tracks.order)][rows]
    counts = {
        "missing": first.missing.sum(axis=1),
        "repairs": np.count_nonzero(first.cause, axis=1),
        "doubts": layers[-1].poses.unfamiliar,
    }
    return {
        "frame": Channel(moments.frame[rows], smooth=True),
        "clip": Channel(numbered(moments.clip[rows], len(rows)), smooth=True),
        "seconds": Channel(seconds, max(1e-5, np.abs(seconds).max() / MOST_STEPS), smooth=True),
    } | {
        name: Channel(np.add.reduceat(values[moments.order].astype(int), moments.bounds[:-1]))
        for name, values in counts.items()
        if values is not None
    }


def stretches(layers: Sequence[Layer], moment: np.ndarray, who: np.ndarray) -> dict[str, Table]:
    """Where each individual is present, repaired and doubted. Takes each row's moment and body."""
    tracks = layers[0].poses.tracks()
    tracks = tracks.keeping(np.flatnonzero(moment[tracks.order] >= 0))
    joined = tracks.split(_LONGEST_ABSENCE)
    found = {"presence": _runs(tracks.split(), np.ones((len(who), 1)), moment, who)}
    found["repairs"] = _runs(joined, layers[0].severity, moment, who, cause=layers[0].cause)
    if (unfamiliar := layers[-1].poses.unfamiliar) is not None:
        found["doubts"] = _runs(joined, unfamiliar[:, None].astype(float), moment, who)
    return found


def gait(layer: Layer, moment: np.ndarray, who: np.ndarray) -> Iterator[dict[str, object]]:
    """Each track's summary and events, if it is a person's."""

    def brief(measures: dict[str, Measure]) -> list[list[str]]:
        return [
            [name, m.unit, *(f"{x:.4g}" for x in (m.value, m.low, m.high) if x is not None)]
            for name, m in measures.items()
        ]

    for track in analyse(layer.poses, layer.angles):
        events = [(moment[e.row], e.kind, e.side, brief(e.measures)) for e in track.events]
        first, summary = track.rows[0], brief(track.summary)
        yield {"who": who[first], "start": moment[first], "summary": summary, "events": events}


def _runs(
    tracks: Timeline,
    severity: np.ndarray,
    moment: np.ndarray,
    who: np.ndarray,
    **others: np.ndarray,
) -> Table:
    """The runs of positive `severity` (n, K). A body's keypoints that begin together are one run.

    `keypoint`, `severity` and `others` (n, K) are those of its worst point, at the moment `peak`.
    """
    keypoint, place = np.nonzero(severity[tracks.order].T)
    row = tracks.order[place]
    goes_on = (np.diff(place, prepend=-2) == 1) & (np.diff(keypoint, prepend=-1) == 0)
    begins = ~goes_on | np.isinf(tracks.step[place])
    first = row[begins][np.cumsum(begins) - 1]
    order = np.lexsort([-severity[row, keypoint], first, moment[first]])
    heads = np.flatnonzero(np.diff(first[order], prepend=-1))
    worst = order[heads]
    return {
        "start": Channel(moment[first[worst]], smooth=True),
        "last": Channel(np.maximum.reduceat(moment[row[order]], heads), smooth=True),
        "peak": Channel(moment[row[worst]], smooth=True),
        "who": Channel(who[row[worst]]),
        "keypoint": Channel(keypoint[worst]),
        "severity": Channel(severity[row[worst], keypoint[worst]], 1e-3),
    } | {name: Channel(values[row[worst], keypoint[worst]]) for name, values in others.items()}
