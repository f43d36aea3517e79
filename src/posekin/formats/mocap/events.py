"""The table of steps and jumps that `posekin lift --events` writes."""

import itertools

import numpy as np

from posekin.body.angles import has_draws
from posekin.body.gait import MEASURES, Analysis, Measure, analyse
from posekin.errors import InputError
from posekin.formats.mocap.angles import ENDINGS, labels_of, write_table
from posekin.formats.output import protect
from posekin.poses.poses import Poses
from posekin.poses.tracking import bodies
from posekin.storage.archive import FilePath
from posekin.wording import counted

_RANGES = ("hip_flexion", "knee_flexion", "ankle_dorsiflexion", "shoulder_flexion", "elbow_flexion")


def write_events(poses: Poses, path: FilePath) -> list[Analysis]:
    """Write a CSV with a row for each event, in seconds and metres, and return the analyses.

    With hypotheses, each measure also has `_std`, and its 90 % interval's `_low` and `_high`.
    """
    if not (analyses := analyse(poses)):
        raise InputError(
            "Events need a person's shoulders, hips, knees and ankles in 3D, and a frame rate. "
            "Give --map or --fps, or leave out --events."
        )
    events = [event for analysis in analyses for event in analysis.events]
    kinds, sides = np.array([e.kind for e in events]), np.array([e.side for e in events])
    labels = {"event": kinds, "side": sides}
    labels |= {name: all_[[e.row for e in events]] for name, all_ in labels_of(poses).items()}
    labels["time"] = np.round([event.time for event in events], 3)
    numbers = {}
    for name, ending in itertools.product(MEASURES, ENDINGS if has_draws(poses) else [""]):
        values = [getattr(e.measures.get(name), ending[1:] or "value", None) for e in events]
        numbers[name + ending] = np.array(values, float)
    numbers.pop("time", None)  # which is among the labels
    protect([path], poses.files)
    write_table(path, labels, numbers, decimals=3)
    return analyses


def summary_lines(poses: Poses, analyses: list[Analysis]) -> list[str]:
    """The most prominent person's events, their means, and each joint's range of flexion."""
    name, rows = bodies(poses)[0]
    main = next(analysis for analysis in analyses if rows[0] in analysis.rows)
    kinds, found = [event.kind for event in main.events], main.summary
    steps = counted(kinds.count("foot_strike"), "foot strike")
    whose = f" for {name}" if len(analyses) > 1 else ""
    lines = [f"Found {steps} and {counted(kinds.count('landing'), 'jump')}{whose}."]
    lines[0] += " Brackets hold 90 % intervals." if has_draws(poses) else ""
    lines += [f"  {k.replace('_', ' ')}: {_worded(m)}" for k, m in found.items() if m.unit != "°"]
    for angle in _RANGES:
        sides = {side: found.get(f"{side}_{angle}_range") for side in ("left", "right")}
        if text := ", ".join(f"{side} {_worded(m)}" for side, m in sides.items() if m):
            lines.append(f"  range of {angle.replace('_', ' ')}: {text}")
    return lines


def _worded(measure: Measure) -> str:
    form = ".0f" if measure.unit in ("°", "steps/min") else ".2f"
    bars = "" if measure.std is None else f" ({measure.low:{form}} to {measure.high:{form}})"
    return f"{measure.value:{form}} {measure.unit}".replace(" °", "°").strip() + bars
