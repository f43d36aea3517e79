"""The built-in human's skeleton: 15 keypoints, made of 14 limb vectors."""

import numpy as np

from posekin.poses.poses import Poses

FPS = 30
KEYPOINTS = ("head", *(f"{side}_{joint}"
                       for joint in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle", "toe")
                       for side in ("left", "right")))  # fmt: skip
EDGES = np.array([[0, 1], [0, 2], [1, 2], [1, 3], [3, 5], [2, 4], [4, 6], [1, 7], [2, 8], [7, 8],
                  [7, 9], [9, 11], [8, 10], [10, 12], [11, 13], [12, 14]])  # fmt: skip

# `hips` and `shoulders` point from right to left. `spine` joins their middles, and `neck` goes on
# to the head. The others point outward, left before right.
LIMBS = ("hips", "shoulders", "spine", "neck", "upper_arm", "upper_arm", "forearm", "forearm",
         "thigh", "thigh", "shin", "shin", "foot", "foot")  # fmt: skip
_ADULT = {"hips": 0.20, "shoulders": 0.345, "spine": 0.48, "neck": 0.19, "upper_arm": 0.28,
          "forearm": 0.245, "thigh": 0.415, "shin": 0.405, "foot": 0.14}  # fmt: skip
LENGTHS = np.array([_ADULT[limb] for limb in LIMBS])
_VARIETY = 0.04  # of each limb's length, and of the whole body's


def _sums() -> np.ndarray:
    """(15, 14): each keypoint, relative to the middle of the hips, as a sum of limbs."""
    limb = np.eye(len(LIMBS))
    half = np.array([[0.5], [-0.5]])
    arm = np.cumsum([limb[2] + half * limb[1], limb[4:6], limb[6:8]], axis=0)
    leg = np.cumsum([half * limb[0], limb[8:10], limb[10:12], limb[12:14]], axis=0)
    return np.vstack([limb[2] + limb[3], *arm, *leg])


# Both act on arrays (..., points or limbs, 3) from the left. FROM_POINTS ignores translation.
TO_POINTS = _sums()
FROM_POINTS = np.linalg.inv(np.c_[TO_POINTS, np.ones(len(KEYPOINTS))])[:-1]


def random_proportions(rng: np.random.Generator, n: int) -> np.ndarray:
    """(n, 14) factors on `LENGTHS` for n adults, the same left and right."""
    kinds = np.unique(LIMBS, return_inverse=True)[1]
    return rng.lognormal(0, _VARIETY, (n, len(_ADULT)))[:, kinds] * rng.lognormal(
        0, _VARIETY, (n, 1)
    )


def as_poses(positions: np.ndarray, clip: np.ndarray, fps: float = FPS) -> Poses:
    """Positions (n, 15, 3) in metres with y up, labelled as the human's."""
    return Poses(positions, KEYPOINTS, fps=fps, clip=clip, edges=EDGES, units="m", up="y")
