"""Find a model's keypoints among an input's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from posekin.body.skeleton import Skeleton
from posekin.errors import InputError
from posekin.numerics.medians import median
from posekin.poses.names import canonical, match, mirror_order
from posekin.simulation.error_model import ErrorModel
from posekin.wording import listed

_SIDES = ("left", "right")


def _both(joint: str, share: float) -> dict[str, float]:
    return {f"{side}_{joint}": share / 2 for side in _SIDES}


# What stands in for a human keypoint that a detector lacks, best first: shares of other keypoints
# whose offsets cancel from any side, and the error that remains. A nose alone has no such partner.
# A model that has learned those other keypoints needs no stand-in.
_STAND_INS: dict[str, list[tuple[dict[str, float], float]]] = {
    "head": [
        (_both("ear", 0.86) | _both("shoulder", 0.14), 0.04),
        ({"head_top": 0.56} | _both("shoulder", 0.44), 0.05),
        *(({f"{s}_ear": 0.76, "nose": 0.1} | _both("shoulder", 0.14), 0.08) for s in _SIDES),
    ],
    "neck": [(_both("shoulder", 1), 0.08)],
} | {
    f"{s}_toe": [
        ({f"{s}_big_toe": 0.45, f"{s}_small_toe": 0.4, f"{s}_ankle": 0.15}, 0.04),
        ({f"{s}_big_toe": 0.8, f"{s}_ankle": 0.2}, 0.05),
    ]
    for s in _SIDES
}


@dataclass(frozen=True)
class Matching:
    """How a model's keypoints are found among an input's.

    Attributes:
        columns: (K,) the input's keypoint of the same name, or -1.
        stand_ins: Keypoint, the input's columns, their shares, and the error in body sizes.
        notes: What was left out or put in.
        has_eyes: Whether the input has a person's eyes, which shows that a detector made it.
    """

    columns: np.ndarray
    stand_ins: list[tuple[int, list[int], np.ndarray, float]]
    notes: list[str]
    has_eyes: bool

    @classmethod
    def of(
        cls,
        skeleton: Skeleton,
        keypoints: Sequence[str],
        parents: np.ndarray | None,
        mirrored: bool,
    ) -> Self:
        """In a `mirrored` picture, a left arm is what the detector calls the right one.

        A symmetric skeleton swaps its own sides later. For any other, they are swapped here.
        """
        if mirrored and not skeleton.symmetric:
            keypoints = [keypoints[i] for i in mirror_order(keypoints)]
        columns = match(keypoints, skeleton.names, parents=parents)
        same = np.array([keypoints.index(k) if k in keypoints else -1 for k in skeleton.keypoints])
        if (same >= 0).sum() > (columns >= 0).sum():
            columns = same
        names = canonical(keypoints, parents)
        stand_ins = [
            (k, [names.index(part) for part in shares], np.array([*shares.values()]), error)
            for k in np.flatnonzero((columns < 0) & skeleton.is_human).tolist()
            for shares, error in _STAND_INS.get(skeleton.names[k], [])
            if set(shares) <= set(names) and not set(shares) <= set(skeleton.names)
        ]
        placed = {k for k, *_ in stand_ins}
        if (found := int((columns >= 0).sum()) + len(placed)) < skeleton.fewest:
            raise InputError(
                f"The model knows {found} of the input's keypoints ({listed(keypoints)}) and needs "
                f"{skeleton.fewest} of its own ({listed(skeleton.keypoints)}). Rename them with "
                "--map, or train a model on this skeleton."
            )
        used = {*columns, *(column for _, parts, *_ in stand_ins for column in parts)}
        own = np.array(skeleton.keypoints)
        groups = {
            "Not lifted, as the model lacks them": np.delete(keypoints, list(used - {-1})),
            "Placed from the keypoints around them": own[sorted(placed)],
            "Inferred, as the input lacks them": own[
                sorted({*np.flatnonzero(columns < 0)} - placed)
            ],
        }
        notes = [f"{what}: {listed(some, 12)}." for what, some in groups.items() if len(some)]
        return cls(columns, stand_ins, notes, skeleton.is_human and "left_eye" in names)

    def points(self, given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The model's keypoints (n, K, 2) from the input's, and the error (n, K) of stand-ins."""
        found = given.take(self.columns, axis=1)
        found[:, self.columns < 0] = np.nan
        errors = np.zeros(found.shape[:2], np.float32)
        for k, columns, shares, error in self.stand_ins:
            wanted = np.isnan(found[:, k, 0])
            found[wanted, k], errors[wanted, k] = shares @ given[:, columns][wanted], error
        return found, errors

    def doubts(self, variances: np.ndarray, extra: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """(n, K) in body sizes squared, by how much each point is less sure than most.

        `variances` are the input's, in units of which a body size is `sizes` (n,), and `extra` is
        the error of stand-ins.
        """
        found = np.where(self.columns >= 0, variances[:, self.columns], np.nan)
        found = found / np.float32(sizes[:, None] ** 2 + 1e-30)
        found -= median(found[:: 1 + len(found) // 2000].ravel())
        return np.fmax(found, 0, dtype=np.float32) + extra**2

    def stated_doubts(self, confidence: np.ndarray | None, extra: np.ndarray) -> np.ndarray:
        """`doubts` by the input's `confidence` alone, if it has one."""
        if confidence is None:
            return extra**2
        return self.doubts(ErrorModel.typical().variances(confidence), extra, np.ones(1))
