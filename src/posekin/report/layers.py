"""What one view of the report shows: poses, with what they were before and how sure they are."""

import numpy as np

from posekin.body.angles import joint_angles
from posekin.poses.poses import Poses
from posekin.repair.changes import REASONS, Changes
from posekin.report import figure
from posekin.report.framing import Framing
from posekin.report.packing import MOST_STEPS, Channel, Table

# Steps, as shares of a body's radius: 0.4 mm, 2 mm and 7 mm on a person.
_FINE, _ERROR_STEP, _COARSE = 1 / 2000, 1 / 400, 1 / 120
_LEAST_SEVERITY = 0.02  # body radii that a filled gap counts for


class Layer:
    """Poses of one skeleton. `before` has the same rows and keypoints.

    Attributes:
        cause: (n, K) 0 for a sound point, and else 1 + the index of its reason in `reasons`.
        reasons: Empty if nothing was repaired or compared.
        severity: (n, K) how far each repair moved its point, in body radii; above 0 for each.
    """

    def __init__(self, poses: Poses, before: Poses | None = None, changes: Changes | None = None):
        self.poses, self.before, self.missing = poses, before, _missing(poses)
        self.framing, self.angles = Framing(poses), joint_angles(poses)
        self.cause, self.reasons = _causes(poses, before, changes)
        cells, self.severity = np.nonzero(self.cause), np.zeros(self.cause.shape, np.float32)
        moves = np.nan_to_num((before or poses).positions[cells] - poses.positions[cells])
        self.severity[cells] = _LEAST_SEVERITY + np.linalg.norm(moves, axis=1) / self.framing.size
        self.n_weights = 0 if poses.hypotheses is None else poses.hypotheses.shape[1]
        self.n_hypotheses = min(self.n_weights, figure.N_HYPOTHESES)

    def n_values(self) -> int:
        """About how many numbers a row puts into the page."""
        copies = 1 + (self.poses.std is not None) + self.n_hypotheses / 2
        return int(copies * self.poses.positions[0].size + 2 * len(self.angles.names) + 8)

    def description(self) -> dict[str, object]:
        """What the page needs to know, other than the rows."""
        poses, edges, first = self.poses, figure.edges(self.poses), self.channels(np.arange(1))
        return {
            "channels": [name for name, channel in first.items() if channel.values is not None],
            "dims": poses.n_dims,
            "units": poses.units or ("px" if poses.n_dims == 2 else ""),
            "isYUp": poses.up == "y",
            "keypoints": poses.keypoints,
            "edges": edges,
            "edgeSides": figure.edge_sides(poses, edges),
            "sides": figure.sides(poses),
            "trunk": figure.trunk(poses),
            "size": self.framing.size,
            "tallness": self.framing.tallness,
            "bounds": self.framing.bounds,
            "imageSize": poses.image_size,
            "angles": self.angles.names,
            "nWeights": self.n_weights,
            "nHypotheses": self.n_hypotheses if "weights" in first else 0,
            "reasons": self.reasons or None,
            "byReason": np.bincount(self.cause[self.cause > 0] - 1),
            "byKeypoint": np.count_nonzero(self.cause, axis=0),
        }

    def channels(self, rows: np.ndarray) -> Table:
        """The numbers to draw for these rows."""
        part, size = self.poses[rows], self.framing.size
        fine = max(size * _FINE, 2 * np.abs(self.framing.bounds).max() / MOST_STEPS)

        def own(values: np.ndarray | None, step: float) -> Channel:
            return Channel(None if values is None or not values.size else values[rows], step, True)

        found = {
            "points": Channel(part.positions, fine, smooth=True),
            "missing": Channel(self.missing[rows]),
            "cause": Channel(self.cause[rows] if self.reasons else None),
            "logConfidence": _log_confidence(part),
            "suspicion": Channel(part.suspicion, 0.01),
            "contact": Channel(part.contact, 0.02, smooth=True),
            "unfamiliar": Channel(part.unfamiliar),
            "std": Channel(part.std, size * _ERROR_STEP, smooth=True),
            "focus": own(self.framing.focus, fine),
            "up": own(self.framing.up, 1e-3),
            "floor": own(self.framing.floor, fine),
            "angles": own(self.angles.degrees, 0.1),
            "low": own(self.angles.low, 0.25),
            "high": own(self.angles.high, 0.25),
        }
        if self.before is not None:
            old = self.before[rows]
            differs = (self.cause[rows] > 0) | (old.positions != part.positions).any(axis=2)
            found["oldPoints"] = Channel(np.where(differs[..., None], old.positions, np.nan), fine)
            found["oldMissing"] = Channel(_missing(old))
            found["oldLogConfidence"] = _log_confidence(old)
        if self.n_hypotheses and part.weights is not None:
            offsets = figure.hypotheses(part) - part.positions[:, None]
            found["hypotheses"] = Channel(offsets, size * _COARSE, smooth=True)
            found["weights"] = Channel(part.weights[:, : self.n_hypotheses], 0.001, smooth=True)
        return found


def _causes(
    after: Poses, before: Poses | None, changes: Changes | None
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Why each point changed, as far as that is known."""
    cause, changed = np.zeros(after.positions.shape[:2], np.uint8), after.changed
    if changes is not None:
        cause[changes.row, changes.keypoint] = changes.reason + 1
        return cause, tuple(REASONS)
    if before is None:
        return (cause, ()) if changed is None else (cause + (changed != 0), ("repaired",))
    if changed is None:  # the tolerance allows for a file that rounds its numbers
        same = np.isclose(before.positions, after.positions, rtol=1e-4, atol=1e-4, equal_nan=True)
        changed = ~same.all(axis=2)
    return (cause + 1 + _missing(before)) * (changed != 0), ("moved", "filled")


def _missing(poses: Poses) -> np.ndarray:
    return np.isnan(poses.usable()[..., 0])


def _log_confidence(poses: Poses) -> Channel:
    """As a logarithm, so that 0.0002 keeps its digits."""
    return Channel(None if poses.confidence is None else np.log(poses.confidence.clip(1e-12)), 0.01)
