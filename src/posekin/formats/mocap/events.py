"""The table of steps and jumps that `posekin lift --events` writes."""

import numpy as np

from posekin.body.angles import has_draws
from posekin.body.gait import MEASURES, Analysis, analyse
from posekin.errors import InputError
from posekin.formats.mocap.angles import ENDINGS, labels_of, write_table
from posekin.formats.output import protect
from posekin.poses.poses import Poses
from posekin.storage.archive import FilePath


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
    labels = {
        "event": np.array([e.kind for e in events]),
        "side": np.array([e.side for e in events]),
    }
    labels |= {name: all_[[e.row for e in events]] for name, all_ in labels_of(poses).items()}
    labels["time"] = np.round([event.time for event in events], 3)
    numbers = {
        name + ending: np.array(
            [getattr(event.measures.get(name), ending[1:] or "value", None) for event in events],
            float,
        )
        for name in MEASURES
        for ending in (ENDINGS if has_draws(poses) else ENDINGS[:1])
        if name + ending != "time"
    }
    protect([path], poses.files)
    write_table(path, labels, numbers, decimals=3)
    return analyses
