"""Rank the frames that a person should look at, and say why."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from posekin.repair.changes import GAP, REASONS
from posekin.repair.repairer import Repair

GAP_SCORE = 0.05  # a missing point ranks below any wrong one
IMPOSSIBLE = 3.0  # times the order constraints' threshold: such a pose is listed, changed or not
IMPOSSIBLE_SCORE = 0.1


@dataclass(frozen=True)
class Suspect:
    """A `row`, how far its points were off in all (`score`, in body sizes), and `why`."""

    row: int
    score: float
    why: str


def ranked(repair: Repair) -> tuple[int, Iterator[Suspect]]:
    """How many rows are suspect, and those rows, the worst first.

    Neighbouring frames mostly share a fault, so each episode's worst frame comes before the rest.
    """
    changes, poses = repair.changes, repair.poses
    weights = np.where(changes.reason == GAP, GAP_SCORE, np.maximum(changes.severity, GAP_SCORE))
    impossible = repair.disorder() > IMPOSSIBLE
    scores = np.bincount(changes.row, weights, len(poses)) + IMPOSSIBLE_SCORE * impossible

    # An episode is a run of frames in which the same keypoints are wrong.
    tracks = poses.tracks().split()
    assert poses.changed is not None
    wrong = poses.changed[tracks.order]
    begins = np.r_[True, (wrong[1:] != wrong[:-1]).any(axis=1)][: len(poses)]
    begins[tracks.bounds[:-1]] = True
    episode = np.empty(len(poses), np.intp)
    episode[tracks.order] = np.cumsum(begins)
    rows = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]
    is_repeat = np.ones(len(rows), bool)
    is_repeat[np.unique(episode[rows], return_index=True)[1]] = False
    rows = rows[np.argsort(is_repeat, kind="stable")]
    starts = np.searchsorted(changes.row, np.arange(len(poses) + 1))

    def described(row: int) -> Suspect:
        found = defaultdict(list)
        for i in range(starts[row], starts[row + 1]):
            found[int(changes.reason[i])].append(poses.keypoints[changes.keypoint[i]])
        parts = [f"{REASONS[reason]}: {', '.join(found[reason])}" for reason in sorted(found)]
        parts += ["points in an order that no similar example has"] * bool(impossible[row])
        return Suspect(row, float(scores[row]), "; ".join(parts))

    return len(rows), map(described, rows.tolist())
