"""What one view of the report shows: poses, with what they were before and how sure they are."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from posekin.body.angles import joint_angles
from posekin.poses.poses import Poses
from posekin.report import figure
from posekin.report.framing import framing_of
from posekin.report.packing import MOST_STEPS, Channel

if TYPE_CHECKING:
    from posekin.repair.changes import Changes

MOST_HYPOTHESES = 5

# Steps, as shares of a body's radius: 0.4 mm, 2 mm and 7 mm on a person.
_FINE, _ERROR_STEP, _COARSE = 1 / 2000, 1 / 400, 1 / 120


@dataclass(frozen=True)
class Repairs:
    """`cause` (n, K) is 0 for a sound point, and else 1 + the index of its reason in `names`."""

    cause: np.ndarray
    names: tuple[str, ...]


def repairs_of(after: Poses, before: Poses | None, changes: "Changes | None") -> Repairs | None:
    """Why each point changed, as far as that is known. None if nothing was repaired or compared."""
    if changes is not None:
        from posekin.repair.changes import REASONS

        cause = np.zeros(after.positions.shape[:2], np.uint8)
        cause[changes.row, changes.keypoint] = changes.reason + 1
        return Repairs(cause, tuple(REASONS))
    if before is None:
        if after.changed is None:
            return None
        return Repairs(after.changed.astype(bool).view(np.uint8), ("repaired",))
    changed = after.changed
    if changed is None:  # the tolerance allows for a file that rounds its numbers
        same = np.isclose(before.positions, after.positions, rtol=1e-4, atol=1e-4, equal_nan=True)
        changed = ~same.all(axis=2)
    was_missing = np.isnan(before.usable()[..., 0])
    return Repairs(changed.astype(bool) * (1 + was_missing.view(np.uint8)), ("moved", "filled"))


class Layer:
    """Poses of one skeleton. `before` has the same rows and keypoints."""

    def __init__(
        self, title: str, poses: Poses, before: Poses | None = None, repairs: Repairs | None = None
    ) -> None:
        self.title, self.poses, self.before, self.repairs = title, poses, before, repairs
        self.framing = framing_of(poses)
        self.angle_names = joint_angles(poses[:1]).names
        has_hypotheses = poses.hypotheses is not None and poses.weights is not None
        self.n_hypotheses = MOST_HYPOTHESES if has_hypotheses else 0

    def n_values(self) -> int:
        """About how many numbers a row puts into the page."""
        copies = 1 + (self.poses.std is not None) + self.n_hypotheses / 2
        return int(copies * self.poses.positions[0].size + len(self.angle_names) + 8)

    def description(self) -> dict[str, object]:
        """What the page needs to know, other than the rows."""
        poses, repairs, edges = self.poses, self.repairs, figure.edges(self.poses)
        about: dict[str, object] = {
            "title": self.title,
            "dims": poses.n_dims,
            "units": poses.units or ("px" if poses.n_dims == 2 else ""),
            "keypoints": poses.keypoints,
            "edges": edges.tolist(),
            "edgeSides": figure.edge_sides(poses, edges).tolist(),
            "sides": figure.sides(poses).tolist(),
            "trunk": figure.trunk(poses),
            "size": self.framing.size,
            "tallness": self.framing.tallness,
            "bounds": self.framing.bounds.tolist(),
            "imageSize": poses.image_size and [int(side) for side in poses.image_size],
            "angles": self.angle_names,
            "hasBefore": self.before is not None,
            "hasErrors": poses.std is not None,
            "hasHypotheses": self.n_hypotheses > 0,
        }
        if repairs:
            causes = repairs.cause[repairs.cause > 0]
            about["reasons"] = repairs.names
            about["byReason"] = np.bincount(causes - 1, minlength=len(repairs.names)).tolist()
            about["byKeypoint"] = np.count_nonzero(repairs.cause, axis=0).tolist()
        return about

    def channels(self, rows: np.ndarray) -> dict[str, Channel]:
        """The numbers to draw for these rows."""
        part, size = self.poses[rows], self.framing.size
        fine = max(size * _FINE, 2 * np.abs(self.framing.bounds).max() / MOST_STEPS)
        found = {
            "points": Channel(part.positions, fine, smooth=True),
            "missing": Channel(np.isnan(part.usable()[..., 0])),
            "focus": Channel(self.framing.focus[rows, : part.n_dims + 1], fine, True),
        }
        if part.n_dims == 3:
            found["up"] = Channel(self.framing.focus[rows, 4:7], 1e-3, smooth=True)
            found["floor"] = Channel(self.framing.focus[rows, 7], fine, smooth=True)
        if part.confidence is not None:
            found["confidence"] = Channel(part.confidence, 0.01)
        if self.repairs:
            found["cause"] = Channel(self.repairs.cause[rows])
        if self.before is not None and self.repairs:
            old = self.before.positions[rows]
            differs = (self.repairs.cause[rows] > 0) | (old != part.positions).any(axis=2)
            found["before"] = Channel(np.where(differs[..., None], old, np.nan), fine)
        if part.unfamiliar is not None:
            found["unfamiliar"] = Channel(part.unfamiliar)
        if part.std is not None:
            found["std"] = Channel(part.std, size * _ERROR_STEP, smooth=True)
        if self.n_hypotheses and part.hypotheses is not None and part.weights is not None:
            offsets = part.hypotheses[:, : self.n_hypotheses] - part.positions[:, None]
            found["hypotheses"] = Channel(offsets, size * _COARSE)
            found["weights"] = Channel(part.weights[:, : self.n_hypotheses], 0.01)
        if self.angle_names:
            angles = joint_angles(part)
            found["angles"] = Channel(angles.degrees, 0.1, smooth=True)
            if angles.low is not None and angles.high is not None:
                found["low"] = Channel(angles.low - angles.degrees, 0.5, smooth=True)
                found["high"] = Channel(angles.high - angles.degrees, 0.5, smooth=True)
        return found

    def marks(self, channels: dict[str, Channel]) -> dict[str, np.ndarray]:
        """From some rows' channels, what each row adds to the timeline."""
        values = {name: channel.values for name, channel in channels.items()}
        marks = {"missing": values["missing"].sum(axis=1)}
        if "unfamiliar" in values:
            marks["unfamiliar"] = values["unfamiliar"].astype(int)
        if "cause" in values:
            changed = values["cause"] > 0
            moved = np.linalg.norm(values.get("before", np.nan) - values["points"], axis=2)
            severity = changed * (0.02 + np.nan_to_num(moved) / self.framing.size)
            marks["repairs"], marks["severity"] = changed.sum(axis=1), severity.sum(axis=1)
            marks["keypoint"] = severity.argmax(axis=1)
            marks["cause"] = values["cause"][np.arange(len(changed)), marks["keypoint"]]
        return marks
