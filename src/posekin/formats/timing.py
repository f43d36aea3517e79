"""Frame numbers and the frame rate, from the times that a file states."""

import numpy as np

from posekin.formats.tables.columns import frame_numbers
from posekin.poses.poses import Poses

_STEPS = (0.0015, 0.9)  # seconds between a camera's frames
_LONGEST = 86400  # seconds; later timestamps count from some epoch


def seconds_at(
    stamps: np.ndarray, index: np.ndarray, frame: np.ndarray | None
) -> np.ndarray | None:
    """`stamps[index]` in seconds, from dates or in whichever unit gives a camera's rate."""
    import pandas as pd

    values = pd.to_numeric(np.char.replace(stamps, ",", "."), errors="coerce").astype(float)
    values[np.isinf(values)] = np.nan
    if np.isnan(values).all():
        dates = pd.to_datetime(stamps, errors="coerce", format="mixed", utc=True)
        values = (dates - dates[0]).total_seconds().to_numpy()
    steps = np.diff(values[index])
    if frame is not None:
        steps = steps / np.where(np.diff(frame) > 0, np.diff(frame), np.nan)
    step = np.median(steps[steps > 0]) if (steps > 0).any() else 0
    for unit in (1, 1e-3, 1e-6, 1e-9):
        if _STEPS[0] < step * unit < _STEPS[1]:
            start = values[0] if values[0] * unit > _LONGEST else 0
            return (values[index] - start) * unit
    return None


def frames_at(time: np.ndarray) -> np.ndarray:
    """Frame numbers from 0 for rows at these times, skipping where the times do."""
    moments, place = np.unique(time, return_inverse=True)
    steps = np.diff(moments)
    counts = np.maximum(np.round(steps / np.median(steps)), 1) if len(steps) else steps
    return frame_numbers(np.r_[0, np.cumsum(counts)])[place]


def with_rate(poses: Poses, frame: np.ndarray, time: np.ndarray) -> Poses:
    """`poses` with the frame rate that their rows' frames and seconds show."""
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
