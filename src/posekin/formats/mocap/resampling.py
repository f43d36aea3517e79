"""One body's motion at a steady rate, as motion-capture files need it."""

import numpy as np

from posekin.errors import InputError
from posekin.poses.poses import ROW_FIELDS, Poses
from posekin.poses.tracking import frames_of

MAX_ABSENT_FRAMES = 10_000_000
_ROUNDING = 0.0101  # seconds: some files give times to two decimals
_LONGEST_STEP = 0.5  # seconds
_ON_TIME = 0.05  # of a step: a row this near to its place is not interpolated


def evenly(body: Poses) -> tuple[Poses, list[str]]:
    """One body's rows, given in time order, at equal steps of true time; and notes.

    The result's `fps` is its rows per second, and `time` is set. Absent frames become rows of
    missing points. Uneven frames are resampled: positions linearly, and the rest from the nearest.
    """
    frame, seconds = frames_of(body), _seconds(body)
    if len(body) < 2:
        return body.replace(time=seconds), []
    skips, steps, span = np.diff(frame), np.diff(seconds), seconds[-1] - seconds[0]
    if body.frame is None:  # then only a long wait shows that frames are absent
        skips[steps > max(_LONGEST_STEP, 1.5 * np.median(steps))] = 2
    pace = int(np.quantile(skips, 0.25, method="lower"))
    n = 1 + round(span / np.quantile(steps[skips == pace], 0.5, method="lower"))
    if n - len(body) > MAX_ABSENT_FRAMES:
        raise InputError(
            f"Frames {frame[0]} to {frame[-1]} leave more than {MAX_ABSENT_FRAMES:,} absent. "
            "Choose a stretch with --start and --end."
        )
    time, fps = np.linspace(seconds[0], seconds[-1], n), float(f"{(n - 1) / span:.9g}")
    is_steady = np.abs((seconds - seconds[0]) * fps - (frame - frame[0]) / pace).max() < _ON_TIME
    if is_steady and n == len(body):
        return body.replace(fps=fps, time=time), []
    place = np.interp(time, seconds, np.arange(len(body)))
    nearest, before = place.round().astype(int), np.minimum(place.astype(int), len(body) - 2)
    off, is_gap = np.abs(time - seconds[nearest]) * fps, skips[before] > 1.5 * pace
    absent, between = is_gap & (off > 0.5), ~is_gap & (off >= _ON_TIME)
    arrays, points = body[nearest].row_arrays(), body.usable()
    weight, left = (place - before)[between, None, None], before[between]
    arrays["positions"][between] = (1 - weight) * points[left] + weight * points[left + 1]
    for name, array in arrays.items():
        if ROW_FIELDS.get(name) != "n":
            array[absent] = np.nan if array.dtype.kind == "f" else 0
    arrays["frame"] = frame[0] + pace * np.arange(n)
    notes = [f"The frames are unevenly spaced, so they were resampled at {fps:.4g} a second."]
    return body.replace(**arrays | {"time": time}, fps=fps, source=None), notes * (not is_steady)


def _seconds(body: Poses) -> np.ndarray:
    """Each row's time, by the frame rate where the stated times only round it."""
    timeline = body.tracks()
    if len(timeline) > 1:
        raise InputError(
            f"Frame {frames_of(body)[timeline.bounds[1]]} has several rows, and nothing says who "
            "is who. Give each row an individual."
        )
    if body.fps:
        frame = frames_of(body)
        steady = timeline.seconds[0] + (frame - frame[0]) / body.fps
        if np.ptp(timeline.seconds - steady) <= min(_ROUNDING, 1 / body.fps):
            return steady
    return timeline.seconds
